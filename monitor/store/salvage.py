"""Copies the rows of a damaged database that can be read and pass their checksums."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from monitor.alerts.alert import AlertTransition
from monitor.counts.calendar import Calendar
from monitor.engine.unused import Part
from monitor.events.crc import verify_crc
from monitor.store import checksums, codec
from monitor.store.database import APPLICATION, FORMAT
from monitor.store.history.archive import UNITS
from monitor.store.history.table import Key
from monitor.store.store import Reply, checked_position
from monitor.store.unused import UnusedTable
from monitor.times import NO_TIME

DAMAGE = sqlite3.DatabaseError, msgspec.DecodeError, ValueError

# What a user loses with a row. The losses of the other tables show when the engine is restored.
_LOSSES = {
    "positions": "how far a source was read, so it is read and counted again from its start",
    "runs": "some waiting ids",
    "taken": "the record of which ids in a run still wait",
    "requests": "the reply to an Idempotency-Key, so that request counts again if it is repeated",
    "outbox": "a notification that was not delivered yet",
    "history": "a row of the history, so one period may have too few events",
    "history_start": "where the history starts, which is found again",
    "journal": "a command of the journal",
    "unused": "some counts or ids that the config does not use",
}
_HEADER = "application_id", "user_version", "integrity_check(1)"
_LONGEST_SKIP = 1 << 32  # row numbers


def copy_sound_rows(source: sqlite3.Connection, db: sqlite3.Connection) -> list[str]:
    """`db` has the tables, empty. Returns what was lost, in words."""
    source.text_factory, lost = lambda text: text.decode(errors="replace"), []
    for (table,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
        if table == "sqlite_sequence":
            continue
        columns = [column[1] for column in db.execute(f"PRAGMA table_info({table})")]
        db.execute(f"DELETE FROM {table}")
        for row in _readable_rows(source, table):
            try:
                lost += _check(table, named := dict(zip(columns, row, strict=True)))
            except (*DAMAGE, TypeError, LookupError, OverflowError):
                lost += [_LOSSES[table]] if table in _LOSSES else []
                continue
            with suppress(sqlite3.IntegrityError):
                db.execute(f"INSERT INTO {table} VALUES (:{', :'.join(columns)})", named)
    changed = checksums.changed_tables(db)
    lost += [_LOSSES[table] for table in changed]
    if "taken" in changed:  # its run would bring back ids that are done with, or in a later run
        db.execute(
            f"DELETE FROM runs WHERE checksum(CAST(id AS BLOB)) = {checksums.gap(db, 'taken')}"
        )
    if "unused" in changed:  # counts are in several rows, of which one may be gone
        _drop_unreadable_counts(db)
    if "history_start" in changed or not db.execute("SELECT 1 FROM history_start").fetchone():
        db.execute("DELETE FROM history_start")
        db.execute("INSERT INTO history_start VALUES (?)", (NO_TIME,))
    if not (lost or _is_well_formed(source)):
        lost.append("some of SQLite's own structure, which is built again")
    return list(dict.fromkeys(lost))


def _is_well_formed(source: sqlite3.Connection) -> bool:
    with suppress(*DAMAGE):
        source.execute("PRAGMA writable_schema = RESET")
        header = [source.execute(f"PRAGMA {name}").fetchone()[0] for name in _HEADER]
        return header == [APPLICATION, FORMAT, "ok"]
    return False


def _readable_rows(source: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """Past a page that cannot be read, it skips ahead in growing steps."""
    last, skip = -1, 1
    while skip < _LONGEST_SKIP:
        try:
            query = f"SELECT rowid, * FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT 1"
            if not (row := source.execute(query, (last + skip,)).fetchone()):
                return
        except (*DAMAGE, MemoryError):
            skip += 1 + skip // 64
            continue
        last, skip = max(row[0], last + 1), 1
        yield row[1:]


def _check(table: str, row: dict[str, Any]) -> list[str]:
    """Raises if the row is to be left out."""
    if table == "history":
        key = Key(*(row[name] for name in Key._fields))
        if key.unit not in UNITS or Calendar(key.zone).period(key.since, key.unit) != key[3:]:
            raise ValueError(f"{key} is no period")
        try:
            verify_crc(row["crc"], row["data"])
        except sqlite3.DatabaseError:  # it stays, emptied, so that readers are told
            was_emptied, row["data"] = row["data"] == b"", b""
            return [] if was_emptied else [f"a row of {key}"]
    elif "crc" in row:
        verify_crc(row["crc"], row["data"])
    if table == "positions":
        checked_position(row["source"], row["crc"], row["data"])
    elif table == "requests":
        msgspec.msgpack.decode(row["data"], type=Reply)
    elif table == "outbox":
        codec.convert(codec.decode(row["data"]), AlertTransition)
    return []


def _drop_unreadable_counts(db: sqlite3.Connection) -> None:
    table = UnusedTable(db)
    for (text,) in db.execute("SELECT DISTINCT part FROM unused").fetchall():
        try:
            table.counts(msgspec.json.decode(text, type=Part))
        except (*DAMAGE, KeyError):
            db.execute("DELETE FROM unused WHERE part = ?", (text,))
