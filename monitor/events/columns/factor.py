"""A column of text is kept as its distinct values and a code for each row.

Whatever must be decided about text is then decided once for each value, not once for each row.
"""

from collections.abc import Callable, Sequence
from typing import Self

import msgspec
import numpy as np
import polars as pl

from monitor.stats.arrays import Ints, is_one_value, occurrences, taken

_TOO_FEW_FOR_POLARS = 1000  # rows, below which its cost for each call outweighs its speed
_FEW_NAMES = 20
_SMALL = 100  # integers below it are their own codes
_SMALL_VALUES, _SMALL_NAMES = frozenset(range(_SMALL)), [*map(str, range(_SMALL)), ""]


class Factor(msgspec.Struct, frozen=True, array_like=True):
    """Holds a text for each row, as a code into a list of names."""

    codes: Ints
    names: list[str]  # a missing value is ""

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        if column.dtype.is_integer() and {column.min(), column.max()} <= _SMALL_VALUES:
            codes = (column.fill_null(_SMALL) if column.has_nulls() else column).to_numpy()
            return cls(codes.astype(np.intp, copy=False), _SMALL_NAMES).distinct()
        if column.dtype != pl.String:
            column = column.cast(pl.String)
        if len(column) <= _TOO_FEW_FOR_POLARS:
            numbers: dict[str, int] = {}
            places = [numbers.setdefault(text or "", len(numbers)) for text in column.to_list()]
            return cls(np.array(places, np.int16), list(numbers))
        if column.has_nulls():
            column = column.fill_null("")
        if column[0] == column[-1] and (column == column[0]).all():
            return cls.constant(column[0], len(column))
        names = column.head(_TOO_FEW_FOR_POLARS).unique()  # if these are few, they are likely all
        coded = column.cast(pl.Enum(names), strict=False) if len(names) <= _FEW_NAMES else None
        if coded is None or coded.has_nulls():
            coded = column.cast(pl.Enum(names := column.unique()))
        return cls(coded.to_physical().to_numpy(), names.to_list())

    @classmethod
    def constant(cls, name: str, rows: int) -> Self:
        return cls(np.broadcast_to(np.int8(0), rows), [name])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = [name for part in parts for name in part.names]
        if len(set(names)) == 1:
            return cls.constant(names[0], sum(len(part.codes) for part in parts))
        offsets = np.cumsum([0, *(len(part.names) for part in parts)]).tolist()
        narrow = np.min_scalar_type(-len(names) - 1)
        codes = [part.codes.astype(narrow) + at for part, at in zip(parts, offsets, strict=False)]
        return cls(np.concatenate(codes), names)

    @classmethod
    def combinations(cls, factors: Sequence[Self]) -> tuple[Ints, list[list[str]]]:
        """Each row's code, and for each code the value of every factor."""
        first, *others = factors
        codes, found = first.codes.astype(np.int64), [[name] for name in first.names]
        for factor in others:
            width = len(factor.names)
            pairs, codes = np.unique(codes * width + factor.codes, return_inverse=True)
            found = [[*found[p // width], factor.names[p % width]] for p in pairs.tolist()]
        return codes, found

    def __getitem__(self, rows: Ints | slice) -> Self:
        return type(self)(taken(self.codes, rows), self.names)

    def distinct(self) -> Self:
        """Gives the same column with each name once, and without the names that no row has."""
        if is_one_value(self.codes):
            return self.constant(self.at(0), len(self.codes))
        numbers: dict[str, int] = {}
        renumbered = np.zeros(len(self.names), np.min_scalar_type(-len(self.names)))
        for code in np.flatnonzero(occurrences(self.codes)).tolist():
            renumbered[code] = numbers.setdefault(self.names[code], len(numbers))
        return type(self)(renumbered.take(self.codes), list(numbers))

    def trimmed(self) -> Self:
        """Drops the unused names if there are more names than rows."""
        return self.distinct() if len(self.names) > len(self.codes) else self

    def at(self, row: int) -> str:
        return self.names[int(self.codes[row])]

    def map(self, number_of: Callable[[str], int], dtype: type = np.int16) -> Ints:
        numbers: Ints = np.array([number_of(name) for name in self.names], dtype)
        return (
            np.full(len(self.codes), numbers[0]) if len(numbers) == 1 else numbers.take(self.codes)
        )

    def to_list(self) -> list[str]:
        names: list[str] = np.array(self.names, object)[self.codes].tolist()
        return names

    def to_series(self) -> pl.Series:
        return pl.Series(self.names, dtype=pl.String).gather(self.codes)

    def __reduce__(self) -> tuple[type[Self], tuple[Ints, list[str]]]:
        few = self.trimmed()
        return type(self), (few.codes, few.names)
