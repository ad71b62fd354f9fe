"""Starts, reloads and stops the writer, the sources and the notifiers together."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

from prometheus_client import CollectorRegistry, Gauge, PlatformCollector, ProcessCollector

from monitor.alerts.notify.notifier import Notifier, receiver_key
from monitor.app.service.backfill import Backfill
from monitor.app.service.clock import Clock
from monitor.app.service.durable import DurableEngine
from monitor.app.service.health import duration_histogram
from monitor.app.service.sources import SourceRunner
from monitor.app.service.writer import CannotSave, Writer
from monitor.config.schema import Config, Receiver
from monitor.errors import MonitorError
from monitor.inputs.sources.base import Source
from monitor.store.store import OutboxEntry, Store

log = logging.getLogger(__name__)


class Service:
    """Runs the whole monitor, apart from its HTTP server."""

    def __init__(
        self, config: Config, extra: Sequence[Source] = (), clock: Clock | None = None
    ) -> None:
        self.registry = CollectorRegistry()  # the process's own metrics
        self.failure: Future[None] = Future()
        self._store = Store(config.state_dir)
        try:
            self._durable = DurableEngine(config, self._store, clock or Clock(), _receivers_of)
        except MonitorError:
            self._store.close()
            raise
        self._notifier = Notifier(self.registry, self._acknowledge, lambda: self.config.page_url)
        self.writer = Writer(self._durable, self._send)
        self._receivers: list[Receiver] | None = None
        self._sources = SourceRunner(self.writer.deliver, self._fail, extra, self.registry)
        self._thread = threading.Thread(target=self.writer.run, name="writer", daemon=True)
        self._switching = threading.Lock()
        ProcessCollector(registry=self.registry)
        PlatformCollector(registry=self.registry)
        self._reloaded = self._gauge("config_last_reload_successful", "0 if a reload was refused.")
        self._reloaded.set(1)
        writable = self._gauge("store_writable", "0 while state cannot be saved.")
        writable.set_function(lambda: self.writer.problem is None)
        progress = self._gauge(
            "backfill_progress", "Share of the start's backlog replayed; then 1."
        )
        progress.set_function(lambda: getattr(self.writer.backfill, "progress", 1))
        depth = self._gauge("queue_depth", "Batches and requests that wait for the writer thread.")
        depth.set_function(lambda: self.writer.queue_depth)
        workers = self._gauge("uses_workers", "1 if workers read the Kafka topics.")
        workers.set_function(lambda: bool(self.config.workers))
        self.scrape_duration = duration_histogram(
            "scrape", "Time from a scrape's request to its last byte."
        )
        for collector in self.scrape_duration, self.writer.commit_duration, self._sources.lags:
            self.registry.register(collector)

    @property
    def config(self) -> Config:
        return self.writer.config

    def start(self) -> None:
        config, durable = self.config, self._durable
        if config.state_dir is None:
            log.info("nothing is kept when the monitor stops")
        elif durable.is_new:
            log.info("storing state in %s", config.state_dir.absolute())
        else:
            log.info(
                "resuming from %s; to start empty and read all files again, move it away, or give "
                "another --state-dir or --no-state",
                config.state_dir.absolute(),
            )
        self._send(durable.outbox.left_over)
        sources = self._sources.sources_of(config)
        with_backlog = [source for source in sources if source.has_backlog]
        durable.watermarks.expect(with_backlog)
        backfills = with_backlog and config.clock == "event" and not config.workers

        def start_up() -> None:
            durable.now()
            durable.configure(config)
            self._store.journal.request_checkpoint()  # it shows whether there is room
            if not backfills:
                durable.resume()

        self.writer.start_up(start_up)
        if backfills and not self.writer.problem:
            self.writer.begin_with(Backfill(config, with_backlog, durable.clock))
        self.writer.finished.add_done_callback(lambda done: self._fail(done.exception()))
        positions = dict(durable.positions)
        self._thread.start()
        self._sources.start(sources, positions)

    def reload(self, load: Callable[[], Config]) -> None:
        """Switch to a new config, or keep the old one and say why."""
        self.writer.is_live.wait()
        with self._switching:
            try:
                config = load()
                if self.writer.problem:
                    raise CannotSave(self.writer.problem)
                self._switch_to(config)
            except (MonitorError, CannotSave) as error:
                for line in str(error).splitlines():
                    log.error("reload refused, the old config stays: %s", line)
                self._reloaded.set(0)
            else:
                log.info("config reloaded")
                self._reloaded.set(1)

    def stop(self) -> None:
        self.writer.drain()
        with self._switching:
            self._sources.stop()
            self._notifier.stop()
            self.writer.stop()
            if self._thread.is_alive():
                self._thread.join()
            self._store.close()

    def _switch_to(self, config: Config) -> None:
        old = self.config
        if config.listen != old.listen and config.listen.port:  # port 0 stands for any
            log.warning("`listen` changes only at a restart")
        if config.state_dir != old.state_dir:
            log.warning("`state_dir` changes only at a restart")
        config = config.model_copy(update={"listen": old.listen, "state_dir": old.state_dir})
        self._sources.stop()
        try:
            self.writer.flush().result()
            self.writer.configure(config).result()
        finally:
            sources = self._sources.sources_of(self.config)
            with_backlog = [source for source in sources if source.has_backlog]
            self._sources.start(sources, self.writer.restart_sources(with_backlog).result())

    def _send(self, entries: list[OutboxEntry]) -> None:
        """Receivers change only here, so that a reload that is not committed changes none."""
        if self._receivers is not self.config.notify:
            self._receivers = self.config.notify
            self._notifier.configure(self._receivers)
        self._notifier.send(entries)

    def _acknowledge(self, numbers: list[int]) -> None:
        self._durable.outbox.acknowledge(numbers)
        self.writer.flush()

    def _fail(self, error: BaseException | None) -> None:
        with suppress(InvalidStateError):
            if error:
                self.failure.set_exception(error)

    def _gauge(self, name: str, help: str) -> Gauge:
        return Gauge(f"classifier_{name}", help, registry=self.registry)


def _receivers_of(config: Config) -> list[str]:
    return list(dict.fromkeys(map(receiver_key, config.notify)))
