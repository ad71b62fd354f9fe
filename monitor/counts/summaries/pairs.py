"""Summaries of cases that two models have both predicted. The rows are the champion's outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.counts.summaries.base import SummaryInput
from monitor.counts.summaries.confusion import ConfusionCounts
from monitor.counts.summaries.scores import input_name
from monitor.counts.summaries.weighting import Weighting
from monitor.stats.arrays import Ints
from monitor.stats.cells import Cells
from monitor.stats.score_pairs import ScorePairs

CHALLENGER = "challenger"  # its score is kept as a feature of this name


@dataclass(frozen=True)
class PairCounts(ConfusionCounts):
    """The key is `cell * classes` and the class that the challenger predicted."""

    name = "pairs"
    predicted = "predicted by the challenger"

    @property
    def inputs(self) -> Sequence[str]:
        return [self.predicted, *super().inputs]

    def keys_in_a_segment(self, classes: int) -> int:
        return classes**3

    def summarize(self, rows: SummaryInput, segments: int) -> Cells:
        keys = rows.keys * rows.classes + rows.values[self.predicted].astype(np.int64)
        return Cells.of(keys, rows.sign, self.weighting.sums(rows))


@dataclass(frozen=True)
class PairedScores:
    """Of whole binary models."""

    weighting: Weighting
    name = "paired scores"
    scores = input_name(1), input_name(1, CHALLENGER)

    @property
    def inputs(self) -> Sequence[str]:
        return [*self.scores, *self.weighting.inputs]

    def summarize(self, rows: SummaryInput, segments: int) -> ScorePairs:
        one, other = (rows.values[name] for name in self.scores)
        kind, weight = (
            (2 * rows.label + rows.predicted).astype(np.int8),
            self.weighting.weights(rows),
        )
        columns: list[Any] = [one, other, kind, *(rows.sign * weight**power for power in (0, 1, 2))]
        return ScorePairs.merged([ScorePairs(0, *(column[~np.isnan(one)] for column in columns))])

    def merge(self, parts: Sequence[ScorePairs], segments: int) -> ScorePairs:
        return ScorePairs.merged(parts)

    def renumbered(self, summary: ScorePairs, ids: Ints, classes: int) -> ScorePairs:
        return summary

    def size(self, summary: ScorePairs) -> int:
        return len(summary.kind)
