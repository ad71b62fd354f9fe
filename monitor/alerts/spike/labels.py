"""One class's cases, as a spike rule reads them from the delay triangle."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache

import numpy as np

from monitor.alerts.spike.period_counts import PeriodCounts
from monitor.counts.delays import GrowingTriangle
from monitor.counts.triangle import (
    AGES,
    ASSUMED,
    EARLY,
    KEPT,
    LAGS,
    MOST_CLASSES_APART,
    PREDICTED,
    Triangle,
)
from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.label_ages import MISS, AgeTable
from monitor.stats.label_timing import LabelTiming
from monitor.times import MINUTE, NO_TIME

# What a row of the triangle is to one class. The last two are predictions.
_TP, _FP, _FN, _TN, _ASSUMED_FP, _ASSUMED_TN, _FLAGGED, _PASSED, _NOTHING = range(9)
_MOST_KEPT = 4  # of what was last read
_BRIEF = 10 * MINUTE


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

    def table(
        self,
        time: int,
        segment: int,
        period: int,
        left_out: list[tuple[int, int]],
        ended: bool = False,
    ) -> AgeTable:
        """Its newest period is the one in which `time` falls or ends; with `ended`, a whole one."""
        newest = time // period - 1 if ended else (time - 1) // period
        key = self.class_id, self.is_late, segment, period
        counts = None if ended else self.last_read.pop(key, None)
        if not counts or counts.time > time:
            counts = PeriodCounts(period, _NOTHING + 1, newest)
        rows, roles = self._rows(time, segment, (newest - KEPT[period] + 1) * period, counts.time)
        if ended:
            is_in = rows.labeled < (newest + 1) * period
            rows, roles = rows.where(is_in), roles[is_in]
        else:
            self.last_read[key] = counts
            if len(self.last_read) > _MOST_KEPT:
                del self.last_read[next(iter(self.last_read))]
        counts.add(rows, roles, time, newest)
        table = counts.by_kind(self._kinds)
        is_healthy = np.ones(table.shape[1], bool)
        for since, until in left_out:
            is_healthy[
                max(newest - (until - 1) // period, 0) : max(newest - since // period + 1, 0)
            ] = 0
        return AgeTable(table, is_healthy)

    def timing(self, time: int, since: int) -> LabelTiming:
        rows, roles = self._rows(time, 0, NO_TIME)
        counts = self._kinds[: MISS + 1].take(roles, axis=1) * rows.counts
        bins = np.where(rows.age < PREDICTED, rows.age, 0)
        is_assumed = rows.age == ASSUMED
        bins[is_assumed] = AGES.searchsorted((rows.labeled - rows.period)[is_assumed])
        delays = np.array([sums_at(bins, kind, len(AGES))[: len(AGES)] for kind in counts])
        return LabelTiming(delays.clip(0), AGES, time - since)

    def shortest_delay(self, time: int, timing: LabelTiming) -> int:
        """The time in which hardly any label comes, as with a fixed horizon; 0 if it is brief."""
        if AGES[at := timing.first_bin] < _BRIEF:
            return 0
        rows, _ = self._rows(time, 0, NO_TIME)
        rows = rows.where((rows.age == at) & (rows.counts > 0))
        # The periods give a delay more closely than its bin does, on average.
        delay = np.average(rows.labeled - rows.period, weights=rows.counts) if len(rows) else 0
        return int(np.clip(delay, AGES[at - 1], AGES[at]))

    def arrivals(self, time: int, period: int) -> list[Floats]:
        """The labels of the catches, and of the misses, by the period in which they came."""
        newest = (time - 1) // period
        rows, roles = self._rows(time, 0, (newest - KEPT[period] + 1) * period)
        counts = rows.counts * (rows.labeled - rows.period < (LAGS - 1) * period)
        ages = np.maximum(newest - rows.labeled // period, 0)
        return [sums_at(ages, kind.take(roles) * counts) for kind in self._kinds[: MISS + 1]]

    def shares(self, time: int) -> dict[int, float]:
        """Each segment's share of the cases."""
        rows, roles = self._rows(time, None, NO_TIME)
        cases = sums_at(rows.segment, self._kinds[: MISS + 1].sum(axis=0).take(roles) * rows.counts)
        return {at: float(cases[at] / cases.sum()) for at in np.flatnonzero(cases > 0).tolist()}

    def by_period(self, time: int, period: int, since: int) -> Floats:
        """The catches and the misses so far: by segment, kind and period from that of `since`."""
        rows, roles = self._rows(time, None, NO_TIME)
        at, periods = rows.period // period - since // period, time // period - since // period + 1
        places, segments = (
            rows.segment * np.int64(periods) + at,
            int(rows.segment.max(initial=0)) + 1,
        )
        counts = (self._kinds[: MISS + 1].take(roles, axis=1) * rows.counts)[:, at >= 0]
        sums = [sums_at(places[at >= 0], kind, segments * periods) for kind in counts]
        return np.reshape(sums, (2, segments, periods)).swapaxes(0, 1).clip(0)

    def _rows(
        self, time: int, segment: int | None, since: int, came_from: int = NO_TIME
    ) -> tuple[Triangle, Ints]:
        rows = self.triangle.as_of(time, segment, since, came_from)
        label = rows.cell // self.classes  # far quicker than `divmod`
        predicted = rows.cell - label * self.classes
        is_passed = (predicted != self.class_id).view(np.int8)
        roles = (label != self.class_id) + 2 * is_passed
        if self.classes > MOST_CLASSES_APART:
            roles = np.where(label == predicted, roles, np.where(is_passed, _TN, _FP))
            roles = np.where(label < self.classes, roles, np.where(is_passed, _NOTHING, _FN))
        if self.has_unlabeled:
            for age, role in (PREDICTED, _FLAGGED), (ASSUMED, _ASSUMED_FP):
                roles += (rows.age == age) * (role + is_passed - roles)
            roles[(rows.age == EARLY) & self.is_late] = _NOTHING
        return rows, roles

    @property
    def _kinds(self) -> Floats:
        has_many_classes = self.classes > MOST_CLASSES_APART
        are_negative_at_once = self.passed_are_negative and self.is_late
        kinds = _kinds(has_many_classes, self.misses_are_passed, are_negative_at_once)
        return kinds if self.has_unlabeled else kinds[: MISS + 1]


@cache
def _kinds(has_many_classes: bool, misses_are_passed: bool, are_negative_at_once: bool) -> Floats:
    """By kind of `stats.label_ages` and role: how often a row counts."""
    tp, fp, fn, tn, assumed_fp, assumed_tn, flagged, passed, _ = np.eye(_NOTHING + 1)
    if has_many_classes:  # a miss also has a row among the other classes' errors
        tn = tn - fn
    if misses_are_passed:
        return np.array([tp, fn, flagged, tp + fp, passed, tn])
    if are_negative_at_once:  # passed predictions need not wait to be taken as such
        return np.array([passed - fn, fp + assumed_fp])
    return np.array([tn + assumed_tn, fp + assumed_fp, passed, tn + fn, passed, tn])
