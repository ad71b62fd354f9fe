"""Confusion counts: outcomes by segment, label and predicted class."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.counts.summaries.base import SummaryInput
from monitor.counts.summaries.weighting import Weighting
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


CONFUSION = ConfusionCounts()
