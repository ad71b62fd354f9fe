"""Keeps history that is sent to a running monitor from being tested as if it happened now.

Such cases come days after their timestamps, and so do those of a feed that always lags. Only that
one goes on day after day, and from its third day on all its cases are tested.
"""

from dataclasses import dataclass

import numpy as np

from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Bools, Ints
from monitor.stats.label_ages import MISS, AgeTable
from monitor.stats.variation import angle
from monitor.times import DAY, HOUR, MINUTE, NO_TIME

OLD = 2 * DAY  # a nightly file, or a sender in the wrong zone, is less late

_RECENT, _LONGEST_PAUSE = HOUR, 10 * MINUTE  # of a backfill's last cases; between its requests
_ANOTHER_DAY, _DAYS_OF_A_FEED, _FORGOTTEN_AFTER = 20 * HOUR, 3, 40 * DAY
_FAR, _SD_IN_A_MEDIAN = 4, 1.48  # standard deviations; the latter is for the median deviation


def lateness_of(outcomes: Outcomes) -> Ints | None:
    """How long after their timestamps both prediction and label came. None if all are recent."""
    of_label = outcomes.processed_at - outcomes.time
    if of_label.max() <= _RECENT:
        return None
    came = outcomes.prediction_counted_at.clip(outcomes.predicted_at, outcomes.processed_at)
    return np.asarray(np.minimum(of_label, came - outcomes.predicted_at) * (outcomes.sign > 0))


def days_far_from_usual(by_day: AgeTable, now: int, until: int) -> list[tuple[int, int]]:
    """Of those that ended before `until`. They stand for the incidents that no test looked for."""
    cases = by_day.cases
    starts = ((now - 1) // DAY - np.arange(len(cases))) * DAY
    if not len(days := np.flatnonzero((cases > 0) & (starts + DAY <= until))):
        return []
    rises = angle((by_day.so_far[MISS, days] / cases[days]).clip(0, 1))
    rises -= np.median(rises)
    spread = np.maximum(_SD_IN_A_MEDIAN * np.median(np.abs(rises)), 0.5 / np.sqrt(cases[days]))
    return [(start, start + DAY) for start in starts[days[rises > _FAR * spread]].tolist()]


@dataclass
class Backfills:
    """Remembers when old cases came."""

    last: int = NO_TIME
    days: int = 0  # on which some came
    day_began: int = NO_TIME

    def note(self, time: int) -> bool:
        """Old cases come at this time. True if that shows that the feed always lags."""
        before = 0 if time - self.last > _FORGOTTEN_AFTER else self.days
        self.last = time
        if time - self.day_began < _ANOTHER_DAY:
            return False
        self.days, self.day_began = before + 1, time
        return self.days == _DAYS_OF_A_FEED

    @property
    def has_come(self) -> bool:
        return 0 < self.days < _DAYS_OF_A_FEED

    def hold(self, times: Ints, lateness: Ints) -> Bools:
        """Which cases are part of a backfill, of those that came since old ones were last noted."""
        return (times <= self.last + _LONGEST_PAUSE) & (lateness > _RECENT) & self.has_come

    def rewind_clock(self, now: int) -> None:
        self.last, self.day_began = min(self.last, now), min(self.day_began, now)
