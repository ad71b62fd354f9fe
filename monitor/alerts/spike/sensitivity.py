"""What a spike rule can see: how soon a doubling, and how small a rise."""

import math
from typing import Any, NamedTuple

import numpy as np

from monitor.alerts.alert import Subject
from monitor.alerts.spike.by_period import PeriodSeries
from monitor.alerts.spike.comparing import Review
from monitor.alerts.spike.usual import Usual
from monitor.counts.triangle import LAGS
from monitor.stats.spike import RISES
from monitor.times import WEEK

_USUAL_Z = 3.5
_LEAST_ODDS = 1.25  # below it, health fits the cases better than the smallest of the tested rises


class Sensitivity(NamedTuple):
    """What a rule needs to see the miss rate double."""

    subject: Subject
    baseline: float
    cases: int
    duration: float | None  # at the traffic seen so far
    caveat: str = ""  # a sentence, if the baseline is not the model's own rate


def smallest_rise(usual: Usual, baseline: float, cases_a_day: float) -> dict[str, Any]:
    """That it sees in the predictions of a week, once they are labeled."""
    cases = np.array([7 * cases_a_day])
    rate = usual.limits(np.array([float(WEEK)]), cases, np.array([baseline]), _USUAL_Z)[0]
    least = baseline * _LEAST_ODDS / (1 + baseline * (_LEAST_ODDS - 1))
    return {"smallest_rise": {"from": baseline, "to": max(float(rate), least), "within": "7d"}}


def time_to_see_doubling(series: PeriodSeries, review: Review) -> tuple[float, int] | None:
    """By period: the labeled cases and the time after which the expected evidence is enough."""
    table, baseline = series.table(review), review.given or series.baseline
    ages = np.flatnonzero(table.cases)
    if not (len(ages) and 0 < baseline < 0.5):
        return None
    is_known = table.is_healthy & (np.arange(len(table.is_healthy)) <= ages.max())
    reached = is_known[:, None] & (np.arange(len(is_known))[:, None] >= np.arange(table.lags))
    usual = (table.counts * reached).sum(axis=1) / np.maximum(reached.sum(axis=0), 1)
    catches, misses = np.maximum.accumulate(usual, axis=1).take(range(LAGS), axis=1, mode="clip")
    healthy = misses / np.maximum(catches + misses, 1e-12)
    cases = catches * (1 - 2 * baseline) / (1 - baseline) + 2 * misses
    logs = 2 * misses * np.log(RISES[:, None]) - cases * np.log1p((RISES[:, None] - 1) * healthy)
    credit = review.credit_of(review.period, float(catches[-1] + misses[-1]))
    so_far, spans = np.cumsum(cases).clip(1e-12), np.arange(1.0, LAGS + 1) * review.period
    limits = (Usual() if review.given else series.usual).limits(
        spans, so_far, np.cumsum(cases * healthy) / so_far
    )
    is_seen = logs.cumsum(axis=1).max(axis=0) >= math.log(len(RISES) / credit) - 2
    is_seen &= 2 * np.cumsum(misses) / so_far > limits
    at, waited = int(is_seen.argmax()), review.now - review.time
    return (so_far[at], int(spans[at]) + waited) if is_seen.any() else None
