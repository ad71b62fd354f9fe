"""Lists the wrong predictions, newest first, for /api/v1/cases and `monitor report --cases`."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from monitor.config.models import VERSION
from monitor.config.spelling import segment_name
from monitor.counts.calendar import Period
from monitor.counts.segments import OVERFLOW
from monitor.engine.cases import CaseChunk
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.errors import NotFound, Refused
from monitor.figures.values import Json
from monitor.outputs.csv_text import csv_pieces
from monitor.outputs.curves import one_of
from monitor.outputs.streaming import Members, json_pieces
from monitor.stats.arrays import Bools
from monitor.store.history.query import Query
from monitor.text import quoted, suggestion
from monitor.times import NEVER, NO_TIME, iso

_PARAMETERS = (
    *("model", "version", "class", "outcome", "field", "segment"),
    *("since", "until", "limit", "format"),
)
_OUTCOMES = ("false_negative", "false_positive")
_COLUMNS = (
    "id",
    "model",
    "class",
    "outcome",
    "predicted_at",
    "labeled_at",
    "score",
    "prediction",
    "label",
)


class ChosenCases(NamedTuple):
    """Holds the cases that a query asks for. Each is made as it is read, which it can be once."""

    cases: Iterator[Json]
    total: int
    fields: list[str]  # of their segments
    truncated: bool

    def pieces(self, is_csv: bool) -> Iterator[bytes]:
        found = {"cases": self.cases, "truncated": self.truncated}
        return as_csv(found, self.fields) if is_csv else json_pieces(Members(found.items()))


def chosen_cases(snapshot: Snapshot, query: Mapping[str, str]) -> ChosenCases:
    """Without `model`, of all. With many classes, a case is a false negative of its label."""
    query = {key: value for key, value in query.items() if value}
    _check(query)
    asked = Query.of(query, snapshot.calendar, snapshot.now)
    within = (asked and asked.range) or Period(NO_TIME, NEVER)
    models = list(snapshot.models.values())
    if "model" in query:
        models = [snapshot.models[one_of("model", query["model"], snapshot.models)]]
    models = [part for model in models for part in model.by_class]
    for key, known in (
        ("class", [name for model in models for name in model.settings.reported_classes]),
        ("field", [field for model in models for field in model.by_field]),
    ):
        if key in query:
            one_of(key, query[key], known)
    chunks = [(m, chunk) for m in models for view in m.cases for chunk in view.chunks]
    is_truncated = any(
        view.dropped_through >= max(within.since, NO_TIME + 1)
        for model in models
        for kind, view in enumerate(model.cases)
        if model.settings.classes or query.get("outcome") != _OUTCOMES[kind]
    )
    # A row for each case: its time, the number of its chunk, and its place there.
    parts = [np.empty((0, 3), np.int64)]
    for number, (model, chunk) in enumerate(chunks):
        rows = np.flatnonzero(matches(chunk, model, query, within))
        parts.append(np.stack([chunk.rows.predicted_at[rows], 0 * rows + number, rows], axis=1))
    found = np.concatenate(parts)
    newest = found[np.argsort(found[:, 0], kind="stable")[::-1][: int(query.get("limit", NEVER))]]
    used = dict.fromkeys(newest[:, 1].tolist())
    return ChosenCases(
        (
            case_of(chunks[n][0], chunks[n][1], int(row), query, snapshot.timed)
            for _, n, row in newest
        ),
        len(newest),
        list(dict.fromkeys(field for number in used for field in chunks[number][1].fields)),
        is_truncated or len(newest) < len(found),
    )


def as_csv(found: Json, fields: list[str] | None = None) -> Iterator[bytes]:
    """Given their segment `fields`, it reads the cases only once."""
    if fields is None:
        fields = list(dict.fromkeys(field for case in found["cases"] for field in case["segments"]))
    rows = ([*map(c.get, _COLUMNS), *map(c["segments"].get, fields)] for c in found["cases"])
    return csv_pieces([*_COLUMNS, *fields], rows)


def _check(query: Mapping[str, str]) -> None:
    for key in query.keys() - set(_PARAMETERS):
        raise Refused(f"there is no parameter {quoted(key)}; {suggestion(key, _PARAMETERS)}")
    for key, options in ("outcome", _OUTCOMES), ("format", ("json", "csv")):
        if query.get(key, options[0]) not in options:
            raise Refused(f"`{key}` is {' or '.join(options)}, not {quoted(query[key])}")
    if not (query.get("limit", "1").isdecimal() and len(query.get("limit", "")) < 10):
        raise Refused("`limit` is a whole number")
    if "field" in query and "segment" not in query:
        raise NotFound("`field` needs `segment`")


def matches(chunk: CaseChunk, model: ModelView, query: Mapping[str, str], within: Period) -> Bools:
    rows, settings = chunk.rows, model.settings
    found = (rows.predicted_at >= within.since) & (rows.predicted_at < within.until)
    if name := query.get("class", None if settings.classes else settings.class_names[1]):
        class_id = settings.reported_classes.get(name, -1)
        sides = dict(
            zip(_OUTCOMES, (rows.label == class_id, rows.predicted == class_id), strict=True)
        )
        found &= sides.get(query.get("outcome", ""), np.logical_or(*sides.values()))
    if "version" in query:
        found &= _are_in(chunk, model, VERSION, query["version"])
    if "segment" in query:
        field = query.get("field") or next(iter(settings.segments), "")
        found &= _are_in(chunk, model, field, query["segment"])
    return np.asarray(found)


def _are_in(chunk: CaseChunk, model: ModelView, field: str, segment: str) -> Bools:
    values = chunk.segments(field, model.settings)
    if segment == OVERFLOW and field in model.by_field:
        return ~values.map({"", *model.by_field[field].segments}.__contains__).astype(bool)
    return values.map(segment.__eq__) > 0


def case_of(
    model: ModelView, chunk: CaseChunk, row: int, query: Mapping[str, str], timed: bool
) -> Json:
    rows, settings, names = chunk.rows, model.settings, model.settings.class_names
    label, predicted = names[rows.label[row]], names[rows.predicted[row]]
    name = query.get("class", predicted if query.get("outcome") == _OUTCOMES[1] else label)
    name = name if settings.classes else names[1]
    score = float(rows.values[list(settings.reported_classes).index(name)][row])
    return {
        "id": rows.ids[row],
        "model": model.name,
        "class": name,
        "outcome": _OUTCOMES[name != label],
        "predicted_at": iso(int(rows.predicted_at[row])) if timed else None,
        "labeled_at": iso(int(rows.time[row])) if timed and rows.labeled[row] else None,
        "score": None if math.isnan(score) else score,
        "prediction": predicted,
        "label": label,
        "segments": {
            field: settings.renamed(field, segment_name(values.at(row)))
            for field, values in zip(chunk.fields, rows.segments, strict=True)
        },
    }
