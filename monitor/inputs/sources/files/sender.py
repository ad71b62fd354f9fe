"""Delivers batches with their files' positions."""

from dataclasses import replace

from monitor.events.batch import Batch
from monitor.events.records import Record
from monitor.inputs.sources.base import Deliver, Delivery, as_stored

_ENOUGH_ROWS, _MOST_BATCHES = 10_000, 250  # in one delivery
_LINES = 1 << 48  # more than a file has


class Sender:
    """Gathers small batches and changed positions until `flush`, so many cost one delivery."""

    def __init__(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._changed: dict[str, Record | None] = {}
        self._batches: list[tuple[str, Batch]] = []
        self._rows = 0
        self.deliveries = 0

    def store(self, key: str, position: Record | None) -> None:
        """Sends the position as it is at the next delivery. None removes it."""
        self._changed[key] = position

    def add(self, name: str, batch: Batch) -> None:
        """Queues a batch, whose file's position must have been given to `store`."""
        self._batches.append((name, batch))
        self._rows += batch.rows
        if self._rows >= _ENOUGH_ROWS or len(self._batches) >= _MOST_BATCHES:
            self.flush()

    def flush(self) -> None:
        if not self._changed:
            return
        delivery = replace(_together(self._batches), positions=as_stored(self._changed))
        self._changed, self._batches, self._rows = {}, [], 0
        self.deliveries += 1
        self._deliver(delivery)


def _together(batches: list[tuple[str, Batch]]) -> Delivery:
    """Joins batches. The lines of each are numbered after those of the one before."""
    if len(batches) == 1:
        return Delivery(*batches[0])
    names, whole = [name for name, _ in batches], Batch()
    for number, (_, batch) in enumerate(batches):
        whole.extend(batch.with_lines_after(number * _LINES))
    return Delivery("", whole, locate=lambda line: (names[line // _LINES], line % _LINES))
