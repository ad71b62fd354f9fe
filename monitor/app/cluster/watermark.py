"""The time through which the workers' group has routed every input partition.

A worker commits an input offset only after the batches with its messages were acknowledged. So
once the group's offsets reach the end offsets of some time, all that the input topics held at that
time is in GROUP-by-id, ahead of whatever is sent next.
"""

import logging
import threading
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException

from monitor.config.schema import Kafka
from monitor.inputs.sources.kafka.offsets import (
    REQUEST_TIMEOUT,
    OffsetClient,
    Offsets,
    PartitionId,
    committed_offsets,
    consumer_settings,
    is_end_of_partition,
    topic_partitions,
)
from monitor.times import wall_clock

log = logging.getLogger(__name__)

_CHECK_EVERY = 1  # second


class GroupWatermark:
    """Moves `time` on whenever the group's offsets reach the topics' earlier ends."""

    def __init__(self, kafka: Kafka, topics: list[str]) -> None:
        self.time = 0
        self._topics = topics
        settings = consumer_settings(kafka) | {
            "auto.offset.reset": "earliest",  # as the workers do
            "fetch.wait.max.ms": 10,  # only what is already there matters
            "queued.min.messages": 1,
        }
        self._client = OffsetClient(settings)
        self._consumer = Consumer(settings)  # never subscribes, so it is no member of the group
        self._asked_at = 0
        self._ends: Offsets = {}  # at `_asked_at`, of the partitions that have yet to reach them
        self._committed: Offsets = {}  # at the last check
        self._unrouted: Offsets = {}  # committed offsets that a message is known to follow
        self._is_blocked = False

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(_CHECK_EVERY):
            try:
                self.check()
            except KafkaException as error:
                self._warn(error.args[0].str())

    def check(self) -> None:
        """Move `time` if the group has reached the end offsets that were noted, or note some."""
        self._consumer.poll(0)  # serves the callback for logs
        if not self._ends and not self._note_ends():
            return
        committed = committed_offsets(self._consumer, list(self._ends))
        # A commit names the offset after a message, so it stops short of transaction markers and
        # compacted offsets at the end. In a recreated topic, it may lie beyond the end. So
        # where it has not moved since the last check, a fetch tells whether a message follows.
        idle = {
            partition: offset
            for partition, offset in committed.items()
            if self._ends[partition] != offset == self._committed.get(partition, offset)
        }
        routed = {p for p in committed.keys() - idle.keys() if committed[p] >= self._ends[p]}
        routed |= self._exhausted({p: at for p, at in idle.items() if self._unrouted.get(p) != at})
        self._committed |= committed
        self._ends = {p: end for p, end in self._ends.items() if p not in routed}
        if not self._ends:
            self.time, self._is_blocked = self._asked_at, False

    def close(self) -> None:
        self._consumer.close()

    def _note_ends(self) -> bool:
        asked_at, found = wall_clock(), self._client.end_offsets(self._topics)
        for topic, problem in found.problems.items():
            self._warn(f"{topic}: {problem}")
        if not found.problems:
            self._asked_at, self._unrouted = asked_at, {}
            self._ends = {partition: end for partition, end in found.offsets.items() if end}
        return not found.problems

    def _exhausted(self, committed: Offsets) -> set[PartitionId]:
        """The partitions with no message between these offsets and their noted ends."""
        if not committed:
            return set()
        unanswered = {p: at if at >= 0 else OFFSET_BEGINNING for p, at in committed.items()}
        exhausted, deadline = set(), time.monotonic() + REQUEST_TIMEOUT
        self._consumer.assign(topic_partitions(unanswered))
        try:
            while unanswered and (left := deadline - time.monotonic()) > 0:
                if (event := self._consumer.poll(left)) is None:
                    break
                if event.error() and not is_end_of_partition(event):
                    raise KafkaException(event.error())
                partition = event.topic(), event.partition()
                if unanswered.pop(partition, None) is None:
                    continue
                self._consumer.incremental_unassign(topic_partitions({partition: 0}))
                if is_end_of_partition(event) or event.offset() >= self._ends[partition]:
                    exhausted.add(partition)
                else:
                    self._unrouted[partition] = committed[partition]
        finally:
            self._consumer.unassign()
        return exhausted

    def _warn(self, problem: str) -> None:
        if not self._is_blocked:
            self._is_blocked = True
            log.warning("no wait ends until the topics' offsets can be read again: %s", problem)
