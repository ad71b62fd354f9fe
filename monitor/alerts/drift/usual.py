"""What is usual for one model: its gaps at each time of day, and how far it strays beyond them.

The reference is a mix of all hours and weekdays, so any one hour differs from it. A gap counts only
as far as it lies beyond all gaps of the last two weeks at about the same time of day.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.events.records import Array
from monitor.stats.arrays import Bools, Floats, Ints, run_starts
from monitor.times import DAY, HOUR

_DAYS = 14
LONGEST_WITHHELD = 3 * DAY
_FEWEST_PEAKS = 5


class Bounds(NamedTuple):
    """The usual gaps at some times. No gap at all is always usual."""

    lowest: Floats
    highest: Floats
    days: Ints  # by time and segment: since the oldest day that they rest on


@dataclass
class UsualGaps:
    """An hour's entry has its lowest gaps and its highest, by input, segment and point.

    During an incident a segment's entries repeat those of an earlier day, so that what was usual
    stays so however long it lasts. The true ones are withheld.
    """

    by_hour: dict[int, Array] = field(default_factory=dict)
    withheld: dict[int, Array] = field(default_factory=dict)

    def with_gaps(self, times: Ints, gaps: Floats, is_abnormal: Bools) -> "UsualGaps":
        """`is_abnormal` is by time and segment."""
        oldest = int(times[0]) // HOUR - 24 * _DAYS - 1
        learned = UsualGaps(
            {hour: entry for hour, entry in self.by_hour.items() if hour >= oldest},
            _since(self.withheld, int(times[0]) - LONGEST_WITHHELD - DAY),
        )
        starts = run_starts(times // HOUR)
        hours = (times[starts] // HOUR).tolist()
        entries = np.stack([np.fmin.reduceat(gaps, starts), np.fmax.reduceat(gaps, starts)], 1)
        entries = entries.astype(np.float16)
        if (begun := self.withheld.get(hours[0], self.by_hour.get(hours[0]))) is not None:
            entries[0] = np.fmin(entries[0, 0], begun[0]), np.fmax(entries[0, 1], begun[1])
        learned.withheld.pop(hours[0], None)
        learned.by_hour.update(zip(hours, entries, strict=True))
        by_hour = np.logical_or.reduceat(is_abnormal, starts)
        for at in np.flatnonzero(by_hour.any(axis=1)).tolist():
            learned._withhold(hours[at], by_hour[at])
        return learned

    def _withhold(self, hour: int, segments: Bools | int) -> None:
        entry = self.withheld.setdefault(hour, self.by_hour[hour])
        week, day = (self.by_hour.get(hour - 24 * n, entry * np.nan) for n in (7, 1))
        self._replace(hour, segments, np.where(np.isnan(week), day, week))

    def _replace(self, hour: int, segments: Bools | int, source: Array) -> None:
        entry = self.by_hour[hour] = self.by_hour[hour].copy()
        entry[:, :, segments] = source[:, :, segments]

    def leave_out(self, since: int, segment: int) -> None:
        for hour in _since(self.by_hour, since):
            self._withhold(hour, segment)

    def take_in(self, since: int, segment: int) -> None:
        for hour, entry in _since(self.withheld, since).items():
            self._replace(hour, segment, entry)

    def bounds(self, times: Ints, span: int, inputs: slice) -> Bounds:
        """Where a time of day is new, the hours just before the span stand in for it."""
        hours = times[run_starts(times // HOUR)] // HOUR
        place = hours.searchsorted(times // HOUR)
        days_back = np.arange(np.clip(span // DAY, 1, _DAYS // 2), _DAYS + 1)[:, None]
        centres = hours - np.vstack([span // HOUR + 2, 24 * days_back])
        # Each hour goes with its neighbours, which covers a change of the clocks.
        wanted = _distinct(_distinct(centres)[:, None] + np.arange(-1, 2))
        unknown = np.full_like(self.by_hour[hours[0]], np.nan)
        entries = np.array([self.by_hour.get(hour, unknown) for hour in wanted.tolist()])
        near = entries[:, :, inputs].astype(np.float32)
        near[:, 0] *= -1
        near = np.where(np.isnan(near), -1, near.clip(0))
        near = np.maximum(np.maximum(near[:-2], near[2:]), near[1:-1])
        just_before, *rows = wanted.searchsorted(centres) - 1
        days = ((near[:, 0, 0, :, -1] >= 0)[np.array(rows)] * days_back[..., None]).max(axis=0)
        found = near[just_before] * (days == 0)[:, None, None, :, None]
        np.maximum(found, 0, out=found)
        for of_day in rows:
            np.maximum(found, near.take(of_day, axis=0), out=found)
        return Bounds(-found[place, 0], found[place, 1], days[place])

    def convert(self, change: Callable[[Floats], Floats]) -> None:
        for entries in filter(None, (self.by_hour, self.withheld)):
            entries |= zip([*entries], change(np.array([*entries.values()])), strict=True)

    def rewind_clock(self, now: int) -> None:
        for entries in self.by_hour, self.withheld:
            for hour in _since(entries, now + HOUR):
                del entries[hour]


def _distinct(values: Array) -> Ints:
    """As `np.unique`, whose hashing is slower than a sort."""
    ordered = np.sort(values, axis=None)
    return ordered[run_starts(ordered)]


def _since(by_hour: dict[int, Array], time: int) -> dict[int, Array]:
    return {hour: entry for hour, entry in by_hour.items() if hour >= time // HOUR}


def seldom_passed(peaks: Floats, chance: float) -> Floats:
    """What a day's peak passes with that chance, by an exponential tail over the median peak.

    The first axis is of past days. With too few of them it is 0.

    >>> peaks = np.random.default_rng(0).exponential(size=(10_000, 1))
    >>> seldom_passed(peaks, np.exp(-5)).round(1).tolist()
    [5.0]
    """
    days = (~np.isnan(peaks)).sum(axis=0)
    median = np.take_along_axis(np.sort(peaks, axis=0), days[None] // 2, axis=0)[0]
    scale = np.nansum((peaks - median).clip(0), axis=0) / np.maximum(days / 2, 1)
    return np.where(days >= _FEWEST_PEAKS, median + scale * np.log(0.5 / chance), 0)
