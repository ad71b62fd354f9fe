"""The bucket store: summaries by time, for every window, reference, period and rule.

Each reader has a grid. A bucket is a period that none of the grids cuts, so a row is summarized
once, and any reader's span is a sum of whole buckets. Buckets widen as the finer grids drop them.
Only buckets that hold rows exist, so empty time costs nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from monitor.counts.calendar import ALL_TIME, Period
from monitor.counts.contents import Parts, Summaries, WindowSchema
from monitor.counts.grids import Grid
from monitor.counts.segmented import SegmentedOutcomes
from monitor.events.records import Record
from monitor.stats.arrays import Ints, stable_order
from monitor.times import NEVER, NO_TIME

Bucket = tuple[Period, Parts]

_SPARE_BUCKETS = 32  # with a quarter more, that a layer may gain before its buckets are joined


class Layer(Record):
    """The buckets of the rows that were counted while a store had certain readers.

    A reader that is added cannot use buckets that were cut without its grid, so it begins a new
    layer. The earlier one then takes only the retractions of its own rows.
    """

    readers: list[str]
    counted: Period  # by the monitor's clock
    buckets: dict[Period, Parts] = {}

    @property
    def is_open(self) -> bool:
        return self.counted.until == NEVER


class BucketStore:
    """The buckets of one breakdown, by the time of the label or by that of the prediction."""

    def __init__(
        self,
        layers: list[Layer],
        schema: WindowSchema,
        groups: Sequence[Mapping[str, Grid]],
        now: int,
    ) -> None:
        """It changes `layers` in place. The readers of each of `groups` share their buckets."""
        self._layers, self._schema, self._now = layers, schema, NO_TIME
        self._grids = {name: grid for group in groups for name, grid in group.items()}
        self._size_when_joined = 0
        # By reader and by layers, until something changes.
        self._sorted: dict[object, list[Bucket]] = {}
        for layer in layers:
            layer.readers = [name for name in layer.readers if name in self._grids]
            layer.buckets = {p: schema.adapted(parts) for p, parts in layer.buckets.items()}
        layers[:] = [layer for layer in layers if layer.readers]
        self.new_readers = self._grids.keys() - {n for layer in layers for n in layer.readers}
        for group in filter(None, groups):
            if not any(layer.is_open and {*layer.readers} == group.keys() for layer in layers):
                self._begin_layer(list(group), now)

    def _begin_layer(self, readers: list[str], now: int) -> None:
        for layer in self._layers:
            if layer.is_open and {*layer.readers} & {*readers}:
                layer.counted = Period(layer.counted.since, now)
        self._layers.append(Layer(readers, Period(now, NEVER)))

    def _layers_of(self, reader: str) -> list[Layer]:
        return [layer for layer in self._layers if reader in layer.readers]

    def counted_since(self, reader: str) -> int:
        """The reader has no row that was counted before this time."""
        return min(layer.counted.since for layer in self._layers_of(reader))

    def size(self, reader: str) -> int:
        return sum(len(layer.buckets) for layer in self._layers_of(reader))

    def buckets(self, reader: str) -> list[Bucket]:
        """Oldest first, with any that the reader no longer keeps. The list never changes."""
        if reader not in self._sorted:
            layers = self._layers_of(reader)
            if (key := tuple(map(id, layers))) not in self._sorted:
                found = chain(*(layer.buckets.items() for layer in layers))
                self._sorted[key] = sorted(found, key=lambda bucket: bucket[0])
            self._sorted[reader] = self._sorted[key]
        return self._sorted[reader]

    def take(self, reader: str) -> list[Bucket]:
        """Removes the buckets of a reader that shares them with no other."""
        buckets, since = self.buckets(reader), self.counted_since(reader)
        others = [layer for layer in self._layers if reader not in layer.readers]
        self._layers[:], self._sorted = [*others, Layer([reader], Period(since, NEVER))], {}
        return buckets

    def fill(self, reader: str, period: Period, summaries: Summaries) -> None:
        """Gives a new reader the rows that were counted before it began."""
        counted = Period(NO_TIME, self.counted_since(reader))
        self._layers.append(Layer([reader], counted, {period: (summaries,)}))
        self._sorted = {}

    def add(self, batch: SegmentedOutcomes, times: Ints) -> None:
        """`times` place the rows in buckets."""
        self._now, self._sorted = max(self._now, int(batch.outcomes.processed_at[-1])), {}
        counted_at, open_layers = batch.outcomes.first_counted_at, []
        first_counted = int(counted_at.min())
        for layer in self._layers:
            since, until = layer.counted
            if layer.is_open and since <= first_counted:
                open_layers.append(layer)
            elif layer.is_open or first_counted < until:
                is_held = (counted_at >= since) & (layer.is_open | (counted_at < until))
                if len(rows := np.flatnonzero(is_held)):
                    self._add_to([layer], batch[rows], times[rows])
        self._add_to(open_layers, batch, times)
        size = sum(len(layer.buckets) for layer in self._layers)
        if size > self._size_when_joined * 5 // 4 + _SPARE_BUCKETS:
            self._join_buckets()

    def _add_to(self, layers: list[Layer], batch: SegmentedOutcomes, times: Ints) -> None:
        for rows, periods in _runs(times, [self._bucket_finder(layer) for layer in layers]):
            if any(periods):
                more = batch.summaries if rows is None else batch.summaries_of(rows)
                for layer, period in zip(layers, periods, strict=True):
                    if period:
                        self._append(layer.buckets, period, more)

    def _append(self, buckets: dict[Period, Parts], period: Period, more: Summaries) -> None:
        if period not in buckets and buckets:  # time has moved on, so the last one is complete
            last, parts = next(reversed(buckets.items()))
            buckets[last] = self._schema.compacted(parts)
        parts, is_newest = buckets.get(period, ()), period == next(reversed(buckets), None)
        buckets[period] = self._schema.append_and_compact(parts, more, is_newest)

    def _bucket_finder(self, layer: Layer) -> Callable[[int], tuple[Period, bool]]:
        cell_of = self._cell_finder(layer)
        if layer.is_open:
            return cell_of

        def bucket_of(time: int) -> tuple[Period, bool]:
            """After the clock was rewound, a retracted row may lie in a bucket that is wider."""
            cell, is_kept = cell_of(time)
            holding = [period for period in layer.buckets if period.since <= time < period.until]
            return max(holding, default=cell), is_kept

        return bucket_of

    def _cell_finder(self, layer: Layer) -> Callable[[int], tuple[Period, bool]]:
        """For a time: the period around it that no grid cuts, and whether any keeps it."""
        now = self._now
        grids = [(grid, grid.kept(now)) for grid in map(self._grids.__getitem__, layer.readers)]

        def cell_of(time: int) -> tuple[Period, bool]:
            (since, until), is_kept = ALL_TIME, False
            for grid, kept in grids:
                if time < kept.since:
                    until = min(until, kept.since)
                elif time >= kept.until:
                    since = max(since, kept.until)
                else:
                    cell, is_kept = grid.cell(time, now), True
                    since, until = max(since, cell.since), min(until, cell.until)
            return Period(since, until), is_kept

        return cell_of

    def _join_buckets(self) -> None:
        for layer in self._layers:
            cell_of, by_cell = self._cell_finder(layer), defaultdict[Period, list[Summaries]](list)
            for period, parts in sorted(layer.buckets.items(), key=lambda bucket: bucket[0]):
                cell, is_kept = cell_of(period.since)
                if is_kept:
                    by_cell[cell if period.until <= cell.until else period] += parts
            layer.buckets = {c: self._schema.compacted(parts) for c, parts in by_cell.items()}
        self._layers[:] = [layer for layer in self._layers if layer.is_open or layer.buckets]
        self._size_when_joined = sum(len(layer.buckets) for layer in self._layers)

    def renumber(self, ids: Ints) -> None:
        self._sorted = {}
        for layer in self._layers:
            layer.buckets = {p: self._schema.renumbered(s, ids) for p, s in layer.buckets.items()}

    def rewind_clock(self, now: int) -> None:
        """Whatever is dated later gets this date."""
        self._now, self._sorted = now, {}
        for layer in list(self._layers):
            buckets = defaultdict[Period, Parts](tuple)
            for (since, until), parts in layer.buckets.items():
                buckets[Period(min(since, now), min(until, now + 1))] += parts
            since, until = layer.counted
            layer.buckets = dict(buckets)
            layer.counted = Period(min(since, now), until if layer.is_open else min(until, now + 1))
            if layer.is_open and buckets:
                self._begin_layer(layer.readers, now + 1)


def _runs(
    times: Ints, finders: Sequence[Callable[[int], tuple[Period, bool]]]
) -> Iterator[tuple[Ints | None, list[Period | None]]]:
    """The rows that share their buckets, or None for all rows, with each finder's bucket."""

    def buckets_at(time: int) -> tuple[list[Period | None], int]:
        found = [find(time) for find in finders]
        until = min((period.until for period, _ in found), default=NEVER)
        return [period if is_kept else None for period, is_kept in found], until

    periods, until = buckets_at(int(times.min()))
    if times.max() < until:
        yield None, periods
        return
    order, start = stable_order(times), 0
    times = times.take(order)
    while start < len(times):
        periods, until = buckets_at(int(times[start]))
        end = int(times.searchsorted(until))
        yield order[start:end], periods
        start = end
