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


def rule(old: Plain, segments: int = 1) -> Plain:
    """`segments` are those of its `per` field."""
    meaning, firing, incidents, state = fields(old, "state_key firing incidents state")
    by_segment = defaultdict(list)
    for start, joined in (fields(incident, "start classes") for incident in incidents):
        by_segment[start["segment"]].append({"start": transition(start), "classes": dict(joined)})
    return (_drift(old, segments) if state["type"] == "drift" else _state(dict(state))) | {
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
            new |= {"last_row": None, "is_labeled": True, "review_at": NO_TIME}
            new["unestimated"] = None
            return new | {"pending": _by_key(old["pending"])}
        case "silence":
            last_label = {(-1, segment): at for segment, at in old["last_label"]}
            return old | {"last_label": last_label, "takeover": (0, NO_TIME)}
        case "spike":
            late = dict(old.pop("late"))
            return renamed(old, numbering="segment_numbering", budgets="credit") | {
                "series": _by_key([(key, _series(series)) for key, series in old["series"]]),
                "budgets": {
                    c: {"cases": None, "time": credit, "weight": 1.0} for c, credit in old["credit"]
                },
                "left_out": [],
                "logs": {},
                "only_trusted": False,
                "backfills": {"last": NO_TIME, "days": 0, "day_began": NO_TIME},
                "rollout": {"outcomes": 0, "due": 0, "accepted": []},
                "modes": {class_id: _mode(labels) for class_id, labels in late.items()},
                "periods": {
                    (class_id, segment): _by_period(series, labels)
                    for class_id, labels in late.items()
                    for segment, series in labels["series"]
                },
            }
    return old


def _drift(rule: Plain, segments: int) -> Plain:
    """Converts a drift rule. Its counts begin with the next step; see `format_2._steps`."""
    old, span = rule["state"], int(rule["state_key"][2][:-2])
    usual, is_judged = {}, np.isin(np.arange(segments), [key[1] for key in old["judged"]])
    for hour, inputs, gaps in old["usual"]:
        gaps = gaps.reshape(inputs, -1, 20)
        usual[hour] = np.full((2, inputs, segments, 20), np.nan, gaps.dtype)
        usual[hour][:, :, : gaps.shape[1]] = gaps
    none = np.zeros(0, np.int64)
    learned = {"coming": {}, "usual": {"by_hour": usual, "withheld": {}}, "overlaps_until": none}
    learned |= {"traffic": np.zeros((2, 0)), "usual_rows": np.zeros(0)}
    return {
        "type": "drift",
        "reference": old["reference"],
        "segments": segments,
        "spans": {span: learned},
        "warnings": _by_key([(key, _warning(cause, span)) for key, cause in rule["firing"]]),
        "judged_until": np.where(is_judged, old["due"], NO_TIME),
        "has_learned": np.full(segments, old["days"] >= 7),
        "margin": np.ones((1, 0)),
        "buffered": [],
        "peaks": {},
        "earlier": {},
        "counted": None,
        "is_complete": False,
        "reference_due": NEVER,
        "due": old["due"],
        **dict.fromkeys(["renew_at", "retry_at"], old["reference_due"]),
        **dict.fromkeys(["review_at", "now", "known_until"], NO_TIME),
    }


def _warning(cause: Plain, span: int) -> Plain:
    return {
        "first_span": span,
        "span": span,
        "began": cause["fired"] - span,
        "settled": cause["fired"] + span,
        "notified": cause["evidence"]["notified"],
        "refresh_at": NO_TIME,
        "is_clear": True,
        "is_first_day": False,
        "furthest": None,
        "is_of_scores": True,
    }


def _series(old: Plain) -> Plain:
    new = renamed(old, step="open_step", ids="missed_ids")
    test = {name: new.pop(name) for name in ("baseline", "rises", "firing", "incident", "recovery")}
    test["recovery"] = [*test["recovery"], 0.0, 0.0]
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
        "audit_due": NEVER,
        "due": {segment: due for segment, _ in late["series"] if due},
        "shares": {},
        "shortest_delay": 0,
        "long_delay": 0,
        "uses_given": not late["audit_changed"],
        "last_times": [NO_TIME, NO_TIME],
        "has_stand_in": False,
        "last_look": [NO_TIME, 0, 0],
        "doubts_catches": False,
        "better_labeled": None,
        "ignores_shadows": False,
    }


def _by_period(old: Plain, late: Plain) -> Plain:
    """What receivers were told is not known, so the first review takes it from the incident."""
    incident = {
        "period": _period(late),
        "told": 1e12,
        "told_from": NO_TIME,
        "times_worse": 0,
        "earliest_end": NO_TIME,
        "is_relapse": False,
        "reference": None,
        "is_fixed": False,
        "was_clear": True,
    }
    return {
        "incident": None if old["began"] is None else incident | {"began": old["began"]},
        "left_out": old["excluded"],
        "judged_from": NO_TIME,
        "usual": {
            "by_period": {},
            "learned_at": NO_TIME,
            "first_case": late["since"],
            "rate": 0.0,
            "rests_on": {},
            "has_strong_cycle": False,
            "cycle_known_at": NO_TIME,
            "cycle_reach": 0.0,
        },
        "seen": old["seen"],
        "ids": old["ids"],
        "ended_at": NO_TIME,
        "is_unordered": False,
        "uses_given": late["uses_given"],
    } | dict.fromkeys(["baseline", "rate", "surplus", "slack", "surplus_of_day"], 0.0)
