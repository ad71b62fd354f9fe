"""Reads standard input or a named pipe, which cannot be read twice and so has no position."""

import logging
import os
import select
import threading
import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from monitor.inputs.limits import BLOCK_BYTES
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.reader import Reader
from monitor.inputs.sources.base import Deliver, Delivery
from monitor.text import printable
from monitor.times import DAY, NO_TIME, SECOND

log = logging.getLogger(__name__)

_WAIT_MILLISECONDS = 250  # between looks at whether to stop
_RETRY_SECONDS = 1
_HISTORY_FROM = 2 * DAY  # a live sender's zone or clock is off by less
_BACKLOG_SECONDS, _BACKLOG_BYTES = 2, 50_000  # it has caught up once less comes in that time


class Stream:
    """Reads a pipe, once for each model that a source names it for."""

    def __init__(self, path: str, mappings: list[FieldMapping]) -> None:
        self._path, self._name = path, "standard input" if path == "-" else printable(path)
        self._readers: dict[str | None, Reader] = {}  # by the model of their source
        self.read_as(mappings)
        self._fd = 0 if path == "-" else None
        self._ended = False
        self._problem: str | None = None  # the last one logged, which is not repeated
        self._first: list[Delivery] = []
        if (fd := self._open()) is not None and (data := self._available(fd)):
            self._feed(self._first.append, data)
        # History that is poured in is replayed by its timestamps, as a file is.
        times = [int(events.time.min()) for d in self._first for events in d.batch.events]
        self.has_backlog = (
            NO_TIME < min(times, default=NO_TIME) < time.time() * SECOND - _HISTORY_FROM
        )

    def read_as(self, mappings: list[FieldMapping]) -> None:
        """Sets the mappings. A new one starts with the header and half-read line of the others."""
        old, self._readers = self._readers, {}
        for mapping in mappings:
            last = old.get(mapping.source.model) or next(iter(old.values()), None)
            reader = Reader(mapping, deepcopy(last.state)) if last else Reader(mapping)
            self._readers[mapping.source.model] = reader

    def run(self, deliver: Deliver, positions: dict[str, Any], stop: threading.Event) -> None:
        while self._first:
            deliver(self._first.pop(0))
        waited, size, is_behind = 0.0, 0, self.has_backlog
        while not (stop.is_set() or self._ended):
            began = time.monotonic()
            if (fd := self._open()) is None:
                stop.wait(_RETRY_SECONDS)
                continue
            data = self._available(fd)
            waited, size = waited + time.monotonic() - began, size + len(data)
            if data:
                self._feed(deliver, data)
            if waited > _BACKLOG_SECONDS:
                waited, size, is_behind = 0, 0, is_behind and size >= _BACKLOG_BYTES
            if self.has_backlog and not (is_behind or self._ended):
                deliver(Delivery(self._name, read_through=began))
        if self._ended and self._fd is not None:
            self._feed(deliver, b"", final=True)
            self._fd = None
            log.info("%s has ended; still serving", self._name)
        while self.has_backlog and not stop.is_set():
            deliver(Delivery(self._name, read_through=time.monotonic()))
            stop.wait(_RETRY_SECONDS)

    def _feed(
        self, deliver: Callable[[Delivery], object], data: bytes, final: bool = False
    ) -> None:
        for reader in self._readers.values():
            deliver(Delivery(self._name, reader.feed(data, final=final)))

    def _open(self) -> int | None:
        if self._fd is None:
            # Opened for writing too, a named pipe does not end when one of its writers does.
            is_named = not self._path.startswith(("/dev/", "/proc/"))
            try:
                self._fd = os.open(self._path, os.O_RDWR if is_named else os.O_RDONLY)
            except OSError as error:
                self._log(error)
        return self._fd

    def _available(self, fd: int) -> bytes:
        pieces: list[bytes] = []
        size, readable = 0, select.poll()
        readable.register(fd, select.POLLIN)
        while size < BLOCK_BYTES and readable.poll(0 if size else _WAIT_MILLISECONDS):
            try:
                piece = os.read(fd, min(BLOCK_BYTES - size, 1 << 20))
            except BlockingIOError:  # another reader of the pipe was first
                break
            except OSError as error:
                self._log(error)
                piece = b""
            if not piece:
                self._ended = True
                break
            pieces.append(piece)
            size += len(piece)
        return b"".join(pieces)

    def _log(self, error: OSError) -> None:
        if self._problem != error.strerror:
            self._problem = error.strerror
            log.error("%s cannot be read: %s", self._name, error.strerror)
