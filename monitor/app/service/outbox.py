"""Keeps alert transitions until receivers have them. They are also sent on a full disk."""

from collections import deque

from monitor.alerts.alert import AlertTransition
from monitor.store.store import OutboxEntry


class Outbox:
    """Numbers each notification, and tells a commit which to store and which to delete."""

    def __init__(self, stored: list[OutboxEntry]) -> None:
        self.left_over = stored
        self._last_number = max((number for number, _, _ in stored), default=0)
        self._unstored: list[OutboxEntry] = []  # handed out while nothing could be stored
        self._acknowledged: deque[int] = deque()

    def entries_for(
        self, transitions: list[AlertTransition], receivers: list[str]
    ) -> list[OutboxEntry]:
        pairs = [(receiver, change) for change in transitions for receiver in receivers]
        first, self._last_number = self._last_number + 1, self._last_number + len(pairs)
        return [(number, *pair) for number, pair in enumerate(pairs, first)]

    def keep_unstored(self, entries: list[OutboxEntry]) -> None:
        self._unstored += entries

    def acknowledge(self, numbers: list[int]) -> None:
        """Note that receivers have these notifications. Any thread may call this."""
        self._acknowledged.extend(numbers)

    def to_store(self, new: list[OutboxEntry]) -> tuple[list[OutboxEntry], list[int]]:
        """The rows to add, and the numbers of those to delete."""
        return [*self._unstored, *new], list(self._acknowledged.copy())

    def stored(self, deleted: list[int]) -> None:
        self._unstored = []
        for _ in deleted:
            self._acknowledged.popleft()
