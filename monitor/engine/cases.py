"""A model's latest wrong predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.config.models import ModelSettings
from monitor.config.spelling import segment_name
from monitor.counts.calendar import Period
from monitor.events.columns.factor import Factor
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Bools, Ints, rows_by_value
from monitor.times import NEVER, NO_TIME

_SMALL = 500  # rows; such chunks are joined
_MOST_BUFFERED = 16  # batches


@dataclass(frozen=True)
class WrongOutcomes(Outcomes):
    """Their numbers tell which of one instant's cases an alert had seen when it fired."""

    number: Ints  # the model's count of outcomes, with this one


class CaseChunk(NamedTuple):
    """Some wrong predictions, with the segment fields that their model had."""

    fields: list[str]
    rows: WrongOutcomes

    def segments(self, field: str, settings: ModelSettings) -> Factor:
        """Under their present names; empty if the field was added later."""
        if field not in self.fields:
            return Factor.constant("", len(self.rows))
        values = self.rows.segments[self.fields.index(field)]
        return Factor(
            values.codes, [settings.renamed(field, segment_name(n)) for n in values.names]
        )


class CasesView(NamedTuple):
    """The wrong predictions of one kind."""

    chunks: tuple[CaseChunk, ...] = ()  # oldest first
    dropped_through: int = NO_TIME  # the latest prediction among those that no longer fit


class Cases:
    """A binary model keeps `max_cases` of each kind, so that false alarms push out no miss."""

    def __init__(
        self, kinds: list[CasesView], settings: ModelSettings, most: int, within: Period | None
    ) -> None:
        """It keeps `most`, which is more than it shows after `max_cases` was lowered."""
        self._settings, self._within = settings, within or Period(NO_TIME, NEVER)
        kinds[:] = [
            _trimmed(v, most) for v in kinds or [CasesView()] * (1 if settings.classes else 2)
        ]
        self._kinds, self._most = kinds, most
        self._buffered: list[WrongOutcomes] = []  # making a chunk has a high fixed cost

    def add(self, outcomes: Outcomes, numbers: Ints) -> None:
        (wrong,) = (outcomes.label != outcomes.predicted).nonzero()
        if not len(wrong):
            return
        made, (since, until) = outcomes.predicted_at[wrong], self._within
        wrong = wrong[(made >= since) & (made < until)]
        retracted = outcomes.token[wrong[outcomes.sign[wrong] < 0]]
        if len(retracted):
            wrong = wrong[~np.isin(outcomes.token[wrong], retracted)]
            self.remove(lambda chunk: np.isin(chunk.rows.token, retracted))
        if len(wrong):
            self._buffered.append(WrongOutcomes(**vars(outcomes[wrong]), number=numbers[wrong]))
        rows = sum(map(len, self._buffered))
        if len(self._buffered) >= _MOST_BUFFERED or rows >= self._most:
            self.flush()

    def flush(self) -> list[CasesView]:
        if self._buffered:
            wrong, self._buffered = WrongOutcomes.joined(self._buffered), []
            kinds = np.zeros(len(wrong), int) if self._settings.classes else wrong.label
            for kind, rows in rows_by_value(kinds):
                self._kinds[kind] = self._with_more(self._kinds[kind], wrong, rows)
        return self._kinds

    def shown(self) -> list[CasesView]:
        return [_trimmed(view, self._settings.max_cases) for view in self.flush()]

    def remove(self, which: Callable[[CaseChunk], Bools]) -> None:
        def without(chunk: CaseChunk) -> CaseChunk:
            gone = which(chunk)
            return (
                CaseChunk(chunk.fields, chunk.rows[np.flatnonzero(~gone)]) if gone.any() else chunk
            )

        self._kinds[:] = [
            view._replace(chunks=tuple(c for c in map(without, view.chunks) if len(c.rows)))
            for view in self.flush()
        ]

    def drop(self, which: Callable[[CaseChunk], Bools]) -> None:
        """Likewise, for cases that are still wrong. Readers are told that there were more."""
        for kind, view in enumerate(self.flush()):
            times = [int(c.rows.predicted_at[which(c)].max(initial=NO_TIME)) for c in view.chunks]
            self._kinds[kind] = view._replace(dropped_through=max([view.dropped_through, *times]))
        self.remove(which)

    def _with_more(self, view: CasesView, outcomes: WrongOutcomes, rows: Ints) -> CasesView:
        left_out, rows = np.split(rows, [max(len(rows) - self._most, 0)])
        dropped = int(outcomes.predicted_at[left_out].max(initial=view.dropped_through))
        chunks, fields = list(view.chunks), self._settings.segments
        if len(rows):
            more = outcomes[rows]
            scores = more.values[: len(self._settings.reported_classes)]
            more = replace(more, values=scores, segments=more.segments[: len(fields)])
            if chunks and chunks[-1].fields == fields and len(chunks[-1].rows) < _SMALL:
                more = WrongOutcomes.joined([chunks.pop().rows, more])
            # Copies, since ids and names can keep the whole block that they came from in memory.
            ids = more.ids + ""
            segments = [factor.distinct() for factor in more.segments]
            chunks.append(CaseChunk(fields, replace(more, ids=ids, segments=segments)))
        return _trimmed(CasesView(tuple(chunks), dropped), self._most)


def _trimmed(view: CasesView, most: int) -> CasesView:
    chunks, dropped = list(view.chunks), view.dropped_through
    excess = sum(len(chunk.rows) for chunk in chunks) - most
    while excess > 0:
        oldest = chunks.pop(0)
        dropped = max(dropped, int(oldest.rows.predicted_at[:excess].max()))
        if excess < len(oldest.rows):
            chunks.insert(0, CaseChunk(oldest.fields, oldest.rows[excess:]))
        excess -= len(oldest.rows)
    return CasesView(tuple(chunks), dropped)
