"""Finds label feeds whose labels are not what their delays alone suggest.

A feed may have begun long after the predictions, mix a review with positives that report
themselves, or give its labels no times of their own.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from monitor.counts.triangle import AGES, EARLY, PREDICTED, Triangle
from monitor.figures.estimates.pattern import DelayPattern
from monitor.stats.arrays import Bools, Floats
from monitor.times import NO_TIME

_CLEARLY_MISSING = 20  # labels
_FEWEST_REVIEWED = 30
_MOST_OF_A_REVIEW, _DOUBLING, _FAR_LATER = 0.9, 4, 13  # bins of delays; the last are tenfold
_HARDLY_ANY, _FEW, _NEARLY_ALL = 0.05, 0.25, 0.9
_CLEAR_Z, _LIKELY_Z = 4, 2.5  # for the best of all splits of the periods
_BY_CHANCE = 0.05
_TELLS_THE_MIX = 100  # errors; fewer can hide a fifth of them
_TINY = 1e-9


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


def are_still_coming(labels: Floats, errors: Floats, predictions: Floats) -> bool:
    """Whether the newest predictions clearly have fewer labels, and may lack one kind above all.

    All are by period, the oldest first, and predicted class. A change of the model keeps the number
    of labels. A sample that begins keeps the mix of right and wrong, and its rate falls only once.
    """
    # An audit's rate goes up and down with the traffic, so only a fall to hardly any tells there.
    tells = [*map(_had_all_or_has_few, labels.T, predictions.T)]
    # From each period on, so the first row has the totals.
    errors, labels, made = (
        of[::-1, tells].cumsum(axis=0)[::-1] for of in (errors, labels, predictions)
    )
    start, lacking, evidence = _clearest_fall(labels, made)
    if lacking < _CLEARLY_MISSING or evidence < _CLEAR_Z:
        return False
    fewer, variance = (of[start] for of in _shortfall(errors, labels))
    if chdtrc(max(np.count_nonzero(variance), 1), fewer**2 @ (1 / (variance + _TINY))) < _BY_CHANCE:
        return True
    after = min(start + 1, len(made) - 1)  # a single fall may be within its period
    falls_again = _clearest_fall(labels[after:], made[after:])[2] > _LIKELY_Z
    return bool(falls_again and variance.sum() < _TELLS_THE_MIX)


def _had_all_or_has_few(labels: Floats, predictions: Floats) -> bool:
    is_old = _older_half(predictions)
    if labels @ is_old >= _NEARLY_ALL * predictions @ is_old:
        return True
    shares = shares_without_times(labels, predictions, predictions - labels)
    return _newest_have_hardly_any(labels, shares, predictions)


def _older_half(predictions: Floats) -> Bools:
    return np.asarray(predictions.cumsum() - predictions < predictions.sum() / 2)


def _clearest_fall(labels: Floats, predictions: Floats) -> tuple[int, float, float]:
    """Its row, how many labels that lacks, and the same in standard errors."""
    lacking, variance = (of.sum(axis=1) for of in _shortfall(labels, predictions))
    evidence = lacking / np.sqrt(variance + 1)
    return (at := int(evidence.argmax())), lacking[at], evidence[at]


def _shortfall(some: Floats, of_all: Floats) -> tuple[Floats, Floats]:
    """How far each row has less than its part of the first, and the variance of that by chance."""
    rate, part = (of / np.maximum(of_all[0], 1) for of in (some[0], of_all))
    return rate * of_all - some, (rate * (1 - rate) * of_all * (1 - part)).clip(0)


def shares_without_times(labels: Floats, predictions: Floats, unlabeled: Floats) -> Floats:
    """By period, the oldest first: how much of one kind of label seems to have come.

    Labels without times show no delays, so a period is taken to lack those that it has fewer of
    than the older half, as far as it has `unlabeled` predictions.
    """
    from scipy.optimize import isotonic_regression  # slow to import

    weights = np.maximum(predictions, _TINY)
    is_old = _older_half(weights)
    usual = max(labels[is_old].sum() / weights[is_old].sum(), _TINY)
    fit = isotonic_regression(labels / weights, weights=weights, increasing=False).x
    left = isotonic_regression(unlabeled / weights, weights=weights).x
    return np.asarray(np.minimum((fit + _TINY) / np.minimum(usual, fit + left + _TINY), 1))


def _newest_have_hardly_any(labels: Floats, shares: Floats, predictions: Floats) -> bool:
    """Whether many labels of one kind are lacking where under a quarter seems to have come."""
    usual = labels.sum() / max(predictions @ shares, _TINY)
    return bool(usual * predictions[shares < _FEW].sum() >= _CLEARLY_MISSING)


def undated_are_lacking(
    pattern: DelayPattern, judged: list[DelayPattern], predictions: Floats, unlabeled: Floats
) -> bool:
    """Whether the newest predictions lack the labels of `judged` that show no delay.

    A feed that has begun to date its labels lacks them too, but then the delays explain that.
    """
    if (undated := np.sum([of.at_once for of in judged], axis=0)).sum() < _CLEARLY_MISSING:
        return False
    shares = shares_without_times(undated, predictions, unlabeled)
    if not (are_few := _newest_have_hardly_any(undated, shares, predictions)) or pattern.is_instant:
        return are_few
    due, is_new = predictions * pattern.shares(predictions), shares < _FEW
    is_old = _older_half(predictions) & ~is_new
    expected = due @ is_new * (pattern.seen @ is_old) / max(float(due @ is_old), _TINY)
    return bool(expected - pattern.seen @ is_new > _CLEAR_Z * np.sqrt(expected))
