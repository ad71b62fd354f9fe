"""Each record of format 1 as the record of format 2 that means the same."""

from typing import Any

import msgspec
import numpy as np

from monitor.events.records import Columns
from monitor.store.format_1 import positions
from monitor.store.format_1 import records as old
from monitor.store.format_1.spike import spike_state
from monitor.store.records import alerts, engine, estimates, windows, workers
from monitor.times import NEVER, NO_TIME


def checkpoint(stored: Any) -> engine.Checkpoint:
    state = msgspec.convert(stored, old.Checkpoint)
    joining = {model for model, counter, _, _ in state.feed if counter == "pending"}
    return engine.Checkpoint(
        config=state.config,
        now=state.now,
        models={
            name: _model(model, state.now, name in joining) for name, model in state.models.items()
        },
        comparisons=[],
        feed=state.feed,
        observations=[],
        rejected=state.rejected,
        recent_rejections=state.examples,
        transitions=list(map(_transition, state.history)),
        marks=[],
    )


def command(stored: Any) -> engine.Ingest:
    return _ingest(msgspec.convert(stored, old.Update))


def outbox_entry(stored: Any) -> alerts.AlertTransition:
    return _transition(msgspec.convert(stored, old.Change))


def position(source: str, stored: Any) -> Any:
    if source == "workers":
        return {
            origin: workers.OriginProgress(mark.first, mark.last, mark.pending, mark.changes)
            for origin, mark in msgspec.convert(stored, dict[str, old.WorkerMark]).items()
        }
    return positions.migrated(stored) if source.startswith("file:") else stored


def _ingest(update: old.Update) -> engine.Ingest:
    outcomes = [
        engine.Outcomes(
            model=each.model,
            time=each.time,
            label=each.truth,
            predicted=each.predicted,
            values=each.values,
            segments=[(factor.codes, factor.names) for factor in each.segments],
            ids=each.ids,
            processed_at=each.moment,
            sign=each.weight,
            replaced=each.weight < 0,
            token=each.token,
            first_counted_at=np.where(each.weight < 0, each.counted, NEVER),
            labeled=each.labeled,
            predicted_at=each.time,
            prediction_counted_at=np.where((each.token == 0) & each.labeled, NEVER, NO_TIME - 1),
        )
        for each in update.outcomes
    ]
    return engine.Ingest(
        update.now, {}, outcomes, [], update.feed, [], update.rejected, update.examples
    )


def _model(model: old.Model, now: int, has_joined: bool) -> engine.Model:
    """Format 1 kept nothing by the time of the prediction, so estimates start empty."""
    return engine.Model(
        now=now,
        classes=model.classes,
        events=model.events,
        last_label=model.last_label,
        last_seen=now,
        cases=[],
        segments={field: _segments(each, now) for field, each in model.breakdowns.items() if field},
        breakdowns={field: _breakdown(each) for field, each in model.breakdowns.items()},
        cohorts=estimates.Cohorts({}, {}, None) if has_joined else None,
        tags={},
        recent=windows.RecentHistory([], NO_TIME),
        rules={name: _rule(old.rule(rule), now) for name, rule in model.rules.items()},
    )


def _segments(breakdown: old.Breakdown, now: int) -> windows.Segments:
    names = breakdown.segments
    return windows.Segments(
        breakdown.cap, names, [NO_TIME] * len(names), [now] * len(names), NO_TIME
    )


def _breakdown(breakdown: old.Breakdown) -> windows.Breakdown:
    return windows.Breakdown(
        since=NO_TIME,
        by_period={},
        features_since=breakdown.features_since,
        counted=_cells(breakdown.counted),
        retracted=_cells(breakdown.retracted),
        windows={key: _window(old.window(key, each)) for key, each in breakdown.windows.items()},
    )


def _window(window: old.TimeWindow | old.CountWindow | old.AllTimeWindow) -> windows.Window:
    match window:
        case old.TimeWindow():
            buckets = [(number, list(map(_summaries, parts))) for number, parts in window.steps]
            return windows.TimeWindow(window.since, window.oldest, buckets)
        case old.CountWindow():
            return windows.CountWindow(window.groups)
        case old.AllTimeWindow():
            parts = list(map(_summaries, window.parts))
            ends = [time for time, _ in window.stretches]
            trend = [
                (ends[max(at - 1, 0)], end, _cells(cells))
                for at, (end, cells) in enumerate(window.stretches)
            ]
            return windows.AllTimeWindow(window.since, parts, 0, trend)


def _summaries(tally: old.Tally) -> windows.Summaries:
    summaries = {"confusion": _cells(tally.cells)}
    for channel, bins in tally.histograms.items():
        summaries[f"scores {channel}"] = {
            "segment": bins.group,
            "level": bins.level,
            "low": bins.low,
            "high": bins.high,
            "negatives": bins.negatives,
            "positives": bins.positives,
        }
    return summaries


def _cells(cells: old.Cells) -> Columns:
    return {"keys": cells.keys, "counts": cells.counts}


def _rule(rule: old.ThresholdRule | old.SilenceRule | old.SpikeRule, now: int) -> alerts.Rule:
    state: alerts.RuleState
    match rule:
        case old.ThresholdRule():
            state = alerts.ThresholdState(
                rule.limits, rule.pending, rule.fine, rule.news, changed_at=now, rate_limit=NO_TIME
            )
        case old.SilenceRule():
            state = alerts.SilenceState(rule.heard, rule.deaf_until)
        case old.SpikeRule():
            state = spike_state(rule)
    firing = [(key, _transition(change)) for key, change in rule.firing]
    # Each class was notified by itself, so each is owed its own resolution.
    incidents = [alerts.Incident(cause, [(cause.class_name, True)]) for _, cause in firing]
    return alerts.Rule(rule.meaning, firing, incidents, state)


def _transition(change: old.Change) -> alerts.AlertTransition:
    subject = change.subject
    return alerts.AlertTransition(
        rule=subject.name,
        severity=subject.severity,
        model=subject.model,
        class_name=subject.class_name,
        field=subject.field,
        segment=subject.segment,
        state=change.state,
        time=change.time,
        event=change.event,
        fired=change.fired,
        summary=change.summary,
        evidence=change.evidence,
        labels=change.labels,
        annotations=change.annotations,
    )
