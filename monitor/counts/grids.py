"""A grid says how one reader of a bucket store needs time to be cut, and which of it to keep.

As the clock moves on, a grid may join its cells or drop them. It never splits one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from monitor.config.values import Span
from monitor.counts.calendar import ALL_TIME, Calendar, Period, Unit
from monitor.times import DAY, NEVER

STEPS = 60  # in which a window moves on by its own length

_BY_THE_HOUR = 14 * DAY


class Grid(ABC):
    """The cuts in time that one window, reference or rule needs."""

    @abstractmethod
    def kept(self, now: int) -> Period:
        """The times that it still reads."""

    @abstractmethod
    def cell(self, time: int, now: int) -> Period:
        """The period around a kept time within which it needs no cut."""


@dataclass(frozen=True)
class SlidingGrid(Grid):
    """Equal cells, which are dropped once all of a cell is older than `duration`."""

    duration: int
    width: int

    def kept(self, now: int) -> Period:
        return Period((now - self.duration) // self.width * self.width, NEVER)

    def cell(self, time: int, now: int) -> Period:
        start = time // self.width * self.width
        return Period(start, start + self.width)

    def dropped_at(self, times: Any) -> Any:
        """When the cell of each of these times leaves."""
        return (times // self.width + 1) * self.width + self.duration


@dataclass(frozen=True)
class OnePeriod(Grid):
    """A single cell that is kept for good."""

    period: Period = ALL_TIME

    def kept(self, now: int) -> Period:
        return self.period

    def cell(self, time: int, now: int) -> Period:
        return self.period


@dataclass(frozen=True)
class HistoryGrid(Grid):
    """The calendar's hours while they are recent, and its days before that."""

    calendar: Calendar
    length: int

    def kept(self, now: int) -> Period:
        return Period(self.calendar.period(now - self.length, "day").since, NEVER)

    def hours_from(self, now: int) -> int:
        return self.calendar.period(now - min(_BY_THE_HOUR, self.length), "day").since

    def cell(self, time: int, now: int) -> Period:
        return self.calendar.period(time, "hour" if time >= self.hours_from(now) else "day")


@dataclass(frozen=True)
class RangeGrid(Grid):
    """Exactly one range, cut at the calendar's periods."""

    calendar: Calendar
    range: Period
    unit: Unit

    def kept(self, now: int) -> Period:
        return self.range

    def cell(self, time: int, now: int) -> Period:
        return self.calendar.period(time, self.unit).within(self.range)


def grid_of(span: Span) -> Grid:
    return SlidingGrid(span.duration, span.duration // STEPS) if span.duration else OnePeriod()
