"""Rows such as `01/02/2030` wait for a later date that shows whether the day comes first."""

import logging

import msgspec
import numpy as np
import polars as pl

from monitor.events.batch import Batch
from monitor.inputs.fields.timestamps import read_times
from monitor.inputs.fields.validation import validate
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.rows import Rows

log = logging.getLogger(__name__)


def validate_in_date_order(
    rows: Rows, undated: list[bytes], mapping: FieldMapping, inferred: InferredFormat, room: int
) -> Batch:
    """Rows with an ambiguous date go to `undated`, and come out first once the order is known.

    It holds MessagePack of line numbers and columns. Past `room` bytes of that, no row is held.
    """
    batch = validate(rows, mapping, inferred)
    is_open = not (inferred.date_order or mapping.source.date_order)
    may_hold = is_open and sum(map(len, undated)) < room
    if may_hold and batch.rejections.counts["ambiguous_date"]:
        batch = validate(_hold_undated(rows, undated, mapping, inferred), mapping, inferred)
    if may_hold or not undated:
        return batch
    earlier, parts, undated[:] = Batch(), list(undated), []
    for lines, columns in map(msgspec.msgpack.decode, parts):
        series = {name: pl.Series(values, dtype=pl.String) for name, values in columns.items()}
        earlier.extend(validate(Rows(np.array(lines), series), mapping, inferred))
    earlier.extend(batch)
    return earlier


def _hold_undated(
    rows: Rows, undated: list[bytes], mapping: FieldMapping, inferred: InferredFormat
) -> Rows:
    """Moves the rows with an ambiguous date to `undated`, and returns the others."""
    column = rows.first_of(mapping.names_in_any_model("timestamp"))
    if column is None:  # the date is a folder's
        return rows
    is_ambiguous = read_times(column, None, inferred).ambiguous
    if len(held := rows[np.flatnonzero(is_ambiguous)]):
        if not undated:
            log.warning(
                "dates could be day or month first, so their rows wait for one that shows "
                "which; set `date_order` (--date-order) to read them at once"
            )
        columns = {name: column.cast(pl.String).to_list() for name, column in held.columns.items()}
        undated.append(msgspec.msgpack.encode((held.lines.tolist(), columns)))
    return rows[np.flatnonzero(~is_ambiguous)]
