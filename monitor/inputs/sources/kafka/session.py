"""Reads Kafka over one connection, from the offsets that are stored with the counts.

One process needs every partition, so it joins no group. Offsets are committed under the group's
name once they are stored: for tools that watch lag, and as the start of a monitor with no state.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import filterfalse
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from monitor.config.schema import Kafka
from monitor.inputs.sources.base import Deliver, Delivery
from monitor.inputs.sources.kafka.health import KafkaHealth
from monitor.inputs.sources.kafka.messages import partition_name
from monitor.inputs.sources.kafka.offsets import (
    REQUEST_TIMEOUT,
    EndOffsets,
    OffsetClient,
    Offsets,
    PartitionId,
    committed_offsets,
    is_end_of_partition,
    topic_partitions,
)
from monitor.inputs.sources.kafka.watermark import TopicsWatermark

log = logging.getLogger(__name__)

_FEWEST_MESSAGES, _MOST_MESSAGES, _BATCH_BYTES = 100, 50_000, 16 << 20
_POLL_TIMEOUT = 0.2  # this and the next are seconds
_REFRESH_EVERY = 1

Unpack = Callable[[list[Message]], Delivery]


class Session:
    """Reads over one connection. It moves `positions` on, from which the next one starts."""

    def __init__(
        self,
        kafka: Kafka,
        consumer: Consumer,
        health: KafkaHealth,
        watermark: TopicsWatermark,
        deliver: Deliver,
        positions: dict[str, Any],
    ) -> None:
        self._kafka, self._consumer, self._health = kafka, consumer, health
        self._watermark, self._deliver, self._positions = watermark, deliver, positions
        self._cluster_id = ""
        self._must_reconnect = False
        self._batch_size = _FEWEST_MESSAGES
        self._next: Offsets = {}
        self._fetched: Offsets = {}  # as `_next`, once a fetch has shown that the offset is valid
        self._fetch_errors: dict[PartitionId, str] = {}
        self._unstored: deque[tuple[Future[Any], Offsets]] = deque()

    def read(self, client: OffsetClient, unpack: Unpack, stop: threading.Event) -> None:
        # Asked on another thread, so that a leader that is down holds up no other partition.
        with ThreadPoolExecutor(1) as background:
            request, asked_at = None, float("-inf")
            while not (stop.is_set() or self._must_reconnect):
                if request is None and time.monotonic() >= asked_at + _REFRESH_EVERY:
                    asked_at = time.monotonic()
                    request = background.submit(client.end_offsets, self._kafka.topics)
                if request and not self._next:
                    wait([request], _POLL_TIMEOUT)
                if request and request.done():
                    self._refresh(request.result(), asked_at)
                    request = None
                self._poll(unpack)
                self._watermark.advance(self._fetched)
                self._commit_stored()
                self._measure_lag()
        wait([future for future, _ in self._unstored], REQUEST_TIMEOUT)
        self._commit_stored()

    def _refresh(self, ends: EndOffsets, asked_at: float) -> None:
        """Assign the partitions that are new, and note which topics can be read."""
        self._cluster_id = ends.cluster_id
        self._assign({place: end for place, end in ends.offsets.items() if place not in self._next})
        for partition, reason in self._fetch_errors.items():
            if self._fetched.get(partition, -1) < ends.offsets.get(partition, -1):
                del ends.offsets[partition]
                ends.problems[partition[0]] = reason
        for topic in self._kafka.topics:
            if topic in ends.problems:
                self._health.down(topic, ends.problems[topic])
            else:
                self._health.up(topic)
        self._watermark.note(ends, asked_at)

    def _assign(self, ends: Offsets) -> None:
        offsets = {place: self._positions.get(self._key(*place), -1) for place in ends}
        offsets |= committed_offsets(self._consumer, [p for p in offsets if offsets[p] < 0])
        for place in [place for place, offset in offsets.items() if offset < 0]:
            offsets[place] = ends[place] if self._kafka.starts_at_end else self._range(place)[0]
        if offsets:
            self._deliver_to(offsets, None)
            self._consumer.incremental_assign(topic_partitions(offsets))

    def _poll(self, unpack: Unpack) -> None:
        messages = self._consumer.consume(self._batch_size, _POLL_TIMEOUT)
        if events := list(filter(Message.error, messages)):
            messages = list(filterfalse(Message.error, messages))
        if messages:
            fitting = _BATCH_BYTES * len(messages) // (sum(map(len, messages)) + 1)
            self._batch_size = min(max(fitting, _FEWEST_MESSAGES), _MOST_MESSAGES)
        fetched = _next_offsets(messages, list(filter(is_end_of_partition, events)))
        moved = {place: offset for place, offset in fetched.items() if offset > self._next[place]}
        self._deliver_to(moved, unpack(messages) if messages else None)
        if messages:
            self._health.has_read()
        self._fetched |= fetched
        for partition in fetched:
            self._fetch_errors.pop(partition, None)
        for event in filterfalse(is_end_of_partition, events):
            self._handle_error((event.topic(), event.partition()), event.error())

    def _handle_error(self, partition: PartitionId, error: KafkaError) -> None:
        if partition not in self._next or error.fatal():
            raise KafkaException(error)
        if error.code() != KafkaError._AUTO_OFFSET_RESET:
            self._fetch_errors[partition] = error.str()
            self._health.down(partition[0], error.str())
            return
        offset, (first, end) = self._next[partition], self._range(partition)
        if offset < first:
            self._health.lost(*partition, first - offset)
        elif offset > end:
            name = partition_name(*partition)
            log.warning("%s ends before the stored offset: reading it as a new topic", name)
        self._deliver_to({partition: offset if first <= offset <= end else first}, None)
        self._fetched.pop(partition, None)
        self._must_reconnect = True  # the client has stopped fetching the partition

    def _deliver_to(self, offsets: Offsets, delivery: Delivery | None) -> None:
        if offsets or delivery:
            moved = {self._key(*partition): offset for partition, offset in offsets.items()}
            stored = self._deliver(replace(delivery or Delivery(), positions=moved))
            self._unstored.append((stored, offsets))
            self._next |= offsets
            self._positions |= moved

    def _commit_stored(self) -> None:
        offsets: Offsets = {}
        while self._unstored and self._unstored[0][0].done():
            stored, moved = self._unstored.popleft()
            offsets |= {} if stored.exception() else moved
        if offsets:
            self._consumer.commit(offsets=topic_partitions(offsets), asynchronous=True)

    def _measure_lag(self) -> None:
        for partition, offset in self._next.items():
            _, end = self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)
            if end >= 0:
                self._health.lag(*partition, max(end - offset, 0))

    def _range(self, partition: PartitionId) -> tuple[int, int]:
        """The first offset and the end offset."""
        found = self._consumer.get_watermark_offsets(TopicPartition(*partition), REQUEST_TIMEOUT)
        return int(found[0]), int(found[1])

    def _key(self, topic: str, partition: int) -> str:
        """Offsets mean nothing in another cluster, whatever its address."""
        return f"kafka:{self._cluster_id}:{topic}:{partition}"


def _next_offsets(messages: list[Message], ends: list[Message]) -> Offsets:
    """Gives each partition's next offset. The client's `position` also counts errors and ends."""
    partitions = zip(map(Message.topic, messages), map(Message.partition, messages), strict=True)
    last = dict(zip(partitions, messages, strict=True))
    offsets = {partition: message.offset() + 1 for partition, message in last.items()}
    for end in ends:
        partition = end.topic(), end.partition()
        offsets[partition] = max(end.offset(), offsets.get(partition, 0))
    return offsets
