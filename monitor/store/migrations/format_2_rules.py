"""Alerts and the state of rules, from format 2 to format 3."""

from collections import defaultdict
from typing import Any

import numpy as np

from monitor.store.migrations.plain import Plain, fields, renamed

_SUBJECT = "name", "severity", "model", "class_name", "field", "segment"


def transition(old: Plain) -> Plain:
    new = renamed(old, name="rule")
    return {"subject": {name: new.pop(name) for name in _SUBJECT}} | new


def rule(old: Plain, classes: int) -> Plain:
    meaning, firing, incidents, state = fields(old, "state_key firing incidents state")
    by_segment = defaultdict(list)
    for start, joined in (fields(incident, "start classes") for incident in incidents):
        by_segment[start["segment"]].append({"start": transition(start), "classes": dict(joined)})
    return _state(dict(state), classes) | {
        "meaning": meaning,
        "firing": _by_key([(key, transition(cause)) for key, cause in firing]),
        "incidents": {"by_segment": by_segment},
    }


def _by_key(entries: list[Any]) -> dict[tuple[int, int], Any]:
    return {tuple(key): value for key, value in entries}


def _state(old: Plain, classes: int) -> Plain:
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
            return renamed(old, numbering="segment_numbering", budgets="credit") | {
                "series": _by_key([(key, _series(series)) for key, series in old["series"]]),
                "budgets": {c: {"cases": None, "time": credit} for c, credit in old["credit"]},
                "late": {class_id: _late(late) for class_id, late in old["late"]},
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


def _late(old: Plain) -> Plain:
    new = dict(old)
    timing = {name: np.array(new.pop(name)) for name in ("delays", "gaps")}
    for name in "cases", "predictions", "by_field":
        closed, parts, first = fields(old[name], "closed open first")
        parts = [part.reshape(7, -1) for part in parts]
        new[name] = {"closed": closed.reshape(7, -1), "open": parts, "first": first}
    return (
        {"timing": timing | {"last": new.pop("last_labels")}}
        | new
        | {"series": dict(old["series"]), "given": None, "misses_are_passed": True, "classes": 1}
    )
