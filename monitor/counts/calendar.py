"""Hours, days, weeks and months in a time zone. A day can have 23 or 25 hours."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from monitor.errors import MonitorError
from monitor.text import quoted
from monitor.times import DAY, HOUR, MINUTE, NEVER, NO_TIME, SECOND, parse_duration, parse_time

Unit = Literal["hour", "day", "week", "part", "month"]  # a part is eight days of a month
By = Literal["day", "week", "month"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS = range(2, 9999)


class Period(NamedTuple):
    """A span of time."""

    since: int
    until: int  # which it excludes

    def overlaps(self, other: "Period") -> bool:
        return self.since < other.until and other.since < self.until

    def within(self, other: "Period") -> "Period":
        return Period(max(self.since, other.since), min(self.until, other.until))


ALL_TIME = Period(NO_TIME, NEVER)


class Calendar(NamedTuple):
    """The periods of one time zone."""

    zone: str

    def period(self, time: int, unit: Unit) -> Period:
        """The one that holds this time."""
        return _period(self.zone, time - time % (15 * MINUTE), unit)

    def periods(self, whole: Period, unit: Unit) -> Iterator[Period]:
        """All that overlap `whole`."""
        time = whole.since
        while time < whole.until:
            yield (period := self.period(time, unit))
            time = period.until

    def name(self, time: int, by: By) -> str:
        """`2030-01-05`, `2030-W01` or `2030-01`."""
        form = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}[by]
        return _local(self.zone, time).strftime(form)

    def shown(self, time: int) -> str:
        return _local(self.zone, time).strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")

    def parse(self, text: str, now: int) -> int:
        """A month, a date or an ISO time, which is local without a zone; an epoch; or `7d` ago."""
        text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.strip())  # + in a query
        try:
            ago = parse_duration(text)
            found = parse_time(text) if ago is None else _local(self.zone, now - ago)
            if found.year in _YEARS:
                return _time_of(
                    found if found.tzinfo else found.replace(tzinfo=ZoneInfo(self.zone))
                )
        except (ValueError, OverflowError):
            pass
        forms = "2030-01, 2030-01-05, 2030-01-05T09:00:00Z, or 7d for a week ago"
        raise MonitorError(f"{quoted(text)} is no time; write {forms}")


@lru_cache(1 << 14)
def _period(zone: str, time: int, unit: Unit) -> Period:
    local = _local(zone, time)
    if unit == "hour":  # some zones are half an hour off
        start = time - local.minute * MINUTE - local.second * SECOND
        return Period(start, start + HOUR)
    day = local.date()
    next_month = (day.replace(day=28) + timedelta(4)).replace(day=1)
    first, days = {
        "day": (day, 1),
        "week": (day - timedelta(day.weekday()), 7),
        "part": (day - timedelta((day.day - 1) % 8), 8),
        "month": (day.replace(day=1), 31),
    }[unit]
    end = first + timedelta(days)
    end = min(end, next_month) if unit in ("part", "month") else end
    since, until = _midnight(zone, first), _midnight(zone, end)
    # Where the clock goes back across midnight, a day's last hour comes after the next has begun.
    return Period(since, until if until > time else until + DAY)


def _midnight(zone: str, day: date) -> int:
    return _time_of(datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone)))


def _local(zone: str, time: int) -> datetime:
    return (_EPOCH + timedelta(microseconds=time)).astimezone(ZoneInfo(zone))


def _time_of(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)
