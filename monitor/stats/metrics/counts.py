"""Defines the counts that metrics are computed from. Every array has a row for each segment.

With weights or an estimate a count is less certain than so many cases would be. Its *scale* is its
variance over its value: 1 for plain cases, and 100 where each case stands for 100.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.intervals import scaled_wilson_bounds, wilson

if TYPE_CHECKING:
    from monitor.stats.late_misses import LateMisses
    from monitor.stats.ranking import Ranking

Terms = tuple[int, int, int, int]  # how often each of tp, fp, fn and tn is in a sum

_SAME_PREDICTION = [1, 0, 3, 2]  # for each of the four, the other one with its predicted class
_ERRORS = [1, 2]


@dataclass(frozen=True)
class ClassCounts:
    """Holds the confusion counts of one class against the rest."""

    cells: Floats  # the columns are tp, fp, fn and tn; NaN where they are unknown
    beta: float | None = None
    rank: Callable[[], Ranking] | None = None  # called only by metrics that need scores
    scales: Floats | None = None  # from weights
    imputed_scales: Floats | None = None  # from the estimate, on top of those
    upper_scales: Floats | None = None  # on top of both, but only toward more errors
    rows: ClassCounts | None = None  # the labeled rows, if the cells are something else
    late_misses: LateMisses | None = None  # of an estimate

    def sum_of(self, terms: Terms) -> Floats:
        """Only the cells that are in the sum are read, since the others may be unknown."""
        return np.asarray(sum(n * self.cells[..., at] for at, n in enumerate(terms) if n))

    @cached_property
    def ranking(self) -> Ranking:
        assert self.rank
        return self.rank()

    @property
    def effective_positives(self) -> Floats:
        """Of an estimate's scores. An audit that has found no miss may just have been lucky."""
        found = np.asarray(self.ranking.effective_positives, float)
        if self.scales is None or self.imputed_scales is None:
            return found
        scales = (self.scales + self.imputed_scales)[:, [0, 2]]
        counts = self.cells[:, [0, 2]] + scales
        return np.asarray(np.fmin(found, counts.sum(axis=1) ** 2 / (counts * scales).sum(axis=1)))

    def rate_bounds(self, hits: Terms, cases: Terms) -> tuple[Floats, Floats]:
        if self.scales is None:
            return wilson(self.sum_of(hits), self.sum_of(cases))
        side = np.where(hits, 1, -np.array(cases))  # 1 for a hit, -1 for a miss
        is_opposed = side * side[_SAME_PREDICTION] < 0

        def bounds(imputed: Floats | None) -> tuple[Floats, Floats]:
            scales = np.asarray(self.scales)
            if imputed is not None:  # what one cell gains, its partner loses
                scales = scales + imputed + imputed[:, _SAME_PREDICTION] * is_opposed
            sides = (_pooled(self.cells[:, side == s], scales[:, side == s]) for s in (1, -1))
            return scaled_wilson_bounds(*sides)

        lower, upper = bounds(self.imputed_scales)
        if self.upper_scales is None or self.imputed_scales is None or not self.upper_scales.any():
            return lower, upper
        # A cell that is right loses what its partner gains.
        variances = self.upper_scales * np.nan_to_num(self.cells)
        taken = variances[:, _SAME_PREDICTION] / np.fmax(self.cells, 1) * ~is_opposed
        wider = bounds(self.imputed_scales + self.upper_scales + taken)
        moves = (side - side[_SAME_PREDICTION])[_ERRORS]  # the rate, with more of each error
        return wider[0] if moves.min() < 0 else lower, wider[1] if moves.max() > 0 else upper


@dataclass(frozen=True)
class ModelCounts:
    """Holds the confusion counts of all classes: by segment, by class, then as `ClassCounts`."""

    by_class: Floats
    scales: Floats | None = None
    imputed_scales: Floats | None = None
    upper_scales: Floats | None = None
    rows: ModelCounts | None = None
    estimate: tuple[Floats, Floats] | None = None  # by segment: predictions, and completeness
    late_misses: list[LateMisses] | None = None  # by class
    without_few_unknown: Floats | None = None  # leaves out predictions too few to matter in a sum

    @property
    def summands(self) -> Floats:
        """The counts, as they go into sums over the classes."""
        return self.by_class if self.without_few_unknown is None else self.without_few_unknown

    @property
    def correct(self) -> Floats:
        return self.summands[:, :, 0]

    @cached_property
    def labeled(self) -> Floats:
        return self.correct + self.summands[:, :, 2]

    @cached_property
    def predicted(self) -> Floats:
        return self.correct + self.summands[:, :, 1]

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.predicted.sum(axis=1))

    def of_class(self, class_id: int, **more: Any) -> ClassCounts:
        scales = self._scales(lambda scale: scale[:, class_id])
        late = self.late_misses[class_id] if self.late_misses else None
        return ClassCounts(self.by_class[:, class_id], **scales, late_misses=late, **more)

    def right_and_wrong(self) -> ClassCounts:
        """As the tp and fp of one class."""
        by_outcome = self.summands.swapaxes(1, 2)
        scales = self._scales(lambda scale: _pooled(by_outcome, scale.swapaxes(1, 2))[1])
        return ClassCounts(by_outcome.sum(axis=2), **scales)

    def _scales(self, reduced: Callable[[Floats], Floats]) -> dict[str, Any]:
        found = {name: getattr(self, name) for name in ("scales", "imputed_scales", "upper_scales")}
        return {name: reduced(scale) for name, scale in found.items() if scale is not None}


@dataclass(frozen=True)
class Figure:
    """Holds the values of a metric that does not follow from confusion counts."""

    values: Floats
    cases: Floats
    bounds: tuple[Floats, Floats] | None = None
    rows = None


def against_rest(keys: Ints, values: Floats | Ints, segments: int, classes: int) -> Floats:
    """Values by the keys of `Cells`, summed by segment and class into tp, fp, fn and tn."""
    rows, predicted = np.divmod(keys, classes)
    label = rows % classes

    def totals(slots: Ints, used: Any) -> Floats:
        sums = sums_at(slots, values * used, segments * classes)
        return sums.reshape(segments, classes)

    tp, fn = totals(rows, label == predicted), totals(rows, label != predicted)
    fp = totals(rows - label + predicted, label != predicted)
    total = (tp + fn).sum(axis=1, keepdims=True)
    tn = total - tp - fp - fn
    return np.stack([tp, fp, fn, np.where(tn > 1e-14 * total, tn, 0)], axis=2)  # past rounding


def _pooled(values: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """The sum over the last axis, and its scale. A sum of nothing has the largest of them."""
    total = values.sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return total, np.where(total > 0, (values * scales).sum(-1) / total, scales.max(-1))
