"""Byte strings are kept as ranges of one array, so taking rows copies none of the bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.events.columns.factor import Factor
from monitor.stats.arrays import Ints, is_one_value, numbered, rows_by_value, run_starts, taken

_ODD = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


@dataclass(frozen=True)
class Blobs:
    """Holds a byte string for each row, as a range of one shared array."""

    data: NDArray[np.uint8]
    starts: Ints
    lengths: Ints

    @classmethod
    def of(cls, values: Sequence[bytes]) -> Self:
        return cls._end_to_end(b"".join(values), np.array([*map(len, values)], np.int32))

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls.of([b""])._repeated(rows)

    @classmethod
    def at(cls, rows: Ints, values: Sequence[bytes], length: int) -> Self:
        """These rows, in their order, have the values. All others are empty."""
        lengths = np.zeros(length, np.int32)
        lengths[rows] = [*map(len, values)]
        return cls._end_to_end(b"".join(values), lengths)

    @classmethod
    def of_text(cls, column: pl.Series) -> Self:
        lengths = column.str.len_bytes().to_numpy().astype(np.int32)
        return cls._end_to_end(column.str.join("").cast(pl.Binary)[0], lengths)

    @classmethod
    def of_factor(cls, factor: Factor) -> Self:
        names = cls.of([name.encode() for name in factor.names])
        return names._repeated(len(factor.codes)) if len(names) == 1 else names[factor.codes]

    @classmethod
    def of_floats(cls, columns: Sequence[NDArray[Any]], rows: int) -> Self:
        if not columns:
            return cls.empty(rows)
        data, length = np.column_stack(columns).astype("<f8", copy=False), 8 * len(columns)
        return cls._of_one_length(data.reshape(-1).view(np.uint8), length)

    @classmethod
    def _end_to_end(cls, data: bytes, lengths: Ints) -> Self:
        return cls(np.frombuffer(data, np.uint8), np.cumsum(lengths) - lengths, lengths)

    @classmethod
    def _of_one_length(cls, data: NDArray[np.uint8], length: int) -> Self:
        starts = np.arange(0, len(data), length)
        return cls(data, starts, np.full(len(starts), length, np.int32))

    def _repeated(self, rows: int) -> Self:
        """Repeats its one row, without using memory for that."""
        columns = (np.broadcast_to(column, rows) for column in (self.starts, self.lengths))
        return type(self)(self.data, *columns)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        if not any(len(part.data) for part in parts):
            return cls.empty(sum(map(len, parts)))
        arrays = {id(part.data): part.data for part in parts}  # parts of one batch share theirs
        offsets = dict(zip(arrays, accumulate(map(len, arrays.values()), initial=0), strict=False))
        starts, row = np.empty(sum(map(len, parts)), np.int64), 0
        for part in parts:
            np.add(part.starts, offsets[id(part.data)], out=starts[row : (row := row + len(part))])
        lengths = np.concatenate([part.lengths for part in parts], dtype=np.int32)
        joined = cls(np.concatenate([*arrays.values()]), starts, lengths)
        if all("_hashes" in vars(part) for part in parts):
            vars(joined)["_hashes"] = np.concatenate([part._hashes for part in parts])
        return joined

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Ints | slice) -> Self:
        some = type(self)(self.data, taken(self.starts, rows), taken(self.lengths, rows))
        if "_hashes" in vars(self):
            vars(some)["_hashes"] = taken(self._hashes, rows)
        return some

    def equals(self, other: Self) -> bool:
        is_as_long = np.array_equal(self.lengths, other.lengths)
        return is_as_long and np.array_equal(self.packed().data, other.packed().data)

    def packed(self) -> Self:
        """Gives the same rows over an array that holds only their bytes, in their order."""
        if length := self._one_length():
            items = _items(self.data, length)[self._starts_or_steps()]
            return self._of_one_length(np.ascontiguousarray(items).view(np.uint8), length)
        if not len(self.data):
            return self.empty(len(self))
        starts = np.cumsum(self.lengths)
        size = int(starts[-1]) if len(self) else 0
        starts -= self.lengths
        if not size or (size == len(self.data) and np.array_equal(starts, self.starts)):
            return type(self)(self.data if size else _NO_BYTES, starts, self.lengths)
        data = np.empty(size, np.uint8)
        for length, rows in rows_by_value(self.lengths):
            if length:
                _items(data, length)[starts[rows]] = _items(self.data, length)[self.starts[rows]]
        return type(self)(data, starts, self.lengths)

    def hashes(self) -> NDArray[np.uint64]:
        """Hashes each row. Unlike those of polars, these never change, so they can be stored.

        >>> Blobs.of([b"", b"a", b"payment-1"]).hashes().tolist()
        [0, 12196777042590619553, 12012390314185273196]
        """
        return self._hashes

    def hashed(self) -> Self:
        """Computes the hashes now, so that rows which are taken or joined keep them."""
        self.hashes()
        return self

    @cached_property
    def _hashes(self) -> NDArray[np.uint64]:
        words, hashes = _words(self.data), self.lengths.astype(np.uint64) * _ODD
        longest = int(self.lengths.max(initial=0))
        shortest = int(self.lengths.min(initial=longest))
        all_starts = self._starts_or_steps()
        for at in range(0, longest, 8):
            rows = slice(None) if shortest > at else np.flatnonzero(self.lengths > at)
            lengths = shortest if shortest >= min(longest, at + 8) else self.lengths[rows]
            mixed = words[at:][all_starts if shortest > at else self.starts[rows]]
            mixed = mixed & _LOW_BYTES.take(np.minimum(lengths - at, 8))
            mixed ^= hashes[rows]
            for shift in (32, 29):
                mixed *= _ODD
                mixed ^= mixed >> shift
            hashes[rows] = mixed
        return hashes

    def to_floats(self) -> NDArray[np.float64]:
        """Reads each row as floats. There must be rows, and all must have one length."""
        return self.packed().data.view("<f8").reshape(len(self), int(self.lengths[0]) // 8)

    def first_floats(self, count: int) -> NDArray[np.float64]:
        """Reads the first floats of each row. There must be rows, and each must have so many."""
        return _items(self.data, 8 * count)[self.starts].view("<f8").reshape(len(self), count)

    def to_list(self) -> list[bytes]:
        if length := self._one_length():  # a quicker way
            return [*self.packed().data.view(f"V{length}").tolist()]
        packed = self.packed()
        data, ends = packed.data.tobytes(), packed.starts + packed.lengths
        return [data[a:b] for a, b in zip(packed.starts.tolist(), ends.tolist(), strict=True)]

    def to_text(self) -> pl.Series:
        if not len(self):
            return pl.Series(dtype=pl.String)
        if length := self._one_length():  # a quicker way
            lists = pl.Series(self.packed().data).reshape((-1, length)).cast(pl.List(pl.UInt8))
            return lists.cast(pl.Binary).cast(pl.String)
        ranges = pl.lit(self.data.tobytes()).bin.slice(*map(pl.Series, (self.starts, self.lengths)))
        return pl.select(ranges.cast(pl.String)).to_series()

    def to_factor(self) -> Factor:
        width = int(self.lengths.max(initial=0)) + 1
        if (len(self.data) + 1) * width < len(self):  # rows share their bytes, as a factor's do
            places, codes = numbered(self.starts * width + self.lengths)
            shared = type(self)(self.data, *np.divmod(places, width))
            return shared.to_factor()[codes]
        if not len(self) or width > 8:
            return Factor.of(self.to_text())
        words = _words(self.data)[self.starts] & _LOW_BYTES.take(self.lengths)
        keys = words << 8 | self.lengths.astype(np.uint8)  # numbers are quicker than text
        distinct = (ordered := np.sort(keys))[run_starts(ordered.view(np.int64))]
        names = [(key >> 8).to_bytes(key & 255, "little").decode() for key in distinct.tolist()]
        return Factor(np.searchsorted(distinct, keys), names)

    def _one_length(self) -> int:
        """The length that all rows have, or 0 if they differ."""
        return int(self.lengths[0]) if is_one_value(self.lengths) else 0

    def _starts_or_steps(self) -> Ints | slice:
        """A slice, where rows of one length fill the data in order. It is ten times as quick."""
        length = self._one_length()
        is_filled = length and length * len(self) == len(self.data)
        if is_filled and np.array_equal(self.starts, np.arange(0, len(self.data), length)):
            return slice(0, len(self.data), length)
        return self.starts


_NO_BYTES = np.empty(0, np.uint8)


def _items(data: NDArray[np.uint8], length: int) -> NDArray[np.void]:
    """The item of this length that begins at each byte."""
    return np.ndarray(len(data) - length + 1, f"V{length}", data, strides=(1,))


def _words(data: NDArray[np.uint8]) -> NDArray[np.uint64]:
    return _items(np.append(data, np.zeros(8, np.uint8)), 8).view("<u8")
