"""The delays of one kind of label, and what they say of a window's labels that are to come."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.counts.delays import GAP_UNIT, Arrivals, DelaysView
from monitor.counts.triangle import AGES, KEPT, Triangle
from monitor.figures.estimates.overturned import seen_per_final
from monitor.stats import chain_ladder, pooling
from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.daily_ladder import DailyLadder, daily_ladder
from monitor.times import DAY, HOUR

_ENOUGH_ARRIVALS = 30
_BATCHED, _STOPPED = 3, 8  # times the mean gap, and times the mean wait, between a feed's labels
_DAILY, _SEVERAL_DAYS = 20 * HOUR, 3 * DAY  # between deliveries; the first allows one a day at most
_LONG_WEEKEND, _OVERDUE = 4 * DAY, 1.5  # the second is in intervals between deliveries
_FEWEST_DAYS, _FEWEST_LABELS = 28, 100  # for a ladder by the day
_MOSTLY = 0.9  # where less than this has come within a day, labels take days
_LABELS_LIKE_THE_CLOCK = 15  # so many say as much of a day's progress as the time of day does
_SLOWER = 2  # how many times as long the delays may have grown
_EARLIER = 4  # times the window's age: the history that it is compared with
_TINY = 1e-9


class PeriodAges(NamedTuple):
    """It has the ages of the first and the last instant of each period, the oldest first."""

    now: int
    oldest: Ints
    youngest: Ints
    of_labels: int  # the age of the label feed, if it began late; older periods lost some labels


class FeedProgress(NamedTuple):
    """It says how far a feed has delivered its labels."""

    until: int
    lag: float = 0  # to take off an age, before that is looked up in the delays
    interval: float = 0  # between its deliveries, if it comes in batches

    @property
    def is_daily(self) -> bool:
        return self.interval > _DAILY

    @property
    def has_stopped(self) -> bool:
        return self.lag > max(_OVERDUE * self.interval, _LONG_WEEKEND)

    @property
    def skips_days(self) -> bool:
        """Then the day of a delivery says more than a ladder by the day can."""
        return self.interval > _SEVERAL_DAYS

    @property
    def gathers_for(self) -> float:
        """The longest wait for a delivery that its learned delays leave out."""
        return self.interval * self.skips_days


class FeedTiming(NamedTuple):
    """It says how a feed's labels have come so far."""

    last: int
    mean_gap: float  # between two labels
    mean_wait: float  # for the next label, from a random time
    mean_delay: float

    @property
    def is_batched(self) -> bool:
        return self.mean_wait > _BATCHED * self.mean_gap and self.mean_delay > self.mean_wait / 2


def feed_timing(arrivals: Arrivals, counts: Floats) -> FeedTiming | None:
    """`counts` are its labels by period and delay. It is None with too few labels to tell."""
    if arrivals.labels < _ENOUGH_ARRIVALS or not (span := arrivals.last - arrivals.first):
        return None
    return FeedTiming(
        GAP_UNIT * arrivals.last,
        GAP_UNIT * span / arrivals.labels,
        GAP_UNIT * arrivals.mean_wait,
        counts.sum(axis=0) @ AGES / max(counts.sum(), 1),
    )


def feed_progress(
    delays: DelaysView, feed: int, counts: Floats, now: int, timed: bool
) -> FeedProgress:
    """A feed that comes in batches, or has stopped, is only as far as its last label.

    The delays that were learned include the mean wait for the next batch, so that is taken off.
    Those of a feed that skips days are learned without it.
    """
    if not (timed and (timing := feed_timing(delays.arrivals[feed], counts))):
        return FeedProgress(now)
    (last, mean_gap, mean_wait, mean_delay), is_batched = timing, timing.is_batched
    gap = max(min(delays.last_prediction + mean_delay, now) - last, 0)  # while labels were due
    if not is_batched and gap <= _STOPPED * max(mean_wait, mean_gap):
        return FeedProgress(now)
    progress = FeedProgress(min(last, now), max(now - last, 0), 2 * mean_wait * is_batched)
    return progress if progress.skips_days else progress._replace(lag=progress.lag - mean_wait)


class Pooled(NamedTuple):
    """The share of a window's labels that has come, and the rest as in `Shares`."""

    share: float
    variance: float = 0
    upper_variance: float = 0
    overturned: float = 0
    periods: pooling.PooledPeriods | None = None  # unless all have the same share


def pooled_without_times(shares: Floats, settled: float, held: Floats) -> Pooled:
    """As `DelayPattern.pooled`, from shares that rest on the usual rate of such labels."""
    made = np.append(settled, held)
    periods = pooling.PooledPeriods(np.append(1, shares), made, np.nan * made)
    return Pooled(periods.share, ((1 - periods.share) / 2) ** 2, 0, 0, periods)  # none may come


