"""A window of exactly the last N outcomes of each segment. It has to remember each of them."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from monitor.counts.contents import WindowSchema
from monitor.counts.queue import Queue, Rows, joined_rows
from monitor.counts.segmented import SegmentedOutcomes
from monitor.counts.summaries.base import SummaryInput
from monitor.counts.summaries.confusion import CONFUSION
from monitor.counts.window import Evictions, TrendPoint, Window, WindowContents
from monitor.stats.arrays import Ints, rows_by_value
from monitor.stats.cells import Cells

_POINTS = 60
_ROWS_AT_A_TIME = 1 << 16
_FIXED_FIELDS = [("key", "<i4"), ("time", "<i8"), ("token", "<i8")]  # these names are stored


class CountWindow(Window):
    """Each segment has a queue of its rows, with all the values that summaries read."""

    def __init__(
        self, queues: dict[int, Queue], schema: WindowSchema, size: int, since: int
    ) -> None:
        """It changes `queues` in place. It has no row that was counted before `since`."""
        self._queues, self._schema, self._size, self._since = queues, schema, size, since
        self._inputs = *schema.inputs, *schema.unused_inputs
        self._dtype = np.dtype(_FIXED_FIELDS + [(name, "<f8") for name in self._inputs])
        for segment, queue in queues.items():
            queues[segment] = Queue.of([self._adapted(chunk.rows) for chunk in queue.chunks])
        self._counts = Cells.sum([_cells(queue.column("key")) for queue in self._queues.values()])
        self._contents: WindowContents | None = None

    def _queue(self, segment: int) -> Queue:
        return self._queues.get(segment, Queue())

    def add(self, batch: SegmentedOutcomes) -> None:
        dropped: list[Ints] = []
        by_segment = list(rows_by_value(batch.segment, batch.rows.order))
        if batch.retracts:
            by_segment = [(s, self._retract(s, rows, batch, dropped)) for s, rows in by_segment]
        by_segment = [(segment, rows[-self._size :]) for segment, rows in by_segment]
        chunk = self._chunk(batch, np.concatenate([rows for _, rows in by_segment]))
        start = 0
        for segment, rows in by_segment:
            pushed, start = chunk[start : start + len(rows)], start + len(rows)
            self._queues[segment], gone = self._queue(segment).pushed(pushed, self._size)
            dropped += gone
        changes = [
            _cells(chunk["key"]),
            *([_cells(np.concatenate(dropped), -1)] if dropped else []),
        ]
        self._counts, self._contents = Cells.sum([self._counts, *changes]), None

    def _retract(
        self, segment: int, rows: Ints, batch: SegmentedOutcomes, dropped: list[Ints]
    ) -> Ints:
        """Take retracted outcomes out of the segment's queue; return the rows still to be added."""
        tokens = batch.outcomes.token[rows]
        retracted = tokens[batch.outcomes.sign[rows] < 0]
        if not len(retracted):
            return rows
        self._queues[segment], gone = self._queue(segment).without(retracted)
        dropped += [chunk["key"] for chunk in gone]
        return rows[~np.isin(tokens, retracted)]

    def _chunk(self, batch: SegmentedOutcomes, rows: Ints) -> Rows:
        chunk, outcomes = np.empty(len(rows), self._dtype), batch.outcomes
        fixed = {"key": batch.rows.keys, "time": outcomes.time, "token": outcomes.token}
        for name, column in (*fixed.items(), *batch.rows.values.items()):
            chunk[name] = column.take(rows)
        for name in self._schema.unused_inputs:
            chunk[name] = np.nan
        return chunk

    def counts(self, now: int) -> Cells:
        return self._counts

    def entering(self, batch: SegmentedOutcomes) -> Ints:
        return np.asarray(batch.outcomes.sign * batch.outcomes.counted_since(self._since))

    def evictions(self, batch: SegmentedOutcomes | None, now: int, until: int) -> Evictions:
        """Only for a batch without retractions, which change what is pushed out."""
        if batch is None:
            return Evictions()
        positions, keys = [], []
        for segment, rows in rows_by_value(batch.segment):
            queue = self._queue(segment)
            excess = max(queue.size + len(rows) - self._size, 0)
            positions.append(rows[len(rows) - excess :])
            oldest_first = np.concatenate([queue.column("key", excess), batch.rows.keys[rows]])
            keys.append(oldest_first[:excess])
        leaving = np.concatenate(keys)
        return Evictions(np.concatenate(positions), leaving, np.ones(len(leaving), np.int64))

    def rewind_clock(self, now: int) -> None:
        self._since, self._contents = min(self._since, now), None
        for segment, queue in self._queues.items():
            chunks = [chunk.rows.copy() for chunk in queue.chunks]
            for chunk in chunks:
                chunk["time"] = np.minimum(chunk["time"], now)
            self._queues[segment] = Queue.of(chunks)

    def renumber(self, ids: Ints) -> None:
        moving, keys = defaultdict(list), self._schema.classes**2
        for old in [old for old in self._queues if ids[old] != old]:
            if (queue := self._queues.pop(old)).size and (new := int(ids[old])) >= 0:
                moving[new].append(rows := joined_rows([c.rows for c in queue.chunks]).copy())
                rows["key"] += (new - old) * keys
        changes = [self._counts.renumbered(ids, keys)]
        for new, parts in moving.items():
            parts = [*(chunk.rows for chunk in self._queue(new).chunks), *parts]
            rows = joined_rows(parts)
            rows = rows[np.argsort(rows["time"], kind="stable")] if len(parts) > 1 else rows
            self._queues[new], _ = Queue().pushed(rows[-self._size :], self._size)
            if len(rows) > self._size:
                changes.append(_cells(rows["key"][: -self._size], -1))
        self._counts, self._contents = Cells.sum(changes), None

    def contents(self, now: int) -> WindowContents:
        if self._contents and self._contents.schema == self._schema:
            return self._contents
        schema, counts, dtype = replace(self._schema), self._counts, self._dtype
        held = [*map(self._queue, range(schema.segments))]

        @cache
        def summary(name: str) -> Any:
            is_known = name == CONFUSION.name and not schema.weighting.weight
            return counts if is_known else _summary(name, held, schema, dtype)

        def trend(segment: int) -> list[TrendPoint]:
            times, keys = (
                np.array_split(held[segment].column(n), _POINTS) for n in ("time", "key")
            )
            return [
                TrendPoint(
                    int(time.min()), int(time.max()), _cells(key).matrix(segment, schema.classes)
                )
                for time, key in zip(times, keys, strict=True)
                if len(key)
            ]

        self._contents = WindowContents(schema, summary, trend)
        return self._contents

    def _adapted(self, stored: Rows) -> Rows:
        """The summaries' inputs, such as features, may have changed since it was stored."""
        if stored.dtype == self._dtype:
            return stored
        chunk = np.empty(len(stored), self._dtype)
        for name, _ in _FIXED_FIELDS:
            chunk[name] = stored[name]
        for name in self._inputs:
            chunk[name] = stored[name] if name in (stored.dtype.names or ()) else np.nan
        return chunk


