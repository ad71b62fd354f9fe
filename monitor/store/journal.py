"""The engine on disk: a checkpoint, and a journal of the commands since.

A commit writes whichever is cheaper, so one event costs little however large the windows are,
and a million events cost little however many they are. Commands are numbered without gaps, and each
model has a row of its own, so that damage is noticed and stays local.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import structs

from monitor.engine.checkpoint import Checkpoint
from monitor.engine.commands import COMMANDS, Command, tagged
from monitor.engine.model import ModelState
from monitor.events.crc import add_crc, verify_crc
from monitor.store import codec
from monitor.store.arrays import StoredArrays

SCHEMA = ("CREATE TABLE models (name TEXT PRIMARY KEY, crc INTEGER NOT NULL, data BLOB NOT NULL)",)
# The row of `models` that names none has the checkpoint's last command, and a copy of its config.
ORIGIN = ""

_LONGEST_JOURNAL = 1000  # commands; this and the next bound the time that a restart takes
_LARGEST_JOURNAL = 64 << 20
_SMALL_COMMIT = 8 << 20
_SMALLEST_CHECKPOINT = 1 << 20
_CHECKPOINT_COST = 4  # of writing one of its bytes, in bytes of the journal


class Journal:
    """Gathers commands, and writes them or a checkpoint at each commit."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._arrays = db, StoredArrays(db)
        self._unwritten: list[Command] = []
        self._room = self._entries = self._cost = self._most_cost = 0
        self._wants_checkpoint = False
        self.last_number = 0  # of the commands that are stored

    def load(self) -> tuple[Checkpoint | None, Iterator[Command]]:
        self._arrays, self._unwritten = StoredArrays(self._db), []
        self._room = self._entries = self._cost = self._most_cost = 0
        self.last_number = last_number(self._db)
        row = self._db.execute("SELECT crc, data FROM checkpoint").fetchone()
        self._wants_checkpoint = row is None
        if row is None:
            if needs_checkpoint(self._db):
                raise sqlite3.DatabaseError("its checkpoint is missing")
            return None, iter(())
        stored = codec.decode(verify_crc(*row), self._arrays.load)
        checkpoint = codec.convert(stored | {"models": {}}, Checkpoint)
        for name, state in stored["models"].items():  # one at a time, for less memory
            state = state or codec.decode(model_row(self._db, name), self._arrays.load)
            checkpoint.models[name] = codec.convert(state, ModelState)
        (count,) = self._db.execute("SELECT count(*) FROM journal").fetchone()
        if first_number(self._db) + count != self.last_number:
            raise sqlite3.DatabaseError("a command of its journal is missing")
        entries = self._db.execute("SELECT crc, data FROM journal ORDER BY id")
        return checkpoint, (command_of(*entry) for entry in entries)

    def append(self, command: Command) -> None:
        self._cost, self._entries = self._cost + command.cost, self._entries + 1
        self._unwritten.append(command)
        is_full = self._cost > self._most_cost or self._entries > _LONGEST_JOURNAL
        if is_full or self._wants_checkpoint:
            self.request_checkpoint()

    def request_checkpoint(self) -> None:
        self._wants_checkpoint, self._unwritten = True, []

    @contextmanager
    def written(self, checkpoint: Callable[[], Checkpoint]) -> Iterator[None]:
        """Writes to the open transaction. What it wrote counts only if the block succeeds."""
        if self._wants_checkpoint:
            arrays = StoredArrays(self._db, self._arrays)
            state, number = checkpoint(), self.last_number + 1
            models = {name: codec.encode(s, arrays.number_of) for name, s in state.models.items()}
            models[ORIGIN] = codec.encode((number, state.config))
            rest = structs.replace(state, models=dict.fromkeys(state.models))
            data = codec.encode(rest, arrays.number_of)
            arrays.delete_unused()
            for table in "journal", "checkpoint", "models":
                self._db.execute(f"DELETE FROM {table}")
            self._db.execute("INSERT INTO checkpoint VALUES (?, ?)", add_crc(data))
            rows = ((name, *add_crc(encoded)) for name, encoded in models.items())
            self._db.executemany("INSERT INTO models VALUES (?, ?, ?)", rows)
            yield
            self._arrays, self._entries, self._wants_checkpoint = arrays, 0, False
            self.last_number = number
            size = arrays.bytes_written + len(data) + sum(map(len, models.values()))
            self._room = min(max(_CHECKPOINT_COST * size, _SMALLEST_CHECKPOINT), _LARGEST_JOURNAL)
        elif self._unwritten:
            numbered = enumerate(self._unwritten, self.last_number + 1)
            entries = ((n, *add_crc(codec.encode(tagged(command)))) for n, command in numbered)
            self._db.executemany("INSERT INTO journal VALUES (?, ?, ?)", entries)
            yield
            self.last_number, self._unwritten = self.last_number + len(self._unwritten), []
            self._room -= self._cost
        else:
            yield
        # If a commit like this one would not fit, the next holds few commands before it gives up.
        self._most_cost = self._room if self._cost <= self._room else min(self._room, _SMALL_COMMIT)
        self._cost = 0


def needs_checkpoint(db: sqlite3.Connection) -> bool:
    """Whether it has rows that are only written once there is a checkpoint."""
    return bool(db.execute("SELECT 1 FROM journal UNION ALL SELECT 1 FROM runs").fetchone())


def last_number(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT max(id) FROM journal").fetchone()[0] or first_number(db))


def first_number(db: sqlite3.Connection) -> int:
    row = db.execute("SELECT crc, data FROM models WHERE name = ?", (ORIGIN,)).fetchone()
    return int(codec.decode(verify_crc(*row))[0]) if row else 0


def model_row(db: sqlite3.Connection, name: str) -> bytes:
    if not (row := db.execute("SELECT crc, data FROM models WHERE name = ?", (name,)).fetchone()):
        raise sqlite3.DatabaseError(f"model {name} is missing")
    return verify_crc(*row)


def command_of(crc: int, data: bytes) -> Command:
    plain = codec.decode(verify_crc(crc, data))
    if plain.get("type") not in COMMANDS:
        raise sqlite3.DatabaseError("the journal has an unknown command")
    return codec.convert(plain, COMMANDS[plain["type"]])
