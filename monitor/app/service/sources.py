"""Runs the configured sources, each on a thread of its own."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from prometheus_client import CollectorRegistry

from monitor.app.cluster.results import unpack_results
from monitor.app.service.health import SourceLags
from monitor.config.schema import Config, Workers
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.base import Delivery, Source
from monitor.inputs.sources.kafka.kind import KafkaKind
from monitor.inputs.sources.kinds import SOURCE_KINDS


class SourceRunner:
    """Makes a config's sources, starts and stops them, and notes how far each is behind."""

    def __init__(
        self,
        deliver: Callable[[Delivery, Source | None], Future[Any]],
        fail: Callable[[BaseException], None],
        extra: Sequence[Source],
        registry: CollectorRegistry,
    ) -> None:
        self._kinds = {name: kind(registry) for name, kind in SOURCE_KINDS.items()}
        self._deliver, self._fail, self._extra = deliver, fail, extra
        self._threads: list[threading.Thread] = []
        self._stop = threading.Event()
        self._names: dict[Source, str] = {}  # of those whose lag is exported
        self.lags = SourceLags()

    def sources_of(self, config: Config) -> list[Source]:
        named = []
        for key, kind in self._kinds.items():
            mappings = [mapping_of(config, s) for s in config.sources if key in s.kinds]
            if mappings and config.workers and isinstance(kind, KafkaKind):
                named.append(_results_of(config.workers, config, kind))
            elif mappings:
                named += kind.sources(mappings)
        self._names |= {source: name for name, source in named if source.has_backlog}
        return [*(source for _, source in named), *self._extra]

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


def _results_of(workers: Workers, config: Config, kind: KafkaKind) -> tuple[str, Source]:
    """Workers read the configured topics, so the service reads only their results."""
    kafka = config.kafkas[0]
    results = {"topics": [workers.results], "group": f"{kafka.group}-serve"}
    return kind.source_of(kafka.model_copy(update=results), unpack_results)
