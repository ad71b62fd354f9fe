"""A test that one of two groups, which share the traffic at random, is missed more often.

Each period is a stratum, so whatever the two have in common cancels: a bad day, the age of the
labels, a growing share. Given a period's totals, the group's misses are hypergeometric, and their
moment generating function is at most a binomial's. So each ratio has a mean of at most 1 while the
groups are alike, and their product passes 1/p with a chance of about p, however often it is read.

>>> group, rest = np.array([[70.0, 80], [30, 20]]), np.array([[900.0, 900], [100, 100]])
>>> round(SideBySide(group, rest).log_evidence), round(SideBySide(rest / 10, rest).log_evidence)
(13, -3)

Reference:
    Hoeffding (1963). Probability inequalities for sums of bounded random variables. JASA 58(301),
    13-30, theorem 4.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.spike import MILD_RECOVERY_CUSUM, RISES


@dataclass(frozen=True)
class SideBySide:
    """Each side has its catches and its misses by period, the oldest first."""

    group: Floats
    rest: Floats

    @cached_property
    def _log_ratios(self) -> Floats:
        """By rise and period."""
        cases, misses = self.group.sum(axis=0), self.group[1] + self.rest[1]
        total, more = np.maximum(cases + self.rest.sum(axis=0), 1), RISES[:, None] - 1
        bound = np.minimum(
            misses * np.log1p(more * cases / total), cases * np.log1p(more * misses / total)
        )
        return np.asarray(np.log1p(more) * self.group[1] - bound)

    @property
    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce(self._log_ratios.sum(axis=1)) - np.log(len(RISES)))

    @property
    def has_recovered(self) -> bool:
        """Whether the latest periods clearly show no difference."""
        return bool(self._log_ratios[0, ::-1].cumsum().min(initial=0) <= -MILD_RECOVERY_CUSUM)

    @property
    def totals(self) -> tuple[int, int, float]:
        """Where both have cases: the group's cases and misses, and the rest's rate among them."""
        cases, others = self.group.sum(axis=0), self.rest.sum(axis=0)
        cases, misses = cases * (others > 0), self.group[1] * (others > 0)
        expected = cases @ (self.rest[1] / np.maximum(others, 1))
        return round(cases.sum()), round(misses.sum()), float(expected / max(cases.sum(), 1))
