"""What the windows of one breakdown hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from monitor.counts.deferred import ROWS, Deferred, FewRows
from monitor.counts.summaries.base import Summarizer, SummaryInput
from monitor.counts.summaries.columns import columns_of, summary_of
from monitor.counts.summaries.confusion import CONFUSION
from monitor.counts.summaries.losses import Losses
from monitor.counts.summaries.weighting import Weighting
from monitor.events.records import Columns
from monitor.stats.arrays import Ints
from monitor.stats.cells import Cells

_MOST_PARTS = 32
_FEWEST_ROWS, _ROWS_FOR_A_SEGMENT, _MOST_ROWS = 2000, 16, 20_000  # that are worth summarizing


class Summaries:
    """One summary of each kind, of the same outcomes. A kind that was added later is absent."""

    __slots__ = "__weakref__", "by_name", "size"

    def __init__(self, by_name: Mapping[str, Any], size: int) -> None:
        self.by_name, self.size = by_name, size

    def stored(self) -> dict[str, Columns]:
        return self.by_name.stored() if isinstance(self.by_name, Deferred) else self.summarized()

    def summarized(self) -> dict[str, Columns]:
        """As `stored`, for a reader that may have other settings."""
        return {name: columns_of(summary) for name, summary in self.by_name.items()}

    @classmethod
    def from_stored(cls, stored: dict[str, Columns]) -> Self:
        if ROWS in stored:
            return cls(Deferred.from_stored(stored), 0)
        size = sum(max(map(len, columns.values())) for columns in stored.values())
        return cls({name: summary_of(columns) for name, columns in stored.items()}, size)

    @property
    def may_grow(self) -> bool:
        """Whether it is so few rows that its bucket's next ones would be joined to it."""
        return isinstance(self.by_name, Deferred) and len(self.by_name.rows) < _FEWEST_ROWS

    @property
    def total(self) -> int:
        """Of rows."""
        made = self.by_name
        return made.rows.total if isinstance(made, Deferred) else int(self.counts.counts.sum())

    @property
    def counts(self) -> Cells:
        """Of rows, whatever their weights."""
        if isinstance(self.by_name, Deferred):
            return self.by_name.rows.as_input(self.by_name.classes).cells
        cells: Cells = self.by_name[CONFUSION.name]
        return Cells(cells.keys, cells.counts) if cells.sums else cells


Parts = tuple[Summaries, ...]  # a sum that has not been merged yet


