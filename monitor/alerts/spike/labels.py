"""One class's cases, as a spike rule reads them from the delay triangle."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from monitor.alerts.spike.period_counts import PeriodCounts
from monitor.alerts.spike.stand_in import FEWEST_MISSES, RecentCounts
from monitor.counts.delays import GrowingTriangle
from monitor.counts.triangle import (
    AGES,
    ASSUMED,
    KEPT,
    LAGS,
    MOST_CLASSES_APART,
    PREDICTED,
    Triangle,
    first_overturned_cell,
)
from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.label_ages import AUDITABLE, MISS, AgeTable
from monitor.stats.label_timing import LabelTiming
from monitor.times import DAY, HOUR, MINUTE, NO_TIME

# What a row of the triangle is to one class. The last two are predictions.
_TP, _FP, _FN, _TN, _ASSUMED_FP, _ASSUMED_TN, _FLAGGED, _PASSED, _NOTHING = range(_ROLES := 9)
_FLAGGED_LABELS = np.eye(_ROLES)[[_TP, _FP, _ASSUMED_FP]].sum(axis=0, keepdims=True)
_PASSED_LABELS = np.eye(_ROLES)[[_FN, _TN]].sum(axis=0, keepdims=True)
_MOST_KEPT = 4  # of what was last read
_LONGEST_PAUSE = 8 * DAY  # a period holds a weekly file whole, and none holds a rarer one
_BRIEF = 10 * MINUTE
_LATELY, _A_YEAR = 35 * DAY, 365 * DAY  # the first holds a monthly file of labels


@dataclass(frozen=True)
class ClassLabels:
    """It reads one segment at a time, as the triangle was before a given time."""

    triangle: GrowingTriangle
    classes: int
    class_id: int
    misses_are_passed: bool  # the rule is of false negatives
    passed_are_negative: bool  # unless a label says otherwise
    has_unlabeled: bool  # some prediction has come without its label
    is_late: bool  # then events from before that are left out, as they show no delay
    last_read: dict[Hashable, PeriodCounts]  # it holds only while the triangle does not change
    has_stand_in: bool = False  # predictions count as the catches

    def table(
        self,
        time: int,
        segment: int,
        period: int,
        left_out: list[tuple[int, int]],
        ended: bool = False,
    ) -> AgeTable:
        """Its newest period is the one in which `time` falls or ends; with `ended`, a whole one."""
        table = self._table(self._kinds, time, segment, period, left_out, ended)
        return table.with_deliveries_spread(_LONGEST_PAUSE / period) if self.is_late else table

    def predictions(self, time: int, segment: int, left_out: list[tuple[int, int]]) -> Floats:
        """Those of the class and the others, by the hour's age."""
        kinds = np.eye(_ROLES)[[_FLAGGED, _PASSED]]
        return self._table(kinds, time, segment, HOUR, left_out, ended=False).so_far

    def by_side(self, time: int, period: int) -> Floats:
        """By age and lag: the flagged and the passed predictions, then the labels of each."""
        tp, fp, fn, tn, _, _, flagged, passed, _ = self._cells
        kinds = np.array([flagged, passed, tp + fp, fn + tn])
        return self._table(kinds, time, 0, period, [], ended=True).new

    def lately(self, time: int) -> RecentCounts | None:
        """What came in the last weeks, or else in a year; None if it has too few misses."""
        today = time // DAY * DAY
        parts = self.triangle.as_of(time, 0, today - _A_YEAR, NO_TIME)
        for since in today - _LATELY, today - _A_YEAR:
            by_role = sum(
                sums_at(self._roles(rows), rows.counts * (rows.labeled >= since), _ROLES)
                for rows in parts
            )
            tp, fp, fn, tn, more_fp, more_tn, flagged, passed, _ = (self._cells @ by_role).tolist()
            counts = RecentCounts(tp, fp + more_fp, fn, tn + more_tn, flagged, passed)
            if (counts.fn if self.misses_are_passed else counts.fp) >= FEWEST_MISSES:
                return counts
        return None

    def _table(
        self,
        kinds: Floats,
        time: int,
        segment: int,
        period: int,
        left_out: list[tuple[int, int]],
        ended: bool,
    ) -> AgeTable:
        newest = time // period - 1 if ended else (time - 1) // period
        key = self.class_id, self.is_late, segment, period
        counts = None if ended else self.last_read.pop(key, None)
        if not counts or counts.time > time:
            counts = PeriodCounts(period, _ROLES, newest)
        since = (newest - KEPT[period] + 1) * period
        counts.move_to(newest)
        for rows in self.triangle.as_of(time, segment, since, counts.time):
            rows = rows.where(rows.labeled < (newest + 1) * period) if ended else rows
            counts.add(rows, self._roles(rows))
        if not ended:
            counts.time, self.last_read[key] = time, counts
            if len(self.last_read) > _MOST_KEPT:
                del self.last_read[next(iter(self.last_read))]
        table = counts.by_kind(kinds)
        is_healthy = np.ones(table.shape[1], bool)
        if self._counts_predictions:
            labels = _PASSED_LABELS if self.misses_are_passed else _FLAGGED_LABELS
            ages, lags = counts.by_kind(labels)[0].nonzero()
            if table[:, ages.max(initial=-1) + 1 :].any():
                # The labels began after the predictions, whose errors could not show.
                is_healthy[(ages - lags).max(initial=0) :] = False
        for since, until in left_out:
            is_healthy[
                max(newest - (until - 1) // period, 0) : max(newest - since // period + 1, 0)
            ] = 0
        return AgeTable(table, is_healthy)

    def timing(self, time: int, since: int) -> LabelTiming:
        def bins(rows: Triangle) -> Ints:
            found = rows.age * (rows.age < PREDICTED)
            if len(at := np.flatnonzero(rows.age == ASSUMED)):
                found[at] = AGES.searchsorted(rows.labeled[at] - rows.period[at])
            return np.asarray(found)

        delays = self._sums(self._cases(time, 0), bins, len(AGES) + 1)
        return LabelTiming(delays[:, :-1].clip(0), AGES, time - since)

    def shortest_delay(self, time: int, timing: LabelTiming) -> int:
        """The time in which hardly any label comes, as with a fixed horizon; 0 if it is brief."""
        if AGES[at := timing.first_bin] < _BRIEF:
            return 0
        parts = self._cases(time, 0)
        rows = Triangle.joined([rows.where((rows.age == at) & (rows.counts > 0)) for rows in parts])
        # The periods give a delay more closely than its bin does, on average.
        delay = np.average(rows.labeled - rows.period, weights=rows.counts) if len(rows) else 0
        return int(np.clip(delay, AGES[at - 1], AGES[at]))

    def arrivals(self, time: int, period: int) -> Floats:
        """The labels of the catches, and of the misses, by the period in which they came."""
        newest, kept = (time - 1) // period, KEPT[period]

        def ages(rows: Triangle) -> Ints:
            is_told_apart = rows.labeled - rows.period < (LAGS - 1) * period
            return np.where(is_told_apart, np.maximum(newest - rows.labeled // period, 0), kept)

        parts = self._cases(time, 0, (newest - kept + 1) * period)
        return self._sums(parts, ages, kept + 1)[:, :kept]

    def totals(self, time: int) -> Floats:
        """The catches and the misses, by segment."""
        parts = self._cases(time, None)
        return self._sums(parts, lambda rows: rows.segment, _segments_in(parts))

    def shares(self, time: int) -> dict[int, float]:
        """Each segment's share of the cases."""
        cases = self.totals(time).sum(axis=0)
        return {at: float(cases[at] / cases.sum()) for at in np.flatnonzero(cases > 0).tolist()}

    def by_period(self, time: int, period: int, since: int) -> Floats:
        """The counts so far: by segment, kind and period from that of `since`."""
        parts, first = self.triangle.as_of(time, None, NO_TIME, NO_TIME), since // period
        periods, segments, kinds = time // period - first + 1, _segments_in(parts), self._kinds
        if self.has_unlabeled and not self.audits_find_misses:  # the reviews of flags find them
            reviews = _kinds(self.classes > MOST_CLASSES_APART, False, True)[AUDITABLE:]
            kinds = np.vstack([kinds[:AUDITABLE], reviews])
        sums = self._by_role(
            [rows.where(rows.period >= first * period) for rows in parts],
            lambda rows: rows.segment * np.int64(periods) + rows.period // period - first,
            segments * periods,
        )
        return (kinds @ sums).reshape(-1, segments, periods).swapaxes(0, 1).clip(0)

    def _cases(self, time: int, segment: int | None, since: int = NO_TIME) -> list[Triangle]:
        """Without the large parts that have only predictions, unless those are cases."""
        small, *large = self.triangle.as_of(time, segment, since, NO_TIME)
        if not self._kinds[: MISS + 1, _FLAGGED:].any():
            large = [rows for rows in large if (rows.age != PREDICTED).any()]
        return [small, *large]

    def _sums(self, parts: list[Triangle], places: Callable[[Triangle], Ints], size: int) -> Floats:
        """The catches and the misses at each of so many places."""
        return self._kinds[: MISS + 1] @ self._by_role(parts, places, size)

    def _by_role(
        self, parts: list[Triangle], places: Callable[[Triangle], Ints], size: int
    ) -> Floats:
        by_role = sum(
            sums_at(self._roles(rows) * size + places(rows), rows.counts, _ROLES * size)
            for rows in parts
        )
        return np.reshape(by_role, (_ROLES, size))

    def _roles(self, rows: Triangle) -> Ints:
        table = _roles(self.classes, self.class_id, self.has_unlabeled, self.is_late)
        places: Ints = np.maximum(rows.age - (PREDICTED - 1), 0) + rows.cell * np.int32(4)
        # Overturned labels wrap to their own cell. They count while they stood, as the newest do.
        return table.take(places, mode="wrap")

    @property
    def audits_find_misses(self) -> bool:
        """Whether the labels that show the audit rate are of the side on which misses lie."""
        return self.misses_are_passed or self._counts_predictions

    @property
    def _counts_predictions(self) -> bool:
        """Passed predictions that will be taken as negative need not wait for that."""
        are_negative = self.passed_are_negative and self.is_late and not self.misses_are_passed
        return self.has_stand_in or are_negative

    @property
    def _cells(self) -> Floats:
        return _cells(self.classes > MOST_CLASSES_APART)

    @property
    def _kinds(self) -> Floats:
        has_many_classes = self.classes > MOST_CLASSES_APART
        kinds = _kinds(has_many_classes, self.misses_are_passed, self._counts_predictions)
        return kinds if self.has_unlabeled else kinds[: MISS + 1]


def _segments_in(parts: list[Triangle]) -> int:
    return max(int(rows.segment.max(initial=0)) for rows in parts) + 1


@lru_cache(64)
def _roles(classes: int, class_id: int, has_unlabeled: bool, is_late: bool) -> Ints:
    """By cell: that of a label, and then of a row that is PREDICTED, ASSUMED or EARLY."""
    label, predicted = np.divmod(np.arange(first_overturned_cell(classes)), classes)
    is_passed = predicted != class_id
    roles = (label != class_id) + 2 * is_passed
    if classes > MOST_CLASSES_APART:
        roles = np.where(label == predicted, roles, np.where(is_passed, _TN, _FP))
        roles = np.where(label < classes, roles, np.where(is_passed, _NOTHING, _FN))
    if not has_unlabeled:
        return np.asarray(roles.repeat(4))
    early = np.where(is_late, _NOTHING, roles)
    return np.column_stack([roles, _FLAGGED + is_passed, _ASSUMED_FP + is_passed, early]).ravel()


@cache
def _cells(has_many_classes: bool) -> Floats:
    """By what is counted, in the order of the roles, and by role: how often a row counts."""
    cells = np.eye(_ROLES)
    if has_many_classes:  # a miss also has a row among the other classes' errors
        cells[_TN, _FN] = -1
    return cells


@cache
def _kinds(has_many_classes: bool, misses_are_passed: bool, counts_predictions: bool) -> Floats:
    """By kind of `stats.label_ages` and role: how often a row counts."""
    tp, fp, fn, tn, assumed_fp, assumed_tn, flagged, passed, _ = _cells(has_many_classes)
    if misses_are_passed and counts_predictions:  # no prediction is ever short of its stand-in
        return np.array([flagged, fn, flagged, flagged, passed, tn])
    if misses_are_passed:
        return np.array([tp, fn, flagged, tp + fp, passed, tn])
    if counts_predictions:  # the share of the flags that is reviewed is the audit rate
        return np.array(
            [passed - fn, fp + assumed_fp, passed, passed, flagged, tp + fp + assumed_fp]
        )
    return np.array([tn + assumed_tn, fp + assumed_fp, passed, tn + fn, passed, tn])
