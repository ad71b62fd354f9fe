"""Score histograms that need no range and no tuning, for many segments in one table.

Guarantee: while a segment's distinct scores fit the budget, each has its own bin and nothing is
lost. Past that, the segment gets the finest level that fits. The result depends on the scores
alone, not on their order or on how they were batched and merged.

Each score has a 64-bit key, in the order of the scores. At level 0 a bin holds one distinct score.
At level L it holds the scores whose keys are equal after a right shift by L - 1 bits. Bins of a
level nest in those of the next, which is why histograms merge. The method is the project's own.

>>> scores = np.array([0.2, 0.9, 0.2])
>>> bins = Histograms.of(scores, scores > 0.5, np.ones(3, int), np.zeros(3, int), budget=16)
>>> bins.low.tolist(), bins.negatives.tolist(), bins.positives.tolist()
([0.2, 0.9], [2, 0], [0, 1])

With more distinct scores than the budget, neighbours share a bin:

>>> scores = np.array([0.2, 0.21, 0.9])
>>> more = Histograms.of(scores, scores > 0.5, np.ones(3, int), np.zeros(3, int), budget=16)
>>> bins = Histograms.merged([bins, more], budget=2)
>>> bins.low.tolist(), bins.high.tolist(), bins.negatives.tolist(), bins.positives.tolist()
([0.2, 0.9], [0.21, 0.9], [4, 0], [0, 2])
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from monitor.stats.arrays import Bools, Floats, Ints, run_starts, stable_order, stacked_sums, taken

UNLIMITED = 1 << 30  # as a budget, for merging histograms that have had theirs

_SIGN_BIT = np.int64(-(2**63))
_WORTH_SORTING_APART = 200  # cases in a segment
_BINS_AT_A_TIME = 1 << 16
_EXPONENT_OF_A_HALF = 1022
_SPLIT_LEVELS = 66  # `_split_levels` runs from -1 to 64


@dataclass(frozen=True)
class Histograms:
    """Occupied bins, sorted by segment and score. `low` and `high` are scores that were seen."""

    segment: Ints
    level: Ints
    low: Floats
    high: Floats
    negatives: Any  # rows; once weights or an estimate are applied, floats
    positives: Any
    sums: Mapping[str, Floats] = field(default_factory=dict)  # further columns, such as weights

    @classmethod
    def of(
        cls,
        scores: Floats,
        positive: Bools,
        signs: Ints,
        segments: Ints,
        budget: int,
        sums: Mapping[str, Floats] | None = None,
    ) -> Self:
        """Bins of the scores that are not NaN.

        Args:
            scores: One for each case, on any scale.
            positive: Whether each case's label is the positive class.
            signs: How many times each case counts; -1 retracts one that was counted.
            segments: The number of each case's segment.
            budget: The most bins that a segment may have.
            sums: What each case adds to each further column.
        """
        if not sums and len(signs) and (sign := int(signs.min())) == signs.max() != 0:
            firsts = run_starts(segments)
            are_long = len(firsts) <= max(len(scores) // _WORTH_SORTING_APART, 1)
            if are_long and (np.diff(segments[firsts]) > 0).all():
                plain = cls._of_plain_cases(scores, positive, segments, budget)
                return replace(
                    plain, negatives=sign * plain.negatives, positives=sign * plain.positives
                )
        order = _sorted_by(segments, scores)
        if np.isnan(scores).any():
            order = order[~np.isnan(scores[order])]
        scores, signs = scores[order], signs[order]
        positives = signs * positive[order]
        level = np.zeros(len(order), np.int8)
        segments = segments[order].astype(np.int16, copy=False)
        sums = {name: column[order] for name, column in (sums or {}).items()}
        bins = cls(segments, level, scores, scores, signs - positives, positives, sums)
        return bins._coarsened(budget)

    @classmethod
    def _of_plain_cases(cls, scores: Floats, positive: Bools, segments: Ints, budget: int) -> Self:
        """Each counts once, and they are in the order of their segments.

        Sorting the values of each segment is quicker than an argsort.
        """
        if not (known := ~np.isnan(scores)).all():
            scores, positive, segments = scores[known], positive[known], segments[known]
        if not len(scores):
            return cls.stacked([])
        firsts = run_starts(segments)
        runs = [slice(*ends) for ends in pairwise([*firsts.tolist(), len(scores)])]
        ordered = scores.copy()
        for run in runs:
            ordered[run].sort()
        splits, sizes = _split_levels(ordered), np.diff(firsts, append=len(scores))
        splits[firsts] = 64
        levels = np.repeat(_finest_levels(splits, sizes, budget), sizes)
        starts = np.flatnonzero(splits >= levels)
        cases = np.diff(starts, append=len(scores))
        high = ordered[starts + cases - 1]
        highs = np.split(high, np.searchsorted(starts, firsts[1:]))
        positives = np.empty(len(starts), np.int64)
        before = done = 0
        for run, of_run in zip(runs, highs, strict=True):
            found = scores[run].compress(positive[run])
            found.sort()
            positives[done : done + len(of_run)] = before + found.searchsorted(of_run, "right")
            before, done = before + len(found), done + len(of_run)
        positives = np.diff(positives, prepend=0)
        segment = segments[starts].astype(np.int16)
        return cls(segment, levels[starts], ordered[starts], high, cases - positives, positives)

    @classmethod
    def merged(cls, parts: Sequence[Self], budget: int) -> Self:
        """A few segments at a time, since a merge takes three times the memory of its parts."""
        if (total := sum(map(len, parts))) <= _BINS_AT_A_TIME:
            return cls._merged_at_once(parts, budget)
        last = max(part.segment[-1] for part in parts if len(part))
        segments = np.arange(last + 2, dtype=np.int16)
        starts = np.array([part.segment.searchsorted(segments) for part in parts])
        cuts = starts.sum(axis=0).searchsorted([*range(0, total, _BINS_AT_A_TIME), total])
        pieces = (
            [part.where(rows) for part, rows in zip(parts, map(slice, firsts, ends), strict=True)]
            for firsts, ends in pairwise(starts.T[np.unique(cuts)])
        )
        return cls.stacked([cls._merged_at_once(piece, budget) for piece in pieces])

    @classmethod
    def _merged_at_once(cls, parts: Sequence[Self], budget: int) -> Self:
        table = cls.stacked(parts)
        if table.segment.any():  # complex numbers sort by two keys, and a stable sort merges runs
            order = np.argsort(table.segment + 1j * table.low, kind="stable")
        else:
            order = np.argsort(table.low)
        return table.where(order)._coarsened(budget)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The rows of all parts: a histogram if their segments are disjoint and in order."""
        types = (np.int16, np.int8, np.float64, np.float64, np.int64, np.int64)
        empty = [np.empty(0, dtype) for dtype in types]
        columns = zip(empty, *(part._columns for part in parts if len(part)), strict=True)
        segment, level, low, high, negatives, positives = map(np.concatenate, columns)
        sums = stacked_sums([(len(part), part.sums) for part in parts])
        return cls(segment, level, low, high, negatives, positives, sums)

    def __len__(self) -> int:
        return len(self.segment)

    @property
    def middle(self) -> Floats:
        return self.low / 2 + self.high / 2

    def of_segment(self, segment: int) -> Self:
        return self.where(slice(*np.searchsorted(self.segment, [segment, segment + 1])))

    def renumbered(self, ids: Ints) -> Self:
        """With a new id for each segment, or -1 to drop it. Joined segments still need a merge."""
        segment = ids[self.segment].astype(np.int16)
        order = stable_order(segment)
        return replace(self, segment=segment).where(order[segment[order] >= 0])

    def where(self, rows: Ints | Bools | slice) -> Self:
        segment, level, low, high, negatives, positives = (taken(c, rows) for c in self._columns)
        sums = {name: column[rows] for name, column in self.sums.items()}
        return type(self)(segment, level, low, high, negatives, positives, sums)

    @property
    def _columns(self) -> tuple[Any, ...]:
        return self.segment, self.level, self.low, self.high, self.negatives, self.positives

    def _coarsened(self, budget: int) -> Self:
        """Join neighbouring rows until each segment fits the budget."""
        if not len(self):
            return self
        firsts = run_starts(self.segment)
        sizes = np.diff(firsts, append=len(self))
        splits = _split_levels(self.low)
        splits[firsts] = 64
        finest = _finest_levels(splits, sizes, budget)
        levels = np.repeat(np.maximum(finest, np.maximum.reduceat(self.level, firsts)), sizes)
        starts = np.flatnonzero(splits >= levels)
        dtype = np.result_type(self.negatives, np.int64)
        bins = type(self)(
            self.segment.take(starts),
            levels.take(starts),
            self.low.take(starts),
            np.maximum.reduceat(self.high, starts),
            np.add.reduceat(self.negatives, starts, dtype=dtype),
            np.add.reduceat(self.positives, starts, dtype=dtype),
            {name: np.add.reduceat(column, starts) for name, column in self.sums.items()},
        )
        # An empty bin of several scores stays: it may hold a retraction of a score in another part.
        cancelled = (bins.negatives == 0) & (bins.positives == 0) & (bins.low == bins.high)
        for column in bins.sums.values():
            cancelled &= column == 0
        return bins.where(~cancelled) if cancelled.any() else bins


