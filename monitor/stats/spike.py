"""A sequential test for a rise in a miss rate, and for its return to the baseline.

Rise: for each size of rise in `RISES`, a Shiryaev-Roberts statistic follows
`R = (R + credit) * likelihood ratio`. The alarm comes when their mean reaches 1. While the true
rate is at or below the baseline, the expected number of alarms is at most the sum of the credit.
So a credit of 1/A for each case gives at least A cases between false alarms, however the cases are
divided among tests. A CUSUM for each size of rise estimates when the rise began.

Return: CUSUMs of the log likelihood ratio of the baseline against a raised rate.

Input comes in blocks of cases, inside which order does not matter; a single case is a block of one.
The statistics are those of the references. The credit that varies by case, and the rule for the
return, are the project's own.

One case in ten is missed, and from case 1,000 on every second one:

>>> case = np.arange(1200)
>>> missed = np.where(case < 1000, case % 10 == 0, case % 2 == 0)
>>> blocks = Blocks(np.array([np.ones(1200), missed]), np.full(1200, 1 / 50_000), case)
>>> test = SpikeTest(Baseline(given=0.1))
>>> test.update(blocks), test.firing
(1019, True)
>>> test.incident
CaseCounts(cases=19, misses=10, began=1000)

References:
    Shiryaev (1963). On optimum methods in quickest detection problems.
    Theory of Probability and Its Applications 8(1), 22-46.

    Roberts (1966). A comparison of some control chart procedures. Technometrics 8(3), 411-430.

    Page (1954). Continuous inspection schemes. Biometrika 41(1/2), 100-115.
"""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.baseline import Baseline
from monitor.stats.improvement import CaseCounts
from monitor.times import HOUR

RISES = np.array([1.5, 2.25, 4.0, 9.0])  # of the odds of a miss

# An alarm also needs a CUSUM this high: a large credit alone could raise one without any miss.
MIN_ALARM_CUSUM = math.log(20)
MILD_RECOVERY_CUSUM = math.log(200)
_SEVERE_RECOVERY_CUSUM = math.log(1000)
_RARE_MISSES = 8 * HOUR  # the least time between two, on average
_MAX_BLOCKS_PER_PASS = 3072  # those after an alarm are computed again in the next pass
_LOG_NEGLIGIBLE, _LOG_CLIP = -60, 600  # of a likelihood ratio; the second keeps sums finite


class Blocks(NamedTuple):
    """Consecutive blocks of cases, with each block's credit and time."""

    counts: Floats  # two rows: cases and misses
    credit: Floats
    times: Ints

    def part(self, start: int, end: int | None = None) -> "Blocks":
        return Blocks(self.counts[:, start:end], self.credit[start:end], self.times[start:end])


@dataclass
class Rise:
    """The evidence for one size of rise."""

    statistic: float = 0.0
    cusum: float = 0.0
    since_zero: CaseCounts = field(default_factory=CaseCounts)  # since the CUSUM was last 0


@lru_cache(1024)
def _log_ratio_terms(rate: float) -> Floats:
    """What a case and a miss add to each rise's log likelihood ratio."""
    return np.array([-np.log1p(rate * (RISES - 1)), np.log(RISES)]).T


def _cusum(start: list[float], log_ratios: Floats) -> Floats:
    """Each row's CUSUM after each block, from its cumulative log likelihood ratios."""
    log_ratios = log_ratios + np.array(start)[:, None]
    return np.asarray(log_ratios - np.minimum(np.minimum.accumulate(log_ratios, axis=1), 0))


