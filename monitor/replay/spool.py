"""Holds decoded events in temporary files until all are known, then gives them back in time order.

Input that is already in order streams through. Other input is sorted by polars.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from monitor.config.schema import Monitoring
from monitor.ingest.events import ABSENT, ANY_MODEL, Batch, Events
from monitor.ingest.factor import Factor
from monitor.ingest.limits import BLOCK_LINES
from monitor.stats.arrays import rows_by_value
from monitor.times import NO_TIME


class Spool:
    def __init__(self, folder: Path, monitoring: Monitoring) -> None:
        self._folder, self._monitoring = folder, monitoring
        self._files: list[Path] = []
        self._newest, self._in_order = NO_TIME, True
        self.rows = self._timed_rows = 0

    @property
    def timed(self) -> bool:
        return self._timed_rows > 0

    def add(self, batch: Batch) -> None:
        if not batch.events:
            return
        frame = pl.concat([_frame_of(events) for events in batch.events], how="diagonal")
        if len(batch.events) > 1:
            frame = frame.sort("line", maintain_order=True)
        time = frame["time"].to_numpy()
        self._in_order &= bool((np.diff(time, prepend=self._newest) >= 0).all())
        self._newest = int(time[-1])
        self.rows += len(time)
        self._timed_rows += int((time != NO_TIME).sum())
        self._files.append(self._folder / f"{len(self._files)}.arrow")
        frame.drop("line").write_ipc(self._files[-1])

    def batches(self) -> Iterator[Batch]:
        """Without any timestamp, a row's time is its number."""
        done = 0
        for frame in self._frames():
            lines = np.arange(done + 1, done + len(frame) + 1)
            done += len(frame)
            frame = frame.with_columns(line=lines, time=frame["time"] if self.timed else lines)
            models = Factor.of(frame["model"])
            groups = sorted(rows_by_value(models.codes), key=lambda group: group[1][0])
            parts = [
                (models.names[code], frame if len(groups) == 1 else frame[rows])
                for code, rows in groups
            ]
            if parts:
                yield Batch([self._events_of(model, part) for model, part in parts])

    def _frames(self) -> Iterator[pl.DataFrame]:
        if not self.timed or (self._in_order and self._timed_rows == self.rows):
            return map(pl.read_ipc, self._files)
        table = pl.concat([pl.scan_ipc(file, glob=False) for file in self._files], how="diagonal")
        if self._timed_rows < self.rows:
            table = _with_times_filled(table)
        return iter(table.sort("time", maintain_order=True).collect_batches(chunk_size=BLOCK_LINES))

    def _events_of(self, model: str, frame: pl.DataFrame) -> Events:
        settings = self._monitoring.settings_of(model or self._monitoring.unnamed_model)
        values = range(len(settings.reported_classes) + len(settings.features))
        return Events(
            model,
            time=frame["time"].to_numpy(),
            truth=frame["truth"].to_numpy(),
            predicted=frame["predicted"].to_numpy(),
            values=[frame[f"value {index}"].to_numpy() for index in values],
            segments=[
                Factor.of(frame[f"segment {index}"]) for index in range(len(settings.segments))
            ],
            ids=frame["id"],
            line=frame["line"].to_numpy(),
            label=Factor.of(frame["label"]),
        )


def _frame_of(events: Events) -> pl.DataFrame:
    is_label = (events.predicted == ABSENT).any()
    columns = {
        "model": Factor.constant(events.model, len(events)).to_series(),
        "line": events.line,
        "time": events.time,
        "truth": events.truth.astype(np.int16),
        "predicted": events.predicted.astype(np.int16),
        "id": events.ids,
        "label": (events.label if is_label else Factor.constant("", len(events))).to_series(),
    }
    columns |= {f"value {index}": column for index, column in enumerate(events.values)}
    columns |= {f"segment {index}": each.to_series() for index, each in enumerate(events.segments)}
    return pl.DataFrame(columns)


def _with_times_filled(table: pl.LazyFrame) -> pl.LazyFrame:
    """A half with no time takes its other half's; any other row takes that of the row before."""
    time = pl.when(pl.col("time") != NO_TIME).then("time")
    is_half = (pl.col("truth") == ABSENT) | (pl.col("predicted") == ABSENT)
    predicted_at = pl.when(pl.col("truth") == ABSENT).then(time).min()
    of_partner = pl.coalesce(
        pl.when(pl.col("model") != ANY_MODEL).then(predicted_at.over("model", "id")),
        predicted_at.over("id"),
        pl.when(is_half).then(time).min().over("id"),
    )
    filled = pl.coalesce(time, pl.when(is_half).then(of_partner))
    return table.with_columns(time=filled.forward_fill().backward_fill())
