"""Reports how the reading of Kafka goes, in metrics and in the log."""

import logging
import time
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge

from monitor.config.schema import Kafka
from monitor.inputs.sources.kafka.messages import partition_name
from monitor.text import counted

log = logging.getLogger(__name__)

_REPEAT_AFTER = 60  # seconds between log lines about one topic's trouble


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
        self._up: set[str] = set()
        self._stuck = False
        self._warned_at: dict[str, float] = {}
        for topic in kafka.topics:
            metrics.up.labels(self._brokers, topic).set(0)
            metrics.lost.labels(self._brokers, topic)

    def has_read(self) -> None:
        self._stuck = False

    def up(self, topic: str) -> None:
        if self._stuck:
            return
        if topic not in self._up:
            log.info("reading topic %s from %s", topic, self._brokers)
            self._up.add(topic)
            self._warned_at.pop(topic, None)
        self._metrics.up.labels(self._brokers, topic).set(1)

    def down(self, topic: str, reason: str, until_read: bool = False) -> None:
        """With `until_read`, brokers that answer do not end it: only messages that are read."""
        self._stuck |= until_read
        self._up.discard(topic)
        self._metrics.up.labels(self._brokers, topic).set(0)
        self._forget_lag(topic)
        now = time.monotonic()
        if now - self._warned_at.get(topic, -_REPEAT_AFTER) >= _REPEAT_AFTER:
            self._warned_at[topic] = now
            log.warning("cannot read topic %s from %s, retrying: %s", topic, self._brokers, reason)

    def lag(self, topic: str, partition: int, messages: int) -> None:
        if topic in self._up:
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
