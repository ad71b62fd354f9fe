"""Whether a series of values moves steadily, or has jumped."""

import math
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.variation import explained_by_a_step

_FEWEST_PERIODS, _ROUNDING = 4, 1e-9
_FEWEST_FREE = 20  # degrees of freedom, for a variance
_TREND_Z, _CONFIRMING_Z, _JUMP_Z = 3.5, 2.5, 5
_CHANCE_GAIN = 4  # in chi-square: what one more parameter can add by chance
_RANGE = math.sqrt(8)  # of a sine wave, in its standard deviations


class PeriodSums(NamedTuple):
    """By group and period: the number of values, their sum, and the sum of their squares.

    >>> slope, step, cases = np.arange(12) / 10, np.repeat([0, 2], [10, 2]), np.full((1, 12), 50)
    >>> both = [PeriodSums(cases, cases * means, cases * (means**2 + 1)) for means in (slope, step)]
    >>> [(round(sums.trend(), 2), sums.has_jumped()) for sums in both]
    [(0.33, False), (0.0, True)]
    """

    cases: Floats
    sums: Floats
    squares: Floats

    def trend(self) -> float:
        """Their correlation with a parabola in time.

        It is 0 if chance, one step, or a change in the groups' shares may explain it.
        """
        whole = PeriodSums(*np.sum(self, axis=1, keepdims=True))
        (times,) = whole.cases[0].nonzero()
        if len(times) < _FEWEST_PERIODS:
            return 0.0
        cases, deviations = whole.cases[0, times], whole._deviations()[times]
        roots = np.sqrt(cases)
        terms = np.linalg.qr(np.vander(times, 3, increasing=True) * roots[:, None]).Q[:, 1:]
        line, bend = fit = deviations / roots @ terms
        explained = line**2 + max(bend**2 - _CHANCE_GAIN, 0)
        if explained <= max(_TREND_Z**2, explained_by_a_step(deviations, cases) - _CHANCE_GAIN):
            return 0.0
        within_groups = self._deviations()[times] / roots @ terms @ fit / math.hypot(line, bend)
        return math.sqrt(explained / cases.sum()) if within_groups > _CONFIRMING_Z else 0.0

    def _deviations(self) -> Floats:
        """By period: the sum of the values' standard scores within their groups."""
        totals, squares = self.sums.sum(axis=1), self.squares.sum()
        means = totals / np.maximum(self.cases.sum(axis=1), 1)
        if (unexplained := squares - means @ totals) <= _ROUNDING * squares:
            return np.zeros(self.cases.shape[1])
        deviations = self.sums.sum(axis=0) - means @ self.cases
        return np.asarray(deviations / math.sqrt(unexplained / self.cases.sum()))

    def has_jumped(self) -> bool:
        """Whether the last move is beyond chance, and wider than the range of the means before it.

        A move spans two periods, since a jump can fall within one. None spans a pause.
        """
        cases, sums, squares = np.sum(self, axis=1)
        (times,) = cases.nonzero()
        free = cases.sum() - len(times)
        if (
            len(times) < _FEWEST_PERIODS
            or free < _FEWEST_FREE
            or (start := times[-1] - 2) not in times
        ):
            return False
        means, end = sums / np.maximum(cases, 1), times[-1]
        variance = max(squares.sum() - means @ sums, 0) / free
        error = math.sqrt(variance * (1 / cases[start] + 1 / cases[end]))
        spread = math.sqrt(np.cov(means[: start + 1], aweights=cases[: start + 1], ddof=0))
        return bool(abs(means[end] - means[start]) > max(_JUMP_Z * error, _RANGE * spread))
