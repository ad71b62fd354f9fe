"""A sequential test for a rise in a miss rate, and for its return.

Rise: Shiryaev-Roberts statistics `R = (R + credit) * likelihood ratio`, one for each size of rise;
the alarm comes when their mean reaches 1. While the true rate is at or below the baseline, the
expected number of alarms is at most the credit handed in. So a credit of 1/A for each case gives
at least A cases between false alarms, however the cases are divided among tests.

Return: CUSUMs of the evidence for the baseline against a raised rate.

Input comes in blocks of (cases, misses); a single case is a block of one.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.intervals import wilson

RISES = np.array([1.5, 2.25, 4.0, 9.0])  # of the odds of a miss
SETTLED_AFTER = 500  # cases; until then a learned baseline is shown as still learning

_SHORTEST_STAGE = 50
_Z_99 = 2.3263478740408408
_BACK_FROM_MILD = math.log(200)
_BACK_FROM_SEVERE = math.log(1000)
_LONGEST_PASS = 16_384  # blocks; an alarm wastes the rest of its pass


def recurrence(start: Floats, added: Floats, factor: Floats) -> Floats:
    """Every value of `x = (x + added) * factor`, a row for each start. All are logarithms."""
    product = np.cumsum(factor, axis=1)
    terms = added - product + factor
    terms[:, 0] = np.logaddexp(terms[:, 0], start)
    values: Floats = np.logaddexp.accumulate(terms, axis=1) + product
    return values


def _cusum(start: Floats, evidence: Floats) -> Floats:
    walk = np.cumsum(evidence, axis=1) + start[:, None]
    return walk - np.minimum(np.minimum.accumulate(walk, axis=1), 0)


def _log_ratios(rate: float, cases: Ints, misses: Ints) -> Floats:
    """The evidence for each rise against the rate, a row for each."""
    ratios: Floats = np.outer(np.log(RISES), misses)
    ratios -= np.outer(np.log1p(rate * (RISES - 1)), cases)
    return ratios


@dataclass
class Stretch:
    """The cases since some point."""

    cases: int = 0
    misses: int = 0
    began: int | None = None

    def extend(self, cases: Ints, misses: Ints, moments: Ints) -> None:
        if len(cases) and self.began is None:
            self.began = int(moments[0])
        self.cases += int(cases.sum())
        self.misses += int(misses.sum())


@dataclass
class SpikeTest:
    baseline: float | None = None  # None: learn it
    learned: Stretch = field(default_factory=Stretch)
    cleared: Stretch = field(default_factory=Stretch)  # healthy cases, learned when the stage ends
    stage_left: int = _SHORTEST_STAGE
    log_statistics: list[float] = field(default_factory=lambda: [-math.inf] * len(RISES))
    # For each rise, a CUSUM and its cases since it was last 0: the likeliest incident so far.
    cusums: list[float] = field(default_factory=lambda: [0.0] * len(RISES))
    suspects: list[Stretch] = field(default_factory=lambda: [Stretch() for _ in RISES])
    incident: Stretch | None = None  # the present one, or the last
    firing: bool = False
    recovery: list[float] = field(default_factory=lambda: [0.0, 0.0])

    @property
    def learning(self) -> bool:
        return self.baseline is None and self.learned.cases < SETTLED_AFTER

    @property
    def expected_rate(self) -> float | None:
        if self.baseline is not None or not self.learned.cases:
            return self.baseline
        return self.learned.misses / self.learned.cases

    @property
    def tested_rate(self) -> float | None:
        """The baseline; for a learned one, the highest that it plausibly is."""
        if self.baseline is not None or not self.learned.cases:
            return self.baseline
        return wilson(self.learned.misses, self.learned.cases, _Z_99)[1]

    @property
    def reach(self) -> int:
        """How many of the latest cases belong to the incident, or could yet belong to one."""
        stretches = [self.incident] if self.firing and self.incident else self.suspects
        return max(stretch.cases for stretch in stretches)

    def read(self, cases: Ints, misses: Ints, log_credit: Floats, moments: Ints) -> int:
        """Take blocks up to the first that starts or ends an incident; return how many."""
        done, was_firing = 0, self.firing
        while done < len(cases) and self.firing == was_firing:
            part = slice(done, done + _LONGEST_PASS)
            if self.firing:
                done += self._await_return(cases[part], misses[part], moments[part])
                continue
            if self.baseline is None:
                length = int(np.searchsorted(np.cumsum(cases[part]), self.stage_left)) + 1
                part = slice(done, done + min(length, _LONGEST_PASS))
            done += self._await_rise(cases[part], misses[part], log_credit[part], moments[part])
        return done

    def _await_rise(self, cases: Ints, misses: Ints, log_credit: Floats, moments: Ints) -> int:
        rate, taken = self.tested_rate, len(cases)
        if rate is None:
            self.cleared.extend(cases, misses, moments)
        else:
            ratios = _log_ratios(rate, cases, misses)
            logs = recurrence(np.array(self.log_statistics), log_credit, ratios)
            close = np.flatnonzero(logs.max(axis=0) >= 0)
            alarms = close[np.logaddexp.reduce(logs[:, close], axis=0) >= math.log(len(RISES))]
            taken = int(alarms[0]) + 1 if len(alarms) else taken
            self.log_statistics = logs[:, taken - 1].tolist()
            self._follow_suspects(ratios[:, :taken], cases[:taken], misses[:taken], moments[:taken])
            if len(alarms):
                self._fire()
        self.stage_left -= int(cases[:taken].sum())
        if self.stage_left <= 0:
            self._end_stage()
        return taken

    def _follow_suspects(self, ratios: Floats, cases: Ints, misses: Ints, moments: Ints) -> None:
        cusums = _cusum(np.array(self.cusums), ratios)
        self.cusums = cusums[:, -1].tolist()
        for rise, cusum in enumerate(cusums):
            zeros = np.flatnonzero(cusum <= 1e-9)
            start = int(zeros[-1]) + 1 if len(zeros) else 0
            if start and rise == 0:  # only what even the mildest suspicion has let go is learned
                self.cleared.cases += self.suspects[0].cases + int(cases[:start].sum())
                self.cleared.misses += self.suspects[0].misses + int(misses[:start].sum())
            if start:
                self.suspects[rise] = Stretch()
            self.suspects[rise].extend(cases[start:], misses[start:], moments[start:])

    def _end_stage(self) -> None:
        if not self.firing:
            self.learned.cases += self.cleared.cases
            self.learned.misses += self.cleared.misses
        self.cleared = Stretch()
        self.stage_left = max(_SHORTEST_STAGE, self.learned.cases // 10)

    def _fire(self) -> None:
        self.incident = self.suspects[int(np.argmax(self.cusums))]
        self.firing = True
        self.recovery = [0.0, 0.0]
        self.log_statistics = [-math.inf] * len(RISES)
        self.cusums = [0.0] * len(RISES)
        self.suspects = [Stretch() for _ in RISES]
        self.stage_left = 0

    def _await_return(self, cases: Ints, misses: Ints, moments: Ints) -> int:
        rate, incident = self.tested_rate, self.incident
        assert rate is not None and incident is not None
        mild, quick = _cusum(np.array(self.recovery), -_log_ratios(rate, cases, misses)[:2])
        # The quick test cannot tell a mild rise from health, so it may only end a severe one:
        # one that fits odds x4 better than x1.5, leaving out the recovery seen since.
        so_far = _log_ratios(
            rate, incident.cases + np.cumsum(cases), incident.misses + np.cumsum(misses)
        )
        severe = so_far[2] - so_far[0] + 2 * quick > _BACK_FROM_SEVERE
        ends = np.flatnonzero((mild >= _BACK_FROM_MILD) | (severe & (quick >= _BACK_FROM_SEVERE)))
        taken = int(ends[0]) + 1 if len(ends) else len(cases)
        self.recovery = [float(mild[taken - 1]), float(quick[taken - 1])]
        incident.extend(cases[:taken], misses[:taken], moments[:taken])
        self.firing = not len(ends)
        return taken


def cases_to_detect(rate: float, raised: float, credit: float, runs: int = 200) -> int:
    """Mean cases from a rise to the alarm, by seeded simulation."""
    raised = min(raised, 1.0)
    size = int(min(max(30 / raised, 200), 20_000))
    random, ones = np.random.default_rng(0), np.ones(size, np.int64)
    log_credit, total = np.full(size, math.log(credit)), 0
    for _ in range(runs):
        test = SpikeTest(rate)
        while not test.firing and total < 50_000_000:
            total += test.read(ones, random.binomial(1, raised, size), log_credit, ones)
    return round(total / runs)
