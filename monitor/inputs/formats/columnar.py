"""Reads the wanted columns of a Parquet or Arrow file."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
import polars as pl

from monitor.errors import MonitorError
from monitor.inputs.formats.frames import dense, is_vector, key_for, text_of_bytes, wanted_columns
from monitor.inputs.limits import BLOCK_LINES
from monitor.inputs.rows import Rows
from monitor.text import printable

PARQUET = b"PAR1\x15"  # with the first byte of a page's header
ARROW, ARROW_STREAM = b"ARROW1\0", b"\xff\xff\xff\xff"
FOOTERS = b"PAR1", b"ARROW1", ARROW_STREAM + bytes(4)
LINE = "\0line"  # the column that numbers the rows, from 1

_ROWS_AT_A_TIME = 5 * BLOCK_LINES

# Or polars refuses a whole file for one column in a zone such as +05:30. Times are stored in UTC.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def scan(file: IO[bytes], head: bytes) -> pl.LazyFrame:
    with _explained():
        if head.startswith(ARROW):
            return pl.scan_ipc(file).with_row_index(LINE, 1)
        if head.startswith(ARROW_STREAM):
            if not (data := file.read()).endswith(FOOTERS):
                raise MonitorError("not a whole Arrow stream")  # polars would read a part, unsaid
            return pl.read_ipc_stream(data).lazy().with_row_index(LINE, 1)
        metadata = pl.read_parquet_metadata(file)
        file.seek(0, os.SEEK_END)  # polars moved the descriptor, which a seek in the buffer leaves
        file.seek(0)
        table = pl.scan_parquet(file).with_row_index(LINE, 1)
        if "org.apache.spark.version" in metadata:  # its INT96 is an instant, but states no zone
            table = table.with_columns(pl.col(pl.Datetime("ns", None)).dt.replace_time_zone("UTC"))
        return _with_pandas_index(table, metadata["pandas"]) if "pandas" in metadata else table


def _with_pandas_index(table: pl.LazyFrame, metadata: str) -> pl.LazyFrame:
    """An index without a name is `index`, as after `reset_index`. If it is text, it is the id."""
    schema, added = table.collect_schema(), {}
    with suppress(ValueError, KeyError, TypeError):
        match json.loads(metadata)["index_columns"]:
            case [{"name": name, "start": int(start), "step": int(step)}]:
                added[str(name or "index")] = (pl.col(LINE).cast(pl.Int64) - 1) * step + start
            case ["__index_level_0__" as stored]:
                is_text = schema[stored] in (pl.String, pl.Binary)
                added = dict.fromkeys(["index", *["id"] * is_text], pl.col(stored))
    return table.with_columns(**{k: v for k, v in added.items() if not key_for(k, list(schema))})


def rows_of(
    table: pl.LazyFrame, wanted_among: Callable[[list[str]], list[str]], skip: int = 0
) -> Iterator[Rows]:
    with _explained():
        schema = dict(table.collect_schema())
        columns = wanted_columns(schema, wanted_among(list(schema)))
        table = table.select(LINE, **columns)
        # Not `collect_batches`, which decodes far ahead of a slow reader.
        while len(part := table.slice(skip, _ROWS_AT_A_TIME).collect()):
            skip += len(part)
            for frame in part.iter_slices(BLOCK_LINES):
                lines = frame[LINE].to_numpy().astype(np.int64)
                yield Rows(lines, {name: frame[name] for name in columns})


def first_rows(table: pl.LazyFrame, rows: int) -> list[dict[str, Any]]:
    with _explained():
        first = table.head(rows).drop(LINE)
        vectors = [name for name, dtype in first.collect_schema().items() if is_vector(dtype)]
        found = (
            first.with_columns(dense(pl.col(name)).alias(name) for name in vectors)
            .collect()
            .to_dicts()
        )
    return [
        {
            name: text_of_bytes(cell) if isinstance(cell, bytes) else cell
            for name, cell in row.items()
        }
        for row in found
    ]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        problem = printable(str(error).partition("\n")[0])
        raise MonitorError(f"not a whole Parquet file, nor an Arrow one: {problem}") from None
