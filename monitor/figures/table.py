"""The values of all metrics in one window, for all its segments, computed when first read."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, Generic, Self

import numpy as np

from monitor.counts.summaries.confusion import CONFUSION
from monitor.counts.summaries.losses import losses_name, totals_of
from monitor.counts.summaries.ranks import Ranks
from monitor.counts.summaries.scores import histogram_name
from monitor.counts.summaries.weighting import Weighting
from monitor.stats.arrays import Floats, sums_at
from monitor.stats.calibration import calibration_error
from monitor.stats.cells import Cells
from monitor.stats.histogram import Histograms
from monitor.stats.intervals import wilson_bounds
from monitor.stats.metrics.counts import ClassCounts, Figure, ModelCounts, against_rest
from monitor.stats.metrics.declarations import (
    CALIBRATION_METRICS,
    CLASS_ESTIMATES,
    CLASS_METRICS,
    MODEL_ESTIMATES,
    MODEL_METRICS,
    TOP_K_METRIC,
    Bounds,
    Counts,
    Metric,
)
from monitor.stats.metrics.river_matrix import RiverMatrix
from monitor.stats.ranking import Ranking


class MetricColumn(Generic[Counts]):
    """One metric, with a row for each segment. Undefined is NaN in arrays, and None in lists."""

    def __init__(
        self, metric: Metric[Counts], counts: Counts, river: RiverMatrix | None = None
    ) -> None:
        self.metric: Metric[Counts] = metric
        self._counts: Counts = counts
        is_defined = metric.is_count | (metric.cases(counts) > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.array: Floats = np.where(is_defined, metric.formula(counts), np.nan)
        if river and metric.river and not np.isnan(self.array[0]):
            self.array[0] = metric.river(river)

    @cached_property
    def cases(self) -> Floats:
        """The labeled rows in its denominator."""
        return self.metric.cases(self._counts.rows or self._counts)

    @cached_property
    def bounds(self) -> Bounds:
        """Of the 95% interval."""
        if self.metric.interval is None:
            return np.full(len(self.array), np.nan), np.full(len(self.array), np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.metric.interval(self._counts)

    @cached_property
    def values(self) -> list[float | None]:
        return [value if value == value else None for value in self.array.tolist()]

    @cached_property
    def intervals(self) -> list[list[float] | None]:
        pairs = np.stack(self.bounds, axis=1).tolist()
        return [pair if pair[0] == pair[0] else None for pair in pairs]


class MetricTable(ABC):
    def __init__(self, segments: int, classes: int, beta: float | None, uses_river: bool) -> None:
        self.segments, self.classes = segments, classes
        self._beta, self._uses_river = beta, uses_river
        self._tags: Sequence[MetricTable] = ()
        self._histograms: dict[int, Histograms] = {}
        self._classes: dict[tuple[int, str | None], ClassCounts] = {}
        self._columns: dict[tuple[str, int | None, str | None], MetricColumn[Any]] = {}

    @property
    @abstractmethod
    def cells(self) -> Cells: ...

    @property
    @abstractmethod
    def model_counts(self) -> ModelCounts: ...

    @abstractmethod
    def histograms(self, class_id: int, feature: str | None = None) -> Histograms:
        """Of all segments, in the same units as the counts."""

    def reason(self, segment: int) -> str | None:
        """Why some of a segment's figures are unknown, if they are."""
        return None

    def column(
        self, name: str, class_id: int | None = None, feature: str | None = None
    ) -> MetricColumn[Any]:
        """Of one class, or without it of all. With `feature`, that stands in for the score."""
        key = name, class_id, feature
        if self._tags and class_id is None and name in MODEL_METRICS and name != "accuracy":
            return self._over_tags(name)
        if (column := self._columns.get(key)) is None:
            if class_id is None:
                metric: Metric[Any] = MODEL_ESTIMATES[name]
                counts: Any = self.model_counts
            else:
                metric = CLASS_METRICS.get(name) or CLASS_ESTIMATES[name]
                counts = self.class_counts(class_id, feature)
            river = self._river(class_id) if self._uses_river and metric.river else None
            column = self._columns[key] = MetricColumn(metric, counts, river)
        return column

    def with_tags(self, tags: Sequence["MetricTable"]) -> Self:
        """This table is of exact matches. Averages are then over the tags."""
        table = copy(self)
        table._tags, table._columns = tags, {}
        return table

    def _over_tags(self, name: str) -> MetricColumn[Any]:
        if (key := (name, None, None)) not in self._columns:
            metric, cases = MODEL_METRICS[name], self.column("accuracy").cases
            by_tag = np.stack([each.model_counts.by_class[:, 1] for each in self._tags], axis=1)
            with np.errstate(divide="ignore", invalid="ignore"):
                values = metric.formula(ModelCounts(by_tag))
            is_known = metric.is_average & ~np.isnan(by_tag).any(axis=(1, 2))
            figure = Figure(np.where(is_known, values, np.nan), cases)
            of_figure: Any = replace(metric, river=None, is_count=True)
            self._columns[key] = MetricColumn(
                replace(of_figure, formula=attrgetter("values"), cases=attrgetter("cases")), figure
            )
        return self._columns[key]

    def drop_columns(self) -> None:
        """Frees their memory. They are computed again if they are read."""
        self._columns = {}

    def class_counts(self, class_id: int, feature: str | None = None) -> ClassCounts:
        if (class_id, feature) not in self._classes:
            table, counts = weakref.proxy(self), self.model_counts  # a cycle would outlive its use
            rows = counts.rows and counts.rows.of_class(class_id)
            if rows:
                rows = replace(rows, rank=partial(_without_scores, rows.cells))
            self._classes[class_id, feature] = counts.of_class(
                class_id,
                beta=self._beta,
                rank=lambda: Ranking(table.histograms(class_id, feature), table.segments),
                rows=rows,
            )
        return self._classes[class_id, feature]

    @cached_property
    def events(self) -> list[int]:
        """The labeled rows."""
        events: list[int] = (self.model_counts.rows or self.model_counts).total.astype(int).tolist()
        return events

    def outcomes(self, class_id: int, segment: int) -> list[Any]:
        """tp, fp, fn and tn: whole numbers, unless they are weighted or estimated."""
        counts = self.model_counts.by_class[segment, class_id].astype(self.cells.counts.dtype)
        return list(counts.tolist())

    def matrix(self, segment: int) -> list[list[Any]]:
        """Rows are labels, and columns predicted classes."""
        return list(self.cells.matrix(segment, self.classes).tolist())

    def histogram(self, class_id: int, segment: int) -> Histograms:
        if class_id not in self._histograms:
            self._histograms[class_id] = self.histograms(class_id)
        return self._histograms[class_id].of_segment(segment)

    def _river(self, class_id: int | None) -> RiverMatrix:
        if class_id is None:
            return self._river_of_all_classes
        tp, fp, fn, tn = self.model_counts.by_class[0, class_id].tolist()
        return RiverMatrix.against_rest(tp, fp, fn, tn, self._beta)

    @cached_property
    def _river_of_all_classes(self) -> RiverMatrix:
        return RiverMatrix(entry[1:] for entry in self.cells.entries(self.classes))


