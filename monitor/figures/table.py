"""Computes the metrics of one window, for all its segments, when they are first read."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Generic, Self

import numpy as np

from monitor.counts.summaries.confusion import CONFUSION
from monitor.counts.summaries.scores import histogram_name
from monitor.counts.summaries.weighting import Weighting
from monitor.counts.window import MergedSummaries
from monitor.figures.reason import Reason
from monitor.stats.arrays import Floats
from monitor.stats.cells import Cells
from monitor.stats.histogram import Histograms
from monitor.stats.metrics.counts import ClassCounts, Figure, ModelCounts, against_rest
from monitor.stats.metrics.declarations import (
    CALIBRATION,
    CLASS_ESTIMATES,
    METRICS,
    MODEL_ESTIMATES,
    MODEL_METRICS,
    RATES,
)
from monitor.stats.metrics.metric import Bounds, Metric, MetricInput, figure_metric
from monitor.stats.metrics.river_matrix import RiverMatrix
from monitor.stats.ranking import Ranking


class MetricColumn(Generic[MetricInput]):
    """Holds one metric for every segment. An undefined value is NaN in arrays and None in lists."""

    def __init__(
        self,
        metric: Metric[MetricInput],
        counts: MetricInput,
        river: RiverMatrix | None = None,
        argument: Any = None,
    ) -> None:
        """`river` holds the same counts, if they are a whole model's."""
        self.metric: Metric[MetricInput] = metric
        self._counts: MetricInput = counts
        self.argument = argument
        is_defined = metric.is_count | (metric.cases(counts) > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = metric.river(river) if river and metric.river else metric.formula(counts)
        self.array: Floats = np.where(is_defined, values, np.nan)

    @cached_property
    def cases(self) -> Floats:
        """Counts the labeled rows in the metric's denominator."""
        return self.metric.cases(self._counts.rows or self._counts)

    @cached_property
    def bounds(self) -> Bounds:
        """Gives the lower and the upper bounds of the 95% interval."""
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
    """Gives the metrics of one window on one basis, with a row for each segment."""

    def __init__(self, segments: int, classes: int, beta: float | None, uses_river: bool) -> None:
        self.segments, self.classes = segments, classes
        self._beta, self._uses_river = beta, uses_river
        self._tags: Sequence[MetricTable] = ()
        self._rates: Callable[[str, int | None], MetricColumn[Any]] | None = None
        self._histograms: dict[int, Histograms] = {}
        self._classes: dict[tuple[int, str | None], ClassCounts] = {}
        self._columns: dict[tuple[str, int | None, Any], MetricColumn[Any]] = {}

    @property
    @abstractmethod
    def cells(self) -> Cells: ...

    @property
    @abstractmethod
    def model_counts(self) -> ModelCounts: ...

    @abstractmethod
    def histograms(self, class_id: int, feature: str | None = None) -> Histograms:
        """Gives the histograms of all segments, in the same units as the counts."""

    def reason(self, segment: int) -> Reason | None:
        """Why some of a segment's figures are unknown, if they are."""
        return None

    def column(
        self, name: str, class_id: int | None = None, argument: Any = None
    ) -> MetricColumn[Any]:
        """Gives a metric of one class, or without a class id of all.

        `argument` is the value of the metric's parameter, or a feature to use as the score.
        """
        key = name, class_id, argument
        if (column := self._columns.get(key)) is None:
            column = self._columns[key] = self._computed(*key)
        return column

    def columns(
        self, metrics: Mapping[str, Metric[Any]], settings: object, class_id: int | None = None
    ) -> Iterator[MetricColumn[Any]]:
        """Gives the columns that a model with these settings has of these metrics."""
        for name, metric in metrics.items():
            for argument in metric.arguments(settings):
                yield self.column(name, class_id, argument)

    def with_tags(self, tags: Sequence["MetricTable"]) -> Self:
        """Takes this table as that of exact matches, and gives it averages over the tags."""
        table = copy(self)
        table._tags, table._columns = tags, {}
        return table

    def with_rates_of(self, other: "MetricTable | None", names: Container[str] = RATES) -> Self:
        """Keeps its counts and scores, and takes the other's rates, or leaves them undefined."""

        def rate(name: str, class_id: int | None) -> MetricColumn[Any]:
            column = other.column if other and name in names else self._undefined
            return column(name, class_id)

        table = copy(self)
        table._rates = rate
        table._columns, table._classes = {}, {}
        return table

    def _undefined(self, name: str, class_id: int | None) -> MetricColumn[Any]:
        metric, nothing = RATES[name], np.full(self.segments, np.nan)
        declared = figure_metric(
            name, metric.title, metric.help, bool(metric.interval), is_average=metric.is_average
        )
        return MetricColumn(declared, Figure(nothing, np.zeros(self.segments), (nothing, nothing)))

    def _computed(self, name: str, class_id: int | None, argument: Any) -> MetricColumn[Any]:
        if self._rates and name in RATES and argument is None:
            return self._rates(name, class_id)
        if name in CALIBRATION and not isinstance(self, LabeledTable):
            return self._undefined(name, class_id)
        metric: Metric[Any] = (
            CLASS_ESTIMATES.get(name) or MODEL_ESTIMATES.get(name) or METRICS[name]
        )
        if metric.read:
            keys = (key for key in (class_id, argument) if key is not None)
            with np.errstate(divide="ignore", invalid="ignore"):
                return MetricColumn(metric, metric.read(self, *keys), argument=argument)
        if self._tags and name in MODEL_METRICS and name != "accuracy":
            return self._over_tags(metric)
        counts = self._of_model() if class_id is None else self.class_counts(class_id, argument)
        river = self._river(class_id) if self._uses_river and metric.river else None
        return MetricColumn(metric, counts, river)

    def _of_model(self) -> ModelCounts:
        """Exact matches are unknown where some tag's errors are."""
        counts = self.model_counts
        if not (self._tags and counts.estimate):
            return counts
        unknown = 0 * np.sum([tag.model_counts.total for tag in self._tags], axis=0)  # 0 or NaN
        estimate = counts.estimate[0], counts.estimate[1] + unknown
        return replace(counts, by_class=counts.by_class + unknown[:, None, None], estimate=estimate)

    def _over_tags(self, metric: Metric[ModelCounts]) -> MetricColumn[Any]:
        """Only averages are defined over tags; MCC and the like are not."""
        by_tag = np.stack([tag.model_counts.by_class[:, 1] for tag in self._tags], axis=1)
        is_known = metric.is_average & ~np.isnan(by_tag).any(axis=(1, 2))
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.where(is_known, metric.formula(ModelCounts(by_tag)), np.nan)
        declared = figure_metric(
            metric.name, metric.title, metric.help, is_count=True, is_average=metric.is_average
        )
        return MetricColumn(declared, Figure(values, self.column("accuracy").cases))

    def release(self) -> None:
        """Frees all that it has computed, which is computed again if any thread reads it."""
        self._columns, self._classes, self._histograms = {}, {}, {}
        clear_cached_properties(self)

    def class_counts(self, class_id: int, feature: str | None = None) -> ClassCounts:
        if (found := self._classes.get((class_id, feature))) is None:
            table, counts = weakref.proxy(self), self.model_counts  # a cycle would outlive its use
            rows = counts.rows and counts.rows.of_class(class_id)
            if rows:
                rows = replace(rows, rank=partial(_without_scores, rows.cells))
            found = self._classes[class_id, feature] = counts.of_class(
                class_id,
                beta=self._beta,
                rank=lambda: Ranking(table.histograms(class_id, feature), table.segments),
                rows=rows,
            )
        return found

    @cached_property
    def events(self) -> list[int]:
        """Counts the labeled rows of each segment."""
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
        if (found := self._histograms.get(class_id)) is None:
            found = self._histograms[class_id] = self.histograms(class_id)
        return found.of_segment(segment)

    def _river(self, class_id: int | None) -> RiverMatrix:
        if class_id is None:
            return self._river_of_all_classes
        tp, fp, fn, tn = self.model_counts.by_class[0, class_id].tolist()
        return RiverMatrix.against_rest(tp, fp, fn, tn, self._beta)

    @cached_property
    def _river_of_all_classes(self) -> RiverMatrix:
        return RiverMatrix(entry[1:] for entry in self.cells.entries(self.classes))


class LabeledTable(MetricTable):
    """Gives the metrics of the labeled cases: by river for a whole model, else as arrays."""

    def __init__(
        self,
        summary: MergedSummaries,
        segments: int,
        classes: int,
        beta: float | None,
        weighting: Weighting,
        is_whole_model: bool,
    ) -> None:
        super().__init__(segments, classes, beta, uses_river=is_whole_model)
        self.summary, self.weighting = summary, weighting

    def release(self) -> None:
        super().release()
        self.summary.cache_clear()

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
            against_rest(cells.keys, sums, *shape) * (rows.by_class > 0)
            for sums in self.weights(cells)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            scales = np.where(squares > 0, squares / weights, np.nan)
        # An empty cell has the scale of the other with its prediction, or else the largest.
        scales = np.where(np.isnan(scales), scales[:, :, [1, 0, 3, 2]], scales)
        largest = np.nan_to_num(np.fmax.reduce(scales, axis=2, keepdims=True), nan=1)
        return ModelCounts(weights, np.where(np.isnan(scales), largest, scales), rows=rows)

    def histograms(self, class_id: int, feature: str | None = None) -> Histograms:
        return self.weighting.applied(self.summary(histogram_name(class_id, feature)))

    def weights(self, cells: Cells) -> tuple[Floats, Floats]:
        """Gives the sum of the weights in each cell, and the sum of their squares."""
        return self.weighting.totals(cells.counts, cells.sums)


def clear_cached_properties(owner: object) -> None:
    for name in list(vars(owner)):
        if isinstance(getattr(type(owner), name, None), cached_property):
            vars(owner).pop(name, None)


def _without_scores(cells: Floats) -> Ranking:
    """One bin for each segment, which is enough to count the positives and the negatives."""
    tp, fp, fn, tn = cells.T
    segment, zero = np.arange(len(cells)), np.zeros(len(cells))
    return Ranking(Histograms(segment, 0 * segment, zero, zero, fp + tn, tp + fn), len(cells))
