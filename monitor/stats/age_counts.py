"""A sparse reporting triangle: counts by the period of a prediction and the period of its label.

Counts are the columns of one integer array, whose rows are named below. Periods are numbered from
1970. The latest `AGES` periods are kept apart; older ones are summed by age, which bounds the size.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints, is_one_value

AGES, ROWS = 128, 7
ARRIVED, PREDICTED, LABELED, SEGMENT, KIND, COUNT, CREDIT = range(ROWS)
CREDIT_UNIT = 2.0**-44  # credit is an integer, so that its sums do not depend on their order
LONG_AGO = -(2**50)  # a period before all others

_MOST_OPEN_PARTS = 16


def no_cells() -> Ints:
    return np.zeros((ROWS, 0), np.int64)


def merged(cells: Ints) -> Ints:
    """One cell for each key, in the order of arrival."""
    if keys := [key for key in cells[KIND::-1] if not is_one_value(key)]:
        cells = cells.take(np.lexsort(keys), axis=1)
    is_first = np.ones(cells.shape[1], bool)
    is_first[1:] = (cells[:COUNT, 1:] != cells[:COUNT, :-1]).any(axis=0)
    (starts,) = is_first.nonzero()
    sums = cells.take(starts, axis=1)
    sums[COUNT:] = np.add.reduceat(cells[COUNT:], starts, axis=1)
    return sums


@dataclass
class AgeCounts:
    """Cells stay `open` until the period in which they arrived is closed, and only then count."""

    closed: Ints = field(default_factory=no_cells)
    open: list[Ints] = field(default_factory=list)
    first: int = LONG_AGO  # the periods before this one take no more labels

    @property
    def next_arrival(self) -> int | None:
        return min((part.item(ARRIVED, 0) for part in self.open), default=None)

    def add(self, cells: Ints) -> None:
        if cells.size:
            self.open.append(merged(cells))
        if len(self.open) > _MOST_OPEN_PARTS:
            self.open = [merged(np.hstack(self.open))]

    def close(self, now: int) -> Ints:
        """Count what arrived before the period `now`, and return it."""
        cuts = [(part, int(part[ARRIVED].searchsorted(now))) for part in self.open]
        self.open = [part[:, cut:] for part, cut in cuts if cut < part.shape[1]]
        new = np.hstack([no_cells(), *(part[:, :cut] for part, cut in cuts)])
        new = merged(new) if len(cuts) > 1 else new
        new = new.compress((new[PREDICTED] >= self.first) & (new[COUNT] != 0), axis=1)
        self.closed = np.hstack([self.closed, new])
        return new

    def take_old(self, now: int) -> Ints:
        """Remove and return the cells of periods that have passed every age."""
        is_old = self.closed[PREDICTED] < now - AGES
        old = self.closed.compress(is_old, axis=1)
        self.closed = self.closed.compress(~is_old, axis=1)
        self.first = max(self.first, int(old[PREDICTED].max(initial=LONG_AGO - 1)) + 1)
        return old

    def add_history(self, old: Ints, period: Ints | int = LONG_AGO) -> None:
        """Keep old cells by age alone, as if they all were of this period."""
        old, ages = old.copy(), old[LABELED] - old[PREDICTED]
        old[ARRIVED], old[PREDICTED], old[LABELED], old[CREDIT] = 0, period, period + ages, 0
        self.closed = np.hstack([merged(old.compress(ages < AGES, axis=1)), self.closed])

    def coarsen(self, factor: int) -> None:
        """Join periods. History is dropped, since ages alone do not say which periods join."""
        self.first = -(-self.first // factor) if self.first > LONG_AGO else LONG_AGO
        divisors = np.where(np.arange(ROWS) <= LABELED, factor, 1)[:, None]
        kept = self.closed[PREDICTED] >= max(self.first * factor, LONG_AGO)
        self.closed = merged(self.closed.compress(kept, axis=1) // divisors)
        self.open = [merged(part // divisors) for part in self.open]

    def renumber(self, ids: Ints) -> None:
        """Each segment gets a new id, or -1 to drop it."""

        def of(cells: Ints) -> Ints:
            cells = cells.compress(ids[cells[SEGMENT]] >= 0, axis=1)
            cells[SEGMENT] = ids[cells[SEGMENT]]
            return cells

        self.closed, self.open = of(self.closed), [p for p in map(of, self.open) if p.size]

    def rewind_clock(self, now: int) -> None:
        """Forget what is dated after the period `now`."""
        parts = (part.compress(part[ARRIVED] <= now, axis=1) for part in self.open)
        self.open = [part for part in parts if part.size]
        self.closed = self.closed.compress(self.closed[LABELED] <= now, axis=1)
        self.first = min(self.first, now)


class AgeTable(NamedTuple):
    """Recent periods beside earlier ones. A period is named by its age: 0 has just ended."""

    recent: Floats  # by kind and age: the counts of that period so far
    earlier: Floats  # by kind, start and age: those of all periods before the start, at that age
    since: Floats  # by start and age: 1 for the periods from the start on, else 0

    @classmethod
    def of(cls, cells: Ints, kinds: int, now: int, starts: Ints) -> "AgeTable":
        """`starts` are ages, in rising order, and `now` is the period that has not ended."""
        age, delay = now - 1 - cells[PREDICTED], cells[LABELED] - cells[PREDICTED]
        counts = cells[COUNT] * ((delay < AGES) & (cells[LABELED] < now))
        age, kind, rows = age.clip(0, AGES), cells[KIND], len(starts) + 1
        recent = np.bincount(kind * (AGES + 1) + age, counts, kinds * (AGES + 1))
        later_starts = starts.searchsorted(np.arange(AGES + 1))[age]
        places = (kind * rows + later_starts) * AGES + np.minimum(delay, AGES - 1)
        sums = np.bincount(places, counts, kinds * rows * AGES).reshape(kinds, rows, AGES)
        earlier = sums[:, :0:-1].cumsum(axis=1)[:, ::-1].cumsum(axis=2)
        since = (np.arange(AGES) <= starts[:, None]).astype(np.float64)
        recent = recent.reshape(kinds, -1)[:, :AGES]
        return cls(np.maximum(recent, 0.0), np.maximum(earlier, 0.0), since)
