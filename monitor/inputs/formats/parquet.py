"""Reads the wanted columns of a Parquet file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import polars as pl

from monitor.errors import MonitorError
from monitor.inputs.formats.frames import wanted_columns
from monitor.inputs.limits import BLOCK_LINES
from monitor.inputs.rows import Rows
from monitor.text import printable

MAGIC = b"PAR1\x15"  # with the first byte of a page's header

_ROWS_AT_A_TIME = 5 * BLOCK_LINES


def read_parquet(
    file: IO[bytes], wanted_among: Callable[[list[str]], list[str]], skip: int = 0
) -> Iterator[Rows]:
    """A row's line is its number, from 1."""
    with _explained():
        table = pl.scan_parquet(file).with_row_index("\0line", offset=1)
        schema = dict(table.collect_schema())
        columns = wanted_columns(schema, wanted_among(list(schema)))
        table = table.select("\0line", **columns)
        # Not `collect_batches`, which decodes far ahead of a slow reader.
        while len(part := table.slice(skip, _ROWS_AT_A_TIME).collect()):
            skip += len(part)
            for frame in part.iter_slices(BLOCK_LINES):
                lines = frame["\0line"].to_numpy().astype(np.int64)
                yield Rows(lines, {name: frame[name] for name in columns})


def first_rows(file: IO[bytes], rows: int) -> list[dict[str, Any]]:
    with _explained():
        return pl.scan_parquet(file).head(rows).collect().to_dicts()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        problem = printable(str(error).partition("\n")[0])
        raise MonitorError(f"not a whole Parquet file: {problem}") from None
