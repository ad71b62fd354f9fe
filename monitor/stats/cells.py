"""Sparse confusion counts of many segments: what a batch adds and an old bucket takes away.

>>> Cells.of(np.array([3, 3, 2, 0, 0]), np.array([1, 1, 1, 1, -1])).matrix(0, classes=2).tolist()
[[0, 0], [1, 2]]
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from monitor.stats.arrays import (
    Floats,
    Ints,
    occurrences,
    run_starts,
    stable_order,
    stacked_sums,
    sums_at,
)

_DENSE_UP_TO = 1 << 16


@dataclass(frozen=True)
class Cells:
    """Counts under the key `(segment * classes + label) * classes + predicted`, sorted by key."""

    keys: Ints
    counts: Any  # of rows; in a table of weighted or estimated counts, floats
    sums: Mapping[str, Floats] = field(default_factory=dict)  # further columns, such as weights

    @classmethod
    def of(cls, keys: Ints, signs: Ints, sums: Mapping[str, Floats] | None = None) -> Self:
        are_ones = len(signs) and signs.min() == signs.max() == 1
        if not len(keys) or keys.max() < min(_DENSE_UP_TO + 4 * len(keys), 64 * len(keys)):
            distinct, places = None, keys
        elif sums:
            distinct, places = np.unique(keys, return_inverse=True)
        else:
            return cls._of_sparse(keys.astype(np.int64, copy=False), None if are_ones else signs)
        counts = occurrences(places) if are_ones else np.bincount(places, signs)
        sums = {name: sums_at(places, column) for name, column in (sums or {}).items()}
        (kept,) = (np.any([counts, *sums.values()], axis=0) if sums else counts).nonzero()
        return cls(
            kept if distinct is None else distinct[kept].astype(np.int64),
            counts[kept].astype(np.int64),
            {name: column[kept] for name, column in sums.items()},
        )

    @classmethod
    def _of_sparse(cls, keys: Ints, signs: Ints | None) -> Self:
        """Sorting values is far quicker than the argsort of `np.unique`."""
        if signs is None:
            starts = run_starts(keys := np.sort(keys))
            return cls(keys.take(starts), np.diff(starts, append=len(keys)))
        starts = run_starts(keys := keys.take(order := stable_order(keys)))
        counts = np.add.reduceat(signs.take(order), starts, dtype=np.result_type(signs, np.int64))
        (kept,) = counts.nonzero()
        return cls(keys.take(starts.take(kept)), counts.take(kept).astype(np.int64, copy=False))

    @classmethod
    def sum(cls, parts: Sequence[Self]) -> Self:
        nothing = np.empty(0, np.int64)
        keys = np.concatenate([nothing, *(part.keys for part in parts)])
        counts = np.concatenate([nothing, *(part.counts for part in parts)])
        return cls.of(keys, counts, stacked_sums([(len(p.keys), p.sums) for p in parts]))

    def renumbered(self, ids: Ints, keys_in_a_segment: int) -> Self:
        """With a new id for each segment, or -1 to drop it. They are no longer in order."""
        segment, rest = np.divmod(self.keys, keys_in_a_segment)
        kept = np.flatnonzero((new := ids[segment].astype(np.int64)) >= 0)
        sums = {name: column[kept] for name, column in self.sums.items()}
        return type(self)(new[kept] * keys_in_a_segment + rest[kept], self.counts[kept], sums)

    def entries(self, classes: int) -> Iterator[tuple[int, int, int, int]]:
        """Each cell as (segment, label, predicted, count)."""
        segment, cell = np.divmod(self.keys, classes * classes)
        columns = (segment, *np.divmod(cell, classes), self.counts)
        return zip(*(column.tolist() for column in columns), strict=True)

    def matrix(self, segment: int, classes: int) -> Ints:
        """One segment's counts; rows are labels, and columns predicted classes."""
        size = classes * classes
        start, end = np.searchsorted(self.keys, [segment * size, (segment + 1) * size])
        matrix = np.zeros(size, self.counts.dtype)
        matrix[self.keys[start:end] - segment * size] = self.counts[start:end]
        return matrix.reshape(classes, classes)
