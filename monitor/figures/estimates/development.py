"""What a model's history says of the labels that are still to come."""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.delays import Arrivals, DelaysView, feed_of
from monitor.counts.triangle import AGES, EARLY, PREDICTED, Triangle, delay_cells, period_lengths
from monitor.figures.estimates.coverage import Coverage
from monitor.figures.estimates.label_feeds import (
    Delays,
    late_start,
    reviewed_share,
    shares_without_times,
)
from monitor.figures.estimates.pattern import DelayPattern, PeriodAges, feed_progress
from monitor.stats import chain_ladder
from monitor.stats.arrays import Bools, Floats, Ints, sums_at
from monitor.times import DAY, NEVER, NO_TIME, SECOND

_OWN_PATTERN_FROM = 50  # labels; a rarer cell of a multi-class model goes with its feed
_GROWN = 1.1
_FEWEST_CORRECTIONS, _SHARE_OF_CORRECTIONS = 10, 0.1
_TELLING = 10  # passed rows that were labeled with a tag, and none without
_FEWEST_TO_COMPARE, _TELLING_ERRORS = 30, 100
_HARDLY_ANY = 0.05  # so low because reviews may pick the flags that are likeliest to be right
_AT_ONCE, _PERIODS_OF_A_STREAM = 10 * SECOND, 8


class Shares(NamedTuple):
    """By label and predicted class: how much of a window's eventual labels has come."""

    share: Floats
    variance: Floats  # relative to the square of the share
    upper_variance: Floats  # what errors add to that, only toward there being more of them


