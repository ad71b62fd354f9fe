"""Windows of time are queries of the bucket store. Their memory does not grow with their events."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from monitor.config.values import Span
from monitor.counts.buckets import Bucket, BucketStore
from monitor.counts.contents import Summaries, WindowSchema
from monitor.counts.grids import Grid, SlidingGrid, grid_of
from monitor.counts.recent import REFERENCE_LENGTH
from monitor.counts.segmented import SegmentedOutcomes
from monitor.counts.summaries.confusion import CONFUSION
from monitor.counts.sums import BucketSums
from monitor.counts.trend import AllTimeTrend
from monitor.counts.window import Evictions, TrendPoint, Window, WindowContents
from monitor.stats.arrays import Ints
from monitor.stats.cells import Cells
from monitor.times import NEVER


class TimeWindow(Window):
    """The outcomes of the last so long or, without a duration, of all time."""

    def __init__(
        self, span: Span, store: BucketStore, schema: WindowSchema, trend: AllTimeTrend
    ) -> None:
        self._reader, self._store, self._schema, self._trend = span.definition, store, schema, trend
        self._grid, self._sums = grid_of(span), BucketSums(span.duration or REFERENCE_LENGTH)
        self._last: tuple[list[Bucket], int, WindowContents] | None = None

    def _buckets(self, now: int) -> tuple[list[Bucket], int]:
        """Those of the store, and the place of the first that is in the window."""
        buckets, since = self._store.buckets(self._reader), self._grid.kept(now).since
        return buckets, bisect_left(buckets, since, key=lambda bucket: bucket[0].since)

    def contents(self, now: int) -> WindowContents:
        (buckets, first), last = self._buckets(now), self._last
        if last and last[0] is buckets and (last[1], last[2].schema) == (first, self._schema):
            return last[2]
        schema, held, trend = replace(self._schema), buckets[first:], self._trend.as_of_now()
        if isinstance(self._grid, SlidingGrid):
            trend = partial(_trend_by_step, held, self._grid, schema.classes)
        self._last = buckets, first, WindowContents(schema, self._sums.of(held, schema), trend)
        return self._last[2]

    def counts(self, now: int) -> Cells:
        cells: Cells = self.contents(now).summary(CONFUSION.name)
        return cells

    def entering(self, batch: SegmentedOutcomes) -> Ints:
        outcomes = batch.outcomes
        is_held = outcomes.counted_since(self._store.counted_since(self._reader))
        if isinstance(self._grid, SlidingGrid):
            is_held &= self._grid.dropped_at(outcomes.time) > outcomes.processed_at
        return np.asarray(outcomes.sign * is_held)

    def evictions(self, batch: SegmentedOutcomes | None, now: int, until: int) -> Evictions:
        if not isinstance(self._grid, SlidingGrid):
            return Evictions()
        (buckets, first), (_, end) = self._buckets(now), self._buckets(until)
        leaving = [
            (np.full(len(part.counts.keys), period.since), part.counts.keys, part.counts.counts)
            for period, parts in buckets[first:end]
            for part in parts
        ]
        if batch:
            leaving.append((batch.outcomes.time, batch.rows.keys, self.entering(batch)))
        if not leaving:
            return Evictions()
        times, keys, counts = map(np.concatenate, zip(*leaving, strict=True))
        times = self._grid.dropped_at(times)
        gone = (times <= until) & (counts != 0)
        positions = np.searchsorted(batch.outcomes.processed_at if batch else [], times[gone])
        return Evictions(positions, keys[gone], counts[gone], times[gone])

    def next_eviction(self, now: int) -> int:
        buckets, first = self._buckets(now)
        if first == len(buckets) or not isinstance(self._grid, SlidingGrid):
            return NEVER
        return int(self._grid.dropped_at(buckets[first][0].since))


def _trend_by_step(
    buckets: list[Bucket], grid: Grid, classes: int, segment: int
) -> list[TrendPoint]:
    steps = defaultdict[tuple[int, int], list[Summaries]](list)
    for period, parts in buckets:
        steps[grid.cell(period.since, NEVER)] += parts
    return [
        TrendPoint(*step, Cells.sum([part.counts for part in parts]).matrix(segment, classes))
        for step, parts in steps.items()
    ]
