"""Routes each input message to the partition of the join that keeps its id."""

import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from monitor.app.cluster.records import InputMessage, MessageBatch
from monitor.events.batch import JOINED, RETRACTS, Batch
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.sources.kafka.messages import decode_messages
from monitor.stats.arrays import Ints, rows_by_value

_BATCH_BYTES = 2 << 20  # exceeded by one message at most


def split_by_id(
    batch: MessageBatch, mapping: FieldMapping, partitions: int
) -> Iterator[tuple[int, MessageBatch]]:
    """Yields batches with their partitions. A replayed message goes to the same partition."""
    messages = batch.messages
    sizes = np.array([len(message.value or b"") + 32 for message in messages])
    for partition, rows in rows_by_value(_hashes(messages, mapping) % partitions):
        bytes_before = np.cumsum(sizes[rows]) - sizes[rows]
        for _, some in rows_by_value(bytes_before // _BATCH_BYTES):
            routed = [messages[row] for row in rows[some].tolist()]
            yield partition, MessageBatch(batch.now, batch.watermark, batch.topic, routed)


def _hashes(messages: list[InputMessage], mapping: FieldMapping) -> Ints:
    """Hash the id of each message that needs the join. Any other may go anywhere."""
    hashes = np.array([message.partition + message.offset // 1000 for message in messages])
    values = [message.value for message in messages]
    batch = decode_messages(values, replace(mapping, reads_time=False), InferredFormat())
    limit_to_one_id(batch)
    for events in batch.events:
        rows = np.flatnonzero(events.to_join)
        ids = events.ids[rows].to_list()
        hashes[events.line[rows]] = list(map(zlib.crc32, map(str.encode, ids)))
    return hashes


def limit_to_one_id(batch: Batch) -> None:
    """A message goes to one partition of the join, so it can take only one id there.

    Where it has several, its labeled events count without the join. Several others are rejected.
    """
    if len(shared := _lines_with_several_ids(batch)):
        for at, events in enumerate(batch.events):
            is_direct = events.whole & (events.flags & RETRACTS == 0) & np.isin(events.line, shared)
            batch.events[at] = replace(events, flags=events.flags & ~(is_direct * np.int8(JOINED)))
        shared = _lines_with_several_ids(batch)
    problem = "workers join one id to a message, and this has several; read it without `workers`"
    for at, events in enumerate(batch.events if len(shared) else ()):
        bad = events.to_join & np.isin(events.line, shared)
        batch.rejections.add_rows(events.line, np.flatnonzero(bad), "bad_id", problem)
        batch.events[at] = events.where(~bad)
    batch.events = list(filter(len, batch.events))


def _lines_with_several_ids(batch: Batch) -> Ints:
    parts = [
        pl.DataFrame({"line": e.line.astype(int), "id": e.ids}).filter(e.to_join)
        for e in batch.events
    ]
    if not parts or not (rows := pl.concat(parts))["line"].is_duplicated().any():
        return np.empty(0, int)
    lines = rows.unique()["line"]
    return lines.filter(lines.is_duplicated()).to_numpy()
