"""Reads Kafka topics as a source, and connects again after any trouble."""

import threading
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException

from monitor.config.schema import Kafka
from monitor.inputs.sources.base import Deliver
from monitor.inputs.sources.kafka.health import KafkaHealth, KafkaMetrics
from monitor.inputs.sources.kafka.messages import RegistryDown
from monitor.inputs.sources.kafka.offsets import OffsetClient, consumer_settings
from monitor.inputs.sources.kafka.session import Session, Unpack
from monitor.inputs.sources.kafka.watermark import TopicsWatermark

_RETRY_AFTER = 1  # second


class Topics:
    """Reads the topics of one source, with a new session after each failure."""

    has_backlog = True

    def __init__(self, kafka: Kafka, unpack: Unpack, metrics: KafkaMetrics) -> None:
        self._kafka, self._unpack = kafka, unpack
        self._health = KafkaHealth(kafka, metrics)
        self._last_error = ""

    def run(self, deliver: Deliver, positions: dict[str, Any], stop: threading.Event) -> None:
        positions, watermark = dict(positions), TopicsWatermark(deliver)
        settings = consumer_settings(self._kafka) | {"error_cb": self._on_error}
        while not stop.is_set():
            consumer, self._last_error = None, ""
            try:
                consumer = Consumer(settings)
                session = Session(
                    self._kafka, consumer, self._health, watermark, deliver, positions
                )
                session.read(OffsetClient(settings), self._unpack, stop)
            except (KafkaException, RegistryDown) as error:
                if consumer is not None:
                    consumer.poll(0)  # calls `error_cb`; a message that it takes is read again
                is_registry = isinstance(error, RegistryDown)
                cause = str(error) if is_registry else self._last_error or error.args[0].str()
                for topic in self._kafka.topics:
                    self._health.down(topic, cause, until_read=is_registry)
                watermark.abandon()
                stop.wait(_RETRY_AFTER)
            finally:
                if consumer is not None:
                    consumer.close()
        self._health.close()

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # which only follows its cause
            self._last_error = error.str().partition(" (after ")[0]
