"""What the windows of one breakdown hold, and a batch of outcomes on its way into them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from monitor.counts.deferred import Deferred
from monitor.counts.summaries.base import Summarizer, SummaryInput
from monitor.counts.summaries.confusion import CONFUSION
from monitor.counts.summaries.weighting import Weighting
from monitor.events.batch import no_ids
from monitor.events.outcomes import Outcomes
from monitor.figures.table import LabeledTable
from monitor.stats.arrays import Ints
from monitor.stats.cells import Cells
from monitor.store.records import windows as records

_MOST_PARTS = 32
_WORTH_SUMMARIZING, _WORTH_SPLITTING = 500, 20_000  # rows


@dataclass(frozen=True, eq=False)
class Summaries:
    """One summary of each kind, of the same outcomes. A kind that was added later is absent."""

    by_name: Mapping[str, Any]
    size: int

    @property
    def counts(self) -> Cells:
        """Of rows, whatever their weights."""
        cells: Cells = self.by_name[CONFUSION.name]
        return Cells(cells.keys, cells.counts) if cells.sums else cells


Parts = tuple[Summaries, ...]  # a sum that has not been merged yet


@dataclass
class WindowSchema:
    summarizers: dict[str, Summarizer[Any]]  # by name
    inputs: dict[str, int]  # for each value that they read, its index in `Outcomes.values`
    classes: int
    beta: float | None
    weighting: Weighting
    is_whole_model: bool
    segments: int  # grows as they appear
    has_trend: bool = True  # False for windows that no chart shows

    def summarize(self, rows: SummaryInput) -> Summaries:
        if len(rows.sign) < _WORTH_SUMMARIZING:
            return self._deferred([rows])
        made = rows.summaries(self.summarizers.values(), self.segments)
        return self._sized(dict(zip(self.summarizers, made, strict=True)))

    def _deferred(self, parts: Sequence[SummaryInput]) -> Summaries:
        rows = SummaryInput.joined(parts, self.inputs)  # a copy, which frees their batches
        size = len(rows.sign) * (1 + len(self.inputs))
        return Summaries(Deferred(rows, self.summarizers, self.segments), size)

    def merge_one(self, name: str, parts: Sequence[Summaries]) -> Any:
        kind, made = self.summarizers[name], [part.by_name for part in parts]
        waiting = [each for each in made if isinstance(each, Deferred) and not each.has_made(name)]
        if len(waiting) > 1:
            rows = SummaryInput.joined([each.rows for each in waiting], kind.inputs)
            left_out = set(map(id, waiting))
            made = [each for each in made if id(each) not in left_out]
            made.append({name: kind.summarize(rows, self.segments)})
        return kind.merge([each[name] for each in made if name in each], self.segments)

    def merge(self, parts: Sequence[Summaries]) -> Summaries:
        rows = [part.by_name.rows for part in parts if isinstance(part.by_name, Deferred)]
        if len(rows) == len(parts) and 0 < sum(len(r.sign) for r in rows) < _WORTH_SUMMARIZING:
            return self._deferred(rows)
        return self._sized({name: self.merge_one(name, parts) for name in self.summarizers})

    def append_and_compact(self, parts: Parts, more: Summaries) -> Parts:
        """Merges only once the new parts are large enough to be worth its cost."""
        parts = (*parts, more)
        if len(parts) > _MOST_PARTS or sum(p.size for p in parts) > 3 * parts[0].size + 20_000:
            return (self.merge(parts),)
        return parts

    def renumbered(self, parts: Parts, ids: Ints) -> Parts:
        def of(part: Summaries) -> Summaries:
            kinds, own = self.summarizers, part.by_name.items()
            return Summaries({n: kinds[n].renumbered(s, ids, self.classes) for n, s in own}, 0)

        return (self.merge([*map(of, parts)]),) if parts else ()

    def table(self, summary: Any) -> LabeledTable:
        return LabeledTable(
            summary, self.segments, self.classes, self.beta, self.weighting, self.is_whole_model
        )

    def table_of(self, parts: Sequence[Summaries]) -> LabeledTable:
        return self.table(cache(lambda name: self.merge_one(name, parts)))

    def of_table(self, table: LabeledTable) -> Summaries:
        return self._sized({name: table.summary(name) for name in self.summarizers})

    def save(self, parts: Parts) -> list[records.Summaries]:
        kinds = self.summarizers
        return [{name: kinds[name].save(each) for name, each in p.by_name.items()} for p in parts]

    def restore(self, stored: list[records.Summaries]) -> Parts:
        kinds = self.summarizers.items()
        return tuple(
            self._sized({name: kind.restore(part[name]) for name, kind in kinds if name in part})
            for part in stored
        )

    def _sized(self, by_name: dict[str, Any]) -> Summaries:
        return Summaries(by_name, sum(self.summarizers[n].size(s) for n, s in by_name.items()))


@dataclass(frozen=True)
class SegmentedOutcomes:
    """Outcomes as one breakdown sees them. Its windows share what is computed here."""

    outcomes: Outcomes
    segment: Ints
    schema: WindowSchema
    shared_rows: SummaryInput | None = None

    @classmethod
    def joined(cls, parts: Sequence["SegmentedOutcomes"]) -> "SegmentedOutcomes":
        if len(parts) == 1:
            return parts[0]
        outcomes = Outcomes.joined([part.outcomes for part in parts])
        return cls(outcomes, np.concatenate([part.segment for part in parts]), parts[0].schema)

    def without_text(self) -> "SegmentedOutcomes":
        """Ids and segment names can keep the whole block that they were read from in memory."""
        outcomes = replace(self.outcomes, segments=[], ids=no_ids(len(self)))
        return SegmentedOutcomes(outcomes, self.segment, self.schema)

    def sharing_with(self, other: "SegmentedOutcomes") -> "SegmentedOutcomes":
        """`other` has the same outcomes under other times, so its summaries may serve for these."""
        theirs = other.rows.values
        is_alike = all(theirs.get(name) is column for name, column in self.rows.values.items())
        return replace(self, shared_rows=other.rows) if is_alike else self

    def __len__(self) -> int:
        return len(self.segment)

    def __getitem__(self, rows: Ints | slice) -> "SegmentedOutcomes":
        return SegmentedOutcomes(self.outcomes[rows], self.segment[rows], self.schema)

    @cached_property
    def rows(self) -> SummaryInput:
        outcomes, schema = self.outcomes, self.schema
        values = {name: outcomes.values[index] for name, index in schema.inputs.items()}
        return self.shared_rows or SummaryInput(
            schema.classes, self.segment, outcomes.label, outcomes.predicted, outcomes.sign, values
        )

    @cached_property
    def retracts(self) -> bool:
        return bool(self.outcomes.sign.min() < 0)

    @property
    def by_sign(self) -> Sequence["SegmentedOutcomes"]:
        """What is added, and apart from it what is retracted, if there is much.

        Each is quicker to summarize alone, and what is added usually lies in one bucket.
        """
        is_worth_it = len(self) >= _WORTH_SPLITTING and self.retracts
        return self._split if is_worth_it and self.outcomes.sign.max() > 0 else [self]

    @cached_property
    def _split(self) -> list["SegmentedOutcomes"]:
        plain, is_added = self.without_text(), self.outcomes.sign >= 0
        return [plain[np.flatnonzero(each)] for each in (is_added, ~is_added)]

    @cached_property
    def summaries(self) -> Summaries:
        return self.schema.summarize(self.rows)

    def summaries_of(self, rows: Ints) -> Summaries:
        return self.schema.summarize(self.rows[rows])
