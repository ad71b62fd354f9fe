"""A window of exactly the last N outcomes of each group. It has to remember each of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.core.state import State
from monitor.core.windows.base import Contents, Movements, Window
from monitor.core.windows.tally import Channel, Grouped, Shape
from monitor.core.windows.view import TrendPoint
from monitor.stats.arrays import Ints, rows_by_value
from monitor.stats.cells import Cells
from monitor.stats.histogram import Histograms

Records = NDArray[np.void]

_STRETCHES = 60
_RECORDS_AT_A_TIME = 1 << 16


class _Queue:
    """Records that are added behind and dropped in front, but never written over: views last."""

    def __init__(self, held: Records) -> None:
        self.held = self._store = held
        self._end = len(held)

    def push(self, records: Records, limit: int) -> Records:
        """Add records; return those that no longer fit."""
        excess = max(len(self.held) + len(records) - limit, 0)
        dropped, kept = self.held[:excess], len(self.held) - excess
        if self._end + len(records) > len(self._store):
            needed = kept + len(records)
            self._store = np.empty(needed + needed // 4 + 16, records.dtype)
            self._store[:kept], self._end = self.held[excess:], kept
        self._store[self._end : self._end + len(records)] = records
        self._end += len(records)
        self.held = self._store[self._end - kept - len(records) : self._end]
        return dropped


def _field_of(channel: Channel) -> str:
    return f"feature {channel.feature}" if channel.feature else f"score {channel.positive}"


class CountWindow(Window):
    def __init__(self, shape: Shape, since: int, size: int) -> None:
        super().__init__(shape, since)
        self._size = size
        self._columns = {_field_of(channel): channel.column for channel in shape.channels}
        fields = [("key", "<i4"), ("time", "<i8"), ("token", "<i8")]
        self._dtype = np.dtype(fields + [(name, "<f8") for name in self._columns])
        self._queues: dict[int, _Queue] = {}

    def add(self, batch: Grouped) -> None:
        dropped = [np.empty(0, np.int32)]
        by_group = list(rows_by_value(batch.groups))
        if batch.retracts:
            by_group = [(g, self._retract(g, rows, batch, dropped)) for g, rows in by_group]
        by_group = [(group, rows[-self._size :]) for group, rows in by_group]
        records = self._records(batch, np.concatenate([rows for _, rows in by_group]))
        start = 0
        for group, rows in by_group:
            gone = self._queue(group).push(records[start : start + len(rows)], self._size)
            start += len(rows)
            if len(gone):
                dropped.append(gone["key"])
        keys = np.concatenate([records["key"], *dropped])
        self._count(Cells.of(keys, np.where(np.arange(len(keys)) < len(records), 1, -1)))

    def _queue(self, group: int) -> _Queue:
        if group not in self._queues:
            self._queues[group] = _Queue(np.empty(0, self._dtype))
        return self._queues[group]

    def _retract(self, group: int, rows: Ints, batch: Grouped, dropped: list[Any]) -> Ints:
        """Take retracted outcomes out of the group's queue; return the rows still to be added."""
        tokens, held = batch.outcomes.token[rows], self._queue(group).held
        retracted = tokens[batch.outcomes.weight[rows] < 0]
        found = np.isin(held["token"], retracted) if len(retracted) else np.zeros(0, bool)
        if found.any():
            dropped.append(held["key"][found])
            self._queues[group] = _Queue(held[~found])
        return rows[~np.isin(tokens, retracted)]

    def _records(self, batch: Grouped, rows: Ints) -> Records:
        records, outcomes = np.empty(len(rows), self._dtype), batch.outcomes
        columns = {"key": batch.keys, "time": outcomes.time, "token": outcomes.token}
        columns |= {name: outcomes.values[column] for name, column in self._columns.items()}  # type: ignore[misc]
        for name, column in columns.items():
            records[name] = column[rows]
        return records

    def movements(self, batch: Grouped) -> Movements:
        """Only for a batch without retractions, which change what is pushed out."""
        positions, keys = [], []
        for group, rows in rows_by_value(batch.groups):
            held = self._queue(group).held["key"]
            excess = max(len(held) + len(rows) - self._size, 0)
            positions.append(rows[len(rows) - excess :])
            keys.append(np.concatenate([held[:excess], batch.keys[rows]])[:excess])
        leaving = np.concatenate(keys)
        counts = np.ones(len(leaving), np.int64)
        return Movements(batch.outcomes.weight, np.concatenate(positions), leaving, counts)

    def _contents(self, shape: Shape) -> Contents:
        held = [self._queue(group).held for group in range(shape.groups)]

        def trend(group: int) -> list[TrendPoint]:
            stretches = [part for part in np.array_split(held[group], _STRETCHES) if len(part)]
            counted = ((part, Cells.of(part["key"], np.ones(len(part), int))) for part in stretches)
            return [
                TrendPoint(int(part["time"].max()), cells.matrix(group, shape.classes))
                for part, cells in counted
            ]

        return trend, lambda: {each.name: _histograms(held, each, shape) for each in shape.channels}

    def save(self) -> State:
        return {"groups": [[group, queue.held] for group, queue in self._queues.items()]}

    def restore(self, state: State) -> None:
        counts = []
        for group, stored in state["groups"]:
            held = stored if stored.dtype == self._dtype else np.empty(len(stored), self._dtype)
            for name in (self._dtype.names or ()) if held is not stored else ():
                held[name] = stored[name] if name in stored.dtype.names else np.nan  # a new feature
            self._queues[group] = _Queue(held)
            counts.append(Cells.of(held["key"], np.ones(len(held), np.int8)))
        self._count(Cells.sum(counts))


def _histograms(held: list[Records], channel: Channel, shape: Shape) -> Histograms:
    """A few groups at a time, so that the work in hand stays small."""
    parts = []
    passes = np.cumsum([len(records) for records in held]) // _RECORDS_AT_A_TIME
    for _, groups in rows_by_value(passes):
        scores = np.concatenate([held[group][_field_of(channel)] for group in groups])
        rows = np.concatenate([held[group]["key"] for group in groups]) // shape.classes
        numbers, actual = np.divmod(rows, shape.classes)
        ones, budget = np.ones(len(scores), np.int8), shape.budget(channel)
        positive = actual == channel.positive
        parts.append(Histograms.of(scores, positive, ones, numbers.astype(np.int16), budget))
    return Histograms.stacked(parts)
