"""Whether a model's scores follow the time of day, as far as its first day shows.

Until a whole day is known, a rule cannot tell a daily cycle from a break by the errors. The scores
can tell: a cycle moves them steadily, and a break at once.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from monitor.events.outcomes import Outcomes, new_predictions
from monitor.stats.arrays import Floats, sums_at
from monitor.stats.trend import PeriodSums
from monitor.times import DAY, MINUTE, NEVER, WEEK

_PERIOD = 15 * MINUTE
_PERIODS = DAY // _PERIOD
_STRONG = 0.15  # a correlation; a line that has it rises by half a standard deviation


@dataclass
class FirstDay:
    """It looks at the periods that have ended, each time that a new one begins.

    It takes a batch ahead of the rules, so what it has seen at a time holds only after that time.
    """

    began: int = NEVER
    # As `PeriodSums`, while it looks. The groups are the first predicted class and the others,
    # so that a mere change in the errors is no trend.
    sums: Floats | None = field(default_factory=lambda: np.zeros((3, 2, _PERIODS)))
    trend_at: int = NEVER
    cycle_at: int = NEVER  # a strong trend
    jump_at: int = NEVER  # that is no cycle, so the rules judge as if it had seen none

    def has_trend(self, now: int) -> bool:
        return self.trend_at < now <= self.jump_at

    def has_cycle(self, times: Any) -> Any:
        return (self.cycle_at < times) & (times <= self.jump_at)

    def may_explain(self, began: int, now: int) -> bool:
        """Whether a rise may be part of a cycle whose reach is not known yet."""
        is_young = now < self.began + WEEK and self.has_trend(now)
        return is_young and (self.trend_at <= began or self.has_cycle(now))

    def add(self, outcomes: Outcomes | None, unlabeled: Outcomes | None) -> None:
        if self.sums is None or not (new := new_predictions(outcomes, unlabeled)):
            return
        self.began = min(self.began, *(int(rows.processed_at[at[0]]) for rows, at in new))
        # Of the later days, the first row is enough to end the last period.
        new = [(r, at[: r.processed_at[at].searchsorted(self.began + DAY) + 1]) for r, at in new]
        columns = ((r.processed_at[at], r.predicted[at], r.values[0][at]) for r, at in new)
        times, predicted, scores = map(np.concatenate, zip(*columns, strict=True))
        scores = np.arcsinh(np.nan_to_num(scores))  # so that no square overflows
        periods = np.minimum((times - self.began) // _PERIOD, _PERIODS)
        places, size = (predicted > 0) * (_PERIODS + 1) + periods, 2 * (_PERIODS + 1)
        more = np.reshape([sums_at(places, scores**power, size) for power in range(3)], (3, 2, -1))
        first_new = self.sums[0].nonzero()[1].max(initial=0) + 1
        sums, has_rows = self.sums + more[..., :_PERIODS], more[0].any(axis=0)
        for period in first_new + has_rows[first_new:].nonzero()[0]:
            self._look(PeriodSums(*sums[..., :period]), int(times[periods == period].min()))
        self.sums = None if has_rows[-1] or self.jump_at < NEVER else sums

    def _look(self, ended: PeriodSums, now: int) -> None:
        if self.jump_at == NEVER and ended.has_jumped():
            self.jump_at = now
        if self.jump_at == self.cycle_at == NEVER and (correlation := ended.trend()):
            self.trend_at = min(self.trend_at, now)
            self.cycle_at = now if correlation > _STRONG else NEVER

    def rewind_clock(self, now: int) -> None:
        if self.began < NEVER:
            self.began, self.sums = min(self.began, now), None
        times = self.trend_at, self.cycle_at, self.jump_at
        self.trend_at, self.cycle_at, self.jump_at = (
            min(t, now) if t < NEVER else t for t in times
        )
