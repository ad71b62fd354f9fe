"""Runs the Quix Streams application, and starts it again after trouble with Kafka."""

import gc
import logging
import signal
import tempfile
import threading
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any
from weakref import ref

from confluent_kafka import KafkaException
from quixstreams import State, message_context
from quixstreams.exceptions import QuixException
from quixstreams.models import Topic, TopicAdmin, TopicConfig
from quixstreams.state.exceptions import InvalidStoreChangelogOffset

from monitor.app.cluster.disk import quarantine
from monitor.app.cluster.health import IN_GROUP, PARTITIONS, RESTARTS, WATERMARK
from monitor.app.cluster.offsets import commit_lost_offsets
from monitor.app.cluster.partition import JoinPartition
from monitor.app.cluster.quix import BulkState, WorkerApplication
from monitor.app.cluster.records import MessageBatch
from monitor.app.cluster.results import WorkerResult
from monitor.app.cluster.sinks import LARGEST_MESSAGE, Producer, ResultSink, Router, Stalled
from monitor.app.cluster.watermark import GroupWatermark
from monitor.config.schema import NO_PAUSE_ON_A_FULL_QUEUE, Config, Kafka, Workers
from monitor.errors import MonitorError
from monitor.inputs.sources.kafka.messages import RegistryDown, json_decoder, partition_name
from monitor.times import SECOND

log = logging.getLogger(__name__)

_TOMBSTONES, _KEEP_TOMBSTONES_MS = "delete.retention.ms", 7 * 86_400_000
_CHECKPOINT_MESSAGES = 50_000
_CHECKPOINT_EVERY = 1.0  # this and the rest are seconds
_TICK_EVERY = 1.0
_REQUEST_TIMEOUT = 10
_RETRY_AFTER = 2


def run_worker(config: Config, workers: Workers) -> None:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with tempfile.TemporaryDirectory() as scratch:
        folder = _state_folder(config.state_dir or Path(scratch))
        while not stop.is_set():
            try:
                _WorkerRun(config, workers, folder, stop).run()
            except InvalidStoreChangelogOffset:
                quarantine(folder / config.kafkas[0].group)
            except (KafkaException, QuixException, Stalled, RegistryDown) as error:
                log.warning("starting again from what was last saved: %s", _cause_of(error))
            IN_GROUP.clear()
            PARTITIONS.set_function(lambda: 0)
            RESTARTS.inc(not stop.is_set())
            gc.collect()  # its clients have no other way to be closed
            stop.wait(_RETRY_AFTER)
    log.info("stopped")


