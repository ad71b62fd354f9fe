"""The share of a period's labels that has come by each age, from a reporting triangle.

Young periods have not had their late labels yet, so the plain distribution of the delays seen is
too short. The chain ladder compares each age with the one before it only in the periods that have
reached it, and multiplies these steps. Nothing is assumed about ages that no period has reached.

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
from scipy.special import xlogy

from monitor.stats.arrays import Bools, Floats, Ints, is_one_value

# For one step. Older periods are left out, so that changed delays are learned.
_ENOUGH_LABELS = 2000
_CLEAR_G, _LABELS_IN_A_PART = 15, 20
_TINY = 1e-9


class Development(NamedTuple):
    shares: Floats  # at the end of each age
    variances: Floats  # of the logarithm of the step from the age before to each age


def development(
    counts: Ints | Floats, reached: Bools, enough: float = _ENOUGH_LABELS
) -> Development:
    """Rows are periods, oldest first, and columns ages. `reached` marks the complete entries."""
    so_far = np.cumsum(counts, axis=1) * reached
    in_younger_periods = np.cumsum(so_far[::-1], axis=0)[::-1] - so_far
    used = reached & (in_younger_periods < enough)
    total, new = (so_far * used).sum(axis=0), (counts * used).sum(axis=0)
    new_share = np.clip(new / np.maximum(total, 1), 0, 1)
    shares = np.append(np.cumprod(1 - new_share[:0:-1])[::-1], 1.0)
    return Development(shares, new_share / np.maximum(total - new, 1))


def pooled_share(
    found: Development, ends: Ints, ages: Floats, exposure: Floats, seen: Floats
) -> tuple[float, float]:
    """The share that has come of the labels of several periods, and its relative variance.

    Args:
        ends: Where each of the development's ages ends.
        ages: How old each period is, oldest first.
        exposure: The size of each period.
        seen: Its labels so far; NaN if that is not known.
    """
    shares = _shares_at(np.clip(ages, ends[0], ends[-1]), ends, found.shares)
    if not exposure @ shares > 0:
        return float(not exposure.sum()), 0.0
    counted, due = np.nan_to_num(seen), exposure * shares * ~np.isnan(seen)
    part, variance = parts_of_one_rate(counted, due), 0.0
    if part[-1]:
        labels = np.maximum(np.bincount(part, counted), 0.5)
        # A case has one label at most. More than that only shows that some came early.
        exposure = exposure * np.minimum(labels / np.bincount(part, due), 1)[part]
        totals = np.bincount(part, exposure) / exposure.sum()
        variance = max(totals**2 @ (1 / labels) - 1 / labels.sum(), 0)
    expected = exposure * shares
    # Of the total, the part that is scaled up by each step.
    by_age = np.bincount(np.searchsorted(ends, ages), expected, len(ends) + 1)[:-1]
    depending = (np.cumsum(by_age) - by_age / 2) / expected.sum()
    variance += depending[1:] ** 2 @ found.variances[1:]
    return float(expected.sum() / exposure.sum()), float(variance)


def _shares_at(ages: Floats, ends: Ints, shares: Floats) -> Floats:
    """Straight lines between the ends would overstate a share that is still rising steeply."""
    if is_one_value(shares):  # no label has been late
        return np.full(len(ages), shares[0])
    from scipy.interpolate import PchipInterpolator  # slow to import

    return np.asarray(PchipInterpolator(ends, shares)(ages))


def parts_of_one_rate(seen: Floats, due: Floats) -> Ints:
    """Numbers the periods, with a new number where the ratio of `seen` to `due` clearly changes.

    It is binary segmentation with Poisson's likelihood ratio, repeated on the younger side.

    >>> parts_of_one_rate(np.array([31, 29, 95, 60.0]), np.array([30, 30, 30, 20.0])).tolist()
    [0, 0, 1, 1]
    """
    part, start = np.zeros(len(seen), np.int64), 0
    while len(seen) - start > 1 and seen[start:].sum() > 0:
        labels, expected = seen[start:].cumsum(), due[start:].cumsum()
        expected *= labels[-1] / max(expected[-1], _TINY)
        sides = np.array([[each[:-1], each[-1] - each[:-1]] for each in (labels, expected)]).clip(0)
        g = 2 * xlogy(sides[0], sides[0] / np.maximum(sides[1], _TINY)).sum(axis=0)
        g *= (sides.max(axis=0) >= _LABELS_IN_A_PART).all(axis=0) & (sides[1] >= 1).all(axis=0)
        if g.max() < _CLEAR_G:
            break
        start += int(g.argmax()) + 1
        part[start:] += 1
    return part
