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
from monitor.store.migrations.format_2_join import ADDED_COLUMNS, with_added_columns

# A value is this byte and a list: the fields below in their order, for one entry after another.
# One of version 2 lacks the fields after `token`, and one of version 1 has no such byte.
_VERSION, _VERSION_2 = b"\x03", b"\x02"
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
} | {name: type(value) for name, value in ADDED_COLUMNS.items()}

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
    by_version: dict[bytes, dict[bytes, bytes]] = {_VERSION: {}, _VERSION_2: {}}
    first_version = []
    for id_, value in values.items():
        if (known := by_version.get(value[:1])) is not None:
            known[id_] = value[1:]
        else:
            first_version += [(id_.decode(), entry) for entry in decode_entries(value)]
    parts = [as_columns(first_version)] if first_version else []
    for version, encoded in by_version.items():
        if lists := list(map(_decode, encoded.values())):
            names = [name for name in _FIELDS if version == _VERSION or name not in ADDED_COLUMNS]
            fields, entries = [*chain(*lists)], np.array([*map(len, lists)]) // len(names)
            rows = {"id": Blobs.of([*encoded])[np.arange(len(lists)).repeat(entries)]}
            for at, name in enumerate(names):
                rows[name] = _column(_FIELDS[name], fields[at :: len(names)])
            parts.append(with_added_columns(rows))
    return parts


def as_list(column: Column) -> list[Any]:
    return list(column.tolist()) if isinstance(column, np.ndarray) else column.to_list()


def _column(kind: type, values: list[Any]) -> Any:
    if kind is int:
        return np.fromiter(values, np.int64, len(values))
    if kind is bytes:
        return Blobs.of(values)
    codes = {name: code for code, name in enumerate(dict.fromkeys(values))}
    return Factor(np.fromiter(map(codes.__getitem__, values), np.int32, len(values)), [*codes])
