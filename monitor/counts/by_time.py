"""A window of time, in 60 buckets. Its memory does not grow with its events."""

from typing import Any

import numpy as np

from monitor.counts.base import Contents, Evictions, Window
from monitor.counts.contents import Parts, SegmentedOutcomes, Summaries, WindowSchema
from monitor.counts.merging import RunningSum
from monitor.figures.window import TrendPoint
from monitor.stats.arrays import Ints, rows_by_value
from monitor.stats.cells import Cells
from monitor.store.records import windows as records
from monitor.times import NEVER, NO_TIME

BUCKETS = 60

_GROUP = 8  # buckets
_WORTH_GROUPING = 2_000_000  # rows of summaries


class TimeWindow(Window):
    def __init__(self, schema: WindowSchema, since: int, duration: int) -> None:
        super().__init__(schema, since)
        self._duration, self._width = duration, duration // BUCKETS
        self._oldest = NO_TIME  # the number of the first bucket that is held
        self._buckets: dict[int, Parts] = {}
        self._groups: dict[int | None, RunningSum] = {}
        self._earlier, self._whole = RunningSum(), RunningSum()

    def advance(self, now: int) -> None:
        oldest = (now - self._duration) // self._width
        if oldest > self._oldest:
            self._oldest = oldest
            for number in [number for number in self._buckets if number < oldest]:
                self._count(_counts_of(self._buckets.pop(number)), -1)

    def add(self, batch: SegmentedOutcomes) -> None:
        self.advance(int(batch.outcomes.processed_at[-1]))
        for part in batch.by_sign:
            self._add(part)

    def _add(self, batch: SegmentedOutcomes) -> None:
        time = batch.outcomes.time
        first, last = int(time.min()) // self._width, int(time.max()) // self._width
        if first == last >= self._oldest and self._concerns(batch).all():
            self._add_to(first, batch.summaries)
        elif last >= self._oldest:
            numbers = time // self._width
            held = np.flatnonzero((numbers >= self._oldest) & self._concerns(batch))
            for number, rows in rows_by_value(numbers[held]):
                self._add_to(number, batch.summaries_of(held[rows]))

    def _add_to(self, number: int, more: Summaries) -> None:
        if number not in self._buckets:  # time has moved on, so the others are likely complete
            for other, parts in self._buckets.items():
                if len(parts) > 1:
                    self._buckets[other] = (self.schema.merge(parts),)
        self._buckets[number] = self.schema.append_and_compact(self._buckets.get(number, ()), more)
        self._count(more.counts)

    def entering(self, batch: SegmentedOutcomes) -> Ints:
        numbers = batch.outcomes.time // self._width
        is_held = (self._end_of(numbers) > batch.outcomes.processed_at) & (numbers >= self._oldest)
        return np.asarray(super().entering(batch) * is_held)

    def evictions(self, batch: SegmentedOutcomes | None, until: int) -> Evictions:
        held = [
            (np.full(len(part.counts.keys), number), part.counts.keys, part.counts.counts)
            for number, parts in self._buckets.items()
            if self._end_of(number) <= until
            for part in parts
        ]
        if batch:
            held.append((batch.outcomes.time // self._width, batch.rows.keys, self.entering(batch)))
        if not held:
            return Evictions()
        numbers, keys, counts = map(np.concatenate, zip(*held, strict=True))
        times = self._end_of(numbers)
        gone = (times <= until) & (counts != 0)
        positions = np.searchsorted(batch.outcomes.processed_at if batch else [], times[gone])
        return Evictions(positions, keys[gone], counts[gone], times[gone])

    @property
    def next_eviction(self) -> int:
        return int(self._end_of(min(self._buckets))) if self._buckets else NEVER

    def _end_of(self, bucket: Any) -> Any:
        """When a bucket leaves the window."""
        return (bucket + 1) * self._width + self._duration

    def set_back(self, now: int) -> None:
        present, self._view = now // self._width, None
        for number in [number for number in self._buckets if number > present]:
            self._buckets[present] = (*self._buckets.get(present, ()), *self._buckets.pop(number))
        self._since = min(self._since, now)
        if (
            self._oldest > present
        ):  # the present bucket was dropped, so it may lack what is retracted
            self._oldest, self._since = present, now + 1

    def renumber(self, ids: Ints) -> None:
        super().renumber(ids)
        self._buckets = {n: self.schema.renumbered(each, ids) for n, each in self._buckets.items()}

    def _contents(self, schema: WindowSchema) -> Contents:
        buckets, width = sorted(self._buckets.items()), self._width
        newest = buckets[-1][1] if buckets else ()
        # All but the newest bucket seldom change, so their sum is kept. Large ones are summed in
        # groups first, so that when the oldest leaves only its group has to be summed again.
        is_large = sum(part.size for _, parts in buckets for part in parts) > _WORTH_GROUPING
        groups: dict[int | None, list[Summaries]] = {}
        for number, parts in buckets[:-1]:
            groups.setdefault(number // _GROUP if is_large else None, []).extend(parts)
        sums = self._groups = {key: self._groups.get(key) or RunningSum() for key in groups}

        def trend(segment: int) -> list[TrendPoint]:
            return [
                TrendPoint(
                    number * width,
                    (number + 1) * width,
                    _counts_of(parts).matrix(segment, schema.classes),
                )
                for number, parts in buckets
            ]

        def merge(name: str) -> Any:
            earlier = [sums[key].of(name, parts, schema) for key, parts in groups.items()]
            if len(earlier) > 1:
                earlier = [self._earlier.of(name, earlier, schema)]
            return self._whole.of(name, [*earlier, *newest], schema).by_name[name]

        return trend, merge

    def save(self) -> records.TimeWindow:
        buckets = [(number, self.schema.save(parts)) for number, parts in self._buckets.items()]
        return records.TimeWindow(since=self._since, oldest_bucket=self._oldest, buckets=buckets)

    def restore(self, stored: records.Window) -> None:
        assert isinstance(stored, records.TimeWindow)
        self._since, self._oldest = stored.since, stored.oldest_bucket
        self._buckets = {number: self.schema.restore(parts) for number, parts in stored.buckets}
        self._count(Cells.sum([_counts_of(parts) for parts in self._buckets.values()]))


def _counts_of(parts: Parts) -> Cells:
    return Cells.sum([part.counts for part in parts])
