"""Counts of the outcomes that an approximate labeler labeled, by what a trusted one then said."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.counts.summaries.bands import ScoreBands
from monitor.counts.summaries.base import SummaryInput
from monitor.events.batch import UNCHECKED
from monitor.stats.arrays import Ints
from monitor.stats.cells import Cells

APPROXIMATE_LABEL = "approximate label"  # the name of the input


@dataclass(frozen=True)
class CheckedLabels(ScoreBands):
    """The key is that of `ScoreBands`, and then the approximate class or `UNCHECKED`."""

    name = "checks"

    @property
    def inputs(self) -> Sequence[str]:
        return [APPROXIMATE_LABEL, *super().inputs]

    def keys_in_a_segment(self, classes: int) -> int:
        return super().keys_in_a_segment(classes) * (classes + 1)

    def summarize(self, rows: SummaryInput, segments: int) -> Cells:
        rows = rows[np.flatnonzero(~np.isnan(rows.values[APPROXIMATE_LABEL]))]
        digit = rows.values[APPROXIMATE_LABEL].astype(np.int64) - UNCHECKED
        keys = self._keys(rows) * (rows.classes + 1) + digit
        return Cells.of(keys, rows.sign, self.weighting.sums(rows))


def split_approximate(keys: Ints, classes: int) -> tuple[Ints, Ints]:
    """The keys of `ScoreBands`, and the approximate classes."""
    rest, digit = np.divmod(keys, classes + 1)
    return rest, digit + UNCHECKED
