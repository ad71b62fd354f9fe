"""A test that one of two groups, which share the traffic at random, is missed more often.

Each period is a stratum, so whatever the two have in common cancels: a bad day, the age of the
labels, a growing share. Given a period's totals, the group's misses are hypergeometric, and their
moment generating function is at most a binomial's. So each ratio has a mean of at most 1 while the
groups are alike, and their product passes 1/p with a chance of about p, however often it is read.

Where the group's labels favour its misses, as under a heavier audit, the distribution is Fisher's
noncentral one. That is a sum of independent trials too, so the bound holds with its mean.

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
from scipy.special import gammaln, softmax

from monitor.stats.arrays import Floats
from monitor.stats.label_ages import AUDITABLE, CATCH, CATCHABLE, CATCHABLE_LABELED, MISS
from monitor.stats.spike import MILD_RECOVERY_CUSUM, RISES

_CLEAR_Z, _TINY = 3, 1e-9


@dataclass(frozen=True)
class SideBySide:
    """Each side has the kinds of `label_ages`, or just the first two, by period, oldest first."""

    group: Floats
    rest: Floats

    @cached_property
    def cases(self) -> Floats:
        """By side and period."""
        return np.array([side[CATCH] + side[MISS] for side in (self.group, self.rest)])

    @cached_property
    def _label_odds(self) -> Floats:
        """By period: the factor by which unlike shares of labels raise the group's odds."""
        if len(self.group) <= CATCHABLE:
            return np.ones(self.group.shape[1])
        odds = _times_as_labeled(self.group[AUDITABLE:], self.rest[AUDITABLE:])
        # If only the catches among them get labels, their share is the model's doing.
        if self.rest[CATCHABLE_LABELED].sum() > self.rest[CATCH].sum():
            kinds = slice(CATCHABLE, AUDITABLE)
            odds *= _times_as_labeled(self.rest[kinds], self.group[kinds])
        return np.maximum(odds, 1)

    @cached_property
    def _log_ratios(self) -> Floats:
        """By rise and period."""
        (cases, others), misses = self.cases, self.group[MISS] + self.rest[MISS]
        mean, more = cases * misses / np.maximum(cases + others, 1), RISES[:, None] - 1
        for at in np.flatnonzero(self._label_odds > 1):
            mean[at] = _mean_misses(cases[at], others[at], misses[at], self._label_odds[at])
        trials = np.maximum(np.minimum(cases, misses), _TINY)
        bound = trials * np.log1p(more * mean / trials)
        return np.asarray(np.log1p(more) * self.group[MISS] - bound)

    @property
    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce(self._log_ratios.sum(axis=1)) - np.log(len(RISES)))

    @property
    def has_recovered(self) -> bool:
        """Whether the latest periods clearly show no difference."""
        return bool(self._log_ratios[0, ::-1].cumsum().min(initial=0) <= -MILD_RECOVERY_CUSUM)

    @property
    def totals(self) -> tuple[int, int, float]:
        """Where both have cases: the group's cases and misses, and its rate if like the rest."""
        cases, misses = np.array([self.cases[0], self.group[MISS]]) * (self.cases[1] > 0)
        missed = self.rest[MISS] * self._label_odds
        expected = cases @ (missed / np.maximum(missed + self.rest[CATCH], _TINY))
        return round(cases.sum()), round(misses.sum()), float(expected / max(cases.sum(), 1))


def _times_as_labeled(one: Floats, other: Floats) -> Floats:
    """Each has predictions and their labels, by period. It is 1 unless they clearly differ."""
    made, labels = np.maximum(one[0] + other[0], 1), one[1] + other[1]
    part, share = one[0] / made, np.minimum(labels / made, 1)
    excess, variance = one[1] - part * labels, labels * (1 - share) * part * (1 - part)
    is_clear = excess**2 > _CLEAR_Z**2 * (variance + 1)
    is_clear |= excess.sum() ** 2 > _CLEAR_Z**2 * (variance.sum() + 1)
    # One more label keeps a period with few from showing too low a factor.
    ratio = np.minimum((one[1] + 1) / np.maximum(one[0], 1), 1) * other[0]
    return np.where(is_clear, ratio / np.maximum(other[1], _TINY), 1)


def _mean_misses(cases: float, others: float, misses: float, odds: float) -> float:
    """Of the group, given the totals and its odds ratio."""
    own = np.arange(max(misses - others, 0), min(cases, misses) + 1)
    cells = np.array([own, cases - own, misses - own, others - misses + own])
    return float(own @ softmax(own * np.log(odds) - gammaln(cells + 1).sum(axis=0)))
