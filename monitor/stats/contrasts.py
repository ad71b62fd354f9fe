"""Tests which segments' rates differ from the rest's by more than chance.

Each is compared with all others together by Fisher's exact test. Its p-value is multiplied by the
number of tests (Bonferroni), so with no real difference at most 5% of windows name any segment.

>>> hits, cases = np.array([40.0, 80, 82]), np.array([100.0, 100, 100])
>>> (against_the_rest(hits, cases, tests=3) < 0.05).tolist()
[True, True, True]
>>> (against_the_rest(np.array([78.0, 80, 82]), cases, tests=3) < 0.05).tolist()
[False, False, False]

Reference:
    Fisher (1922). On the interpretation of chi-squared from contingency tables, and the
    calculation of P. Journal of the Royal Statistical Society 85(1), 87-94.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import gammaln

from monitor.stats.arrays import Floats
from monitor.stats.intervals import Z_95, wilson

_WORTH_TESTING = 1.5  # standard errors; nearer than this, no test is significant

_UNEVEN, _Z_BEYOND_DOUBT = 1.25, 3


def against_the_rest(hits: Floats, cases: Floats, tests: int) -> Floats:
    """Adjusted two-sided p-values; 1 where there is nothing to compare."""
    hits, cases = np.nan_to_num(hits).round(), np.nan_to_num(cases).round()
    all_hits, total, found = hits.sum(), cases.sum(), np.ones(len(hits))
    rate = all_hits / max(total, 1)
    variance = cases * (1 - cases / max(total, 1)) * rate * (1 - rate)
    (far,) = ((hits - rate * cases) ** 2 > _WORTH_TESTING**2 * variance + 1e-9).nonzero()
    for at in far.tolist():
        found[at] = 2 * tests * _tail(hits[at], cases[at], all_hits, total, variance[at] ** 0.5)
    return np.minimum(found, 1)


def _tail(hits: float, cases: float, all_hits: float, total: float, deviation: float) -> float:
    """Gives the hypergeometric chance of so many hits, or of a number further from the mean."""

    def log_choose(n: float, k: Floats | float) -> Floats:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    # Eight standard deviations further out, the terms no longer change the sum.
    counts = hits + np.sign(hits - cases * all_hits / total) * np.arange(8 * deviation + 30)
    counts = counts[(counts >= max(cases + all_hits - total, 0)) & (counts <= min(cases, all_hits))]
    ways = log_choose(all_hits, counts) + log_choose(total - all_hits, cases - counts)
    return float(np.exp(ways - log_choose(total, cases)).sum())


def effective_cases(rate: Floats, low: Floats, high: Floats) -> Floats:
    """The cases that would give each rate its Wilson interval: the count, for plain cases."""
    bound = np.where(rate - low > high - rate, low, high)
    cases = Z_95**2 * bound * (1 - bound) / np.maximum((bound - rate) ** 2, 1e-30)
    return np.asarray(np.nan_to_num(cases))


def are_uneven(ratios: Iterable[float], cases: Iterable[float]) -> bool:
    """Whether one of these shares is beyond doubt a quarter more than another."""
    bounds = [wilson(r * n, n, _Z_BEYOND_DOUBT) for r, n in zip(ratios, cases, strict=True) if n]
    return bool(bounds) and max(b[0] for b in bounds) > _UNEVEN * min(b[1] for b in bounds)
