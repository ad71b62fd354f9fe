"""What every threshold would do: the points of the ROC and precision-recall curves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.histogram import Histograms


@dataclass(frozen=True)
class Curves:
    """Exact counts for `score >= threshold` at each bin's lowest score, highest threshold first."""

    thresholds: Floats
    tp: Ints
    fp: Ints

    @classmethod
    def of(cls, bins: Histograms) -> Self:
        """The curves of one group's bins."""
        occupied = np.flatnonzero(bins.positives + bins.negatives)[::-1]
        tp, fp = np.cumsum(bins.positives[occupied]), np.cumsum(bins.negatives[occupied])
        return cls(bins.low[occupied], tp, fp)

    @property
    def positives(self) -> int:
        return int(self.tp[-1]) if len(self.tp) else 0

    @property
    def negatives(self) -> int:
        return int(self.fp[-1]) if len(self.fp) else 0
