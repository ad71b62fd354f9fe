"""What a model's history says of the labels that are still to come."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from monitor.config.models import VERSION
from monitor.counts.delays import DelaysView, feed_of
from monitor.counts.triangle import AGES, PREDICTED, Triangle, delay_cells
from monitor.figures.estimates.coverage import Coverage
from monitor.figures.estimates.label_counts import LabelCounts
from monitor.figures.estimates.label_feeds import (
    Delays,
    are_still_coming,
    reviewed_share,
    shares_without_times,
    undated_are_lacking,
)
from monitor.figures.estimates.pattern import (
    DelayPattern,
    PeriodAges,
    feed_progress,
    pooled_without_times,
)
from monitor.figures.estimates.segment_traffic import SegmentTraffic
from monitor.stats import chain_ladder
from monitor.stats.arrays import Bools, Floats, Ints, sums_at
from monitor.stats.intervals import Z_95
from monitor.stats.pooling import PooledPeriods
from monitor.times import DAY, NO_TIME, SECOND

_OWN_PATTERN_FROM = 50  # labels; a rarer cell of a multi-class model goes with its feed
_SHOW_THE_END = 100  # old predictions that all have a label
_TELLING_ERRORS = 100  # labels, none of which bears a prediction out
_NEARLY_NONE = 0.001
_AT_ONCE, _PERIODS_OF_A_STREAM = 10 * SECOND, 8


class Shares(NamedTuple):
    """By label and predicted class: how much of a window's eventual labels has come."""

    share: Floats
    variance: Floats  # relative to the square of the share
    upper_variance: Floats  # what errors add to that, only toward there being more of them
    overturned: Floats  # the share of the labels so far that corrections will take back


class _Window(NamedTuple):
    """Its periods begin with one for the predictions that are older than the triangle."""

    shares: Shares
    held: Floats  # predictions, by period and class
    late: list[tuple[Bools, int, PooledPeriods]]  # for some labels of one predicted class


