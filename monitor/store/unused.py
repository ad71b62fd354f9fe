"""The table of what the config has no use for at present: counts and waiting ids."""

import io
import sqlite3
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
import numpy as np

from monitor.engine.unused import CONTENTS, Part
from monitor.events.crc import add_crc, verify_crc
from monitor.join.runs.encoding import Rows
from monitor.join.runs.keys import keys_of
from monitor.join.runs.layout import RunLayout
from monitor.join.runs.run import ID, Run, write_run
from monitor.store import codec

SCHEMA = (
    "CREATE TABLE unused (id INTEGER PRIMARY KEY, model TEXT NOT NULL, part TEXT NOT NULL,"
    " holds TEXT NOT NULL, until INTEGER NOT NULL, crc INTEGER NOT NULL, data BLOB NOT NULL)",
)
Holds = Literal["counts", "ids"]

_LARGEST_ROW = 64 << 20  # bytes; SQLite takes at most 1 GB


class UnusedTable:
    """Reads and writes it within the open transaction. A row is kept until its time `until`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def parts(self) -> list[Part]:
        query = "SELECT DISTINCT part FROM unused WHERE holds = 'counts' ORDER BY id"
        return [_part(text) for (text,) in self._db.execute(query)]

    def models(self) -> list[str]:
        return [part.model for part in self.parts()]

    def keep_counts(self, part: Part, content: Any, until: int) -> None:
        self.delete(part)
        data = codec.encode(content)
        for start in range(0, len(data), _LARGEST_ROW):
            self._add(part, "counts", until, data[start : start + _LARGEST_ROW])

    def counts(self, part: Part) -> Any:
        data = b"".join(self._read(part, "counts"))
        return codec.convert(codec.decode(data), CONTENTS[part.kind])

    def keep_ids(self, part: Part, rows: Rows, until: int) -> None:
        layout = write_run(content := io.BytesIO(), keys_of(rows[ID]), rows.items())
        self._add(part, "ids", until, msgspec.msgpack.encode((layout, content.getvalue())))

    def ids(self, part: Part) -> Iterator[Rows]:
        for data in self._read(part, "ids"):
            run = Run.of(0, *msgspec.msgpack.decode(data, type=tuple[RunLayout, bytes]))
            yield {name: run.read(name, np.arange(run.live)) for name in run.record.columns}

    def delete(self, part: Part) -> None:
        self._db.execute("DELETE FROM unused WHERE part = ?", (_text(part),))

    def forget(self, model: str) -> None:
        self._db.execute("DELETE FROM unused WHERE model = ?", (model,))

    def expire(self, now: int) -> list[Part]:
        before = self.parts()
        if self._db.execute("SELECT 1 FROM unused WHERE until < ?", (now,)).fetchone():
            self._db.execute("DELETE FROM unused WHERE until < ?", (now,))
        kept = set(self.parts())
        return [part for part in before if part not in kept]

    def fit(self, holds: Holds, most_bytes: int) -> list[Part]:
        """Deletes the oldest that do not fit: ids by the row, and counts by the part."""
        query = "SELECT id, part, length(data) FROM unused WHERE holds = ? ORDER BY id DESC"
        dropped: dict[Part, None] = {}
        for number, text, size in self._db.execute(query, (holds,)).fetchall():
            if (most_bytes := most_bytes - size) < 0:
                self._db.execute("DELETE FROM unused WHERE id = ?", (number,))
                dropped[_part(text)] = None
        for part in dropped if holds == "counts" else ():
            self.delete(part)
        return list(dropped)

    def _add(self, part: Part, holds: Holds, until: int, data: bytes) -> None:
        row = part.model, _text(part), holds, until, *add_crc(data)
        self._db.execute("INSERT INTO unused VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)

    def _read(self, part: Part, holds: Holds) -> Iterator[bytes]:
        query = "SELECT crc, data FROM unused WHERE part = ? AND holds = ? ORDER BY id"
        return (verify_crc(*row) for row in self._db.execute(query, (_text(part), holds)))


def _text(part: Part) -> str:
    return msgspec.json.encode(part).decode()


def _part(text: str) -> Part:
    return msgspec.json.decode(text, type=Part)
