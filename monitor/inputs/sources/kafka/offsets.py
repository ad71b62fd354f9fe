"""Asks the leaders of some topics' partitions where those end."""

import logging
from dataclasses import dataclass
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from monitor.config.schema import Kafka

REQUEST_TIMEOUT = 5  # seconds

PartitionId = tuple[str, int]  # a topic, and the partition's number
Offsets = dict[PartitionId, int]  # of the next message


def consumer_settings(kafka: Kafka) -> dict[str, Any]:
    """For a consumer that is assigned its partitions, and joins no group."""
    logger = logging.getLogger("monitor.librdkafka")
    return kafka.source_settings | {"bootstrap.servers": kafka.brokers, "logger": logger}


@dataclass(frozen=True)
class EndOffsets:
    """Says where each partition ended when its leader was asked."""

    cluster_id: str
    offsets: Offsets  # of the partitions that answered
    problems: dict[str, str]  # why others did not, by topic


class OffsetClient:
    """Asks for end offsets on its own connections; on a consumer's, it would wait for a fetch."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._admin = AdminClient({"allow.auto.create.topics": False} | settings)
        level = settings.get("isolation.level", "read_committed")
        self._isolation_level = IsolationLevel[level.upper()]

    def end_offsets(self, topics: list[str]) -> EndOffsets:
        """Raises KafkaException if no broker answers."""
        self._admin.poll(0)  # serves the callbacks for logs and errors
        cluster_id, offsets, problems = "", {}, {}
        latest: dict[TopicPartition, OffsetSpec] = {}
        for topic in topics:
            metadata = self._admin.list_topics(topic, REQUEST_TIMEOUT)
            cluster_id, found = metadata.cluster_id or "", metadata.topics[topic]
            led = [number for number, info in found.partitions.items() if info.leader >= 0]
            latest |= {TopicPartition(topic, number): OffsetSpec.latest() for number in led}
            if found.error or not led or len(led) < len(found.partitions):
                problems[topic] = found.error.str() if found.error else "a partition has no leader"
        options = {"isolation_level": self._isolation_level, "request_timeout": REQUEST_TIMEOUT}
        answers = self._admin.list_offsets(latest, **options) if latest else {}
        for place, answer in answers.items():
            try:
                offsets[place.topic, place.partition] = answer.result().offset
            except KafkaException as error:
                problems[place.topic] = error.args[0].str()
        return EndOffsets(cluster_id, offsets, problems)


def committed_offsets(consumer: Any, partitions: list[PartitionId]) -> Offsets:
    """Gives the offsets of the consumer's group, which are negative where it has none."""
    asked = [TopicPartition(*partition) for partition in partitions]
    found = consumer.committed(asked, REQUEST_TIMEOUT) if asked else []
    for place in found:
        if place.error:
            raise KafkaException(place.error)
    return {(place.topic, place.partition): place.offset for place in found}


def is_end_of_partition(event: Message) -> bool:
    """Such an event's offset is the next to be written, past any markers and compacted messages."""
    return bool(event.error()) and event.error().code() == KafkaError._PARTITION_EOF


def topic_partitions(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
