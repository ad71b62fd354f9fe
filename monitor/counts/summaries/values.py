"""The values of some rows as one matrix, so that fifty scores join as quickly as one."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np

from monitor.stats.arrays import Floats

Names = tuple[str, ...]


class ValueMatrix(Mapping[str, Floats]):
    """It has a row of the matrix for each name."""

    def __init__(self, names: Names, matrix: Floats) -> None:
        self.names, self.matrix, self._places = names, matrix, _places(names)

    def __getitem__(self, name: str) -> Floats:
        row: Floats = self.matrix[self._places[name]]
        return row

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def matrix_of(values: Mapping[str, Floats], names: Names, rows: int) -> Floats:
    """The values of these names, a row for each."""
    if isinstance(values, ValueMatrix):
        if values.names == names:
            return values.matrix
        return values.matrix.take([*map(_places(values.names).__getitem__, names)], axis=0)
    return np.array([values[name] for name in names], float).reshape(len(names), rows)


@lru_cache(1024)
def _places(names: Names) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}
