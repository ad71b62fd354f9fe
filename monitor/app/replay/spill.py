"""Tables kept in a temporary file, each under a number."""

import io
import pickle
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, Generic, TypeVar

import numpy as np

from monitor.events.columns.table import Table, joined
from monitor.stats.arrays import Ints, is_one_value

T = TypeVar("T", bound=Table)

_WORTH_PARTITIONING = 300_000  # rows; each piece that is written has a fixed cost


class _Pickler(pickle.Pickler):
    """Many columns hold one value, such as the scores of labels. That is all that is written."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, np.ndarray) and is_one_value(value.view(f"u{value.itemsize}")):
            return np.full, (len(value), value.item(0), value.dtype.str)
        return NotImplemented


class SpillFile(Generic[T]):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file  # it has no name, so only our own pickles are ever loaded
        self._starts: dict[int, list[int]] = defaultdict(list)
        self._buffered: list[tuple[Ints, T]] = []
        self._rows = 0  # that are buffered

    def __contains__(self, number: int) -> bool:
        self._flush()
        return number in self._starts

    def numbers(self) -> list[int]:
        self._flush()
        return sorted(self._starts)

    def put(self, number: int, table: T) -> None:
        self._flush()
        self._starts[number].append(self._file.seek(0, io.SEEK_END))
        _Pickler(self._file, pickle.HIGHEST_PROTOCOL).dump(table)

    def partition(self, numbers: Ints, table: T) -> None:
        """Put each row under its own number."""
        self._buffered.append((numbers, table))
        self._rows += len(numbers)
        if self._rows >= _WORTH_PARTITIONING:
            self._flush()

    def get(self, number: int) -> T:
        """All that is under the number, in the order in which it was put there."""
        pieces = list(self.pieces(number))
        return pieces[0].joined(pieces)

    def pieces(self, number: int) -> Iterator[T]:
        """The same, a little at a time."""
        self._flush()
        for start in self._starts[number]:
            self._file.seek(start)
            yield pickle.load(self._file)

    def clear(self) -> None:
        self._starts.clear()
        self._file.truncate(0)

    def _flush(self) -> None:
        if self._buffered:
            numbers, table = map(joined, zip(*self._buffered, strict=True))
            self._buffered, self._rows = [], 0
            for number, rows in table.by_value(numbers):
                self.put(number, rows)


@dataclass(frozen=True)
class _Numbered(Table):
    number: Ints
    rows: Any


class GroupedSpillFile(SpillFile[T]):
    """For rows that are partitioned under many numbers, and then read in the order of those.

    A piece for each number at each write would cost the square of the rows. So they go to groups of
    numbers first, and a group is divided when one of its numbers is read.
    """

    def __init__(self, file: IO[bytes], groups: IO[bytes], group_size: int) -> None:
        super().__init__(file)
        self._groups, self._group_size = SpillFile[_Numbered](groups), group_size
        self._numbers: set[int] = set()
        self._divided = -1  # the group that `file` holds

    def __contains__(self, number: int) -> bool:
        return number in self._numbers

    def numbers(self) -> list[int]:
        return sorted(self._numbers)

    def partition(self, numbers: Ints, table: T) -> None:
        self._numbers.update(np.flatnonzero(np.bincount(numbers)).tolist())
        self._groups.partition(numbers // self._group_size, _Numbered(numbers, table))

    def pieces(self, number: int) -> Iterator[T]:
        if (group := number // self._group_size) != self._divided:
            self.clear()
            self._divided = group
            for piece in self._groups.pieces(group):
                super().partition(piece.number, piece.rows)
        return super().pieces(number)
