"""The share of a window's labels that has come, from that of each of its periods.

Young periods have few labels, so they take the rate of the older ones, unless theirs clearly
differs. That may hide more labels than it says, in two ways, which the labels cannot rule out: the
rate rose too recently to stand out, or it only seems to have fallen since the delays grew.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax, xlogy

from monitor.stats.arrays import Floats, Ints
from monitor.stats.intervals import Z_95

_CLEAR_G, _LABELS_IN_A_PART = 15, 20
# Before its labels are seen, a window is taken to hold a change nine times in ten. That may be
# anywhere in it, and the logarithm of its ratio is standard normal.
_CHANCE_OF_A_CHANGE = 0.9
_LOG_RATIOS = np.delete(np.linspace(-2.4, 2.4, 13), 6)
_TINY = 1e-9


class PooledPeriods(NamedTuple):
    """It describes a window's periods, the oldest first, for one kind of label."""

    shares: Floats  # of its eventual labels, how much is due
    exposure: Floats  # its predictions
    seen: Floats  # its labels so far; NaN if that is not known
    dispersion: float = 1  # the variance of a count of labels, over its mean

    @property
    def due(self) -> Floats:
        """The exposure that has had the time to show in `counted`."""
        return np.asarray(self.exposure * self.shares * ~np.isnan(self.seen))

    @property
    def counted(self) -> Floats:
        return np.nan_to_num(self.seen).clip(0)

    @property
    def share(self) -> float:
        total = self.exposure.sum()
        return float(self.exposure @ self.shares / total) if total else 1.0


def in_parts(window: PooledPeriods) -> tuple[PooledPeriods, float]:
    """Weighs each period by the rate of its part. Also gives the relative variance that adds."""
    counted, due = window.counted, window.due
    part = parts_of_one_rate(counted / window.dispersion, due / window.dispersion)
    if not part[-1]:
        return window, 0.0
    labels = np.maximum(np.bincount(part, counted), 0.5)
    # A case has one label at most. More than that only shows that some came early.
    exposure = window.exposure * np.minimum(labels / np.bincount(part, due), 1)[part]
    totals = np.bincount(part, exposure) / exposure.sum()
    variance = max(totals**2 @ (1 / labels) - 1 / labels.sum(), 0)
    return window._replace(exposure=exposure), float(variance)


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
        sides = np.array([[sums[:-1], sums[-1] - sums[:-1]] for sums in (labels, expected)]).clip(0)
        g = 2 * xlogy(sides[0], sides[0] / np.maximum(sides[1], _TINY)).sum(axis=0)
        g *= (sides.max(axis=0) >= _LABELS_IN_A_PART).all(axis=0) & (sides[1] >= 1).all(axis=0)
        if g.max() < _CLEAR_G:
            break
        start += int(g.argmax()) + 1
        part[start:] += 1
    return part


def rise_over(window: PooledPeriods, earlier: PooledPeriods) -> float:
    """The window's rate of labels over the `earlier` one; at least 1."""
    expected = earlier.counted.sum() / max(earlier.due.sum(), _TINY) * window.due.sum()
    return float(max(window.counted.sum() / expected, 1)) if expected else 1.0


def variance_of_a_young_rise(window: PooledPeriods, variance: float) -> float:
    """What must be added to the total's relative `variance` to reach its upper bound.

    That bound is the 97.5% point of the posterior over no change and every time and size of one.
    """
    due, counted, exposure = (
        values[window.exposure > 0] for values in (window.due, window.counted, window.exposure)
    )
    if not (counted.sum() and due.sum()):
        return 0.0

    def from_each_on(values: Floats) -> Floats:
        return np.asarray(np.cumsum(values[::-1])[::-1, None] / values.sum())

    more = np.expm1(_LOG_RATIOS)
    log_due, log_total = (np.log1p(from_each_on(values) * more) for values in (due, exposure))
    evidence = (from_each_on(counted) * _LOG_RATIOS - log_due) * counted.sum() / window.dispersion
    prior = np.outer(exposure / exposure.sum(), softmax(-(_LOG_RATIOS**2) / 2))
    log_prior = np.log(np.append(_CHANCE_OF_A_CHANGE * prior, 1 - _CHANCE_OF_A_CHANGE))
    chances = softmax(log_prior + np.append(evidence, 0))
    is_likely = chances > 1e-5
    chances, shifts = chances[is_likely], np.append(log_total - log_due, 0)[is_likely]
    variance += 1 / counted.sum()
    least = Z_95 * variance**0.5
    bounds = least + np.linspace(0, 1, 16) ** 2 * shifts.max(initial=0)
    beyond = ndtr((shifts - bounds[:, None]) / variance**0.5) @ chances
    return max(float(np.interp(-0.025, -beyond, bounds) / Z_95) ** 2 - variance, 0)


def variance_of_longer_delays(
    window: PooledPeriods, share: float, earlier: PooledPeriods, slower: Floats
) -> float:
    """What lets the upper bound reach the `earlier` rate, where the window's is clearly lower.

    It reaches no further than it would if only the `slower` shares were due, in place of the
    estimated `share` of the whole.
    """
    (seen, due), (usual, usually_due) = (
        (w.counted.sum() + 0.5, w.due.sum()) for w in (window, earlier)
    )
    slowly_due = window._replace(shares=slower).due.sum()
    if not (due and usually_due):
        return 0.0
    fall = np.log(usual / usually_due * due / seen)
    error = (window.dispersion * (1 / seen + 1 / usual)) ** 0.5
    reach = np.clip(fall + error, 0, max(np.log(due / max(slowly_due, _TINY)), 0))
    reach = max(reach + np.log(share / window.share), 0)
    return float((reach / Z_95) ** 2 * np.clip(fall / error - 1.5, 0, 1))
