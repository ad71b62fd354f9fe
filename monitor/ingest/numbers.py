"""Numbers as people write them: `0.91`, `0,91`, `91%`, `1.234,5`."""

from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.stats.arrays import Bools, Floats

AMBIGUOUS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_COMMA_DECIMAL = r"^[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?$"
_COMMA_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_DOT_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+$"


class Numbers(NamedTuple):
    values: Floats  # NaN where there is none
    bad: Bools  # something was written, but no finite number


def read_numbers(column: pl.Series, decimal: str | None, comma_is_decimal: bool) -> Numbers:
    """`decimal` is the user's setting; `comma_is_decimal` is what the file itself has shown."""
    values = column.cast(pl.Float64, strict=False).to_numpy(writable=True)
    bad = ~np.isfinite(values)
    is_text = column.dtype == pl.String
    doubtful = np.arange(len(values)) if decimal == "," and is_text else np.flatnonzero(bad)
    if len(doubtful):
        written = column[doubtful]
        if is_text and written.null_count() < len(written):
            written = written.str.strip_chars().replace("", None)
            values[doubtful] = _spelled(written, decimal or ("," if comma_is_decimal else None))
        bad[doubtful] = ~np.isfinite(values[doubtful]) & written.is_not_null().to_numpy()
        values[bad] = np.nan
    return Numbers(values, bad)


def shows_decimal_comma(column: pl.Series) -> bool:
    return bool((column.str.contains(_COMMA_DECIMAL) & ~column.str.contains(AMBIGUOUS)).any())


def _spelled(written: pl.Series, decimal: str | None) -> Floats:
    text = pl.col("text")
    plain = text.str.replace_all(r"[\s%]", "").str.replace("\u2212", "-", literal=True)
    without_dots = plain.str.replace_all(".", "", literal=True)
    number = (
        pl.when(plain.str.contains(AMBIGUOUS) & (decimal is None))
        .then(None)
        .when(plain.str.contains(_COMMA_THOUSANDS) & (decimal != ","))
        .then(plain.str.replace_all(",", "", literal=True))
        .when(plain.str.contains(_COMMA_DECIMAL) & (decimal != "."))
        .then(without_dots.str.replace(",", ".", literal=True))
        .when(plain.str.contains(_DOT_THOUSANDS) & (decimal == ","))
        .then(without_dots)
        .otherwise(plain)
    )
    # An exponent, not a division: 29% must be the very float that 0.29 is.
    scaled = pl.when(text.str.ends_with("%")).then(number + "e-2").otherwise(number)
    # Spaces may only pad a number, or group its thousands.
    is_whole = text.str.contains(r"^[^\s%]+(\s\d{3})*([.,]\d+)?\s?%?$")
    result = pl.when(is_whole).then(scaled.cast(pl.Float64, strict=False))
    return written.to_frame("text").select(result).to_series().to_numpy()
