"""Finds a worker's place again after Kafka has dropped the offsets of its idle group.

Quix Streams restores only the changes that lie before the committed offset, so without one it would
restore none. The changelog's last message says where the join had come to.
"""

import logging
from contextlib import closing
from typing import Any

import msgspec
from confluent_kafka import Consumer, KafkaException, TopicPartition
from quixstreams.state.metadata import CHANGELOG_PROCESSED_OFFSETS_MESSAGE_HEADER

from monitor.app.cluster.sinks import Stalled
from monitor.config.schema import Kafka
from monitor.inputs.sources.kafka.offsets import (
    REQUEST_TIMEOUT,
    committed_offsets,
    consumer_settings,
)

log = logging.getLogger(__name__)


def commit_lost_offsets(
    kafka: Kafka, by_id: str, changelog: str, member: Any, assigned: list[TopicPartition]
) -> None:
    """`member` is the group's consumer. Input that is read again is skipped by the state."""
    partitions = [(by_id, place.partition) for place in assigned if place.topic == by_id]
    lacking = [n for (_, n), offset in committed_offsets(member, partitions).items() if offset < 0]
    if not lacking:
        return
    with closing(Consumer(consumer_settings(kafka) | {"enable.partition.eof": False})) as reader:
        found = {n: _next_offset(reader, by_id, TopicPartition(changelog, n)) for n in lacking}
    if places := [TopicPartition(by_id, n, offset) for n, offset in found.items() if offset]:
        member.commit(offsets=places, asynchronous=False)
        log.warning(
            "group %s has no offsets for %s, as after `offsets.retention.minutes` without a "
            "worker; the join goes on from its changelog, and the topics are read from their start",
            kafka.group,
            by_id,
        )


def _next_offset(reader: Any, by_id: str, changelog: TopicPartition) -> int | None:
    """Gives the offset that follows the last saved change, or None if none is known to be whole."""

    def message_at(offset: int) -> tuple[int, int]:
        reader.assign([TopicPartition(changelog.topic, changelog.partition, offset)])
        if (message := reader.poll(REQUEST_TIMEOUT)) is None:
            raise Stalled(f"{changelog.topic} does not answer")
        if message.error():
            raise KafkaException(message.error())
        header = dict(message.headers())[CHANGELOG_PROCESSED_OFFSETS_MESSAGE_HEADER]
        return message.offset(), msgspec.json.decode(header)[by_id]

    low, high = reader.get_watermark_offsets(changelog, REQUEST_TIMEOUT)
    if low == high:
        return None
    _, processed = message_at(high - 1)
    if message_at(low) == (0, processed):
        return None
    kept, _ = reader.get_watermark_offsets(
        TopicPartition(by_id, changelog.partition), REQUEST_TIMEOUT
    )
    return max(processed + 1, int(kept))
