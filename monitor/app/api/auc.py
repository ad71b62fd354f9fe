"""The histogram AUC as a river metric."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from river import base, metrics

from monitor.stats.histogram import Histograms
from monitor.stats.ranking import Ranking

_PENDING_AT_MOST = 4096
_ROUNDING = 1e-12

Score = float | Mapping[Any, float]


class HistogramROCAUC(metrics.base.BinaryMetric):
    """ROC AUC of scores on any scale, in bounded memory.

    It is exact while the distinct scores fit in `bins`, and off by at most `error_bound` after.
    Until both classes have been seen it is NaN.

    >>> metric = HistogramROCAUC()
    >>> for y_true, score in [(0, 40), (0, 42), (1, 41), (1, 43)]:
    ...     metric.update(y_true, score)
    >>> metric
    HistogramROCAUC: 75.00%
    """

    def __init__(self, bins: int = 2048, pos_val: Hashable = True) -> None:
        if bins < 16:
            raise ValueError("bins must be at least 16")
        self.bins, self.pos_val = bins, pos_val
        self._histogram = Histograms.stacked([])
        self._pending: dict[tuple[float, bool], float] = defaultdict(float)
        self._largest_weight = 0.0

    def update(self, y_true: Hashable, y_pred: Score, w: float = 1) -> None:
        """`y_pred` is a score, or probabilities by class. `w` is its sample weight."""
        score = y_pred.get(self.pos_val, 0.0) if isinstance(y_pred, Mapping) else y_pred
        if not math.isfinite(score):
            raise ValueError(f"a score must be a finite number, not {score}")
        if not math.isfinite(w):
            raise ValueError(f"a weight must be a finite number, not {w}")
        self._pending[float(score), bool(y_true == self.pos_val)] += w
        self._largest_weight = max(self._largest_weight, abs(w))
        if len(self._pending) >= _PENDING_AT_MOST:
            self._settle()

    def revert(self, y_true: Hashable, y_pred: Score, w: float = 1) -> None:
        self.update(y_true, y_pred, -w)

    def get(self) -> float:
        return float(self._ranking().auc[0])

    @property
    def error_bound(self) -> float:
        return float(self._ranking().error_bound[0])

    @property
    def requires_labels(self) -> bool:
        return False

    @property
    def works_with_weights(self) -> bool:
        return True

    def works_with(self, model: base.Estimator) -> bool:
        return isinstance(model, base.Classifier | base.AnomalyDetector | base.AnomalyFilter)

    def _ranking(self) -> Ranking:
        self._settle()
        return Ranking(self._histogram, 1)

    def _settle(self) -> None:
        # Reverted scores leave first, so that they never crowd the bins into a coarser level.
        for sign in (-1, 1):
            if changes := sorted((*key, w) for key, w in self._pending.items() if sign * w > 0):
                scores, positive, weights = map(np.array, zip(*changes, strict=True))
                zeros = np.zeros(len(scores), np.int16)
                more = Histograms(
                    zeros, zeros, scores, scores, weights * ~positive, weights * positive
                )
                self._histogram = self._without_residue(
                    Histograms.merged([self._histogram, more], self.bins)
                )
        self._pending.clear()

    def _without_residue(self, bins: Histograms) -> Histograms:
        """Adding and reverting fractions leaves rounding errors, which would pass for cases."""
        smallest = _ROUNDING * self._largest_weight
        negatives, positives = (
            np.where(abs(w) > smallest, w, 0) for w in (bins.negatives, bins.positives)
        )
        bins = replace(bins, negatives=negatives, positives=positives)
        return bins.where((negatives != 0) | (positives != 0) | (bins.low != bins.high))
