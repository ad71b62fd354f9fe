"""Declares every metric. Gauges, JSON, the report, alert rules and the tests all read these tables.

Nothing here imports river or SciPy, so that checking a config stays quick.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.intervals import auc_interval
from monitor.stats.metrics.calibration import CALIBRATION_METRICS
from monitor.stats.metrics.counts import ClassCounts, Figure, ModelCounts, Terms
from monitor.stats.metrics.metric import Bounds, Metric, Rate, figure_metric
from monitor.stats.metrics.top_k import TOP_K_ACCURACY

if TYPE_CHECKING:
    from monitor.stats.metrics.river_matrix import RiverMatrix

# These read a summary other than the confusion counts and the score histograms.
_OF_OTHER_SUMMARIES = (*CALIBRATION_METRICS, TOP_K_ACCURACY)

_TP, _FP, _FN, _TN = (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)
_FLAGGED, _POSITIVES, _NEGATIVES = (1, 1, 0, 0), (1, 0, 1, 0), (0, 1, 0, 1)
_ALL_BUT_TN = (1, 1, 1, 0)


def _rate(
    name: str,
    help: str,
    hits: Terms,
    cases: Terms,
    river: Callable[[RiverMatrix], float] | None = None,
) -> Metric[ClassCounts]:
    return Metric(
        name,
        name.replace("_", " ").capitalize(),
        help,
        lambda counts: counts.sum_of(hits) / counts.sum_of(cases),
        lambda counts: counts.sum_of(cases),
        lambda counts: counts.rate_bounds(hits, cases),
        river,
        rate=Rate(hits, cases),
    )


def _f_score(counts: ClassCounts, beta: float | None) -> Floats:
    square = (beta or np.nan) ** 2
    hits = (1 + square) * counts.sum_of(_TP)
    return hits / (hits + counts.sum_of(_FP) + square * counts.sum_of(_FN))


def _f1_interval(counts: ClassCounts) -> Bounds:
    """F1 is 2J / (1 + J) of the plain rate J = tp / (tp + fp + fn), so it takes J's interval."""
    low, high = counts.rate_bounds(_TP, _ALL_BUT_TN)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def _rarer_class(counts: ClassCounts) -> Floats:
    return np.minimum(counts.ranking.positives, counts.ranking.negatives)


def _auc_interval(counts: ClassCounts) -> Bounds:
    ranking, late = counts.ranking, counts.late_misses
    bounds = auc_interval(
        ranking.auc, ranking.variance, counts.effective_positives, ranking.effective_negatives
    )
    return late.widened(bounds, ranking, counts.cells) if late else bounds


# fmt: off
CLASS_METRICS: dict[str, Metric[ClassCounts]] = {metric.name: metric for metric in (
    _rate("precision", "Share of predicted positives that are positive.",
          _TP, _FLAGGED, lambda river: river.precision()),
    _rate("recall", "Share of actual positives that were caught.",
          _TP, _POSITIVES, lambda river: river.recall()),
    _rate("specificity", "Share of actual negatives that were let through.",
          _TN, _NEGATIVES, lambda river: river.recall(positive=False)),
    _rate("false_negative_rate", "Share of actual positives that were missed.",
          _FN, _POSITIVES, lambda river: river.inverted().recall()),
    _rate("false_positive_rate", "Share of actual negatives that were flagged.",
          _FP, _NEGATIVES, lambda river: river.inverted().recall(positive=False)),
    Metric("f1", "F1", "Harmonic mean of precision and recall.",
           lambda c: _f_score(c, 1), lambda c: c.sum_of(_ALL_BUT_TN), _f1_interval,
           lambda river: river.fbeta(1), rate=Rate((2, 0, 0, 0), (2, 1, 1, 0))),
    Metric("fbeta", "F-beta", "F score in which recall weighs beta times as much as precision.",
           lambda c: _f_score(c, c.beta), lambda c: c.sum_of(_ALL_BUT_TN),
           river=lambda river: river.fbeta(), setting="beta"),
    Metric("roc_auc", "ROC AUC", "Chance that a positive scores above a negative.",
           lambda c: c.ranking.auc, _rarer_class, _auc_interval),
    Metric("roc_auc_error_bound", "AUC error bound",
           "Most that binning can have moved the ROC AUC.",
           lambda c: c.ranking.error_bound, _rarer_class, is_detail=True),
    Metric("average_precision", "Average precision", "Area under the precision-recall curve.",
           lambda c: c.ranking.average_precision, lambda c: c.ranking.positives),
)}
# fmt: on


