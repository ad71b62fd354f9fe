"""Renders the figures of one selection as plain data."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

from monitor.figures.features import features_of
from monitor.figures.scores import has_given_threshold
from monitor.figures.selection import ModelWindows, Selection
from monitor.figures.table import MetricTable
from monitor.figures.values import Json, values_of
from monitor.figures.window import WindowView
from monitor.stats.metrics.declarations import (
    CALIBRATION,
    CLASS_ESTIMATES,
    LABELED_CLASS_METRICS,
    LABELED_MODEL_METRICS,
    MODEL_ESTIMATES,
    MODEL_METRICS,
    PREDICTION_METRICS,
)
from monitor.stats.metrics.metric import Metric
from monitor.times import iso

_OUTCOMES = ("tp", "fp", "fn", "tn")
CAVEAT = (
    "Expected figures come from the scores alone. They cannot see a change in the world that "
    "leaves the scores as they are."
)


def figures_shown(selection: Selection, with_expected: bool = True) -> Json:
    """Gives the figures that a person reads, where an estimate has estimated counts too."""
    basis, figures = selection.basis, figures_of(selection, with_expected)
    figures |= {"basis": basis.rates_mark, "counts_basis": basis.mark}
    if basis.has_labeled_rates:
        return figures
    figures["labeled"] = labeled_of(selection)
    if not basis.is_estimated:
        return figures
    estimated = figures["estimated"]
    classes = {
        name: shown | {outcome: estimated["classes"][name][outcome] for outcome in _OUTCOMES}
        for name, shown in figures["classes"].items()
    }
    totals = {key: estimated[key] for key in ("predictions", "completeness")}
    return figures | totals | _confusion(selection, selection.table()) | {"classes": classes}


def basis_of(selection: Selection) -> Json:
    basis = selection.basis
    return {
        "events": selection.events,
        "basis": "labeled" if basis.has_labeled_rates else "estimated",
        "reason": basis.reason if basis.lacks_estimate else None,
    }


def figures_of(selection: Selection, with_expected: bool = True) -> Json:
    """Gives the counts of the labels, and the model's rates on their basis."""
    return {
        **basis_of(selection),
        "disputed": selection.disputed,
        "unanswered": selection.unanswered,
        **values_of(selection.columns(LABELED_MODEL_METRICS), selection.segment_id),
        **_confusion(selection, selection.view().table),
        "classes": {name: _class(selection, name) for name in selection.classes},
        "estimated": estimate_of(selection),
        "expected": _expected(selection) if with_expected else None,
    }


def labeled_of(selection: Selection) -> Json:
    """Gives the counts and the rates of the labeled cases alone."""
    figures = _rates_of(selection, attrgetter("table"), MODEL_METRICS)
    for name, of_class in figures["classes"].items():
        table, class_id = selection.view(name).table, selection.classes[name]
        of_class |= {m: table.column(m, class_id).values[selection.segment_id] for m in CALIBRATION}
        of_class |= _outcomes(selection, name)
    return figures | {"events": selection.events}


def estimate_of(selection: Selection) -> Json | None:
    figures, basis = _projected(selection, attrgetter("estimate"), MODEL_ESTIMATES), selection.basis
    return figures and figures | {"reason": basis.reason, "differs": basis.difference}


def reference_of(whole: Selection) -> Json | None:
    if not ((predictions := whole.view().predictions) and (reference := predictions.reference)):
        return None
    return {
        "since": iso(reference.since),
        "until": iso(reference.until),
        "predictions": round(reference.predictions.by_class.rows[0]),
        "has_incident": reference.has_incident,
    }


def goals_of(model: ModelWindows) -> dict[str, str]:
    """Gives a title to each goal of the threshold advice."""
    settings = model.configured
    goals = {"given_threshold": "Given threshold"} if has_given_threshold(model) else {}
    goals |= {
        "target_recall": f"Recall of {100 * settings.target_recall:g}%",
        "target_precision": f"Precision of {100 * settings.target_precision:g}%",
        "best_f1": "Best F1",
    }
    return goals | ({"lowest_cost": "Lowest cost"} if settings.costs else {})


def _expected(selection: Selection) -> Json | None:
    tables = (selection.view(tag).expected for tag in selection.model.tags or [None])
    reasons = (table.reason(selection.segment_id) for table in tables if table)
    figures = _projected(selection, attrgetter("expected"), MODEL_METRICS)
    reason = selection.explain(next(filter(None, reasons), None))
    return figures and figures | {"reason": reason, "caveat": CAVEAT}


def _projected(
    selection: Selection,
    table_of: Callable[[WindowView], MetricTable],
    metrics: Mapping[str, Metric[Any]],
) -> Json | None:
    """Renders the estimated or the expected figures. A count window has neither."""
    if not (table := table_of(selection.view())):
        return None
    predictions = round(table.column("predictions").array[selection.segment_id])
    return _rates_of(selection, table_of, metrics) | {"predictions": predictions}


def _rates_of(
    selection: Selection,
    table_of: Callable[[WindowView], MetricTable],
    metrics: Mapping[str, Metric[Any]],
) -> Json:
    settings, segment = selection.settings, selection.segment_id
    classes = {
        name: values_of(
            table_of(selection.view(name)).columns(CLASS_ESTIMATES, settings, class_id), segment
        )
        for name, class_id in selection.classes.items()
    }
    columns = table_of(selection.view()).columns(metrics, settings)
    return values_of(columns, segment) | {"classes": classes}


def _class(selection: Selection, name: str) -> Json:
    class_id, segment = selection.classes[name], selection.segment_id
    predictions = selection.view(name).predictions
    figures = values_of(selection.columns(LABELED_CLASS_METRICS, name), segment)
    return {
        **_outcomes(selection, name),
        **figures,
        **({} if selection.basis.has_labeled_rates else {"roc_auc_error_bound": None}),
        **{
            metric: predictions and predictions.column(metric, class_id).values[segment]
            for metric in PREDICTION_METRICS
        },
        "features": features_of(selection, name),
    }


def _confusion(selection: Selection, table: MetricTable) -> Json:
    settings, segment = selection.settings, selection.segment_id
    if settings.tags:
        return {}
    found: Json = {"confusion": {"classes": settings.class_names, "matrix": table.matrix(segment)}}
    if not settings.classes:
        columns = (selection.table().column(name, 0) for name in ("precision", "recall", "f1"))
        found["negative_class"] = values_of(columns, segment)
    return found


def _outcomes(selection: Selection, name: str) -> Json:
    counts = selection.view(name).table.outcomes(selection.classes[name], selection.segment_id)
    return dict(zip(_OUTCOMES, counts, strict=True))
