"""The engine on disk: a checkpoint, and a journal of the commands since.

A commit writes whichever is cheaper, so one event costs little however large the windows are,
and a million events cost little however many they are.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from monitor.engine.commands import COMMANDS, Command, tagged
from monitor.engine.engine import Checkpoint
from monitor.events.crc import add_crc, verify_crc
from monitor.store import codec
from monitor.store.arrays import StoredArrays

_LONGEST_JOURNAL = 1000  # commands; this and the next bound the time that a restart takes
_LARGEST_JOURNAL = 64 << 20
_SMALLEST_CHECKPOINT = 1 << 20
_DEARER = 4  # a checkpoint's byte against the journal's, since it is gathered from all over


class Journal:
    """It gathers commands, and writes them or a checkpoint at each commit."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._arrays = db, StoredArrays(db)
        self._unwritten: list[Command] = []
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
        commands = (_command(codec.decode(verify_crc(*entry))) for entry in entries)
        return codec.convert(stored, Checkpoint), commands

    def append(self, command: Command) -> None:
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
            entries = (add_crc(codec.encode(tagged(command))) for command in self._unwritten)
            self._db.executemany("INSERT INTO journal (crc, data) VALUES (?, ?)", entries)
            yield
            self._unwritten = []
        else:
            yield


def _command(plain: dict[str, Any]) -> Command:
    if plain.get("type") not in COMMANDS:
        raise sqlite3.DatabaseError("the journal has an unknown command")
    return codec.convert(plain, COMMANDS[plain["type"]])
