"""Counts true and false positives at each threshold, for the ROC and precision-recall curves.

The counts are running sums over a histogram's bins, from the highest score down.

>>> scores, positive = np.array([0.93, 0.71, 0.48, 0.12]), np.array([True, False, True, False])
>>> curves = Curves.of(Histograms.of(scores, positive, np.ones(4, int), np.zeros(4, int), 16))
>>> curves.thresholds.tolist(), curves.tp.tolist(), curves.fp.tolist()
([0.93, 0.71, 0.48, 0.12], [1, 1, 2, 2], [0, 1, 1, 2])
>>> curves.threshold_flagging(2)
0.7

Reference:
    Fawcett (2006). An introduction to ROC analysis. Pattern Recognition Letters 27(8), 861-874.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Decimal
from typing import Any, Self

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.histogram import Histograms


@dataclass(frozen=True)
class Curves:
    """Holds exact counts for `score >= threshold` at each bin's lowest score, highest first."""

    thresholds: Floats
    highest: Floats  # each bin's highest score
    tp: Any  # whole numbers, unless the bins are weighted or estimated
    fp: Any
    prices: Mapping[str, Floats] = field(default_factory=dict)  # of a case in each bin, by side

    @classmethod
    def of(cls, bins: Histograms) -> Self:
        """The curves of one segment's bins."""
        occupied = np.flatnonzero(bins.positives + bins.negatives)[::-1]
        tp, fp = np.cumsum(bins.positives[occupied]), np.cumsum(bins.negatives[occupied])
        if len(fp):  # an estimated bin can hold less than no negative
            fp = np.maximum.accumulate(fp.clip(0, max(fp[-1], 0)))
        prices = {
            side: bins.sums[f"{side} price"][occupied]
            for side in ("positive", "negative")
            if f"{side} price" in bins.sums
        }
        return cls(bins.low[occupied], bins.high[occupied], tp, fp, prices)

    @property
    def positives(self) -> float:
        return self.tp[-1].item() if len(self.tp) else 0

    @property
    def negatives(self) -> float:
        return self.fp[-1].item() if len(self.fp) else 0

    def threshold_flagging(self, bins: int) -> float:
        """A threshold of few digits that flags exactly this many of the highest bins."""
        lowest, top = float(self.thresholds[-1]), float(self.highest[0])
        margin = (top / 100 - lowest / 100) or abs(top) or 1.0  # how far past the ends it may lie
        above = float(self.highest[bins]) if bins < len(self.tp) else lowest - margin
        up_to = float(self.thresholds[bins - 1]) if bins else top + margin
        return shortest_between(above, up_to if bins else max(up_to, math.nextafter(top, math.inf)))


def shortest_between(above: float, up_to: float) -> float:
    """The number with the fewest digits that is more than `above` and at most `up_to`.

    >>> shortest_between(0.2871, 0.3125), shortest_between(0.3, 0.3125)
    (0.3, 0.31)
    """
    if above < 0 <= up_to:
        return 0.0
    exact = Decimal(repr(up_to))
    for digits in range(17 if exact.is_finite() else 0):
        rounded = float(exact.quantize(Decimal(1).scaleb(exact.adjusted() - digits), ROUND_FLOOR))
        if rounded > above:
            return rounded
    return up_to
