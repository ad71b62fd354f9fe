"""Summaries by the period in which a prediction was made. A late label lands in that period."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from monitor.counts.calendar import Calendar, Period, Unit
from monitor.counts.contents import Parts, SegmentedOutcomes, Summaries, WindowSchema
from monitor.counts.merging import RunningSum
from monitor.stats.arrays import Ints, rows_by_value
from monitor.store.records import windows as records
from monitor.times import DAY, NEVER, NO_TIME

_BY_THE_HOUR = 14 * DAY


class Division(ABC):
    @abstractmethod
    def periods(self, times: Period, now: int) -> Sequence[Period]:
        """Those that are kept among these times, in order. They may have gaps between them."""

    def next_change(self, now: int) -> int:
        """When periods may next be joined or dropped."""
        return NEVER

    def later_form(self, period: Period, now: int) -> Period | None:
        """The period that this one is a part of by now; None if it is no longer kept."""
        return period


@dataclass(frozen=True)
class HistoryDivision(Division):
    """By the hour while recent, and by the day before that."""

    calendar: Calendar
    length: int

    def kept_from(self, now: int) -> int:
        return self.calendar.period(now - self.length, "day").since

    def hours_from(self, now: int) -> int:
        return self.calendar.period(now - min(_BY_THE_HOUR, self.length), "day").since

    def periods(self, times: Period, now: int) -> list[Period]:
        since, until, cut = max(times.since, self.kept_from(now)), times.until, self.hours_from(now)
        return [
            *self.calendar.periods(Period(since, min(until, cut)), "day"),
            *self.calendar.periods(Period(max(since, cut), until), "hour"),
        ]


@dataclass(frozen=True)
class RangeDivision(Division):
    """Exactly one range, cut at the calendar's periods."""

    calendar: Calendar
    range: Period
    unit: Unit

    def periods(self, times: Period, now: int) -> list[Period]:
        since, until = self.range
        wanted = Period(max(since, times.since), min(until, times.until))
        found = self.calendar.periods(wanted, self.unit)
        return [Period(max(each.since, since), min(each.until, until)) for each in found]


@dataclass(frozen=True)
class OnePeriod(Division):
    period: Period

    def periods(self, times: Period, now: int) -> list[Period]:
        return [self.period] * self.period.overlaps(times)


class PeriodBuckets:
    def __init__(self, schema: WindowSchema, since: int, division: Division) -> None:
        self.schema, self._since, self._division = schema, since, division
        self.buckets: dict[Period, Parts] = {}
        self.sums: dict[str, RunningSum] = defaultdict(RunningSum)  # by their reader
        self._now = self._next_change = NO_TIME

    def add(self, batch: SegmentedOutcomes) -> None:
        self.advance(int(batch.outcomes.processed_at[-1]))
        for part in batch.by_sign:
            self._add(part)

    def _add(self, batch: SegmentedOutcomes) -> None:
        time, held = batch.outcomes.predicted_at, batch.outcomes.counted_since(self._since)
        times = Period(int(time.min()), int(time.max()) + 1)
        if not (periods := self._division.periods(times, self._now)):
            return
        if periods[0].since <= times.since and times.until <= periods[0].until and held.all():
            self._add_to(periods[0], batch.summaries)  # which the other windows have made
            return
        starts, ends = np.array([*periods, (NEVER, NEVER)]).T
        numbers = np.searchsorted(ends, time, "right")
        rows = np.flatnonzero(held & (time >= starts[numbers]))
        for number, own in rows_by_value(numbers[rows]):
            self._add_to(periods[number], batch.summaries_of(rows[own]))

    def _add_to(self, period: Period, more: Summaries) -> None:
        self.buckets[period] = self.schema.append_and_compact(self.buckets.get(period, ()), more)

    def advance(self, now: int) -> None:
        self._now = now = max(now, self._now)
        if now < self._next_change:
            return
        self._next_change, joining = self._division.next_change(now), defaultdict(list)
        for period, parts in self.buckets.items():
            joining[self._division.later_form(period, now)].append(parts)
        self.buckets = {
            period: own[0] if len(own) == 1 else (self.schema.merge([*chain(*own)]),)
            for period, own in joining.items()
            if period
        }

    def fill(self, period: Period, summaries: Summaries) -> None:
        """With all that was counted before it began."""
        self.buckets, self._since = {period: (summaries,)}, NO_TIME

    def renumber(self, ids: Ints) -> None:
        self.buckets = {p: self.schema.renumbered(parts, ids) for p, parts in self.buckets.items()}

    def set_back(self, now: int) -> None:
        self._since, self._now, self._next_change = min(self._since, now), now, now

    def save(self) -> records.PeriodBuckets:
        buckets = [(*period, self.schema.save(parts)) for period, parts in self.buckets.items()]
        return records.PeriodBuckets(self._since, buckets)

    def restore(self, stored: records.PeriodBuckets | None) -> None:
        """Without any, it begins after all that was counted up to now."""
        self._next_change = NO_TIME
        self._since = stored.since if stored else self._since + 1
        for since, until, parts in stored.buckets if stored else ():
            self.buckets[Period(since, until)] = self.schema.restore(parts)
