"""Whether a series of values moves steadily, or has jumped."""

import math
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.variation import explained_by_a_step

_FEWEST_PERIODS, _ROUNDING = 4, 1e-9
_TREND_Z, _JUMP_Z = 3.5, 5
_CHANCE_GAIN = 4  # in chi-square: what one more parameter can add by chance
_RANGE = math.sqrt(8)  # of a sine wave, in its standard deviations


class PeriodSums(NamedTuple):
    """By period: the number of values, their sum, and the sum of their squares.

    >>> slope, step, cases = np.arange(12) / 10, np.repeat([0, 2], [10, 2]), np.full(12, 50)
    >>> both = [PeriodSums(cases, 50 * means, 50 * (means**2 + 1)) for means in (slope, step)]
    >>> [(round(sums.trend(), 2), sums.has_jumped()) for sums in both]
    [(0.33, False), (0.0, True)]
    """

    cases: Floats
    sums: Floats
    squares: Floats

    def trend(self) -> float:
        """Their correlation with a parabola in time; 0 if chance or one step may explain it."""
        (times,) = self.cases.nonzero()
        cases, sums, total = self.cases[times], self.sums[times], self.cases.sum()
        mean = sums.sum() / total
        variance = self.squares.sum() / total - mean**2
        if len(times) < _FEWEST_PERIODS or variance <= _ROUNDING * mean**2:
            return 0.0
        deviations, roots = (sums - cases * mean) / math.sqrt(variance), np.sqrt(cases)
        terms = np.linalg.qr(np.vander(times, 3, increasing=True) * roots[:, None]).Q
        _, by_a_line, by_a_bend = (deviations / roots @ terms) ** 2
        explained = by_a_line + max(by_a_bend - _CHANCE_GAIN, 0)
        by_a_step = explained_by_a_step(deviations, cases) - _CHANCE_GAIN
        return math.sqrt(explained / total) if explained > max(_TREND_Z**2, by_a_step) else 0.0

    def has_jumped(self) -> bool:
        """Whether the last move is beyond chance, and wider than the range of the means before it.

        A move spans two periods, since a jump can fall within one. None spans a pause.
        """
        cases, (times,) = self.cases, self.cases.nonzero()
        if len(times) < _FEWEST_PERIODS or (start := times[-1] - 2) not in times:
            return False
        means, end = self.sums / np.maximum(cases, 1), times[-1]
        variance = max(self.squares.sum() - means @ self.sums, 0) / cases.sum()
        error = math.sqrt(variance * (1 / cases[start] + 1 / cases[end]))
        spread = math.sqrt(np.cov(means[: start + 1], aweights=cases[: start + 1], ddof=0))
        return bool(abs(means[end] - means[start]) > max(_JUMP_Z * error, _RANGE * spread))
