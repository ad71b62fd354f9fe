"""What one review compares: the latest periods with their reference, and with their limits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.alerts.spike.labels import ClassLabels
from monitor.alerts.spike.usual import Usual
from monitor.counts.first_day import FirstDay
from monitor.counts.triangle import LAGS
from monitor.stats.arrays import Floats, Ints
from monitor.stats.baseline import FEWEST_CASES
from monitor.stats.improvement import CaseCounts
from monitor.stats.label_ages import (
    CATCH,
    MISS,
    AgeComparison,
    AgeTable,
    Hastened,
)
from monitor.stats.variation import angle, rate_at
from monitor.times import DAY, NEVER, NO_TIME

MOST_SKIPPED = LAGS // 2  # periods in which no label comes

_WEAK_CYCLE = 2.5  # in the odds: what half a standard deviation of the scores can do


class Review(NamedTuple):
    """All that a series needs to be judged at one time."""

    now: int
    period: int
    labels: ClassLabels
    segment: int
    given: float | None  # the baseline, unless it is learned
    credit_of: Callable[[int, float], float]  # of a period of some length with so many cases
    releases: list[tuple[int, float]] = []  # when each came, and the credit that it adds there
    untested_until: int = NO_TIME  # what is dated earlier came in a backfill
    shortest_delay: int = 0
    first_day: FirstDay = FirstDay()
    opposite: list[tuple[int, int]] = []  # when the opposite rule's incidents began and ended

    @property
    def skipped(self) -> int:
        """The newest periods, which can have no label yet. Spans are counted from before them."""
        return min(self.shortest_delay // self.period, MOST_SKIPPED)

    @property
    def time(self) -> int:
        """The end of the predictions that are judged."""
        return self.now - self.skipped * self.period

    @property
    def repaired(self) -> list[tuple[int, int]]:
        """The opposite rule's incidents that have ended. Their ends are no usual ups and downs."""
        return [(since, until) for since, until in self.opposite if until < NEVER]


class Verdict(NamedTuple):
    """An incident has started or ended, or goes on."""

    incident: CaseCounts
    baseline: float
    span: int  # of time, which the cases cover
    whole: CaseCounts | None = None  # if it goes on; `incident` may then be its latest part
    is_worse: bool = False

    @property
    def rate(self) -> float:
        return self.incident.misses / max(self.incident.cases, 1)


def limits_by_start(
    review: Review, usual: Usual, table: AgeTable, judged_from: int, comparison: AgeComparison
) -> Floats:
    """By start: the rate above which its span is unusual; 1 where the span cannot tell."""
    (cases, _, baselines), periods = comparison.totals, comparison.since.sum(axis=1).astype(int)
    spans, is_judged = periods * float(review.period), table.healthy_periods[periods - 1] == periods
    if not review.given:
        is_judged &= (table.cases.sum() - table.cases.cumsum())[periods - 1] >= FEWEST_CASES
    first_day = review.first_day
    if usual.has_strong_cycle or first_day.has_cycle(review.now):
        # A part of a day is then no reference.
        is_judged &= spans <= review.time - (usual.first_case - review.shortest_delay + DAY)
    is_judged &= spans < review.time - judged_from + review.period
    if review.period < DAY and usual.is_clustered:
        # Short periods have a short reference, which a few good days can flatter.
        if review.labels.is_late:
            is_judged &= spans <= DAY
        else:
            is_judged &= (spans <= DAY) | (spans % DAY == 0)
            baselines = np.maximum(baselines, usual.rate)
    baselines = with_odds(baselines, comparison.usual_odds)
    if first_day.has_trend(review.now) and review.now < first_day.start(review.now) + 2 * DAY:
        baselines = np.where(spans < DAY, with_odds(baselines, _WEAK_CYCLE), baselines)
    limits = usual.limits(spans, cases, baselines)
    if review.time < usual.cycle_known_at:
        beyond_cycle = rate_at(angle(baselines) + usual.cycle_reach)
        limits = np.maximum(limits, beyond_cycle * (spans % DAY > 0))
    return np.where(is_judged, limits, 1)


def compare(
    review: Review,
    table: AgeTable,
    starts: Ints,
    earlier: Floats,
    given: Floats | None = None,
    hastened: Hastened | None = None,
) -> AgeComparison:
    """`earlier` is the reference: by kind, start and lag, or by kind and lag for all starts."""
    size = int(starts[-1]) + 1
    if earlier.ndim == 2:  # it may be from before some kinds were counted
        kept, earlier = earlier, np.zeros((len(table.new), len(starts), earlier.shape[1]))
        earlier[: len(kept)] = kept[: len(earlier), None]
    lags = np.minimum(np.arange(size), earlier.shape[2] - 1)
    at_ages, sooner = earlier.take(lags, axis=2), hastened.shares[:size] if hastened else 0
    if hastened:
        at_ages[MISS] += sooner * hastened.odds * earlier[CATCH, :, -1:]
    odds = None
    if given is not None:
        shares = given.take(range(size), axis=1, mode="clip")
        odds = (shares[:2] + sooner * given[0, -1]) / shares[2]
    return AgeComparison.of(
        table.so_far[:, :size], at_ages, starts, odds, review.labels.audits_find_misses
    )


def verdict_of(review: Review, comparison: AgeComparison, at: int, began: int) -> Verdict:
    cases, rates, baselines = (column[at] for column in comparison.totals)
    counts = CaseCounts(round(cases), round(rates * cases), began)
    return Verdict(counts, float(baselines), int(comparison.since[at].sum()) * review.period)


def odds_ratio(rate: float, baseline: float) -> float:
    """Rates are kept off 0 and 1."""
    rate, baseline = (min(max(value, 1e-6), 0.99) for value in (rate, baseline))
    return float(rate / (1 - rate) / (baseline / (1 - baseline)))


def with_odds(rates: Floats, factor: float | Floats) -> Floats:
    rates = np.clip(rates, 1e-6, 0.99)
    return np.asarray(rates * factor / (1 + rates * (factor - 1)))
