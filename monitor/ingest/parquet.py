"""Parquet to rows. Only the wanted columns are read."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from monitor.errors import MonitorError
from monitor.ingest.limits import BLOCK_LINES
from monitor.ingest.rows import Rows
from monitor.text import fold

MAGIC = b"PAR1"


def read_parquet(file: IO[bytes], wanted: list[str], skip: int = 0) -> Iterator[Rows]:
    """A row's line is its number, from 1."""
    try:
        table = pl.scan_parquet(file)
        schema = dict(table.collect_schema())
        columns = {name: found for name in wanted if (found := _column(name, schema)) is not None}
        table = table.with_row_index("\0line", offset=1).select("\0line", **columns).slice(skip)
        for frame in table.collect_batches(chunk_size=BLOCK_LINES):
            lines = frame["\0line"].to_numpy().astype(np.int64)
            yield Rows(lines, {name: frame[name] for name in columns})
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise MonitorError(f"not a whole Parquet file: {str(error).splitlines()[0]}") from None


def _column(name: str, schema: dict[str, pl.DataType]) -> pl.Expr | None:
    first, *steps = [name] if _key(name, list(schema)) else name.split(".")
    key = _key(first, list(schema))
    if key is None:
        return None
    column, dtype = pl.nth(list(schema).index(key)), schema[key]
    for step in steps:
        if isinstance(dtype, pl.Struct) and (key := _key(step, [f.name for f in dtype.fields])):
            column, dtype = column.struct.field(key), pl.Schema(dtype.to_schema())[key]
        elif isinstance(dtype, pl.List | pl.Array) and step.isdecimal():
            column = column.cast(pl.List(dtype.inner)).list.get(int(step), null_on_oob=True)
            dtype = pl.Schema({"item": dtype.inner})["item"]
        else:
            return None
    return _plain(column, dtype)


def _key(name: str, keys: list[str]) -> str | None:
    return name if name in keys else next((key for key in keys if fold(key) == fold(name)), None)


def _plain(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """As a text format would give it, but for numbers and times, which need no parsing."""
    if dtype.is_nested():
        text = pl.struct(v=column).struct.json_encode().str.slice(len('{"v":')).str.head(-1)
        return pl.when(column.is_not_null()).then(text)
    if dtype == pl.Float32:  # by its shortest spelling: 0.7 must not fall below a threshold of 0.7
        return column.cast(pl.String)
    if dtype in (pl.Float64, pl.Date, pl.Datetime):
        return column
    return column.cast(pl.String, strict=False)