def _sorted_by(segments: Ints, scores: Floats) -> Ints:
    order = np.argsort(scores)
    if segments.any():
        return order[np.argsort(segments[order], kind="stable")]
    return order


def order_keys(scores: Floats) -> NDArray[np.uint64]:
    """Integers in the order of the scores, as dense near 1 as floats are near 0."""
    upper, bits = _distances(scores)
    bits ^= bits >> 63 | _SIGN_BIT
    return bits.view(np.uint64) >> np.uint64(1) | upper.astype(np.uint64) << np.uint64(63)


def _distances(scores: Floats) -> tuple[Bools, Ints]:
    """Whether each is from 0.5 up, and the bits of its distance from 1 if so, or else from 0."""
    upper = scores >= 0.5
    return upper, (scores + -upper.view(np.int8)).view(np.int64)  # adding turns -0.0 into 0.0


def _split_levels(scores: Floats) -> Ints:
    """The coarsest level at which each score is still apart from the one before; -1 if equal.

    Two keys first differ where their distances do, so the keys themselves are not made.
    """
    upper, bits = _distances(scores)
    differing = bits[1:] ^ bits[:-1]
    differing.view(np.uint64)[:] >>= np.uint64(1)
    shifted = np.right_shift(differing, 1, out=bits[1:])
    differing &= np.invert(shifted, out=shifted)  # so that rounding to a float cannot carry upward
    exponents = differing.astype(np.float64).view(np.int64)
    exponents >>= 52
    splits = np.empty(len(scores), np.int8)
    splits[1:] = np.maximum(exponents.astype(np.int16) - _EXPONENT_OF_A_HALF, 0)
    splits[1:] -= scores[1:] == scores[:-1]
    splits[1:][upper[1:] != upper[:-1]] = 64
    return splits


def _finest_levels(splits: Ints, sizes: Ints, budget: int) -> Ints:
    """For each segment, of `sizes` rows, the lowest level at which its bins fit the budget."""
    if sizes.max() <= budget:
        return np.zeros(len(sizes), np.int8)
    entries = np.repeat(np.arange(len(sizes)) * _SPLIT_LEVELS + 1, sizes) + splits
    boundaries = np.bincount(entries, minlength=len(sizes) * _SPLIT_LEVELS).reshape(
        -1, _SPLIT_LEVELS
    )
    bins_at_level = np.cumsum(boundaries[:, :0:-1], axis=1)[:, ::-1]
    levels: Ints = np.argmax(bins_at_level <= budget, axis=1).astype(np.int8)
    return levels