@dataclass
class WindowSchema:
    """The kinds of summary that a breakdown keeps, and how to make and merge them."""

    summarizers: dict[str, Summarizer[Any]]  # by name
    inputs: dict[str, int]  # for each value that they read, its index in `Outcomes.values`
    classes: int
    beta: float | None
    weighting: Weighting
    is_whole_model: bool
    segments: int  # grows as they appear
    has_trend: bool = True  # False for windows that no chart shows
    unused: frozenset[str] = frozenset()  # the summarizers that only merge what they once made
    unused_inputs: tuple[str, ...] = ()

    def keeping(self, former: Sequence[Self]) -> Self:
        kinds = {name: kind for earlier in former for name, kind in earlier.summarizers.items()}
        inputs = {name for earlier in former for name in earlier.inputs}
        return replace(
            self,
            summarizers=kinds | self.summarizers,
            unused=frozenset(kinds.keys() - self.summarizers.keys()),
            unused_inputs=tuple(sorted(inputs - self.inputs.keys())),
        )

    @property
    def _used(self) -> dict[str, Summarizer[Any]]:
        kinds = self.summarizers
        return {n: kinds[n] for n in kinds if n not in self.unused} if self.unused else kinds

    def summarize(self, rows: SummaryInput) -> Summaries:
        if len(rows.sign) < worth_summarizing(self.segments):
            return self._holding(FewRows.of(rows, self.inputs))
        made = rows.summaries(self._used.values(), self.segments)
        return self._sized(dict(zip(self._used, made, strict=True)))

    def _deferred(self, parts: Sequence[FewRows]) -> Summaries:
        return self._holding(FewRows.joined(parts, self.inputs))

    def _holding(self, rows: FewRows) -> Summaries:
        size = len(rows) * (1 + len(self.inputs))
        return Summaries(Deferred(rows, self._used, self.classes, self.segments), size)

    def merge_one(self, name: str, parts: Sequence[Summaries]) -> Any:
        kind, given = self.summarizers[name], [p.by_name for p in parts if name in p.by_name]
        made = [part[name] for part in given if not isinstance(part, Deferred)]
        if rows := [part.rows for part in given if isinstance(part, Deferred)]:
            joined = FewRows.joined(rows, kind.inputs).as_input(self.classes)
            made.append(kind.summarize(joined, self.segments))
            if len(made) == 1:
                return made[0]
        return kind.merge(made, self.segments)

    def merge(self, parts: Sequence[Summaries]) -> Summaries:
        if rows := self._few_rows(parts):
            return self._deferred(rows)
        return self._sized({name: self.merge_one(name, parts) for name in self.summarizers})

    def append_and_compact(self, parts: Parts, more: Summaries, is_newest: bool) -> Parts:
        """Merges only once the new parts are large enough to be worth its cost.

        Late rows can reach all of a store's buckets, so only the newest may grow far unmerged.
        """
        rows = parts and parts[-1].may_grow and self._few_rows([parts[-1], more])
        parts = (*parts[:-1], self._deferred(rows)) if rows else (*parts, more)
        deferred = sum(len(p.by_name.rows) for p in parts if isinstance(p.by_name, Deferred))
        are_many = len(parts) > _MOST_PARTS or deferred > 3 * worth_summarizing(self.segments)
        made = sum(p.size for p in parts[1:] if not isinstance(p.by_name, Deferred))
        are_large = made > (2 * parts[0].size + 20_000 if is_newest else parts[0].size // 2)
        return (self.merge(parts),) if are_many or are_large else parts

    def compacted(self, parts: Sequence[Summaries]) -> Parts:
        return (self.merge(parts),) if len(parts) > 1 else tuple(parts)

    def renumbered(self, parts: Parts, ids: Ints) -> Parts:
        def renumber(part: Summaries) -> Summaries:
            if isinstance(part.by_name, Deferred):
                return self._holding(part.by_name.rows.renumbered(ids))
            kinds, summaries = self.summarizers, part.by_name.items()
            return Summaries(
                {n: kinds[n].renumbered(s, ids, self.classes) for n, s in summaries}, 0
            )

        def stays(part: Summaries) -> bool:
            if isinstance(part.by_name, Deferred):
                return bool((ids[part.by_name.rows.segment] == part.by_name.rows.segment).all())
            used = part.counts.keys // self.classes**2
            return len(used) > 0 and bool((ids[used] == used).all())

        return parts if all(map(stays, parts)) else (self.merge([*map(renumber, parts)]),)

    def summaries_from(self, summary: Callable[[str], Any]) -> Summaries:
        return self._sized({name: summary(name) for name in self.summarizers})

    def adapted(self, parts: Parts) -> Parts:
        """Parts that were made under other settings, without what these no longer keep."""
        return tuple(self._adapted(part.by_name) for part in parts)

    def _adapted(self, old: Mapping[str, Any]) -> Summaries:
        if isinstance(old, Deferred) and old.summarizers in ({}, self._used):
            return self._holding(old.rows)
        return self._sized(
            {n: self.adapted_summary(n, old[n]) for n in self.summarizers if n in old}
        )

    def adapted_summary(self, name: str, summary: Any) -> Any:
        """Without the sums of weights and costs that are no longer read."""
        if isinstance(self.summarizers[name], Losses):  # its terms have the weights in them
            return summary
        sums = getattr(summary, "sums", {})
        inputs = *self.summarizers[name].inputs, *self.unused_inputs
        kept = {key: column for key, column in sums.items() if any(n in key for n in inputs)}
        return summary if len(kept) == len(sums) else replace(summary, sums=kept)

    def _sized(self, by_name: dict[str, Any]) -> Summaries:
        return Summaries(by_name, sum(self.summarizers[n].size(s) for n, s in by_name.items()))

    def _few_rows(self, parts: Sequence[Summaries]) -> list[FewRows]:
        """The rows of the parts, if all are deferred and are still few together; else nothing."""
        rows = [part.by_name.rows for part in parts if isinstance(part.by_name, Deferred)]
        are_few = sum(map(len, rows)) < worth_summarizing(self.segments)
        return rows if are_few and len(rows) == len(parts) else []


def worth_summarizing(segments: int) -> int:
    """A bucket with fewer rows keeps them as they are."""
    return min(max(_FEWEST_ROWS, _ROWS_FOR_A_SEGMENT * segments), _MOST_ROWS)
