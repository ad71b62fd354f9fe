"""A thread for each receiver, so that a slow one holds up neither ingest nor the others.

A change leaves the stored outbox after it was delivered, so a crash in between sends it twice.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge

from monitor.alerts.alert import AlertTransition
from monitor.alerts.notify.backlog import Backlog, Entry
from monitor.alerts.notify.channels import Channel, NotDelivered, channel_for, warnings_about
from monitor.config.schema import Receiver

log = logging.getLogger(__name__)

_LAST_CHANCE_SECONDS = 2  # at a stop, so that a delivery under way need not be repeated

Acknowledge = Callable[[list[int]], None]  # takes changes out of the stored outbox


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


class _Sender:
    def __init__(self, channel: Channel, metrics: _Metrics, acknowledge: Acknowledge) -> None:
        self._channel, self._metrics, self._acknowledge = (
            channel,
            metrics,
            acknowledge,
        )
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

    def add(self, number: int, transition: AlertTransition) -> None:
        with self._wake:
            dropped = self._backlog.add(Entry(number, transition))
            self._wake.notify()
        if dropped:
            self._metrics.dropped.labels(self._name).inc(len(dropped))
            self._acknowledge(dropped)

    def stop(self) -> None:
        with self._wake:
            self._stopped = True
            self._wake.notify()

    def dismiss(self) -> None:
        """Stop for good: what is waiting will never be sent."""
        self.stop()
        with self._wake:
            self._acknowledge(self._backlog.clear())

    def _waiting(self) -> int:
        with self._wake:
            return len(self._backlog)

    def _run(self) -> None:
        while entry := self._next():
            try:
                is_sent = self._channel(entry.transition)
            except Exception as error:  # whatever it was, later pages must still go out
                self._failed(entry, error)
                continue
            with self._wake:
                if self._backlog.delivered(entry):
                    self._acknowledge([entry.number])
            self._metrics.sent.labels(self._name).inc(is_sent)

    def _failed(self, entry: Entry, error: Exception) -> None:
        # Only our own messages are known not to quote the URL.
        reason = error if isinstance(error, NotDelivered) else type(error).__name__
        subject = entry.transition.subject
        log.error("could not tell %s of %s: %s; will retry", self._name, subject, reason)
        self._metrics.failed.labels(self._name).inc()
        with self._wake:
            self._backlog.failed(entry, time.monotonic())

    def _next(self) -> Entry | None:
        with self._wake:
            while not self._stopped:
                due, entry = self._backlog.next() or (None, None)
                wait = None if due is None else due - time.monotonic()
                if wait is not None and wait <= 0:
                    return entry
                self._wake.wait(wait)
        return None


class Notifier:
    def __init__(
        self,
        registry: CollectorRegistry,
        acknowledge: Acknowledge,
        page_url: Callable[[], str] = str,
    ) -> None:
        self._metrics, self._acknowledge, self._page_url = _Metrics(registry), acknowledge, page_url
        self._senders: dict[str, _Sender] = {}

    def configure(self, receivers: list[Receiver]) -> None:
        old, senders = dict(self._senders), {}
        self._metrics.waiting.clear()
        for warning in warnings_about(receivers):
            log.warning("%s", warning)
        for index, receiver in enumerate(receivers):
            key = receiver_key(receiver)
            if key not in senders:
                senders[key] = (
                    old.pop(key)
                    if key in old
                    else _Sender(
                        channel_for(receiver, self._page_url), self._metrics, self._acknowledge
                    )
                )
                senders[key].rename(f"{'webhook' if receiver.webhook else 'apprise'}-{index}")
        self._senders = senders
        for sender in old.values():
            sender.dismiss()

    def send(self, entries: list[tuple[int, str, AlertTransition]]) -> None:
        for number, key, transition in entries:
            if sender := self._senders.get(key):
                sender.add(number, transition)
            else:
                log.warning(
                    "dropped a notification of %s: its receiver is gone", transition.subject
                )
                self._acknowledge([number])

    def stop(self) -> None:
        for sender in self._senders.values():
            sender.stop()
        deadline = time.monotonic() + _LAST_CHANCE_SECONDS
        for sender in self._senders.values():
            sender.thread.join(max(deadline - time.monotonic(), 0))
