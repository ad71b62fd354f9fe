"""The engine on disk: a checkpoint, and a journal of the commands since.

A commit writes whichever is cheaper, so one event costs little however large the windows are,
and a million events cost little however many they are.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import msgspec

from monitor.events.crc import add_crc, verify_crc
from monitor.store import codec
from monitor.store.arrays import StoredArrays
from monitor.store.records.engine import Checkpoint, Command

_LONGEST_JOURNAL = 1000  # commands; this and the next bound the time that a restart takes
_LARGEST_JOURNAL = 64 << 20
_SMALLEST_CHECKPOINT = 1 << 20
_DEARER = 4  # a checkpoint's byte against the journal's, since it is gathered from all over


class Journaled(Protocol):
    @property
    def cost(self) -> int:
        """About its size in bytes."""

    def save(self) -> Command: ...


class Journal:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._arrays = db, StoredArrays(db)
        self._unwritten: list[Journaled] = []
        self._room = self._entries = 0
        self._wants_checkpoint = False

    def load(self) -> tuple[Checkpoint | None, Iterator[Command]]:
        self._arrays, self._unwritten = StoredArrays(self._db), []
        self._room = self._entries = 0
        row = self._db.execute("SELECT crc, data FROM checkpoint").fetchone()
        self._wants_checkpoint = row is None
        if row is None:
            if self._db.execute("SELECT 1 FROM journal UNION ALL SELECT 1 FROM runs").fetchone():
                raise sqlite3.DatabaseError("its checkpoint is missing")
            return None, iter(())
        stored = codec.decode(verify_crc(*row), self._arrays.load)
        entries = self._db.execute("SELECT crc, data FROM journal ORDER BY id")
        commands = (msgspec.convert(codec.decode(verify_crc(*each)), Command) for each in entries)
        return msgspec.convert(stored, Checkpoint), commands

    def append(self, command: Journaled) -> None:
        self._room, self._entries = self._room - command.cost, self._entries + 1
        self._unwritten.append(command)
        if self._room < 0 or self._entries > _LONGEST_JOURNAL or self._wants_checkpoint:
            self.request_checkpoint()

    def request_checkpoint(self) -> None:
        self._wants_checkpoint, self._unwritten = True, []

    @contextmanager
    def written(self, checkpoint: Callable[[], Checkpoint]) -> Iterator[None]:
        """Writes to the open transaction. What it wrote counts only if the block succeeds."""
        if self._wants_checkpoint:
            arrays = StoredArrays(self._db, self._arrays)
            data = codec.encode(checkpoint(), arrays.number_of)
            arrays.delete_unused()
            self._db.execute("DELETE FROM journal")
            self._db.execute("DELETE FROM checkpoint")
            self._db.execute("INSERT INTO checkpoint VALUES (?, ?)", add_crc(data))
            yield
            self._arrays, self._entries, self._wants_checkpoint = arrays, 0, False
            size = arrays.bytes_written + len(data)
            self._room = min(max(_DEARER * size, _SMALLEST_CHECKPOINT), _LARGEST_JOURNAL)
        elif self._unwritten:
            entries = (add_crc(codec.encode(command.save())) for command in self._unwritten)
            self._db.executemany("INSERT INTO journal (crc, data) VALUES (?, ?)", entries)
            yield
            self._unwritten = []
        else:
            yield
