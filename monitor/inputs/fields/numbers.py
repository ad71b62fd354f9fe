"""Parses numbers as people write them: `0.91`, `0,91`, `91%`, `1.234,5`."""

from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.inputs.inferred import InferredFormat
from monitor.inputs.rows import has_value
from monitor.stats.arrays import Bools, Floats

AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[,.]\d{3}$"
_POINT_DECIMAL = r"^[-+]?\d*\.\d+([eE][-+]?\d+)?$"
_COMMA_DECIMAL = r"^[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?$"
_COMMA_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_CURRENCY = r"\s*(?:[A-Z]{0,2}\p{Sc}|^[A-Z]{3}\b|\b[A-Z]{3}$)\s*"
_DOT_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+$"


class Numbers(NamedTuple):
    """Holds a column read as numbers, and which of its rows could not be read."""

    values: Floats  # NaN where there is none
    bad: Bools  # something was written, but no finite number


def read_numbers(column: pl.Series, decimal: str | None, inferred: InferredFormat) -> Numbers:
    """`decimal` is the user's setting. Without it, what the column shows goes into `inferred`."""
    values = column.cast(pl.Float64, strict=False).to_numpy(writable=True)
    bad = ~np.isfinite(values)
    is_text = column.dtype == pl.String
    if is_text and not decimal:
        _infer_decimal_mark(column, inferred, bad.sum() > column.null_count())
    # Where the comma is the decimal mark, `1.234` is not what it seems.
    points_are_ambiguous = is_text and (decimal == "," or inferred.decimal_comma) and decimal != "."
    points_are_ambiguous &= not inferred.decimal_point
    doubtful = np.arange(len(values)) if points_are_ambiguous else np.flatnonzero(bad)
    if len(doubtful):
        written = column[doubtful]
        if is_text and written.null_count() < len(written):
            written = written.str.strip_chars().replace("", None)
            values[doubtful] = _parse_formatted(written, decimal, inferred)
        bad[doubtful] = ~np.isfinite(values[doubtful]) & has_value(written)
        values[bad] = np.nan
    return Numbers(values, bad)


def read_amounts(column: pl.Series, decimal: str | None, inferred: InferredFormat) -> Numbers:
    """Reads money, which may have a currency's sign, and seldom has three decimals."""
    read = read_numbers(column, decimal, inferred)
    if not read.bad.any() or column.dtype != pl.String:
        return read
    bare = column.str.replace_all(_CURRENCY, "")
    _infer_decimal_mark(bare, inferred, has_unparsed=True)
    values, _ = read_numbers(bare, decimal or ("," if inferred.decimal_comma else "."), inferred)
    values = np.where(read.bad, values, read.values)
    return Numbers(values, read.bad & np.isnan(values))


def _infer_decimal_mark(column: pl.Series, inferred: InferredFormat, has_unparsed: bool) -> None:
    def shows(pattern: str) -> bool:
        text = column.str.strip_chars(" %")
        return bool((text.str.contains(pattern) & ~text.str.contains(AMBIGUOUS)).any())

    if has_unparsed and not inferred.decimal_comma:
        inferred.decimal_comma = shows(_COMMA_DECIMAL)
    if inferred.decimal_comma and not inferred.decimal_point:
        inferred.decimal_point = shows(_POINT_DECIMAL)


def _parse_formatted(written: pl.Series, decimal: str | None, inferred: InferredFormat) -> Floats:
    text = pl.col("text")
    plain = text.str.replace_all(r"[\s%]", "").str.replace("\u2212", "-", literal=True)
    without_dots = plain.str.replace_all(".", "", literal=True)
    is_ambiguous = plain.str.contains(AMBIGUOUS)
    has_comma = plain.str.contains(",", literal=True)
    comma_is_decimal = decimal == "," if decimal else inferred.decimal_comma
    point_is_decimal = decimal == "." or inferred.decimal_point or not comma_is_decimal
    is_settled = pl.when(has_comma).then(comma_is_decimal).otherwise(point_is_decimal)
    number = (
        pl.when(is_ambiguous & ~is_settled & (decimal is None))
        .then(None)
        .when(plain.str.contains(_COMMA_THOUSANDS) & ~(is_ambiguous & comma_is_decimal))
        .then(plain.str.replace_all(",", "", literal=True))
        .when(plain.str.contains(_COMMA_DECIMAL) & (decimal != "."))
        .then(without_dots.str.replace(",", ".", literal=True))
        .when(plain.str.contains(_DOT_THOUSANDS) & (not point_is_decimal))
        .then(without_dots)
        .otherwise(plain)
    )
    # An exponent, not a division: 29% must be the very float that 0.29 is.
    scaled = pl.when(text.str.ends_with("%")).then(number + "e-2").otherwise(number)
    # Spaces may only pad a number, or group its thousands.
    is_whole = text.str.contains(r"^[^\s%]+(\s\d{3})*([.,]\d+)?\s?%?$")
    result = pl.when(is_whole).then(scaled.cast(pl.Float64, strict=False))
    return written.to_frame("text").select(result).to_series().to_numpy()
