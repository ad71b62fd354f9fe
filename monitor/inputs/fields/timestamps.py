"""Parses times as people write them. A time with no zone is in the configured one."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.inputs.fields.dates import COMPACT, read_dates
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.rows import has_value
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.times import DAY, HOUR, NO_TIME, SECOND

_YEAR_1, _YEAR_10000 = -62_135_596_800 * SECOND, 253_402_300_800 * SECOND
_YEAR_1000 = -30_610_224_000 * SECOND
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d")
_IN_UTC = re.compile(r"(?a)(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?)(?:Z|\+00:00)?")
_SPREADSHEET_DAYS = range(32_874, 54_789)  # 1990 to 2049, as Excel numbers them
_SPREADSHEET_DAY_0 = -25_569 * DAY
# A year, a month or a minute in digits alone, such as 202602.
_DIGITS = (
    r"^(199\d|20[0-4]\d)(?:(0[1-9]|1[0-2])(?:(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])([0-5]\d))?)?"
    r"(?:\.0)?$"
)
_UNSTATED = "no year", "01", "01", "00", "00"
_ENDS_IN_A_ZONE = r"(?i)(?:z|utc|gmt|(?::\d\d|\d{6})[\d.,\sa-z]*[-+][\d:]+)\s*$"
_WORTH_RUNS, _SAMPLED, _FEW = 5000, 100, 200  # rows


class ParsedTimes(NamedTuple):
    """Holds a column read as times, and which of its rows are unreadable or ambiguous."""

    values: Ints  # NO_TIME where there is none
    bad: Bools  # something was written, but no time in the years 1 to 9999
    ambiguous: Bools  # day and month could be either way round


def read_times(
    column: pl.Series, date_order: str | None, inferred: InferredFormat, zone: str = "UTC"
) -> ParsedTimes:
    """`date_order` is the user's setting. What the column shows goes into `inferred`."""
    ambiguous, is_epoch = np.zeros((2, len(column)), bool)
    is_written = has_value(column)
    if column.dtype in (pl.Date, pl.Datetime):
        values = _typed(column)
    else:
        column = column.cast(pl.String)
        values = _iso_by_runs(column)
        left = np.flatnonzero(is_written & (values < _YEAR_1000))  # `05-01-30` is not the year 5
        if len(left):
            text = (
                column[left].str.strip_chars().str.to_lowercase().replace(["", "nan", "nat"], None)
            )
            values[left], ambiguous[left], is_epoch[left] = _numbers_and_dates(
                text, date_order, inferred
            )
            is_written[left] = has_value(text)
    bad = is_written & ((values < _YEAR_1) | (values >= _YEAR_10000))
    values[bad] = NO_TIME
    if zone != "UTC" and not getattr(column.dtype, "time_zone", None):
        is_local = (values != NO_TIME) & ~is_epoch
        if column.dtype == pl.String:
            is_local &= ~column.str.contains(_ENDS_IN_A_ZONE).fill_null(False).to_numpy()
        values[is_local] = _from_local(values[is_local], zone)
    return ParsedTimes(values, bad, ambiguous)


def _from_local(times: Ints, zone: str) -> Ints:
    """A time that came twice is the first. One that the clocks skipped is an hour later."""

    def placed(local: Ints) -> pl.Series:
        series = pl.Series(local).cast(pl.Datetime("us"))
        return series.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")

    found = placed(times).to_physical()
    if found.has_nulls():
        found = found.fill_null(placed(times + HOUR).to_physical()).fill_null(pl.Series(times))
    return found.to_numpy()


