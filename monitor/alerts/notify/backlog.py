"""What one receiver has yet to be told, and when to try next. No I/O; time is an argument."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.alerts.alert import AlertTransition, Subject

MOST_ALERTS = 10_000
MOST_TRANSITIONS = 4  # of one alert
FIRST_RETRY, SLOWEST_RETRY = 1.0, 60.0  # seconds


class Entry(NamedTuple):
    number: int  # in the stored outbox
    transition: AlertTransition


@dataclass
class _Queue:
    entries: list[Entry] = field(default_factory=list)
    delay: float = 0.0
    due: float = -math.inf


class Backlog:
    """Each alert's changes go out in order, and back off by themselves.

    So one that a receiver refuses holds up no other. After any failure all wait a moment, so that
    a receiver that is down sees one attempt a second at most.
    """

    def __init__(self) -> None:
        self._queues: dict[Subject, _Queue] = {}
        self._paused_until = -math.inf

    def __len__(self) -> int:
        return sum(len(queue.entries) for queue in self._queues.values())

    def add(self, entry: Entry) -> list[int]:
        """Returns the numbers of the changes that are dropped for it."""
        changes = self._queues.setdefault(entry.transition.subject, _Queue()).entries
        changes.append(entry)
        dropped: list[Entry] = []
        if len(changes) > MOST_TRANSITIONS:  # it flaps faster than it can be told: skip one round
            dropped, changes[1:3] = changes[1:3], []
        if len(self._queues) > MOST_ALERTS:
            dropped += self._queues.pop(next(iter(self._queues))).entries
        return [message.number for message in dropped]

    def next(self) -> tuple[float, Entry] | None:
        """What to try next, and from when."""
        queue = min(self._queues.values(), key=lambda queue: queue.due, default=None)
        return (max(queue.due, self._paused_until), queue.entries[0]) if queue else None

    def delivered(self, entry: Entry) -> bool:
        """False if it had been dropped meanwhile."""
        queue = self._queues.get(entry.transition.subject)
        if not queue or queue.entries[0] is not entry:
            return False
        del self._queues[entry.transition.subject]
        if rest := queue.entries[1:]:
            self._queues[entry.transition.subject] = _Queue(rest)
        return True

    def failed(self, entry: Entry, now: float) -> None:
        self._paused_until = now + FIRST_RETRY
        if queue := self._queues.get(entry.transition.subject):
            queue.delay = min(max(2 * queue.delay, FIRST_RETRY), SLOWEST_RETRY)
            queue.due = now + queue.delay

    def clear(self) -> list[int]:
        numbers = [entry.number for queue in self._queues.values() for entry in queue.entries]
        self._queues.clear()
        return numbers
