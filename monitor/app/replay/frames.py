"""The events of all models as one polars frame, which is how a spool keeps them.

Its columns are `model`, `time`, `label`, `predicted`, `id`, `id_hash`, `label_text`, `labeler`,
`flags`, and as many `value N` and `segment N` as the model with the most has. Names are kept as
codes, which halves the bytes.
"""

from collections import defaultdict

import numpy as np
import polars as pl

from monitor.config.monitoring import Monitoring
from monitor.events.batch import ABSENT, ANY_MODEL, JOINED, RETRACTS, Batch, Events
from monitor.events.columns.factor import Factor
from monitor.stats.arrays import Ints, rows_by_value

NEEDS_JOIN, IS_RETRACTION = ((pl.col("flags") & bit) > 0 for bit in (JOINED, RETRACTS))
IS_PREDICTION = (pl.col("predicted") != ABSENT) & ~IS_RETRACTION
IS_LABEL = pl.col("label") != ABSENT
FIXED_CODES = {ANY_MODEL: 0}

_UNCODED = 20_000  # past so many names in a column, new ones go to the column `NAME text`


def rows_of(frame: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    """Takes rows, without a copy if they follow each other, as those of a sorted file do."""
    is_range = len(rows) and (np.diff(rows) == 1).all()
    return frame.slice(int(rows[0]), len(rows)) if is_range else frame[rows]


class FrameCodec:
    """Turns batches into frames and back. It holds the names that the codes stand for."""

    def __init__(self, monitoring: Monitoring) -> None:
        self._monitoring = monitoring
        self.codes = defaultdict[str, dict[str, int]](FIXED_CODES.copy)  # by column

    def frame_of(self, batch: Batch) -> pl.DataFrame:
        """The batch's events in the order of their lines."""
        frame = pl.concat(map(self._frame_of_model, batch.events), how="diagonal")
        if len(batch.events) == 1:
            return frame
        return frame[np.argsort(np.concatenate([e.line for e in batch.events]), kind="stable")]

    def batch_of(self, frame: pl.DataFrame, order: Ints, first_line: int) -> Batch:
        """These rows of the frame as events, with lines that follow their order."""
        models, batch = self.names(frame, "model")[order], Batch()
        for code, rows in sorted(rows_by_value(models.codes), key=lambda model: model[1][0]):
            model, of_model = models.names[code], rows_of(frame, order.take(rows)).rechunk()
            settings = self._monitoring.settings_of(model or self._monitoring.unnamed_model)
            values = range(len(settings.reported_classes) + len(settings.numbers))
            segments = range(len(settings.segment_columns))
            events = Events(
                model=model,
                time=of_model["time"].to_numpy(),
                label=of_model["label"].to_numpy(),
                predicted=of_model["predicted"].to_numpy(),
                values=[of_model[c].to_numpy() for n in values if (c := f"value {n}") in frame],
                segments=[
                    self.names(of_model, c) for n in segments if (c := f"segment {n}") in frame
                ],
                ids=of_model["id"],
                line=first_line + rows,
                label_text=self.names(of_model, "label_text"),
                labeler=self.names(of_model, "labeler"),
                flags=of_model["flags"].to_numpy(),
            )
            batch.events.append(events)
        return batch

    def names(self, frame: pl.DataFrame, column: str) -> Factor:
        coded = Factor(frame[column].fill_null(0).to_numpy(), [*self.codes[column], ""]).distinct()
        if (text := frame.get_column(f"{column} text", default=None)) is None:
            return coded
        return Factor.of(text.fill_null(coded.to_series()))

    def _frame_of_model(self, events: Events) -> pl.DataFrame:
        has_labels, rows = events.to_join.any(), len(events)
        columns = [
            pl.Series("time", events.time, pl.Int64),
            pl.Series("label", events.label, pl.Int16),
            pl.Series("predicted", events.predicted, pl.Int16),
            pl.Series("flags", events.flags, pl.Int8),
            events.ids.alias("id"),
            events.ids.hash().reinterpret(signed=True).alias("id_hash"),
            *(pl.Series(f"value {n}", v, pl.Float64) for n, v in enumerate(events.values)),
        ]
        factors = {
            "model": Factor.constant(events.model, rows),
            "label_text": events.label_text if has_labels else Factor.constant("", rows),
            "labeler": events.labeler,
            **{f"segment {n}": names for n, names in enumerate(events.segments)},
        }
        for column, names in factors.items():
            columns += self._coded(column, names)
        return pl.DataFrame(columns)

    def _coded(self, column: str, names: Factor) -> list[pl.Series]:
        codes = self.codes[column]
        for name in names.names:
            if len(codes) < _UNCODED:
                codes.setdefault(name, len(codes))
        coded = pl.Series(column, names.map(lambda name: codes.get(name, _UNCODED)))
        if len(codes) < _UNCODED:
            return [coded]
        return [coded, names.to_series().alias(f"{column} text")]
