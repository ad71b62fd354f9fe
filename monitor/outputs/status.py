"""Renders a snapshot as plain data, for /api/v1/status and `monitor report --format json`."""

from collections.abc import Iterator
from typing import Any

from monitor.alerts.alert import Alert, AlertTransition, Subject
from monitor.counts.calendar import Period
from monitor.engine.snapshot import ModelView, RejectedRow, Snapshot
from monitor.events.feed import DELAY_BUCKETS, ID_STATES, Feed, FeedCounter
from monitor.figures.labelers import labelers_of
from monitor.figures.notes import disagreement_of
from monitor.figures.scores import ScoreFigures
from monitor.figures.segments import differences_from_rest
from monitor.figures.selection import Selection, on_one_basis
from monitor.figures.values import Json
from monitor.outputs.comparisons import comparison_of
from monitor.outputs.interpretation import interpretation_json
from monitor.outputs.label_wait import feed_warnings
from monitor.outputs.streaming import Members, built, json_pieces
from monitor.outputs.versions import versions_of
from monitor.outputs.window import figures_of, labeled_of, reference_of
from monitor.store.history.ranges import RANGE
from monitor.store.history.reading import A_WHOLE_MODEL
from monitor.text import printable
from monitor.times import SECOND, iso

_OF_LABELS: tuple[FeedCounter, ...] = ("retractions", "unmatched_retractions")


# Bytes of one segment's figures.
_OF_ALL_CLASSES, _OF_A_CLASS, _OF_A_FEATURE = 2200, 1700, 150


def status_of(snapshot: Snapshot, window: str | None = None) -> Json:
    """Gives the status as plain data; with `window`, of that window alone."""
    status: Json = built(Members(_status(snapshot, window).items()))
    return status


def _status(snapshot: Snapshot, window: str | None) -> Json:
    models = ((name, _model(model, snapshot, window)) for name, model in snapshot.models.items())
    return {
        "time": _time(snapshot, snapshot.now),
        "models": Members(models),
        "comparisons": list(map(comparison_of, snapshot.comparisons)),
        "labels_without_model": _join_counts(snapshot.unnamed_labels, "label"),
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


def status_json(snapshot: Snapshot, more: Json, window: str | None = None) -> Iterator[bytes]:
    """Writes the status and `more` as JSON text, a segment at a time."""
    return json_pieces(Members((_status(snapshot, window) | more).items()))


def status_size(snapshot: Snapshot, window: str | None = None) -> int:
    """About the bytes of its text, where a whole model counts for as long as it takes."""
    size = 0
    for model in snapshot.models.values():
        classes = len(model.configured.reported_classes)
        values = classes * (_OF_A_CLASS + _OF_A_FEATURE * len(model.settings.features))
        of_a_segment = _OF_ALL_CLASSES + values + 2 * classes**2
        for view in [model] * len(_windows(model, window)) + [*model.periods.values()]:
            segments = sum(len(breakdown.segments) for breakdown in view.by_field.values())
            size += A_WHOLE_MODEL + of_a_segment * (1 + segments)
    return size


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


def feed_of(model: ModelView, snapshot: Snapshot) -> Json:
    feed, names = model.feed, model.settings.class_names
    bounds = [*(bound / SECOND for bound in DELAY_BUCKETS), None]
    delays = [{"up_to_seconds": b, "labels": n} for b, n in zip(bounds, feed.delays, strict=True)]
    return {
        "predictions": {name: feed.count("predictions", name) for name in names},
        "labeled_ratio": {name: feed.labeled_ratio(name) for name in names},
        "never_labeled": feed.never_labeled,
        **_join_counts(feed, "prediction"),
        **_join_counts(feed, "label"),
        "corrections": feed.count("corrections"),
        "conflicting_predictions": feed.count("conflicts"),
        "repeated_events": feed.count("repeated_events"),
        "assumed_negative": feed.count("assumed_negative"),
        "labeled_after_wait": feed.count("labeled_after_wait"),
        "forgotten_ids": {state: feed.count("forgotten", state) for state in ID_STATES},
        "unreadable_labels": feed.count("unreadable_labels"),
        "label_delay": delays if snapshot.timed else None,
        "warning": " ".join(feed_warnings(feed, model.settings)) or None,
        "last_label": _time(snapshot, model.last_label),
    }


def _model(model: ModelView, snapshot: Snapshot, window: str | None) -> Members:
    windows = ((n, Members(_window(model, Selection(model, n)))) for n in _windows(model, window))
    found = {
        "windows": Members(windows),
        "interpretation": interpretation_json(model),
        "label_feed": feed_of(model, snapshot),
        "labelers": labelers_of(model.feed, model.configured),
        "rules": list(map(_rule, model.alerts)),
        "versions": [
            version | {key: _time(snapshot, version[key]) for key in ("first_seen", "last_seen")}
            for version in versions_of(model)
        ],
    }
    by_period = on_one_basis(model.periods, RANGE)
    periods = ((n, Members(_window(view, by_period[n]))) for n, view in model.periods.items())
    return Members((found | ({"periods": Members(periods)} if snapshot.by else {})).items())


def _rule(alert: Alert) -> Json:
    cause = alert.cause
    present = {"summary": cause.summary, "evidence": cause.evidence} if cause else {}
    state = {"state": alert.state} | ({"reason": alert.reason} if alert.reason else {})
    return subject_of(alert.subject) | state | alert.details() | present


def _windows(model: ModelView, only: str | None) -> list[str]:
    return [name for name in model.overall.windows if only in (None, name)]


def _window(model: ModelView, whole: Selection) -> Iterator[tuple[str, Any]]:
    found = bounds_of(model.range) | figures_of(whole)
    for class_name, figures in found["classes"].items():
        figures["threshold_advice"] = ScoreFigures(whole, class_name).threshold_advice()
    if found["expected"]:
        found["expected"]["differs"] = disagreement_of(whole)
    differences = differences_from_rest(whole)

    def segments(field: str) -> Iterator[tuple[str, Json]]:
        for at, name in enumerate(model.by_field[field].segments):
            differs = {"differs_from_rest": differences[field, at]}
            yield name, figures_of(whole.of_segment(field, at)) | differs

    found |= {
        "labeled": labeled_of(whole),
        "segments": Members((field, Members(segments(field))) for field in model.by_field),
        "reference": reference_of(whole),
        "advice_basis": whole.basis.name,
        "advice_withheld": whole.basis.withheld,
    }
    yield from found.items()
    model.release(whole.window, with_overall=True)


def _join_counts(feed: Feed, side: str) -> Json:
    return {
        f"pending_{side}s": feed.count("pending", side),
        f"duplicate_{side}s": feed.count("duplicates", side),
        f"expired_{side}s": feed.count("expired", side),
    } | {name: feed.count(name) for name in _OF_LABELS if side == "label"}


def _time(snapshot: Snapshot, time: int | None) -> str | None:
    return iso(time) if snapshot.timed and time is not None else None
