"""Derives curves, calibration and threshold advice from the scores of one class."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.figures.selection import ModelWindows, Selection
from monitor.figures.table import MetricColumn
from monitor.figures.values import Json, values_of
from monitor.stats import advice
from monitor.stats.arrays import Floats
from monitor.stats.calibration import reliability
from monitor.stats.curves import Curves
from monitor.stats.histogram import Histograms
from monitor.stats.metrics.counts import ClassCounts
from monitor.stats.metrics.declarations import CLASS_METRICS

_RATES = ("precision", "recall", "specificity", "f1")


def has_given_threshold(model: ModelWindows) -> bool:
    """Whether the user set a threshold, though the rows say themselves what was predicted."""
    settings = model.configured
    is_set = "threshold" in settings.model_fields_set and not settings.classes
    return is_set and model.observed.has_field("prediction")


@dataclass(frozen=True)
class ScoreFigures:
    """Gives the figures of one class's scores, on the basis of their selection."""

    selection: Selection
    class_name: str

    @cached_property
    def bins(self) -> Histograms:
        selection, name = self.selection, self.class_name
        return selection.table(name).histogram(selection.classes[name], selection.segment_id)

    @cached_property
    def curves(self) -> Curves:
        return Curves.of(self.bins)

    def points(self) -> Json:
        """Gives the points of the ROC and precision-recall curves."""
        curves = self.curves
        tp, fp, positives, negatives = curves.tp, curves.fp, curves.positives, curves.negatives
        return {
            "threshold": curves.thresholds.tolist(),
            "tp": tp.tolist(),
            "fp": fp.tolist(),
            "recall": (tp / positives).tolist() if positives else None,
            "false_positive_rate": (fp / negatives).tolist() if negatives else None,
            "precision": (tp / (tp + fp)).clip(0, 1).tolist(),
        }

    def distribution(self) -> Json:
        """Reads the histogram from the curves, so that no estimated bin is negative."""
        return {
            "low": self.curves.thresholds[::-1].tolist(),
            "high": self.curves.highest[::-1].tolist(),
            "negatives": np.diff(self.curves.fp, prepend=0)[::-1].tolist(),
            "positives": np.diff(self.curves.tp, prepend=0)[::-1].tolist(),
        }

    @property
    def are_probabilities(self) -> bool:
        bins = self.bins.where(self.bins.negatives + self.bins.positives > 0)
        return bool(len(bins) and bins.low.min() >= 0 and bins.high.max() <= 1)

    def reliability(self) -> Json | None:
        """Gives the reliability diagram of probabilities, unless the labels may mislead."""
        basis, bins = self.selection.basis, self.bins
        may_mislead = basis.lacks_estimate or (basis.labeled_mark and not basis.is_estimated)
        if may_mislead or not self.are_probabilities:
            return None
        diagram = reliability(bins.where((bins.low >= 0) & (bins.high <= 1)))
        return {name: column.tolist() for name, column in diagram._asdict().items()}

    def threshold_advice(self) -> Json:
        """Gives each goal a threshold and what it would do, or None if no threshold reaches it."""
        curves, settings, prices = self.curves, self.selection.settings, self._prices
        recall, precision = settings.target_recall, settings.target_precision
        goals = {
            "target_recall": self._effect(advice.reaching_recall(curves, recall), target=recall),
            "target_precision": self._effect(
                advice.reaching_precision(curves, precision), target=precision
            ),
            "best_f1": self._effect(advice.best_f1(curves)),
        }
        if has_given_threshold(self.selection.model):
            given = advice.at_threshold(curves, settings.threshold_of(self.class_name))
            goals["given_threshold"] = self._effect(given)
        if settings.costs:
            goals["lowest_cost"] = self._effect(prices and advice.cheapest(curves, *prices))
        return goals

    def as_predicted(self) -> Json:
        """Gives the effect of the model's predictions, to compare the advice with."""
        selection, name, curves = self.selection, self.class_name, self.curves
        columns = (selection.column(m, name) for m in (*_RATES, "roc_auc", "average_precision"))
        counts = selection.table(name).outcomes(selection.classes[name], selection.segment_id)
        tp, fp, fn, tn = counts
        all_scored = math.isclose(curves.positives + curves.negatives, sum(counts), rel_tol=1e-9)
        costs = selection.settings.costs
        # A cost that is a field is kept with the scores.
        prices = self._prices if all_scored or not (costs and costs.fields) else None
        return values_of(columns, selection.segment_id) | {
            **{"tp": tp, "fp": fp, "fn": fn, "tn": tn},
            "cost": prices and advice.cost_of(curves, fn, fp, prices),
            "all_scored": all_scored,
        }

    def _effect(self, choice: advice.Choice | None, **more: float) -> Json | None:
        # No threshold is above the largest float.
        if choice is None or choice.threshold == math.inf or self.selection.basis.withheld:
            return None
        counts = ClassCounts(np.array([choice[1:]], float), scales=self._scales(choice.threshold))
        if self._prices:
            more["cost"] = advice.cost_of(self.curves, choice.fn, choice.fp, self._prices)
        rates = (MetricColumn(CLASS_METRICS[name], counts) for name in _RATES)
        return more | choice._asdict() | values_of(rates, 0)

    @cached_property
    def _prices(self) -> tuple[advice.Price, advice.Price] | None:
        """The prices of a miss and of a false flag are None if no row has a cost's field."""

        def price(cost: float | str, side: str, cumulative: Floats) -> advice.Price | None:
            if not isinstance(cost, str):
                return cost
            prices, cases = self.curves.prices[side], np.diff(cumulative, prepend=0)
            if not (known := ~np.isnan(prices) & (cases > 0)).any():
                return None
            mean = np.average(prices[known], weights=cases[known])
            return np.where(np.isnan(prices), mean, prices)

        if not (costs := self.selection.settings.costs):
            return None
        missed = price(costs.false_negative, "positive", self.curves.tp)
        flagged = price(costs.false_positive, "negative", self.curves.fp)
        return None if missed is None or flagged is None else (missed, flagged)

    def _scales(self, threshold: float) -> Floats | None:
        """Gives the scales of tp, fp, fn and tn, if the bins are weighted or estimated."""
        if "positive squares" not in (bins := self.bins).sums:
            return None
        scales = []
        for in_cell in (bins.low >= threshold, bins.low < threshold):
            for side, mass in ("positive", bins.positives), ("negative", bins.negatives):
                rows = in_cell if mass[in_cell].sum() > 0 else slice(None)
                total = mass[rows].sum()
                scales.append(bins.sums[f"{side} squares"][rows].sum() / total if total > 0 else 1)
        return np.array([scales])
