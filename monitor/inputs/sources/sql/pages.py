"""Turns the rows that a driver gives into digests and events."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from hashlib import blake2b
from itertools import compress
from types import NoneType
from typing import Any

import msgspec
import numpy as np
import polars as pl

from monitor.events.batch import Batch
from monitor.inputs.failures import rejecting_on_error
from monitor.inputs.fields.validation import validate
from monitor.inputs.formats.frames import wanted_columns
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.rows import Rows
from monitor.inputs.sources.base import Delivery
from monitor.stats.arrays import Bools, Ints
from monitor.text import quoted

# MessagePack holds a time with a zone in UTC, so the session's zone does not change a digest.
_packed = msgspec.msgpack.Encoder(enc_hook=str).encode
_json = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


@dataclass(frozen=True)
class Page:
    """Holds some consecutive rows of a query, as columns of the driver's values."""

    columns: dict[str, Sequence[Any]]  # the cursor is first
    ranks: Sequence[int] = ()  # for each row, the number of the first with its cursor value, from 1

    def __len__(self) -> int:
        return len(self.cursors)

    @property
    def cursors(self) -> Sequence[Any]:
        return next(iter(self.columns.values()))

    def digests(self, names: list[str]) -> Ints:
        rows = map(_packed, zip(*(self.columns[name] for name in names), strict=True))
        return np.frombuffer(b"".join([blake2b(r, digest_size=8).digest() for r in rows]), "<i8")

    def only(self, rows: Bools) -> "Page":
        kept = rows.tolist()
        return Page({name: list(compress(values, kept)) for name, values in self.columns.items()})


class PageReader:
    """Turns the pages of one query into deliveries of events."""

    def __init__(self, name: str, mapping: FieldMapping) -> None:
        self._name, self._mapping, self._inferred = name, mapping, InferredFormat()

    def used_among(self, columns: list[str], cursor: str) -> list[str]:
        """The cursor, and the columns that hold a wanted field."""
        wanted = self._mapping.with_truths_among(columns)
        used = {name for name in columns if wanted_columns({name: pl.String()}, wanted)}
        return [cursor, *sorted(used - {cursor})]

    def read(self, page: Page, lines: Ints) -> Delivery:
        """A row's line is its number in the order of the cursor."""
        with rejecting_on_error(batch := Batch(), lambda: lines) as part:
            frame = pl.DataFrame({name: _series(values) for name, values in page.columns.items()})
            wanted = self._mapping.with_truths_among(frame.columns)
            columns = frame.select(**wanted_columns(dict(frame.schema), wanted)).to_dict()
            part.extend(validate(Rows(lines, columns), self._mapping, self._inferred))
        cursor, values = next(iter(page.columns.items()))

        def locate(line: int) -> tuple[str, int]:
            value = values[int(np.searchsorted(lines, line))]
            return f"{self._name} ({cursor} {quoted(str(value))})", line

        return Delivery(self._name, batch, locate=locate)


def _series(values: Sequence[Any]) -> pl.Series:
    """SQLite may hold values of any type in one column."""
    kinds = set(map(type, values)) - {NoneType}
    if kinds == {float}:
        return pl.Series(values, dtype=pl.Float64)
    return pl.Series(values if kinds <= {str} else list(map(_as_text, values)), dtype=pl.String)


def _as_text(value: Any) -> str | None:
    match value:
        case None:
            return None
        case bool() | dict() | list():
            return _json(value).decode()
        case Decimal():
            return f"{value:f}"
        case bytes() | memoryview():
            return bytes(value).decode(errors="backslashreplace")
    return str(value)
