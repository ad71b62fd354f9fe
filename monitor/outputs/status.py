"""A snapshot as plain data: /api/v1/status and `monitor report --format json`."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from monitor.alerts.alert import Alert, AlertTransition, Subject
from monitor.config.monitoring import ModelSettings
from monitor.counts.calendar import Period
from monitor.engine.snapshot import ModelView, RejectedRow, Snapshot
from monitor.events.feed import DELAY_BUCKETS, Feed, FeedCounter
from monitor.figures.window import WindowView
from monitor.outputs.advice import advice_of
from monitor.outputs.comparisons import comparison_of
from monitor.outputs.estimates import basis_of, estimate_of, leads_with_estimate
from monitor.outputs.interpretation import interpretation_json
from monitor.outputs.label_wait import feed_warnings
from monitor.outputs.predictions import (
    disagreement_of,
    expected_of,
    feature_figures,
    prediction_figures,
    reference_of,
)
from monitor.outputs.segments import differences_of
from monitor.outputs.values import Json, values_of
from monitor.stats.metrics.declarations import (
    CALIBRATION_METRICS,
    CLASS_METRICS,
    MODEL_METRICS,
    TOP_K,
)
from monitor.store.history.ranges import RANGE
from monitor.text import printable
from monitor.times import SECOND, iso

_OF_LABELS: tuple[FeedCounter, ...] = ("retractions", "unmatched_retractions")


def status_of(snapshot: Snapshot) -> Json:
    return {
        "time": _time(snapshot, snapshot.now),
        "models": {name: _model(model, snapshot) for name, model in snapshot.models.items()},
        "comparisons": list(map(comparison_of, snapshot.comparisons)),
        "labels_without_model": _halves(snapshot.unnamed_labels, "label"),
        "rejected": dict(snapshot.rejected),
        "recent_rejections": [
            rejection_of(row) | {"time": _time(snapshot, row.time)}
            for row in snapshot.recent_rejections
        ],
        "alerts": [transition_of(transition, snapshot) for transition in snapshot.transitions],
        "marks": [mark._asdict() | {"time": _time(snapshot, mark.time)} for mark in snapshot.marks],
    } | ({"range": bounds_of(snapshot.range)} if snapshot.range else {})


def bounds_of(period: Period | None) -> Json:
    return {"since": iso(period.since), "until": iso(period.until)} if period else {}


def status_json(snapshot: Snapshot, more: Json) -> Iterator[bytes]:
    """The same as text, a model at a time, so that memory does not grow with their number."""
    encode, models = msgspec.json.encode, b'"models":{'
    before, _, after = encode(status_of(replace(snapshot, models={})) | more).partition(models)
    yield before + models
    for number, (name, model) in enumerate(snapshot.models.items()):
        yield b"," * bool(number) + encode(name) + b":"
        yield encode(_model(model, snapshot))
        for breakdown in (b for each in model.by_class for b in each.by_field.values()):
            for window in breakdown.windows.values():
                window.drop_columns()
    yield after


def transition_of(transition: AlertTransition, snapshot: Snapshot) -> Json:
    return subject_of(transition.subject) | {
        "state": transition.state,
        "time": _time(snapshot, transition.time),
        "event": transition.event,
        "summary": transition.summary,
        "evidence": transition.evidence,
        "labels": transition.labels,
        "annotations": transition.annotations,
    }


def rejection_of(row: RejectedRow) -> Json:
    return row._asdict() | {"source": printable(row.source)}  # a file's name need not be Unicode


def subject_of(subject: Subject) -> Json:
    labels = subject.labels
    return {"name": labels.pop("alert"), **labels}


def figures_of(window: WindowView, segment_id: int, settings: ModelSettings) -> Json:
    """The figures of a whole model, or of one segment."""
    table = window.table
    figures: Json = {
        "events": table.events[segment_id],
        **values_of((table.column(name) for name in MODEL_METRICS), segment_id),
        "confusion": {"classes": settings.class_names, "matrix": table.matrix(segment_id)},
        "classes": {
            name: _class(window, class_id, segment_id, settings)
            for name, class_id in settings.reported_classes.items()
        },
        "estimated": estimate_of(window, segment_id, settings),
        "expected": expected_of(window, segment_id, settings),
    }
    if settings.top_k:
        by_k = {str(k): table.top_k(k) for k in settings.top_k}
        figures[TOP_K] = {k: column.values[segment_id] for k, column in by_k.items()}
        figures["intervals"][TOP_K] = {k: each.intervals[segment_id] for k, each in by_k.items()}
    if not settings.classes:
        columns = (table.column(name, 0) for name in ("precision", "recall", "f1"))
        figures["negative_class"] = values_of(columns, segment_id)
    return figures


def features_of(
    window: WindowView, class_id: int, segment_id: int, settings: ModelSettings
) -> list[Json]:
    """Best first, by how well each separates the classes in either direction."""
    table, names = window.table, ("roc_auc", "roc_auc_error_bound")
    found: list[Json] = []
    for feature in settings.features:
        ranking = table.class_counts(class_id, feature).ranking
        figures = values_of((table.column(name, class_id, feature) for name in names), segment_id)
        figures |= feature_figures(window, feature, segment_id)
        cases = round(ranking.positives[segment_id] + ranking.negatives[segment_id])
        found.append({"feature": feature, "cases": cases} | figures)
    return sorted(found, key=lambda f: 1 if f["roc_auc"] is None else -abs(f["roc_auc"] - 0.5))


def feed_of(model: ModelView, snapshot: Snapshot) -> Json:
    feed, names = model.feed, model.settings.class_names
    bounds = [*(bound / SECOND for bound in DELAY_BUCKETS), None]
    delays = [{"up_to_seconds": b, "labels": n} for b, n in zip(bounds, feed.delays, strict=True)]
    return {
        "predictions": {name: feed.count("predictions", name) for name in names},
        "labeled_ratio": {name: feed.labeled_ratio(name) for name in names},
        "never_labeled": feed.never_labeled,
        **_halves(feed, "prediction"),
        **_halves(feed, "label"),
        "corrections": feed.count("corrections"),
        "conflicting_predictions": feed.count("conflicts"),
        "assumed_negative": feed.count("assumed_negative"),
        "unreadable_labels": feed.count("unreadable_labels"),
        "label_delay": delays if snapshot.timed else None,
        "warning": " ".join(feed_warnings(feed, model.settings.label_wait)) or None,
        "last_label": _time(snapshot, model.last_label),
    }


def _model(model: ModelView, snapshot: Snapshot) -> Json:
    found = {
        "windows": {name: _window(model, name) for name in model.overall.windows},
        "interpretation": interpretation_json(model),
        "label_feed": feed_of(model, snapshot),
        "rules": list(map(_rule, model.alerts)),
    }
    periods = {name: _window(each, RANGE) for name, each in model.periods.items()}
    return found | ({"periods": periods} if snapshot.by else {})


def _rule(alert: Alert) -> Json:
    cause = alert.cause
    present = {"summary": cause.summary, "evidence": cause.evidence} if cause else {}
    return subject_of(alert.subject) | {"state": alert.state} | present


def _window(model: ModelView, name: str) -> Json:
    window, settings = model.overall.windows[name], model.settings
    differs = differences_of(model, name, bool(model.by_field) and leads_with_estimate(model, name))
    segments = {
        field: {
            segment: figures_of(breakdown.windows[name], segment_id, settings)
            | {"differs_from_rest": differs.get((field, segment_id), [])}
            for segment_id, segment in enumerate(breakdown.segments)
        }
        for field, breakdown in model.by_field.items()
    }
    found: Json = bounds_of(model.range) | figures_of(window, 0, settings) | {"segments": segments}
    basis = basis_of(model, window, 0)
    for class_name, class_id in settings.reported_classes.items():
        found["classes"][class_name]["threshold_advice"] = advice_of(basis, class_id, 0, settings)
    if found["expected"]:
        found["expected"]["differs"] = disagreement_of(window, settings)
    found["reference"] = reference_of(window)
    found |= {"advice_basis": basis.name, "advice_withheld": basis.withheld}
    return with_tags(found, [_window(each, name) for each in model.tags.values()])


def with_tags(whole: Json, tags: list[Json]) -> Json:
    """Figures of exact matches, with the tags as their classes."""
    if not tags:
        return whole
    found = {
        key: value for key, value in whole.items() if key not in ("confusion", "negative_class")
    }
    found["classes"] = {name: own for each in tags for name, own in each["classes"].items()}
    for key in (key for key in ("estimated", "expected") if whole.get(key)):
        found[key] = with_tags(whole[key], [each[key] for each in tags])
    for key in whole.keys() & {"reason", "differs", "advice_withheld"}:
        found[key] = next((each[key] for each in tags if each[key]), None)
    for field, segments in whole.get("segments", {}).items():
        found["segments"][field] = {
            name: with_tags(own, [each["segments"][field][name] for each in tags])
            for name, own in segments.items()
        }
    return found


def _class(window: WindowView, class_id: int, segment_id: int, settings: ModelSettings) -> Json:
    table, names = window.table, (*CLASS_METRICS, *CALIBRATION_METRICS)
    columns = (table.column(name, class_id) for name in names if settings.beta or name != "fbeta")
    counts = zip(("tp", "fp", "fn", "tn"), table.outcomes(class_id, segment_id), strict=True)
    found = dict(counts) | values_of(columns, segment_id)
    found |= prediction_figures(window, class_id, segment_id)
    return found | {"features": features_of(window, class_id, segment_id, settings)}


def _halves(feed: Feed, half: str) -> Json:
    return {
        f"pending_{half}s": feed.count("pending", half),
        f"duplicate_{half}s": feed.count("duplicates", half),
        f"expired_{half}s": feed.count("expired", half),
    } | {name: feed.count(name) for name in _OF_LABELS if half == "label"}


def _time(snapshot: Snapshot, time: int | None) -> str | None:
    return iso(time) if snapshot.timed and time is not None else None
