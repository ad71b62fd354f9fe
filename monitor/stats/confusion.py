"""river's confusion matrix and the rates that river computes from it.

Classes are numbers from 0; in a binary model 1 is the positive one. river answers 0.0 where a
rate is undefined, so callers go through `stats.metrics`, which checks the denominator first.
"""

import math
from functools import cached_property
from typing import Self

from river import metrics


class Confusion:
    """The counts of one model or segment, in all its classes."""

    def __init__(self, classes: int) -> None:
        self.classes = classes
        self._matrix = metrics.ConfusionMatrix()
        self._against_rest: dict[int, OneAgainstRest] = {}

    def add(self, actual: int, predicted: int, count: int) -> None:
        self._against_rest.clear()
        if count > 0:
            self._matrix.update(actual, predicted, w=count)
        elif count < 0:
            self._matrix.revert(actual, predicted, w=-count)

    def copy(self) -> Self:
        twin = type(self)(self.classes)
        for actual, row in self._matrix.data.items():
            for predicted, count in row.items():
                twin._matrix.update(actual, predicted, count)
        return twin

    # Reads use `get`: indexing river's defaultdicts would write to a shared snapshot.
    def count(self, actual: int, predicted: int) -> int:
        row = self._matrix.data.get(actual)
        return int(row.get(predicted, 0)) if row else 0

    def actual(self, label: int) -> int:
        return int(self._matrix.sum_row.get(label, 0))

    def predicted(self, label: int) -> int:
        return int(self._matrix.sum_col.get(label, 0))

    @property
    def events(self) -> int:
        return int(self._matrix.total_weight)

    @property
    def correct(self) -> int:
        return sum(self.count(label, label) for label in range(self.classes))

    def rows(self) -> list[list[int]]:
        labels = range(self.classes)
        return [[self.count(actual, predicted) for predicted in labels] for actual in labels]

    def against_rest(self, label: int) -> "OneAgainstRest":
        if label not in self._against_rest:
            tp = self.count(label, label)
            fp, fn = self.predicted(label) - tp, self.actual(label) - tp
            self._against_rest[label] = OneAgainstRest(tp, fp, fn, self.events - tp - fp - fn)
        return self._against_rest[label]

    def accuracy(self) -> float:
        return float(metrics.Accuracy(cm=self._matrix).get())

    def kappa(self) -> float | None:
        if self._chance_agreements() == self.events**2:
            return None
        return float(metrics.CohenKappa(cm=self.copy()._matrix).get())

    def mcc(self) -> float | None:
        labels, square = range(self.classes), self.events**2
        spread = square - sum(self.actual(label) ** 2 for label in labels)
        spread *= square - sum(self.predicted(label) ** 2 for label in labels)
        if not spread:
            return None
        if self.classes == 2:
            return self.against_rest(1).mcc()
        # river's MCC is binary only; this is Gorodkin's form for more classes.
        return (self.correct * self.events - self._chance_agreements()) / math.sqrt(spread)

    def _chance_agreements(self) -> int:
        return sum(self.actual(label) * self.predicted(label) for label in range(self.classes))


class OneAgainstRest:
    """One class's view. river's own `true_negatives` is not this for three classes or more."""

    def __init__(self, tp: int, fp: int, fn: int, tn: int) -> None:
        self.counts = (tp, fp, fn, tn)

    @cached_property
    def _matrix(self) -> metrics.ConfusionMatrix:
        return _two_by_two(*self.counts)

    @cached_property
    def _opposite(self) -> metrics.ConfusionMatrix:
        tp, fp, fn, tn = self.counts
        return _two_by_two(fn, tn, tp, fp)

    def precision(self) -> float:
        return float(metrics.Precision(cm=self._matrix).get())

    def recall(self) -> float:
        return float(metrics.Recall(cm=self._matrix).get())

    def specificity(self) -> float:
        return float(metrics.Recall(cm=self._matrix, pos_val=False).get())

    def error_rate(self, positive: bool) -> float:
        """The recall of the opposite answers: `1 - recall` turns 0.3 into 0.30000000000000004."""
        return float(metrics.Recall(cm=self._opposite, pos_val=positive).get())

    def fbeta(self, beta: float) -> float:
        return float(metrics.FBeta(beta, cm=self._matrix).get())

    def mcc(self) -> float:
        return float(metrics.MCC(cm=self._matrix).get())


def _two_by_two(tp: int, fp: int, fn: int, tn: int) -> metrics.ConfusionMatrix:
    matrix = metrics.ConfusionMatrix()
    matrix.update(True, True, w=tp)
    matrix.update(False, True, w=fp)
    matrix.update(True, False, w=fn)
    matrix.update(False, False, w=tn)
    return matrix
