"""The gap between groups: their highest rate minus their lowest.

Among many equal groups the highest and the lowest always differ. So the lower bound allows for
every pair that could have been those two (Bonferroni), and is above 0 only if groups truly differ.

>>> gap = gap_between(np.array([0.8, 0.6, 0.7]), np.array([400.0, 400, 400]))
>>> gap.highest, gap.lowest, [round(x, 3) for x in gap[:3]]
(0, 1, [0.2, 0.123, 0.261])
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from monitor.stats.arrays import Floats
from monitor.stats.differences import difference_bounds
from monitor.stats.intervals import wilson

_CANDIDATES = 32  # the groups at each end among which a bound is looked for


class Gap(NamedTuple):
    """Holds a gap, its 95% interval, and the places of the two groups."""

    value: float
    low: float
    high: float
    highest: int
    lowest: int
    surest: tuple[int, int]  # the pair behind the lower bound. Small groups are often at the ends


def gap_between(rates: Floats, cases: Floats) -> Gap:
    """There must be two groups or more, each with cases."""
    pairs = len(rates) * (len(rates) - 1) / 2
    (low, surest), (high, _) = (
        _bound(rates, cases, 0.025 / pairs, 0),
        _bound(rates, cases, 0.025, 1),
    )
    order = np.argsort(rates, kind="stable")
    return Gap(float(np.ptp(rates)), max(low, 0), high, int(order[-1]), int(order[0]), surest)


def _bound(rates: Floats, cases: Floats, chance: float, side: int) -> tuple[float, tuple[int, int]]:
    """Gives the largest lower bound, or upper bound, of the difference of two groups, and those."""
    bounds = wilson(rates * cases, cases, -ndtri(chance))
    below, above = np.argsort(bounds[1 - side]), np.argsort(-bounds[side])
    pairs = np.array(np.meshgrid(below[:_CANDIDATES], above[:_CANDIDATES])).reshape(2, -1)
    pairs = pairs[:, pairs[0] != pairs[1]]
    found = difference_bounds(rates[pairs], bounds[0][pairs], bounds[1][pairs])[side]
    lower, higher = pairs[:, found.argmax()].tolist()
    return float(found.max()), (higher, lower)
