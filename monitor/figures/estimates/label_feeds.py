"""Finds label feeds whose labels are not what their delays alone suggest.

A feed may have begun long after the predictions, mix a review with positives that report
themselves, or give its labels no times of their own.
"""

from typing import NamedTuple

import numpy as np

from monitor.counts.triangle import AGES, EARLY, PREDICTED, Triangle
from monitor.stats.arrays import Floats
from monitor.times import NO_TIME

_CLEARLY_MISSING = 20  # labels
_FEWEST_REVIEWED = 30
_MOST_OF_A_REVIEW, _DOUBLING, _FAR_LATER = 0.9, 4, 13  # bins of delays; the last are tenfold
_HARDLY_ANY, _FEW = 0.05, 0.25


def late_start(rows: Triangle) -> int:
    """When the labels began, if many would have come before that; else NO_TIME."""
    labels, made = rows.where(rows.age < PREDICTED), rows.where(rows.age == PREDICTED)
    if not (len(labels) and len(made)) or (rows.age == EARLY).any():
        return NO_TIME
    first = int(labels.labeled.min())
    half = (first - int(made.period.min())) // 2
    before, after = (
        made.counts[of].sum() for of in (made.period < first - half, made.period >= first)
    )
    quick = labels.counts[(AGES[labels.age] < half) & (labels.period >= first)].sum()
    return first if min(quick, quick * before / max(after, 1)) >= _CLEARLY_MISSING else NO_TIME


class Delays(NamedTuple):
    """Those of one confusion cell, by bin."""

    labels: Floats  # that came in it
    shares: Floats  # of all that will come, by its end


def reviewed_share(negatives: Delays, positives: Delays) -> tuple[float, float]:
    """The share of the positive labels that are from a review, and its relative variance.

    A review labels cases either way. Positives that come far later, when no negative does, have
    reported themselves, as chargebacks do. They are no sample of the unlabeled cases.
    """
    end = int(negatives.shares.searchsorted(_MOST_OF_A_REVIEW)) + 1
    reviewed, next_ones = (
        positives.labels[:end].sum(),
        positives.labels[end : end + _DOUBLING].sum(),
    )
    far = slice(end + _FAR_LATER, None)
    is_apart = next_ones < _FEW * reviewed
    is_apart &= negatives.labels[far].sum() <= _HARDLY_ANY * positives.labels[far].sum()
    enough = min(negatives.labels.sum(), reviewed, 3 * positives.labels[far].sum())
    if not is_apart or enough < _FEWEST_REVIEWED:
        return 1, 0
    share = min(positives.shares[end - 1] / negatives.shares[end - 1], 1)
    return float(share), float((1 - share) / reviewed)


def shares_without_times(positives: Floats, predictions: Floats) -> Floats | None:
    """By period, the oldest first: how much of its positives seems to have come.

    Labels without times show no delays. It is None unless the newest predictions have clearly
    fewer positives than the older half, as if those were still on their way.
    """
    from scipy.optimize import isotonic_regression  # slow to import

    weights = np.maximum(predictions, 1e-9)
    is_old = weights.cumsum() - weights < weights.sum() / 2
    usual = positives[is_old].sum() / weights[is_old].sum()
    fit = isotonic_regression(positives / weights, weights=weights, increasing=False).x
    if usual * weights[fit < _FEW * usual].sum() < _CLEARLY_MISSING:
        return None
    return np.asarray(np.minimum(fit / usual, 1))
