"""The table of history: summaries by period, in rows that add up.

A late label adds a row to its period, so nothing large is rewritten for it.
"""

import logging
import sqlite3
from typing import NamedTuple

import msgspec

from monitor.events.crc import add_crc, verify_crc
from monitor.times import NO_TIME, iso

log = logging.getLogger(__name__)

SCHEMA = (
    "CREATE TABLE history (id INTEGER PRIMARY KEY, series TEXT NOT NULL, zone TEXT NOT NULL,"
    " unit TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER NOT NULL,"
    " counts_crc INTEGER NOT NULL, counts BLOB NOT NULL, crc INTEGER NOT NULL, data BLOB NOT NULL)",
    "CREATE INDEX history_by_period ON history (series, zone, unit, since, until)",
    "CREATE INDEX history_by_age ON history (unit, since)",
    "CREATE TABLE history_start (time INTEGER NOT NULL)",
    f"INSERT INTO history_start VALUES ({NO_TIME})",
)
_KEY = "series = ? AND zone = ? AND unit = ? AND since = ? AND until = ?"


class Key(NamedTuple):
    """Names one period of one series. It may have several rows, which add up."""

    series: str  # JSON: the model, its classes, the kind of rows, and the segment field
    zone: str
    unit: str
    since: int
    until: int

    def __str__(self) -> str:
        model = msgspec.json.decode(self.series)[0]
        return f"the history of model {model} from {iso(self.since)} to {iso(self.until)}"


class DamagedPeriod(Exception):
    """A row of this key fails its checksum."""


class HistoryTable:
    """Reads and writes the rows of history, within the connection's open transaction."""

    def __init__(self, db: sqlite3.Connection, damaged: set[Key]) -> None:
        """`damaged` are the keys that have been logged as such, to which it adds."""
        self._db, self.damaged = db, damaged

    @property
    def start(self) -> int:
        """Nothing earlier is kept."""
        return int(self._db.execute("SELECT time FROM history_start").fetchone()[0])

    @property
    def size(self) -> int:
        query = "SELECT total(length(counts) + length(data)) FROM history"
        return int(self._db.execute(query).fetchone()[0])

    @property
    def first_day(self) -> int | None:
        query = "SELECT min(since) FROM history WHERE unit = 'day'"
        return self._db.execute(query).fetchone()[0]  # type: ignore[no-any-return]

    def add(self, key: Key, counts: bytes, data: bytes) -> None:
        row = *key, *add_crc(counts), *add_crc(data)
        self._db.execute("INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def keys(self, series: str) -> list[Key]:
        query = "SELECT DISTINCT series, zone, unit, since, until FROM history WHERE series = ?"
        return [Key(*row) for row in self._db.execute(query, (series,))]

    def series_of(self, model: str) -> list[str]:
        """Lists the series of a model, the one that was written last at the end."""
        start = msgspec.json.encode([model]).decode()[:-1]
        query = (
            "SELECT series FROM history WHERE series BETWEEN ? AND ? GROUP BY 1 ORDER BY max(id)"
        )
        return [series for (series,) in self._db.execute(query, (start + ",", start + "-"))]

    def sizes(self, key: Key) -> list[int]:
        query = f"SELECT length(data) FROM history WHERE {_KEY} ORDER BY id"
        return [size for (size,) in self._db.execute(query, key)]

    def read(self, key: Key, only_counts: bool = False) -> list[bytes]:
        columns = "counts_crc, counts" if only_counts else "crc, data"
        rows = self._db.execute(f"SELECT {columns} FROM history WHERE {_KEY} ORDER BY id", key)
        try:
            return [verify_crc(*row) for row in rows]
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            if key not in self.damaged:
                self.damaged.add(key)
                log.error("a row of %s is damaged", key)
        if only_counts:
            return self.read(key)
        raise DamagedPeriod

    def delete(self, key: Key) -> None:
        self._db.execute(f"DELETE FROM history WHERE {_KEY}", key)

    def drop_before(self, time: int, units: tuple[str, ...]) -> None:
        for unit in units:
            self._db.execute("DELETE FROM history WHERE unit = ? AND since < ?", (unit, time))
        if "day" in units:
            self._db.execute("UPDATE history_start SET time = ?", (time,))
