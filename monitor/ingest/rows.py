"""What every format is decoded to: the wanted columns, not yet understood."""

from dataclasses import dataclass

import polars as pl

from monitor.stats.arrays import Ints


@dataclass(frozen=True)
class Rows:
    lines: Ints
    columns: dict[str, pl.Series]  # by wanted name; one that no row has is left out

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Ints) -> "Rows":
        return Rows(self.lines[rows], {name: column[rows] for name, column in self.columns.items()})

    def first_of(self, names: list[str]) -> pl.Series | None:
        """In each row, the value under the first of the names that has one."""
        found = [self.columns[name] for name in names if name in self.columns]
        if len(found) < 2:
            return found[0] if found else None
        return pl.select(pl.coalesce([column.cast(pl.String) for column in found])).to_series()
