"""Rewrites a database of an earlier format, in one transaction: all of it, or nothing."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from monitor.engine.checkpoint import Checkpoint
from monitor.events.crc import add_crc, verify_crc
from monitor.join.runs.store import SCHEMA, RunStore
from monitor.store import checksums, codec, journal, unused
from monitor.store.arrays import StoredArrays
from monitor.store.history import table as history
from monitor.store.migrations import FORMAT, format_1, format_2, format_2_join, format_2_rules
from monitor.store.migrations.format_1_join import as_columns, decode_entries

_IDS_AT_A_TIME = 50_000


def upgrade(db: sqlite3.Connection, version: int, directory: Path) -> None:
    """Upgrades the database. The tables that are not named here are the same in all formats."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        db.execute(f"PRAGMA user_version = {FORMAT}")
        try:
            if version == 1:
                _from_format_1(db)
            _from_format_2(db)
            if version == 2:
                _rewrite(db, "runs", "id", lambda _, old: format_2_join.run(old))
        except (KeyError, TypeError, ValueError) as error:
            raise sqlite3.DatabaseError(f"a record of format {version}: {error!r}") from error
        if version == 1:
            _move_halves_to_runs(db, directory)


def _from_format_1(db: sqlite3.Connection) -> None:
    _rewrite_checkpoint(db, format_1.checkpoint)
    _rewrite(db, "journal", "id", lambda _, old: format_1.command(old))
    _rewrite(db, "positions", "source", format_1.position)
    # Format 1 does not say whether events came by HTTP, so they may have.
    db.execute("INSERT INTO positions VALUES ('http', ?, ?)", add_crc(codec.encode(0)))
    _rewrite_outbox(db, format_1.transition)
    for statement in history.SCHEMA:
        db.execute(statement)


def _from_format_2(db: sqlite3.Connection) -> None:
    def checked(old: Any) -> Any:
        config = codec.convert(new := format_2.checkpoint(old), Checkpoint).config
        _rewrite(db, "journal", "id", lambda _, command: format_2.command(command, config))
        return new

    _rewrite_checkpoint(db, checked)
    for statement in *journal.SCHEMA, *unused.SCHEMA, checksums.SCHEMA:
        db.execute(statement)
    _rewrite_outbox(db, format_2_rules.transition)


def _rewrite(db: sqlite3.Connection, table: str, key: str, migrate: Callable[..., object]) -> None:
    for row, *record in db.execute(f"SELECT {key}, crc, data FROM {table}").fetchall():
        data = codec.encode(migrate(row, codec.decode(verify_crc(*record))))
        db.execute(f"UPDATE {table} SET crc = ?, data = ? WHERE {key} = ?", (*add_crc(data), row))


def _rewrite_checkpoint(db: sqlite3.Connection, migrate: Callable[[Any], object]) -> None:
    for record in db.execute("SELECT crc, data FROM checkpoint").fetchall():
        old_arrays = StoredArrays(db)
        new = migrate(codec.decode(verify_crc(*record), old_arrays.load))
        arrays = StoredArrays(db, old_arrays)
        data = codec.encode(new, arrays.number_of)
        arrays.delete_unused()
        db.execute("UPDATE checkpoint SET crc = ?, data = ?", add_crc(data))


def _rewrite_outbox(db: sqlite3.Connection, migrate: Callable[[Any], object]) -> None:
    for number, data in db.execute("SELECT id, data FROM outbox").fetchall():
        entry = codec.encode(migrate(codec.decode(data)))
        db.execute("UPDATE outbox SET data = ? WHERE id = ?", (entry, number))


def _move_halves_to_runs(db: sqlite3.Connection, directory: Path) -> None:
    for statement in SCHEMA:
        db.execute(statement)
    runs, halves = RunStore(db, directory), db.execute("SELECT id, slots FROM halves")
    try:
        while some := halves.fetchmany(_IDS_AT_A_TIME):
            runs.put(
                as_columns([(id_, entry) for id_, slots in some for entry in decode_entries(slots)])
            )
        with runs.written():
            db.execute("DROP TABLE halves")
            db.execute("DROP TABLE deadlines")
            db.commit()
    except BaseException:
        runs.roll_back()
        raise
    runs.abandon_merge()
