"""When a model's labels come: its delay triangles, and the gaps between their arrivals."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from monitor.counts.audit_share import AuditShare
from monitor.counts.calendar import Period
from monitor.counts.triangle import (
    AGES,
    ASSUMED,
    EARLY,
    MOST_CLASSES_APART,
    PREDICTED,
    Triangle,
    delay_cells,
    first_overturned_cell,
    period_starts,
)
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Ints
from monitor.times import DAY, NEVER, NO_TIME

GAP_UNIT = 10_000  # microseconds; in these, squared gaps add up exactly

_LONGEST_GAP, _LONGEST_DELIVERY = 7 * DAY // GAP_UNIT, 3 * DAY // GAP_UNIT
_MOST_PARTS, _MOST_NEW_PARTS, _MOST_NEW_ROWS = 8, 32, 8192

SegmentIds = Mapping[str | None, Ints]  # of some rows, by field


@dataclass(frozen=True)
class Arrivals:
    """When the labels of one feed came. Times are in `GAP_UNIT`."""

    labels: int = 0
    first: int = 0
    last: int = 0
    squared_gaps: int = 0  # each counts as a week at most, so that one outage is not the rule
    corrected: int = 0  # of its labels, those that were later replaced by another
    began: int = NEVER  # when its first label was counted, in microseconds
    # The latest gaps of over a week that had only a delivery between them, and when the last ended.
    long_gaps: int = 0
    in_long_gaps: int = 0
    delivered_at: int = 0

    def with_more(self, times: Ints) -> "Arrivals":
        times = times // GAP_UNIT
        first, last = (self.first, self.last) if self.labels else (int(times[0]),) * 2
        newest = np.maximum.accumulate(np.append(last, times))
        gaps = np.diff(newest)
        count, total, end = self.long_gaps, self.in_long_gaps, self.delivered_at
        for at in np.flatnonzero(gaps > _LONGEST_GAP).tolist():
            if newest[at] - end > _LONGEST_DELIVERY:
                count = total = 0
            count, total, end = count + 1, total + int(gaps[at]), int(newest[at + 1])
        return replace(
            self,
            labels=self.labels + len(times),
            first=first,
            last=int(newest[-1]),
            squared_gaps=self.squared_gaps + int((np.minimum(gaps, _LONGEST_GAP) ** 2).sum()),
            long_gaps=count,
            in_long_gaps=total,
            delivered_at=end,
        )

    @property
    def mean_wait(self) -> float:
        """For the next label, from a random time. Long gaps count fully while they recur."""
        if self.long_gaps > 1 and self.last - self.delivered_at <= _LONGEST_DELIVERY:
            return self.in_long_gaps / self.long_gaps / 2
        return self.squared_gaps / (2 * (self.last - self.first))


class DelaysView(NamedTuple):
    """What an estimate reads of a whole model's delays. It never changes."""

    parts: tuple[Triangle, ...]
    last_prediction: int
    arrivals: tuple[Arrivals, ...]
    predictions: Mapping[str, tuple[tuple[Triangle, ...], list[str]]] = {}  # with segments' names
    is_audited: bool = False


