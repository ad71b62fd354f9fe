"""Puts a whole model's counts in river's confusion matrix, so that river computes its rates.

river answers 0.0 where a rate is undefined, so its answer counts only where a metric has cases.
"""

import math
from collections.abc import Hashable, Iterable
from types import ModuleType
from typing import Self


def river_metrics() -> ModuleType:
    """Imports them, which takes half a second since they load `scipy.stats`."""
    from river import metrics

    return metrics


class RiverMatrix:
    """Gives each rate of one confusion matrix through river's metric for it."""

    def __init__(
        self, cells: Iterable[tuple[Hashable, Hashable, float]], beta: float | None = None
    ) -> None:
        """Each cell is a label, a predicted class and a count."""
        metrics = river_metrics()
        self._cells, self._beta, self._metrics = list(cells), beta, metrics
        self._matrix = metrics.ConfusionMatrix()
        for label, predicted, count in self._cells:
            self._matrix.update(label, predicted, w=count)

    @classmethod
    def against_rest(cls, tp: float, fp: float, fn: float, tn: float, beta: float | None) -> Self:
        """river's own `true_negatives` is not this for three classes or more."""
        cells = (True, True, tp), (False, True, fp), (True, False, fn), (False, False, tn)
        return cls(cells, beta)

    def inverted(self) -> Self:
        """With the opposite answers: `1 - recall` would turn 0.3 into 0.30000000000000004."""
        return type(self)((label, not predicted, n) for label, predicted, n in self._cells)

    def precision(self) -> float:
        return float(self._metrics.Precision(cm=self._matrix).get())

    def recall(self, positive: bool = True) -> float:
        return float(self._metrics.Recall(cm=self._matrix, pos_val=positive).get())

    def fbeta(self, beta: float | None = None) -> float:
        beta = beta or self._beta
        return float(self._metrics.FBeta(beta, cm=self._matrix).get()) if beta else math.nan

    def accuracy(self) -> float:
        return float(self._metrics.Accuracy(cm=self._matrix).get())

    def kappa(self) -> float:
        classes = {name for *pair, count in self._cells if count > 0 for name in pair}
        return (
            float(self._metrics.CohenKappa(cm=self._matrix).get()) if len(classes) > 1 else math.nan
        )