class Development(LabelCounts):
    """It learns one model's delays from its triangle, at one time."""

    @cached_property
    def _shares(self) -> dict[tuple[bytes, int, str | None], Shares]:
        return {}

    def shares(self, predictions: Floats, until: int, version: str | None = None) -> Shares:
        """For the newest so many predictions of each class that were made before `until`."""
        key = predictions.tobytes(), until, version  # every field of a window asks for the same
        if key not in self._shares:
            self._shares[key] = self._pooled(predictions, until, version).shares
        return self._shares[key]

    def shares_by_segment(
        self, whole: Floats, until: int, field: str, names: Sequence[str], predictions: Floats
    ) -> Shares:
        """With an axis for the segments first. Each has the model's delays, but its own ages."""
        shares, held, late = self._pooled(whole, until, None)
        if not late:
            return shares
        rows = self._traffic(field).only(names)
        times = np.ones((2, len(names), *shares.share.shape))
        for labels, predicted, periods in late:
            made = np.append(1, self._predictions[:, predicted])
            of_class = rows.of_class(predicted)
            own = of_class.shares(periods, made, held[:, predicted], predictions[:, predicted])
            to_come = np.maximum((1 - own) / max(1 - periods.share, _NEARLY_NONE), 1)
            times[:, :, labels, predicted] = np.array([own / periods.share, to_come**2])[..., None]
        share = np.minimum(shares.share * times[0], np.maximum(shares.share, 1))
        variances = shares.variance * times[1], shares.upper_variance * times[1]
        return Shares(share, *variances, shares.overturned * np.ones_like(share))

    def _traffic(self, field: str) -> SegmentTraffic:
        parts, names = self._delays.predictions.get(field, ((), []))
        return SegmentTraffic.of(parts, names, self._now - self._oldest, self._classes)

    @cached_property
    def _by_version(self) -> SegmentTraffic:
        """It is read for each version and each point of a trend. Other fields' are too large."""
        return self._traffic(VERSION)

    def _predictions_of(self, version: str | None) -> Floats:
        """By period and class."""
        if version is None or not len((rows := self._by_version.only([version])).period):
            return self._predictions
        sums = sums_at(
            rows.period * self._classes + rows.predicted, rows.counts, self._predictions.size
        )
        return np.asarray(sums.reshape(-1, self._classes).clip(0, self._predictions))

    def _pooled(self, predictions: Floats, until: int, version: str | None) -> _Window:
        shape, late = (self._classes, self._classes), []
        found = Shares(np.ones(shape), *np.zeros((3, *shape)))
        if version is not None and not (predictions.any() and len(self._oldest)):
            return _Window(found, self._predictions, [])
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
                if (shares := self._untimed.get(number)) is None:
                    pooled = pattern.pooled(settled[predicted], *periods)
                else:
                    pooled = pooled_without_times(shares, settled[predicted], held[:, predicted])
                for table, value in zip(found, pooled[:4], strict=True):
                    table[labels, predicted] = value
                if pooled.periods and 0 < pooled.periods.share < 1 - _NEARLY_NONE:
                    late.append((labels, predicted, pooled.periods))
        # All that lack a label may be errors.
        for at in np.flatnonzero(self.without_times).tolist():
            odds = self.labels[at, at] / max(self.labels[:, at].sum() - self.labels[at, at], 1)
            found.upper_variance[:, at] = (odds * (1 - found.share[at, at]) / Z_95) ** 2
        for predicted, (share, variance) in self._reviewed.items():
            found.share[1, predicted] /= share
            found.variance[1, predicted] += variance
        np.fill_diagonal(found.upper_variance, 0)
        return _Window(found, np.vstack([settled, held]), late)

    @cached_property
    def without_times(self) -> Bools:
        """For each predicted class, whether labels seem to be still coming, with no delay shown."""
        return np.asarray(np.isin(self._pattern_of, [*self._untimed]).any(axis=0))

    @cached_property
    def _untimed(self) -> dict[int, Floats]:
        """For each such pattern, its shares by period."""
        if not self._timed or self.labels_began != NO_TIME or not self._unlabeled.any():
            return {}
        instant = [number for number, pattern in self._patterns.items() if pattern.is_instant]
        are_instant = np.asarray(np.isin(self._pattern_of, instant).all(axis=0))
        # Where the rest is negative, an unlabeled case is no sign of a label to come.
        judged = are_instant & ~self.are_assumed
        labels = self._predictions - self._unlabeled
        judged &= are_still_coming(
            *(counts[:, judged] for counts in (labels, self._errors, self._predictions))
        )
        found = {}
        for number, pattern in self._patterns.items():
            if not pattern.at_once.any():
                continue
            of = (self._pattern_of == number).any(axis=0)
            made, left = self._predictions @ of, self._unlabeled @ of
            if self.are_assumed[of].any():
                are_coming = number >= 2 and undated_are_lacking(pattern, [pattern], made, left)
            elif are_instant[of].all():
                are_coming = judged[of].any()
            else:  # a better model has fewer errors, but no fewer labels
                of_class = [self._patterns[n] for n in np.unique(self._pattern_of[:, of]).tolist()]
                are_coming = undated_are_lacking(pattern, of_class, made, left)
            if are_coming:
                shares = shares_without_times(pattern.seen, made, left)
                found[number] = np.maximum(shares, self._youngest >= self._settings.label_wait)
        return found

    @property
    def has_stopped(self) -> Bools:
        """For each predicted class, whether one of its feeds is long overdue."""
        stopped = [n for n, pattern in self._patterns.items() if pattern.progress.has_stopped]
        return np.asarray(np.isin(self._pattern_of, stopped).any(axis=0))

    @property
    def has_reported_positives(self) -> Bools:
        """For each predicted class, whether positives report themselves beside a review."""
        return np.array([self._reviewed.get(at, (1, 0))[0] < 1 for at in range(self._classes)])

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
    def are_assumed(self) -> Bools:
        """For each predicted class, whether a case that gets no label is taken as negative."""
        return np.array([*map(self._settings.assumes_negative, range(self._classes))])

    @cached_property
    def labels_all(self) -> Bools:
        """For each predicted class, whether its old predictions have all got a label."""
        return self._all_labeled > 0

    @cached_property
    def _all_labeled(self) -> Floats:
        """For each predicted class: its old predictions if they all have a label, or else 0."""
        ends = {
            number: AGES[np.argmax(p.development.shares >= 0.999)] + p.progress.gathers_for
            for number, p in self._patterns.items()
        }
        longest = [max(ends[number] for number in np.unique(of)) for of in self._pattern_of.T]
        is_old = self._youngest[:, None] >= longest
        made, left, errors = (
            (counts * is_old).sum(axis=0)
            for counts in (self._predictions, self._unlabeled, self._errors)
        )
        rarer = np.minimum(errors, made - left - errors)
        return np.asarray(made * (left <= 0.1 * rarer))

    @cached_property
    def _errors(self) -> Floats:
        """Labels that are not as predicted, by period and predicted class."""
        label, predicted = np.divmod(self._triangle.cell, self._classes)
        return self._by_period(self._is_label & (label != predicted), predicted, self._classes)

    @property
    def labels_only_errors(self) -> bool:
        """Whether no label has ever borne a prediction out, and others get none."""
        is_telling = not self.labels.trace() and self.labels.sum() >= _TELLING_ERRORS
        return bool(is_telling and not self.labels_all.any())

    @cached_property
    def is_partial(self) -> bool:
        """Whether some predicted class gets clearly fewer labels, and not only later ones.

        Late labels without times count as fewer, since a window gets no older ones in their place.
        """
        if self.labels_only_errors or self.without_times.any():
            return True
        if self._settings.assumes_negative(1) and self.flags_seem_blocked:
            return True
        # After a long wait, the negatives are those of other traffic than the labels beside them.
        has_waited = not self._timed or self._settings.label_wait <= min(self.history, DAY)
        ratios, made, _ = self.coverage
        if not self.coverage.is_uneven:
            return False
        in_the_end = np.where(self.labels_all | self.are_assumed & has_waited, 1, ratios)
        return Coverage(in_the_end.tolist(), made).is_uneven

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
            elif feed not in [*feed_of(seen, classes), *self._of_other_tags]:
                # None of its kind has come, so all may be late. A rare tag's come with the others'.
                has_none = (self._unlabeled == self._predictions).all(axis=0)
                has_none[seen % classes] = False
                unknown |= predicted & is_overdue & (has_none | any(longest.values()))
        return np.asarray(unknown & (self._all_labeled < _SHOW_THE_END))

    def _has_ended(self, counts: Floats) -> bool:
        """In the oldest third of the history, the second third of all ages added under a tenth."""
        old = counts[self._youngest >= self.history * 2 / 3].sum(axis=0)
        third, two_thirds = np.searchsorted(AGES, [self.history / 3, self.history * 2 / 3]) + 1
        early = old[:third].sum()
        return bool(early >= 10 and old[third:two_thirds].sum() <= 0.1 * early)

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
                counts,
                self._overturned_counts(_is_of_pattern(self._overturned, number, self._classes)),
                partial(_labels_of_pattern, self._delays, number, self._classes),
                progress,
                is_one_cell=number >= 0,
                has_tail=is_young,
            )
        return patterns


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
