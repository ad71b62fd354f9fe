"""How far a rate ordinarily departs from what its own past leads one to expect.

Real cases come in clusters, so a rate varies by more than sampling explains. A rise is measured on
the arcsine scale, where sampling adds a variance of 1/4n whatever the rate. The rest is the excess,
which is learned for each length of span from the past rises over that span. A rise is unusual if it
is beyond the excess's reach: its standard deviation times the quantile that the budget allows,
taken from Laplace's distribution or, if that is further, from an exponential tail fitted to the
highest tenth of past rises. The normal distribution's tail is too light for real traffic.

On independent cases the excess is nothing:

>>> random = np.random.default_rng(0)
>>> rises = angle(random.binomial(200, 0.2, 100) / 200) - angle(0.2)
>>> past = PastRises(np.array([1]), rises[None], np.full((1, 100), 1 / 800))
>>> round(float(Variation.learned(past, 0.01, 0).excess[0]), 4)
0.0

References:
    Noufaily et al. (2013). An improved algorithm for outbreak detection in multiple surveillance
    systems. Statistics in Medicine 32(7), 1206-1222.
    Davison and Smith (1990). Models for exceedances over high thresholds. JRSS B 52(3), 393-442.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import chdtri

from monitor.stats.arrays import Floats, Ints

_PRIOR_WEIGHT = 2  # in past spans
_MEDIAN_STEP = 0.954  # between two normal values, in their standard deviations
_DOUBT = 8  # a variance from so many spans may well be half of the true one
_FEWEST_RISES, _FEWEST_FOR_A_TAIL = 4, 50
_STANDARD_ERRORS = 4  # that an excess must reach at some span, before it or any longer one counts
_CLEAR_CHANCE = 1e-4
_SPANS_THAT_COUNT = 2  # neighbouring spans rise together, so the budget is shared among a few


def angle(rate: Any) -> Any:
    return np.arcsin(np.sqrt(np.minimum(np.maximum(rate, 0), 1)))


def angle_of_counts(some: Any, cases: Any) -> Any:
    """Anscombe's transform, which keeps the variance near 1 / (4n + 2) for small counts too."""
    return angle((some + 3 / 8) / (cases + 3 / 4))


def rate_at(angles: Any) -> Any:
    return np.sin(np.minimum(np.maximum(angles, 0), math.pi / 2)) ** 2


def daily_excess(right: Floats, wrong: Floats, run: Ints) -> float:
    """The variance of a day's rate beyond sampling, from steps of up to a week within each run.

    >>> rates = np.tile([0.1, 0.2, 0.3], 10)
    >>> round(daily_excess(1000 * rates, 1000 * (1 - rates), np.zeros(30, int)), 3)
    0.012
    """
    cases = right + wrong
    rates, variances = angle_of_counts(right, cases), 1 / (4 * cases + 2)
    one = np.repeat(np.arange(len(run)), 7)
    other = one + np.tile(np.arange(1, 8), len(run))
    one, other = one[other < len(run)], other[other < len(run)]
    used = (run[one] == run[other]) & (cases[one] * cases[other] > 0)
    if not used.any():
        return 0.0
    one, other = one[used], other[used]
    sampling = (variances[one] + variances[other]) / 2
    unexplained = (rates[one] - rates[other]) ** 2 / 2 - sampling
    return max(float(np.average(unexplained, weights=1 / sampling)), 0)


def excess_beside_a_step(some: Floats, others: Floats) -> float:
    """The variance of a share by period beyond sampling and one lasting change; 0 unless clear.

    >>> step, cycle = np.repeat([20, 80], 6), np.tile([20, 80], 6)
    >>> [round(excess_beside_a_step(some, 100 - some), 1) for some in (step, cycle)]
    [0.0, 0.1]
    """
    has_cases = some + others > 0
    some, cases = some[has_cases], (some + others)[has_cases]
    if (free := len(cases) - 3) < 1:  # the step has a time and two levels
        return 0.0
    angles, weights = angle_of_counts(some, cases), 4 * cases + 2
    angles -= np.average(angles, weights=weights)
    squares = weights @ angles**2 - explained_by_a_step(weights * angles, weights)
    is_clear = squares > chdtri(free, _CLEAR_CHANCE)
    return float((squares - free) / (free * weights.mean())) if is_clear else 0.0


def explained_by_a_step(deviations: Floats, weights: Floats) -> float:
    """The sum of squares that the best step takes away. The deviations are weighted sums."""
    sums, before = np.cumsum(deviations)[:-1], np.cumsum(weights)[:-1]
    return float((sums**2 / before / (1 - before / weights.sum())).max())


class PastRises(NamedTuple):
    """The rises are by span and period, with NaN where there is none."""

    spans: Ints
    rises: Floats
    variances: Floats  # that sampling gives them


