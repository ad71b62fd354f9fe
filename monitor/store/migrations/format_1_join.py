"""The join's entries one by one, as format 1 and its workers kept them, and the same as columns.

They are stored as arrays: the order of the fields is the format, and their names are not.
Format 1 lacks the fields that have a default, so its entries are read as they are.
"""

import struct
from collections.abc import Iterable
from functools import cache
from typing import Any

import msgspec
import numpy as np
import polars as pl

from monitor.events.columns.blobs import Blobs
from monitor.events.columns.factor import Factor
from monitor.events.records import Record
from monitor.join.layout import Layout, encode_names
from monitor.store.migrations.format_2_join import with_added_columns
from monitor.times import NO_TIME


class Prediction(Record, array_like=True, gc=False, tag=0):
    time: int
    predicted: int
    classes: int  # `classes_checksum` of the settings under which `predicted` has its meaning
    scores: list[float]
    numbers: dict[str, float]  # features, weights and costs
    segments: dict[str, str]
    counted_at: int = NO_TIME - 1  # before any window began


class Label(Record, array_like=True, gc=False, tag=1):
    time: int
    text: str
    numbers: dict[str, float] | None = None


class JoinEntry(Record, array_like=True, gc=False):
    """One model's part of an id. A label that names no model has an entry of its own."""

    model: str
    until: int
    prediction: Prediction | None
    label: Label | None
    counted_at: int | None
    counted_class: int
    token: int


decode_entries = msgspec.msgpack.Decoder(list[JoinEntry]).decode

_NO_PREDICTION, _NO_LABEL = Prediction(0, -1, 0, [], {}, {}, 0), Label(NO_TIME, "")


def as_columns(found: list[tuple[str, JoinEntry]]) -> dict[str, Any]:
    """Takes pairs of an id and one of its entries."""
    entries = [entry for _, entry in found]
    predictions = [entry.prediction or _NO_PREDICTION for entry in entries]
    labels = [entry.label or _NO_LABEL for entry in entries]
    layout = cache(lambda *fields: Layout(*fields).encode())
    names = cache(lambda *texts: encode_names(texts))

    def integers(values: Iterable[int]) -> Any:
        return np.fromiter(values, np.int64, len(found))

    def texts(values: Iterable[str]) -> Factor:
        return Factor.of(pl.Series(list(values), dtype=pl.String))

    def doubles(*values: float) -> bytes:
        return struct.pack(f"<{len(values)}d", *values)

    columns = {
        "id": Blobs.of([id_.encode() for id_, _ in found]),
        "model": texts(entry.model for entry in entries),
        "until": integers(entry.until for entry in entries),
        "counted_at": integers(NO_TIME if e.counted_at is None else e.counted_at for e in entries),
        "counted_class": integers(entry.counted_class for entry in entries),
        "token": integers(entry.token for entry in entries),
        "predicted": integers(p.predicted for p in predictions),
        "predicted_at": integers(p.time for p in predictions),
        "prediction_counted_at": integers(p.counted_at for p in predictions),
        "layout": texts(
            layout(p.classes, len(p.scores), (*p.numbers,), (*p.segments,)) for p in predictions
        ),
        "values": Blobs.of([doubles(*p.scores, *p.numbers.values()) for p in predictions]),
        "segments": Blobs.of([names(*p.segments.values()).encode() for p in predictions]),
        "labeled_at": integers(label.time for label in labels),
        "label": Blobs.of([label.text.encode() for label in labels]),
        "label_layout": texts(names(*label.numbers or ()) for label in labels),
        "label_values": Blobs.of([doubles(*(label.numbers or {}).values()) for label in labels]),
    }
    return with_added_columns(columns)
