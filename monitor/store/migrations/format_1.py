"""Each record of format 1 as the record of format 2 that means the same."""

from typing import Any

import numpy as np

from monitor.store.migrations import format_1_positions
from monitor.store.migrations.plain import Plain, fields, renamed
from monitor.times import NEVER, NO_TIME


def checkpoint(old: Plain) -> Plain:
    joining = {model for model, counter, _, _ in old["feed"] if counter == "pending"}
    return renamed(old, recent_rejections="examples", transitions="history") | {
        "models": {
            n: _model(model, old["now"], n in joining) for n, model in old["models"].items()
        },
        "transitions": list(map(transition, old["history"])),
        "comparisons": [],
        "observations": [],
        "marks": [],
    }


def command(old: Plain) -> Plain:
    return renamed(old, rejections="examples") | {
        "type": "ingest",
        "outcomes": list(map(_outcomes, old["outcomes"])),
        "first_seen": {},
        "unlabeled": [],
        "observations": [],
    }


def transition(old: Plain) -> Plain:
    rest = {name: value for name, value in old.items() if name != "subject"}
    return renamed(old["subject"], rule="name") | rest


def position(source: str, old: Any) -> Any:
    if source == "workers":
        return {origin: renamed(mark, reloads="changes") for origin, mark in old.items()}
    return format_1_positions.migrated(old) if source.startswith("file:") else old


def _outcomes(old: Plain) -> Plain:
    new = renamed(
        old, label="truth", processed_at="moment", sign="weight", first_counted_at="counted"
    )
    return new | {
        "segments": [fields(factor, "codes names") for factor in old["segments"]],
        "replaced": old["weight"] < 0,
        "first_counted_at": np.where(old["weight"] < 0, old["counted"], NEVER),
        "predicted_at": old["time"],
        "prediction_counted_at": np.where((old["token"] == 0) & old["labeled"], NEVER, NO_TIME - 1),
    }


def _model(old: Plain, now: int, has_joined: bool) -> Plain:
    """Format 1 kept nothing by the time of the prediction, so estimates start empty."""
    return old | {
        "now": now,
        "last_seen": now,
        "cases": [],
        "segments": {field: _segments(b, now) for field, b in old["breakdowns"].items() if field},
        "breakdowns": {field: _breakdown(b) for field, b in old["breakdowns"].items()},
        "cohorts": {"labeled": {}, "unlabeled": {}, "delays": None} if has_joined else None,
        "tags": {},
        "recent": {"incidents": [], "normal_since": NO_TIME},
        "rules": {name: _rule(rule, now) for name, rule in old["rules"].items()},
    }


def _segments(breakdown: Plain, now: int) -> Plain:
    names = breakdown["segments"]
    times = {"admitted_at": [NO_TIME] * len(names), "last_seen": [now] * len(names)}
    return {"cap": breakdown["cap"], "names": names, "removed_at": NO_TIME} | times


def _breakdown(old: Plain) -> Plain:
    kept = {name: value for name, value in old.items() if name not in ("cap", "segments")}
    windows = {key: _window(key, window) for key, window in old["windows"].items()}
    return kept | {"since": NO_TIME, "by_period": {}, "windows": windows}


def _window(definition: str, old: Plain) -> Plain:
    if definition.endswith("us"):
        since, oldest, steps = fields(old, "since oldest steps")
        buckets = [(number, list(map(_summaries, parts))) for number, parts in steps]
        return {"type": "time", "since": since, "oldest_bucket": oldest, "buckets": buckets}
    if definition != "all":
        return {"type": "count"} | renamed(old, rows="groups")
    since, parts, _, _, points = fields(old, "since parts seen width stretches")
    trend = [(points[max(at - 1, 0)][0], end, cells) for at, (end, cells) in enumerate(points)]
    parts = list(map(_summaries, parts))
    return {"type": "all", "since": since, "parts": parts, "trend_shift": 0, "trend": trend}


def _summaries(tally: Plain) -> Plain:
    cells, histograms = fields(tally, "cells histograms")
    scores = {f"scores {name}": renamed(bins, segment="group") for name, bins in histograms.items()}
    return {"confusion": cells} | scores


def _rule(old: Plain, now: int) -> Plain:
    state = {name: value for name, value in old.items() if name not in ("meaning", "firing")}
    if old["meaning"][1] == "silence":
        state = {"type": "silence"} | renamed(state, last_label="heard", grace_until="deaf_until")
    elif old["meaning"][1] in ("false_negatives", "false_positives"):
        state = {"type": "spike", "late": []} | renamed(state, segment_numbering="numbering")
        state["series"] = [(key, _series(series)) for key, series in state["series"]]
        state["credit"] = [
            (c, renamed(paid, balances="pots")) for c, paid in state["credit"] if paid
        ]
    else:
        state = renamed(state, within_limits="fine", with_new_cases="news")
        state |= {"type": "threshold", "changed_at": now, "rate_limit": NO_TIME}
    firing = [(key, transition(change)) for key, change in old["firing"]]
    # Each class was notified by itself, so each is owed its own resolution.
    incidents = [{"start": cause, "classes": [(cause["class_name"], True)]} for _, cause in firing]
    return {"state_key": old["meaning"], "firing": firing, "incidents": incidents, "state": state}


def _series(old: Plain) -> Plain:
    test, cases, step, ids, by_segment = fields(old, "test cases step ids spreads")
    block = {"credit": 0.0, "by_segment": {}, "since": NEVER}
    improvement = {"cusum": 0.0, "run": {"cases": 0, "misses": 0, "began": None}}
    incident = {name: test["incident"][name] for name in ("cases", "misses")}
    rises = zip(test["rises"], by_segment, strict=True)
    return dict(test) | {
        "baseline": renamed(test["baseline"], staged="cleared") | {"improvement": improvement},
        "rises": [renamed(r, since_zero="suspect") | {"by_segment": by} for r, by in rises],
        "cases": cases,
        "open_step": step and renamed(step, by_segment="spread") | {"since": NEVER},
        "suspect_from": NO_TIME,
        "last_incident": (NO_TIME, NO_TIME),
        "present": (block | incident, block | {"cases": 0, "misses": 0}),
        "missed_ids": ids,
    }
