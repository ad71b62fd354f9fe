"""A table is a dataclass of columns, whose rows can be taken and joined."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from monitor.stats.arrays import Bools, Ints, concatenated, rows_by_value, taken


class Table:
    """Each field is a column, a list of columns, a table, or a text that holds for all rows."""

    def __getitem__(self, rows: Ints | slice) -> Self:
        columns = vars(self).values()  # two may be one array, which is then taken once
        found = {key: _taken(c, rows) for key, c in {id(c): c for c in columns}.items()}
        return type(self)(*(found[id(column)] for column in columns))

    def where(self, kept: Bools) -> Self:
        """Takes the rows that are `kept`, without a copy if all are."""
        return self if kept.all() else self[np.flatnonzero(kept)]

    def by_value(self, values: Ints) -> Iterator[tuple[int, Self]]:
        """Each distinct value with its rows. No copy is made if all have the same."""
        for value, rows in rows_by_value(values):
            yield value, self if len(rows) == len(values) else self[rows]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = [*zip(*(vars(part).values() for part in parts), strict=True)]
        keys = [tuple(map(id, pieces)) for pieces in columns]
        found = {key: joined(c) for key, c in dict(zip(keys, columns, strict=True)).items()}
        return cls(*(found[key] for key in keys))


def joined(columns: Sequence[Any]) -> Any:
    """Columns of one kind, end to end."""
    match columns[0]:
        case np.ndarray():
            return concatenated(columns)
        case str():
            return columns[0]
        case list():
            return [joined(parts) for parts in zip(*columns, strict=True)]
        case pl.Series():
            return pl.concat(columns, rechunk=True)  # rows are slow to take from several chunks
    return columns[0].joined(columns)


def _taken(column: Any, rows: Ints | slice) -> Any:
    if isinstance(column, list):
        return [_taken(inner, rows) for inner in column]
    if isinstance(column, np.ndarray):
        return taken(column, rows)
    is_empty = isinstance(column, pl.Series) and column.null_count() == len(column)
    if is_empty and isinstance(rows, np.ndarray) and len(rows) <= len(column):
        return column.slice(0, len(rows))
    return column if isinstance(column, str) else column[rows]
