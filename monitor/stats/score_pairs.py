"""Keeps two models' scores of the same cases as a histogram in two dimensions.

Bins are those of `histogram`, at one level for both scores. While the distinct pairs fit the
budget, nothing is lost. Two models that rank alike differ by no AUC, and surely so:

>>> one, kind = np.array([0.1, 0.4, 0.35, 0.8]), np.array([0, 0, 2, 2])
>>> pairs = ScorePairs.merged([ScorePairs(0, one, one**2, kind, *np.ones((3, 4)))])
>>> pairs.variance_of_auc_difference()
0.0

Reference:
    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
    receiver operating characteristic curves. Biometrics 44(3), 837-845.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.histogram import order_keys

_BUDGET = 1 << 14
_ODD = np.uint64(0x9E3779B97F4A7C15)


class ScorePairs(NamedTuple):
    """Counts cases by the pair of scores that a champion and its challenger gave them."""

    level: int
    champion: Floats  # the lowest score in each cell
    challenger: Floats
    kind: Ints  # twice the label, and one more if the champion flagged it
    rows: Floats
    weights: Floats
    squares: Floats

    @staticmethod
    def merged(parts: "Sequence[ScorePairs]") -> "ScorePairs":
        none = np.empty(0)
        parts = [ScorePairs(0, none, none, none.astype(np.int8), none, none, none), *parts]
        one, other, kind, *sums = map(np.concatenate, zip(*(p[1:] for p in parts), strict=True))
        keys, level = (order_keys(one), order_keys(other)), max(part.level for part in parts)

        def cells(level: int) -> Ints:
            mixed = (keys[0] >> np.uint64(level)) * _ODD + kind.astype(np.uint64)
            return np.asarray(
                (mixed ^ mixed >> np.uint64(32)) * _ODD + (keys[1] >> np.uint64(level))
            )

        def fits(level: int) -> bool:
            return bool(np.count_nonzero(np.diff(np.sort(cells(level)))) < _BUDGET)

        level = level if fits(level) else bisect_left(range(64), True, level + 1, key=fits)
        _, first, cell = np.unique(cells(level), return_index=True, return_inverse=True)
        lowest = [scores[first] for scores in (one, other)]
        for least, scores in zip(lowest, (one, other), strict=True):
            np.minimum.at(least, cell, scores)
        columns = *lowest, kind[first], *(sums_at(cell, values) for values in sums)
        return ScorePairs(level, *(column[columns[3] != 0] for column in columns))

    def weighed(self, factors: Floats) -> "ScorePairs":
        """The factors are by kind."""
        more = factors[self.kind]
        return self._replace(weights=self.weights * more, squares=self.squares * more**2)

    def aucs(self) -> Floats:
        """Of the champion and the challenger."""
        is_positive = self.kind >= 2
        weights, sides = self.weights * is_positive, (self.champion, self.challenger)
        if not (weights.sum() > 0 and self.weights[~is_positive].sum() > 0):
            return np.full(2, np.nan)
        return np.array(
            [np.average(self._below(of, ~is_positive), weights=weights) for of in sides]
        )

    def variance_of_auc_difference(self) -> float:
        is_positive, variance = self.kind >= 2, 0.0
        for side in is_positive, ~is_positive:
            weights, squares = self.weights[side], self.squares[side]
            if not (squares.sum() > 0 and self.weights[~side].sum() > 0):
                return np.nan
            size = weights.sum() ** 2 / squares.sum()
            gaps = self._below(self.challenger, ~side) - self._below(self.champion, ~side)
            spread = squares @ (gaps[side] - np.average(gaps[side], weights=weights)) ** 2
            variance += spread / weights.sum() ** 2 * size / (size - 1) if size > 1 else np.nan
        return float(variance)

    def at_same_share(self) -> tuple[Floats, Floats]:
        """Weights and squares by label and both flags, if the challenger flagged as many as the
        champion does. Cases that tie at its threshold are flagged in part."""
        place = self._places(self.challenger)
        mass = sums_at(place, self.weights)
        room = self.weights @ (self.kind % 2) - (mass.sum() - np.cumsum(mass))
        flagged = (room / np.where(mass > 0, mass, 1)).clip(0, 1)[place]
        weights, squares = (
            np.stack([sums_at(self.kind, values * share, 4) for share in (1 - flagged, flagged)], 1)
            for values in (self.weights, self.squares)
        )
        return weights.reshape(1, 2, 2, 2), squares.reshape(1, 2, 2, 2)

    def _places(self, scores: Floats) -> Ints:
        return np.unique(order_keys(scores) >> np.uint64(self.level), return_inverse=True)[1]

    def _below(self, scores: Floats, among: np.ndarray) -> Floats:
        """For each cell, the share of those others that score below it; a tie counts half."""
        mass = sums_at(place := self._places(scores), self.weights * among)
        return np.asarray((np.cumsum(mass) - mass / 2)[place] / mass.sum())
