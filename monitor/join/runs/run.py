"""A run has rows in the order of their deadlines, and an index by id. Rows are only ever taken."""

import mmap
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import IO, Self

import numpy as np

from monitor.events.records import Array
from monitor.join.runs import encoding, layout
from monitor.join.runs.encoding import Column, ColumnWriter
from monitor.join.runs.keys import KeySet
from monitor.stats.arrays import Bools, Ints, ranges
from monitor.times import NO_TIME

ID, DEADLINE = "id", "until"  # the columns that all rows have
FINISHED_AT = "counted_at"  # NO_TIME in a row that still waits

_SEARCH_AGAINST_LOOKUP = 20  # the cost of a binary search in a run, against one in a `KeySet`


def order_of(deadlines: Ints) -> Ints | slice:
    is_sorted = (deadlines[1:] >= deadlines[:-1]).all()
    return slice(None) if is_sorted else np.argsort(deadlines, kind="stable")


def write_run(
    file: IO[bytes], keys: Array, columns: Iterable[tuple[str, Column]]
) -> layout.RunLayout:
    writer, written = ColumnWriter(file), {}
    for name, column in columns:
        written[name] = writer.write(column)
        del column  # before a merge makes the next
    index = np.sort(keys.astype(np.int64) << 31 | np.arange(len(keys)))
    by_key = writer.integers(index >> 31), writer.integers(index & (1 << 31) - 1)
    return layout.RunLayout(len(keys), writer.size, writer.crc, written, *by_key)


@dataclass(frozen=True, eq=False)
class Run:
    """Reads one run's immutable bytes. Taking rows gives a new `Run` that marks them."""

    number: int
    record: layout.RunLayout
    content: bytes | mmap.mmap
    taken: Array  # a bit for each row
    live: int  # the rows that are not taken
    first: int = 0  # all rows before it are taken
    earliest: int = NO_TIME  # no live row has an earlier deadline
    may_have_finished: bool = True  # false once all live rows are known to wait

    @classmethod
    def of(
        cls, number: int, record: layout.RunLayout, content: bytes | mmap.mmap, taken: bytes = b""
    ) -> Self:
        bits = np.frombuffer(taken or bytes(-(-record.rows // 8)), np.uint8)
        return cls(number, record, content, bits, record.rows - int(np.bitwise_count(bits).sum()))

    @property
    def live_bytes(self) -> int:
        return self.record.size * self.live // self.record.rows

    @property
    def first_deadline(self) -> int:
        """A time before which no live row has its deadline."""
        return int(np.asarray(self.read(DEADLINE, np.array([self.first])))[0])

    def rows_with(self, wanted: KeySet) -> Ints:
        """The live rows that have one of these keys."""
        data, record = self._data, self.record
        if record.rows < _SEARCH_AGAINST_LOOKUP * len(wanted.keys):
            places = wanted.among(encoding.read_index(data, record.keys, record.rows))
        else:
            places = self._places_of(wanted.keys)
        rows = self._live(np.sort(encoding.read_integers(data, record.rows_by_key, places)))
        self._release()
        return rows

    def due(self, now: int, limit: int | None) -> tuple[Ints, Self]:
        """The first live rows with a deadline before now, and the run without them."""
        deadlines, rows = self.record.columns[DEADLINE], self.record.rows
        assert isinstance(deadlines, layout.Integers)
        end = max(int(encoding.search(self._data, deadlines, rows, np.array([now]))[0]), self.first)
        due = self._live(np.arange(self.first, end))
        if limit is not None and len(due) > limit:
            end, due = int(due[limit]), due[:limit]
        (earliest,) = encoding.read_integers(self._data, deadlines, np.array([min(end, rows - 1)]))
        self._release()
        return due, replace(self.without(due), first=end, earliest=int(earliest))

    def finished_rows(self) -> Ints:
        """The live rows that no longer wait."""
        rows = self.live_rows()
        return rows.compress(np.asarray(self.read(FINISHED_AT, rows)) != NO_TIME)

    def live_rows(self) -> Ints:
        return np.flatnonzero(np.unpackbits(~self.taken, count=self.record.rows))

    def are_live(self, rows: Ints) -> Bools:
        return np.asarray((self.taken.take(rows >> 3) & 128 >> (rows & 7)) == 0)

    def without(self, rows: Ints) -> Self:
        if not len(rows):
            return self
        taken = self.taken.copy()
        np.bitwise_or.at(taken, rows >> 3, (128 >> (rows & 7)).astype(np.uint8))
        return replace(self, taken=taken, live=self.live - len(rows))

    def read(self, name: str, rows: Ints) -> Column:
        found = encoding.read(self._data, column := self.record.columns[name], rows)
        if not encoding.is_constant(column):
            self._release()
        return found

    def keys(self, rows: Ints) -> Array:
        data, record = self._data, self.record
        by_row, places = np.empty(record.rows, np.uint32), record.rows_by_key
        by_row[encoding.read_index(data, places, record.rows)] = encoding.read_index(
            data, record.keys, record.rows
        )
        self._release()
        return by_row.take(rows)

    def _release(self) -> None:
        """Leaves the pages that were read to the system's cache, so they are not our memory.

        With 10 million pending, the process peaks at 440 MB with this and at 960 MB without.
        """
        if isinstance(self.content, mmap.mmap):
            self.content.madvise(mmap.MADV_DONTNEED)

    @property
    def _data(self) -> Array:
        return np.frombuffer(self.content, np.uint8)

    def _places_of(self, keys: Ints) -> Ints:
        """Finds the places of these keys in the index."""
        data, index, rows = self._data, self.record.keys, self.record.rows

        def are_at(places: Ints, keys: Ints) -> Ints:
            stored = encoding.read_integers(data, index, np.minimum(places, rows - 1))
            return np.flatnonzero(stored == keys)

        starts = encoding.search(data, index, rows, keys)
        found = are_at(starts, keys)
        keys, starts, counts = keys.take(found), starts.take(found), np.ones_like(found)
        shared = are_at(starts + 1, keys)
        counts[shared] = encoding.search(data, index, rows, keys[shared] + 1) - starts[shared]
        return ranges(starts, counts)

    def _live(self, rows: Ints) -> Ints:
        return rows.compress(self.are_live(rows))
