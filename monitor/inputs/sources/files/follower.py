"""Follows files through rotation, truncation and replacement.

What can be lost: lines that are written and then truncated away, with no copy left in the same
folder, between two polls or while the monitor is down.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Generator
from typing import Any

from monitor.inputs.mapping import FieldMapping
from monitor.inputs.patterns import expand
from monitor.inputs.sources.base import Deliver, Delivery
from monitor.inputs.sources.files.restoring import restore_positions
from monitor.inputs.sources.files.sender import Sender
from monitor.inputs.sources.files.source import FileSource, FollowerContext
from monitor.inputs.sources.files.subfolders import Subfolders
from monitor.text import printable

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
WATERMARK_SECONDS = 1

_TURN_SECONDS = 0.25  # so that one source's backlog holds up neither the others nor a stop


class Files:
    """Polls all file sources in turn, on one thread."""

    has_backlog = True

    def __init__(
        self, mappings: list[FieldMapping], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._mappings, self._clock = mappings, clock
        self._sources: list[FileSource] = []
        self._rounds: dict[FileSource, Generator[None, None, bool]] = {}  # those under way
        self._read_through: dict[FileSource, float] = {}
        self._watermark = -math.inf
        self._stop = threading.Event()

    def run(self, deliver: Deliver, positions: dict[str, Any], stop: threading.Event) -> None:
        self._stop = stop
        self.start(deliver, positions)
        while not stop.is_set():
            began, sent = time.thread_time(), self._sender.deliveries
            if self.poll():
                continue
            if self._sender.deliveries > sent:  # more is likely to follow
                stop.wait(POLL_SECONDS / 2)
            else:  # with many files, poll less often rather than burn a core
                stop.wait(min(max(POLL_SECONDS, 200 * (time.thread_time() - began)), 0.8))
        self.close()

    def start(self, deliver: Deliver, positions: dict[str, Any]) -> None:
        self._deliver, self._sender = deliver, Sender(deliver)
        context = FollowerContext(self._clock, self._sender, self._sources)
        for mapping in self._mappings:
            self._sources.append(FileSource(mapping, context))
        self._read_through = dict.fromkeys(self._sources, -math.inf)
        self._subfolders = Subfolders([mapping.source.file or "" for mapping in self._mappings])
        for _ in restore_positions(self._sources, positions):
            if self._stop.is_set():
                return
        for source in self._sources:
            source.restore_compaction(positions)
            name = printable(source.mapping.source.file or "")
            if source.is_repeated:
                log.warning("%s is named again; to count it twice, give each its own `model`", name)
            else:
                is_there = expand(source.listing.pattern, subfolders=False)
                log.info("following %s%s", name, "" if is_there else " (no such file yet)")

    def close(self) -> None:
        self._rounds.clear()
        for source in self._sources:
            source.close()

    def poll(self) -> bool:
        """Read what is new. True if there may be more to read at once."""
        has_more, now = bool(self._rounds), self._clock()  # files may grow during a long round
        for source in self._sources:
            if source not in self._rounds and source.listing.is_due(now):
                source.listing.refresh(now)
                self._rounds[source] = source.read_round()
        for source in [source for source in self._sources if source in self._rounds]:
            has_more |= not self._take_turn(source)
        self._sender.flush()
        self._subfolders.look(now)
        lowest = min(self._read_through.values(), default=now)
        if lowest > -math.inf and lowest >= self._watermark + WATERMARK_SECONDS:
            self._watermark = lowest
            self._deliver(Delivery(read_through=lowest))
        return has_more

    def _take_turn(self, source: FileSource) -> bool:
        """Reads a source for a moment. True if all that its listing showed has now been read."""
        until = self._clock() + _TURN_SECONDS
        try:
            while self._clock() < until and not self._stop.is_set():
                next(self._rounds[source])
        except StopIteration as end:
            del self._rounds[source]
            if end.value:
                self._read_through[source] = source.listing.made_at
                return True
        return False
