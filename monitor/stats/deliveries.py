"""Spreads labels that come in rare deliveries back over the time in which they were gathered.

Just after a monthly file, young periods have more labels than older ones had at their age, most of
which was spent waiting for a file. Once spread, the labels are about as a steady feed gives them.

The newest of four periods brings the first labels of each:

>>> new = np.diag([0.0, 4, 6, 8])
>>> spread_back(new, longest_pause=2).new.tolist()
[[0.0, 0.0, 0.0, 0.0], [2.0, 2.0, 0.0, 0.0], [2.0, 2.0, 2.0, 0.0], [2.0, 2.0, 2.0, 2.0]]
"""

from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, sums_at

_FEWEST_IN_A_DELIVERY = 10  # labels
_OVERDUE = 1.5  # times the last pause


class Spread(NamedTuple):
    new: Floats
    has_deliveries: bool = False
    last_delivery: int | None = None  # its age, unless later labels have come or are overdue


def spread_back(new: Floats, longest_pause: float) -> Spread:
    """`new` has labels by age and lag. A delivery is the first, or follows a longer pause."""
    ages, lags = new.nonzero()
    came = ages - lags
    totals = sums_at(came.clip(0), new[ages, lags])
    filled = np.flatnonzero(totals > 0)
    pauses = np.zeros(len(totals), int)
    pauses[filled] = np.diff(filled, append=len(new) + int(longest_pause) + 1)
    is_delivery = (pauses > longest_pause) & (totals >= _FEWEST_IN_A_DELIVERY)
    if not (is_moved := is_delivery[came.clip(0)] & (lags > 0)).any():
        return Spread(new)
    ages, lags, came = ages[is_moved], lags[is_moved], came[is_moved].clip(0)
    firsts, counts = np.maximum(lags - pauses[came] + 1, 0), new[ages, lags]
    steps = np.zeros((len(new), new.shape[1] + 1))
    for at, sign in (firsts, 1), (lags + 1, -1):
        np.add.at(steps, (ages, at), sign * counts / (lags - firsts + 1))
    spread = new + steps.cumsum(axis=1)[:, :-1].round(12)
    spread[ages, lags] -= counts
    last = int(filled[0])
    return Spread(
        spread, True, last if is_delivery[last] and last < _OVERDUE * pauses[last] else None
    )
