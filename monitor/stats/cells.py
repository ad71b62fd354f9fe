"""Sparse confusion counts of many groups: what a batch adds and an expired step takes away."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.stats.arrays import Ints

_DENSE_UP_TO = 1 << 16


@dataclass(frozen=True)
class Cells:
    """Counts under the key `(group * classes + actual) * classes + predicted`, sorted by key."""

    keys: Ints
    counts: Ints

    @classmethod
    def of(cls, keys: Ints, weights: Ints) -> Self:
        if not len(keys) or keys.max() < min(_DENSE_UP_TO, 64 * len(keys)):
            sums = np.bincount(keys, weights)
            distinct = np.arange(len(sums))
        else:
            distinct, inverse = np.unique(keys, return_inverse=True)
            sums = np.bincount(inverse, weights)
        kept = sums != 0
        return cls(distinct[kept].astype(np.int64), sums[kept].astype(np.int64))

    @classmethod
    def sum(cls, parts: Sequence[Self]) -> Self:
        nothing = np.empty(0, np.int64)
        keys = np.concatenate([nothing, *(part.keys for part in parts)])
        return cls.of(keys, np.concatenate([nothing, *(part.counts for part in parts)]))

    def entries(self, classes: int) -> Iterator[tuple[int, int, int, int]]:
        """Each cell as (group, actual, predicted, count)."""
        group, cell = np.divmod(self.keys, classes * classes)
        columns = (group, *np.divmod(cell, classes), self.counts)
        return zip(*(column.tolist() for column in columns), strict=True)

    def matrix(self, group: int, classes: int) -> Ints:
        """One group's counts; rows are actual classes, columns predicted ones."""
        size = classes * classes
        start, end = np.searchsorted(self.keys, [group * size, (group + 1) * size])
        matrix = np.zeros(size, np.int64)
        matrix[self.keys[start:end] - group * size] = self.counts[start:end]
        return matrix.reshape(classes, classes)
