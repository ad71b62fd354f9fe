"""Divides an audit among strata so that the intervals of recall and precision narrow most.

Most of it goes by Neyman's allocation, for a weighted sum of their variances. The rest is spread
evenly, so that a stratum whose chance of an error was guessed too low is still seen.

Of 1,000 passed and 100 flagged cases, the flagged ones are likelier to be chosen:

>>> cases, none = np.array([1000.0, 100]), np.zeros(2)
>>> strata = Strata(np.array([0, 1]), cases, none, cases, np.array([0.98, 0.6]), 2, [1])
>>> strata.allocation(100).round().tolist()
[84.0, 16.0]

Reference:
    Neyman (1934). On the two different aspects of the representative method. Journal of the Royal
    Statistical Society 97(4), 558-625.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.metrics.counts import ClassCounts

EVEN_SHARE = 0.2

_PRECISION_COUNTS = 0.25  # against recall, whose interval is the harder one to narrow
_EVEN_IN_A_CLASS = 100  # labels
_TINY = 1e-9


@dataclass(frozen=True)
class Strata:
    """A stratum is the cases of one predicted class with about the same score."""

    predicted: Ints
    cases: Floats
    labeled: Floats  # those that are a sample of it already
    open: Floats  # those that can be chosen
    right: Floats  # the chance that a prediction is, which is neither 0 nor 1
    classes: int
    reported: list[int]  # the classes whose figures matter

    def allocation(self, size: int) -> Floats:
        """The expected number of each stratum's cases in an audit of this size."""
        if size >= self.open.sum():
            return self.open
        wanted = self.cases * np.sqrt(self.right * (1 - self.right) * self._influence)
        wanted = wanted / wanted.sum() + _TINY
        even = EVEN_SHARE * self.even(size)

        def chosen(scale: float) -> Floats:
            return np.asarray(np.minimum(even + (scale * wanted - self.labeled).clip(0), self.open))

        low, high = 0.0, float((self.cases / wanted).max())
        for _ in range(100):
            middle = (low + high) / 2
            low, high = (middle, high) if chosen(middle).sum() < size else (low, middle)
        return self._levelled(chosen(high))

    def _levelled(self, chosen: Floats) -> Floats:
        """The estimate pools neighbouring strata until they have enough labels, and takes a pool's
        labels as an even sample. So the fewer a class gets, the more evenly they must be spread."""
        labels, cases = (sums_at(self.predicted, n)[self.predicted] for n in (chosen, self.open))
        share = np.minimum(_EVEN_IN_A_CLASS / np.maximum(labels, _TINY), 1)
        return np.asarray(chosen + share * (self.open * labels / np.maximum(cases, 1) - chosen))

    def even(self, size: int) -> Floats:
        return np.asarray(self.open * min(size / max(self.open.sum(), 1), 1))

    def counts(self, chosen: Floats) -> ClassCounts:
        """A row for each reported class: what its estimate should be with these labels."""
        stand_for = self.cases / np.maximum(self.labeled + chosen, _TINY)
        unknown = self._by_class(self.right * (1 - self.right) * (stand_for - 1).clip(0))
        cells = self._cells
        variances = np.column_stack([unknown, unknown, *[unknown @ self._true_class] * 2])
        scales = (variances / np.maximum(cells, _TINY))[self.reported]
        return ClassCounts(cells[self.reported], scales=np.ones_like(scales), imputed_scales=scales)

    def _by_class(self, per_case: Floats | float) -> Floats:
        return sums_at(self.predicted, self.cases * per_case, self.classes)

    @cached_property
    def _true_class(self) -> Floats:
        """By predicted class and label: its share of the errors, taken to be that of the cases."""
        others = (self._by_class(1.0) + _TINY) * (1 - np.eye(self.classes))
        return np.asarray(others / others.sum(axis=1, keepdims=True))

    @cached_property
    def _cells(self) -> Floats:
        """By class: the expected tp, fp, fn and tn."""
        tp, fp = self._by_class(self.right), self._by_class(1 - self.right)
        fn = fp @ self._true_class
        return np.column_stack([tp, fp, fn, (self.cases.sum() - tp - fp - fn).clip(0)])

    @cached_property
    def _influence(self) -> Floats:
        """By stratum: the sum of the squares of what one more error does to each rate."""
        tp, fp, fn, _ = self._cells.T + _TINY
        is_reported = np.isin(np.arange(self.classes), self.reported)
        of_own = is_reported * ((fn / (tp + fn) ** 2) ** 2 + _PRECISION_COUNTS / (tp + fp) ** 2)
        of_others = self._true_class @ (is_reported * (tp / (tp + fn) ** 2) ** 2)
        return np.asarray((of_own + of_others)[self.predicted] + _TINY**2)