class Development:
    """It learns one model's delays from its triangle, at one time."""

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
        self._delays, self._settings, self._now, self._timed = delays, settings, now, timed
        self._classes = classes = len(settings.class_names)
        self.is_audited = delays.is_audited  # trusted labelers check enough of the others' labels
        triangle = Triangle.joined(delays.parts or [Triangle.empty()])
        self.labels_began = late_start(triangle) if timed else NO_TIME
        self._feed_age = NEVER if self.labels_began == NO_TIME else now - self.labels_began
        self._early = triangle.where((triangle.age == EARLY) & (triangle.cell < classes**2))
        triangle = triangle.where((triangle.age <= PREDICTED) & (triangle.cell < classes**2))
        triangle = replace(triangle, labeled=triangle.period).merged(now, is_fine=False)
        starts, self._period = np.unique(triangle.period, return_inverse=True)
        self._oldest = now - starts  # the ages of each period's first and last instant
        self._youngest = np.maximum(self._oldest - period_lengths(starts, now), 0)
        self._triangle, self._is_label = triangle, triangle.age != PREDICTED
        self._predictions = self._by_period(~self._is_label, triangle.cell, classes)
        labeled = self._by_period(self._is_label, triangle.cell % classes, classes)
        self._unlabeled = self._predictions - labeled
        self._shares = dict[tuple[bytes, int, str | None], Shares]()
        self.history = min(int(self._oldest.max(initial=0)), self._feed_age)

    def shares(self, predictions: Floats, until: int, version: str | None = None) -> Shares:
        """For the newest so many predictions of each class that were made before `until`."""
        key = predictions.tobytes(), until, version  # every field of a window asks for the same
        if key not in self._shares:
            self._shares[key] = self._pooled(predictions, until, version)
        return self._shares[key]

    def _predictions_of(self, version: str | None) -> Floats:
        """By period and class."""
        if version not in self._delays.versions:
            return self._predictions
        rows = self._by_version
        rows = rows.where(rows.segment == self._delays.versions.index(version))
        at = np.maximum((self._now - self._oldest).searchsorted(rows.period, "right") - 1, 0)
        sums = sums_at(at * self._classes + rows.cell, rows.counts, self._predictions.size)
        return np.asarray(sums.reshape(-1, self._classes).clip(0, self._predictions))

    @cached_property
    def _by_version(self) -> Triangle:
        rows = Triangle.joined(self._delays.by_version or [Triangle.empty()])
        return rows.where(rows.age == PREDICTED)

    def _pooled(self, predictions: Floats, until: int, version: str | None) -> Shares:
        shape = self._classes, self._classes
        found = Shares(np.ones(shape), np.zeros(shape), np.zeros(shape))
        if version is not None and not (predictions.any() and len(self._oldest)):
            return found
        length = np.maximum(self._oldest - self._youngest, 1)
        share = np.clip((self._oldest - max(self._now - until, -1.0)) / length, 0, 1)
        earlier = self._predictions_of(version) * (share[:, None] if until < self._now else 1)
        newer = np.cumsum(earlier[::-1], axis=0)[::-1] - earlier
        held = np.clip(predictions - newer, 0, earlier)
        before = earlier - held
        # The window's other predictions came with their labels, before the triangle began.
        settled = np.maximum(predictions - held.sum(axis=0), 0)
        for number, pattern in self._patterns.items():
            for predicted in np.flatnonzero((self._pattern_of == number).any(axis=0)).tolist():
                labels = self._pattern_of[:, predicted] == number
                periods = (table[:, predicted] for table in (self._predictions, held, before))
                pooled = pattern.pooled(settled[predicted], *periods)
                for table, value in zip(found, pooled, strict=True):
                    table[labels, predicted] = value
        for predicted, shares in self.without_times.items():
            share = np.append(1, shares) @ (
                made := np.append(settled[predicted], held[:, predicted])
            )
            found.share[1, predicted] = share = share / made.sum() if made.any() else 1
            found.variance[1, predicted] = ((1 - share) / 2) ** 2  # there may be no more to come
        for predicted, (share, variance) in self._reviewed.items():
            found.share[1, predicted] /= share
            found.variance[1, predicted] += variance
        np.fill_diagonal(found.upper_variance, 0)
        return found

    @cached_property
    def without_times(self) -> dict[int, Floats]:
        """For each class whose positives seem to be still coming, though they show no delay."""
        found = {}
        for predicted in filter(self._settings.assumes_negative, range(2) if self._timed else ()):
            pattern = self._patterns[2 + predicted]
            if (
                pattern.development.shares[0] == 1
                and self.labels_began == NO_TIME
                and pattern.seen.any()
            ):
                shares = shares_without_times(pattern.seen, self._predictions[:, predicted])
                if shares is not None:
                    found[predicted] = np.maximum(
                        shares, self._youngest >= self._settings.label_wait
                    )
        return found

    @cached_property
    def _reviewed(self) -> dict[int, tuple[float, float]]:
        """For each class that is sampled, as `reviewed_share` gives it."""

        def delays(cell: int) -> Delays:
            pattern = self._patterns[cell]
            tail = pattern.tail or chain_ladder.Tail()
            return Delays(
                self._counts(self._feeds == cell).sum(axis=0),
                pattern.development.shares * tail.share,
            )

        return {
            predicted: reviewed_share(delays(predicted), delays(2 + predicted))
            for predicted in range(2 if self._classes == 2 else 0)
            if not (self._settings.assumes_negative(predicted) or self.labels_all[predicted])
        }

    @cached_property
    def are_corrections(self) -> Bools:
        """By label and predicted class: whether many of its labels replace an earlier one."""
        classes, arrivals = self._classes, self._delays.arrivals
        feeds = feed_of(np.arange(classes**2), classes).reshape(classes, classes)
        labels, corrected = np.array([(feed.labels, feed.corrected) for feed in arrivals]).T
        corrections = corrected[feeds ^ (2 if classes == 2 else 1)]  # those of the other label
        least = np.maximum(_SHARE_OF_CORRECTIONS * labels[feeds], _FEWEST_CORRECTIONS)
        return np.asarray(corrections >= least)

    def has_grown(self, predictions: Floats) -> Bools:
        """For each class, whether it has a larger part of these predictions than it usually has."""
        usual = self._predictions.sum(axis=0)
        return np.asarray(predictions * usual.sum() > _GROWN * usual * predictions.sum())

    @cached_property
    def labels_all(self) -> Bools:
        """For each predicted class, whether its old predictions have all got a label."""
        ends = {n: np.argmax(p.development.shares >= 0.999) for n, p in self._patterns.items()}
        longest = [max(ends[number] for number in np.unique(of)) for of in self._pattern_of.T]
        is_old = self._youngest[:, None] >= AGES[longest]
        wrong = self._is_label & (
            self._triangle.cell // self._classes != self._triangle.cell % self._classes
        )
        errors = self._by_period(wrong, self._triangle.cell % self._classes, self._classes)
        made, left, errors = (
            (counts * is_old).sum(axis=0) for counts in (self._predictions, self._unlabeled, errors)
        )
        rarer = np.minimum(errors, made - left - errors)
        return np.asarray((made > 0) & (left <= 0.1 * rarer))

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

    @property
    def labels_only_errors(self) -> bool:
        """Whether no label has ever borne a prediction out, and others get none."""
        is_telling = not self.labels.trace() and self.labels.sum() >= _TELLING_ERRORS
        return bool(is_telling and not self.labels_all.any())

    @cached_property
    def is_partial(self) -> bool:
        """Whether some predicted class gets clearly fewer labels, and not only later ones."""
        if self.labels_only_errors or (
            self._settings.assumes_negative(1) and self.flags_seem_blocked
        ):
            return True
        # After a long wait, the negatives are those of other traffic than the labels beside them.
        has_waited = not self._timed or self._settings.label_wait <= min(self.history, DAY)
        are_assumed = np.array(list(map(self._settings.assumes_negative, range(self._classes))))
        ratios, made, _ = self.coverage
        if not self.coverage.is_uneven:
            return False
        in_the_end = np.where(self.labels_all | are_assumed & has_waited, 1, ratios)
        return Coverage(in_the_end.tolist(), made).is_uneven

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
        # What is left of such a feed can be told from how it fades.
        fading = set(by_feed) - {p.feed for p in self._patterns.values() if p.tail is None}
        # A few batches that were sent by hand show nothing of delays.
        at_once = _AT_ONCE if len(self._oldest) < _PERIODS_OF_A_STREAM or not ended else 0
        plausible = max(self.history // 10, at_once, *(longest[feed] for feed in ended))
        is_overdue = self._unlabeled[self._youngest >= self.history // 3].sum(axis=0) > 0
        for feed, counts in by_feed.items():
            predicted = np.arange(classes) == feed % 2 if classes == 2 else np.ones(classes, bool)
            if classes == 2 and feed < 2 and self._settings.assumes_negative(feed):
                continue  # negatives need no label
            if counts.any():
                unknown |= predicted & (feed not in {*ended, *fading} and longest[feed] > plausible)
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
    def _patterns(self) -> dict[int, DelayPattern]:
        periods, patterns = PeriodAges(self._now, self._oldest, self._youngest, self._feed_age), {}
        is_young = self._timed and self.history < self._settings.label_wait
        for number in np.unique(self._pattern_of).tolist():
            feed = int(feed_of(np.array(number), self._classes)) if number >= 0 else -1 - number
            counts = self._counts(_is_of_pattern(self._triangle, number, self._classes))
            progress = feed_progress(self._delays, feed, counts, self._now, self._timed)
            patterns[number] = DelayPattern(
                feed,
                periods,
                chain_ladder.development(counts, periods.reached(progress)[:, None] >= AGES),
                counts.sum(axis=1),
                partial(_labels_of_pattern, self._delays, number, self._classes),
                progress,
                is_one_cell=number >= 0,
                has_tail=is_young,
            )
        return patterns

    def _counts(self, rows: Bools) -> Floats:
        return self._by_period(rows & self._is_label, self._triangle.age, len(AGES))

    def _by_period(self, rows: Bools, columns: Ints, width: int) -> Floats:
        slots = self._period[rows] * width + columns[rows]
        sums = sums_at(slots, self._triangle.counts[rows], len(self._oldest) * width)
        return sums.reshape(-1, width)


def _is_of_pattern(rows: Triangle, number: int, classes: int) -> Bools:
    numbers = rows.cell if number >= 0 else -1 - feed_of(rows.cell, classes)
    return np.asarray((numbers == number) & (rows.age < PREDICTED) & (rows.cell < classes**2))


def _labels_of_pattern(delays: DelaysView, number: int, classes: int) -> Triangle:
    rows = Triangle.joined(delays.parts or [Triangle.empty()])
    return rows.where(_is_of_pattern(rows, number, classes))


def _longest_delay(counts: Floats) -> int:
    """0 if all came in the first bin."""
    last = int(np.flatnonzero(counts.sum(axis=0)).max(initial=0))
    return int(AGES[last]) if last else 0
