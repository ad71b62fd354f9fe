"""Lists the wrong predictions, for /api/v1/cases, the page and `monitor report --cases`."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from monitor.config.models import VERSION
from monitor.config.spelling import segment_name
from monitor.counts.calendar import ALL_TIME, Period
from monitor.counts.segments import OVERFLOW
from monitor.engine.cases import CaseChunk, CasesView
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.errors import NotFound, Refused
from monitor.figures.values import Json
from monitor.outputs.csv_text import csv_pieces
from monitor.outputs.parameters import check_known, one_of, option
from monitor.outputs.streaming import Members, json_pieces
from monitor.stats.arrays import Bools, Ints
from monitor.store.history.query import range_of
from monitor.times import NO_TIME, iso

_PARAMETERS = (
    *("model", "version", "class", "outcome", "field", "segment"),
    *("since", "until", "limit", "format"),
)
MISSED, FLAGGED = "false_negative", "false_positive"
_COLUMNS = (
    *("id", "model", "class", "outcome", "predicted_at", "labeled_at"),
    *("score", "prediction", "label"),
)


@dataclass(frozen=True)
class CaseList:
    """Holds some of the kept wrong cases by their positions. Each is rendered as it is read."""

    chunks: list[tuple[ModelView, CaseChunk]]
    positions: Ints  # among the rows of all chunks, one after the other
    query: Mapping[str, str]  # its `class` and `outcome` say as which error a case is shown
    timed: bool
    truncated: bool = False  # a limit may have left some out

    @classmethod
    def of(cls, models: list[ModelView], query: Mapping[str, str], timed: bool) -> Self:
        """Lists all that these models keep."""
        chunks = [(m, chunk) for m in models for kind in m.cases for chunk in kind.chunks]
        return cls(chunks, np.arange(sum(len(chunk.rows) for _, chunk in chunks)), query, timed)

    @property
    def total(self) -> int:
        return len(self.positions)

    def column(self, name: str) -> Ints:
        """Gives one of the integer columns of `WrongOutcomes`."""
        parts = (getattr(chunk.rows, name) for _, chunk in self.chunks)
        return np.concatenate([np.empty(0, np.int64), *parts])[self.positions]

    def where(self, holds: Callable[[CaseChunk, ModelView], Bools]) -> Self:
        kept = np.concatenate([np.empty(0, bool), *(holds(c, model) for model, c in self.chunks)])
        return replace(self, positions=self.positions[kept[self.positions]])

    def newest(self, limit: int | None = None) -> Self:
        """Orders them by the time of the prediction, the newest first."""
        order = np.argsort(self.column("predicted_at"), kind="stable")[::-1]
        return replace(self, positions=self.positions[order[:limit]])

    @property
    def cases(self) -> Iterator[Json]:
        for number, row in zip(*self._chunks_and_rows(), strict=True):
            model, chunk = self.chunks[number]
            yield _case(model, chunk, int(row), self.query, self.timed)

    def as_json(self) -> Iterator[bytes]:
        return json_pieces(Members([("cases", self.cases), ("truncated", self.truncated)]))

    def as_csv(self) -> Iterator[bytes]:
        used = dict.fromkeys(self._chunks_and_rows()[0].tolist())
        fields = dict.fromkeys(field for number in used for field in self.chunks[number][1].fields)
        rows = ([*map(c.get, _COLUMNS), *map(c["segments"].get, fields)] for c in self.cases)
        return csv_pieces([*_COLUMNS, *fields], rows)

    def _chunks_and_rows(self) -> tuple[Ints, Ints]:
        starts = np.cumsum([0, *(len(chunk.rows) for _, chunk in self.chunks)])
        numbers = starts.searchsorted(self.positions, "right") - 1
        return numbers, self.positions - starts[numbers]


def chosen_cases(snapshot: Snapshot, query: Mapping[str, str]) -> CaseList:
    """Lists the cases that a query asks for, newest first. Without `model` they are of all."""
    query = {key: value for key, value in query.items() if value}
    check_known(query, *_PARAMETERS)
    option(query, "outcome", MISSED, FLAGGED)
    if (limit := query.get("limit")) and not (limit.isdecimal() and len(limit) < 10):
        raise Refused("`limit` is a whole number")
    if "field" in query and "segment" not in query:
        raise NotFound("`field` needs `segment`")
    within = range_of(query, snapshot.calendar, snapshot.now) or ALL_TIME
    names = [one_of("model", query["model"], snapshot.models)] if "model" in query else None
    models = [part for name in names or snapshot.models for part in snapshot.models[name].by_class]
    if "class" in query:
        one_of("class", query["class"], [c for m in models for c in m.settings.reported_classes])
    if "field" in query:
        one_of("field", query["field"], [field for m in models for field in m.by_field])

    found = CaseList.of(models, query, snapshot.timed).where(partial(matches, query, within))
    newest = found.newest(int(limit) if limit else None)
    has_dropped = any(
        kind.dropped_through >= max(within.since, NO_TIME + 1)
        for model in models
        for kind in kinds_with(model, query.get("outcome"))
    )
    return replace(newest, truncated=has_dropped or newest.total < found.total)


def kinds_with(model: ModelView, outcome: str | None) -> list[CasesView]:
    """A binary model keeps its false flags first, and its misses apart from them."""
    is_apart = outcome and len(model.cases) == 2
    return [model.cases[outcome == MISSED]] if is_apart else model.cases


def matches(query: Mapping[str, str], within: Period, chunk: CaseChunk, model: ModelView) -> Bools:
    rows, settings = chunk.rows, model.settings
    found = (rows.predicted_at >= within.since) & (rows.predicted_at < within.until)
    if name := query.get("class", None if settings.classes else settings.class_names[1]):
        class_id = settings.reported_classes.get(name, -1)
        sides = {MISSED: rows.label == class_id, FLAGGED: rows.predicted == class_id}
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


def _case(
    model: ModelView, chunk: CaseChunk, row: int, query: Mapping[str, str], timed: bool
) -> Json:
    rows, settings, names = chunk.rows, model.settings, model.settings.class_names
    label, predicted = names[rows.label[row]], names[rows.predicted[row]]
    # With many classes, a case is a false negative of its label unless the query says otherwise.
    name = query.get("class", predicted if query.get("outcome") == FLAGGED else label)
    name = name if settings.classes else names[1]
    score = float(rows.values[list(settings.reported_classes).index(name)][row])
    return {
        "id": rows.ids[row],
        "model": model.name,
        "class": name,
        "outcome": MISSED if name == label else FLAGGED,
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
