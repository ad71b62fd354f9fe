"""Counts a tag's passed cases that are flagged for another tag, since reviews go by any flag."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.counts.summaries.bands import ScoreBands
from monitor.counts.summaries.base import SummaryInput
from monitor.stats.cells import Cells

ANY_FLAG = "any flag"  # the name of the input


@dataclass(frozen=True)
class FlaggedForOtherTags(ScoreBands):
    """Its keys are those of `ScoreBands`, which counts these cases too."""

    name = "flagged for other tags"

    @property
    def inputs(self) -> Sequence[str]:
        return [ANY_FLAG, *super().inputs]

    def summarize(self, rows: SummaryInput, segments: int) -> Cells:
        is_counted = (rows.values[ANY_FLAG] > 0) & (rows.predicted == 0)
        return super().summarize(rows[np.flatnonzero(is_counted)], segments)
