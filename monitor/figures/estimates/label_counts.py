"""A model's predictions and labels by period, and what they show of how it is labeled."""

from dataclasses import replace
from functools import cached_property
from itertools import permutations

import numpy as np

from monitor.config.models import ModelSettings
from monitor.config.values import Span
from monitor.counts.delays import Arrivals, DelaysView, feed_of
from monitor.counts.triangle import (
    AGES,
    EARLY,
    KEPT,
    PREDICTED,
    Triangle,
    first_overturned_cell,
    period_lengths,
)
from monitor.figures.estimates.coverage import Coverage
from monitor.figures.estimates.label_feeds import late_start
from monitor.figures.estimates.overturned import steadiness
from monitor.figures.estimates.pattern import FeedTiming, feed_timing
from monitor.stats.arrays import Bools, Floats, Ints, sums_at
from monitor.times import DAY, NEVER, NO_TIME

_GROWN = 1.1
_MOST_OF_A_GAP, _FAR_STEADIER, _ABOUT_AS_LONG = 0.9, 4, 0.8
_FEWEST_CORRECTIONS, _SHARE_OF_CORRECTIONS = 10, 0.1
_TELLING = 10  # passed rows that were labeled with a tag, and none without
_FEWEST_TO_COMPARE = 30
_HARDLY_ANY = 0.05  # so low because reviews may pick the flags that are likeliest to be right


