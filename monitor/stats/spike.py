"""A sequential test for a rise in a miss rate, and for its return.

Rise: Shiryaev-Roberts statistics `R = (R + credit) * likelihood ratio`, one for each size of rise;
the alarm comes when their mean reaches 1. While the true rate is at or below the baseline, the
expected number of alarms is at most the credit handed in. So a credit of 1/A for each case gives
at least A cases between false alarms, however the cases are divided among tests.

Return: CUSUMs of the evidence for the baseline against a raised rate.

Input comes in blocks of cases, inside which order does not matter; a single case is a block of one.
"""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.baseline import Baseline, Stretch

RISES = np.array([1.5, 2.25, 4.0, 9.0])  # of the odds of a miss

# A generous budget could raise an alarm by credit alone, without a single miss.
_LEAST_EVIDENCE = math.log(20)
_BACK_FROM_MILD = math.log(200)
_BACK_FROM_SEVERE = math.log(1000)
_LONGEST_PASS = 3072  # blocks; an alarm wastes the rest of its pass
# Sums of logarithms are slow, so a pass ends before its likelihood ratios leave the floats.
# On healthy cases they fall, so they start high.
_LIFT, _FAR, _FARTHEST = 540, 620, 690


class Blocks(NamedTuple):
    counts: Floats  # two rows: cases and misses
    credit: Floats
    moments: Ints

    def part(self, start: int, end: int | None = None) -> "Blocks":
        return Blocks(self.counts[:, start:end], self.credit[start:end], self.moments[start:end])


@dataclass
class Rise:
    """The evidence for one size of rise."""

    statistic: float = 0.0
    cusum: float = 0.0
    suspect: Stretch = field(default_factory=Stretch)  # since the CUSUM was last 0


@lru_cache(1024)
def _weights(rate: float) -> Floats:
    """What a case and a miss add to each rise's log likelihood ratio."""
    return np.stack([-np.log1p(rate * (RISES - 1)), np.log(RISES)], axis=1)


def _cusum(start: list[float], walk: Floats) -> Floats:
    walk = walk + np.array(start)[:, None]
    return np.asarray(walk - np.minimum(np.minimum.accumulate(walk, axis=1), 0))


@dataclass
class SpikeTest:
    baseline: Baseline
    rises: list[Rise] = field(default_factory=lambda: [Rise() for _ in RISES])
    firing: bool = False
    incident: Stretch = field(default_factory=Stretch)  # the present one, or the last
    recovery: list[float] = field(default_factory=lambda: [0.0, 0.0])

    @property
    def likeliest(self) -> int:
        """The rise that fits best. Its suspect is the maximum-likelihood incident."""
        return max(range(len(RISES)), key=lambda index: self.rises[index].cusum)

    def read(self, blocks: Blocks) -> int:
        """Take blocks up to the first that starts or ends an incident; return how many."""
        done, was_firing = 0, self.firing
        while done < len(blocks.credit) and self.firing == was_firing:
            part = blocks.part(done, done + _LONGEST_PASS)
            sums = np.zeros((2, len(part.credit) + 1))  # column n: of the first n blocks
            np.add.accumulate(part.counts, axis=1, out=sums[:, 1:])
            done += self._await_return(sums) if self.firing else self._await_rise(sums, part)
        return done

    def _await_rise(self, sums: Floats, blocks: Blocks) -> int:
        baseline, rate = self.baseline, self.baseline.tested
        if sums[0, -1] > baseline.holds_for:
            sums = sums[:, : np.searchsorted(sums[0], baseline.holds_for) + 1]
        taken = len(sums[0]) - 1
        if rate is None:
            baseline.clear(*map(int, sums[:, -1]))
        else:
            walk = _weights(rate) @ sums
            taken = self._weigh(walk, blocks.credit[:taken])
            self._follow_suspects(walk[:, : taken + 1], sums, blocks.moments)
        if self.firing:
            self.incident, self.recovery = replace(self.rises[self.likeliest].suspect), [0.0, 0.0]
            baseline.distrust()
        else:
            baseline.advance(int(sums[0, taken]))
        return taken

    def _weigh(self, walk: Floats, credit: Floats) -> int:
        """Advance the statistics along the walk, but not past an alarm; return how far."""
        logs, taken = walk + _LIFT, len(credit)
        if logs.min() < -_FAR or logs.max() > _FAR:
            taken = int((np.abs(logs) > _FAR).any(axis=0).argmax())
            logs[:, taken] = logs[:, taken].clip(-_FARTHEST, _FARTHEST)
        ratios = np.exp(logs[:, : taken + 1])
        values = np.empty_like(ratios)
        values[:, 0] = [rise.statistic / math.exp(_LIFT) for rise in self.rises]
        np.divide(credit[:taken], ratios[:, :-1], out=values[:, 1:])
        np.add.accumulate(values, axis=1, out=values)
        with np.errstate(over="ignore"):  # only long after an alarm
            values *= ratios
            high = values.sum(axis=0)[1:] >= len(RISES)
        if high.any():
            cusums = _cusum([rise.cusum for rise in self.rises], walk[:, : taken + 1])
            (alarms,) = (high & (cusums.max(axis=0)[1:] >= _LEAST_EVIDENCE)).nonzero()
            if len(alarms):
                self.firing, taken = True, int(alarms[0]) + 1
        for rise, value in zip(self.rises, values[:, taken].tolist(), strict=True):
            rise.statistic = value
        return taken

    def _follow_suspects(self, walk: Floats, sums: Floats, moments: Ints) -> None:
        end = walk.shape[1] - 1
        for index, lowest in enumerate(walk.argmin(axis=1).tolist()):
            rise, start = self.rises[index], 0
            if rise.cusum + walk.item(index, lowest) <= 0:
                start = lowest
                if index == 0:  # only what even the mildest suspicion has let go is learned
                    self.baseline.clear(
                        rise.suspect.cases + int(sums.item(0, start)),
                        rise.suspect.misses + int(sums.item(1, start)),
                    )
                rise.cusum = 0.0
                rise.suspect = Stretch(began=moments.item(start) if start < end else None)
            rise.cusum += walk.item(index, end) - walk.item(index, start)
            rise.suspect.cases += int(sums.item(0, end) - sums.item(0, start))
            rise.suspect.misses += int(sums.item(1, end) - sums.item(1, start))

    def _await_return(self, sums: Floats) -> int:
        rate, incident = self.baseline.tested, self.incident
        assert rate is not None
        walk = _weights(rate) @ sums
        mild, quick = _cusum(self.recovery, -walk[:2])
        # The quick test cannot tell a mild rise from health, so it may only end a severe one:
        # one that fits odds x4 better than x1.5, leaving out the recovery seen since.
        so_far = walk + _weights(rate) @ [[incident.cases], [incident.misses]]
        severe = so_far[2] - so_far[0] + 2 * quick > _BACK_FROM_SEVERE
        over = (mild >= _BACK_FROM_MILD) | (severe & (quick >= _BACK_FROM_SEVERE))
        ends = np.flatnonzero(over[1:]) + 1
        taken = int(ends[0]) if len(ends) else len(over) - 1
        self.recovery = [mild.item(taken), quick.item(taken)]
        incident.cases += int(sums[0, taken])
        incident.misses += int(sums[1, taken])
        if len(ends):
            self.firing, self.rises = False, [Rise() for _ in RISES]
        return taken
