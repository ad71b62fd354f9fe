"""How many of the labels that stand at each age will still be overturned by a correction.

The triangle keeps such labels apart, for as long as they stood. With them, a chain ladder gives the
labels as they were seen at each age, of which there can be more than in the end.
"""

import numpy as np

from monitor.counts.triangle import Triangle
from monitor.stats import chain_ladder
from monitor.stats.arrays import Bools, Floats, Ints, sums_at

_PARTS = 8  # of the history, in most of which labels must have been overturned


def seen_per_final(standing: Floats, overturned: Floats, reached: Bools) -> Floats:
    """By age: the labels that are seen, for each of them that will stand.

    The counts are by period and age. `overturned` adds each such label, and takes it back later.
    """
    final, seen = (
        chain_ladder.development(counts, reached, may_shrink=True).shares
        for counts in (standing, standing + overturned)
    )
    return np.where(final > 0, seen / final.clip(1e-9), 1).clip(1)


def steadiness(rows: Triangle, since: int, until: int) -> float:
    """Is about 1 where labels are overturned all the time, and 0 for a mistake that was mended."""

    def median_over_mean(times: Ints) -> float:
        parts = ((times - since) / max(until - since, 1) * _PARTS).astype(int).clip(0, _PARTS - 1)
        counts = sums_at(parts, -rows.counts.clip(max=0), _PARTS)
        return float(np.median(counts) / max(counts.mean(), 1e-9))

    return min(median_over_mean(rows.period), median_over_mean(rows.labeled), 1)