def _total(counts: ModelCounts) -> Floats:
    return counts.total


def _accuracy(counts: ModelCounts) -> Floats:
    return np.asarray(counts.correct.sum(axis=1) / counts.total)


def _beyond_chance(counts: ModelCounts) -> Floats:
    by_chance = (counts.labeled * counts.predicted).sum(axis=1)
    return np.asarray(counts.correct.sum(axis=1) * counts.total - by_chance)


def _unlike_pairs(first: Floats, second: Floats) -> Floats:
    """NaN in place of 0, which leaves MCC and kappa undefined."""
    pairs = (first * (second.sum(axis=1, keepdims=True) - second)).sum(axis=1)
    return np.where(pairs > 0, pairs, np.nan)


def _mcc(counts: ModelCounts) -> Floats:
    """Gorodkin's form, which holds for any number of classes."""
    labeled, predicted = counts.labeled, counts.predicted
    pairs = _unlike_pairs(labeled, labeled) * _unlike_pairs(predicted, predicted)
    return _beyond_chance(counts) / np.sqrt(pairs)


def _kappa(counts: ModelCounts) -> Floats:
    return _beyond_chance(counts) / _unlike_pairs(counts.labeled, counts.predicted)


def _mean(name: str, weighted: bool) -> Callable[[ModelCounts], Floats]:
    """The mean over the classes in which the metric is defined; NaN if it is unknown in one."""

    def formula(counts: ModelCounts) -> Floats:
        metric, by_class = CLASS_METRICS[name], ClassCounts(counts.by_class)
        values = metric.formula(by_class)
        weights = ~np.isnan(values) * (counts.labeled if weighted else 1.0)
        weights[np.isnan(metric.cases(by_class))] = np.nan
        return np.asarray(np.nansum(values * weights, axis=1) / weights.sum(axis=1))

    return formula


def _pooled(name: str) -> Callable[[ModelCounts], Floats]:
    return lambda counts: CLASS_METRICS[name].formula(ClassCounts(counts.summands.sum(axis=1)))


def _averages(name: str) -> list[Metric[ModelCounts]]:
    kinds = {
        "macro": ("mean over classes", _mean(name, weighted=False)),
        "weighted": ("mean over classes, weighted by their size", _mean(name, weighted=True)),
        "micro": ("of all classes or tags pooled", _pooled(name)),
    }
    return [
        Metric(
            f"{kind}_{name}",
            f"{kind.capitalize()} {name.replace('f1', 'F1')}",
            f"{name.capitalize()}, {how}.",
            formula,
            _total,
            is_average=True,
        )
        for kind, (how, formula) in kinds.items()
    ]


# fmt: off
MODEL_METRICS: dict[str, Metric[ModelCounts]] = {metric.name: metric for metric in (
    Metric("accuracy", "Accuracy", "Share of predictions that were right.", _accuracy, _total,
           lambda c: c.right_and_wrong().rate_bounds(_TP, _FLAGGED),
           lambda river: river.accuracy()),
    Metric("balanced_accuracy", "Balanced accuracy", "Mean recall of the classes that occurred.",
           _mean("recall", weighted=False), _total),
    Metric("mcc", "MCC", "Matthews correlation between predictions and labels.",
           _mcc, _total, lowest=-1),
    Metric("kappa", "Kappa", "Cohen's kappa: agreement with the labels beyond chance.",
           _kappa, _total, river=lambda river: river.kappa(), lowest=-1),
    *_averages("precision"), *_averages("recall"), *_averages("f1"),
)}
# fmt: on


def _count(name: str, what: str, terms: Terms) -> Metric[ClassCounts]:
    return Metric(
        name,
        name.upper(),
        f"{what}.",
        lambda counts: counts.sum_of(terms),
        lambda counts: counts.sum_of((1, 1, 1, 1)),
        highest=np.inf,
        is_count=True,
    )


def _predictions(counts: ModelCounts) -> Floats:
    return counts.estimate[0] if counts.estimate else (counts.rows or counts).total


def _completeness(counts: ModelCounts) -> Floats:
    return counts.estimate[1] if counts.estimate else np.where(counts.total > 0, 1.0, np.nan)


