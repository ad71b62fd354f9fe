"""Rewrites a database of format 1 as format 2, in one transaction: all of it, or nothing."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from monitor.events.crc import add_crc, verify_crc
from monitor.join.runs.store import SCHEMA, RunStore
from monitor.store import codec
from monitor.store.arrays import StoredArrays
from monitor.store.format_1 import migration
from monitor.store.history import table as history
from monitor.store.records.join_entries import as_columns, decode_entries

_IDS_AT_A_TIME = 50_000


def upgrade_from_format_1(db: sqlite3.Connection, directory: Path) -> None:
    """The tables `arrays` and `requests` are the same in both formats."""
    arrays = StoredArrays(db)

    def rewrite(table: str, key: str, migrate: Callable[[Any, Any], object]) -> None:
        for row, *record in db.execute(f"SELECT {key}, crc, data FROM {table}").fetchall():
            migrated = migrate(row, codec.decode(verify_crc(*record), arrays.load))
            data = codec.encode(migrated, arrays.number_of if table == "checkpoint" else None)
            db.execute(
                f"UPDATE {table} SET crc = ?, data = ? WHERE {key} = ?", (*add_crc(data), row)
            )

    with db:
        db.execute("BEGIN IMMEDIATE")
        rewrite("checkpoint", "rowid", lambda _, stored: migration.checkpoint(stored))
        rewrite("journal", "id", lambda _, stored: migration.command(stored))
        rewrite("positions", "source", migration.position)
        # Format 1 does not say whether events came by HTTP, so they may have.
        db.execute("INSERT INTO positions VALUES ('http', ?, ?)", add_crc(codec.encode(0)))
        for number, data in db.execute("SELECT id, data FROM outbox").fetchall():
            entry = codec.encode(migration.outbox_entry(codec.decode(data)))
            db.execute("UPDATE outbox SET data = ? WHERE id = ?", (entry, number))
        for statement in history.SCHEMA:
            db.execute(statement)
        db.execute("PRAGMA user_version = 2")
        _move_halves_to_runs(db, directory)


def _move_halves_to_runs(db: sqlite3.Connection, directory: Path) -> None:
    for statement in SCHEMA:
        db.execute(statement)
    runs, halves = RunStore(db, directory), db.execute("SELECT id, slots FROM halves")
    try:
        while some := halves.fetchmany(_IDS_AT_A_TIME):
            runs.put(as_columns([(id_, each) for id_, own in some for each in decode_entries(own)]))
        with runs.written():
            db.execute("DROP TABLE halves")
            db.execute("DROP TABLE deadlines")
            db.commit()
    except BaseException:
        runs.roll_back()
        raise
    runs.abandon_merge()
