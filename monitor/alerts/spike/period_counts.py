"""One segment's rows of the delay triangle as an array, to which a review adds only what is new."""

import numpy as np

from monitor.counts.triangle import KEPT, LAGS, Triangle
from monitor.stats.arrays import Floats, Ints
from monitor.times import NO_TIME


class PeriodCounts:
    """It holds counts by role, age and lag, of the rows that came before `time`."""

    def __init__(self, period: int, roles: int) -> None:
        self.time, self._period, self._newest = NO_TIME, period, NO_TIME // period
        self._counts = np.zeros((roles, KEPT[period], 1))
        self._lags = np.zeros(KEPT[period], np.int64)  # by age: how many its rows reach over

    def add(self, rows: Triangle, roles: Ints, time: int, newest: int) -> None:
        """The rows have come since the last call, and are of the periods that are kept."""
        if older_by := newest - self._newest:
            for by_age in self._counts.swapaxes(0, 1), self._lags:
                by_age[older_by:] = by_age[:-older_by]
                by_age[:older_by] = 0
        self.time, self._newest = time, newest
        made = rows.period // self._period
        age, lag = newest - made, rows.labeled // self._period - made
        np.maximum.at(self._lags, age, lag + 1)
        _, ages, lags = self._counts.shape
        if (more := min(int(self._lags.max()), LAGS) - lags) > 0:
            self._counts, lags = np.pad(self._counts, [(0, 0), (0, 0), (0, more)]), lags + more
        places = (roles * np.int64(ages) + age) * lags + np.minimum(lag, lags - 1)
        np.add.at(self._counts.reshape(-1), places, (rows.counts * (lag < LAGS)).astype(float))

    def by_kind(self, kinds: Floats) -> Floats:
        """Up to each lag. `kinds` says, by kind and role, how often a row counts."""
        (used,) = self._lags.nonzero()
        ages, lags = max([LAGS, *used[-1:]]) + 2, max(self._lags.max(), 1)
        roles, *shape = self._counts.shape
        counts = (kinds @ self._counts.reshape(roles, -1)).reshape(-1, *shape)
        return counts[:, :ages, :lags].cumsum(axis=2)
