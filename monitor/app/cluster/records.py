"""What workers write to GROUP-by-id and keep for each of its partitions, field by field.

A released record never changes: add a version. Version 1 has no `version` field. Later versions
have a shape that a worker of version 1 fails on, so that it cannot misread one.
"""

from typing import TypeVar

import msgspec

from monitor.errors import MonitorError

_VERSION = 2

# By topic and partition: the last offset, and the newest timestamp.
_LastSeen = dict[str, dict[int, tuple[int, int]]]


class _StrictRecord(msgspec.Struct, forbid_unknown_fields=True):
    """Fields have no defaults, so a missing one is an error, as an unknown one is."""


class InputMessage(_StrictRecord, array_like=True, gc=False):
    """A message, with its partition and offset in the topic that it was first sent to."""

    partition: int
    offset: int
    timestamp: int
    value: bytes | None


class BatchV1(_StrictRecord, array_like=True):
    now: int
    topic: str
    messages: list[InputMessage]


class BatchV2(_StrictRecord, tag_field="version", tag=2):
    now: int
    watermark: int | None
    topic: str
    messages: list[InputMessage]


class PartitionStateV1(_StrictRecord):
    swept: int
    now: int
    offset: int
    marks: _LastSeen
    pending: dict[str, dict[str, int]]


class PartitionStateV2(_StrictRecord, tag_field="version", tag=2):
    now: int
    watermark: int
    offset: int
    next_second: int
    last_seen: _LastSeen
    pending: dict[str, dict[str, int]]


class _Versioned(msgspec.Struct):
    version: int = 1


_Old = TypeVar("_Old")
_New = TypeVar("_New")
_decode_version = msgspec.msgpack.Decoder(_Versioned | list[msgspec.Raw]).decode


def decode_batch(data: bytes, name: str) -> BatchV2:
    """`name` says in an error what could not be read."""
    record = _decode(data, name, BatchV1, BatchV2)
    if isinstance(record, BatchV2):
        return record
    return BatchV2(now=record.now, watermark=None, topic=record.topic, messages=record.messages)


def decode_partition_state(data: bytes, name: str) -> PartitionStateV2:
    record = _decode(data, name, PartitionStateV1, PartitionStateV2)
    if isinstance(record, PartitionStateV2):
        return record
    return PartitionStateV2(
        now=record.now,
        watermark=record.now,
        offset=record.offset,
        next_second=record.swept,
        last_seen=record.marks,
        pending=record.pending,
    )


def _decode(data: bytes, name: str, first: type[_Old], second: type[_New]) -> _Old | _New:
    try:
        found = _decode_version(data)
        version = found.version if isinstance(found, _Versioned) else 1
        if version > _VERSION:
            raise MonitorError(
                f"{name} is of version {version}, which this worker cannot read; upgrade it"
            )
        if version == 1:
            return msgspec.msgpack.decode(data, type=first)
        return msgspec.msgpack.decode(data, type=second)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise MonitorError(f"{name} is not as a worker writes it: {error}") from None
