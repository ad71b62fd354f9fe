"""Summaries to the rows of the history table, and back."""

import sys
import zlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.contents import WindowSchema
from monitor.counts.named import NamedPart, merged_by_name
from monitor.counts.segments import OVERFLOW
from monitor.counts.summaries.columns import columns_of, summary_of
from monitor.counts.summaries.confusion import CONFUSION
from monitor.events.records import Record
from monitor.store import codec

MOST_SEGMENTS = 30_000  # in one row, or in one range

_FEWER_BINS = 32  # a segment has so many times fewer than in a window, down to 64


class HistoryRow(Record):
    """The summaries of one period."""

    segments: list[str]
    summaries: dict[str, memoryview]  # by name: the columns as MessagePack, compressed by zlib


def series_of(model: str, settings: ModelSettings, kind: str, field: str | None) -> str:
    return msgspec.json.encode([model, list(settings.reported_classes), kind, field]).decode()


def names_in(parts: Sequence[NamedPart], schema: WindowSchema) -> list[str]:
    """Names the segments that hold something."""
    names: dict[str, None] = {}
    for part in parts:
        used = np.unique(part.summary(CONFUSION.name).keys // schema.classes**2)
        names |= dict.fromkeys(part.segments[segment] for segment in used.tolist())
    return list(names)


def numbered(names: list[str]) -> dict[str, int]:
    """Gives each segment an id. Past the limit, the rest share one."""
    ids = {name: id_ for id_, name in enumerate(names[:MOST_SEGMENTS])}
    return ids | dict.fromkeys(names[MOST_SEGMENTS:], ids.get(OVERFLOW, MOST_SEGMENTS))


def shown(ids: dict[str, int]) -> list[str]:
    names = list(ids)[:MOST_SEGMENTS]
    return names + [OVERFLOW] * (max(ids.values(), default=0) == MOST_SEGMENTS)


def encode(parts: Sequence[NamedPart], schema: WindowSchema) -> tuple[bytes, bytes]:
    """Encodes the sum of the parts twice: its confusion counts alone, and all of it."""
    ids = numbered([""] if schema.is_whole_model else names_in(parts, schema))
    segments = 1 if schema.is_whole_model else max(len(ids), 1) * _FEWER_BINS
    total = merged_by_name(schema, parts, lambda name: ids.get(name, -1), segments)
    summaries = {
        name: memoryview(zlib.compress(codec.encode(columns_of(total.summary(name))), 1))
        for name in schema.summarizers
    }
    counts = {CONFUSION.name: summaries[CONFUSION.name]}
    short, whole = (msgspec.msgpack.encode(HistoryRow(shown(ids), s)) for s in (counts, summaries))
    return short, whole


def decode(data: bytes, schema: WindowSchema) -> NamedPart:
    row = msgspec.msgpack.decode(data, type=HistoryRow)
    row.segments = list(map(sys.intern, row.segments))  # a read holds them for many periods

    def summary(name: str) -> Any:
        if name not in row.summaries:
            return None
        return schema.adapted_summary(
            name, summary_of(codec.decode(zlib.decompress(row.summaries[name])))
        )

    return NamedPart(row.segments, summary)
