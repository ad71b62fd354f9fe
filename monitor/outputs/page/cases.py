"""Finds exactly the wrong cases that a count on the page, or in an alert, is of."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.counts.calendar import ALL_TIME, Period
from monitor.counts.grids import grid_of
from monitor.counts.summaries.confusion import CONFUSION
from monitor.engine.cases import CaseChunk, CasesView
from monitor.engine.snapshot import ModelView
from monitor.figures.place import Place
from monitor.figures.selection import Selection
from monitor.figures.values import Json
from monitor.outputs.cases import FLAGGED, MISSED, CaseList, kinds_with, matches
from monitor.stats.arrays import Bools, Ints
from monitor.times import NEVER, NO_TIME


@dataclass(frozen=True)
class CaseSpan:
    """Says which of a model's kept cases are meant. Each condition narrows them."""

    subject: dict[str, str]  # `class`, `outcome` and the keys of a `Place`, as in /api/v1/cases
    taken_for: str | None = None  # the predicted class
    predicted: Period = ALL_TIME
    labeled_since: int = NO_TIME
    counted_since: int = NO_TIME
    as_of: tuple[int, int] = NEVER, 0  # a time, and the model's outcomes within that instant
    after: int = NO_TIME  # so many of the model's outcomes
    count: int | None = None  # if it is known; they are then the last so many

    def holds(self, chunk: CaseChunk, model: ModelView) -> Bools:
        rows, (time, number) = chunk.rows, self.as_of
        found = matches(self.subject, self.predicted, chunk, model) & (rows.number > self.after)
        found &= (rows.time >= self.labeled_since) & (rows.processed_at >= self.counted_since)
        found &= (rows.processed_at < time) | (rows.processed_at == time) & (rows.number <= number)
        if self.taken_for is not None:
            found &= rows.predicted == model.settings.reported_classes.get(self.taken_for, -1)
        return np.asarray(found)

    def may_lack(self, kept: CasesView) -> bool:
        """Whether cases have been dropped that may have been counted within it."""
        since = max(self.predicted.since, self.labeled_since, self.counted_since)
        oldest = kept.chunks[0].rows.processed_at[0] if kept.chunks else NEVER
        return bool(kept.dropped_through > NO_TIME and oldest >= since)


class Found(NamedTuple):
    """Holds the cases of a span that are still kept."""

    span: CaseSpan
    kept: CaseList

    def within(self, place: Place) -> "Found":
        where = {key: name for key, name in place._asdict().items() if name is not None}
        if where.items() <= self.span.subject.items():
            return self
        narrowed = self.kept.where(partial(matches, where, ALL_TIME))
        return Found(replace(self.span, count=None), narrowed)

    def listed(self, limit: int | None = None) -> Json:
        return {
            "cases": list(self.kept.newest(limit).cases),
            "kept": self.kept.total,
            "count": self.span.count,
            "truncated": self.kept.truncated,
        }


def find(model: ModelView, span: CaseSpan) -> Found:
    model = model.tags.get(span.subject.get("class", ""), model)
    kept = CaseList.of([model], span.subject, timed=True).where(span.holds)
    truncated = any(map(span.may_lack, kinds_with(model, span.subject.get("outcome"))))
    if span.count is not None:
        positions = (
            kept.newest().positions[::-1] if span.predicted.since > NO_TIME else kept.positions
        )
        kept = replace(kept, positions=positions[max(kept.total - span.count, 0) :])
        truncated &= kept.total < span.count
    return Found(span, replace(kept, truncated=truncated))


def wrong_counts(selection: Selection, name: str | None) -> dict[str, int]:
    """Counts a class's wrong labeled rows of each kind, whatever the weights or the estimate."""
    matrix = _matrix(selection, name)
    if name is None:
        return {"wrong": int(matrix.sum() - matrix.trace())}
    at = selection.classes[name]
    sums = matrix[at].sum(), matrix[:, at].sum()
    return {kind: int(n - matrix[at, at]) for kind, n in zip((MISSED, FLAGGED), sums, strict=True)}


def span_of(
    model: ModelView,
    selection: Selection,
    name: str | None,
    kind: str,
    taken_for: str | None,
    now: int,
) -> CaseSpan:
    """`kind` is a key of `wrong_counts`."""
    subject = {"class": name, "outcome": name and kind} | selection.place._asdict()
    count = wrong_counts(selection, name)[kind]
    if name is not None and taken_for in selection.classes:
        count = int(_matrix(selection, name)[selection.classes[name], selection.classes[taken_for]])
    span = CaseSpan({k: v for k, v in subject.items() if v is not None}, taken_for, count=count)
    if model.range:
        return replace(span, predicted=model.range)
    window = next(window for window in model.settings.windows if window.name == selection.window)
    return replace(span, labeled_since=grid_of(window).kept(now).since)


def _matrix(selection: Selection, name: str | None) -> Ints:
    table = selection.view(name).table
    return np.asarray(table.summary(CONFUSION.name).matrix(selection.segment_id, table.classes))
