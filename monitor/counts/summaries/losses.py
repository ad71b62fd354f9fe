"""Sums over one class's scores, as far as they are probabilities: Brier score and log loss.

Each term is split in a coarse and a fine part, on grids on which floats add without rounding. So
the sums do not depend on how the outcomes were batched, and a retraction leaves nothing behind.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.counts.summaries.base import SummaryInput
from monitor.counts.summaries.confusion import ConfusionCounts
from monitor.counts.summaries.scores import input_name
from monitor.stats.arrays import Bools, Floats, run_starts
from monitor.stats.cells import Cells

_TINY = np.finfo(float).eps  # scikit-learn's limit on a chance in the log loss
_TERMS = ("scores", "squared errors", "log losses")
_GRIDS = {"coarse": 1.5 * 2.0**32, "fine": 1.5 * 2.0**2}  # adding one rounds to 2**-20, or 2**-50


@dataclass(frozen=True)
class Losses(ConfusionCounts):
    """The key is `segment * 3`; one more for a positive, or two if the score is no probability.

    A segment's terms are all summed under its first key.
    """

    class_id: int = 1

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"losses {self.class_id}"

    @property
    def inputs(self) -> Sequence[str]:
        return [input_name(self.class_id), *super().inputs]

    def keys_in_a_segment(self, classes: int) -> int:
        return 3

    def summarize(self, rows: SummaryInput, segments: int) -> Cells:
        score, positive = rows.values[self.inputs[0]], rows.label == self.class_id
        kind, sign = positive.view(np.int8), rows.sign
        if not (is_chance := (score <= 1) & ~np.signbit(score)).all():
            kind, sign = np.where(is_chance, kind, 2), sign * ~np.isnan(score)
            score = np.where(is_chance, score, 0)
        weights = {
            name: column * np.abs(sign) for name, column in self.weighting.sums(rows).items()
        }
        counts = Cells.of(rows.segment * np.int32(3) + kind, sign, weights)
        is_plain = not weights and sign.min(initial=1) == 1
        starts, sums, part = run_starts(rows.segment), {}, np.empty_like(score)
        for name, term in zip(_TERMS, _terms(score, positive), strict=True):
            if not is_plain:
                term *= sign * self.weighting.weights(rows)
            for grid, shift in _GRIDS.items():
                np.subtract(np.add(term, shift, out=part), shift, out=part)
                sums[f"{self.inputs[0]} {name} {grid}"] = np.add.reduceat(part, starts)
                term -= part
        keys = rows.segment[starts].astype(np.int64) * 3
        return Cells.sum([counts, Cells(keys, np.zeros_like(keys), sums)])


def _terms(score: Floats, positive: Bools) -> Iterator[Floats]:
    """All in one array, which the caller may change: that keeps the work in the cache."""
    yield (term := score.copy())
    right = np.subtract(~positive, score)  # the chance that was given to the label
    np.abs(right, out=right)
    yield np.square(np.subtract(1, right, out=term), out=term)
    np.log(right.clip(_TINY, 1 - _TINY, out=term), out=term)
    yield np.negative(term, out=term)
