"""The grid of recent history, from which each window takes its reference.

Its cells are powers of two that grow with their age, so some 70 cover a month and still end close
to any window. They are also cut where an incident begins and ends, so that it can be left out.
"""

from dataclasses import dataclass, replace
from typing import Self

from monitor.config.models import ModelSettings
from monitor.counts.calendar import Period
from monitor.counts.grids import Grid
from monitor.times import DAY, NEVER, NO_TIME

REFERENCE_LENGTH = 28 * DAY

_MOST_INCIDENTS = 12  # beyond that, the two closest are taken for one


@dataclass
class AbnormalPeriods:
    """The times whose predictions are no reference."""

    incidents: tuple[Period, ...] = ()  # in order; the last may be open
    normal_since: int = NO_TIME  # when a new normal that was accepted began


@dataclass(frozen=True)
class RecentGrid(Grid):
    """It covers the longest window, and the reference before that."""

    length: int
    shortest: int
    longest: int
    abnormal: AbnormalPeriods

    @classmethod
    def of(cls, settings: ModelSettings, abnormal: AbnormalPeriods) -> Self:
        durations = [span.duration for span in settings.windows if span.duration]
        length = REFERENCE_LENGTH + max(durations, default=0)
        longest = 1 << (length // 40).bit_length()
        shortest = 1 << (min(durations, default=NEVER) // 4).bit_length() - 1
        return cls(length, min(shortest, longest), longest, abnormal)

    def copy(self) -> Self:
        return replace(self, abnormal=replace(self.abnormal))

    def kept(self, now: int) -> Period:
        return Period((now - self.length) // self.longest * self.longest, NEVER)

    def cell(self, time: int, now: int) -> Period:
        length = self.longest
        while length > self.shortest and now - (time // length + 1) * length < 2 * length:
            length //= 2
        since = time // length * length
        until = since + length
        for cuts in (*self.abnormal.incidents, [self.abnormal.normal_since]):
            for cut in cuts:
                since, until = (max(since, cut), until) if cut <= time else (since, min(until, cut))
        return Period(since, until)

    def open_incident(self, began: int, now: int) -> None:
        since, known = self.cell(began, now).since, self.abnormal.incidents
        earlier = [period for period in known if self.kept(now).since < period.until < since]
        since = min([since, *(period.since for period in known if period.until >= since)])
        periods = [*earlier, Period(since, NEVER)]
        if len(periods) > _MOST_INCIDENTS:
            at = min(range(len(earlier)), key=lambda at: periods[at + 1].since - periods[at].until)
            periods[at : at + 2] = [Period(periods[at].since, periods[at + 1].until)]
        self.abnormal.incidents = tuple(periods)

    def close_incident(self, now: int) -> None:
        if (known := self.abnormal.incidents) and known[-1].until == NEVER:
            end = (now // self.shortest + 1) * self.shortest
            self.abnormal.incidents = (*known[:-1], Period(known[-1].since, end))

    def accept(self, since: int, now: int) -> None:
        """What has come since then is the new normal, and what came before is none."""
        self.abnormal.normal_since, self.abnormal.incidents = self.cell(since - 1, now).until, ()

    def rewind_clock(self, now: int) -> None:
        abnormal = self.abnormal
        abnormal.normal_since = min(abnormal.normal_since, now)
        abnormal.incidents = tuple(period for period in abnormal.incidents if period.since <= now)