def _typed(column: pl.Series) -> Ints:
    """Gives dates or times in microseconds. polars' cast would overflow on the largest."""
    unit = column.dtype.time_unit if isinstance(column.dtype, pl.Datetime) else "d"
    if unit == "ns":
        return _filled(column.to_physical() // 1000)
    counts = _filled(column)
    scale = {"d": DAY, "ms": 1000, "us": 1}[unit]
    fits = (counts >= _YEAR_1 // scale) & (counts < _YEAR_10000 // scale)
    return np.where(fits, counts * scale, NO_TIME)


def _iso_by_runs(text: pl.Series) -> Ints:
    """A busy log has each second many times in a row, which is then read once."""
    if len(text) < _WORTH_RUNS or text.head(_SAMPLED).n_unique() > _SAMPLED // 3:
        return _iso(text)
    lengths, distinct = text.rle().struct.unnest()
    return np.repeat(_iso(distinct), lengths.to_numpy())


def _iso(text: pl.Series) -> Ints:
    """The usual case, quickly: the rows that are ISO 8601 in the same form as the first."""
    first = text.first(ignore_nulls=True)
    if not (isinstance(first, str) and (start := _ISO.match(first))):
        return np.full(len(text), NO_TIME)
    if len(text) <= _FEW and not text.has_nulls():  # for speed, as in `jsonl._read`
        found = [match[1] for match in map(_IN_UTC.fullmatch, text.to_list()) if match]
        with suppress(ValueError):  # there is no such day or hour
            if len(found) == len(text):
                return np.array(found, "datetime64[us]").view(np.int64)

    def parsed(column: pl.Series, rest: str) -> pl.Series:
        form = f"%Y-%m-%d{start[1]}%H:%M:%S{rest}"
        times = column.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        return times.cast(pl.Int64)

    zone = first[start.end() :].lstrip(".0123456789")
    if zone not in ("", "Z", "+00:00"):
        return _filled(parsed(text, "%.f%:z"))
    if first[start.end() :] == zone and zone in ("", "Z"):
        return _filled(parsed(text, zone))
    # polars takes five times as long over a format with a fraction in it.
    rest = text.str.slice(start.end())
    digits = rest.str.strip_suffix(zone).str.slice(1, 6).str.pad_end(6, "0")
    fraction = digits.cast(pl.Int64, strict=False)
    is_alike = rest.str.contains(rf"^(\.[0-9]+)?{re.escape(zone)}$")
    return _filled((parsed(text.str.head(start.end()), "") + fraction).set(~is_alike, None))


def _filled(times: pl.Series) -> Ints:
    times = times.cast(pl.Int64)
    return (times.fill_null(NO_TIME) if times.has_nulls() else times).to_numpy(writable=True)


def _numbers_and_dates(
    text: pl.Series, date_order: str | None, inferred: InferredFormat
) -> tuple[Ints, Bools, Bools]:
    """The times, which are ambiguous, and which are epochs."""
    number = text.cast(pl.Float64, strict=False).to_numpy()
    size = np.abs(number)
    # Seconds reach 1e11 in the year 5138; each finer unit starts where the one before ends.
    unit = np.select([size < 1e11, size < 1e14, size < 1e17], [1e6, 1e3, 1.0], 1e-3)
    is_number = (size < 1e20) & ~text.str.contains(COMPACT).fill_null(False).to_numpy()
    values, ambiguous = np.full(len(text), NO_TIME), np.zeros(len(text), bool)
    values[is_number] = np.rint(number[is_number] * unit[is_number])
    if is_number.any() and not inferred.counts_seconds:
        may_be_dates = ((size < 1e6) | ((size >= 1e11) & (size < 1e12)))[is_number].all()
        dates = _numbers_as_dates(text, number)[is_number] if may_be_dates else np.array([NO_TIME])
        inferred.counts_seconds = bool((dates == NO_TIME).any())
        if not inferred.counts_seconds:
            values[is_number] = dates
    rest = np.flatnonzero(~is_number)
    if len(rest):
        read = read_dates(text[rest], date_order or inferred.date_order)
        values[rest], ambiguous[rest] = _filled(read.times), read.ambiguous.to_numpy()
        inferred.date_order = read.order
    return values, ambiguous, is_number & inferred.counts_seconds


def _numbers_as_dates(text: pl.Series, number: Floats) -> Ints:
    """A spreadsheet's count of days, or the digits of a date. NO_TIME for any other number."""
    parts = text.str.extract_groups(_DIGITS).struct.unnest()
    filled = (part.fill_null(usual) for part, usual in zip(parts, _UNSTATED, strict=True))
    written = pl.select(pl.concat_str(*filled)).to_series()
    values = _filled(written.str.to_datetime("%Y%m%d%H%M", time_unit="us", strict=False))
    are_days = (number >= _SPREADSHEET_DAYS.start) & (number < _SPREADSHEET_DAYS.stop)
    values[are_days] = _SPREADSHEET_DAY_0 + np.rint(number[are_days] * (DAY // SECOND)) * SECOND
    return values
