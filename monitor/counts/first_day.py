"""Whether a model's scores follow the time of day, as far as its first day shows.

Until a whole day is known, a rule cannot tell a daily cycle from a break by the errors. The scores
can tell: a cycle moves them steadily, and a break at once.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from monitor.events.outcomes import ArrivedPredictions, Outcomes
from monitor.stats.arrays import Floats, Ints
from monitor.stats.trend import PeriodSums
from monitor.times import DAY, HOUR, MINUTE, NEVER, WEEK

_PERIOD = 15 * MINUTE
_PERIODS = DAY // _PERIOD
_PILOT = 200  # predictions a day, below which the rules cannot learn a cycle
_LEAP, _FEWEST_IN_A_LEAP = 4, 10  # times the busiest hour, and so many predictions more
_STRONG = 0.15  # a correlation; a line that has it rises by half a standard deviation


def _no_sums() -> Floats:
    return np.zeros((3, 2, _PERIODS))


def _sums_of(predicted: Ints, scores: Floats) -> Floats:
    """By power and group."""
    scores = np.arcsinh(np.where(np.isnan(scores), 0, scores))  # so that no square overflows
    groups = scores.compress(predicted <= 0), scores.compress(predicted > 0)
    return np.array([[len(group), group.sum(), (group**2).sum()] for group in groups]).T


@dataclass
class TrafficLeap:
    """Waits for an hour with more than so many predictions."""

    most: int
    hour: int = 0
    so_far: int = 0  # in that hour

    def rows_before(self, times: Ints) -> int:
        """Takes predictions in their order. All of them are before it if it does not come."""
        hours = times // HOUR
        nth = np.arange(len(hours)) - hours.searchsorted(hours) + 1
        nth += self.so_far * (hours == self.hour)
        self.hour, self.so_far = int(hours[-1]), int(nth[-1])
        return int(np.append(nth > self.most, True).argmax())


@dataclass
class FirstDay:
    """It looks at the periods that have ended, each time that a new one begins.

    It takes a batch ahead of the rules, so what it has seen at a time holds only after that time.
    """

    began: int = NEVER
    # As `PeriodSums`, while it looks. The groups are the first predicted class and the others,
    # so that a mere change in the errors is no trend.
    sums: Floats | None = field(default_factory=_no_sums)
    trend_at: int = NEVER
    cycle_at: int = NEVER  # a strong trend
    jump_at: int = NEVER  # that is no cycle, so the rules judge as if it had seen none
    leap: TrafficLeap | None = None  # what it waits for, after the small first day of a pilot
    pilot_ended: int = NEVER  # it then looks at one more day

    def start(self, now: Any) -> Any:
        """Of the day that counts as the first at these times."""
        return np.where(self.pilot_ended < now, self.pilot_ended, self.began)

    def has_trend(self, now: int) -> bool:
        return self.trend_at < now <= self.jump_at

    def has_cycle(self, times: Any) -> Any:
        return (self.cycle_at < times) & (times <= self.jump_at)

    def may_explain(self, began: int, now: int) -> bool:
        """Whether a rise may be part of a cycle whose reach is not known yet."""
        is_young = bool(now < self.start(now) + WEEK) and self.has_trend(now)
        return is_young and (self.trend_at <= began or self.has_cycle(now))

    def add(self, outcomes: Outcomes | None, unlabeled: Outcomes | None) -> None:
        if self.sums is None and self.leap is None:
            return
        times, predicted, scores = ArrivedPredictions.among(outcomes, unlabeled)
        first = 0
        while first < len(times) and (self.leap or self.sums is not None):
            if self.leap:
                if (first := first + self.leap.rows_before(times[first:])) == len(times):
                    return
                self.pilot_ended, self.sums, self.leap = int(times[first]), _no_sums(), None
            self.began = min(self.began, int(times[first]))
            start = int(self.start(NEVER))
            end = max(int(times.searchsorted(start + DAY)), first)
            rows, first = slice(first, end + 1), end  # the row after the day ends its last period
            self._count(start, times[rows], predicted[rows], scores[rows])

    def _count(self, start: int, times: Ints, predicted: Ints, scores: Floats) -> None:
        assert self.sums is not None
        self.sums = sums = self.sums.copy()  # a stored array never changes
        first = int(times.searchsorted(start))
        while first < len(times):
            period = min((int(times[first]) - start) // _PERIOD, _PERIODS)
            if period and not sums[0, :, period:].any():
                self._look(PeriodSums(*sums[..., :period]), int(times[first]))
            if period == _PERIODS:
                self._end_day(sums)
                return
            end = int(times.searchsorted(start + (period + 1) * _PERIOD))
            sums[..., period] += _sums_of(predicted[first:end], scores[first:end])
            first = end

    def _end_day(self, sums: Floats) -> None:
        by_hour, self.sums = sums[0].sum(axis=0).reshape(24, -1).sum(axis=1), None
        if by_hour.sum() < _PILOT and self.pilot_ended == self.jump_at == NEVER:
            self.leap = TrafficLeap(_LEAP * int(by_hour.max()) + _FEWEST_IN_A_LEAP)

    def _look(self, ended: PeriodSums, now: int) -> None:
        if self.jump_at == NEVER and ended.has_jumped():
            self.jump_at = now
        if self.jump_at == self.cycle_at == NEVER and (correlation := ended.trend()):
            self.trend_at = min(self.trend_at, now)
            self.cycle_at = now if correlation > _STRONG else NEVER

    def rewind_clock(self, now: int) -> None:
        if self.began < NEVER:
            self.sums = self.leap = None
        for name in "began", "trend_at", "cycle_at", "jump_at", "pilot_ended":
            if now < getattr(self, name) < NEVER:
                setattr(self, name, now)
