"""The healthy periods with which a span is compared."""

from collections.abc import Callable

import numpy as np

from monitor.alerts.spike.comparing import Review
from monitor.counts.triangle import KEPT, PERIODS
from monitor.stats.arrays import Floats, Ints
from monitor.stats.label_ages import CATCH, MISS, REFERENCE_PERIODS, AgeTable
from monitor.times import HOUR

_CLEARLY_HIGHER = 1.1  # in the odds
_WHOLE_DAYS = 72, 216  # in hours


def reference_for(
    review: Review,
    table: AgeTable,
    starts: Ints,
    table_of: Callable[[Review, list[tuple[int, int]]], AgeTable],
) -> Floats:
    """By kind, start and lag. `table_of` gives the table of a review without some more times."""
    found, period = _periods_before(table, starts, review.period), review.period
    oldest = review.time - KEPT[period] * period
    if not (began := [since for since, until in review.opposite if until > oldest]):
        return found
    # Only longer periods may still reach back to before the opposite rule's incidents.
    longer = [p for p in PERIODS if p >= period]
    reaching = (p for p in longer if review.time - min(began) <= (KEPT[p] - REFERENCE_PERIODS) * p)
    wide = review._replace(period=next(reaching, longer[-1]))
    times = ((review.time - 1) // period - starts) * period
    ages = ((wide.time - 1) // wide.period - times // wide.period).clip(0)
    without = _periods_before(table_of(wide, review.opposite), ages, wide.period)
    lags = np.arange(table.lags) * period // wide.period
    return _with_more_misses(without.take(lags, axis=2, mode="clip"), found, starts)


def _periods_before(table: AgeTable, starts: Ints, period: int) -> Floats:
    """A short reference follows drifting delays, and a long one outweighs a brief dip."""
    lengths = _WHOLE_DAYS if period == HOUR else (REFERENCE_PERIODS, 2 * REFERENCE_PERIODS)
    both = table.reference(np.concatenate([starts, starts]), np.array(lengths).repeat(len(starts)))
    return _with_more_misses(both[:, : len(starts)], both[:, len(starts) :], starts)


def _with_more_misses(one: Floats, other: Floats, starts: Ints) -> Floats:
    """For each start `other`, unless `one` has clearly more misses at that age."""
    at = np.arange(len(starts)), np.minimum(starts, one.shape[2] - 1)
    is_higher = (
        one[MISS][at] * other[CATCH][at] > _CLEARLY_HIGHER * other[MISS][at] * one[CATCH][at]
    )
    return np.where(is_higher[:, None], one, other)
