"""What a model's history says of the labels that are still to come."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.delays import GAP_UNIT, DelaysView, feed_of
from monitor.counts.triangle import AGES, PREDICTED, Triangle, delay_cells, period_lengths
from monitor.stats import chain_ladder
from monitor.stats.arrays import Bools, Floats, Ints, sums_at
from monitor.times import SECOND

_OWN_PATTERN_FROM = 50  # labels; a rarer cell of a multi-class model goes with its feed
_ENOUGH_ARRIVALS = 30
_LUMPY, _STOPPED = 3, 8  # times the mean gap, and times the mean wait, between a feed's labels
_AT_ONCE, _PERIODS_OF_A_STREAM = 10 * SECOND, 8


class Shares(NamedTuple):
    """By label and predicted class: how much of a window's eventual labels has come."""

    share: Floats
    variance: Floats  # relative to the square of the share


class _Pattern(NamedTuple):
    """The cells that are taken to have the same delays."""

    feed: int
    counts: Floats  # by period and age
    lag: float  # how far its feed is behind the clock
    development: chain_ladder.Development


class Development:
    def __init__(self, delays: DelaysView, settings: ModelSettings, now: int, timed: bool) -> None:
        self._delays, self._settings, self._now, self._timed = delays, settings, now, timed
        self._classes = classes = len(settings.class_names)
        triangle = Triangle.joined(delays.parts or [Triangle.empty()])
        triangle = triangle.where((triangle.age <= PREDICTED) & (triangle.cell < classes**2))
        triangle = replace(triangle, labeled=triangle.period).merged(now, is_fine=False)
        starts, self._period = np.unique(triangle.period, return_inverse=True)
        self._oldest = now - starts  # the ages of each period's first and last instant
        self._youngest = np.maximum(self._oldest - period_lengths(starts, now), 0)
        self._triangle, self._is_label = triangle, triangle.age != PREDICTED
        self._predictions = self._by_period(~self._is_label, triangle.cell, classes)
        labeled = self._by_period(self._is_label, triangle.cell % classes, classes)
        self._unlabeled = self._predictions - labeled
        self.history = int(self._oldest.max(initial=0))

    def shares(self, predictions: Floats, until: int) -> Shares:
        """For the newest so many predictions of each class that were made before `until`."""
        shape = self._classes, self._classes
        found = Shares(np.ones(shape), np.zeros(shape))
        length = np.maximum(self._oldest - self._youngest, 1)
        share = np.clip((self._oldest - max(self._now - until, -1.0)) / length, 0, 1)
        earlier = self._predictions * (share[:, None] if until < self._now else 1)
        newer = np.cumsum(earlier[::-1], axis=0)[::-1] - earlier
        held = np.clip(predictions - newer, 0, earlier)
        fraction = held / np.maximum(self._predictions, 1)
        # The window's other predictions came with their labels, before the triangle began.
        held = np.vstack([np.maximum(predictions - held.sum(axis=0), 0), held])
        ages = np.append(AGES[-1] * 2, (self._oldest + self._youngest) / 2)
        for number, pattern in self._patterns.items():
            # A cell that goes with its feed has too few labels to show a change.
            seen = pattern.counts.sum(axis=1) if number >= 0 else np.full(len(fraction), np.nan)
            for predicted in np.flatnonzero((self._pattern_of == number).any(axis=0)).tolist():
                labels = self._pattern_of[:, predicted] == number
                periods = held[:, predicted], np.append(np.nan, seen * fraction[:, predicted])
                found.share[labels, predicted], found.variance[labels, predicted] = (
                    chain_ladder.pooled_share(
                        pattern.development, AGES, ages - pattern.lag, *periods
                    )
                )
        return found

    @cached_property
    def labels_all(self) -> Bools:
        """For each predicted class, whether its old predictions have all got a label."""
        ends = [np.argmax(each.development.shares >= 0.999) for each in self._patterns.values()]
        is_old = self._youngest >= AGES[max(ends, default=0)]
        wrong = self._is_label & (
            self._triangle.cell // self._classes != self._triangle.cell % self._classes
        )
        errors = self._by_period(wrong, self._triangle.cell % self._classes, self._classes)
        made, left = self._predictions[is_old].sum(axis=0), self._unlabeled[is_old].sum(axis=0)
        errors = errors[is_old].sum(axis=0)
        rarer = np.minimum(errors, made - left - errors)
        return np.asarray((made > 0) & (left <= 0.1 * rarer))

    def has_unknown_tail(self, seen: Ints) -> Bools:
        """For each predicted class, whether labels may come later than any has been able to.

        `seen` are the cells of the window's labels, which may be older than the triangle.
        """
        classes, unknown = self._classes, np.zeros(self._classes, bool)
        if not self._timed or self.history >= self._settings.label_wait:
            return unknown
        by_feed = {
            feed: self._counts(self._feeds == feed) for feed in range(4 if classes == 2 else 2)
        }
        longest = {feed: _longest_delay(counts) for feed, counts in by_feed.items()}
        ended = [feed for feed, counts in by_feed.items() if self._has_ended(counts)]
        # A few batches that were sent by hand show nothing of delays.
        at_once = _AT_ONCE if len(self._oldest) < _PERIODS_OF_A_STREAM or not ended else 0
        plausible = max(self.history // 10, at_once, *(longest[feed] for feed in ended))
        is_overdue = self._unlabeled[self._youngest >= self.history // 3].sum(axis=0) > 0
        for feed, counts in by_feed.items():
            predicted = np.arange(classes) == feed % 2 if classes == 2 else np.ones(classes, bool)
            if classes == 2 and feed < 2 and self._settings.assumes_negative(feed):
                continue  # negatives need no label
            if counts.any():
                unknown |= predicted & (feed not in ended and longest[feed] > plausible)
            elif feed not in feed_of(seen, classes):  # none of its kind has come: all may be late
                has_none = (self._unlabeled == self._predictions).all(axis=0)
                has_none[seen % classes] = False
                unknown |= predicted & is_overdue & (has_none | any(longest.values()))
        return unknown

    def _has_ended(self, counts: Floats) -> bool:
        """In the oldest third of the history, the second third of all ages added under a tenth."""
        old = counts[self._youngest >= self.history * 2 / 3].sum(axis=0)
        third, two_thirds = np.searchsorted(AGES, [self.history / 3, self.history * 2 / 3]) + 1
        early = old[:third].sum()
        return bool(early >= 10 and old[third:two_thirds].sum() <= 0.1 * early)

    @cached_property
    def _feeds(self) -> Ints:
        return feed_of(self._triangle.cell, self._classes)

    @cached_property
    def _pattern_of(self) -> Ints:
        """By label and predicted class: the cell itself, or -1 - its feed."""
        classes = self._classes
        cells = delay_cells(*np.divmod(np.arange(classes**2), classes), classes)
        rows = self._is_label
        sizes = sums_at(self._triangle.cell[rows], self._triangle.counts[rows], classes**2)
        has_own = (sizes[cells] >= _OWN_PATTERN_FROM) | (classes == 2)
        return np.where(has_own, cells, -1 - feed_of(cells, classes)).reshape(classes, classes)

    @cached_property
    def _patterns(self) -> dict[int, _Pattern]:
        patterns = {}
        for number in np.unique(self._pattern_of).tolist():
            feed = int(feed_of(np.array(number), self._classes)) if number >= 0 else -1 - number
            counts = self._counts(
                self._triangle.cell == number if number >= 0 else self._feeds == feed
            )
            lag = self._lag(feed, counts)
            reached = (self._youngest - max(lag, 0))[:, None] >= AGES
            patterns[number] = _Pattern(
                feed, counts, lag, chain_ladder.development(counts, reached)
            )
        return patterns

    def _lag(self, feed: int, counts: Floats) -> float:
        """A feed that comes in lumps, or has stopped, is only as far as its last label.

        The delays that were learned include the mean wait for the next lump, so that is taken off.
        """
        arrivals = self._delays.arrivals[feed]
        span = arrivals.last - arrivals.first
        if not self._timed or arrivals.labels < _ENOUGH_ARRIVALS or not span:
            return 0
        mean_gap = GAP_UNIT * span / arrivals.labels
        mean_wait = GAP_UNIT * arrivals.squared_gaps / (2 * span)
        mean_delay = counts.sum(axis=0) @ AGES / max(counts.sum(), 1)
        gap = max(self._delays.last_prediction - GAP_UNIT * arrivals.last, 0)
        is_lumpy = mean_wait > _LUMPY * mean_gap and mean_delay > mean_wait / 2
        has_stopped = gap > _STOPPED * max(mean_wait, mean_gap)
        if is_lumpy:  # predictions may come in lumps too, so for one lump's time the clock counts
            gap = min(max(self._now - GAP_UNIT * arrivals.last, 0), gap + round(2 * mean_wait))
        return gap - mean_wait if is_lumpy or has_stopped else 0

    def _counts(self, rows: Bools) -> Floats:
        return self._by_period(rows & self._is_label, self._triangle.age, len(AGES))

    def _by_period(self, rows: Bools, columns: Ints, width: int) -> Floats:
        slots = self._period[rows] * width + columns[rows]
        sums = sums_at(slots, self._triangle.counts[rows], len(self._oldest) * width)
        return sums.reshape(-1, width)


def _longest_delay(counts: Floats) -> int:
    """0 if all came in the first bin."""
    last = int(np.flatnonzero(counts.sum(axis=0)).max(initial=0))
    return int(AGES[last]) if last else 0
