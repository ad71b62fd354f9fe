"""Encodes the entries of each id as a value in a worker's state, and decodes them as columns."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from monitor.events.columns.blobs import Blobs
from monitor.events.columns.factor import Factor
from monitor.join.runs.encoding import Column, Rows
from monitor.store.migrations.format_1_join import as_columns, decode_entries

# A value is this byte and a list: the fields below in their order, for one entry after another.
# One of version 1 has no such byte.
_VERSION = b"\x02"
_FIELDS = {
    "until": int,
    "model": str,
    "layout": str,
    "label_layout": str,
    "counted_class": int,
    "predicted": int,
    "counted_at": int,
    "labeled_at": int,
    "predicted_at": int,
    "prediction_counted_at": int,
    "label": bytes,
    "label_values": bytes,
    "segments": bytes,
    "values": bytes,
    "token": int,
}

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode


def encode_by_id(ids: list[bytes], rows: Rows) -> dict[bytes, bytes]:
    entries: Iterator[Any] = zip(*(as_list(rows[name]) for name in _FIELDS), strict=True)
    if len({*ids}) < len(ids):
        by_id: dict[bytes, tuple[Any, ...]] = {}
        for id_, entry in zip(ids, entries, strict=True):
            by_id[id_] = by_id.get(id_, ()) + entry
        ids, entries = [*by_id], iter(by_id.values())
    return dict(zip(ids, map(_VERSION.__add__, map(_encode, entries)), strict=True))


def decode_by_id(values: dict[bytes, bytes]) -> list[Rows]:
    current = {id_: _decode(value[1:]) for id_, value in values.items() if value[:1] == _VERSION}
    first_version = [
        (id_.decode(), entry)
        for id_, value in values.items()
        if id_ not in current
        for entry in decode_entries(value)
    ]
    parts = [as_columns(first_version)] if first_version else []
    if current:
        fields, width = [*chain.from_iterable(current.values())], len(_FIELDS)
        entries = np.array([*map(len, current.values())]) // width
        rows = {"id": Blobs.of([*current])[np.arange(len(current)).repeat(entries)]}
        for at, (name, kind) in enumerate(_FIELDS.items()):
            rows[name] = _column(kind, fields[at::width])
        parts.append(rows)
    return parts


def as_list(column: Column) -> list[Any]:
    if isinstance(column, Blobs):
        if len(column) and column.lengths.min() == (length := column.lengths.max()):
            return (
                [*column.packed().data.view(f"V{length}").tolist()]
                if length
                else [b""] * len(column)
            )
        data, ends = column.data.tobytes(), column.starts + column.lengths
        return [data[a:b] for a, b in zip(column.starts.tolist(), ends.tolist(), strict=True)]
    return column.to_list() if isinstance(column, Factor) else list(column.tolist())


def _column(kind: type, values: list[Any]) -> Any:
    if kind is int:
        return np.fromiter(values, np.int64, len(values))
    if kind is bytes:
        return Blobs.of(values)
    codes = {name: code for code, name in enumerate(dict.fromkeys(values))}
    return Factor(np.fromiter(map(codes.__getitem__, values), np.int32, len(values)), [*codes])
