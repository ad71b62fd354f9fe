"""How many rows have a number in a feature, and how many do not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.counts.summaries.base import SummaryInput
from monitor.counts.summaries.confusion import ConfusionCounts
from monitor.counts.summaries.scores import input_name
from monitor.stats.cells import Cells


def missing_name(feature: str) -> str:
    return f"missing {feature}"


@dataclass(frozen=True)
class MissingCounts(ConfusionCounts):
    """The key is `segment * 2`, and one more for the rows that lack it."""

    feature: str = ""

    @property
    def name(self) -> str:  # type: ignore[override]
        return missing_name(self.feature)

    @property
    def inputs(self) -> Sequence[str]:
        return [input_name(0, self.feature), *super().inputs]

    def keys_in_a_segment(self, classes: int) -> int:
        return 2

    def summarize(self, rows: SummaryInput, segments: int) -> Cells:
        keys = rows.segment.astype(np.intp) * 2 + np.isnan(rows.values[self.inputs[0]])
        return Cells.of(keys, rows.sign, self.weighting.sums(rows))