# An estimate has these counts, and every rate. It has no bound on the error of binning.
# fmt: off
CLASS_ESTIMATES: dict[str, Metric[ClassCounts]] = {metric.name: metric for metric in (
    _count("tp", "True positives", _TP), _count("fp", "False positives", _FP),
    _count("fn", "False negatives", _FN), _count("tn", "True negatives", _TN),
    *(metric for name, metric in CLASS_METRICS.items() if name != "roc_auc_error_bound"),
)}
MODEL_ESTIMATES: dict[str, Metric[ModelCounts]] = {metric.name: metric for metric in (
    Metric("predictions", "Predictions", "Predictions, labeled or not.",
           _predictions, _total, highest=np.inf, is_count=True),
    Metric("completeness", "Completeness", "Share of the expected misses that has been labeled.",
           _completeness, _total, is_count=True),
    *MODEL_METRICS.values(),
)}
# fmt: on


# fmt: off
# These describe the predictions made in a window, labeled or not.
SCORE_METRICS: dict[str, Metric[Figure]] = {metric.name: metric for metric in (
    figure_metric("predicted_rate", "Predicted rate",
                  "Share of all predictions that chose the class."),
    figure_metric("score_drift", "Score drift",
                  "Kolmogorov-Smirnov distance from the reference."),
    figure_metric("score_drift_error_bound", "Score drift error bound",
                  "Most that binning can have taken from the score drift."),
)}
FEATURE_METRICS: dict[str, Metric[Figure]] = {metric.name: metric for metric in (
    figure_metric("feature_drift", "Feature drift",
                  "Kolmogorov-Smirnov distance of an input from the reference."),
    figure_metric("feature_missing_ratio", "Missing",
                  "Share of all predictions that lack an input."),
)}
# fmt: on
TOP_K = TOP_K_ACCURACY.name
LABELED_CLASS_METRICS: dict[str, Metric[Any]] = CLASS_METRICS | {
    metric.name: metric for metric in _OF_OTHER_SUMMARIES if metric.by_class
}
LABELED_MODEL_METRICS: dict[str, Metric[Any]] = MODEL_METRICS | {
    metric.name: metric for metric in _OF_OTHER_SUMMARIES if not metric.by_class
}
PREDICTION_METRICS = SCORE_METRICS | FEATURE_METRICS
# Under their plain names these are the model's figures: labeled or estimated, as `Basis` says.
# Calibration has no estimate, so it is undefined on that basis.
CALIBRATION: dict[str, Metric[Any]] = {metric.name: metric for metric in CALIBRATION_METRICS}
CLASS_RATES = {n: metric for n, metric in CLASS_METRICS.items() if n in CLASS_ESTIMATES}
CLASS_RATES |= CALIBRATION
RATES: dict[str, Metric[Any]] = {**CLASS_RATES, **MODEL_METRICS}

# Before the name of a figure that is always on one basis, as a gauge and in rules.
LABELED, ESTIMATED, EXPECTED = "labeled_", "estimated_", "expected_"
_HELP_BEGINS = {
    LABELED: "Of the labeled cases alone: ",
    ESTIMATED: "Estimated for the predictions made in the window, once all are labeled: ",
    EXPECTED: "Expected from the scores alone, blind to a change that leaves them as they are: ",
}

_OF_A_CLASS: dict[str, Metric[Any]] = LABELED_CLASS_METRICS | PREDICTION_METRICS
_ESTIMATES: dict[str, Metric[Any]] = {**CLASS_ESTIMATES, **MODEL_ESTIMATES}
METRICS: dict[str, Metric[Any]] = (
    _OF_A_CLASS
    | LABELED_MODEL_METRICS
    | {
        prefix + name: replace(
            metric, name=prefix + name, help=begins + metric.help[0].lower() + metric.help[1:]
        )
        for prefix, begins in _HELP_BEGINS.items()
        for name, metric in (RATES if prefix == LABELED else _ESTIMATES).items()
        if (prefix, name) != (EXPECTED, "completeness")
    }
)


def is_by_class(name: str) -> bool:
    return name in _OF_A_CLASS or without_prefix(name) in CLASS_ESTIMATES | CLASS_RATES


def is_of_predictions(name: str) -> bool:
    """Whether it goes by the time of the prediction, which a count window does not know."""
    return name in PREDICTION_METRICS or name.startswith((ESTIMATED, EXPECTED))


def without_prefix(name: str) -> str:
    return name.removeprefix(LABELED).removeprefix(ESTIMATED).removeprefix(EXPECTED)
