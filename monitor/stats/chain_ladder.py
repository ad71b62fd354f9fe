"""The share of a period's labels that has come by each age, from a reporting triangle.

Young periods have not had their late labels yet, so the plain distribution of the delays seen is
too short. The chain ladder compares each age with the one before it only in the periods that have
reached it, and multiplies these steps. `tail` carries it on to ages that no period has reached.

Of the labels of the old period, 10 came at the first age and 30 at the second. The young period
has reached only the first:

>>> counts = np.array([[10, 30], [20, 0]])
>>> development(counts, reached=np.array([[True, True], [True, False]])).shares.tolist()
[0.25, 1.0]

Reference:
    Mack (1993). Distribution-free calculation of the standard error of chain ladder reserve
    estimates. ASTIN Bulletin 23(2), 213-225. The variance here is the simpler binomial one.
"""

from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints, is_one_value

# For one step. Older periods are left out, so that changed delays are learned.
ENOUGH_LABELS = 2000
_LARGEST_TAIL = 0.3  # for each label that has come; three times that, if its errors are against it
_SLOWEST_FALL = 0.8  # or a thin flow would never end, whenever chance hides its fall
_TAIL_ERROR = 0.6  # relative, since no tail is truly exponential
_ROUNDS, _TINY = 150, 1e-12


class Ladder(NamedTuple):
    shares: Floats  # at the end of each age
    variances: Floats  # of the logarithm of the step from the age before to each age


class Tail(NamedTuple):
    """It allows for the labels that will come at ages that no period has reached."""

    share: float = 1  # of all labels, those at the ages that have been reached
    variance: float = 0  # relative


def development(
    counts: Ints | Floats, reached: Bools, enough: float = ENOUGH_LABELS, may_shrink: bool = False
) -> Ladder:
    """Rows are periods, oldest first, and columns ages. `reached` marks the complete entries."""
    so_far = np.cumsum(counts, axis=1) * reached
    in_younger_periods = np.cumsum(so_far[::-1], axis=0)[::-1] - so_far
    used = reached & (in_younger_periods < enough)
    total, new = (so_far * used).sum(axis=0), (counts * used).sum(axis=0)
    new_share = np.clip(new / np.maximum(total, 1), -np.inf if may_shrink else 0, 1)
    shares = np.append(np.cumprod(1 - new_share[:0:-1])[::-1], 1.0)
    return Ladder(shares, new_share / np.maximum(total - new, 1))


def share_variance(found: Ladder, ends: Ints, ages: Floats, expected: Floats) -> float:
    """The relative variance of the share of several periods, which have these ages and labels."""
    if not expected.sum():
        return 0.0
    # Of the total, the part that is scaled up by each step.
    by_age = np.bincount(np.searchsorted(ends, ages), expected, len(ends) + 1)[:-1]
    depending = (np.cumsum(by_age) - by_age / 2) / expected.sum()
    return float(depending[1:] ** 2 @ found.variances[1:])


def shares_at(found: Ladder, ends: Ints, ages: Floats) -> Floats:
    """`ends` are where the development's ages end.

    Straight lines between them would overstate a share that is still rising steeply.
    """
    if is_one_value(found.shares):  # no label has been late
        return np.full(ages.shape, found.shares[0])
    from scipy.interpolate import PchipInterpolator  # slow to import

    return np.asarray(PchipInterpolator(ends, found.shares)(ages.clip(ends[0], ends[-1])))


def when_ready(counts: Floats, reached: Bools, ends: Ints, interval: float) -> Floats:
    """Moves labels that are delivered every `interval` to the ages at which they were ready.

    Each was ready within the interval before it came, and is shared out over that by how common
    each age is. The two are found in turn. Here all were ready at about 2:

    >>> counts, ends = np.array([[0.0, 0, 3, 3, 3, 3, 0]]), np.arange(1, 8)
    >>> when_ready(counts, counts >= 0, ends, 4).round().tolist()
    [[0.0, 6.0, 6.0, 0.0, 0.0, 0.0, 0.0]]
    """
    edges = np.append(0, ends)
    middles = (edges[:-1] + ends) / 2
    comes_at = np.diff(np.clip((edges - middles[:, None]) / interval, 0, 1))  # by age when ready
    came, labels, is_due = counts.sum(axis=0), counts.sum(axis=1), reached.astype(float)
    ready = np.diff(edges) * (comes_at @ came > 0)
    for _ in range(_ROUNDS):
        # Young periods have only their early labels, so those count for less.
        eventual = labels / np.maximum(is_due @ ready, _TINY)
        ready = ready * (comes_at @ (came / np.maximum(ready @ comes_at, _TINY)))
        ready /= np.maximum(eventual @ is_due, _TINY)
    return np.asarray(counts / np.maximum(ready @ comes_at, _TINY) @ comes_at.T * ready)


def tail(found: Ladder, ends: Ints, oldest: float) -> Tail | None:
    """The flow of labels is taken to go on falling exponentially, as over the last doubling of age.

    It is None unless what that leaves is clearly small.
    """
    # The `oldest` period alone has too few labels to go by. Four ages make a doubling.
    last = int(ends.searchsorted(0.95 * oldest, "right")) - 1
    ages = [last - 4, last - 2, last]
    if last < 4 or not (flows := np.diff(found.shares[ages]))[0] > 0:
        return None
    spans = np.diff(ends[ages])
    errors = np.sqrt([found.variances[age + 1 : age + 3].sum() for age in ages[:2]])
    errors[1] = max(errors[1], 3 * errors[0] ** 2 / flows[0])  # a few labels, where none has come

    def beyond(earlier: float, later: float) -> float:
        ratio = later / spans[1] / (earlier / spans[0]) if earlier > 0 else 1
        ratio = min(ratio ** (2 * spans[1] / spans.sum()), _SLOWEST_FALL)
        return float(later * ratio / (1 - ratio))

    likely, high = beyond(*flows), beyond(*(flows + errors * [-1, 1]))
    if likely > _LARGEST_TAIL or high > 3 * _LARGEST_TAIL:
        return None
    error = max(_TAIL_ERROR * likely, (high - likely) / 2)
    total = max(found.shares[last] + likely, 1)
    return Tail(1 / total, (error / total) ** 2)
