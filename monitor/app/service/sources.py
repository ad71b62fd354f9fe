"""Runs the configured sources, each on a thread of its own."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry

from monitor.app.cluster.results import unpack_results
from monitor.app.service.health import SourceLags
from monitor.config.schema import Config, Kafka, SourceSettings
from monitor.config.sql import name_of
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.base import Delivery, Source
from monitor.inputs.sources.files.follower import Files
from monitor.inputs.sources.files.sharing import readers_among
from monitor.inputs.sources.kafka.health import KafkaMetrics
from monitor.inputs.sources.kafka.messages import EventMessages, json_decoder
from monitor.inputs.sources.sql.health import SqlMetrics
from monitor.inputs.sources.stream import Stream


class SourceRunner:
    def __init__(
        self,
        deliver: Callable[[Delivery, Source | None], Future[Any]],
        fail: Callable[[BaseException], None],
        extra: Sequence[Source],
        registry: CollectorRegistry,
    ) -> None:
        self._kafka_metrics = cache(lambda: KafkaMetrics(registry))  # absent without Kafka
        self._sql_metrics = cache(lambda: SqlMetrics(registry))
        self._deliver, self._fail, self._extra = deliver, fail, extra
        self._streams: dict[str, Stream] = {}  # these outlive a reload, with their half-read line
        self._threads: list[threading.Thread] = []
        self._stop = threading.Event()
        self._names: dict[Source, str] = {}  # of those whose lag is exported
        self.lags = SourceLags()

    def sources_of(self, config: Config) -> list[Source]:
        return [*self._sources_of(config), *self._extra]

    def start(self, sources: list[Source], positions: dict[str, Any]) -> None:
        self._stop = threading.Event()
        self._names = {source: name for source, name in self._names.items() if source in sources}
        self.lags.expect(self._names.values())
        self._threads = [
            threading.Thread(target=self._run, args=(source, positions), daemon=True)
            for source in sources
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _sources_of(self, config: Config) -> list[Source]:
        sources = self._kafka_sources_of(config) + self._sql_sources_of(config)
        files, pipes = [], dict[str, list[SourceSettings]]()
        for source in config.sources:
            if source.file and (source.file == "-" or _is_pipe(source.file)):
                pipes.setdefault(source.file, []).append(source)
            elif source.file:
                files.append(mapping_of(config, source))
        for path, naming in pipes.items():
            mappings = [mapping_of(config, source) for source in readers_among(naming)]
            if path in self._streams:
                self._streams[path].read_as(mappings)
            else:
                self._streams[path] = Stream(path, mappings)
            sources.append(self._streams[path])
        return [*sources, self._named(Files(files), "files")] if files else sources

    def _kafka_sources_of(self, config: Config) -> list[Source]:
        if not config.kafkas:
            return []
        from monitor.inputs.sources.kafka.topics import Topics  # an optional extra

        def topics(kafka: Kafka, unpack: Any) -> Source:
            name = f"{kafka.brokers}/{','.join(kafka.topics)}"
            return self._named(Topics(kafka, unpack, self._kafka_metrics()), name)

        if config.workers:
            kafka = config.kafkas[0]
            own = {"topics": [config.workers.results], "group": f"{kafka.group}-serve"}
            return [topics(kafka.model_copy(update=own), unpack_results)]
        return [
            topics(
                source.kafka,
                EventMessages(mapping_of(config, source), json_decoder(source.kafka)).unpack,
            )
            for source in config.sources
            if source.kafka
        ]

    def _sql_sources_of(self, config: Config) -> list[Source]:
        found = {
            name_of(source.sql, source.model): (source.sql, mapping_of(config, source))
            for source in config.sources
            if source.sql
        }
        if not found:
            return []
        from monitor.inputs.sources.sql.source import Query  # an optional extra

        return [
            self._named(Query(sql, mapping, found.keys(), self._sql_metrics()), name)
            for name, (sql, mapping) in found.items()
        ]

    def _named(self, source: Source, name: str) -> Source:
        self._names[source] = name
        return source

    def _run(self, source: Source, positions: dict[str, Any]) -> None:
        known_as = source if source.has_backlog else None
        name = self._names.get(source)

        def deliver(delivery: Delivery) -> Future[Any]:
            stored = self._deliver(delivery, known_as)
            if name:
                self.lags.note(name, delivery)
            return stored

        try:
            source.run(deliver, positions, self._stop)
        except Exception as error:  # a monitor that runs on without a source would mislead
            self._fail(error)


def _is_pipe(path: str) -> bool:
    with suppress(OSError):  # it is then followed as a file, which logs why it cannot be read
        return Path(path).is_fifo()
    return False