def _cells(keys: Ints, sign: int = 1) -> Cells:
    return Cells.of(keys, np.full(len(keys), sign, np.int8))


def _summary(name: str, held: list[Queue], schema: WindowSchema, dtype: np.dtype[Any]) -> Any:
    """A few segments at a time, which bounds the memory that it takes."""
    summarizer, classes, parts = schema.summarizers[name], schema.classes, []
    passes = np.cumsum([queue.size for queue in held]) // _ROWS_AT_A_TIME
    for _, segments in rows_by_value(passes):
        chunks = [chunk.rows for segment in segments.tolist() for chunk in held[segment].chunks]
        table = joined_rows(chunks or [np.empty(0, dtype)])
        keys, *columns = (table[field].copy() for field in ("key", *summarizer.inputs))
        values = dict(zip(summarizer.inputs, columns, strict=True))
        segment = (rest := keys // classes) // classes  # several times as quick as `divmod`
        label, predicted = rest - segment * classes, keys - rest * classes
        sign = np.ones(len(keys), np.int8)
        rows = SummaryInput(classes, segment.astype(np.int16), label, predicted, sign, values)
        parts.append(summarizer.summarize(rows, schema.segments))
    return parts[0] if len(parts) == 1 else summarizer.merge(parts, schema.segments)
