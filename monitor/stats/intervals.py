"""Computes confidence intervals of a rate and of a ROC AUC.

References:
    Wilson (1927). Probable inference, the law of succession, and statistical inference.
    Journal of the American Statistical Association 22(158), 209-212.

    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
    receiver operating characteristic curves: a nonparametric approach. Biometrics 44(3), 837-845.

    Newcombe (2006). Confidence intervals for an effect size measure based on the Mann-Whitney
    statistic. Part 2: asymptotic methods and evaluation. Statistics in Medicine 25(4), 559-573.
"""

from typing import TypeVar

import numpy as np

from monitor.stats.arrays import Floats, Ints

_Size = TypeVar("_Size", float, Floats)

Z_95 = 1.959963984540054

_SMALL_SAMPLE, _LARGE_SAMPLE = 5, 10  # in misranked cases of the rarer class
_ZERO_VARIANCE = 1e-24  # below this, a variance is rounding error


def wilson(hits: _Size, cases: _Size, z: float = Z_95) -> tuple[_Size, _Size]:
    """Bounds the rates from which `hits / cases` is at most `z` standard errors away.

    It takes numbers or arrays. In this form the ends are exactly 0 and 1, and no cases give NaN.

    >>> [round(bound, 4) for bound in wilson(24, 32)]
    [0.5789, 0.8675]
    >>> wilson(np.array([0.0, 5]), np.array([5.0, 5]))[1].round(4).tolist()
    [0.4345, 1.0]
    """
    misses = cases - hits
    margin = z * z / 2 + z * (hits / cases * misses + z * z / 4) ** 0.5
    return hits / cases * hits / (hits + margin), 1 - misses / cases * misses / (misses + margin)


def scaled_wilson_bounds(
    hits: tuple[Floats, Floats], misses: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Bounds of hits / (hits + misses), where each is a sum of weights and comes with its scale.

    The scale is the sum of the squared weights over the sum. Each count over its scale is Kish's
    effective sample size. Wilson's interval of those is turned back into a rate by its odds. With
    one scale for both, that is Wilson's interval at the effective size of the whole sample.

    800 catches that each count once, and 2 misses that each stand for 100:

    >>> one = np.ones(1)
    >>> bounds = scaled_wilson_bounds((800 * one, one), (200 * one, 100 * one))
    >>> [bound.round(2).item() for bound in bounds]
    [0.52, 0.94]

    Reference:
        Kish (1965). Survey Sampling. Wiley.
    """
    (hit_sum, hit_scale), (miss_sum, miss_scale) = hits, misses
    effective = hit_sum / hit_scale
    lower, upper = (
        bound * hit_scale / (bound * hit_scale + (1 - bound) * miss_scale)
        for bound in wilson(effective, effective + miss_sum / miss_scale)
    )
    return lower, upper


def auc_interval(
    auc: Floats, variance: Floats, positives: Floats | Ints, negatives: Floats | Ints
) -> tuple[Floats, Floats]:
    """The lower and the upper bounds of 95% intervals of AUCs. No interval is empty.

    DeLong's interval assumes that the AUC is normally distributed, which needs enough misranked
    cases: `min(positives, negatives) * min(auc, 1 - auc)`. With 10 or more the result is exactly
    DeLong's. With 5 or fewer, or if all scores tie, it is Wilson's interval of the AUC at an
    effective sample size. Between 5 and 10 the bounds move linearly from one to the other.
    This combination is the project's own; docs/measurements.md gives its measured coverage.

    Args:
        auc: One AUC for each sample.
        variance: DeLong's variance of each. Where it is NaN, so are both bounds.
        positives, negatives: The sizes of the classes, which may be fractional.

    A perfect AUC from two cases of each class, and an AUC of 0.9 from 500 of each:

    >>> sizes = np.array([2, 500])
    >>> lower, upper = auc_interval(np.array([1, 0.9]), np.array([0, 1e-4]), sizes, sizes)
    >>> lower.round(4).tolist(), upper.round(4).tolist()
    ([0.3845, 0.8804], [1.0, 0.9196])
    """
    auc = np.clip(auc, 0, 1)  # sums of weights can round to just outside
    cases = _effective_cases(auc, variance, positives, negatives)
    lower, upper = wilson(auc * cases, cases)
    misranked = np.minimum(positives, negatives) * np.minimum(auc, 1 - auc)
    weight = np.interp(misranked, [_SMALL_SAMPLE, _LARGE_SAMPLE], [0, 1])
    weight = weight * (variance > _ZERO_VARIANCE)
    half = Z_95 * np.sqrt(variance)
    return (
        (1 - weight) * lower + weight * np.maximum(auc - half, 0),
        (1 - weight) * upper + weight * np.minimum(auc + half, 1),
    )


def _effective_cases(
    auc: Floats, variance: Floats, positives: Floats | Ints, negatives: Floats | Ints
) -> Floats:
    """The number of cases at which a rate equal to the AUC would be as uncertain as the AUC is.

    DeLong's variance gives one such number, which is too high when a sample happens to hold few
    misranked cases. It is capped at the number that Newcombe's variance formula gives for an AUC
    of 0.5, which is that formula's lowest and depends on the class sizes alone.
    """
    cap = 3.0 * positives * negatives / (positives + negatives + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        observed = auc * (1 - auc) / variance
    # An estimated AUC can be 1 and still have a variance.
    return np.where((variance > _ZERO_VARIANCE) & (observed > 0), np.minimum(observed, cap), cap)
