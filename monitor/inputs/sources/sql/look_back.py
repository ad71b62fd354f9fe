"""Decides which of the rows that a poll reads are new.

A poll reads every row whose cursor is at the floor or above. Those that were counted are
remembered by a digest each. The floor moves up to a row once that row has been known for
`look_back`, so a lower value has that long to be committed.
"""

from bisect import bisect_right
from typing import Any

import numpy as np

from monitor.errors import MonitorError
from monitor.inputs.sources.sql.pages import Page
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.text import quoted

FEWEST_ROWS = 100  # also keeps a few stray values, far ahead of the rest, from becoming the floor
MOST_ROWS = 100_000
MOST_TIES = 1_000_000  # rows with one cursor value, which the floor cannot part


class Multiset:
    """Holds digests, and lets each be matched once."""

    def __init__(self, digests: Ints) -> None:
        self._order = np.argsort(digests, kind="stable")
        self._sorted = digests[self._order]
        self._used = np.zeros(len(digests) + 1, np.int64)  # at the first of equal digests
        self.is_left = np.ones(len(digests), bool)

    def match(self, digests: Ints) -> Ints:
        """The index of each one's match, or -1."""
        order = np.argsort(digests, kind="stable")
        wanted = digests[order]
        first, end = (np.searchsorted(self._sorted, wanted, side) for side in ("left", "right"))
        places = first + self._used[first] + np.arange(len(order)) - np.searchsorted(wanted, wanted)
        found, matches = places < end, np.full(len(order), -1)
        np.add.at(self._used, first[found], 1)
        matches[order[found]] = self._order[places[found]]
        self.is_left[matches[matches >= 0]] = False
        return matches


class LookBack:
    """Tells new rows from counted ones. A poll may end after any page and leave it valid."""

    _read: Ints
    _read_at: Floats
    _dropped: int  # this poll's rows that the floor has passed

    def __init__(self, seconds: float, floor: Any, below: int, digests: Ints, now: float) -> None:
        self._seconds = seconds
        self.floor, self.below = floor, below  # None is below every value; the rows below it
        self._begin_with(digests, np.full(len(digests), now), now)

    @property
    def digests(self) -> Ints:
        return np.concatenate([self._known[self._unmatched.is_left], self._read])

    def begin(self, now: float) -> None:
        """Starts a poll. It must be called before the query is sent."""
        times = np.concatenate([self._known_at[self._unmatched.is_left], self._read_at])
        self._begin_with(self.digests, times, now)

    def take(self, page: Page, digests: Ints, now: float) -> tuple[Bools, Ints]:
        """Which rows are new, and each row's number among all of the query's."""
        ranks, first = np.array(page.ranks) - 1, self._dropped + len(self._read)
        rows = np.arange(first, first + len(page))
        if (is_over := rows - ranks >= MOST_TIES).any():
            value = quoted(str(page.cursors[int(is_over.argmax())]))
            problem = f"more than {MOST_TIES:,} rows share the cursor value {value}"
            raise MonitorError(f"{problem}; use a finer column, such as a serial id")
        matches, times = self._unmatched.match(digests), np.full(len(page), now)
        times[matches >= 0] = self._known_at[matches[matches >= 0]]
        for row in np.flatnonzero(ranks == rows).tolist():
            self._starts.append(first + row)
            self._values.append(page.cursors[row])
        self._read = np.concatenate([self._read, digests])
        self._read_at = np.concatenate([self._read_at, times])
        lines = rows + self.below - self._dropped + 1
        self._raise_floor()
        return matches < 0, lines

    def end(self) -> None:
        """Ends a poll. Rows that are gone stay known for a while, since a table may be refilled."""
        gone = np.flatnonzero(self._unmatched.is_left)
        oldest = gone[np.argsort(self._known_at[gone], kind="stable")[:-MOST_ROWS]]
        self._unmatched.is_left[oldest] = False

    def _begin_with(self, digests: Ints, times: Floats, now: float) -> None:
        self._known, self._known_at, self._unmatched = digests, times, Multiset(digests)
        self._began = now
        # Of this poll's rows from the floor up: digests, when each was first read, and
        # the first row and the value of each run of equal cursors.
        self._read, self._read_at = digests[:0], times[:0]
        self._starts: list[int] = []
        self._values: list[Any] = []
        self._dropped = 0

    def _raise_floor(self) -> None:
        rows = len(self._read)
        old = np.flatnonzero(self._read_at <= self._began - self._seconds)
        row = max(min(int(old.max(initial=0)), rows - FEWEST_ROWS), rows - MOST_ROWS)
        run = bisect_right(self._starts, self._dropped + row) - 1
        if run > 0:
            passed, self._dropped = self._starts[run] - self._dropped, self._starts[run]
            self.floor, self.below = self._values[run], self.below + passed
            self._read, self._read_at = self._read[passed:], self._read_at[passed:]
            del self._starts[:run], self._values[:run]
