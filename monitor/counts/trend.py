"""The trend of the window `all`, which keeps to a fixed size by growing coarser.

The bucket store keeps old time in one piece, since it holds far more than counts.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from monitor.counts.calendar import Period
from monitor.counts.segmented import SegmentedOutcomes
from monitor.counts.window import Trend, TrendPoint
from monitor.events.records import Record
from monitor.stats.arrays import Ints, numbered, run_starts
from monitor.stats.cells import Cells

_MOST_POINTS = 160

_Point = tuple[Period, Cells]  # from its first outcome to its last


class AllTimeTrend(Record):
    """Confusion counts in points, each of the times that are equal without `shift` bits."""

    classes: int
    shift: int = 0
    points: dict[int, _Point] = {}

    def add(self, batch: SegmentedOutcomes) -> None:
        time, keys = batch.outcomes.time, batch.rows.keys
        first, last = int(time.min()), int(time.max())
        if first >> self.shift == last >> self.shift and last >> self.shift in self.points:
            self._add_point(Period(first, last), batch.rows.cells)
            return
        numbers, places = self._make_room(time, first)
        firsts, lasts = np.full((2, len(numbers)), [[last], [first]])
        np.minimum.at(firsts, places, time)
        np.maximum.at(lasts, places, time)
        size = int(keys.max()) + 1
        cells = Cells.of(places * size + keys, batch.outcomes.sign)
        ends, keys = cells.keys.searchsorted(np.arange(len(numbers) + 1) * size), cells.keys % size
        for at, (start, end) in enumerate(pairwise(ends.tolist())):
            of_point = Cells(keys[start:end].copy(), cells.counts[start:end].copy())
            self._add_point(Period(firsts.item(at), lasts.item(at)), of_point)

    def _make_room(self, time: Ints, first: int) -> tuple[Ints, Ints]:
        """Grows as coarse as these times need. Gives their points, and each one's place there."""
        shift = self.shift
        new, places = numbered((time >> shift) - (first >> shift))
        numbers = np.union1d(new := new + (first >> shift), np.array([*self.points], np.int64))
        while len(numbers := numbers[run_starts(numbers)]) > _MOST_POINTS:
            numbers, shift = numbers >> 1, shift + 1
        if shift == self.shift:
            return new, places
        new, merged = np.unique(new >> shift - self.shift, return_inverse=True)
        self.shift = shift
        self._set(self.points.values())
        return new, merged.take(places)

    def _set(self, points: Iterable[_Point]) -> None:
        self.points = {}
        for point in points:
            self._add_point(*point)

    def _add_point(self, time: Period, cells: Cells) -> None:
        if earlier := self.points.get(number := time.until >> self.shift):
            time = Period(min(time.since, earlier[0].since), max(time.until, earlier[0].until))
            cells = Cells.sum([earlier[1], cells])
        self.points[number] = time, cells

    def rewind_clock(self, now: int) -> None:
        self._set((Period(min(a, now), min(b, now)), c) for (a, b), c in self.points.values())

    def renumber(self, ids: Ints) -> None:
        points, keys = self.points.values(), self.classes**2
        self._set((time, Cells.sum([cells.renumbered(ids, keys)])) for time, cells in points)

    def as_of_now(self) -> Trend:
        points, classes = dict(self.points), self.classes
        return lambda segment: [
            TrendPoint(*time, cells.matrix(segment, classes))
            for time, cells in map(points.__getitem__, sorted(points))
        ]
