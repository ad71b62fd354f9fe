"""Threshold advice as plain data."""

import math

import numpy as np

from monitor.config.monitoring import ModelSettings
from monitor.figures.table import MetricColumn
from monitor.outputs.estimates import Basis
from monitor.outputs.values import Json, values_of
from monitor.stats import advice
from monitor.stats.arrays import Floats
from monitor.stats.curves import Curves
from monitor.stats.histogram import Histograms
from monitor.stats.metrics.counts import ClassCounts
from monitor.stats.metrics.declarations import CLASS_METRICS


def advice_of(basis: Basis, class_id: int, segment: int, settings: ModelSettings) -> Json:
    """For each goal, a threshold and what it would do; None where no threshold reaches it."""
    bins = basis.table.histogram(class_id, segment)
    curves, recall, precision = Curves.of(bins), settings.target_recall, settings.target_precision
    prices = prices_of(curves, settings)

    def described(choice: advice.Choice | None, **more: float) -> Json | None:
        # Nothing is above the largest float.
        if choice is None or choice.threshold == math.inf or basis.withheld:
            return None
        cells = np.array([[choice.tp, choice.fp, choice.fn, choice.tn]], float)
        counts = ClassCounts(cells, scales=_scales(bins, choice.threshold))
        rates = (CLASS_METRICS[name] for name in ("precision", "recall", "specificity", "f1"))
        more |= {"cost": advice.cost_of(curves, choice.fn, choice.fp, prices)} if prices else {}
        return more | choice._asdict() | values_of((MetricColumn(r, counts) for r in rates), 0)

    found = {
        "target_recall": described(advice.reaching_recall(curves, recall), target=recall),
        "target_precision": described(
            advice.reaching_precision(curves, precision), target=precision
        ),
        "best_f1": described(advice.best_f1(curves)),
    }
    if settings.costs:
        found["lowest_cost"] = described(prices and advice.cheapest(curves, *prices))
    return found


def as_predicted(basis: Basis, class_id: int, segment: int, settings: ModelSettings) -> Json:
    """The model's own predictions, on the basis of the advice, so that the two can be compared."""
    table, curves = basis.table, Curves.of(basis.table.histogram(class_id, segment))
    rates = ("precision", "recall", "specificity", "f1", "roc_auc", "average_precision")
    found = values_of((table.column(name, class_id) for name in rates), segment)
    tp, fp, fn, tn = counts = table.outcomes(class_id, segment)
    scored = curves.positives + curves.negatives
    all_scored = math.isclose(scored, sum(counts), rel_tol=1e-9)
    # A cost that is a field is kept with the scores.
    is_priced = all_scored or not (settings.costs and settings.costs.fields)
    prices = prices_of(curves, settings) if is_priced else None
    cost = prices and advice.cost_of(curves, fn, fp, prices)
    return found | {"tp": tp, "fp": fp, "fn": fn, "tn": tn, "cost": cost, "all_scored": all_scored}


def prices_of(curves: Curves, settings: ModelSettings) -> tuple[advice.Price, advice.Price] | None:
    """Of a miss and of a false alarm. None without `costs`, or if no row has a cost's field."""

    def price(cost: float | str, side: str, cumulative: Floats) -> advice.Price | None:
        if not isinstance(cost, str):
            return cost
        prices, cases = curves.prices[side], np.diff(cumulative, prepend=0)
        known = ~np.isnan(prices) & (cases > 0)
        if not known.any():
            return None
        return np.where(np.isnan(prices), np.average(prices[known], weights=cases[known]), prices)

    if not settings.costs:
        return None
    missed = price(settings.costs.false_negative, "positive", curves.tp)
    flagged = price(settings.costs.false_positive, "negative", curves.fp)
    return None if missed is None or flagged is None else (missed, flagged)


def _scales(bins: Histograms, threshold: float) -> Floats | None:
    """Of tp, fp, fn and tn at this threshold, if the bins are weighted or estimated."""
    if "positive squares" not in bins.sums:
        return None
    scales = []
    for rows in (bins.low >= threshold, bins.low < threshold):
        for side, mass in ("positive", bins.positives), ("negative", bins.negatives):
            squares = bins.sums[f"{side} squares"]
            own = rows if mass[rows].sum() > 0 else slice(None)
            scales.append(squares[own].sum() / mass[own].sum() if mass[own].sum() > 0 else 1)
    return np.array([scales])
