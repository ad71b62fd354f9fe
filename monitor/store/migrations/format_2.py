"""The state of format 2 as that of format 3. Each window's buckets become a layer."""

from typing import Any

import numpy as np
from numpy.lib.recfunctions import append_fields

from monitor.config.monitoring import Monitoring
from monitor.counts.label_sample import LabelSample
from monitor.store.migrations import format_2_delays, format_2_rules
from monitor.store.migrations.format_2_rules import transition
from monitor.store.migrations.plain import Plain, fields, renamed
from monitor.times import NEVER, NO_TIME

_STEPS = 60  # of a time window
_SUM = "sum of "


def checkpoint(old: Plain) -> Plain:
    return renamed(old, rejections="recent_rejections") | {
        "models": {name: _model(model, old["now"]) for name, model in old["models"].items()},
        "comparisons": dict(_comparison(pair, old["models"]) for pair in old["comparisons"]),
        "transitions": list(map(transition, old["transitions"])),
        "marks": [[*mark, None] for mark in old["marks"]],
        "misdated": {},
        "families": {},
        "replaced": [],
    }


def command(old: Plain, config: Monitoring) -> Plain:
    """The rows of a model with over two classes now end in a confidence."""
    for rows in *old.get("outcomes", ()), *old.get("unlabeled", ()):
        if config.settings_of(rows["model"]).has_confidence:
            rows["values"] = [*rows["values"], np.full(len(rows["time"]), np.nan)]
    return old


def _classes(model: Plain) -> int:
    return 2 if model["tags"] else max(len(model["classes"]), 2)


def _model(old: Plain, now: int, parent: Plain | None = None) -> Plain:
    """Converts a model, or a tag, which has the segments of its `parent`."""
    names = {field: known["names"] for field, known in (parent or old)["segments"].items() if field}
    new, classes = dict(old), _classes(old)
    cohorts, abnormal = new.pop("cohorts"), new.pop("recent")
    kinds = {"outcomes": _by_field(new.pop("breakdowns"), classes, has_own_history=bool(cohorts))}
    if cohorts:
        kinds |= {kind: _by_field(cohorts[kind], classes) for kind in ("labeled", "unlabeled")}
    for rule in old["rules"].values():
        if rule["state"]["type"] == "drift":
            by_field = kinds["labeled" if cohorts else "outcomes"]
            by_field[rule["state_key"][0]]["layers"] += _steps(rule)
    delays = format_2_delays.delays(old, classes, now)
    first_day = {"sums": None, "leap": None} | dict.fromkeys(
        ["began", "trend_at", "cycle_at", "jump_at", "pilot_ended"], NEVER
    )
    return new | {
        "counts": {
            "breakdowns": kinds,
            "delays": delays,
            "abnormal": abnormal,
            "first_day": first_day,
            "label_sample": vars(LabelSample()),
        },
        "segments": {} if parent else _segments(old["segments"]),
        "cases": [_cases(*fields(kind, "chunks dropped_through")) for kind in old["cases"]],
        "rules": {
            name: format_2_rules.rule(rule, len(names.get(rule["state_key"][0], [None])))
            for name, rule in old["rules"].items()
        },
        "tags": {tag: _model(model, now, old) for tag, model in old["tags"].items()},
        "traffic": {"names": {}, "total": 0, "last": NO_TIME},
        "releases": [],
        "predecessor": None,
    }


def _comparison(old: Plain, models: Plain) -> tuple[tuple[str, str], Plain]:
    new, classes = dict(old), _classes(models[old["champion"]])
    return (new.pop("champion"), new.pop("challenger")), {
        "pairing": {"waiting": _queue([*map(_with_prediction_time, new.pop("waiting"))])},
        **new,
        "model": None,
        "tags": {},
        "segments": _segments(old["segments"]),
        "breakdowns": _by_field(old["breakdowns"], classes),
        "rules": {name: format_2_rules.rule(rule) for name, rule in old["rules"].items()},
    }


def _cases(chunks: list[Any], dropped_through: int) -> list[Any]:
    """Numbers all cases 0, since format 2 lacks their places among the model's outcomes."""
    numbered = [(names, rows | {"number": 0 * rows["time"]}) for names, rows in chunks]
    return [numbered, dropped_through]


def _segments(by_field: Plain) -> Plain:
    return {
        field: old | {name: np.array(old[name], np.int64) for name in ("admitted_at", "last_seen")}
        for field, old in by_field.items()
        if field
    }


def _by_field(old: Plain, classes: int, has_own_history: bool = False) -> dict[str | None, Plain]:
    return {field or None: _breakdown(b, classes, has_own_history) for field, b in old.items()}


def _breakdown(old: Plain, classes: int, has_own_history: bool) -> Plain:
    new, layers, history, queues, trend = dict(old), [], list[Plain](), {}, None
    for name, window in new.pop("windows").items():
        if window["type"] == "count":
            queues[name] = {segment: _queue(chunks) for segment, chunks in window["rows"]}
        elif window["type"] == "time":
            _, since, _, buckets = fields(window, "type since oldest_bucket buckets")
            layers.append(_layer(name, since, _numbered(buckets, int(name[:-2]) // _STEPS)))
        else:
            _, since, parts, shift, points = fields(window, "type since parts trend_shift trend")
            layers.append(_layer(name, since, {(NO_TIME, NEVER): parts} if parts else {}))
            trend = {"classes": classes, "shift": shift, "points": _points(points, shift)}
    for name, periods in new.pop("by_period").items():
        since, buckets = fields(periods, "since buckets")
        layer = _layer(name, since, {(start, end): parts for start, end, parts in buckets})
        (history if has_own_history else layers).append(layer)
    features = {name: [since] for name, since in new.pop("features_since").items()}
    return new | {
        "features": features,
        "counted": _cells(old["counted"]),
        "retracted": _cells(old["retracted"]),
        "layers": layers,
        "history_layers": history,
        "count_windows": queues,
        "count_windows_since": dict.fromkeys(queues, old["since"]),
        "trend": trend,
    }


def _layer(reader: str, since: int, buckets: object, until: int = NEVER) -> Plain:
    return {"readers": [reader], "counted": (since, until), "buckets": buckets}


def _numbered(buckets: list[tuple[int, object]], width: int) -> dict[tuple[int, int], object]:
    return {(number * width, (number + 1) * width): parts for number, parts in buckets}


def _steps(drift_rule: Plain) -> list[Plain]:
    """A drift rule kept its own buckets, from which nothing was retracted."""
    step = int(drift_rule["state_key"][2][:-2]) // 4
    buckets = _numbered(drift_rule["state"]["steps"], step)
    return [_layer(f"steps of {step}us", NO_TIME, buckets, until=NO_TIME)]


def _points(old: list[tuple[int, int, Plain]], shift: int) -> dict[int, object]:
    points: dict[int, object] = {}
    for since, until, cells in old:
        number = until >> shift
        while number in points:  # format 1 could have several at one time
            number += 1
        points[number] = (since, until), _cells(cells)
    return points


def _cells(columns: Plain) -> Plain:
    sums = {name.removeprefix(_SUM): c for name, c in columns.items() if name.startswith(_SUM)}
    return {name: c for name, c in columns.items() if not name.startswith(_SUM)} | {"sums": sums}


def _with_prediction_time(rows: np.ndarray) -> np.ndarray:
    """Adds the time of the prediction, for which that of the label stands in."""
    return np.asarray(append_fields(rows, "predicted_at", rows["time"], usemask=False))


def _queue(chunks: list[np.ndarray]) -> tuple[object, int]:
    return chunks, sum(map(len, chunks))
