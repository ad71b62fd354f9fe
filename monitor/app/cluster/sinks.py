"""What a worker sends. Quix Streams flushes a sink before it saves state or commits an offset."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from confluent_kafka import KafkaException
from confluent_kafka import Producer as KafkaProducer
from quixstreams.sinks import BaseSink

from monitor.app.cluster.batches import split_by_id
from monitor.app.cluster.health import MESSAGES
from monitor.app.cluster.records import InputMessage, MessageBatch
from monitor.app.cluster.results import WorkerResult
from monitor.app.cluster.watermark import GroupWatermark
from monitor.inputs.limits import LONGEST_LINE
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.sources.kafka.messages import AsJson
from monitor.times import wall_clock

LARGEST_MESSAGE = 4 << 20


class Stalled(Exception):
    """The worker was held up for so long that others may have taken its partitions."""


class Producer:
    """Sends messages in order and without a gap, since readers drop any that comes late."""

    def __init__(self, settings: dict[str, Any], timeout: float) -> None:
        self.timeout = timeout
        self._failure: Any = None
        self._producer = KafkaProducer(
            {
                **settings,
                "enable.idempotence": True,
                "enable.gapless.guarantee": True,
                "message.timeout.ms": 0,
                "on_delivery": self._on_delivery,
                "logger": logging.getLogger("monitor.librdkafka"),
            }
        )

    def send(self, topic: str, value: bytes, **address: Any) -> None:
        self._producer.produce(topic, value, **address)

    def is_idle(self) -> bool:
        self._producer.poll(0)
        return not len(self._producer)

    def flush(self) -> None:
        if self._producer.flush(self.timeout):
            raise Stalled(f"Kafka did not take what was sent within {self.timeout:g}s")
        if self._failure:
            raise KafkaException(self._failure)

    def close(self) -> None:
        self._producer.purge()

    def _on_delivery(self, error: Any, _: Any) -> None:
        self._failure = self._failure or error


class Router(BaseSink):
    """Gathers the topics' messages, to decode them many at a time and pass them on by id."""

    def __init__(
        self,
        producer: Producer,
        topic: str,
        partitions: int,
        mapping_of: Callable[[str], FieldMapping],
        watermark: GroupWatermark,
        decoders: dict[str, AsJson],
    ) -> None:
        """Messages are passed on as JSON, so that a replay of the join needs no registry."""
        super().__init__()
        self._decoders = decoders
        self._producer, self._topic, self._partitions = producer, topic, partitions
        self._mapping_of, self._watermark = mapping_of, watermark
        self._messages: dict[str, list[InputMessage]] = defaultdict(list)

    def add(
        self,
        value: Any,
        key: Any,
        timestamp: int,
        headers: Any,
        topic: str,
        partition: int,
        offset: int,
    ) -> None:
        truncated = value and value[: LONGEST_LINE + 1]  # still long enough to be rejected
        self._messages[topic].append(InputMessage(partition, offset, timestamp, truncated))

    def flush(self) -> None:
        gathered, self._messages = self._messages, defaultdict(list)
        for topic, messages in gathered.items():
            values = [message.value for message in messages]
            if (decoded := self._decoders[topic](values)) is not values:
                for message, value in zip(messages, decoded, strict=True):
                    message.value = value and value[: LONGEST_LINE + 1]
            whole = MessageBatch(wall_clock(), self._watermark.time, topic, messages)
            for partition, batch in split_by_id(whole, self._mapping_of(topic), self._partitions):
                self._send(partition, batch)
        self._producer.flush()
        for topic, messages in gathered.items():
            MESSAGES.labels(topic).inc(len(messages))

    def send_ticks(self) -> None:
        """Send empty batches, so that labels time out in idle partitions. Any thread may."""
        if self._producer.is_idle():
            for partition in range(self._partitions):
                self._send(partition, MessageBatch(wall_clock(), self._watermark.time, "", []))

    def _send(self, partition: int, batch: MessageBatch) -> None:
        # Quix Streams keeps state by partition and key; with one key, a partition has one state.
        self._producer.send(self._topic, batch.encode(), partition=partition, key=b"j")


class ResultSink(BaseSink):
    """Sends the join's results to the topic that `serve` reads."""

    def __init__(self, producer: Producer, topic: str) -> None:
        super().__init__()
        self._producer, self._topic = producer, topic
        self._unsaved_since: float | None = None

    def add(self, value: WorkerResult | None, *_: Any, **__: Any) -> None:
        self._unsaved_since = self._unsaved_since or time.monotonic()
        if value:
            for message in value.messages():
                self._producer.send(self._topic, message, key=value.origin)

    def flush(self) -> None:
        self._producer.flush()
        since, self._unsaved_since = self._unsaved_since, None
        # Saved now, this state could overwrite that of the partition's next owner.
        if since and time.monotonic() - since > self._producer.timeout:
            raise Stalled(f"it was held up for more than {self._producer.timeout:g}s")