def feed_of(cells: Ints, classes: int) -> Ints:
    """Labels that may come by separate ways: of each cell, or with more classes, right or wrong."""
    return cells if classes == 2 else np.asarray(cells // classes != cells % classes, np.int64)


@dataclass
class GrowingTriangle:
    """It takes rows ahead of the rules, which read it as it was at a time among those rows."""

    parts: tuple[Triangle, ...] = ()  # merged; the first is the largest
    new: list[tuple[Ints, Triangle]] = field(default_factory=list)  # with when each row came
    fine_from: int = 0  # as in `Triangle.merged`; with any other value it holds no delays

    @classmethod
    def joined(cls, triangles: list["GrowingTriangle"]) -> "GrowingTriangle":
        """To read them as one."""
        if len(triangles) == 1:
            return triangles[0]
        return cls(sum((t.parts for t in triangles), ()), [n for t in triangles for n in t.new])

    def as_of(self, time: int, segment: int | None, since: int, came_from: int) -> list[Triangle]:
        """The rows that came before `time`: all, or one segment's from the period `since` on.

        `came_from` is NO_TIME, or the `time` of a call since the last change, whose rows it skips.
        """
        parts = self.parts if came_from == NO_TIME else ()
        found = [p if segment is None else p.of_segment(segment, since) for p in parts]
        for arrived, rows in self.new:
            start, end = arrived.searchsorted((came_from, time)).tolist()
            if start < end:
                rows = rows[start:end]
                if segment is not None:
                    rows = rows.where((rows.segment == segment) & (rows.period >= since))
                found.append(rows)
        small = [rows for rows in found if len(rows) <= _MOST_NEW_ROWS]
        large = [rows for rows in found if len(rows) > _MOST_NEW_ROWS]  # too costly to copy
        return [Triangle.joined(small or [Triangle.empty()]), *large]

    def of_span(self, time: int, segment: int, span: Period, came_from: int = NO_TIME) -> Triangle:
        """As `as_of`: one segment's rows of the periods that meet the span."""
        since = int(period_starts(np.array([span.since]), time)[0])
        rows = Triangle.joined(self.as_of(time, segment, since, came_from))
        return rows.where(period_starts(rows.period, time) < span.until)

    def settle(self, now: int) -> None:
        """Merges the rows that came up to `now`. It is not read as of an earlier time again."""
        settled = [rows for arrived, rows in self.new if arrived[-1] <= now]
        self.new = [(arrived, rows) for arrived, rows in self.new if arrived[-1] > now]
        if not settled:
            return
        first, *later = *self.parts, self.merged(settled, now)
        if sum(map(len, later)) > len(first):
            first, later = self.merged([first, *later], now), []
        elif len(later) >= _MOST_PARTS:
            later = [self.merged(later, now)]
        self.parts = first, *later

    def merged(self, parts: Sequence[Triangle], now: int) -> Triangle:
        rows = Triangle.joined(parts).merged(now, self.fine_from)
        if not self.fine_from:
            return rows
        # It has a row for each segment and period, and this takes over a third off their size.
        age, cell = np.broadcast_to(np.int16(PREDICTED), len(rows)), rows.cell.astype(np.int16)
        return replace(rows, labeled=rows.period, age=age, cell=cell)

    @property
    def rows(self) -> tuple[Triangle, ...]:
        return *self.parts, *(rows for _, rows in self.new)

    @property
    def is_worth_settling(self) -> bool:
        return len(self.new) > _MOST_NEW_PARTS or sum(len(r) for _, r in self.new) > _MOST_NEW_ROWS


_ByField = dict[str | None, GrowingTriangle]


@dataclass
class LabelDelays:
    """The triangle of the whole model, and that of each field by which a rule judges its cases."""

    classes: int
    since: int = NEVER  # when the first prediction came without its label
    triangles: dict[str | None, GrowingTriangle] = field(default_factory=dict)
    last_prediction: int = NO_TIME
    last_row: int = NO_TIME
    arrivals: list[Arrivals] = field(default_factory=lambda: [Arrivals()] * 4)
    # With `trusted_labelers`: the same triangles without the approximate labels, and their share.
    trusted: dict[str | None, GrowingTriangle] = field(default_factory=dict)
    audit: AuditShare | None = None
    # Only the predictions, by segment. One that is younger than its model has more labels to come.
    predictions: dict[str | None, GrowingTriangle] = field(default_factory=dict)
    by_band: GrowingTriangle = field(  # as in `band_labels`
        default_factory=lambda: GrowingTriangle(fine_from=DAY)
    )

    @property
    def is_audited(self) -> bool:
        return bool(self.audit and self.audit.is_enough)

    def keep(
        self, fields: Iterable[str | None], segments: Iterable[str], has_trusted: bool, now: int
    ) -> None:
        """From now on it has the triangles of these fields, and the predictions of `segments`."""
        known = self.predictions
        self.predictions = {f: known.get(f) or GrowingTriangle(fine_from=NEVER) for f in segments}
        self.audit = (self.audit or AuditShare(now, now)) if has_trusted else None
        self.triangles = {f: self.triangles.get(f) or GrowingTriangle() for f in fields}
        self.trusted = {f: self.trusted.get(f) or GrowingTriangle() for f in fields if has_trusted}

    def drop(self, name: str | None) -> None:
        for by_field in self._kinds:
            by_field.pop(name, None)

    @property
    def _kinds(self) -> list[_ByField]:
        return [self.triangles, self.trusted, self.predictions]

    @property
    def _all(self) -> list[GrowingTriangle]:
        return [self.by_band, *(t for by_field in self._kinds for t in by_field.values())]

    def add_predictions(self, rows: Outcomes, segments: SegmentIds, which: Ints) -> None:
        if len(which):
            arrived = rows.processed_at[which]
            times = np.minimum(rows.predicted_at[which], arrived)
            self.last_prediction = max(self.last_prediction, int(times.max()))
            age = np.full(len(which), PREDICTED, np.int16)
            signs = rows.sign[which] | 1  # a labeled event takes its prediction back with it
            columns = times, times, age, rows.predicted[which], signs
            for triangles in self._kinds:
                self._add(triangles, arrived, Triangle(age, *columns), segments, which)

    def add_labels(self, rows: Outcomes, segments: SegmentIds, held_since: int) -> None:
        """It has no prediction that was counted before `held_since`, nor that one's labels."""
        if not self.triangles:
            return
        counted_at = np.minimum(rows.first_counted_at, rows.processed_at)
        made, cells = np.minimum(rows.predicted_at, counted_at), self._cells(rows)
        labeled, age, which = made, np.full(len(rows), EARLY, np.int16), None
        if self.since < NEVER:
            is_whole = rows.prediction_counted_at == NEVER
            is_timed = rows.labeled & (~is_whole | (counted_at > self.since))
            is_held = rows.prediction_counted_at >= held_since
            feeds = np.where(is_timed & is_held, feed_of(cells, self.classes), -1)
            self._note_arrivals(rows, feeds)
            began = np.array([arrivals.began for arrivals in self.arrivals]).take(feeds)
            labeled = _label_times(rows, made, counted_at, began)
            if self.audit:  # a check does not make its case's first label any later
                labeled = np.where(rows.are_checked, rows.time.clip(made, counted_at), labeled)
            bins = _age_bins(labeled - made)
            age = np.where(is_timed, bins, np.where(rows.labeled, EARLY, ASSUMED)).astype(np.int16)
            self.add_predictions(rows, segments, np.flatnonzero(is_timed & is_whole))
            which = None if is_held.all() else np.flatnonzero(is_held)
        table = Triangle(age, made, labeled, age, cells, rows.sign)
        self._add_table(self.triangles, rows, table, segments, which)
        if not self.audit and (rows.sign < 0).any():
            self._add_overturned(rows, table, segments, which)
        if self.audit:
            # Here a check is as late as it came.
            labeled = np.where(rows.are_checked, counted_at, labeled)
            age = np.where(rows.are_checked & (age < PREDICTED), _age_bins(labeled - made), age)
            table = Triangle(
                age.astype(np.int16), made, labeled, age.astype(np.int16), cells, rows.sign
            )
            trusted = np.flatnonzero(~rows.are_unchecked & rows.counted_since(self.audit.since))
            which = trusted if which is None else np.intersect1d(trusted, which)
            self._add_table(self.trusted, rows, table, segments, which)

    def _add_overturned(
        self, rows: Outcomes, table: Triangle, segments: SegmentIds, which: Ints | None
    ) -> None:
        """`table` has each retraction at the age of its label."""
        old = np.flatnonzero((rows.sign < 0) & (table.age < PREDICTED))
        old = old if which is None else np.intersect1d(old, which)
        ended = table.labeled + (rows.processed_at - rows.first_counted_at).clip(0)
        age = _age_bins(ended - table.period).astype(np.int16)
        for part in replace(table, counts=-table.counts), replace(table, labeled=ended, age=age):
            self._add_table(
                self.triangles, rows, part, segments, old, first_overturned_cell(self.classes)
            )

    def _add_table(
        self,
        triangles: _ByField,
        rows: Outcomes,
        table: Triangle,
        segments: SegmentIds,
        which: Ints | None,
        first_cell: int = 0,
    ) -> None:
        table = replace(table, cell=table.cell + first_cell) if first_cell else table
        if which is None:
            self._add(triangles, rows.processed_at, table, segments, slice(None))
        elif len(which):
            self._add(triangles, rows.processed_at[which], table[which], segments, which)
        if self.classes > MOST_CLASSES_APART:
            wrong = np.flatnonzero(rows.label != rows.predicted)
            wrong = wrong if which is None else np.intersect1d(wrong, which)
            by_label = replace(
                table[wrong], cell=rows.label[wrong] + np.int64(first_cell + self.classes**2)
            )
            if len(wrong):
                self._add(triangles, rows.processed_at[wrong], by_label, segments, wrong)

    def _cells(self, rows: Outcomes) -> Ints:
        return delay_cells(rows.label, rows.predicted, self.classes)

    def _note_arrivals(self, rows: Outcomes, feeds: Ints) -> None:
        """A row of no feed has -1."""
        new, replaced = np.where(rows.sign > 0, feeds, -1), feeds[rows.replaced]
        for feed, arrivals in enumerate(self.arrivals):
            if len(at := np.flatnonzero(new == feed)):
                began = min(arrivals.began, int(rows.processed_at[at[0]]))
                arrivals = replace(arrivals.with_more(rows.time.take(at)), began=began)
            if not self.audit and (corrected := int(np.count_nonzero(replaced == feed))):
                arrivals = replace(arrivals, corrected=arrivals.corrected + corrected)
            self.arrivals[feed] = arrivals

    def _add(
        self,
        triangles: _ByField,
        arrived: Ints,
        rows: Triangle,
        segments: SegmentIds,
        which: Ints | slice,
    ) -> None:
        self.last_row = max(self.last_row, int(arrived[-1]))
        for name, triangle in triangles.items():
            triangle.new.append((arrived, replace(rows, segment=segments[name][which])))

    def settle(self, now: int) -> None:
        """The rules have done all that was due up to `now`."""
        for triangle in self._all:
            if triangle.is_worth_settling:
                triangle.settle(now)

    def flush(self) -> None:
        """Only between two batches."""
        for triangle in self._all:
            if triangle.new:
                triangle.settle(self.last_row)

    def renumber(self, name: str, ids: Ints) -> None:
        for triangle in filter(None, (by_field.get(name) for by_field in self._kinds)):
            rows = Triangle.joined(triangle.parts or [Triangle.empty()])
            triangle.parts = (triangle.merged([rows.renumbered(ids)], self.last_row),)

    def rewind_clock(self, now: int) -> None:
        self.flush()
        for triangle in self._all:
            rows = Triangle.joined(triangle.parts or [Triangle.empty()])
            times = {name: np.minimum(getattr(rows, name), now) for name in ("period", "labeled")}
            triangle.parts = (triangle.merged([replace(rows, **times)], now),)
        self.since = self.since if self.since == NEVER else min(self.since, now)
        self.last_prediction, self.last_row = min(self.last_prediction, now), now
        self.arrivals = [Arrivals()] * 4
        if self.audit:
            self.audit.since = min(self.audit.since, now)


def _age_bins(delays: Ints) -> Ints:
    return np.asarray(np.minimum(AGES.searchsorted(delays), len(AGES) - 1))


def _label_times(rows: Outcomes, made: Ints, counted_at: Ints, feed_began: Ints) -> Ints:
    """A delay is the longer of that by the timestamps and that by arrival.

    So labels keep their delay in a backfill, and also when they are dated like their prediction.
    The history that a feed brings on its first day goes by its timestamps alone.
    """
    came = rows.prediction_counted_at
    waited = np.where((came > NO_TIME) & (came < NEVER), counted_at - came, 0)
    if (is_history := rows.time < feed_began - DAY).any():
        waited[is_history & (rows.time > made) & (counted_at - DAY < feed_began)] = 0
    return np.asarray(np.minimum(np.maximum(rows.time, made + waited), counted_at))
