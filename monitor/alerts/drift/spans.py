"""One length of span that a drift rule watches, evaluated four times in each length of it.

Any number of evaluations are made at once, as arrays by time, class and segment.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from monitor.alerts.drift.gaps import Rebinning, ReferenceBins, StepCounts, renumbered, rows_of
from monitor.alerts.drift.usual import UsualGaps
from monitor.counts.first_day import FirstDay
from monitor.events.records import Array
from monitor.stats.arrays import Bools, Floats, Ints, run_starts
from monitor.times import DAY, HOUR, NEVER, NO_TIME

STEPS = 4
# A span that holds this many needs no longer one. Each shows a gap of 2.5 times the default limit.
AMPLE, AMPLE_OF_A_CLASS = 100, 50  # predictions; and those of a class, or of all the others
LEARNING_DAYS = 7
_FIRST_ROUND = DAY + 6 * HOUR  # the first hours had no reference, so they come round as new
_KUIPER = 1.2  # its critical values, over those of the Kolmogorov-Smirnov test

# Before a time of day has been seen, in its first week, and later.
_WIDER = np.array([3, 2, 1])
_RARER = np.array([1e-3, 1e-2, 1])


class Limits(NamedTuple):
    """What a gap must pass, beyond the usual ones."""

    distance: float
    alpha: float  # for one evaluation. The usual gaps have chance in them too, and add to it.
    with_scores: bool
    min_events: int
    first_day: FirstDay  # in a daily cycle, a time of day that has not been seen starts no warning


class Evaluations(NamedTuple):
    """The times at which a span held predictions, and how unusual they were."""

    times: Ints
    counts: Floats
    gaps: Floats
    days: Ints  # by time and segment: that the usual gaps rest on
    beyond: Floats  # the usual gaps, at each point that the rule watches
    size: Floats  # of the largest of those
    # Of the gaps to the limit, or to what chance allows; NaN if they cannot be judged.
    ratio_of_share: Floats
    ratio_of_scores: Floats
    state: "SpanState"  # after them

    @property
    def rows(self) -> Floats:
        return rows_of(self.counts)

    @property
    def ratio(self) -> Floats:
        return np.asarray(np.fmax(self.ratio_of_share, self.ratio_of_scores))


@dataclass
class SpanState:
    """What a rule has counted and learned over one length of span. Arrays end in the segment."""

    coming: dict[int, Array] = field(default_factory=dict)  # the counts so far, by evaluation
    usual: UsualGaps = field(default_factory=UsualGaps)
    traffic: Array = field(default_factory=lambda: np.zeros((2, 0)))  # evaluations and their rows
    usual_rows: Array = field(default_factory=lambda: np.zeros(0))
    # Until then, the span still holds an incident that a shorter one has seen end.
    overlaps_until: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def next_evaluation(self) -> int:
        return min(self.coming, default=NEVER)

    def evaluated(
        self,
        span: int,
        new: StepCounts,
        until: int,
        bins: ReferenceBins,
        limits: Limits,
        is_firing: Bools,
    ) -> "Evaluations | SpanState":
        """All that are due up to that time. Where none is, only the state with the new counts."""
        times, counts = self._windows(span // STEPS, new)
        due = int(times.searchsorted(until, "right"))
        coming = dict(zip(times[due:].tolist(), counts[due:].copy(), strict=True))
        if not due:
            return replace(self, coming=coming)
        times, counts = times[:due], counts[:due]
        gaps, rows = bins.gaps(counts), rows_of(counts)
        has_enough = rows >= limits.min_events
        gaps.swapaxes(1, 2)[~has_enough] = np.nan
        is_abnormal = is_firing | (times[:, None] < self.overlaps_until)
        usual = self.usual.with_gaps(times, gaps, is_abnormal)
        classes = slice(len(bins.class_ids))
        lowest, highest, days = usual.bounds(times, span, classes)
        stage = ((days > 0) * 1 + (days >= LEARNING_DAYS))[:, None]
        limit, alpha = limits.distance * _WIDER[stage], limits.alpha * _RARER[stage]
        of_classes, found = counts[:, classes], gaps[:, classes]
        nearest = np.minimum(np.maximum(found, lowest), highest)
        beyond = found - nearest
        size = np.abs(beyond[..., -1])
        by_chance = bins.times_chance(of_classes, found[..., -1], nearest[..., -1], alpha)
        of_share, of_scores = np.minimum(size / limit, by_chance), np.full(size.shape, np.nan)
        if limits.with_scores:
            above, below = beyond[..., :-1].max(axis=-1), -beyond[..., :-1].min(axis=-1)
            distance = np.maximum(above, below)
            # Scores that bunch together are off in both directions, as in Kuiper's test.
            both = np.maximum(distance, (above + below) / _KUIPER)
            by_chance = both / bins.by_chance(of_classes, alpha)
            size = np.fmax(size, distance)
            of_scores = np.minimum(distance / limit, by_chance)
        else:
            beyond[..., :-1] = 0
        is_new_hour = (days == 0) | (times < limits.first_day.start(times) + _FIRST_ROUND)[:, None]
        is_new_hour &= limits.first_day.has_cycle(times[:, None])
        for ratio in of_share, of_scores:
            ratio.swapaxes(1, 2)[is_new_hour & ~is_firing] = np.nan
        traffic = self.traffic + np.array([(rows > 0).sum(axis=0), rows.sum(axis=0)])
        state = replace(self, coming=coming, usual=usual, traffic=traffic)
        return Evaluations(times, counts, gaps, days, beyond, size, of_share, of_scores, state)

    def _windows(self, step: int, new: StepCounts) -> tuple[Ints, Floats]:
        """A prediction is in the evaluations that follow it, as far as it has come by then."""
        times = (new.made[:, None] // step + np.arange(1, STEPS + 1)) * step
        source, nth = (times >= new.came_by[:, None]).nonzero()
        times = np.append(np.array([*self.coming], np.int64), times[source, nth])
        source = np.append(np.arange(len(self.coming)), source + len(self.coming))
        counts = np.concatenate([*(counts[None] for counts in self.coming.values()), new.counts])
        order = np.argsort(times, kind="stable")
        starts = run_starts(times[order])
        return times[order[starts]], np.add.reduceat(counts.take(source[order], axis=0), starts)

    def review(self) -> None:
        self.usual_rows = self.traffic[1] / np.maximum(self.traffic[0], 1e-9)
        self.traffic = self.traffic / 2

    def rebin(self, rebinning: Rebinning) -> None:
        self.coming = {time: rebinning.counts(counts) for time, counts in self.coming.items()}
        self.usual.convert(rebinning.gaps)

    def renumber(self, ids: Ints) -> None:
        self.coming = {time: renumbered(c, ids, 0, axis=-2) for time, c in self.coming.items()}
        self.usual.convert(lambda gaps: renumbered(gaps, ids, np.nan, axis=-2))
        self.traffic = renumbered(self.traffic, ids, 0)
        self.usual_rows = renumbered(self.usual_rows, ids, 0)
        self.overlaps_until = renumbered(self.overlaps_until, ids, NO_TIME)

    def rewind_clock(self, now: int) -> None:
        self.coming, self.overlaps_until = {}, self.overlaps_until.clip(max=now)
        self.usual.rewind_clock(now)
