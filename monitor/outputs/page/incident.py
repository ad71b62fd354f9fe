"""Finds the notification that a link names, with its own count and cases as they were then."""

from collections.abc import Mapping
from dataclasses import replace

from monitor.alerts.alert import AlertTransition
from monitor.alerts.links import selection_of
from monitor.alerts.spike.evidence import time_of
from monitor.config.values import parse_window
from monitor.counts.calendar import Period
from monitor.counts.grids import grid_of
from monitor.engine.snapshot import Snapshot
from monitor.figures.place import Place
from monitor.outputs.cases import FLAGGED, MISSED
from monitor.outputs.page.cases import CaseSpan, Found
from monitor.stats.metrics.declarations import PREDICTION_METRICS, is_of_predictions, without_prefix
from monitor.times import NEVER, NO_TIME, iso

# For each rate of an alert: its wrong cases, and the rate by which the page ranks for it.
_OUTCOME_AND_RANKING = {
    "recall": (MISSED, "recall"),
    "false_negative_rate": (MISSED, "recall"),
    "precision": (FLAGGED, "precision"),
    "specificity": (FLAGGED, "specificity"),
    "false_positive_rate": (FLAGGED, "specificity"),
    "accuracy": (None, None),
}


def firing_named(snapshot: Snapshot, query: Mapping[str, str]) -> AlertTransition | None:
    """Finds the firing that a link names. The query chooses among those of one instant."""
    named = query.get("alert"), query.get("model"), query.get("fired")
    found = [
        start
        for start in (snapshot.updates if "worse" in query else snapshot.transitions)
        if start.state == "firing"
        and (start.subject.name, start.subject.model) == named[:2]
        and iso(start.fired) == named[2]
        and query.get("worse") in (None, str(start.event))
    ]
    return max(found, key=lambda t: len(selection_of(t).items() & query.items()), default=None)


def ranked_by(firing: AlertTransition) -> str | None:
    metric = firing.evidence.get("metric", "")
    if "score_drift" in firing.evidence or metric in PREDICTION_METRICS:
        return "drift"
    return _OUTCOME_AND_RANKING.get(without_prefix(metric), (None, None))[1]


def cases_of_alert(firing: AlertTransition, is_weighted: bool = False) -> CaseSpan | None:
    """An alert on drift, silence or a comparison counts no wrong cases."""
    evidence, link = firing.evidence, selection_of(firing)
    metric = evidence.get("metric", "")
    if not metric or "champion" in evidence or metric in PREDICTION_METRICS:
        return None
    subject = {key: link[key] for key in ("class", *Place._fields) if key in link}
    if outcome := _OUTCOME_AND_RANKING.get(without_prefix(metric), [None])[0]:
        subject["outcome"] = outcome
    span = CaseSpan(subject, as_of=(firing.time, firing.event))
    if "misses" in evidence:
        began = time_of(evidence["began"]) if evidence["began"] else NO_TIME
        if "beside" in evidence:
            subject["version"] = evidence["release"]["version"]
        made = Period(began if evidence.get("by_prediction") else NO_TIME, NEVER)
        return replace(span, predicted=made, counted_since=began, count=evidence["misses"])
    window = parse_window(evidence["window"])
    since = grid_of(window).kept(firing.time).since
    if is_of_predictions(metric) or "basis" in evidence:
        return replace(span, predicted=Period(since, NEVER))
    span = replace(span, labeled_since=since)
    if without_prefix(metric) in _OUTCOME_AND_RANKING and not is_weighted:
        share = evidence["value"] if metric.endswith("_rate") else 1 - evidence["value"]
        return replace(span, count=round(share * evidence["cases"]))
    if window.count and firing.subject.field:
        return None  # nothing tells where a segment's count window began
    return replace(span, after=firing.event - window.count) if window.count else span


def predictions_behind(asked: Period, firing: AlertTransition, found: Found) -> Period:
    """A window goes by the time of the label, so its predictions may be from long before it."""
    if not found.kept.total or "misses" in firing.evidence or found.span.predicted.since > NO_TIME:
        return asked
    made = found.kept.column("predicted_at")
    delay = max(int((found.kept.column("time") - made).min()), 0)
    since = made.min() if asked.since == NO_TIME else min(asked.since - delay, made.min())
    return Period(int(since), max(asked.until - delay, int(made.max()) + 1))
