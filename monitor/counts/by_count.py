"""A window of exactly the last N outcomes of each segment. It has to remember each of them."""

from collections import defaultdict
from typing import Any

import numpy as np

from monitor.counts.base import Contents, Evictions, Window
from monitor.counts.contents import SegmentedOutcomes, WindowSchema
from monitor.counts.queue import Queue, Rows
from monitor.counts.summaries.base import SummaryInput
from monitor.figures.window import TrendPoint
from monitor.stats.arrays import Ints, rows_by_value
from monitor.stats.cells import Cells
from monitor.store.records import windows as records

_POINTS = 60
_ROWS_AT_A_TIME = 1 << 16
_OWN_FIELDS = [("key", "<i4"), ("time", "<i8"), ("token", "<i8")]  # these names are stored


class CountWindow(Window):
    def __init__(self, schema: WindowSchema, since: int, size: int) -> None:
        super().__init__(schema, since)
        self._size = size
        self._dtype = np.dtype(_OWN_FIELDS + [(name, "<f8") for name in schema.inputs])
        self._queues: dict[int, Queue] = defaultdict(Queue)

    def add(self, batch: SegmentedOutcomes) -> None:
        dropped: list[Ints] = []
        by_segment = list(rows_by_value(batch.segment, batch.rows.order))
        if batch.retracts:
            by_segment = [(s, self._retract(s, rows, batch, dropped)) for s, rows in by_segment]
        by_segment = [(segment, rows[-self._size :]) for segment, rows in by_segment]
        chunk = self._chunk(batch, np.concatenate([rows for _, rows in by_segment]))
        start = 0
        for segment, rows in by_segment:
            own, start = chunk[start : start + len(rows)], start + len(rows)
            self._queues[segment], gone = self._queues[segment].pushed(own, self._size)
            dropped += gone
        self._count(_cells(chunk["key"]))
        if dropped:
            self._count(_cells(np.concatenate(dropped)), -1)

    def _retract(
        self, segment: int, rows: Ints, batch: SegmentedOutcomes, dropped: list[Ints]
    ) -> Ints:
        """Take retracted outcomes out of the segment's queue; return the rows still to be added."""
        tokens = batch.outcomes.token[rows]
        retracted = tokens[batch.outcomes.sign[rows] < 0]
        if not len(retracted):
            return rows
        self._queues[segment], gone = self._queues[segment].without(retracted)
        dropped += [each["key"] for each in gone]
        return rows[~np.isin(tokens, retracted)]

    def _chunk(self, batch: SegmentedOutcomes, rows: Ints) -> Rows:
        chunk, outcomes = np.empty(len(rows), self._dtype), batch.outcomes
        own = {"key": batch.rows.keys, "time": outcomes.time, "token": outcomes.token}
        for name, column in (*own.items(), *batch.rows.values.items()):
            chunk[name] = column[rows]
        return chunk

    def evictions(self, batch: SegmentedOutcomes | None, until: int) -> Evictions:
        """Only for a batch without retractions, which change what is pushed out."""
        if batch is None:
            return Evictions()
        positions, keys = [], []
        for segment, rows in rows_by_value(batch.segment):
            queue = self._queues[segment]
            excess = max(queue.size + len(rows) - self._size, 0)
            positions.append(rows[len(rows) - excess :])
            oldest_first = np.concatenate([queue.column("key", excess), batch.rows.keys[rows]])
            keys.append(oldest_first[:excess])
        leaving = np.concatenate(keys)
        return Evictions(np.concatenate(positions), leaving, np.ones(len(leaving), np.int64))

    def set_back(self, now: int) -> None:
        self._view = None
        for segment, queue in self._queues.items():
            chunks = [chunk.rows.copy() for chunk in queue.chunks]
            for chunk in chunks:
                chunk["time"] = np.minimum(chunk["time"], now)
            self._queues[segment] = Queue.of(chunks)

    def renumber(self, ids: Ints) -> None:
        by_id, keys = defaultdict(list), self.schema.classes**2
        for old, queue in self._queues.items():
            if queue.size and (new := int(ids[old])) >= 0:
                by_id[new].append(rows := np.concatenate([chunk.rows for chunk in queue.chunks]))
                rows["key"] += (new - old) * keys
        self._queues = defaultdict(Queue)
        for new, parts in by_id.items():
            rows = np.concatenate(parts)
            rows = rows[np.argsort(rows["time"], kind="stable")] if len(parts) > 1 else rows
            self._queues[new], _ = Queue().pushed(rows[-self._size :], self._size)
        self.counts = Cells.sum([])
        self._count(Cells.sum([_cells(queue.column("key")) for queue in self._queues.values()]))

    def _contents(self, schema: WindowSchema) -> Contents:
        held = [self._queues[segment] for segment in range(schema.segments)]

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

        return trend, lambda name: _summary(name, held, schema, self._dtype)

    def save(self) -> records.CountWindow:
        queues = self._queues.items()
        return records.CountWindow([(s, [each.rows for each in q.chunks]) for s, q in queues])

    def restore(self, stored: records.Window) -> None:
        assert isinstance(stored, records.CountWindow)
        for segment, chunks in stored.rows:
            self._queues[segment] = Queue.of([self._with_own_fields(chunk) for chunk in chunks])
        self._count(Cells.sum([_cells(queue.column("key")) for queue in self._queues.values()]))

    def _with_own_fields(self, stored: Rows) -> Rows:
        """The summaries' inputs, such as features, may have changed since it was stored."""
        if stored.dtype == self._dtype:
            return stored
        chunk = np.empty(len(stored), self._dtype)
        for name, _ in _OWN_FIELDS:
            chunk[name] = stored[name]
        for name in self.schema.inputs:
            chunk[name] = stored[name] if name in (stored.dtype.names or ()) else np.nan
        return chunk


def _cells(keys: Ints) -> Cells:
    return Cells.of(keys, np.ones(len(keys), np.int8))


def _summary(name: str, held: list[Queue], schema: WindowSchema, dtype: np.dtype[Any]) -> Any:
    """A few segments at a time, which bounds the memory that it takes."""
    summarizer, classes, parts = schema.summarizers[name], schema.classes, []
    passes = np.cumsum([queue.size for queue in held]) // _ROWS_AT_A_TIME
    for _, segments in rows_by_value(passes):
        chunks = [chunk.rows for segment in segments.tolist() for chunk in held[segment].chunks]
        keys, *columns = (
            np.concatenate([each[field] for each in chunks or [np.empty(0, dtype)]])
            for field in ("key", *summarizer.inputs)
        )
        values = dict(zip(summarizer.inputs, columns, strict=True))
        segment = (rest := keys // classes) // classes  # several times as quick as `divmod`
        label, predicted = rest - segment * classes, keys - rest * classes
        sign = np.ones(len(keys), np.int8)
        rows = SummaryInput(classes, segment.astype(np.int16), label, predicted, sign, values)
        parts.append(summarizer.summarize(rows, schema.segments))
    return parts[0] if len(parts) == 1 else summarizer.merge(parts, schema.segments)
