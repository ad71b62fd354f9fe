"""Alerts and the state of rules, from format 2 to format 3."""

from collections import defaultdict
from typing import Any

import numpy as np

from monitor.counts.triangle import PERIODS
from monitor.store.migrations.plain import Plain, fields, renamed
from monitor.times import NEVER, NO_TIME

_SUBJECT = "name", "severity", "model", "class_name", "field", "segment"


def transition(old: Plain) -> Plain:
    new = renamed(old, name="rule")
    return {"subject": {name: new.pop(name) for name in _SUBJECT}} | new


def rule(old: Plain) -> Plain:
    meaning, firing, incidents, state = fields(old, "state_key firing incidents state")
    by_segment = defaultdict(list)
    for start, joined in (fields(incident, "start classes") for incident in incidents):
        by_segment[start["segment"]].append({"start": transition(start), "classes": dict(joined)})
    return _state(dict(state)) | {
        "meaning": meaning,
        "firing": _by_key([(key, transition(cause)) for key, cause in firing]),
        "incidents": {"by_segment": by_segment},
    }


def _by_key(entries: list[Any]) -> dict[tuple[int, int], Any]:
    return {tuple(key): value for key, value in entries}


def _state(old: Plain) -> Plain:
    match old["type"]:
        case "threshold":
            new = renamed(old, within="within_limits")
            return new | {"pending": _by_key(old["pending"]), "last_row": None}
        case "silence":
            return old | {"last_label": {(-1, segment): at for segment, at in old["last_label"]}}
        case "drift":
            del old["steps"]  # they are a layer of the bucket store
            usual = {hour: gaps.reshape(inputs, -1, 20) for hour, inputs, gaps in old["usual"]}
            return old | {"usual": {"by_hour": usual}}
        case "spike":
            late = dict(old.pop("late"))
            return renamed(old, numbering="segment_numbering", budgets="credit") | {
                "series": _by_key([(key, _series(series)) for key, series in old["series"]]),
                "budgets": {c: {"cases": None, "time": credit} for c, credit in old["credit"]},
                "modes": {class_id: _mode(labels) for class_id, labels in late.items()},
                "periods": {
                    (class_id, segment): _by_period(series, labels)
                    for class_id, labels in late.items()
                    for segment, series in labels["series"]
                },
            }
    return old


def _series(old: Plain) -> Plain:
    new = renamed(old, step="open_step", ids="missed_ids")
    test = {name: new.pop(name) for name in ("baseline", "rises", "firing", "incident", "recovery")}
    counts, stage = (block | {"began": None} for block in old["present"])
    return new | {
        "by_segment": [rise.pop("by_segment") for rise in test["rises"]],
        "test": test,
        "step": new["step"] and new["step"] | {"began": None},
        "present": {"counts": counts, "stage": stage},
    }


def _period(late: Plain) -> int:
    return next((period for period in PERIODS if period >= late["period"]), PERIODS[-1])


def _mode(late: Plain) -> Plain:
    (catches, misses), period = np.sum(late["delays"], axis=1).tolist(), _period(late)
    due = -(-late["due"] // period) * period if late["by_age"] and late["due"] < NEVER else None
    return {
        "since": late["since"],
        "period": period,
        "by_period": late["by_age"],
        "is_late": late["by_age"],
        "cases": catches + misses,
        "misses": misses,
        "check_at": 0,
        "check_due": NEVER,
        "due": {segment: due for segment, _ in late["series"] if due},
        "shares": {},
        "uses_given": not late["audit_changed"],
    }


def _by_period(old: Plain, late: Plain) -> Plain:
    """What receivers were told is not known, so the first review takes it from the incident."""
    incident = {
        "period": _period(late),
        "told": 1e12,
        "told_from": NO_TIME,
        "reference": None,
        "is_fixed": False,
        "was_clear": True,
    }
    return {
        "incident": None if old["began"] is None else incident | {"began": old["began"]},
        "left_out": old["excluded"],
        "usual": {"by_period": {}, "learned_at": NO_TIME, "first_case": late["since"], "rate": 0.0},
        "seen": old["seen"],
        "ids": old["ids"],
        "uses_given": late["uses_given"],
    } | dict.fromkeys(["baseline", "rate", "surplus", "slack"], 0.0)
