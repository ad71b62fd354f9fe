"""Gives what a window's predictions show without any label: their mix, and their drift."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from monitor.counts.summaries.confusion import CONFUSION
from monitor.counts.summaries.missing import missing_name
from monitor.counts.summaries.scores import histogram_name
from monitor.figures.table import LabeledTable, MetricColumn, clear_cached_properties
from monitor.stats.arrays import Floats, sums_at
from monitor.stats.cells import Cells
from monitor.stats.drift import TwoSamples
from monitor.stats.histogram import UNLIMITED, Histograms
from monitor.stats.metrics.counts import Figure
from monitor.stats.metrics.declarations import FEATURE_METRICS, PREDICTION_METRICS


class PredictionShares(NamedTuple):
    """Holds each segment's shares of predictions, and how many they rest on."""

    shares: Floats  # a column for each kind; NaN without rows
    rows: Floats
    size: Floats  # with weights, the effective sample size


@dataclass(frozen=True)
class Predictions:
    """Reads a period's predictions with a label and those without one together."""

    tables: Sequence[LabeledTable]

    @property
    def segments(self) -> int:
        return self.tables[0].segments

    @cached_property
    def by_class(self) -> PredictionShares:
        classes = self.tables[0].classes
        return self._shares(CONFUSION.name, classes**2, classes)

    def missing(self, feature: str) -> PredictionShares:
        """Gives the shares of predictions that have this feature, and that lack it."""
        return self._shares(missing_name(feature), 2, 2)

    def histograms(self, class_id: int, feature: str | None = None) -> Histograms:
        parts = [table.summary(histogram_name(class_id, feature)) for table in self.tables]
        bins = parts[0] if len(parts) == 1 else Histograms.merged(parts, UNLIMITED)
        return self.tables[0].weighting.applied(bins)

    def _shares(self, name: str, keys_in_a_segment: int, kinds: int) -> PredictionShares:
        cells = Cells.sum([table.summary(name) for table in self.tables])
        places = cells.keys // keys_in_a_segment * kinds + cells.keys % kinds
        rows, weights, squares = (
            sums_at(places, values, self.segments * kinds).reshape(-1, kinds).clip(0)
            for values in (cells.counts, *self.tables[0].weights(cells))
        )
        total = weights.sum(axis=1)
        with np.errstate(invalid="ignore"):
            size = np.nan_to_num(total**2 / squares.sum(axis=1))
            return PredictionShares(weights / total[:, None], rows.sum(axis=1), size)


class Reference(NamedTuple):
    """A reference is a period whose predictions are taken as normal."""

    since: int
    until: int
    predictions: Predictions
    has_incident: bool = False  # only if all of recent history has one


@dataclass
class PredictionTable:
    """Gives the metrics that need no label, comparing a window with its reference."""

    current: Predictions
    find_reference: Callable[[], Reference | None]
    features: Sequence[str]
    first_class: int  # under which the features' histograms are kept
    _columns: dict[Any, MetricColumn[Figure]] = field(default_factory=dict)

    @cached_property
    def reference(self) -> Reference | None:
        return self.find_reference()

    def samples(self, class_id: int, feature: str | None = None) -> TwoSamples:
        """Pairs the reference with this window, for a class's scores or for a feature."""
        key = self.first_class if feature else class_id, feature
        usual = self.reference and self.reference.predictions.histograms(*key)
        current = self.current.histograms(*key) if usual else Histograms.stacked([])
        return TwoSamples(usual or current, current, self.current.segments)

    def column(self, name: str, class_id: int, feature: str | None = None) -> MetricColumn[Figure]:
        """Without `feature`, a feature's metric is the highest of any."""
        key = name, self.first_class if name in FEATURE_METRICS else class_id, feature
        if key not in (columns := self._columns):
            for metric, figure in self._figures(*key).items():
                columns[metric, *key[1:]] = MetricColumn(PREDICTION_METRICS[metric], figure)
        return columns[key]

    def release(self) -> None:
        self._columns = {}
        clear_cached_properties(self)
        clear_cached_properties(self.current)

    def _figures(self, name: str, class_id: int, feature: str | None) -> dict[str, Figure]:
        """Computes a metric, and any other that comes with it."""
        shares, rows, _ = self.current.by_class
        if name == "predicted_rate":
            return {name: Figure(shares[:, class_id], rows)}
        if name in FEATURE_METRICS and not feature:
            by_feature = (
                self.column(name, class_id, feature_name).array for feature_name in self.features
            )
            return {name: Figure(np.fmax.reduce([np.nan * rows, *by_feature]), rows)}
        if name == "feature_missing_ratio" and feature:
            return {name: Figure(self.current.missing(feature).shares[:, 1], rows)}
        samples = self.samples(class_id, feature)
        if feature:
            return {name: Figure(samples.distance, rows)}
        figures = {"score_drift": samples.distance, "score_drift_error_bound": samples.error_bound}
        return {metric: Figure(values, rows) for metric, values in figures.items()}