class _WorkerRun:
    """Builds a worker's pipeline, and runs it until it is stopped or fails."""

    def __init__(self, config: Config, workers: Workers, folder: Path, stop: threading.Event):
        self._workers, self._partition, self._stop = workers, JoinPartition(config), stop
        self._topics = [topic for kafka in config.kafkas for topic in kafka.topics]
        self._kafkas = config.kafkas
        self._kafka = kafka = config.kafkas[0]  # all have the same brokers, group and client
        settings = _client_settings(kafka)
        session_ms = settings.get("session.timeout.ms", 45_000)
        self._producer_settings = {
            "compression.type": "lz4",
            **settings,
            "message.max.bytes": LARGEST_MESSAGE,
        }
        self._session_timeout = session_ms / 1000
        changelog_settings = {
            # State that cannot be sent while the partition is surely ours must not be sent later.
            "message.timeout.ms": session_ms,
            "queue.buffering.max.messages": 0,  # no limit, so all of a checkpoint fits
        }
        self._app = WorkerApplication(
            kafka.brokers,
            consumer_group=kafka.group,
            auto_offset_reset="earliest",
            commit_interval=_CHECKPOINT_EVERY,
            commit_every=_CHECKPOINT_MESSAGES,
            consumer_extra_config=NO_PAUSE_ON_A_FULL_QUEUE | settings,
            consumer_poll_timeout=_CHECKPOINT_EVERY / 10,  # or a checkpoint waits for the poll
            producer_extra_config=self._producer_settings | changelog_settings,
            state_dir=folder,
            request_timeout=_REQUEST_TIMEOUT,
            loglevel=None,
            # Raise without logging a traceback.
            on_consumer_error=lambda *_: False,
            on_producer_error=lambda *_: False,
            on_processing_error=lambda *_: False,
        )

    def run(self) -> None:
        settings = self._producer_settings | {"bootstrap.servers": self._kafka.brokers}
        producer, ended = Producer(settings, self._session_timeout), threading.Event()
        with closing(producer), closing(GroupWatermark(self._kafka, self._topics)) as watermark:
            router = self._build_pipeline(producer, watermark)
            threads = [
                threading.Thread(target=self._tick, args=(router, ended), daemon=True),
                threading.Thread(target=watermark.run, args=(ended,), daemon=True),
            ]
            for thread in threads:
                thread.start()
            log.info("working on %s in group %s", ", ".join(self._topics), self._kafka.group)
            try:
                self._app.run()
            finally:
                ended.set()
                for thread in threads:
                    thread.join()

    def _tick(self, router: Router, ended: threading.Event) -> None:
        while not ended.wait(_TICK_EVERY):
            if self._stop.is_set():
                self._app.stop()
            with suppress(KafkaException, BufferError):  # the next flush raises it
                router.send_ticks()

    def _build_pipeline(self, producer: Producer, watermark: GroupWatermark) -> Router:
        replicas = self._replicas_of_inputs()
        by_id = self._topic(f"{self._kafka.group}-by-id", self._workers.partitions, replicas)
        self._topic(self._workers.results, 1, replicas)
        partitions = by_id.broker_config.num_partitions or 1
        decoders = {t: json_decoder(kafka) for kafka in self._kafkas for t in kafka.topics}
        mapping_of = self._partition.mapping_of
        router = Router(producer, by_id.name, partitions, mapping_of, watermark, decoders)
        WATERMARK.set_function(partial(_seconds_of, ref(watermark)))
        self._app.send_straight_to(router, self._topics)
        batches = self._app.dataframe(by_id)
        # Compaction must not drop a saved value for one that a crash left uncommitted.
        kept = {"min.compaction.lag.ms": "3600000", _TOMBSTONES: str(_KEEP_TOMBSTONES_MS)}
        changelog = _topic_config(partitions, replicas, kept)
        stores = batches.processing_context.state_manager
        stores.register_store(batches.stream_id, changelog_config=changelog)
        # A changelog that exists already keeps its own setting, by default a day.
        [found] = self._inspect([self._app.changelog_name()]).values()
        self._app.tombstone_seconds = int(found.extra_config.get(_TOMBSTONES, 86_400_000)) / 1000
        self._app.before_assigning = partial(
            commit_lost_offsets, self._kafka, by_id.name, self._app.changelog_name()
        )
        batches.apply(self._join, stateful=True).sink(ResultSink(producer, self._workers.results))
        return router

    def _join(self, value: bytes | None, state: State[bytes, int]) -> WorkerResult | None:
        at = message_context()
        origin = partition_name(at.topic, at.partition)
        batch = MessageBatch.decode(value or b"", f"the message at offset {at.offset} of {origin}")
        return self._partition.process(batch, origin, at.offset, BulkState(state))

    def _replicas_of_inputs(self) -> int:
        """This also checks that the topics exist: Quix Streams would create a misspelled one."""
        return max(found.replication_factor or 1 for found in self._inspect(self._topics).values())

    def _inspect(self, topics: list[str]) -> dict[str, TopicConfig]:
        admin = TopicAdmin(self._kafka.brokers, extra_config=self._producer_settings)
        found = admin.inspect_topics(topics, _REQUEST_TIMEOUT)
        if missing := [topic for topic, config in found.items() if config is None]:
            raise QuixException(f"there is no topic {missing[0]}")
        return {topic: config for topic, config in found.items() if config}

    def _topic(self, name: str, partitions: int, replicas: int) -> Topic:
        config = _topic_config(partitions, replicas, {})
        return self._app.topic(name, value_deserializer="bytes", config=config)


def _seconds_of(watermark: "ref[GroupWatermark]") -> float:
    """The reference is weak, so that a run's clients are freed when it ends."""
    return found.time / SECOND if (found := watermark()) else 0


def _topic_config(partitions: int, replicas: int, extra: dict[str, str]) -> TopicConfig:
    return TopicConfig(partitions, replicas, extra | {"max.message.bytes": str(LARGEST_MESSAGE)})


def _client_settings(kafka: Kafka) -> dict[str, Any]:
    """Gives the durations as numbers, since Quix Streams calculates with some of them."""
    given = kafka.client_settings.items()
    durations = {key: int(value) for key, value in given if key.endswith(".ms") and value.isdigit()}
    return {"client.id": "classifier-monitor", "log_level": 3, **dict(given), **durations}


def _state_folder(state_dir: Path) -> Path:
    try:
        (folder := state_dir / "worker").mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        problem = f"cannot use the state directory {state_dir}: {error.strerror}"
        raise MonitorError(problem) from None
    return folder


def _cause_of(error: Exception) -> str:
    first = error.args[0] if error.args else error
    return str(first.str() if hasattr(first, "str") else error)