def is_over(recovery: Floats, incident: Floats, time_per_miss: Floats | float) -> Bools:
    """Whether an incident has ended.

    Evidence against a larger rise grows sooner, but also grows during a smaller one. So it only
    ends an incident that, before the recovery, fitted the next larger rise better than the next
    smaller. Rare misses would take weeks to rule out x2.25, so for them x4 will do.

    Args:
        recovery: The log likelihood ratio of the baseline against each rise, in the latest cases.
        incident: That of each rise against the baseline, in all the cases of the incident.
        time_per_miss: At the baseline.
    """
    mild, moderate, large = recovery[:3]
    before = incident + recovery
    was_severe = before[2] - before[0] > _SEVERE_RECOVERY_CUSUM
    was_extreme = (before[3] > before[1]) & (time_per_miss > _RARE_MISSES)
    return np.asarray(
        (mild >= MILD_RECOVERY_CUSUM)
        | (incident.max(axis=0) < 0)  # the alarm was chance
        | (was_severe & (moderate >= _SEVERE_RECOVERY_CUSUM))
        | (was_extreme & (large >= _SEVERE_RECOVERY_CUSUM))
    )


@dataclass
class SpikeTest:
    """The test's state for one stream of cases. `baseline` is the healthy miss rate."""

    baseline: Baseline
    rises: list[Rise] = field(default_factory=lambda: [Rise() for _ in RISES])
    firing: bool = False
    incident: CaseCounts = field(default_factory=CaseCounts)  # the present one, or the last
    recovery: list[float] = field(default_factory=lambda: [0.0] * len(RISES))  # a CUSUM for each

    @property
    def best_rise(self) -> int:
        """The index of the highest CUSUM. Its `since_zero` is the maximum-likelihood incident."""
        return max(range(len(RISES)), key=lambda index: self.rises[index].cusum)

    def update(self, blocks: Blocks) -> int:
        """Take blocks up to the first that starts or ends an incident; return how many."""
        done, was_firing = 0, self.firing
        while done < len(blocks.credit) and self.firing == was_firing:
            part = blocks.part(done, done + _MAX_BLOCKS_PER_PASS)
            sums = np.zeros((2, len(part.credit) + 1))  # column n: of the first n blocks
            np.add.accumulate(part.counts, axis=1, out=sums[:, 1:])
            done += (self._test_for_recovery if self.firing else self._test_for_rise)(sums, part)
        return done

    def expect_change(self, credit: float) -> None:
        """A rise may well begin now. One that is barely suspected is taken not to have begun."""
        for rise in self.rises:
            rise.statistic += credit
        if max(rise.cusum for rise in self.rises) < MIN_ALARM_CUSUM:
            self.baseline.add_healthy(
                self.rises[0].since_zero.cases, self.rises[0].since_zero.misses
            )
            self.rises = [Rise(rise.statistic) for rise in self.rises]

    def take_back(self, missed: bool) -> None:
        """One of the cases that the test still suspects. Taking back never adds evidence."""
        if (rate := self.baseline.null_rate) is None:
            return
        terms = _log_ratio_terms(rate)
        if self.firing:
            self.incident.remove(missed)
            if (terms @ [self.incident.cases, self.incident.misses]).max() < MIN_ALARM_CUSUM:
                self.firing, self.rises = False, [Rise() for _ in RISES]
            return
        for rise, log_ratio in zip(self.rises, terms.sum(axis=1).tolist(), strict=True):
            if rise.since_zero.remove(missed) and missed:
                rise.statistic /= math.exp(log_ratio)
                rise.cusum = max(rise.cusum - log_ratio, 0)

    def _test_for_rise(self, sums: Floats, blocks: Blocks) -> int:
        baseline, rate = self.baseline, self.baseline.null_rate
        if sums[0, -1] > baseline.cases_until_update:
            sums = sums[:, : np.searchsorted(sums[0], baseline.cases_until_update) + 1]
        taken = len(sums[0]) - 1
        if rate is None:
            baseline.add_healthy(*map(int, sums[:, -1]))
        else:
            log_ratios = _log_ratio_terms(rate) @ sums
            if alarm := self._first_alarm(log_ratios, blocks.part(0, taken)):
                self.firing, taken = True, alarm
            self._update_statistics(log_ratios[:, : taken + 1], blocks.credit[:taken])
            self._update_cusums(log_ratios[:, : taken + 1], sums, blocks.times)
        if self.firing:
            self.incident = replace(self.rises[self.best_rise].since_zero)
            self.recovery = [0.0] * len(RISES)
            baseline.interrupt()
        else:
            baseline.advance(int(sums[0, taken]), blocks.times.item(taken - 1))
        return taken

    def _first_alarm(self, log_ratios: Floats, blocks: Blocks) -> int | None:
        """The number of blocks up to the first alarm, if there is one."""
        statistics = np.array([rise.statistic for rise in self.rises])
        # No credit can grow by more than the steepest climb, and a climb begins and ends at a miss.
        (misses,) = (blocks.counts[1] > 0).nonzero()
        lowest = np.minimum.accumulate(log_ratios.take(misses, axis=1), axis=1)
        climbs = (log_ratios.take(misses + 1, axis=1) - lowest).max(axis=1, initial=0)
        if (statistics + blocks.credit.sum()) @ np.exp(np.minimum(climbs, _LOG_CLIP)) < len(RISES):
            return None
        with np.errstate(divide="ignore"):
            terms = np.log(blocks.credit) - log_ratios[:, :-1]
            terms[:, 0] = np.log(statistics + blocks.credit[0])
        logs = np.logaddexp.accumulate(terms, axis=1) + log_ratios[:, 1:]
        is_high = np.exp(np.minimum(logs, _LOG_CLIP)).sum(axis=0) >= len(RISES)
        cusums = _cusum([rise.cusum for rise in self.rises], log_ratios).max(axis=0)[1:]
        (alarms,) = (is_high & (cusums >= MIN_ALARM_CUSUM)).nonzero()
        return int(alarms[0]) + 1 if len(alarms) else None

    def _update_statistics(self, log_ratios: Floats, credit: Floats) -> None:
        """Each block's credit is multiplied by the likelihood ratio from that block on."""
        logs = np.minimum(log_ratios[:, -1:] - log_ratios[:, :-1], _LOG_CLIP)
        ratios = np.exp(logs, out=np.zeros_like(logs), where=logs > _LOG_NEGLIGIBLE)
        for rise, first, added in zip(self.rises, ratios[:, 0], ratios @ credit, strict=True):
            rise.statistic = float(rise.statistic * first + added)

    def _update_cusums(self, log_ratios: Floats, sums: Floats, times: Ints) -> None:
        end = log_ratios.shape[1] - 1
        for index, lowest in enumerate(log_ratios.argmin(axis=1).tolist()):
            rise, start = self.rises[index], 0
            if rise.cusum + log_ratios.item(index, lowest) <= 0:
                start = lowest
                # When the CUSUM of the smallest rise returns to 0, the cases since it was last 0
                # count as healthy. The baseline adds them when its present stage ends.
                if index == 0:
                    self.baseline.add_healthy(
                        rise.since_zero.cases + int(sums.item(0, start)),
                        rise.since_zero.misses + int(sums.item(1, start)),
                    )
                rise.cusum = 0.0
                rise.since_zero = CaseCounts(began=times.item(start) if start < end else None)
            rise.cusum += log_ratios.item(index, end) - log_ratios.item(index, start)
            rise.since_zero.cases += int(sums.item(0, end) - sums.item(0, start))
            rise.since_zero.misses += int(sums.item(1, end) - sums.item(1, start))

    def _test_for_recovery(self, sums: Floats, blocks: Blocks) -> int:
        rate, incident = self.baseline.null_rate, self.incident
        assert rate is not None
        terms = _log_ratio_terms(rate)
        recovery = _cusum(self.recovery, -terms @ sums)
        so_far = sums[:, 1:] + [[incident.cases], [incident.misses]]
        lasted = blocks.times - (incident.began or blocks.times)
        over = is_over(recovery[:, 1:], terms @ so_far, lasted / (rate * so_far[0]))
        ends = np.flatnonzero(over) + 1
        taken = int(ends[0]) if len(ends) else len(over)
        self.recovery = recovery[:, taken].tolist()
        incident.cases += int(sums[0, taken])
        incident.misses += int(sums[1, taken])
        if len(ends):
            self.firing, self.rises = False, [Rise() for _ in RISES]
        return taken
