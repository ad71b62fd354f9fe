"""An open incident of the test by period: how large it is, and when it has ended."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.alerts.spike.comparing import Review, Verdict, odds_ratio, with_odds
from monitor.alerts.spike.usual import Usual
from monitor.stats.arrays import Floats, Ints
from monitor.stats.label_ages import AgeComparison
from monitor.stats.variation import angle, rate_at
from monitor.times import DAY, HOUR, NO_TIME

RECURS_WITHIN = 3 * DAY  # of an earlier incident, as a part of its cycle or as its relapse
BEYOND_DOUBT = 3  # standard errors

_CLEARLY, _LONG = 1.5, 14 * DAY  # times the limit, or so long
_MOST_CORRECTIONS = 2
_BACK_BY = 2.5  # standard deviations of the excess, from the incident's own rise


@dataclass
class OpenIncident:
    """Times are those of predictions."""

    began: int
    period: int  # in which it is followed
    told: float  # the factor on the healthy odds that receivers know of
    told_from: int = NO_TIME  # the predictions that it was of
    times_worse: int = 0
    earliest_end: int = NO_TIME  # or the cases that started it could end it at once
    is_relapse: bool = False  # one of several days ended just before it
    # By kind and lag. It is kept once the incident has outlasted the periods that can be compared.
    reference: Floats | None = None
    is_fixed: bool = False  # it is a slow decline, which a few good days do not end
    was_clear: bool = False  # it has been far beyond the limit, and not just over it

    @classmethod
    def of(
        cls, verdict: Verdict, review: Review, began: int, left_out: list[tuple[int, int]]
    ) -> Self:
        is_relapse = review.period >= HOUR and any(
            began - RECURS_WITHIN < end and end - start > DAY + HOUR for start, end in left_out[-1:]
        )
        return cls(
            began,
            review.period,
            odds_ratio(verdict.rate, verdict.baseline),
            earliest_end=review.time + min((review.time - began) // 4, DAY),
            is_relapse=is_relapse,
        )

    def has_ended(
        self, review: Review, usual: Usual, starts: Ints, comparison: AgeComparison
    ) -> bool:
        """Whether the periods since any of these starts show health."""
        (cases, rates, baselines), spans = comparison.totals, (starts + 1.0) * self.period
        rises, spread = angle(rates) - angle(baselines), np.sqrt(usual.over(spans)[0])
        error = _errors(usual, spans, cases)
        peak = angle(with_odds(baselines, self.told)) - angle(baselines)
        is_back = comparison.recoveries(self.period)[starts] & (
            (spread == 0) | (rises < peak - _BACK_BY * spread)
        )
        is_back |= (spread > error / 2) & (rises < spread) & (rises < peak - _BACK_BY * error)
        # A day or two without reports of misses is no recovery.
        is_back &= (spread == 0) | (starts >= 2) | (not review.labels.is_late)
        first_day = review.first_day
        if self.began < first_day.start(review.now) + DAY and first_day.trend_at < review.now:
            # Its reference is a part of a cycle, which only those hours can match.
            is_back |= (rises < error) & (rises < peak - _BACK_BY * error)
        elif usual.is_clustered and (is_whole_days := spans % DAY == 0).any():
            is_back &= is_whole_days  # nor are the good hours of a daily cycle
        is_back &= (cases > 0) & (
            spans >= max(RECURS_WITHIN * self.is_relapse, _LONG * self.is_fixed)
        )
        return bool(is_back.any()) and review.time >= self.earliest_end

    def note_size(
        self, review: Review, usual: Usual, spans: Floats, comparison: AgeComparison
    ) -> None:
        cases, rates, baselines = comparison.totals
        age = ((review.time - 1) // self.period - self.began // self.period) * self.period
        self.was_clear |= is_clear(usual, spans, cases, rates, baselines) or age >= _LONG
        if self.times_worse >= _MOST_CORRECTIONS:  # or each peak of a cycle would be news
            return
        # What receivers were told is a first, high guess. The cases since then correct it.
        since = min(int(spans.searchsorted(review.time - self.told_from)), len(spans) - 1)
        known = rate_at(angle(rates) + BEYOND_DOUBT * _errors(usual, spans, cases))[since]
        self.told = min(self.told, odds_ratio(known, baselines[since]))


def is_clear(usual: Usual, spans: Floats, cases: Floats, rates: Floats, baselines: Floats) -> bool:
    """Whether the rate over any of these spans is far beyond its limit, and not just over it."""
    limits = angle(usual.limits(spans, cases, baselines)) - angle(baselines)
    return bool(((angle(rates) - angle(baselines) > _CLEARLY * limits) & (cases > 0)).any())


def _errors(usual: Usual, spans: Floats, cases: Floats) -> Floats:
    """Of a rate's angle, from sampling and from the usual ups and downs."""
    return np.asarray(np.sqrt(usual.over(spans)[0] + 1 / (4 * np.maximum(cases, 0.01))))
