"""How much higher the miss rate usually is at this time of day, and at this time of the week."""

import numpy as np

from monitor.stats.arrays import Floats, Ints, sums_at, sums_before
from monitor.stats.label_ages import MISS, AgeTable
from monitor.times import DAY, HOUR

_Z_OF_ALL_DAYS, _Z_OF_EACH_WEEK = 3, 1.5


def usual_odds(
    table: AgeTable, period: int, spans: Ints, cases: Floats, reference: Floats | None = None
) -> Floats:
    """For each span of so many periods and cases: a factor of 1 or more on the healthy odds.

    These are of `reference`, by kind, span and lag; without it, of all healthy periods.
    """
    if not HOUR <= period <= DAY:
        return np.ones(len(spans))
    given = table, DAY // period, spans, cases
    return np.asarray(np.maximum(_by_hour(*given), _by_weekday(*given, reference)))


def _by_hour(table: AgeTable, day: int, spans: Ints, cases: Floats) -> Floats:
    """From all earlier days together, without their incidents."""
    counts = _at_equal_age(table, day) * table.is_healthy[day:]
    places = np.arange(counts.shape[1]) % day
    sums = sums_before(np.array([sums_at(places, kind, day) for kind in counts]))
    days = sums_at(places, counts.sum(axis=0) > 0).max(initial=0)
    same = sums.take(spans, axis=1, mode="clip")
    so_far = np.maximum(cases * days, same.sum(axis=0) - sums[:, 1].sum())
    return _odds_ratios(same, sums[:, -1], so_far, _Z_OF_ALL_DAYS)


def _by_weekday(
    table: AgeTable, day: int, spans: Ints, cases: Floats, reference: Floats | None
) -> Floats:
    """The lesser of the last two weeks, if it has both. Incidents count, unless one lasted a week.

    A short span has few cases, so it also goes by the day that ends, and that begins, with it.
    """
    counts, is_healthy = _at_equal_age(table, 6 * day), table.is_healthy[6 * day :]
    if not is_healthy[day : 8 * day].any():
        return np.ones(len(spans))
    sums, more = sums_before(counts), np.maximum(day - spans, 0)
    newest = np.array([day, 8 * day])[:, None, None] - more * np.array([[0], [0], [1]])
    oldest = newest + spans + more * np.array([[0], [1], [1]])
    same = sums.take(oldest, axis=1, mode="clip") - sums.take(newest, axis=1, mode="clip")
    so_far = np.full(same.shape[1:], np.inf)
    ended = sums.take(oldest[:, 0], 1, mode="clip") - sums.take(newest[:, 0] + 1, 1, mode="clip")
    so_far[:, 0] = np.maximum(cases, ended.sum(axis=0))
    ratios = _odds_ratios(same, counts @ is_healthy, so_far, _Z_OF_EACH_WEEK)
    if reference is not None:  # it may hold more than its share of a better weekend
        whole = reference[: MISS + 1, :, min(6 * day, reference.shape[2]) - 1]
        ratios = np.maximum(ratios, _odds_ratios(same, whole, np.inf, _Z_OF_EACH_WEEK))
    known = np.flatnonzero(counts.sum(axis=0)).max(initial=0) + 1
    ratios[1, oldest[1] > known] = np.inf
    return np.asarray(ratios.min(axis=0).max(axis=0))


def _at_equal_age(table: AgeTable, age: int) -> Floats:
    """The catches and the misses of the periods that are at least so old, as they were then."""
    return np.asarray(table.new[: MISS + 1, age:, :age].sum(axis=2).clip(0))


def _odds_ratios(same: Floats, whole: Floats, so_far: Floats | float, z: float) -> Floats:
    """Of the spans that have clearly more misses than the whole; else 1.

    A span that has had only some of its cases so far may already have had all its extra misses.
    Only its newest period can be unfinished: fewer cases in the others may be due to a break.
    """
    cases, rate = same.sum(axis=0), (whole[MISS] + 0.5) / (whole.sum(axis=0) + 1)
    extra = same[MISS] - rate * cases
    raised = np.minimum(rate + extra / np.minimum(cases, so_far).clip(1), np.maximum(rate, 0.999))
    is_clear = extra > z * np.sqrt(cases * rate * (1 - rate) + 1)
    return np.where(is_clear, raised / (1 - raised) * (1 - rate) / rate, 1)
