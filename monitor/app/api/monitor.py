"""The monitor inside an application's own process."""

import threading
from collections.abc import Mapping
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, Self

from prometheus_client import REGISTRY, CollectorRegistry

from monitor.app.api.columns import Frame, as_text, columns_of, rows_of, used_keys
from monitor.app.service.clock import Clock
from monitor.app.service.durable import DurableEngine, Receipt
from monitor.config.loading import config_of, load_config
from monitor.config.schema import Config, SourceSettings
from monitor.engine.snapshot import Snapshot
from monitor.errors import MonitorError
from monitor.inputs.fields.validation import validate
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.base import Delivery
from monitor.outputs.prometheus.collector import SnapshotCollector
from monitor.outputs.status import status_of
from monitor.store.store import Store
from monitor.times import SECOND, monotonic_clock, wall_clock

_HELD_AT_MOST = 1000  # single events, which are counted together
_HELD_FOR = SECOND
_ONLY_IN_SERVE = ("sources", "notify", "state_dir", "workers")


class Monitor:
    """Windows, the label join and alert rules, with no thread or port of its own. Thread-safe.

    >>> monitor = Monitor(windows=[1000])
    >>> monitor.record_many(label=[1, 1, 0], score=[0.9, 0.2, 0.1]).accepted
    3
    >>> monitor.status()["models"]["default"]["windows"]["1000"]["classes"]["1"]["recall"]
    0.5
    """

    def __init__(self, **settings: Any) -> None:
        """The settings are the keys of a config file."""
        self._start(config_of(settings))

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        monitor = cls.__new__(cls)
        monitor._start(load_config(Path(path)))
        return monitor

    def record(self, event: Mapping[str, Any] | None = None, /, **fields: Any) -> None:
        """Count one event. A bad one is logged and counted as rejected; it raises nothing."""
        given = {str(key): value for key, value in {**(event or {}), **fields}.items()}
        row = {key: as_text(given[key]) for key in self._used_keys(*given)}
        with self._lock:
            held_for = monotonic_clock() - self._now[1]
            if not self._held or len(self._held) >= _HELD_AT_MOST or held_for > _HELD_FOR:
                self._catch_up()
            self._held.append(row)

    def record_many(
        self, data: Frame | Mapping[str, Any] | None = None, /, **columns: Any
    ) -> Receipt:
        """Count the rows of a data frame, of arrays given by name, or of both side by side."""
        with self._lock:
            self._catch_up()
            return self._take(columns if data is None else columns_of(data) | columns)

    def status(self) -> dict[str, Any]:
        """What /api/v1/status would answer."""
        return status_of(self._snapshot())

    def register(self, registry: CollectorRegistry = REGISTRY) -> None:
        """Add the `classifier_` metrics to those that the application exposes."""
        registry.register(SnapshotCollector(self._snapshot, self._durable.config.max_series))

    def _start(self, config: Config) -> None:
        if refused := [key for key in _ONLY_IN_SERVE if getattr(config, key)]:
            raise MonitorError(f"`{refused[0]}` works only in `monitor serve`; remove it")
        self._mapping, self._inferred = mapping_of(config, SourceSettings()), InferredFormat()
        self._lock, self._now = threading.Lock(), (wall_clock(), monotonic_clock())
        self._held: list[dict[str, str | None]] = []
        wanted = self._mapping.with_truths_among
        # One event nearly always has the keys of the one before.
        self._used_keys = lru_cache(64)(lambda *keys: used_keys([*keys], wanted(keys)))
        self._durable = DurableEngine(
            config, Store(None), Clock(lambda: self._now[0], lambda: self._now[1])
        )

    def _snapshot(self) -> Snapshot:
        with self._lock:
            self._catch_up()
            return self._durable.engine.snapshot()

    def _catch_up(self) -> None:
        """Count the held events, as of when the first of them came; then move the clock on."""
        held, self._held = self._held, []
        if held:
            keys = dict.fromkeys(key for event in held for key in event) or ["id"]
            self._take({key: [event.get(key) for event in held] for key in keys})
        self._now = wall_clock(), monotonic_clock()
        while self._durable.tick():
            pass
        self._durable.commit()

    def _take(self, columns: Mapping[str, Any]) -> Receipt:
        rows = rows_of(columns, self._mapping.with_truths_among(columns))
        batch = validate(rows, self._mapping, self._inferred)
        receipt = self._durable.take(Delivery("Python", batch))
        self._durable.commit()
        return receipt
