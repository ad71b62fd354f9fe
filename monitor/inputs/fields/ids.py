"""Reads ids, of one field or several, in the form in which they compare."""

from functools import reduce
from hashlib import sha256
from operator import or_
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.events.ids import joined_id
from monitor.stats.arrays import Bools, Ints

_NO_ID = ["", "NaN", "nan", "NULL", "null"]
_START = 100  # characters
_ROUNDED = r"^\d(\.\d+)?[eE]\+\d+$"


class Ids(NamedTuple):
    """Holds the id of each row, which is null where one of its fields is missing."""

    text: pl.Series
    is_rounded: Bools | np.bool_  # it has lost digits as a float


def read_ids(columns: list[pl.Series], is_compared: bool) -> Ids:
    """Ids that are only shown stay as they were written."""
    parts = [_plain(c) if is_compared else Ids(c.cast(pl.String), np.False_) for c in columns]
    text = joined_id([part.text for part in parts])
    return Ids(text, reduce(or_, (part.is_rounded for part in parts)))


def first_id(found: list[Ids]) -> Ids:
    """In each row, the first that is there."""
    first, *others = found
    for other in others:
        lacks = first.text.is_null()
        is_rounded = np.where(lacks.to_numpy(), other.is_rounded, first.is_rounded)
        first = Ids(other.text.zip_with(lacks, first.text), is_rounded)
    return first


def shortened(ids: pl.Series, rows: Ints) -> pl.Series:
    """The ids of these rows become their start and their checksum."""
    short = [f"{id_[:_START]}#{sha256(id_.encode()).hexdigest()}" for id_ in ids[rows]]
    return ids.clone().scatter(rows, short)


def _plain(column: pl.Series) -> Ids:
    ids, is_rounded = column.cast(pl.String), np.False_
    if column.dtype.is_integer():
        return Ids(ids, is_rounded)
    if not _are_plain(ids):
        ids = ids.str.strip_chars().str.replace(r"^(-?[0-9]+)\.0+$", "$1")
        ids = _without_exact_exponents(ids)
        is_rounded = ids.str.contains(_ROUNDED).fill_null(False).to_numpy()  # type: ignore[assignment]
    if (ids.str.len_bytes() <= max(map(len, _NO_ID))).any():
        ids = ids.replace(_NO_ID, None)
    return Ids(ids, is_rounded)


def _are_plain(ids: pl.Series) -> bool:
    """A quick proof that none has white space, or is written as a float."""
    text: bytes = ids.str.join("").cast(pl.Binary)[0]
    is_visible_ascii = np.frombuffer(text, np.int8).min(initial=ord("~")) > ord(" ")
    return bool(is_visible_ascii) and b"." not in text and b"+" not in text


def _without_exact_exponents(ids: pl.Series) -> pl.Series:
    """NumPy's `savetxt` writes 17 as 1.700000000000000000e+01, which has lost no digit."""
    is_exact = ids.str.contains(r"^\d\.\d{16,}e\+(0\d|1[0-4])$").fill_null(False)
    if not is_exact.any():
        return ids
    numbers = ids.cast(pl.Float64, strict=False)
    whole = numbers.cast(pl.Int64, strict=False)
    return whole.cast(pl.String).zip_with(is_exact & (whole == numbers), ids)
