"""A checksum for each table, of the columns that no row's own checksum covers.

It is the sum of the rows' checksums, which triggers keep up. So a row that is missing or has a
changed key is noticed too.
"""

import sqlite3
import zlib

SCHEMA = "CREATE TABLE IF NOT EXISTS checksums (name TEXT PRIMARY KEY, total INTEGER NOT NULL)"
COVERED = {
    "positions": "source",
    "runs": "id",
    "taken": "id",
    "requests": "key time data",
    "outbox": "id receiver data",
    "history": "series zone unit since until",
    "history_start": "time",
    "unused": "model part holds until",
}


def keep_up(db: sqlite3.Connection) -> None:
    """Keeps the checksums current for this connection's writes, and adds any that is missing."""
    db.create_function("checksum", -1, _checksum, deterministic=True)
    known = dict(db.execute("SELECT name, total FROM checksums"))
    for table, columns in COVERED.items():
        if table not in known:
            db.execute(f"INSERT INTO checksums VALUES ('{table}', ({_total(table)}))")
        new, old = (_of_row(table, row) for row in ("new.", "old."))
        for event, change in (
            ("INSERT", new),
            ("DELETE", f"-{old}"),
            (f"UPDATE OF {columns.replace(' ', ', ')}", f"{new} - {old}"),
        ):
            db.execute(
                f"CREATE TEMP TRIGGER {table}_{event[:6]} AFTER {event} ON main.{table} BEGIN"
                f" UPDATE checksums SET total = total + {change} WHERE name = '{table}'; END"
            )
    db.commit()


def changed_tables(db: sqlite3.Connection) -> list[str]:
    db.create_function("checksum", -1, _checksum, deterministic=True)
    return [table for table in COVERED if gap(db, table)]


def gap(db: sqlite3.Connection, table: str) -> int:
    """If one row is missing, this is its checksum."""
    query = f"SELECT total - ({_total(table)}) FROM checksums WHERE name = '{table}'"
    return next((int(difference) for (difference,) in db.execute(query)), 0)


def _total(table: str) -> str:
    return f"SELECT coalesce(sum({_of_row(table)}), 0) FROM {table} NOT INDEXED"


def _of_row(table: str, prefix: str = "") -> str:
    columns = (f"CAST({prefix}{column} AS BLOB)" for column in COVERED[table].split())
    return f"checksum({', '.join(columns)})"


def _checksum(*values: bytes | None) -> int:
    return zlib.crc32(b"\0".join(value or b"" for value in values))
