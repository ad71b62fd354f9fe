"""Computes the differences between two models, or two versions, that see different cases."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monitor.figures.comparisons.paired import SAME_SHARE
from monitor.figures.comparisons.timing import LabeledByPeriod, Timing
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.selection import Selection, on_common_basis
from monitor.figures.table import MetricColumn, MetricTable
from monitor.stats import differences
from monitor.stats.arrays import Floats, Ints
from monitor.stats.contrasts import effective_cases
from monitor.stats.curves import Curves
from monitor.stats.differences import Difference
from monitor.stats.intervals import Z_95
from monitor.times import NEVER

_SAME_DAYS = 0.2  # two sides that are less far apart in time ran side by side

TableRows = tuple[MetricTable, Ints]  # a table, and some of its segments


@dataclass(frozen=True)
class Unpaired:
    """Compares the figures that each side shows by itself."""

    selections: list[Selection]  # the champion, and the challenger
    by_period: dict[str | None, LabeledByPeriod]  # of the model, and of each tag
    segments: list[int]  # of the sides, in those
    until: int = NEVER  # the end of their range

    @cached_property
    def sides(self) -> list[Selection]:
        """Puts both on one basis, since a young version has had less time for its labels."""
        return on_common_basis(self.selections)

    @cached_property
    def timing(self) -> Timing:
        cases = [side.events for side in self.selections]
        return self.by_period[None].timing(self.segments, cases, self.until)

    @property
    def is_side_by_side(self) -> bool:
        return self.timing.apart < _SAME_DAYS

    @cached_property
    def withheld(self) -> str | None:
        """Why there can be no verdict, if the labels mislead and there is no estimate."""
        for side in (side for side in self.sides if side.events):
            estimate = side.view().estimate
            is_late = isinstance(estimate, EstimatedTable) and estimate.is_late
            if side.basis.lacks_estimate:
                return side.basis.reason
            if side.basis.reason and is_late and not self.is_side_by_side:
                return f"the later one has had less time for its labels, and {side.basis.reason}"
        return None

    def difference(self, metric: str, class_name: str | None) -> Difference:
        tables = [(side.table(class_name), np.array([side.segment_id])) for side in self.sides]
        return self.between(tables, metric, class_name)

    def between(self, tables: list[TableRows], metric: str, class_name: str | None) -> Difference:
        """Compares segments of two tables whose cases are among those of the sides."""
        name, class_id = metric.removesuffix("_at_same_share"), self.sides[0].class_id(class_name)
        one, other = (_rates(table.column(name, class_id), at) for table, at in tables)
        by_period = self.by_period.get(class_name) or self.by_period[None]
        excess = self.timing.apart**2 * self.timing.spells * by_period.excess(name, class_id)
        if metric == "roc_auc":
            return self._auc(class_name, excess)
        if metric == SAME_SHARE:
            other = self._recall_at_same_share(class_name), other[1]
        return differences.unpaired_rate(one, other, excess)

    def _auc(self, class_name: str | None, excess: float) -> Difference:
        values, variance, sizes = [], np.zeros(1), []
        for side in self.sides:
            at, column = [side.segment_id], side.column("roc_auc", class_name)
            ranking = side.view(class_name).table.class_counts(1).ranking
            values.append(column.array[at])
            sizes += [ranking.effective_positives[at], ranking.effective_negatives[at]]
            width = (column.bounds[1] - column.bounds[0]) / (2 * Z_95)
            variance += (ranking.variance if side.basis.has_labeled_rates else width**2)[at]
        variance += differences.variance_of_rate(np.mean(values, axis=0), excess)
        return differences.normal(values[0], values[1], variance, np.min(sizes, axis=0))

    def _recall_at_same_share(self, class_name: str | None) -> Floats:
        one, other = self.sides
        if other.basis.lacks_estimate:
            return np.array([np.nan])
        tp, fp, fn, tn = one.table(class_name).model_counts.by_class[one.segment_id, 1]
        curves = Curves.of(other.table(class_name).histogram(1, other.segment_id))
        if not (curves.positives and tp + fp + fn + tn > 0):
            return np.array([np.nan])
        flagged = (tp + fp) / (tp + fp + fn + tn) * (curves.positives + curves.negatives)
        caught = np.interp([flagged], [0, *curves.tp + curves.fp], [0, *curves.tp])
        return np.asarray(caught / curves.positives)


def _rates(column: MetricColumn[Any], at: Ints) -> tuple[Floats, Floats]:
    """Gives each rate, and the cases that it is worth."""
    return column.array[at], effective_cases(column.array, *column.bounds)[at]
