"""What one receiver has yet to be told, and when to try next. No I/O; time is an argument."""

from collections import defaultdict

from monitor.alerts.alert import Change, Subject

LONGEST = 10_000
FIRST_RETRY, SLOWEST_RETRY = 1.0, 300.0  # seconds


class Backlog:
    """Each alert's changes go out in order. One that a receiver refuses holds up no other alert."""

    def __init__(self) -> None:
        self._waiting: dict[Subject, list[tuple[int, Change]]] = defaultdict(list)
        self._delay = 0.0
        self.not_before = 0.0

    def __len__(self) -> int:
        return sum(map(len, self._waiting.values()))

    def add(self, number: int, change: Change) -> list[int]:
        """Returns the numbers of changes that are dropped for it."""
        own = self._waiting[change.subject]
        own.append((number, change))
        dropped = []
        if len(own) > 4:  # it flaps faster than it can be told: skip one round, keep first and last
            dropped, own[1:3] = own[1:3], []
        if len(self._waiting) > LONGEST:
            dropped += self._waiting.pop(next(iter(self._waiting)))
        return [number for number, _ in dropped]

    def next(self, now: float) -> tuple[int, Change] | None:
        if now < self.not_before or not self._waiting:
            return None
        return next(iter(self._waiting.values()))[0]

    def settle(self, change: Change, delivered: bool, now: float) -> None:
        rest = self._waiting.pop(change.subject, [])[delivered:]
        if rest:
            self._waiting[change.subject] = rest  # to the back of the line
        self._delay = 0.0 if delivered else min(max(2 * self._delay, FIRST_RETRY), SLOWEST_RETRY)
        self.not_before = now + self._delay

    def clear(self) -> list[int]:
        numbers = [number for own in self._waiting.values() for number, _ in own]
        self._waiting.clear()
        return numbers
