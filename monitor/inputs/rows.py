"""Every format is decoded to `Rows`, which the fields are then read from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.inputs.partitions import Partition
from monitor.stats.arrays import Bools, Ints
from monitor.text import fold


def has_value(column: pl.Series) -> Bools:
    """Which rows are not null. Most columns are full or empty, and need no query."""
    if (given := column.count()) in (0, len(column)):
        return np.full(len(column), given > 0)
    return column.is_not_null().to_numpy(writable=True)


@dataclass
class Rows:
    """Holds decoded columns that are not validated yet, with the line of each row."""

    lines: Ints
    columns: dict[str, pl.Series]  # by wanted name; one that no row has is left out
    # For a format whose rows differ in their fields: which rows have a key, even if it is null.
    rows_with_key: Callable[[str], Bools] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Ints) -> "Rows":
        columns = {name: column[rows] for name, column in self.columns.items()}
        of_all = self.rows_with_key
        return Rows(self.lines[rows], columns, of_all and (lambda name: of_all(name)[rows]))

    def with_partition(self, partition: Partition, wanted: list[str]) -> "Rows":
        """A field of the rows themselves comes before a folder's."""
        values = {fold(name): value for name, value in partition}
        added = {
            name: pl.repeat(values[fold(name)], len(self), dtype=pl.String, eager=True)
            for name in wanted
            if fold(name) in values
        }
        return Rows(self.lines, added | self.columns, self.rows_with_key)

    def have_field(self, names: list[str]) -> Bools:
        """Which rows have one of these fields, even if it is empty."""
        found = np.zeros(len(self), bool)
        for name in names:
            found |= self.rows_with_key(name) if self.rows_with_key else name in self.columns
        return found

    def first_of(self, names: list[str]) -> pl.Series | None:
        """In each row, the value under the first of the names that has one."""
        found = [self.columns[name] for name in names if name in self.columns]
        if len(found) < 2:
            return found[0] if found else None
        return pl.select(pl.coalesce([column.cast(pl.String) for column in found])).to_series()
