"""Declares what workers write to GROUP-by-id, and what they keep for each of its partitions.

A released record never changes: add a version. Version 1 has no `version` field. Its state
still opens, but its batches, which are lists, are refused.
"""

from typing import Self

import msgspec
from msgspec import msgpack

from monitor.errors import MonitorError
from monitor.events.records import Record

_VERSION = 2

# By input topic and partition: the last offset, and the newest timestamp.
_LastSeen = dict[str, dict[int, tuple[int, int]]]


class _AnyVersion(msgspec.Struct):
    """Reads only the version of a record."""

    version: int = 1


class _Versioned(Record, tag_field="version", tag=_VERSION):
    """Its fields have no defaults, so a missing one is an error, as an unknown one is."""

    def encode(self) -> bytes:
        return msgpack.encode(self)

    @classmethod
    def decode(cls, data: bytes, name: str) -> Self:
        """`name` says in an error what could not be read."""
        try:
            found = msgpack.decode(data, type=_AnyVersion | list[msgspec.Raw])
            if (version := getattr(found, "version", 1)) > _VERSION:
                problem = f"is of version {version}, which this worker cannot read; upgrade it"
                raise MonitorError(f"{name} {problem}")
            return cls._of_version_1(data, name) if version == 1 else msgpack.decode(data, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise MonitorError(f"{name} is not as a worker writes it: {error}") from None

    @classmethod
    def _of_version_1(cls, data: bytes, name: str) -> Self:
        raise NotImplementedError


class InputMessage(Record, array_like=True, gc=False):
    """Holds a message, with its partition and offset in the topic that it was first sent to."""

    partition: int
    offset: int
    timestamp: int
    value: bytes | None


class MessageBatch(_Versioned):
    """Holds messages of one topic. An empty one only moves a partition's clock and watermark."""

    now: int
    # All that the input topics held at this time comes earlier in the partition than this batch.
    watermark: int
    topic: str
    messages: list[InputMessage]

    @classmethod
    def _of_version_1(cls, data: bytes, name: str) -> Self:
        msgpack.decode(data, type=tuple[int, str, list[InputMessage]])  # or it is junk
        raise MonitorError(
            f"{name} is of version 1, which is no longer read; run the previous release of "
            "the workers until they have caught up, then upgrade"
        )


class _PartitionStateV1(Record):
    """This is a partition's state as a worker of version 1 stored it."""

    swept: int
    now: int
    offset: int
    marks: _LastSeen
    pending: dict[str, dict[str, int]]


class PartitionState(_Versioned):
    """Holds a partition's clock, how far it has read, and how many of its ids wait."""

    next_second: int  # no earlier second has a deadline
    now: int
    watermark: int  # no wait ends later
    offset: int  # of the last batch
    last_seen: _LastSeen
    pending: dict[str, dict[str, int]]  # by every model seen, and by "prediction" or "label"

    @classmethod
    def _of_version_1(cls, data: bytes, name: str) -> Self:
        old = msgpack.decode(data, type=_PartitionStateV1)
        return cls(old.swept, old.now, old.now, old.offset, old.marks, old.pending)