class LabeledTable(MetricTable):
    """river computes the rates of a whole model. Segments are computed as arrays."""

    def __init__(
        self,
        summary: Callable[[str], Any],
        segments: int,
        classes: int,
        beta: float | None,
        weighting: Weighting,
        is_whole_model: bool,
    ) -> None:
        """`summary` gives the window's merged summary of a name."""
        super().__init__(segments, classes, beta, uses_river=is_whole_model)
        self.summary, self.weighting = summary, weighting

    @cached_property
    def cells(self) -> Cells:
        return self.weighting.applied_to_cells(self.summary(CONFUSION.name))

    @cached_property
    def model_counts(self) -> ModelCounts:
        cells, shape = self.summary(CONFUSION.name), (self.segments, self.classes)
        rows = ModelCounts(against_rest(cells.keys, cells.counts, *shape))
        if not self.weighting.weight:
            return rows
        weights, squares = (
            against_rest(cells.keys, each, *shape) * (rows.by_class > 0)
            for each in self.weighting.totals(cells.counts, cells.sums)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            scales = np.where(squares > 0, squares / weights, np.nan)
        # An empty cell has the scale of the other with its prediction, or else the largest.
        scales = np.where(np.isnan(scales), scales[:, :, [1, 0, 3, 2]], scales)
        largest = np.nan_to_num(np.fmax.reduce(scales, axis=2, keepdims=True), nan=1)
        return ModelCounts(weights, np.where(np.isnan(scales), largest, scales), rows=rows)

    def histograms(self, class_id: int, feature: str | None = None) -> Histograms:
        return self.weighting.applied(self.summary(histogram_name(class_id, feature)))

    def column(
        self, name: str, class_id: int | None = None, feature: str | None = None
    ) -> MetricColumn[Any]:
        if class_id is None or name not in CALIBRATION_METRICS:
            return super().column(name, class_id, feature)
        if (key := (name, class_id, None)) not in self._columns:
            self._columns[key] = MetricColumn(
                CALIBRATION_METRICS[name], self._calibration(name, class_id)
            )
        return self._columns[key]

    def top_k(self, k: int) -> MetricColumn[Any]:
        if (key := (TOP_K_METRIC.name, k, None)) not in self._columns:
            ranks: Cells = self.summary(Ranks.name)
            segment, rank = np.divmod(ranks.keys, self.classes)
            weights, squares = self.weighting.totals(ranks.counts, ranks.sums)
            hits, total, squares, rows = (
                sums_at(segment, each, self.segments)
                for each in (weights * (rank < k), weights, squares, ranks.counts)
            )
            with np.errstate(invalid="ignore", divide="ignore"):
                bounds = wilson_bounds(hits * total / squares, total**2 / squares)
                self._columns[key] = MetricColumn(TOP_K_METRIC, Figure(hits / total, rows, bounds))
        return self._columns[key]

    def _calibration(self, name: str, class_id: int) -> Figure:
        sums = totals_of(
            self.summary(losses_name(class_id)), class_id, self.weighting, self.segments
        )
        rows = np.nan_to_num(sums["rows"])
        if name == "calibration_error":
            return Figure(calibration_error(self.histograms(class_id), self.segments), rows)
        with np.errstate(invalid="ignore", divide="ignore"):
            figures = {
                "brier": sums["squared errors"] / sums["weight"],
                "log_loss": sums["log losses"] / sums["weight"],
                "observed_positives": sums["positives"],
                "implied_positives": sums["scores"],
            }
        return Figure(figures[name], rows)


def _without_scores(cells: Floats) -> Ranking:
    """One bin for each segment, which is enough to count the positives and the negatives."""
    tp, fp, fn, tn = cells.T
    segment, zero = np.arange(len(cells)), np.zeros(len(cells))
    return Ranking(Histograms(segment, 0 * segment, zero, zero, fp + tn, tp + fn), len(cells))