@dataclass(frozen=True, eq=False)
class Variation:
    """By span, the shortest first."""

    spans: Floats
    excess: Floats  # a variance
    reach: Floats  # the rise that the excess alone seldom brings
    is_clustered: bool  # the excess is beyond chance

    @classmethod
    def learned(
        cls,
        past: PastRises,
        credit: float,
        prior: float,
        is_young: bool = False,
        is_clustered: bool = False,
    ) -> Self:
        """Learns from the past rises.

        Args:
            credit: The false alarms that are allowed in one period.
            prior: The excess that is assumed of the first span. Each later one is drawn toward
                that of the span before it.
            is_young: In a short history a fall may be half of a cycle, and an excess counts on
                less evidence. Later only rises count, or an improvement would make the test deaf.
            is_clustered: Shorter periods have shown an excess beyond chance.
        """
        spans, rises, variances = past
        sizes = np.count_nonzero(~np.isnan(rises), axis=1)
        weights = sizes / spans * (sizes >= _FEWEST_RISES)
        squares = rises**2 if is_young else 2 * np.maximum(rises, 0) ** 2
        sampling = _quantiles(variances, 0.5)
        seen, error = _excess(squares, variances, sampling, weights)
        # A history that began high has few rises, but has steps.
        by_steps = (_quantiles(_steps(rises, spans), 0.5) / _MEDIAN_STEP) ** 2 - sampling
        seen = np.where(weights >= _FEWEST_RISES, np.maximum(seen, by_steps), seen)
        by_chance = error * _STANDARD_ERRORS
        by_chance *= np.maximum(_FEWEST_RISES / np.maximum(weights, 1), 1) ** 2
        if not is_young:  # a variance's error is skewed, and that of its root is not
            by_chance += by_chance**2 / (4 * sampling)
        counts = np.logical_or.accumulate((weights > 0) & (seen > by_chance)) | is_clustered
        # One that may be chance is not ruled out either. It counts with its standard error, up to
        # the prior, and only as far as the spans have the cases to show the prior.
        most = prior / np.sqrt(spans)
        doubtful = np.minimum(seen + error, most) * most**2 / (most**2 + error**2)
        seen = np.where(weights > 0, np.where(counts, seen, doubtful), 0)
        excess = np.zeros(len(spans))
        for at, weight in enumerate(weights):
            prior = excess[at - 1] * (spans[at - 1] / spans[at]) ** 0.5 if at else prior
            excess[at] = (weight * seen[at] + _PRIOR_WEIGHT * prior) / (weight + _PRIOR_WEIGHT)
        chance = np.minimum(credit * spans / _SPANS_THAT_COUNT, 0.01)
        quantile = np.log(0.5 / chance) / math.sqrt(2)
        quantile *= np.sqrt(1 + counts * _DOUBT / (sizes + _PRIOR_WEIGHT))
        tail = _tail(rises / np.sqrt(variances + excess[:, None]), sizes, chance)
        quantile = np.where(sizes >= _FEWEST_FOR_A_TAIL, np.maximum(quantile, tail), quantile)
        return cls(spans.astype(float), excess, quantile * np.sqrt(excess), bool(counts[-1]))

    def at(self, spans: Floats) -> tuple[Floats, Floats]:
        """The excess and the reach. A span that is too short has those of the shortest."""
        known, asked = np.log(self.spans), np.log(spans)
        excess, reach = (np.interp(asked, known, y, right=0) for y in (self.excess, self.reach))
        return excess, reach


def _excess(
    squares: Floats, variances: Floats, guess: Floats, independent: Floats
) -> tuple[Floats, Floats]:
    """The variance that sampling leaves unexplained, and its standard error if there is none."""
    is_known, excess = ~np.isnan(squares), guess
    unexplained = np.where(is_known, squares - variances, 0)
    variances = np.where(is_known, variances, np.inf)
    with np.errstate(invalid="ignore"):  # a span may have no rise
        for _ in range(3):
            weights = 1 / (variances + excess[:, None]) ** 2
            excess = np.maximum(np.vecdot(unexplained, weights) / weights.sum(axis=1), 0)
        precision = (1 / variances**2).sum(axis=1) / is_known.sum(axis=1)
    return excess, np.sqrt(5 / np.maximum(independent, 1) / precision)


def _steps(rises: Floats, spans: Ints) -> Floats:
    """How far each rise is from the one that is a span of rises later."""
    rows, is_known = np.arange(len(spans))[:, None], ~np.isnan(rises)
    known = np.full((len(spans), rises.shape[1] + spans[-1]), np.nan)
    known[np.arange(known.shape[1]) < is_known.sum(axis=1)[:, None]] = rises[is_known]
    later = known[rows, np.arange(rises.shape[1]) + spans[:, None]]
    return np.asarray(np.abs(later - known[:, : rises.shape[1]]))


def _quantiles(values: Floats, share: float) -> Floats:
    """Of each row. `np.nanquantile` takes the rows one by one.

    >>> values = np.array([[4.0, 1, 3, 9], [2, np.nan, 7, 1]])
    >>> (_quantiles(values, 0.75) == np.nanquantile(values, 0.75, axis=1)).tolist()
    [True, True]
    """
    place = share * np.maximum(np.count_nonzero(~np.isnan(values), axis=1) - 1, 0)
    neighbours = np.array([np.floor(place), np.ceil(place)], int)
    low, high = np.sort(values)[np.arange(len(values)), neighbours]
    return np.asarray(low + (high - low) * (place % 1))


def _tail(scores: Floats, sizes: Ints, chance: Floats) -> Floats:
    threshold = _quantiles(scores, 0.9)
    scale = np.fmax(scores - threshold[:, None], 0).sum(axis=1) / (0.1 * np.maximum(sizes, 1))
    return np.asarray(threshold + scale * np.log(0.1 / chance))
