"""Renders what the page shows whatever is selected. Times stay the engine's integers."""

from collections.abc import Callable

from monitor.alerts.alert import AlertTransition
from monitor.alerts.links import selection_of
from monitor.config.models import VERSION
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.figures.comparisons.view import ComparisonView
from monitor.figures.labelers import labelers_of
from monitor.figures.selection import opening_window
from monitor.figures.values import Json
from monitor.outputs.comparisons import decided, titled_rows, window_of
from monitor.outputs.incidents import classes_of, incidents_of, open_incidents
from monitor.outputs.interpretation import interpretation_json
from monitor.outputs.page.incident import ranked_by
from monitor.outputs.status import feed_of, rejection_of, subject_of
from monitor.outputs.versions import verdict_words, versions_of
from monitor.outputs.window import goals_of

_MOST_INCIDENTS = 500


def overview_of(snapshot: Snapshot, pause: Callable[[], None] = lambda: None) -> Json:
    """`pause` is called after each model."""
    models, described = snapshot.models.values(), []
    for model in models:
        described.append(model_of(model, snapshot))
        pause()
    firing = list(open_incidents(snapshot).values())
    firing.sort(key=lambda cause: (cause.subject.severity != "critical", -cause.time))
    incidents = incidents_of(snapshot)
    starts = {(start.subject, start.fired): start for start, _ in incidents}
    return {
        "now": snapshot.now,
        "zone": snapshot.calendar.zone,
        "timed": snapshot.timed,
        "models": described,
        "firing": [
            _incident(starts.get((cause.subject, cause.fired), cause), None)
            | {"summary": cause.summary, "evidence": cause.evidence}
            for cause in firing[:_MOST_INCIDENTS]
        ],
        "firing_count": len(firing),
        "incidents": [_incident(*incident) for incident in incidents[-_MOST_INCIDENTS:]],
        "incident_count": len(incidents),
        "range": snapshot.range and list(snapshot.range),
        "marks": [mark._asdict() for mark in snapshot.marks[-_MOST_INCIDENTS:]],
        "comparisons": [_comparison(pair) for pair in snapshot.comparisons],
        "last_accepted": max((model.last_seen for model in models), default=None),
        "labels_without_model": snapshot.unnamed_labels.count("pending", "label"),
        "rejected": snapshot.rejected.most_common(),
        "recent_rejections": list(map(rejection_of, snapshot.recent_rejections)),
    }


def model_of(model: ModelView, snapshot: Snapshot) -> Json:
    settings = model.configured
    read = interpretation_json(model)
    rules = {(alert.subject.name, alert.state) for alert in model.alerts}
    return {
        "name": model.name,
        "classes": list(settings.reported_classes),
        "class_names": settings.class_names,
        "windows": [
            {"name": span.name, "count": span.count, "duration": span.duration}
            for span in model.settings.windows
        ],
        "opening_window": opening_window(model),
        "kind": "tags" if settings.tags else "classes" if settings.classes else "binary",
        "thresholds": []
        if settings.classes
        else [*map(settings.threshold_of, settings.reported_classes)],
        "settings": settings.model_dump(mode="json", exclude_defaults=True, exclude={"windows"}),
        "costs": settings.costs and settings.costs.model_dump(),
        "goals": goals_of(model),
        "versions": [v | {"words": verdict_words(v)} for v in versions_of(model)],
        "version_names": by.segments if (by := model.by_field.get(VERSION)) else [],
        "outcomes": int(model.overall.counted.counts.sum()),
        "feed": feed_of(model, snapshot) | {"last_label": model.last_label},
        "labelers": list(labelers_of(model.feed, settings).items()),
        "interpretation": {key: read[key] for key in ("summary", "notes")},
        "unable_rules": {a.subject.name: a.reason for a in model.alerts if a.reason},
        "rules": sorted(
            rules | {(name, "no_data") for name in model.rules if name not in dict(rules)}
        ),
    }


def _comparison(comparison: ComparisonView) -> Json:
    """Every page shows the verdict of all time, or of the range. Shorter windows can add one."""
    windows = {name: window_of(window) for name, window in comparison.windows.items()}
    main = windows.pop(comparison.main_window)
    has_verdict = {title: of["verdict"] for title, of in titled_rows(main)}
    news = [
        (name, decided(window))
        for name, window in windows.items()
        if any(
            of["verdict"] not in ("undecided", has_verdict.get(t)) for t, of in titled_rows(window)
        )
    ]
    return main | {
        "champion": comparison.champion,
        "challenger": comparison.challenger,
        "models": comparison.models,
        "window": comparison.main_window,
        "rows": [
            row for row in titled_rows(main) if row[1]["interval"] or row[1]["difference"] is None
        ],
        "classes": None,
        "other_windows": news,
    }


def _incident(start: AlertTransition, end: AlertTransition | None) -> Json:
    subject = subject_of(start.subject)
    if len(classes_of(start)) > 1:  # its summary names them
        del subject["class"]
    return subject | {
        "link": selection_of(start),
        "rank": ranked_by(start),
        "start": start.fired,
        "end": end and end.time,
        "ending": end and end.summary,
        "summary": start.summary,
        "evidence": start.evidence,
        "annotations": list(start.annotations.items()),
    }
