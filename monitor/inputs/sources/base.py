"""Defines a source, a kind of source, and what a source delivers."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, TypeVar

import msgspec
from prometheus_client import CollectorRegistry

from monitor.events.batch import Batch
from monitor.inputs.mapping import FieldMapping

P = TypeVar("P")


@dataclass(frozen=True)
class Delivery:
    """A batch of events, with how far its source has read."""

    source: str = ""  # as shown beside its rejected rows
    batch: Batch = field(default_factory=Batch)
    # Stored in the same transaction as the batch's counts. Plain values; None removes a key.
    positions: dict[str, Any] = field(default_factory=dict)
    # For a batch that mixes sources: the source and the line to show for one of its lines.
    locate: Callable[[int], tuple[str, int]] | None = None
    # The source's watermark, as a `time.monotonic()`: with this delivery, it has delivered all
    # that there was to read at that time. No label times out past the lowest watermark.
    read_through: float | None = None
    # The source cannot be read at present, so a start should not wait for its backlog.
    unreachable: bool = False

    def place_of(self, line: int) -> tuple[str, int]:
        return self.locate(line) if self.locate else (self.source, line)


# Blocks while the monitor is behind. The future is done once the delivery is stored.
Deliver = Callable[[Delivery], Future[Any]]


class Source(Protocol):
    """Reads events from one place, on a thread of its own."""

    # Whether it keeps a backlog while the monitor is down. If so, it must send `read_through`
    # as soon as it has caught up, and about once a second from then on.
    has_backlog: bool

    def run(self, deliver: Deliver, positions: dict[str, Any], stop: threading.Event) -> None:
        """Deliver until told to stop, starting from `positions`."""


class SourceKind(ABC):
    """Makes the sources of one kind. It outlives a reload, and so does what it keeps."""

    position_type: ClassVar[Any]  # each stored position is checked against it at a start

    def __init__(self, registry: CollectorRegistry) -> None:
        self.registry = registry

    @abstractmethod
    def sources(self, mappings: list[FieldMapping]) -> list[tuple[str, Source]]:
        """There is a mapping for each configured source of this kind, and at least one.

        Each source comes with the name under which its lag is exported.
        """


def as_stored(position: Any) -> Any:
    """Copies a position into plain values, which stay as they are while the source reads on."""
    return msgspec.to_builtins(position, builtin_types=[bytes])


def stored_under(prefix: str, positions: dict[str, Any], type_: type[P]) -> dict[str, P]:
    """The positions whose keys start with `prefix`."""
    return {k: msgspec.convert(v, type_) for k, v in positions.items() if k.startswith(prefix)}
