"""Renders the figures of one selection as plain data."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

from monitor.config.models import ModelSettings
from monitor.figures.features import features_of
from monitor.figures.selection import Selection
from monitor.figures.table import MetricTable
from monitor.figures.values import Json, values_of
from monitor.figures.window import WindowView
from monitor.stats.metrics.declarations import (
    CLASS_ESTIMATES,
    LABELED_CLASS_METRICS,
    LABELED_MODEL_METRICS,
    MODEL_ESTIMATES,
    MODEL_METRICS,
    PREDICTION_METRICS,
)
from monitor.stats.metrics.metric import Metric
from monitor.times import iso

CAVEAT = (
    "Expected figures come from the scores alone. They cannot see a change in the world that "
    "leaves the scores as they are."
)


def figures_shown(selection: Selection) -> Json:
    """Gives the figures on their basis. If that is the estimate, `labeled` has the others."""
    labeled: Json = figures_of(selection) | {"basis": selection.basis.mark}
    if not selection.basis.is_estimated:
        return labeled
    estimated = labeled["estimated"]
    classes = {
        name: _replaced(figures, estimated["classes"][name]) | {"roc_auc_error_bound": None}
        for name, figures in labeled["classes"].items()
    }
    confusion = _confusion(selection, selection.table())
    return _replaced(labeled, estimated) | confusion | {"classes": classes, "labeled": labeled}


def figures_of(selection: Selection) -> Json:
    """Gives the figures of the labeled cases, with the estimated and the expected ones inside."""
    table = selection.view().table
    columns = table.columns(LABELED_MODEL_METRICS, selection.settings)
    return {
        "events": selection.events,
        **values_of(columns, selection.segment_id),
        **_confusion(selection, table),
        "classes": {name: _class(selection, name) for name in selection.classes},
        "estimated": estimate_of(selection),
        "expected": _expected(selection),
    }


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


def goals_of(settings: ModelSettings) -> dict[str, str]:
    """Gives a title to each goal of the threshold advice."""
    goals = {
        "target_recall": f"Recall of {100 * settings.target_recall:g}%",
        "target_precision": f"Precision of {100 * settings.target_precision:g}%",
        "best_f1": "Best F1",
    }
    return goals | ({"lowest_cost": "Lowest cost"} if settings.costs else {})


def _expected(selection: Selection) -> Json | None:
    tables = (selection.view(tag).expected for tag in selection.model.tags or [None])
    reasons = (table.reason(selection.segment_id) for table in tables if table)
    figures = _projected(selection, attrgetter("expected"), MODEL_METRICS)
    return figures and figures | {"reason": next(filter(None, reasons), None), "caveat": CAVEAT}


def _projected(
    selection: Selection,
    table_of: Callable[[WindowView], MetricTable],
    metrics: Mapping[str, Metric[Any]],
) -> Json | None:
    """Renders the estimated or the expected figures. A count window has neither."""
    settings, segment = selection.settings, selection.segment_id
    if not (table := table_of(selection.view())):
        return None
    classes = {
        name: values_of(
            table_of(selection.view(name)).columns(CLASS_ESTIMATES, settings, class_id), segment
        )
        for name, class_id in selection.classes.items()
    }
    predictions = round(table.column("predictions").array[segment])
    figures = values_of(table.columns(metrics, settings), segment)
    return figures | {"predictions": predictions, "classes": classes}


def _class(selection: Selection, name: str) -> Json:
    view, class_id, segment = selection.view(name), selection.classes[name], selection.segment_id
    table, predictions = view.table, view.predictions
    return {
        **dict(zip(("tp", "fp", "fn", "tn"), table.outcomes(class_id, segment), strict=True)),
        **values_of(table.columns(LABELED_CLASS_METRICS, selection.settings, class_id), segment),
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
        columns = (table.column(name, 0) for name in ("precision", "recall", "f1"))
        found["negative_class"] = values_of(columns, segment)
    return found


def _replaced(labeled: Json, estimated: Json) -> Json:
    return labeled | estimated | {"intervals": labeled["intervals"] | estimated["intervals"]}
