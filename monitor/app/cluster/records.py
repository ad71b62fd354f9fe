"""What workers write to GROUP-by-id and keep for each of its partitions, field by field.

A released record never changes: add a version. Version 1 has no `version` field. Its state
still opens, but its batches, which are lists, are refused.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from monitor.errors import MonitorError

_VERSION = 2

# By topic and partition: the last offset, and the newest timestamp.
_LastSeen = dict[str, dict[int, tuple[int, int]]]


class _StrictRecord(msgspec.Struct, forbid_unknown_fields=True):
    """Fields have no defaults, so a missing one is an error, as an unknown one is."""


class InputMessage(_StrictRecord, array_like=True, gc=False):
    """Holds a message, with its partition and offset in the topic that it was first sent to."""

    partition: int
    offset: int
    timestamp: int
    value: bytes | None


class BatchV2(_StrictRecord, tag_field="version", tag=2):
    """This is a message of GROUP-by-id. `MessageBatch` explains its fields."""

    now: int
    watermark: int
    topic: str
    messages: list[InputMessage]


class PartitionStateV1(_StrictRecord):
    """This is a partition's state as a worker of version 1 stored it."""

    swept: int
    now: int
    offset: int
    marks: _LastSeen
    pending: dict[str, dict[str, int]]


class PartitionStateV2(_StrictRecord, tag_field="version", tag=2):
    """This is a partition's stored state. `PartitionState` explains its fields."""

    now: int
    watermark: int
    offset: int
    next_second: int
    last_seen: _LastSeen
    pending: dict[str, dict[str, int]]


class _Versioned(msgspec.Struct):
    """Reads only the version of a record."""

    version: int = 1


_decode_version = msgspec.msgpack.Decoder(_Versioned | list[msgspec.Raw]).decode


def decode_batch(data: bytes, name: str) -> BatchV2:
    """`name` says in an error what could not be read."""
    with _decode_errors_explained(name):
        if _version_of(data, name) == 1:
            msgspec.msgpack.decode(data, type=tuple[int, str, list[InputMessage]])  # or it is junk
            raise MonitorError(
                f"{name} is of version 1, which is no longer read; run the previous release of "
                "the workers until they have caught up, then upgrade"
            )
        return msgspec.msgpack.decode(data, type=BatchV2)


def decode_partition_state(data: bytes, name: str) -> PartitionStateV2:
    with _decode_errors_explained(name):
        if _version_of(data, name) == _VERSION:
            return msgspec.msgpack.decode(data, type=PartitionStateV2)
        record = msgspec.msgpack.decode(data, type=PartitionStateV1)
    return PartitionStateV2(
        now=record.now,
        watermark=record.now,
        offset=record.offset,
        next_second=record.swept,
        last_seen=record.marks,
        pending=record.pending,
    )


def _version_of(data: bytes, name: str) -> int:
    found = _decode_version(data)
    version = found.version if isinstance(found, _Versioned) else 1
    if version > _VERSION:
        raise MonitorError(
            f"{name} is of version {version}, which this worker cannot read; upgrade it"
        )
    return version


@contextmanager
def _decode_errors_explained(name: str) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise MonitorError(f"{name} is not as a worker writes it: {error}") from None
