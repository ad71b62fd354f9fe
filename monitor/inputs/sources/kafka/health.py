"""Reports how the reading of Kafka goes, in metrics and in the log."""

import logging
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge

from monitor.config.schema import Kafka
from monitor.inputs.sources.availability import Availability
from monitor.inputs.sources.kafka.messages import partition_name
from monitor.text import counted

log = logging.getLogger(__name__)


class KafkaMetrics:
    """Holds the metrics that all `kafka` sources share."""

    def __init__(self, registry: CollectorRegistry) -> None:
        labels = ["brokers", "topic"]
        self.up = Gauge(
            "classifier_kafka_up", "1 while the topic can be read.", labels, registry=registry
        )
        self.lag = Gauge(
            "classifier_kafka_lag_messages",
            "Messages that the partition holds and the monitor has yet to read.",
            [*labels, "partition"],
            registry=registry,
        )
        self.lost = Counter(
            "classifier_kafka_lost_messages",
            "Messages that Kafka deleted before they were read.",
            labels,
            registry=registry,
        )


class KafkaHealth:
    """The metrics and log lines of one source."""

    def __init__(self, kafka: Kafka, metrics: KafkaMetrics) -> None:
        self._brokers, self._metrics = kafka.brokers, metrics
        self._lagging: dict[str, set[int]] = {topic: set() for topic in kafka.topics}
        self._needs_message = False  # to be up again
        self._topics: dict[str, Availability] = {}
        for topic in kafka.topics:
            gauge = metrics.up.labels(self._brokers, topic)
            self._topics[topic] = Availability(f"topic {topic} from {self._brokers}", gauge)
            metrics.lost.labels(self._brokers, topic)

    def has_read(self) -> None:
        self._needs_message = False

    def up(self, topic: str) -> None:
        if not self._needs_message:
            self._topics[topic].up()

    def down(self, topic: str, reason: str, until_read: bool = False) -> None:
        """With `until_read`, brokers that answer do not end it: only messages that are read."""
        self._needs_message |= until_read
        self._topics[topic].down(reason)
        self._forget_lag(topic)

    def lag(self, topic: str, partition: int, messages: int) -> None:
        if self._topics[topic].is_up:
            self._lagging[topic].add(partition)
            self._metrics.lag.labels(self._brokers, topic, partition).set(messages)

    def lost(self, topic: str, partition: int, messages: int) -> None:
        self._metrics.lost.labels(self._brokers, topic).inc(messages)
        log.error(
            "lost %s of %s: Kafka deleted them before they were read; raise the topic's retention",
            counted(messages, "message"),
            partition_name(topic, partition),
        )

    def close(self) -> None:
        """After a reload, a topic that is no longer read must leave no stale sample."""
        for topic in self._lagging:
            self._forget_lag(topic)
            with suppress(KeyError):
                self._metrics.up.remove(self._brokers, topic)

    def _forget_lag(self, topic: str) -> None:
        while self._lagging[topic]:
            self._metrics.lag.remove(self._brokers, topic, self._lagging[topic].pop())
