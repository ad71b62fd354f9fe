"""How far two samples lie apart, read from their histograms: the Kolmogorov-Smirnov distance.

It is exact at the edges of bins. Inside a bin of several values the two distributions can be a
little further apart, and `error_bound` says by how much at most.

>>> def bins(*values):
...     ones = np.ones(len(values), int)
...     return Histograms.of(np.array(values, float), ones < 0, ones, ones - 1, budget=16)
>>> TwoSamples(bins(1, 2, 3, 4), bins(3, 4, 5, 6), segments=1).distance.tolist()
[0.5]

Reference:
    Smirnov (1939). On the estimation of the discrepancy between empirical curves of distribution
    for two independent samples. Bulletin of Moscow University 2(2), 3-16.
"""

from dataclasses import replace

import numpy as np

from monitor.stats.arrays import Floats, running_sums, sums_at
from monitor.stats.histogram import UNLIMITED, Histograms

QUANTILES = np.arange(1, 20) / 20


class TwoSamples:
    """Arrays have a row for each segment, with NaN where either sample is empty."""

    def __init__(self, reference: Histograms, present: Histograms, segments: int) -> None:
        bins = Histograms.merged([_on_side(reference, 0), _on_side(present, 1)], UNLIMITED)
        self._segment, self._is_wide = bins.segment.astype(np.intp), bins.low != bins.high
        masses = bins.negatives, bins.positives
        totals = [sums_at(self._segment, mass, segments) for mass in masses]
        self._is_known = (totals[0] > 0) & (totals[1] > 0)
        self._shares = [
            mass / np.where(total > 0, total, 1)[self._segment]
            for mass, total in zip(masses, totals, strict=True)
        ]
        self._gap = running_sums(self._shares[1] - self._shares[0], self._segment)
        self.reference_size, self.size = (_size(side, segments) for side in (reference, present))

    @property
    def distance(self) -> Floats:
        return self._largest(np.abs(self._gap))

    @property
    def error_bound(self) -> Floats:
        reference, present = self._shares
        at_most = np.maximum(self._gap + reference, present - self._gap) * self._is_wide
        return np.maximum(self._largest(at_most) - self.distance, 0)

    def by_chance(self, alpha: float) -> Floats:
        """The distance that two samples of one distribution pass with about this chance."""
        return chance_distance(self.reference_size, self.size, alpha)

    def _largest(self, values: Floats) -> Floats:
        found = np.zeros(len(self._is_known))
        np.maximum.at(found, self._segment, values)
        return np.where(self._is_known, np.minimum(found.round(12), 1), np.nan)


class Distributions:
    """Each segment's distribution function. Arrays are by segment, with NaN for an empty one."""

    def __init__(self, bins: Histograms, segments: int) -> None:
        self._segment, self._high = bins.segment.astype(np.intp), bins.high
        mass = (bins.negatives + bins.positives).astype(float).clip(0)
        totals = sums_at(self._segment, mass, segments)
        self._is_known, self._ids = totals[:, None] > 0, np.arange(segments)[:, None]
        self._reached = running_sums(mass, self._segment) / totals.clip(1e-300)[self._segment]

    def quantiles(self) -> Floats:
        """The upper ends of the bins in which `QUANTILES` are reached."""
        rows = np.searchsorted(2 * self._segment + self._reached, 2 * self._ids + QUANTILES - 1e-9)
        return np.where(self._is_known, np.append(self._high, np.nan)[rows], np.nan)

    def share_up_to(self, values: Floats) -> Floats:
        """Complex numbers sort by two keys."""
        wanted = self._ids + 1j * np.nan_to_num(values)
        rows = np.searchsorted(self._segment + 1j * self._high, wanted, "right") - 1
        is_inside = np.append(self._segment, -1)[rows] == self._ids
        return np.where(self._is_known, np.append(self._reached, 0)[rows] * is_inside, np.nan)


def chance_distance(size: Floats, other_size: Floats, alpha: float) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.sqrt(np.log(2 / alpha) / 2 * (1 / size + 1 / other_size)))


def _on_side(bins: Histograms, side: int) -> Histograms:
    mass = (bins.negatives + bins.positives).astype(float)
    return replace(bins, negatives=mass * (1 - side), positives=mass * side, sums={})


def _size(bins: Histograms, segments: int) -> Floats:
    """With weights, the effective sample size."""
    squares = bins.sums.get("negative squares", bins.negatives)
    squares = squares + bins.sums.get("positive squares", bins.positives)
    mass, squares = (
        sums_at(bins.segment, weights, segments)
        for weights in (bins.negatives + bins.positives, squares)
    )
    return np.asarray(mass**2 / np.where(squares > 0, squares, 1))
