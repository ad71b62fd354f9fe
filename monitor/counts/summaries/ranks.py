"""How many classes scored above the labeled one, from which top-k accuracy follows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.counts.summaries.base import SummaryInput
from monitor.counts.summaries.confusion import ConfusionCounts
from monitor.counts.summaries.scores import input_name
from monitor.counts.summaries.values import matrix_of
from monitor.events.unlisted import UNLISTED_SCORE
from monitor.stats.cells import Cells


@dataclass(frozen=True)
class Ranks(ConfusionCounts):
    """The key is `segment * classes + rank`. Of equal scores the later class is first, as in
    scikit-learn. An unlisted class is last."""

    classes: int = 2
    name = "ranks"

    @property
    def inputs(self) -> Sequence[str]:
        return [*map(input_name, range(self.classes)), *super().inputs]

    def keys_in_a_segment(self, classes: int) -> int:
        return classes

    def summarize(self, rows: SummaryInput, segments: int) -> Cells:
        scores = matrix_of(rows.values, tuple(self.inputs[: self.classes]), len(rows.label))
        of_label, is_later = scores[rows.label, np.arange(len(rows.label))], np.arange(self.classes)
        rank = (
            (scores > of_label) | ((scores == of_label) & (is_later[:, None] > rows.label))
        ).sum(axis=0)
        rank[((of_label == 0) & np.signbit(of_label)) | (of_label == UNLISTED_SCORE)] = (
            self.classes - 1
        )
        keys, has_score = rows.segment.astype(np.intp) * self.classes + rank, ~np.isnan(of_label)
        sums = {name: column * has_score for name, column in self.weighting.sums(rows).items()}
        return Cells.of(keys, rows.sign * has_score, sums)