class _Days(NamedTuple):
    """It holds a ladder by the day. Days are numbered as its rows, and `today` is the next."""

    ladder: DailyLadder
    of_period: Ints
    today: int
    labels_today: float  # of the earlier days' predictions


@dataclass
class DelayPattern:
    """It stands for the cells that are taken to have the same delays."""

    feed: int
    periods: PeriodAges
    counts: InitVar[Floats]  # its labels, by period and delay; too large to keep
    overturned: InitVar[Floats | None]  # the same, of those that stood for a time
    labels: Callable[[], Triangle]  # the same, with the times at which they came
    progress: FeedProgress
    is_one_cell: bool  # otherwise each cell has too few labels to show a change
    has_tail: bool  # labels may come later than the history is long

    def __post_init__(self, counts: Floats, overturned: Floats | None) -> None:
        self.seen: Floats = counts.sum(axis=1)
        self.at_once: Floats = counts[:, 0].copy()  # or dated like their predictions
        self._ratios = np.ones(len(AGES))
        if overturned is not None:
            self._ratios = seen_per_final(counts, overturned, self.reached[:, None] >= AGES)
        if self.progress.skips_days:
            is_due = self._ages[:, None] >= AGES
            counts = chain_ladder.when_ready(counts, is_due, AGES, self.progress.interval)
        self.development = chain_ladder.development(counts, self.reached[:, None] >= AGES)

    @property
    def is_instant(self) -> bool:
        return bool(self.development.shares[0] == 1)

    @cached_property
    def reached(self) -> Floats:
        """The age up to which the feed has delivered all of each period's labels."""
        _, oldest, youngest, of_labels = self.periods
        return np.where(oldest > of_labels, -1, youngest - max(self.progress.lag, 0))

    @cached_property
    def tail(self) -> chain_ladder.Tail | None:
        """None while it cannot be told how many labels will come later than any has yet."""
        if not self.has_tail:
            return chain_ladder.Tail()
        return chain_ladder.tail(self.development, AGES, self.reached.max(initial=0))

    def shares(self, predictions: Floats) -> Floats:
        """By period: how much of its labels should have come, going by their delays."""
        return np.asarray(np.maximum(self._shares(predictions) - self._lost, 0) * self._covered)

    def pooled(self, settled: float, predictions: Floats, held: Floats, before: Floats) -> Pooled:
        """For one predicted class in one window.

        Args:
            settled: The window's predictions that are older than all periods.
            predictions: By period, those of one class.
            held: Those of them that are in the window.
            before: Those that are before it.
        """
        if self.is_instant and not self._lost.any() and self._ratios.max() == 1:
            return Pooled(1)
        shares, tail = self.shares(predictions), self.tail or chain_ladder.Tail()
        ratios = np.interp(self._ages, AGES, self._ratios)
        seen = self.seen / ratios if self.is_one_cell else np.nan
        dispersion = self._days.ladder.dispersion if self._days else 1

        def window_of(exposure: Floats, settled: float) -> pooling.PooledPeriods:
            labels = np.append(np.nan, seen * exposure / np.maximum(predictions, 1))
            columns = np.append(1, shares), np.append(settled, exposure), labels
            return pooling.PooledPeriods(*columns, dispersion)

        if not (plain := window_of(held, settled)).share > 0:
            return Pooled(0)
        window, variance = pooling.in_parts(plain)
        ages, expected = np.append(2 * AGES[-1], self._ages), window.exposure * window.shares
        variance += max(
            chain_ladder.share_variance(self.development, AGES, ages, expected),
            self._past_error(predictions, held) * (1 - window.share) ** 2,
        )
        variance += tail.variance
        is_recent = self.periods.youngest < _EARLIER * self.periods.oldest[held > 0].max(initial=0)
        slower = np.append(1, shares * self._by_age[1] / np.maximum(self._by_age[0], _TINY))
        earlier = window_of(before * is_recent, 0)
        upper = max(
            pooling.variance_of_a_young_rise(window, variance),
            pooling.variance_of_longer_delays(plain, window.share, earlier, slower),
        )
        overturned = expected[1:] @ (ratios - 1) / max(expected @ np.append(1, ratios), _TINY)
        # Labels beyond the usual rate may be a break, so they are expected to stand.
        overturned /= pooling.rise_over(plain, earlier)
        return Pooled(window.share * tail.share, variance, upper, float(overturned), window)

    @cached_property
    def _ages(self) -> Floats:
        """Of the part of each period that `_covered` gives."""
        _, oldest, youngest, _ = self.periods
        return np.asarray(oldest - self._covered * (oldest - youngest) / 2 - self.progress.lag)

    @cached_property
    def _covered(self) -> Floats:
        """By period, the part that is before the feed's last label. The rest can have none yet."""
        now, oldest, youngest, _ = self.periods
        after = np.maximum(now - self.progress.until - youngest, 0)
        return np.asarray(1 - np.minimum(after / np.maximum(oldest - youngest, 1), 1))

    @cached_property
    def _lost(self) -> Floats:
        """By period, the share of its labels that was due before the feed began."""
        ages = self._ages + self.progress.lag - self.periods.of_labels - self.progress.gathers_for
        if not (ages > 0).any():
            return np.zeros(len(ages))
        return chain_ladder.shares_at(self.development, AGES, ages) * (ages > 0)

    @cached_property
    def _by_age(self) -> Floats:
        """Each period's share by its age alone; if delays were longer; and in its first hour."""
        ages = np.array([self._ages, self._ages / _SLOWER, np.minimum(self._ages, HOUR)])
        return chain_ladder.shares_at(self.development, AGES, ages)

    @cached_property
    def _days(self) -> _Days | None:
        """None unless labels take days, and there are enough of them and of whole days."""
        if self.progress.skips_days:
            return None
        (now, oldest, youngest, of_labels), shares = self.periods, self.development.shares
        made = (now - (oldest + youngest) // 2) // DAY
        first = max((now - min(int(oldest[0]), of_labels - DAY)) // DAY, now // DAY - KEPT[DAY] + 1)
        today = self.progress.until // DAY - first
        within_a_day, within_kept = shares[AGES.searchsorted([DAY, KEPT[DAY] // 2 * DAY])]
        if today < _FEWEST_DAYS or within_a_day >= _MOSTLY or within_kept < _MOSTLY:
            return None
        rows = self.labels()
        day, came = rows.period // DAY - first, rows.labeled // DAY - first
        is_past = (day >= 0) & (came < today)
        if rows.counts[is_past].sum() < _FEWEST_LABELS:
            return None
        delay = (came - day)[is_past]
        ages = int(delay.max()) + 1
        counts = sums_at(day[is_past] * ages + delay, rows.counts[is_past], today * ages)
        labels_today = rows.counts[(day >= 0) & (day < today) & (came == today)].sum()
        return _Days(daily_ladder(counts.reshape(today, ages)), made - first, today, labels_today)

    def _shares(self, predictions: Floats) -> Floats:
        """By period. The ladder by the day gives each day's, and the ages how its parts differ."""
        by_age, _, at_once = self._by_age
        if not self._days:
            return np.asarray(by_age)
        ladder, day, today, labels_today = self._days
        start, end = (ladder.shares(day, until) for until in (today - 1, today))
        start = np.where(day >= today, at_once, start)
        is_earlier, seen = day < today, self.seen
        # The labels that a whole day should bring, going by the periods that are still open.
        is_open = is_earlier & (start < 1)
        exposure = float((predictions * start) @ is_open)
        rate = float(seen @ is_open - labels_today) / max(exposure, _TINY)
        due_today = max(rate, 0) * (predictions * (end - start)) @ is_earlier
        # A day's delivery may only be its first part, as where labels are dated by the day.
        by_clock = 1 if self.progress.is_daily else self.progress.until % DAY / DAY
        passed = (max(labels_today, 0) + _LABELS_LIKE_THE_CLOCK * by_clock) / (
            due_today + _LABELS_LIKE_THE_CLOCK
        )
        by_day = start + np.maximum(end - start, 0) * min(passed, 1)
        day, covered = day - day[0], predictions * self._covered
        means = sums_at(day, covered * by_age) / np.maximum(sums_at(day, covered), 1)
        within_day = np.where(means[day] > 0, by_age / np.maximum(means[day], _TINY), 1)
        return np.asarray(np.minimum(by_day * within_day, 1))

    def _past_error(self, predictions: Floats, held: Floats) -> float:
        """Of forecasts at the end of a day, for a window as old as this one."""
        if not self._days:
            return 0
        ladder, day, today, _ = self._days
        if not (is_held := (held > 0) & (day >= 0)).any():
            return 0
        is_over = self.progress.is_daily or self.progress.until % DAY > DAY / 2
        ages = np.maximum(today - (not is_over) - day, 0)
        made, within = (sums_at(ages, values) for values in (predictions, held))
        # Old periods are weeks, and leave gaps between the ages.
        known = np.flatnonzero(made)
        parts = np.interp(np.arange(ages[is_held].max() + 1), known, within[known] / made[known])
        return ladder.past_error(parts)
