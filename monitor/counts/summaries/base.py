"""What a kind of summary is made from, and what it must be able to do."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from monitor.stats.arrays import Floats, Ints, stable_order
from monitor.stats.cells import Cells

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class SummaryInput:
    """Outcomes of one model, each with its segment."""

    classes: int
    segment: Ints
    label: Ints
    predicted: Ints
    sign: Ints  # -1 takes an outcome back
    values: Mapping[str, Floats]  # by the names in `Summarizer.inputs`; NaN if missing

    def __getitem__(self, rows: Ints) -> Self:
        columns = self.segment, self.label, self.predicted, self.sign
        segment, label, predicted, sign = (column.take(rows) for column in columns)
        values = {name: column.take(rows) for name, column in self.values.items()}
        return type(self)(self.classes, segment, label, predicted, sign, values)

    @cached_property
    def keys(self) -> Ints:
        """The cell of each outcome, as `Cells` numbers them."""
        keys: Ints = self.segment.astype(np.int64)
        for digit in (self.label, self.predicted):
            keys *= self.classes
            keys += digit
        return keys

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.keys, self.sign)

    @cached_property
    def order(self) -> Ints:
        """What puts the rows in the order of their segments, and keeps it within each."""
        return stable_order(self.segment) if self.segment.any() else np.arange(len(self.segment))

    def summaries(self, kinds: Collection["Summarizer[Any]"], segments: int) -> list[Any]:
        """Each is made once, for all windows that hold these rows."""
        if missing := [kind for kind in kinds if (kind, segments) not in self._made]:
            rows = self[self.order] if self.segment.any() else self  # quicker when by segment
            self._made.update(
                {(kind, segments): kind.summarize(rows, segments) for kind in missing}
            )
        return [self._made[kind, segments] for kind in kinds]

    @cached_property
    def _made(self) -> dict[tuple["Summarizer[Any]", int], Any]:
        return {}


class Summarizer(Protocol[Summary]):
    """One kind of summary. A summary covers all segments, and never changes once it is made."""

    @property
    def name(self) -> str:
        """Its name in stored state."""

    @property
    def inputs(self) -> Sequence[str]:
        """The values that it reads, which a count window must therefore keep."""

    def summarize(self, rows: SummaryInput, segments: int) -> Summary: ...

    def merge(self, parts: Sequence[Summary], segments: int) -> Summary:
        """The summary of all their outcomes together; of none, if there are no parts."""

    def renumbered(self, summary: Summary, ids: Ints, classes: int) -> Summary:
        """With a new id for each segment, or -1 to drop it. It must be merged before it is read."""

    def size(self, summary: Summary) -> int:
        """Its rows, by which the bucket store decides when to merge."""
