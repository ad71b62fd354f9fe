"""When the cases of two models or versions were predicted, and what that adds to a difference.

A model's rates go up and down from day to day. Two that share the traffic evenly have the same
days, so that cancels. Two that serve one after the other differ by it too.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.counts.triangle import PREDICTED, Triangle, period_starts
from monitor.stats.arrays import Bools, Floats, Ints, sums_at
from monitor.stats.variation import daily_excess
from monitor.times import DAY

NEARLY_ALL = 0.95

_ALIKE_DAYS = 3  # a spell of days goes the same way, and so counts as one


class Timing(NamedTuple):
    """Says how far two sets of cases are from having the same days."""

    apart: float = 0  # from 0 for the same spread in time, to 1 for one after the other
    spells: float = 0  # the sum, over both, of one over its number of spells of days


class SharedTime(NamedTuple):
    """Counts the predictions of two sides by class, from the challenger's first on."""

    of_champion: Floats
    of_challenger: Floats

    @property
    def is_a_part(self) -> bool:
        """Whether the challenger scores only some cases, which may be unlike the others."""
        return bool(self.of_challenger.sum() < NEARLY_ALL * self.of_champion.sum())


class LabeledByPeriod:
    """Holds the labeled cases of some models or versions, each a segment of one triangle."""

    def __init__(self, parts: Sequence[Sequence[Triangle]], classes: int, now: int) -> None:
        """Each of `parts` is of one model. The segments of the nth are numbered from n."""
        self._parts, self._classes, self._now = parts, classes, now
        self._excesses: dict[tuple[str, int | None], float] = {}

    @cached_property
    def _rows(self) -> Triangle:
        """Joins the labeled rows of all triangles, in the order of segment and period."""
        rows = self._joined(lambda rows: (rows.age != PREDICTED) & (rows.cell < self._classes**2))
        return rows[np.lexsort((rows.period, rows.segment))]

    @cached_property
    def _predictions(self) -> Triangle:
        return self._joined(lambda rows: rows.age == PREDICTED)

    def _joined(self, is_kept: Callable[[Triangle], Bools]) -> Triangle:
        parts = [replace(t, segment=t.segment + n) for n, ts in enumerate(self._parts) for t in ts]
        rows = Triangle.joined([t.where(is_kept(t)) for t in parts] or [Triangle.empty()])
        return replace(rows, period=period_starts(rows.period, self._now))

    def shared_time(self, segments: Sequence[int], until: int) -> SharedTime:
        rows = self._predictions
        one, other = (rows.where((rows.segment == at) & (rows.period < until)) for at in segments)
        one = one.where(one.period >= other.period.min(initial=until))
        return SharedTime(*(sums_at(of.cell, of.counts, self._classes) for of in (one, other)))

    def excess(self, metric: str, class_id: int | None) -> float:
        """Gives the variance of a day's rate beyond sampling, on the arcsine scale."""
        if metric == "roc_auc":
            return max(self.excess(rate, class_id) for rate in ("recall", "specificity"))
        if (metric, class_id) not in self._excesses:
            rows = self._rows
            label, predicted = np.divmod(rows.cell, self._classes)
            is_case, is_right = np.ones(len(rows), bool), label == predicted
            if class_id is not None:
                has, flags = label == class_id, predicted == class_id
                is_case = {"precision": flags, "specificity": ~has}.get(metric, has)
                is_right = has == flags
            days = rows.segment.astype(np.int64) << 32 | (rows.period // DAY + (1 << 30))
            days, at = np.unique(days, return_inverse=True)
            right, wrong = (
                sums_at(at, rows.counts * (is_case & kind), len(days)).clip(0)
                for kind in (is_right, ~is_right)
            )
            self._excesses[metric, class_id] = daily_excess(right, wrong, days >> 32)
        return self._excesses[metric, class_id]

    def timing(self, segments: Sequence[int], cases: Sequence[int], until: int) -> Timing:
        """Compares when the latest `cases` of two segments, before `until`, were predicted."""
        sides = [self._latest(*side, until) for side in zip(segments, cases, strict=True)]
        if not all(len(periods) for periods, _ in sides):
            return Timing()
        at = np.unique(np.concatenate([periods for periods, _ in sides]), return_inverse=True)[1]
        lead = sums_at(at, np.append(sides[0][1], -sides[1][1])).cumsum()
        spells = (max(len(np.unique(periods // DAY)) / _ALIKE_DAYS, 1) for periods, _ in sides)
        return Timing(float(np.ptp(np.append(lead, 0))), sum(1 / count for count in spells))

    def _latest(self, segment: int, cases: int, until: int) -> tuple[Ints, Floats]:
        """Gives the periods that hold them, and the share of each."""
        start, end = self._rows.segment.searchsorted([segment, segment + 1]).tolist()
        rows = self._rows[start : start + int(self._rows.period[start:end].searchsorted(until))]
        periods, at = np.unique(rows.period, return_inverse=True)
        counts = sums_at(at, rows.counts, len(periods)).clip(0)
        held = (cases - (counts.sum() - counts.cumsum())).clip(0, counts)
        return periods[held > 0], held[held > 0] / max(held.sum(), 1)
