"""Confusion counts: outcomes by segment, label and predicted class."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.counts.summaries.base import SummaryInput, saved_sums, without_sums
from monitor.counts.summaries.weighting import Weighting
from monitor.events.records import Columns, columns_in
from monitor.stats.arrays import Ints
from monitor.stats.cells import Cells


@dataclass(frozen=True)
class ConfusionCounts:
    weighting: Weighting = Weighting()  # noqa: RUF009 (it is frozen)
    name = "confusion"

    @property
    def inputs(self) -> Sequence[str]:
        return [self.weighting.weight] if self.weighting.weight else []

    def summarize(self, rows: SummaryInput, segments: int) -> Cells:
        sums = self.weighting.sums(rows)
        return Cells.of(rows.keys, rows.sign, sums) if sums else rows.cells

    def merge(self, parts: Sequence[Cells], segments: int) -> Cells:
        return Cells.sum(parts)

    def renumbered(self, summary: Cells, ids: Ints, classes: int) -> Cells:
        return summary.renumbered(ids, self.keys_in_a_segment(classes))

    def keys_in_a_segment(self, classes: int) -> int:
        return classes**2

    def size(self, summary: Cells) -> int:
        return len(summary.keys)

    def save(self, summary: Cells) -> Columns:
        return {"keys": summary.keys, "counts": summary.counts} | saved_sums(summary.sums)

    def restore(self, stored: Columns) -> Cells:
        own, sums = without_sums(stored, self.inputs)
        keys, counts = columns_in(own, "keys", "counts")
        return Cells(keys, counts, sums)


CONFUSION = ConfusionCounts()
