"""Writes columns as bytes from which any rows can be read without reading the others."""

import zlib
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from monitor.events.columns.blobs import Blobs
from monitor.events.columns.factor import Factor
from monitor.events.records import Array
from monitor.join.runs import layout
from monitor.stats.arrays import Ints

Column = Ints | Factor | Blobs
Rows = dict[str, Any]  # columns by name


class ColumnWriter:
    """Appends columns to a run's bytes, and keeps their size and checksum."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.size, self.crc = file, 0, 0

    def write(self, column: Column) -> layout.Column:
        if isinstance(column, Factor):
            column = column.distinct()
            return layout.Texts(self.integers(column.codes), column.names)
        if isinstance(column, Blobs):
            column = column.packed()
            lengths = self.integers(column.lengths)
            starts = self.integers(column.starts) if lengths.width else None
            return layout.Bytes(self._append(column.data), len(column.data), lengths, starts)
        return self.integers(column)

    def integers(self, values: Array) -> layout.Integers:
        values = values if values.strides[0] else values[:1]  # one value that is broadcast
        base, highest = int(values.min()), int(values.max())
        if base == highest:
            return layout.Integers(0, 0, base)
        width = np.min_scalar_type(highest - base).itemsize
        above_base = np.empty(len(values), f"<u{width}")
        np.subtract(values, base, out=above_base, dtype=np.int64, casting="unsafe")
        return layout.Integers(self._append(above_base), width, base)

    def _append(self, array: Array) -> int:
        offset = self.size
        for part in (array.data, bytes(-array.nbytes % 8)):  # so that the next one is aligned
            self.size, self.crc = self.size + self._file.write(part), zlib.crc32(part, self.crc)
        return offset


def read(data: Array, column: layout.Column, rows: Ints) -> Column:
    """Copies these rows of a column. The result refers to none of `data`."""
    if isinstance(column, layout.Integers):
        return read_integers(data, column, rows)
    if isinstance(column, layout.Texts):
        return Factor(read_integers(data, column.codes, rows), column.names)
    if not column.size:
        return Blobs.empty(len(rows))
    lengths = read_integers(data, column.lengths, rows).astype(np.int32)
    content = data[column.offset : column.offset + column.size]
    if column.starts:
        found = Blobs(content, read_integers(data, column.starts, rows), lengths).packed()
        is_view = np.may_share_memory(found.data, content)
        return replace(found, data=content.copy()) if is_view else found
    length = column.lengths.base
    taken = content.view(f"V{length}").take(rows).view(np.uint8)
    return Blobs(taken, np.arange(len(rows)) * length, lengths)


def read_integers(data: Array, column: layout.Integers, rows: Ints) -> Ints:
    if not column.width:
        return np.broadcast_to(np.int64(column.base), len(rows))
    return np.add(
        _above_base(data, column).take(rows), column.base, dtype=np.int64, casting="unsafe"
    )


def read_index(data: Array, column: layout.Integers, length: int) -> NDArray[np.uint32]:
    """A whole column of the index, whose keys and row numbers have 32 bits."""
    if not column.width:
        return np.full(length, column.base, np.uint32)
    return np.add(_above_base(data, column)[:length], np.uint32(column.base), dtype=np.uint32)


def is_constant(column: layout.Column) -> bool:
    """Whether all rows are equal, so that reading the column touches none of the data."""
    if isinstance(column, layout.Bytes):
        return not column.size
    return not (column.codes if isinstance(column, layout.Texts) else column).width


def search(data: Array, column: layout.Integers, length: int, values: Ints) -> Ints:
    """How many of a sorted column's integers are below each value."""
    if not column.width:
        return (values > column.base) * length
    stored = _above_base(data, column)[:length]
    highest = int(stored[-1]) + column.base
    # In the stored type, or NumPy would convert the whole column.
    wanted = (np.clip(values, column.base, highest) - column.base).astype(stored.dtype)
    return np.where(values > highest, length, np.searchsorted(stored, wanted))


def _above_base(data: Array, column: layout.Integers) -> Array:
    return data[column.offset :].view(f"<u{column.width}")
