"""Measures how well scores rank positives above negatives, read from histograms.

Pairs that share a bin of several scores get half credit, so AUC is off by at most half their
share of all pairs. That is `error_bound`.

AUC is the Mann-Whitney statistic (Hanley and McNeil, 1982), and its variance that of DeLong,
DeLong and Clarke-Pearson (1988). Average precision is defined as in scikit-learn.

>>> scores, positive = np.array([0.1, 0.4, 0.35, 0.8]), np.array([False, False, True, True])
>>> bins = Histograms.of(scores, positive, np.ones(4, int), np.zeros(4, int), 16)
>>> ranking = Ranking(bins, segments=1)
>>> ranking.auc.tolist(), ranking.average_precision.round(3).tolist()
([0.75], [0.833])
"""

from functools import cached_property

import numpy as np
from scipy.special import digamma

from monitor.stats.arrays import Floats, Ints
from monitor.stats.histogram import Histograms


class Ranking:
    """Gives each segment's ROC AUC and average precision, or NaN where they are undefined.

    Weighted bins have the sums "positive squares" and "negative squares" of their weights.
    """

    def __init__(self, bins: Histograms, segments: int) -> None:
        self._bins, self._is_weighted = bins, "positive squares" in bins.sums
        self._edges = np.searchsorted(bins.segment, np.arange(segments + 1, dtype=np.int16))
        self.positives, self.negatives = self._total(bins.positives), self._total(bins.negatives)

    @cached_property
    def auc(self) -> Floats:
        return self._share_of_pairs(self._bins.positives * self._beaten()).clip(0, 1)

    @cached_property
    def error_bound(self) -> Floats:
        bins = self._bins
        return self._share_of_pairs(bins.positives * (bins.low != bins.high) * (bins.negatives / 2))

    @cached_property
    def effective_positives(self) -> Floats:
        """Kish's effective sample size; without weights, the count."""
        return self._effective("positive", self.positives)

    @cached_property
    def effective_negatives(self) -> Floats:
        return self._effective("negative", self.negatives)

    @cached_property
    @np.errstate(divide="ignore", invalid="ignore")
    def variance(self) -> Floats:
        """DeLong's, of the AUC."""

        def of(squares: Floats, placement: Floats, mass: Floats, size: Floats) -> Floats:
            spread = self._total(squares * (placement - self._by_bin(self.auc)) ** 2)
            return np.where(size > 1 + 1e-9, spread / mass**2 * size / (size - 1), np.nan)

        pos, neg, sums = self._bins.positives, self._bins.negatives, self._bins.sums
        of_positives = self._beaten() / self._by_bin(self.negatives)
        of_negatives = (self._above(pos) + pos / 2) / self._by_bin(self.positives)
        return of(
            sums.get("positive squares", pos),
            of_positives,
            self.positives,
            self.effective_positives,
        ) + of(
            sums.get("negative squares", neg),
            of_negatives,
            self.negatives,
            self.effective_negatives,
        )

    @cached_property
    @np.errstate(divide="ignore", invalid="ignore")
    def average_precision(self) -> Floats:
        bins = self._bins
        rows = np.flatnonzero(bins.positives > 0)
        columns = bins.positives, bins.negatives
        pos, neg, pos_above, neg_above = (
            counts.take(rows).astype(float) for counts in (*columns, *map(self._above, columns))
        )
        precision = (pos_above + pos) / (pos_above + pos + neg_above + neg)
        is_wide = (bins.low != bins.high).take(rows)
        mixed = np.flatnonzero(is_wide & (self._is_weighted | (pos + neg > 1)))
        of_mixed = _precision_if_evenly_mixed if self._is_weighted else _precision_in_random_order
        precision[mixed] = of_mixed(
            *(counts.take(mixed) for counts in (pos, neg, pos_above, neg_above))
        )
        total = _sums_between(pos * precision, np.searchsorted(rows, self._edges))
        return (total / self.positives).clip(0, 1)

    @np.errstate(divide="ignore", invalid="ignore")
    def rank_of_lowest(self, share: Floats) -> Floats:
        """Gives the mean rank, from 0 to 1, of that share of each segment's positives."""
        positives, cases = self._bins.positives, self._bins.positives + self._bins.negatives
        spared = self._by_bin((1 - share) * self.positives) - self._above(positives)
        lowest = positives - spared.clip(0, positives)
        above = self._total(lowest * (self._above(cases) + cases / 2)) / self._total(lowest)
        return np.asarray(1 - above / (self.positives + self.negatives))

    def _beaten(self) -> Floats:
        """For each bin: the negatives below it, and half of its own."""
        negatives = self._bins.negatives
        sums = np.concatenate([[0], np.cumsum(negatives)])
        return np.asarray(sums[:-1] - self._by_bin(sums[self._edges[:-1]]) + negatives / 2)

    def _above(self, counts: Floats) -> Floats:
        """For each bin: the counts in the higher bins of its segment."""
        sums = np.concatenate([[0], np.cumsum(counts)])
        return np.asarray(self._by_bin(sums[self._edges[1:]]) - sums[1:])

    @np.errstate(divide="ignore", invalid="ignore")
    def _effective(self, side: str, mass: Floats) -> Floats:
        if not self._is_weighted:
            return mass
        return np.nan_to_num(mass**2 / self._total(self._bins.sums[f"{side} squares"]))

    @np.errstate(divide="ignore", invalid="ignore")
    def _share_of_pairs(self, pairs: Floats) -> Floats:
        return self._total(pairs) / (self.positives * self.negatives)

    def _total(self, values: Floats) -> Floats:
        return _sums_between(values, self._edges)

    def _by_bin(self, by_segment: Floats) -> Floats:
        return np.repeat(by_segment, np.diff(self._edges))


def _sums_between(values: Floats, edges: Ints) -> Floats:
    sums, filled = np.zeros(len(edges) - 1), edges[:-1] < edges[1:]
    sums[filled] = np.add.reduceat(values, edges[:-1][filled], dtype=float)
    return sums


def _precision_in_random_order(
    pos: Floats, neg: Floats, pos_above: Floats, neg_above: Floats
) -> Floats:
    """Mean precision at a wide bin's positives. Treating them as tied would bias it low."""
    size, above = pos + neg, pos_above + neg_above
    rate = (pos - 1) / (size - 1)
    harmonic: Floats = digamma(above + size + 1) - digamma(above + 1)
    return rate + (pos_above + 1 - rate * (above + 1)) * harmonic / size


def _precision_if_evenly_mixed(
    pos: Floats, neg: Floats, pos_above: Floats, neg_above: Floats
) -> Floats:
    """The same for weights, which have no unit: the limit of ever more and lighter cases."""
    size, above = pos + neg, pos_above + neg_above
    growth = np.where(above > 1e-12 * size, np.log1p(size / above), 0)
    return np.asarray(pos / size + (pos_above - pos / size * above) * growth / size)
