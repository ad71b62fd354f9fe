"""Parses dates and times of day in the forms that people write, with tables of formats."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

COMPACT = r"^((?:19|20|21)\d\d)(0\d|1[0-2])([0-3]\d)(?:t?(\d\d)(\d\d)(\d\d)(z|[-+]\d{4})?)?$"

# For a date whose three parts are separated by one space each.
_YEAR_FIRST = ["%Y %m %d", "%Y %b %d"]
_MONTH_NAMED = ["%d %b %y", "%d %b %Y", "%b %d %y", "%b %d %Y"]
_BY_ORDER = {"dmy": ["%d %m %y", "%d %m %Y"], "mdy": ["%m %d %y", "%m %d %Y"]}
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"]

_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DATE_CLOCK_OFFSET = (
    r"^(?<date>\w+[-/. ] ?\w+[-/., ] ?\d+)"
    r"(?:(?:t|,? +)(?<clock>\d+(?::\d\d)+(?:[.,]\d+)?\s?(?:[ap]m)?))?"
    r" ?(?:z|utc|gmt)?(?<offset>[-+][\d:]+)?$"
)


class Dates(NamedTuple):
    """Holds parsed dates, which are ambiguous, and the order of day and month that they show."""

    times: pl.Series  # in microseconds; null where the text is no date
    ambiguous: pl.Series  # day and month could be either way round
    order: str | None  # as given, else as the first date that fits only one order shows


def read_dates(text: pl.Series, order: str | None) -> Dates:
    """Parses text in lower case. `order` is that of day and month, if it is known."""
    return _once_each(_dates, text, order)


def _once_each(
    read: Callable[[pl.Series, str | None], Dates], text: pl.Series, order: str | None
) -> Dates:
    """Read only the distinct values. Rows share their day, and in a busy log their second."""
    distinct = text.unique(maintain_order=True)
    found = read(distinct, order)
    at = text.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
    return Dates(found.times[at], found.ambiguous[at].fill_null(False), found.order)


def _dates(text: pl.Series, order: str | None) -> Dates:
    text = text.str.replace(COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}${7}").str.strip_suffix(" ::")
    text = text.str.replace(r"^(\d{4})[-/](\d\d)$", "$1-$2-01")  # a month
    text = text.str.replace(r"^(\d{4}-\d\d-\d\d)[-t ](\d\d)$", "$1 $2:00")  # an hour
    parts = text.str.replace(_WEEKDAY, "").str.extract_groups(_DATE_CLOCK_OFFSET).struct.unnest()
    clock = _since_midnight(parts["clock"], parts["offset"])
    days = _once_each(_days, parts["date"].set(clock.is_null(), None), order)
    return days._replace(times=days.times + clock)


def _days(written: pl.Series, order: str | None) -> Dates:
    date = written.str.replace_all(r"[-/., ]+", " ").str.replace(r"([a-z]{3})[a-z]+", "$1")
    date = date.str.replace(r" 69$", " 1969")  # as in POSIX; polars starts its century at 70
    year_first = _only(date, r"^[1-9]\d{3} ")
    year_last = _only(date, r"^\w{1,3} \w+ (\d\d|[1-9]\d{3})$")
    certain = _parse(year_first, _YEAR_FIRST).fill_null(_parse(year_last, _MONTH_NAMED))
    dmy, mdy = (_parse(year_last, formats) for formats in _BY_ORDER.values())
    is_open = ~written.str.contains(r"^\d+\.")  # with dots, the day is first unless stated
    showing = (is_open & (dmy.is_null() != mdy.is_null())).arg_true()
    if order is None and len(showing):
        order = "mdy" if dmy[showing[0]] is None else "dmy"
    ambiguous = is_open & (dmy != mdy) & (order is None)
    return Dates(certain.fill_null(mdy if order == "mdy" else dmy), ambiguous, order)


def _since_midnight(clock: pl.Series, offset: pl.Series) -> pl.Series:
    """The time since midnight in UTC, which may be negative or more than a day."""
    clock = clock.str.strip_chars().str.replace(",", ".", literal=True)
    # Some programs write `00:10 AM` or `13:10 PM`, which fit neither clock.
    clock = clock.str.replace(r"^0+(:.*m)$", "12$1").str.replace(r"^((1[3-9]|2\d):\S+)\s?pm$", "$1")
    text = "1970-01-01 " + clock.fill_null("0:00") + offset.fill_null("+00")
    return _parse(text, [f"%F {form}%#z" for form in _CLOCKS])


def _only(text: pl.Series, pattern: str) -> pl.Series:
    return text.set(~text.str.contains(pattern), None)


def _parse(text: pl.Series, formats: list[str]) -> pl.Series:
    """Each value by the first of the formats that fits it."""
    times = pl.Series(dtype=pl.Int64).extend_constant(None, len(text))
    for form in formats:
        if text.null_count() == len(text):
            break
        parsed = text.str.to_datetime(form, time_unit="us", strict=False).to_physical()
        times, text = times.fill_null(parsed), text.set(parsed.is_not_null(), None)
    return times
