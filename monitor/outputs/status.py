"""A snapshot as plain data: /api/v1/status and `monitor report --format json`."""

from collections.abc import Iterable
from typing import Any

from monitor.alerts.alert import Change, Subject
from monitor.config.schema import ModelSettings
from monitor.core.feed import DELAY_BUCKETS, Feed
from monitor.core.windows.view import WindowView
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.stats.metrics import CLASS_METRICS, MODEL_METRICS, ClassSample, Metric, Sample
from monitor.times import SECOND, iso

Json = dict[str, Any]


def status_of(snapshot: Snapshot) -> Json:
    return {
        "time": _time(snapshot, snapshot.now),
        "models": {name: _model(model, snapshot) for name, model in snapshot.models.items()},
        "labels_without_model": _halves(snapshot.unnamed_labels, "label"),
        "rejected": dict(snapshot.rejected),
        "recent_rejections": [
            row._asdict() | {"time": _time(snapshot, row.time)}
            for row in snapshot.recent_rejections
        ],
        "alerts": [change_of(change, snapshot) for change in snapshot.changes],
    }


def change_of(change: Change, snapshot: Snapshot) -> Json:
    return subject_of(change.subject) | {
        "state": change.state,
        "time": _time(snapshot, change.time),
        "event": change.event,
        "summary": change.summary,
        "evidence": change.evidence,
        "labels": change.labels,
        "annotations": change.annotations,
    }


def subject_of(subject: Subject) -> Json:
    labels = subject.labels
    return {"name": labels.pop("alert"), **labels}


def group_of(window: WindowView, group: int, settings: ModelSettings) -> Json:
    """The figures of a whole model, or of one segment."""
    sample = window.model_sample(group)
    figures = {
        "events": sample.confusion.events,
        **_metrics(MODEL_METRICS.values(), sample),
        "confusion": {"classes": settings.class_names, "matrix": sample.confusion.rows()},
        "classes": {
            name: _class(window.class_sample(group, label, settings.beta))
            for name, label in settings.reported_classes.items()
        },
    }
    if not settings.classes:
        negative = _class(sample.classes[0])
        figures["negative_class"] = {key: negative[key] for key in ("precision", "recall", "f1")}
    return figures


def feed_of(model: ModelView, snapshot: Snapshot) -> Json:
    feed, names = model.feed, model.settings.class_names
    bounds = [*(bound / SECOND for bound in DELAY_BUCKETS), None]
    delays = [{"up_to_seconds": b, "labels": n} for b, n in zip(bounds, feed.delays, strict=True)]
    return {
        "predictions": {name: feed.count("predictions", name) for name in names},
        "labeled_ratio": {name: feed.labeled_share(name) for name in names},
        "never_labeled": feed.never_labeled,
        **_halves(feed, "prediction"),
        **_halves(feed, "label"),
        "corrections": feed.count("corrections"),
        "assumed_negative": feed.count("assumed_negative"),
        "unreadable_labels": feed.count("unreadable_labels"),
        "label_delay": delays if snapshot.timed else None,
        "last_label": _time(snapshot, model.last_label),
    }


def _model(model: ModelView, snapshot: Snapshot) -> Json:
    windows = {}
    for name, window in model.overall.windows.items():
        segments = {
            field: {
                segment: group_of(breakdown.windows[name], group, model.settings)
                for group, segment in enumerate(breakdown.segments)
            }
            for field, breakdown in model.by_field.items()
        }
        windows[name] = group_of(window, 0, model.settings) | {"segments": segments}
    rules = [subject_of(alert.subject) | {"state": alert.state} for alert in model.alerts]
    return {"windows": windows, "label_feed": feed_of(model, snapshot), "rules": rules}


def _class(sample: ClassSample) -> Json:
    metrics = [each for each in CLASS_METRICS.values() if sample.beta or each.name != "fbeta"]
    counts = dict(zip(("tp", "fp", "fn", "tn"), sample.rates.counts, strict=True))
    return counts | _metrics(metrics, sample)


def _metrics(metrics: Iterable[Metric[Sample]], sample: Sample) -> Json:
    metrics = list(metrics)
    intervals = {metric.name: metric.interval(sample) for metric in metrics if metric.spread}
    return {metric.name: metric.value(sample) for metric in metrics} | {
        "intervals": {name: bounds and list(bounds) for name, bounds in intervals.items()}
    }


def _halves(feed: Feed, half: str) -> Json:
    return {
        f"pending_{half}s": feed.count("pending", half),
        f"duplicate_{half}s": feed.count("duplicates", half),
        f"expired_{half}s": feed.count("expired", half),
    }


def _time(snapshot: Snapshot, moment: int | None) -> str | None:
    return iso(moment) if snapshot.timed and moment is not None else None
