"""The join's ids in a Quix Streams store, which can be read by key alone.

Each id has a key of its own, so finding one costs about the same however many wait.
"""

from collections import defaultdict
from typing import Protocol

import msgspec
import numpy as np

from monitor.app.cluster.entries import as_list, decode_by_id, encode_by_id
from monitor.events.columns.blobs import Blobs
from monitor.join.runs.encoding import Rows
from monitor.stats.arrays import Bools, Ints
from monitor.times import NEVER, SECOND

_IDS_IN_A_CHUNK = 1000
_SECONDS_AT_A_TIME = 100_000  # bounds the work of one call after a long stop

_decode_ids = msgspec.msgpack.Decoder(list[str]).decode


class KeyValues(Protocol):
    """Reads and writes many keys at once, which is all that the join needs of a store."""

    def get_many(self, keys: list[bytes]) -> list[bytes | None]: ...

    def update(self, values: dict[bytes, bytes | None]) -> None:
        """Writes the values. A value of None deletes its key."""


class WorkerJoinStore:
    """Keeps entries by id, and deadlines by their second, in numbered chunks of ids."""

    def __init__(self, state: KeyValues, next_second: int) -> None:
        self._state = state
        self.next_second = next_second  # no earlier second has a deadline
        self._taken: dict[bytes, int] = {}  # each id with a time by which it is scheduled

    def take(self, ids: Blobs) -> list[Rows]:
        parts = self._take(as_list(ids))
        for rows in parts:
            self._taken |= _earliest_deadlines(as_list(rows["id"]), rows)
        return parts

    def take_due(self, now: int, limit: int | None) -> list[Rows]:
        return self._take(self._due(now, limit))

    def put(self, rows: Rows) -> None:
        values = encode_by_id(ids := as_list(rows["id"]), rows)
        changed = sorted(self._taken | values)  # RocksDB writes and finds keys quicker in order
        self._state.update({b"i" + id_: values.get(id_) for id_ in changed})
        by_second = defaultdict(list)
        for id_, until in _earliest_deadlines(ids, rows).items():
            if until < self._taken.get(id_, NEVER):  # one that comes too early is set again then
                by_second[max(until // SECOND, self.next_second)].append(id_.decode())
        self._taken = {}
        self._schedule(by_second)

    def may_come_again(self, ids: Blobs, counted: Ints) -> Bools:
        return np.ones(len(counted), bool)

    def _take(self, ids: list[bytes]) -> list[Rows]:
        ids = sorted({*ids}.difference(self._taken))
        values = self._state.get_many([b"i" + id_ for id_ in ids])
        found = {id_: value for id_, value in zip(ids, values, strict=True) if value}
        self._taken |= dict.fromkeys(found, NEVER)
        return decode_by_id(found)

    def _schedule(self, by_second: dict[int, list[str]]) -> None:
        changes: dict[bytes, bytes | None] = {}
        for second, chunks in self._chunk_counts(list(by_second)):
            ids = by_second[second]
            for number, start in enumerate(range(0, len(ids), _IDS_IN_A_CHUNK), chunks):
                chunk = msgspec.msgpack.encode(ids[start : start + _IDS_IN_A_CHUNK])
                changes[b"d%d/%d" % (second, number)] = chunk
                changes[b"d%d" % second] = b"%d" % (number + 1)
        self._state.update(changes)

    def _due(self, now: int, limit: int | None) -> list[bytes]:
        due: list[bytes] = []
        seconds = range(self.next_second, now // SECOND)[:_SECONDS_AT_A_TIME]
        for second, chunks in self._chunk_counts(list(seconds)):
            for number in reversed(range(chunks)):
                if limit is not None and len(due) >= limit:
                    return due
                (chunk,) = self._state.get_many([key := b"d%d/%d" % (second, number)])
                due += map(str.encode, _decode_ids(chunk or b""))
                self._state.update({key: None, b"d%d" % second: b"%d" % number if number else None})
            self.next_second = second + 1
        return due

    def _chunk_counts(self, seconds: list[int]) -> list[tuple[int, int]]:
        counts = self._state.get_many([b"d%d" % second for second in seconds])
        return [(second, int(count or 0)) for second, count in zip(seconds, counts, strict=True)]


def _earliest_deadlines(ids: list[bytes], rows: Rows) -> dict[bytes, int]:
    latest_first = (-rows["until"]).argsort(kind="stable")
    deadlines = rows["until"][latest_first].tolist()
    return dict(zip(map(ids.__getitem__, latest_first.tolist()), deadlines, strict=True))
