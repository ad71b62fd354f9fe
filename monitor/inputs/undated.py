"""Rows such as `01/02/2030` wait for a later date that shows whether the day comes first."""

import logging
from dataclasses import dataclass, field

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


@dataclass
class Undated:
    parts: list[bytes] = field(default_factory=list)

    def validate(
        self, rows: Rows, mapping: FieldMapping, inferred: InferredFormat, room: int
    ) -> Batch:
        """Those that waited come first. Past `room` bytes of them, none waits."""
        validate(rows, mapping, inferred, batch := Batch())
        is_open = not (inferred.date_order or mapping.source.date_order)
        waits = is_open and sum(map(len, self.parts)) < room
        if waits and batch.rejections.counts["ambiguous_date"]:
            validate(
                self._without_undated(rows, mapping, inferred), mapping, inferred, batch := Batch()
            )
        if waits or not self.parts:
            return batch
        earlier, parts, self.parts = Batch(), self.parts, []
        for lines, columns in map(msgspec.msgpack.decode, parts):
            series = {name: pl.Series(values, dtype=pl.String) for name, values in columns.items()}
            validate(Rows(np.array(lines), series), mapping, inferred, earlier)
        earlier.extend(batch)
        return earlier

    def _without_undated(self, rows: Rows, mapping: FieldMapping, inferred: InferredFormat) -> Rows:
        column = rows.first_of(mapping.names_in_any_model("timestamp"))
        assert column is not None
        is_date = column.cast(pl.Float64, strict=False).is_null().to_numpy()
        undated = read_times(column, None, inferred).ambiguous & is_date
        if len(own := rows[np.flatnonzero(undated)]):
            if not self.parts:
                log.warning(
                    "dates could be day or month first, so their rows wait for one that shows "
                    "which; set `date_order` (--date-order) to read them at once"
                )
            columns = {name: each.cast(pl.String).to_list() for name, each in own.columns.items()}
            self.parts.append(msgspec.msgpack.encode((own.lines.tolist(), columns)))
        return rows[np.flatnonzero(~undated)]
