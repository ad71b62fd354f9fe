"""A thread for each receiver, so that a slow one holds up neither ingest nor the others.

A change leaves the stored outbox after it was delivered, so a crash in between sends it twice.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge

from monitor.alerts.alert import Change
from monitor.config.schema import Receiver
from monitor.notify.backlog import Backlog
from monitor.notify.channels import NotDelivered, channel_for

log = logging.getLogger(__name__)

Strike = Callable[[list[int]], None]  # takes changes out of the stored outbox


def receiver_key(receiver: Receiver) -> str:
    """Names a receiver in the store without giving its URL away."""
    url = receiver.webhook or receiver.apprise
    return hashlib.sha256(url.get_secret_value().encode() if url else b"").hexdigest()[:16]


class _Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, help: str) -> Counter:
            return Counter(f"classifier_{name}", help, ["receiver"], registry=registry)

        self.sent = counter("notifications", "Notifications delivered.")
        self.failed = counter("notification_failures", "Attempts to notify that failed.")
        self.dropped = counter("notifications_dropped", "Notifications that newer ones replaced.")
        self.waiting = Gauge(
            "classifier_notifications_waiting",
            "Not yet delivered.",
            ["receiver"],
            registry=registry,
        )


class _Courier:
    def __init__(self, receiver: Receiver, metrics: _Metrics, strike: Strike) -> None:
        self._channel, self._metrics, self._strike = channel_for(receiver), metrics, strike
        self._backlog, self._wake = Backlog(), threading.Condition()
        self._stopped = False
        self._name = ""
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def rename(self, name: str) -> None:
        self._name = name
        for counter in (self._metrics.sent, self._metrics.failed, self._metrics.dropped):
            counter.labels(name)
        self._metrics.waiting.labels(name).set_function(self._waiting)

    def add(self, number: int, change: Change) -> None:
        with self._wake:
            dropped = self._backlog.add(number, change)
            self._wake.notify()
        if dropped:
            self._metrics.dropped.labels(self._name).inc(len(dropped))
            self._strike(dropped)

    def stop(self) -> list[int]:
        with self._wake:
            self._stopped = True
            self._wake.notify()
            return self._backlog.clear()

    def _waiting(self) -> int:
        with self._wake:
            return len(self._backlog)

    def _run(self) -> None:
        while letter := self._next():
            number, change = letter
            try:
                self._channel(change)
            except NotDelivered as error:
                self._metrics.failed.labels(self._name).inc()
                log.error(
                    "could not tell %s of %s: %s; will retry", self._name, change.subject, error
                )
                delivered = False
            else:
                self._metrics.sent.labels(self._name).inc()
                self._strike([number])
                delivered = True
            with self._wake:
                self._backlog.settle(change, delivered, time.monotonic())

    def _next(self) -> tuple[int, Change] | None:
        with self._wake:
            while not self._stopped:
                if letter := self._backlog.next(now := time.monotonic()):
                    return letter
                self._wake.wait(self._backlog.not_before - now if len(self._backlog) else None)
        return None


class Notifier:
    def __init__(self, registry: CollectorRegistry, strike: Strike) -> None:
        self._metrics, self._strike = _Metrics(registry), strike
        self._couriers: dict[str, _Courier] = {}

    def configure(self, receivers: list[Receiver]) -> None:
        old, couriers = dict(self._couriers), {}
        self._metrics.waiting.clear()
        for index, receiver in enumerate(receivers):
            key = receiver_key(receiver)
            if key not in couriers:
                couriers[key] = (
                    old.pop(key) if key in old else _Courier(receiver, self._metrics, self._strike)
                )
                couriers[key].rename(f"{'webhook' if receiver.webhook else 'apprise'}-{index}")
        self._couriers = couriers
        for courier in old.values():
            self._strike(courier.stop())

    def send(self, letters: list[tuple[int, str, Change]]) -> None:
        for number, key, change in letters:
            if courier := self._couriers.get(key):
                courier.add(number, change)
            else:
                log.warning("dropped a notification of %s: its receiver is gone", change.subject)
                self._strike([number])

    def stop(self) -> None:
        for courier in self._couriers.values():
            courier.stop()
        for courier in self._couriers.values():
            courier.thread.join(timeout=2)  # a delivery under way need not be repeated
