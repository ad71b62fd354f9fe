"""All that a partition of the join keeps beside its ids and their deadlines."""

from dataclasses import dataclass, field
from typing import Self

import msgspec

from monitor.app.cluster.batches import MessageBatch
from monitor.app.cluster.records import InputMessage, PartitionStateV2, decode_partition_state


@dataclass
class PartitionState:
    """Holds a partition's clock, how far it has read, and how many of its ids wait."""

    next_second: int  # no earlier second has a deadline
    now: int = 0
    watermark: int = 0  # no wait ends later
    offset: int = -1  # of the last batch
    # By input topic and partition: the last offset, and the newest timestamp.
    last_seen: dict[str, dict[int, tuple[int, int]]] = field(default_factory=dict)
    # By model, for every one that has been seen, and by "prediction" or "label".
    pending: dict[str, dict[str, int]] = field(default_factory=dict)

    def advance(self, batch: MessageBatch, offset: int) -> None:
        """Each batch gets a time of its own, by which `serve` knows its result."""
        self.offset, self.now = offset, max(batch.now, self.now + 1)
        self.watermark = max(self.watermark, batch.watermark)

    def take_unseen(self, batch: MessageBatch) -> list[InputMessage]:
        """An old offset with a newer timestamp than any before is of a recreated topic."""
        unseen = []
        for message in batch.messages:
            last_seen = self.last_seen.setdefault(batch.topic, {})
            offset, newest = last_seen.get(message.partition, (-1, message.timestamp))
            if message.offset > offset or message.timestamp > newest:
                last_seen[message.partition] = message.offset, max(message.timestamp, newest)
                unseen.append(message)
        return unseen

    def encode(self) -> bytes:
        record = PartitionStateV2(
            now=self.now,
            watermark=self.watermark,
            offset=self.offset,
            next_second=self.next_second,
            last_seen=self.last_seen,
            pending=self.pending,
        )
        return msgspec.msgpack.encode(record)

    @classmethod
    def decode(cls, data: bytes, name: str) -> Self:
        record = decode_partition_state(data, name)
        return cls(
            now=record.now,
            watermark=record.watermark,
            offset=record.offset,
            next_second=record.next_second,
            last_seen=record.last_seen,
            pending=record.pending,
        )