class LabelCounts:
    """It reads one model's triangle at one time. Periods are the oldest first."""

    def __init__(
        self,
        delays: DelaysView,
        settings: ModelSettings,
        now: int,
        timed: bool,
        of_all_tags: tuple[Arrivals, ...] = (),
    ) -> None:
        """A tag is given the arrivals of its whole model, by cell."""
        clean, tagged = [feed.labels for feed in of_all_tags[::2]] or (0, 0)  # of passed rows
        self.labels_only_tagged_rows = not clean and tagged >= _TELLING
        self._of_other_tags = [at for at, feed in enumerate(of_all_tags) if feed.labels]
        self._delays, self._settings, self._now, self._timed = delays, settings, now, timed
        self._classes = classes = len(settings.class_names)
        self.is_audited = delays.is_audited  # trusted labelers check enough of the others' labels
        triangle = Triangle.joined(delays.parts or [Triangle.empty()])
        self.labels_began = late_start(triangle) if timed else NO_TIME
        self._feed_age = NEVER if self.labels_began == NO_TIME else now - self.labels_began
        self._early = triangle.where((triangle.age == EARLY) & (triangle.cell < classes**2))
        overturned = triangle.where(triangle.cell >= (first := first_overturned_cell(classes)))
        self._overturned = replace(overturned, cell=overturned.cell - first)
        triangle = triangle.where((triangle.age <= PREDICTED) & (triangle.cell < classes**2))
        triangle = replace(triangle, labeled=triangle.period).merged(now, fine_from=NEVER)
        starts, self._period = np.unique(triangle.period, return_inverse=True)
        self._oldest = now - starts  # the ages of each period's first and last instant
        self._youngest = np.maximum(self._oldest - period_lengths(starts, now), 0)
        self._triangle, self._is_label = triangle, triangle.age != PREDICTED
        self._predictions = self._by_period(~self._is_label, triangle.cell, classes)
        labeled = self._by_period(self._is_label, triangle.cell % classes, classes)
        self._unlabeled = self._predictions - labeled
        self.history = min(int(self._oldest.max(initial=0)), self._feed_age)

    def has_grown(self, predictions: Floats) -> Bools:
        """For each class, whether it has a larger part of these predictions than it usually has."""
        usual = self._predictions.sum(axis=0)
        return np.asarray(predictions * usual.sum() > _GROWN * usual * predictions.sum())

    @cached_property
    def coverage(self) -> Coverage:
        """Of the predictions since the period in which the first came without its label."""
        early = self._early.where(self._early.period >= self._now - self.history)
        made = self._predictions.sum(axis=0)
        made = made + sums_at(early.cell % self._classes, early.counts, self._classes)
        ratios = 1 - self._unlabeled.sum(axis=0) / np.where(made > 0, made, np.nan)
        return Coverage(ratios.clip(0, 1).tolist(), made.tolist())

    @cached_property
    def labels(self) -> Floats:
        """All that have come, by label and predicted class."""
        rows = Triangle.joined([self._early, self._triangle.where(self._is_label)])
        return sums_at(rows.cell, rows.counts, self._classes**2).reshape(self._classes, -1)

    @cached_property
    def are_corrections(self) -> Bools:
        """By label and predicted class: whether many of its labels replace an earlier one."""
        classes, arrivals = self._classes, self._delays.arrivals
        feeds = feed_of(np.arange(classes**2), classes).reshape(classes, classes)
        labels, corrected = np.array([(feed.labels, feed.corrected) for feed in arrivals]).T
        corrections = corrected[feeds ^ (2 if classes == 2 else 1)]  # those of the other label
        least = np.maximum(_SHARE_OF_CORRECTIONS * labels[feeds], _FEWEST_CORRECTIONS)
        return np.asarray(corrections >= least)

    @cached_property
    def flags_seem_blocked(self) -> bool:
        """Whether misses get reported, while flagged cases that nobody reviews clearly do not.

        Had those gone through, their positives would be reported as late as the misses are.
        """
        if self._classes != 2:
            return False
        false_flags, misses, catches = (self._counts(self._feeds == feed) for feed in (1, 2, 3))
        if min(misses.sum(), self._unlabeled[:, 1].sum()) < _FEWEST_TO_COMPARE:
            return False
        if not (false_flags.any() or catches.any()):
            return True
        median = int(np.searchsorted(misses.sum(axis=0).cumsum(), misses.sum() / 2))
        if false_flags[:, :median].sum() < max(_FEWEST_TO_COMPARE, 0.9 * false_flags.sum()):
            return False  # there is no review that is quicker than the reports
        is_old = self._youngest >= AGES[median]
        made, left = self._predictions[is_old, 1].sum(), self._unlabeled[is_old, 1].sum()
        reviewed, reported = (part.sum() for part in np.split(catches[is_old], [median], axis=1))
        expected = reviewed * left / max(made - left, 1) / 2
        return bool(expected >= _FEWEST_TO_COMPARE and reported <= _HARDLY_ANY * expected)

    def is_lopsided(self, span: Span) -> bool:
        """Whether the labels that came in a window cover a longer time for one kind than another.

        One kind may come in batches that the window does not span, or have begun to come within it.
        """
        per_label = self.history / max(self.labels.sum(), 1)
        duration = span.duration or (span.count * per_label if span.count else NEVER)
        if duration >= self.history and not self._unlabeled.any():
            return False  # it holds a label for every prediction
        covered = [min(self.history - timing.mean_delay, duration) for timing in self._timings]
        if covered and 0 < min(covered) < _ABOUT_AS_LONG * max(covered):
            return True
        return any(
            batched.is_batched
            and max(_MOST_OF_A_GAP * 2 * batched.mean_wait, self._now - batched.last) > duration
            and batched.mean_wait > _FAR_STEADIER * steady.mean_wait
            and abs(batched.mean_delay - steady.mean_delay) > batched.mean_wait / 2
            for batched, steady in permutations(self._timings, 2)
        )

    @cached_property
    def _timings(self) -> list[FeedTiming]:
        feeds = enumerate(self._delays.arrivals if self._timed else ())
        found = (feed_timing(arrivals, self._counts(self._feeds == at)) for at, arrivals in feeds)
        return [timing for timing in found if timing]

    @cached_property
    def _feeds(self) -> Ints:
        return feed_of(self._triangle.cell, self._classes)

    def _counts(self, rows: Bools) -> Floats:
        return self._by_period(rows & self._is_label, self._triangle.age, len(AGES))

    def _overturned_counts(self, is_kept: Bools) -> Floats | None:
        """As `_counts`, for some rows of `_overturned`, as far as that happens steadily."""
        if not len(rows := self._overturned.where(is_kept)):
            return None
        rows = rows.merged(self._now)  # so that it does not matter when they were last merged
        since = self._now - min(self.history, KEPT[DAY] * DAY)
        period = (self._now - self._oldest).searchsorted(rows.period, "right").clip(1) - 1
        sums = sums_at(period * len(AGES) + rows.age, rows.counts, len(self._oldest) * len(AGES))
        weight = steadiness(rows.where(rows.period >= since), since, self._now)
        return weight * sums.reshape(-1, len(AGES))

    def _by_period(self, rows: Bools, columns: Ints, width: int) -> Floats:
        slots = self._period[rows] * width + columns[rows]
        sums = sums_at(slots, self._triangle.counts[rows], len(self._oldest) * width)
        return sums.reshape(-1, width)
