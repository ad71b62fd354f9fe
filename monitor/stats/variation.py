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
>>> round(float(Variation.learned([(1, rises, np.full(100, 1 / 800))], 0.01, 0).excess[0]), 4)
0.0

References:
    Noufaily et al. (2013). An improved algorithm for outbreak detection in multiple surveillance
    systems. Statistics in Medicine 32(7), 1206-1222.
    Davison and Smith (1990). Models for exceedances over high thresholds. JRSS B 52(3), 393-442.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from monitor.stats.arrays import Floats

_PRIOR_WEIGHT = 2  # in past spans
_MEDIAN_STEP = 0.954  # between two normal values, in their standard deviations
_DOUBT = 8  # a variance from so many spans may well be half of the true one
_FEWEST_RISES, _FEWEST_FOR_A_TAIL = 4, 50
_STANDARD_ERRORS = 4  # that an excess must reach at some span, before it or any longer one counts
_SPANS_THAT_COUNT = 2  # neighbouring spans rise together, so the budget is shared among a few


def angle(rate: Any) -> Any:
    return np.arcsin(np.sqrt(np.minimum(np.maximum(rate, 0), 1)))


def rate_at(angles: Any) -> Any:
    return np.sin(np.minimum(np.maximum(angles, 0), math.pi / 2)) ** 2


@dataclass(frozen=True)
class Variation:
    """By span, the shortest first."""

    spans: Floats
    excess: Floats  # a variance
    reach: Floats  # the rise that the excess alone seldom brings
    is_clustered: bool  # the excess is beyond chance

    @classmethod
    def learned(
        cls,
        past: Iterable[tuple[int, Floats, Floats]],
        credit: float,
        prior: float,
        counts_falls: bool = False,
        is_clustered: bool = False,
    ) -> Self:
        """Learns from each span's past rises, one for each period, and their sampling variances.

        Args:
            credit: The false alarms that are allowed in one period.
            prior: The excess that is assumed of the first span. Each later one is drawn toward
                that of the span before it.
            counts_falls: In a short history a fall may be half of a cycle. Otherwise only rises
                count, or an improvement would make the test deaf.
            is_clustered: Shorter periods have shown an excess beyond chance.
        """
        found = list[tuple[float, float, float]]()
        for span, rises, variances in past:
            if found:
                prior = found[-1][1] * (found[-1][0] / span) ** 0.5
            weight = len(rises) / span * (len(rises) >= _FEWEST_RISES)
            squares = rises**2 if counts_falls else 2 * rises.clip(0) ** 2
            sampling = _quantile(variances, 0.5) if weight else 0.0
            seen, by_chance = (
                _excess(squares, variances, sampling, weight) if weight else (0.0, 0.0)
            )
            if weight >= _FEWEST_RISES:  # a history that began high has few rises, but has steps
                steps = np.abs(rises[span:] - rises[:-span])
                seen = max(seen, (_quantile(steps, 0.5) / _MEDIAN_STEP) ** 2 - sampling)
            is_clustered |= (
                seen > _STANDARD_ERRORS * by_chance * max(_FEWEST_RISES / max(weight, 1), 1) ** 2
            )
            seen = seen if is_clustered else 0
            excess = (weight * seen + _PRIOR_WEIGHT * prior) / (weight + _PRIOR_WEIGHT)
            chance = min(credit * span / _SPANS_THAT_COUNT, 0.01)
            quantile = math.log(0.5 / chance) / math.sqrt(2)
            quantile *= math.sqrt(1 + _DOUBT / (len(rises) + _PRIOR_WEIGHT)) if is_clustered else 1
            if excess and len(rises) >= _FEWEST_FOR_A_TAIL:
                quantile = max(quantile, _tail(rises / np.sqrt(variances + excess), chance))
            found.append((span, excess, quantile * math.sqrt(excess)))
        spans, excesses, reaches = np.array(found).T
        return cls(spans, excesses, reaches, is_clustered)

    def at(self, spans: Floats) -> tuple[Floats, Floats]:
        """The excess and the reach. A span that is too short has those of the shortest."""
        known, asked = np.log(self.spans), np.log(spans)
        excess, reach = (np.interp(asked, known, y, right=0) for y in (self.excess, self.reach))
        return excess, reach


def _excess(
    squares: Floats, variances: Floats, guess: float, independent: float
) -> tuple[float, float]:
    """The variance that sampling leaves unexplained, and its standard error if there is none."""
    excess, unexplained = guess, squares - variances
    for _ in range(3):
        weights = 1 / (variances + excess) ** 2
        excess = max(float((unexplained * weights).sum() / weights.sum()), 0)
    return excess, math.sqrt(5 / max(independent, 1) / np.mean(variances**-2))


def _quantile(values: Floats, share: float) -> float:
    """On a few hundred values, `np.quantile` spends most of its time on its arguments.

    >>> values = np.array([4.0, 1, 3, 9])
    >>> _quantile(values, 0.75) == float(np.quantile(values, 0.75))
    True
    """
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def _tail(scores: Floats, chance: float) -> float:
    threshold = _quantile(scores, 0.9)
    scale = float((scores - threshold).clip(0).sum() / (0.1 * len(scores)))
    return threshold + scale * math.log(0.1 / chance)
