"""The window that never forgets. Its trend keeps to a fixed size by growing coarser."""

from collections.abc import Iterable

import numpy as np

from monitor.counts.base import Contents, Window
from monitor.counts.calendar import Period
from monitor.counts.contents import Parts, SegmentedOutcomes, WindowSchema
from monitor.counts.merging import RunningSum
from monitor.counts.summaries.confusion import CONFUSION
from monitor.figures.window import TrendPoint
from monitor.stats.arrays import Ints, rows_by_value, run_starts
from monitor.stats.cells import Cells
from monitor.store.records import windows as records

_MOST_POINTS = 160

_Point = tuple[Period, Cells]  # from its first outcome to its last


class AllTimeWindow(Window):
    def __init__(self, schema: WindowSchema, since: int) -> None:
        super().__init__(schema, since)
        self._parts: Parts = ()
        self._whole = RunningSum()
        self._shift = 0  # a point holds the times that are equal without so many bits
        self._points: dict[int, _Point] = {}

    def add(self, batch: SegmentedOutcomes) -> None:
        if not (held := self._concerns(batch)).all():
            batch = batch[np.flatnonzero(held)]
        if len(batch):
            for part in batch.by_sign:
                self._parts = self.schema.append_and_compact(self._parts, part.summaries)
                self._count(part.summaries.counts)
            if self.schema.has_trend:
                self._extend_trend(batch)

    def _extend_trend(self, batch: SegmentedOutcomes) -> None:
        time, shift = batch.outcomes.time, self._shift
        numbers = (time >> shift)[run_starts(time >> shift)]
        numbers = np.sort(np.append(numbers, np.array(list(self._points), np.int64)))
        while len(numbers := numbers[run_starts(numbers)]) > _MOST_POINTS:
            numbers, shift = numbers >> 1, shift + 1
        if shift != self._shift:
            self._shift = shift
            self._set(self._points.values())
        for _, rows in rows_by_value(time >> shift):
            cells = Cells.of(batch.rows.keys[rows], batch.outcomes.sign[rows])
            self._add_point(Period(int(time[rows].min()), int(time[rows].max())), cells)

    def _set(self, points: Iterable[_Point]) -> None:
        self._points = {}
        for point in points:
            self._add_point(*point)

    def _add_point(self, time: Period, cells: Cells) -> None:
        if earlier := self._points.get(number := time.until >> self._shift):
            time = Period(min(time.since, earlier[0].since), max(time.until, earlier[0].until))
            cells = Cells.sum([earlier[1], cells])
        self._points[number] = time, cells

    def set_back(self, now: int) -> None:
        self._since, self._view = min(self._since, now), None
        points = self._points.values()
        self._set((Period(min(a, now), min(b, now)), cells) for (a, b), cells in points)

    def renumber(self, ids: Ints) -> None:
        super().renumber(ids)
        self._parts, keys = self.schema.renumbered(self._parts, ids), self.schema.classes**2
        self._set(
            (t, Cells.sum([cells.renumbered(ids, keys)])) for t, cells in self._points.values()
        )

    def _contents(self, schema: WindowSchema) -> Contents:
        parts, points = self._parts, [self._points[number] for number in sorted(self._points)]

        def trend(segment: int) -> list[TrendPoint]:
            return [
                TrendPoint(*span, cells.matrix(segment, schema.classes)) for span, cells in points
            ]

        return trend, lambda name: self._whole.of(name, parts, schema).by_name[name]

    def save(self) -> records.AllTimeWindow:
        trend = [(*time, CONFUSION.save(cells)) for time, cells in self._points.values()]
        return records.AllTimeWindow(self._since, self.schema.save(self._parts), self._shift, trend)

    def restore(self, stored: records.Window) -> None:
        assert isinstance(stored, records.AllTimeWindow)
        self._since, self._parts = stored.since, self.schema.restore(stored.parts)
        self._shift = stored.trend_shift
        self._set((Period(a, b), CONFUSION.restore(cells)) for a, b, cells in stored.trend)
        self._count(Cells.sum([part.counts for part in self._parts]))
