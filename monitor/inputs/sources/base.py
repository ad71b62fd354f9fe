"""What a source gives, and what it is given."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Protocol

from monitor.events.batch import Batch


@dataclass(frozen=True)
class Delivery:
    source: str  # as shown beside its rejected rows
    batch: Batch
    # Stored in the same transaction as the batch's counts. Plain values; None removes a key.
    positions: dict[str, Any] = field(default_factory=dict)
    # For a batch that mixes sources: the source and the line to show for one of its lines.
    locate: Callable[[int], tuple[str, int]] | None = None
    # The source's watermark, as a `time.monotonic()`: with this delivery, it has delivered all
    # that there was to read at that time. No wait ends later than the lowest watermark.
    read_through: float | None = None
    # The source cannot be read at present, so a start should not wait for its backlog.
    unreachable: bool = False

    def place_of(self, line: int) -> tuple[str, int]:
        return self.locate(line) if self.locate else (self.source, line)


# Blocks while the monitor is behind. The future is done once the delivery is stored.
Deliver = Callable[[Delivery], Future[Any]]


class Source(Protocol):
    # Whether it keeps a backlog while the monitor is down. If so, it must send `read_through`
    # as soon as it has caught up, and about once a second from then on.
    has_backlog: bool

    def run(self, deliver: Deliver, positions: dict[str, Any], stop: threading.Event) -> None:
        """Deliver until told to stop, on a thread of its own, starting from `positions`."""
