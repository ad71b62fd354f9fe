"""Whether a series of values moves steadily, or has jumped."""

import math
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.variation import explained_by_a_step

_FEWEST_PERIODS, _ROUNDING = 4, 1e-9
_TREND_Z, _JUMP_Z = 3.5, 5
_CHANCE_GAIN = 4  # in chi-square: what one more parameter can add by chance
_JUMP_IN_USUAL_MOVES = 4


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
        """Whether the last move is beyond chance and far beyond the earlier ones.

        A move spans two periods, since a jump can fall within one. None spans a pause.
        """
        cases, has_cases = self.cases, self.cases > 0
        (ends,) = (has_cases[:-2] & has_cases[2:]).nonzero()
        if len(ends) < _FEWEST_PERIODS or ends[-1] + 2 != has_cases.nonzero()[0][-1]:
            return False
        means = self.sums / np.maximum(cases, 1)
        variance = max(self.squares.sum() - means @ self.sums, 0) / cases.sum()
        moves = np.abs(means[ends + 2] - means[ends])
        error = math.sqrt(variance * (1 / cases[ends[-1]] + 1 / cases[ends[-1] + 2]))
        return bool(moves[-1] > max(_JUMP_Z * error, _JUMP_IN_USUAL_MOVES * np.median(moves[:-1])))
