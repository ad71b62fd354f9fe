"""Parses times as people write them. A time with no zone is UTC."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.inputs.fields.dates import COMPACT, read_dates
from monitor.inputs.inferred import InferredFormat
from monitor.stats.arrays import Bools, Ints
from monitor.times import DAY, NO_TIME, SECOND

_YEAR_1, _YEAR_10000 = -62_135_596_800 * SECOND, 253_402_300_800 * SECOND
_YEAR_1000 = -30_610_224_000 * SECOND
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d")
_SPREADSHEET_DAYS = range(32_874, 54_789)  # 1990 to 2049, as Excel numbers them
_WORTH_RUNS, _SAMPLED = 5000, 100  # rows


class ParsedTimes(NamedTuple):
    """Holds a column read as times, and which of its rows are unreadable or ambiguous."""

    values: Ints  # NO_TIME where there is none
    bad: Bools  # something was written, but no time in the years 1 to 9999
    ambiguous: Bools  # day and month could be either way round, or a number could count days


def read_times(column: pl.Series, date_order: str | None, inferred: InferredFormat) -> ParsedTimes:
    """`date_order` is the user's setting. What the column shows goes into `inferred`."""
    ambiguous, is_written = (
        np.zeros(len(column), bool),
        column.is_not_null().to_numpy(writable=True),
    )
    if column.dtype in (pl.Date, pl.Datetime):
        values = _typed(column)
    else:
        column = column.cast(pl.String)
        values = _iso_by_runs(column)
        left = np.flatnonzero(values < _YEAR_1000)  # `05-01-30` is not the year 5
        if len(left):
            text = (
                column[left].str.strip_chars().str.to_lowercase().replace(["", "nan", "nat"], None)
            )
            values[left], ambiguous[left] = _epochs_and_dates(text, date_order, inferred)
            is_written[left] = text.is_not_null().to_numpy()
    bad = is_written & ((values < _YEAR_1) | (values >= _YEAR_10000))
    values[bad] = NO_TIME
    return ParsedTimes(values, bad, ambiguous)


def _typed(column: pl.Series) -> Ints:
    """Scaled here, because polars' own cast overflows on the largest values."""
    unit = column.dtype.time_unit if isinstance(column.dtype, pl.Datetime) else "d"
    if unit == "ns":
        return _filled(column.to_physical() // 1000)
    counts = _filled(column.to_physical().cast(pl.Int64))
    scale = {"d": DAY, "ms": 1000, "us": 1}[unit]
    fits = (counts >= _YEAR_1 // scale) & (counts < _YEAR_10000 // scale)
    return np.where(fits, counts * scale, NO_TIME)


def _iso_by_runs(text: pl.Series) -> Ints:
    """A busy log has each second many times in a row, which is then read once."""
    if len(text) < _WORTH_RUNS or text.head(_SAMPLED).n_unique() > _SAMPLED // 3:
        return _iso(text)
    starts = np.flatnonzero(text.ne_missing(text.shift()).scatter(0, True).to_numpy())
    return np.repeat(_iso(text[starts]), np.diff(starts, append=len(text)))


def _iso(text: pl.Series) -> Ints:
    """The usual case, quickly: the rows that are ISO 8601 in the same form as the first."""
    first = text.first(ignore_nulls=True)
    if not (isinstance(first, str) and (start := _ISO.match(first))):
        return np.full(len(text), NO_TIME)

    def parsed(column: pl.Series, rest: str) -> pl.Series:
        form = f"%Y-%m-%d{start[1]}%H:%M:%S{rest}"
        return column.str.to_datetime(form, time_unit="us", strict=False, cache=False).to_physical()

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
    return times.to_physical().fill_null(NO_TIME).to_numpy(writable=True)


def _epochs_and_dates(
    text: pl.Series, date_order: str | None, inferred: InferredFormat
) -> tuple[Ints, Bools]:
    number = text.cast(pl.Float64, strict=False).to_numpy()
    size = np.abs(number)
    # Seconds reach 1e11 in the year 5138; each finer unit starts where the one before ends.
    unit = np.select([size < 1e11, size < 1e14, size < 1e17], [1e6, 1e3, 1.0], 1e-3)
    is_epoch = (size < 1e20) & ~text.str.contains(COMPACT).fill_null(False).to_numpy()
    values = np.full(len(text), NO_TIME)
    values[is_epoch] = np.rint(number[is_epoch] * unit[is_epoch])
    could_be_days = (number >= _SPREADSHEET_DAYS.start) & (number < _SPREADSHEET_DAYS.stop)
    inferred.counts_seconds |= bool((is_epoch & ~could_be_days).any())
    ambiguous = could_be_days & (not inferred.counts_seconds)
    rest = np.flatnonzero(~is_epoch)
    if len(rest):
        dates = read_dates(text[rest], date_order or inferred.date_order)
        values[rest], ambiguous[rest] = _filled(dates.times), dates.ambiguous.to_numpy()
        inferred.date_order = dates.order
    return values, ambiguous
