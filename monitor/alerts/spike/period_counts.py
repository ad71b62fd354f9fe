"""One segment's rows of the delay triangle as an array, to which a review adds only what is new."""

import numpy as np

from monitor.counts.triangle import KEPT, LAGS, Triangle
from monitor.stats.arrays import Floats, Ints
from monitor.times import NO_TIME

_ROOM = 64  # periods, by which time can move on before the counts are copied


class PeriodCounts:
    """It holds counts by role, period and lag, of the rows that came before `time`."""

    def __init__(self, period: int, roles: int, newest: int) -> None:
        self.time, self._period, self._kept = NO_TIME, period, slice(0)
        self._first = newest + _ROOM  # the period in the first place; older ones follow
        self._counts = np.zeros((roles, _ROOM + KEPT[period], 1))
        self._lags = np.zeros(_ROOM + KEPT[period], np.int64)  # that each period's rows reach over

    def move_to(self, newest: int) -> None:
        if newest > self._first:
            self._first, older_by = newest + _ROOM, newest + _ROOM - self._first
            for by_period in self._counts.swapaxes(0, 1), self._lags:
                by_period[older_by:] = by_period[:-older_by]
                by_period[:older_by] = 0
        self._kept = slice(self._first - newest, self._first - newest + KEPT[self._period])

    def add(self, rows: Triangle, roles: Ints) -> None:
        """The rows are of the periods that are kept."""
        made = rows.period // self._period
        place, lag = self._first - made, rows.labeled // self._period - made
        np.maximum.at(self._lags, place, lag + 1)
        _, periods, lags = self._counts.shape
        if min(needed := int(self._lags.max()), LAGS) > lags:
            more = min(max(needed, 2 * lags), LAGS) - lags
            self._counts, lags = np.pad(self._counts, [(0, 0), (0, 0), (0, more)]), lags + more
        places = (roles * periods + place) * lags + np.minimum(lag, lags - 1)
        np.add.at(self._counts.reshape(-1), places, (rows.counts * (lag < LAGS)).astype(float))

    def by_kind(self, kinds: Floats) -> Floats:
        """By kind, age and lag. `kinds` says, by kind and role, how often a row counts."""
        lags = self._lags[self._kept]
        held = self._counts[:, self._kept][:, : max([LAGS, *lags.nonzero()[0][-1:]]) + 2]
        counts = (kinds @ held.reshape(len(held), -1)).reshape(-1, *held.shape[1:])
        return counts[:, :, : max(lags.max(), 1)]
