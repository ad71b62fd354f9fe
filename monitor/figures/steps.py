"""Cuts the time of a trend into steps, and groups those into points that have enough cases."""

import math
from typing import Any, NamedTuple

import numpy as np

from monitor.counts.window import TrendPoint
from monitor.figures.values import Json
from monitor.stats.arrays import Floats, Ints
from monitor.times import DAY

_CASES_IN_A_POINT, _FEWEST_CASES, _FEWEST_POINTS = 25, 10, 10
_MOST_POINTS = 100  # more would hide the trend behind the differences between days
_IN_WHOLE_DAYS = 14 * DAY


class Steps(NamedTuple):
    """Holds the consecutive spans of time that a trend's points are made of."""

    since: Ints
    until: Ints

    @classmethod
    def of(cls, points: list[TrendPoint], most: int) -> "Steps":
        """Makes at most `most` steps of these points. Points that overlap become one."""
        since, until = np.array(sorted(point[:2] for point in points)).T
        until = np.maximum.accumulate(until)
        (firsts,) = np.append(True, (since[1:] >= until[:-1]) & (since[1:] > since[:-1])).nonzero()
        firsts = firsts[:: math.ceil(len(firsts) / most)]
        return cls(since[firsts], until[np.append(firsts[1:], len(since)) - 1])

    def matrices(self, points: list[TrendPoint], classes: int) -> Ints:
        found = np.zeros((len(self.since), classes, classes), np.int64)
        if points:
            places = self.since.searchsorted([point.since for point in points], "right") - 1
            np.add.at(found, places.clip(0), np.array([point.matrix for point in points]))
        return found.clip(0)

    def groups(self, cases: Floats) -> list[Ints]:
        """Gives the steps of each point. An empty group lies between two runs."""
        wanted = np.clip(cases.sum() / _FEWEST_POINTS, _FEWEST_CASES, _CASES_IN_A_POINT)
        wanted, found = max(wanted, cases.sum() / _MOST_POINTS), list[Ints]()
        for run in self._runs():
            cuts, held, left = [0], 0, cases[run].sum()
            for at, more in enumerate(cases[run[:-1]], 1):
                held, left = held + more, left - more
                if min(held, left) >= wanted and self._may_cut(*run[[cuts[-1], at, -1]]):
                    cuts, held = [*cuts, at], 0
            found += [run[:0]] * bool(found) + np.split(run, cuts[1:])
        return found

    def bounds(self, groups: list[Ints]) -> Json:
        return {
            "since": [int(self.since[group].min()) if len(group) else None for group in groups],
            "until": [int(self.until[group].max()) if len(group) else None for group in groups],
        }

    def _may_cut(self, first: int, at: int, last: int) -> bool:
        """Over weeks a point is a day at least, or day and night would make the line a saw."""
        since = self.since
        if self.until[-1] - since[0] < _IN_WHOLE_DAYS or since[at] - since[at - 1] > DAY * 0.9:
            return True
        return bool(min(since[at] - since[first], since[last] - since[at]) >= DAY)

    def _runs(self) -> list[Ints]:
        """The steps, cut at each pause that is far longer than the others, and than a step."""
        pauses = self.since[1:] - self.until[:-1]
        usual = np.median(np.sort(pauses)[:-1]) if len(pauses) > 1 else 0
        longest = max(5 * usual, 1.5 * np.median(self.until - self.since), 1)
        return np.split(np.arange(len(self.since)), np.flatnonzero(pauses > longest) + 1)


def summed(counts: Any, groups: list[Ints]) -> Any:
    return np.array([counts[group].sum(axis=0) for group in groups])
