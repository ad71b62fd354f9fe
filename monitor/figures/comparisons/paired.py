"""Computes the differences between two models on the cases that both predicted."""

from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np

from monitor.counts.summaries.pairs import CHALLENGER, PairCounts, PairedScores
from monitor.figures.table import LabeledTable
from monitor.stats import differences
from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.cells import Cells
from monitor.stats.differences import Difference
from monitor.stats.score_pairs import ScorePairs

SAME_SHARE = "recall_at_same_share"


class PairedTable:
    """Compares two models in each segment of their pairs; without a class, by accuracy."""

    def __init__(self, pairs: LabeledTable, factors: Floats | None = None) -> None:
        """`factors` weigh the pairs, by their label and the champion's prediction."""
        self.pairs, self._factors = pairs, factors

    def difference(self, metric: str, class_id: int | None) -> Difference:
        if class_id is None:
            right = self._counts(lambda label, one, other: 2 * (one == label) + (other == label))
            return differences.paired_rate(*(sums[:, 0] for sums in right))
        if metric == "roc_auc":
            return self._auc()
        weights, squares = (
            self._scores.at_same_share()
            if metric == SAME_SHARE
            else self._counts(
                lambda *c: 4 * (c[0] == class_id) + 2 * (c[1] == class_id) + (c[2] == class_id)
            )
        )
        if metric == "precision":
            return differences.paired_precision(weights, squares)
        if metric == "specificity":
            return differences.paired_rate(weights[:, 0, ::-1, ::-1], squares[:, 0, ::-1, ::-1])
        return differences.paired_rate(weights[:, 1], squares[:, 1])

    @cached_property
    def _scores(self) -> ScorePairs:
        found: ScorePairs = self.pairs.summary(PairedScores.name)
        return found if self._factors is None else found.weighed(self._factors.ravel())

    def _counts(self, place_of: Callable[..., Ints]) -> tuple[Floats, Floats]:
        """Weights and squares by segment, in the eight places given to a label and predictions."""
        table, cells = self.pairs, cast(Cells, self.pairs.summary(PairCounts.name))
        segment, *classes = np.unravel_index(cells.keys, (table.segments, *[table.classes] * 3))
        places = 8 * segment + place_of(*classes)
        factors = 1 if self._factors is None else self._factors[classes[0], classes[1]]
        weights, squares = (
            sums_at(places, values * factors**power, 8 * table.segments).reshape(-1, 2, 2, 2)
            for power, values in enumerate(table.weights(cells), 1)
        )
        return weights, squares

    def _auc(self) -> Difference:
        one, other = (self.pairs.class_counts(1, feature).ranking for feature in (None, CHALLENGER))
        variance = np.array([self._scores.variance_of_auc_difference()])
        size = np.minimum(one.effective_positives, one.effective_negatives)
        aucs = [one.auc, other.auc] if self._factors is None else self._scores.aucs()[:, None]
        return differences.normal(aucs[0], aucs[1], variance, size)
