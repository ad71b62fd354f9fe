"""Delivers each row of a bucket's objects, or of a Delta table, once."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

from monitor.config.urls import is_url
from monitor.errors import MonitorError
from monitor.events.batch import Batch
from monitor.inputs.failures import UNFORESEEN
from monitor.inputs.files import read_whole
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.patterns import includes
from monitor.inputs.sources.base import Deliver, Delivery, stored_under
from monitor.inputs.sources.compaction import Compaction
from monitor.inputs.sources.files.sender import Sender
from monitor.inputs.sources.files.sharing import gives_way
from monitor.inputs.sources.objects.listings import POLL_SECONDS, Listed, ObjectListing
from monitor.inputs.sources.objects.position import KEY_PREFIX, ObjectPosition
from monitor.inputs.storage.buckets import Gone, Unreachable
from monitor.inputs.storage.finding import absolute
from monitor.inputs.storage.opening import Open, in_turn, open_file
from monitor.inputs.storage.stored_file import StoredFile
from monitor.text import printable

log = logging.getLogger(__name__)


class Objects:
    """Polls one pattern, and reads each new file from its start to its end."""

    def __init__(
        self,
        mapping: FieldMapping,
        configured: Sequence[FieldMapping] = (),
        has_backlog: bool = True,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`configured` has all sources of files, in their order."""
        self._mapping, self._configured, self._clock = mapping, configured, clock
        self.has_backlog, self._model = has_backlog, mapping.source.model
        self._pattern = absolute(mapping.source.file or "")
        self._listing = ObjectListing(self._pattern, clock)
        earlier = configured[: next((at for at, m in enumerate(configured) if m is mapping), 0)]
        self._left_to = [
            absolute(m.source.file or "") for m in earlier if gives_way(mapping.source, m.source)
        ]
        self._positions: dict[str, ObjectPosition] = {}  # by path
        self._files: dict[str, StoredFile] = {}  # of a table, as they were last listed
        self._problem: str | None = None  # the last one logged, which is not repeated
        self._is_behind, self._stop = True, threading.Event()

    def run(self, deliver: Deliver, positions: dict[str, Any], stop: threading.Event) -> None:
        self._stop = stop
        self.start(deliver, positions)
        if self.has_backlog:
            log.info("following %s", printable(self._pattern))
        while not stop.is_set():
            self.poll()
            stop.wait(POLL_SECONDS if is_url(self._pattern) else 1)

    def start(self, deliver: Deliver, positions: dict[str, Any]) -> None:
        self._deliver, self._sender = deliver, Sender(deliver)
        source = os.fsencode(f"{KEY_PREFIX}{self._model or ''}:{self._pattern}")
        self._compaction = Compaction(source, self._clock, self._sender.store)
        stored = stored_under(KEY_PREFIX, positions, ObjectPosition)
        self._compaction.restore(positions, stored.__contains__)
        for position in sorted(stored.values(), key=lambda found: found.model != self._model):
            if position.path in self._positions or not self._reads(position.path):
                continue
            if position.model != self._model and not self._has_reader(position):
                self._sender.store(position.key, None)  # its source's `model` has changed
                position.model = self._model
                self._sender.store(position.key, position)
            if position.model == self._model:
                self._positions[position.path] = position

    def _reads(self, path: str) -> bool:
        is_left = any(includes(pattern, path) for pattern in self._left_to)
        return includes(self._pattern, path) and not is_left

    def _has_reader(self, position: ObjectPosition) -> bool:
        return any(
            other.source.model == position.model
            and includes(absolute(other.source.file or ""), position.path)
            for other in self._configured
        )

    def poll(self) -> None:
        began, is_behind, self._is_behind = self._clock(), self._is_behind, True
        try:
            self._read_new(self._listing.poll(is_behind or self._compaction.has_waiting))
        except (MonitorError, OSError) as error:
            self._sender.flush()
            if self._problem != (problem := getattr(error, "strerror", None) or str(error)):
                log.error("%s cannot be read: %s", printable(self._pattern), problem)
            self._problem = problem
            self._deliver(Delivery(unreachable=True))
            return
        self._sender.flush()
        if self._problem:
            log.info("%s can be read again", printable(self._pattern))
        self._problem = None
        if self.has_backlog and not self._stop.is_set():
            self._deliver(Delivery(read_through=began))

    def _read_new(self, listed: Listed) -> None:
        files = {f.path: f for f in listed.files if not self._left_to or self._reads(f.path)}
        gone = [p for path, p in self._positions.items() if listed.is_whole and path not in files]
        new = [file for file in files.values() if not self._is_read(file)]
        if listed.are_read:
            for file in new:
                self._finish(self._position_of(file)[0])
            new = []
        for position in gone:
            if listed.is_table and new and not self._compaction.has_all_of(position.key):
                self._recall(position)
            self._drop(position)
        if listed.is_whole and listed.is_table:
            self._files = files
        may_repeat, is_complete = bool(self._compaction), True
        new = [file for file in new if not self._compaction.is_waiting(self._new(file).key)]
        with closing(in_turn(sorted(new, key=lambda f: (f.modified, f.path)))) as in_order:
            for file, open_ in in_order:
                try:
                    self._read(file, open_, may_repeat, listed.is_table)
                except (Gone, FileNotFoundError):
                    is_complete = False
                if self._stop.is_set():
                    return
        self._is_behind = not is_complete
        if listed.is_whole and is_complete:
            self._compaction.forget_gone(at_once=listed.is_table)

    def _is_read(self, file: StoredFile) -> bool:
        position = self._positions.get(file.path)
        return bool(position and position.finished and position.e_tag == file.e_tag)

    def _new(self, file: StoredFile) -> ObjectPosition:
        return ObjectPosition(
            self._model, file.path, file.e_tag, [*file.partition] if file.view else []
        )

    def _position_of(self, file: StoredFile) -> tuple[ObjectPosition, str | None]:
        """Gives the file's position, and the key of any object that it replaces."""
        old = self._positions.get(file.path)
        if old and old.e_tag == file.e_tag:
            return old, None
        if old:
            self._compaction.note_gone(old.key)
        return self._new(file), old.key if old else None

    def _keep(self, position: ObjectPosition) -> None:
        if (old := self._positions.get(position.path)) and old is not position:
            self._drop(old)
        self._positions[position.path] = position
        self._sender.store(position.key, position)

    def _drop(self, position: ObjectPosition) -> None:
        del self._positions[position.path]
        self._sender.store(position.key, None)
        self._compaction.note_gone(position.key)

    def _finish(self, position: ObjectPosition) -> None:
        position.finished = True
        self._keep(position)

    def _read(self, file: StoredFile, open_: Open, may_repeat: bool, is_table: bool) -> None:
        position, earlier = self._position_of(file)
        key, folder = position.key, os.fsencode(file.path.rpartition("/")[0])
        mapping, name = self._mapping.within(file.partition), printable(file.path)
        with open_() as opened:
            try:
                if may_repeat and not position.rows:
                    batches = read_whole(opened, mapping, view=file.view)
                    if not self._compaction.examine(key, folder, batches, earlier, is_table):
                        return
                    opened.seek(0)
                for batch in read_whole(opened, mapping, skip=position.rows, view=file.view):
                    position.rows += batch.rows
                    self._keep(position)
                    self._sender.add(name, self._compaction.without_repeats(key, folder, batch))
                    if self._stop.is_set():
                        return
            except OSError:  # of the local disk
                raise
            except MonitorError as error:  # it will never change, so it is not tried again
                log.error("%s cannot be read: %s", name, error)
            except UNFORESEEN:
                log.exception("%s cannot be read: internal error", name)
        self._finish(position)

    def _recall(self, position: ObjectPosition) -> None:
        """Reads a file that the table has dropped, since a new file may repeat its rows."""
        file = self._files.get(position.path) or StoredFile(
            position.path, tuple(position.partition)
        )
        try:
            with open_file(file) as opened:
                batches = read_whole(opened, self._mapping.within(file.partition), view=file.view)
                self._compaction.note_replaced(position.key, _first(batches, position.rows or None))
        except Unreachable:
            raise
        except (MonitorError, FileNotFoundError):
            problem = "was vacuumed before its replacement was read; its rows may count again"
            log.warning("%s %s", printable(file.path), problem)


def _first(batches: Iterator[Batch], rows: int | None) -> Iterator[Batch]:
    """The batches that hold so many rows; all of them for None."""
    for batch in batches:
        yield batch
        if rows is not None and (rows := rows - batch.rows) <= 0:
            return
