"""Quix Streams, many messages or keys at a time. All use of its private parts is here.

Its own way, one at a time through several layers, takes longer than decoding and joining do.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from confluent_kafka import KafkaException
from quixstreams import Application, State
from quixstreams.sinks import BaseSink
from quixstreams.state.metadata import SEPARATOR

from monitor.app.cluster.disk import drop_stale
from monitor.app.cluster.health import IN_GROUP, PARTITIONS

_POLLS_AT_A_TIME = 1000
_MESSAGES_IN_A_BURST = 10_000


class WorkerApplication(Application):
    """Runs as any Quix Streams application, but hands input topics to a sink in bulk."""

    tombstone_seconds: float  # how long the changelog keeps them
    before_assigning: Callable[[Any, list[Any]], None]  # gets the consumer and its partitions

    def send_straight_to(self, sink: BaseSink, topics: Collection[str]) -> None:
        """Does what `dataframe(topic).sink(sink)` does, without a pipeline for each message."""
        for name in topics:
            self.dataframe(self.topic(name, value_deserializer="bytes")).sink(sink)
        consumer, context = self._consumer, self._processing_context
        add, names = sink.add, {*topics}

        def poll_row(timeout: float, buffered: bool) -> Any:
            # Not `consume`: a rebalance inside it would come before the messages it has gathered.
            poll = consumer._consumer.poll
            for _ in range(_POLLS_AT_A_TIME):
                if (message := poll(timeout)) is None:
                    if context.checkpoint._total_offsets_processed >= _MESSAGES_IN_A_BURST:
                        context.commit_checkpoint(force=True)  # or they wait while the worker idles
                    break
                if message.error():
                    raise KafkaException(message.error())
                if (topic := message.topic()) not in names:
                    return consumer._topics[topic].row_deserialize(message)
                partition, offset, timeout = message.partition(), message.offset(), 0
                add(message.value(), None, message.timestamp()[1], (), topic, partition, offset)
                context.checkpoint.store_offset(topic, partition, offset)
            return None

        consumer.poll_row = poll_row  # type: ignore[assignment,method-assign]

    def _on_assign(self, consumer: Any, topic_partitions: list[Any]) -> None:
        stores: list[Any] = [
            s for by_name in self._state_manager.stores.values() for s in by_name.values()
        ]
        for store in stores:
            drop_stale(store._partitions_dir, store.partitions, self.tombstone_seconds)
        self.before_assigning(consumer, topic_partitions)
        super()._on_assign(consumer, topic_partitions)
        PARTITIONS.set_function(lambda: sum(len(store.partitions) for store in stores))
        IN_GROUP.set()

    def changelog_name(self) -> str:
        return self._topic_manager.changelog_topics_list[0].name

    def _setup_signal_handlers(self) -> None:
        """Installs none: those of Quix Streams forget a signal when it is started again."""


class BulkState:
    """Reads and writes many of a `State`'s keys at once, in its transaction."""

    def __init__(self, state: State[bytes, int]) -> None:
        private: Any = state
        self._prefix, transaction = private._prefix, private._transaction
        self._changes = transaction._update_cache
        self._saved = transaction._partition.get_or_create_column_family("default")
        changelog = transaction.changelog_producer
        changelog.produce = partial(
            changelog._producer._producer._producer.produce,  # confluent-kafka's
            changelog.changelog_name,
            partition=changelog.partition,
            on_delivery=changelog._producer._on_delivery,
        )

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        prefix = self._prefix + SEPARATOR
        keys = [prefix + key for key in keys]
        updated = self._changes.get_updates().get(self._prefix, {})
        deleted = self._changes.get_deletes()
        saved = zip(keys, self._saved.get(keys), strict=True)
        return [None if key in deleted else updated.get(key, value) for key, value in saved]

    def update(self, values: dict[bytes, bytes | None]) -> None:
        """Writes the values. A value of None deletes its key."""
        changes, key_prefix, prefix = self._changes, self._prefix, self._prefix + SEPARATOR
        for key, value in values.items():
            if value is None:
                changes.delete(prefix + key, key_prefix)
            else:
                changes.set(prefix + key, value, key_prefix)
