"""Reads standard input or a named pipe, which cannot be read twice and so has no position."""

import logging
import os
import select
import threading
from copy import deepcopy
from typing import Any

from monitor.inputs.limits import BLOCK_BYTES
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.reader import Reader
from monitor.inputs.sources.base import Deliver, Delivery
from monitor.text import printable

log = logging.getLogger(__name__)

_WAIT_MILLISECONDS = 250  # between looks at whether to stop
_RETRY_SECONDS = 1


class Stream:
    """Reads a pipe, once for each model that a source names it for."""

    has_backlog = False

    def __init__(self, path: str, mappings: list[FieldMapping]) -> None:
        self._path, self._name = path, "standard input" if path == "-" else printable(path)
        self._readers: dict[str | None, Reader] = {}  # by the model of their source
        self.read_as(mappings)
        self._fd = 0 if path == "-" else None
        self._ended = False
        self._problem: str | None = None  # the last one logged, which is not repeated
        self._open()

    def read_as(self, mappings: list[FieldMapping]) -> None:
        """One that is new starts where the others stand, with their header and half-read line."""
        old, self._readers = self._readers, {}
        for mapping in mappings:
            last = old.get(mapping.source.model) or next(iter(old.values()), None)
            reader = Reader(mapping, deepcopy(last.state)) if last else Reader(mapping)
            self._readers[mapping.source.model] = reader

    def run(self, deliver: Deliver, positions: dict[str, Any], stop: threading.Event) -> None:
        while not (stop.is_set() or self._ended):
            if (fd := self._open()) is None:
                stop.wait(_RETRY_SECONDS)
            elif data := self._available(fd):
                self._feed(deliver, data)
            if self._ended:
                self._feed(deliver, b"", final=True)
                log.info("%s has ended; still serving", self._name)

    def _feed(self, deliver: Deliver, data: bytes, final: bool = False) -> None:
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
