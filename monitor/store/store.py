"""Everything that must survive, in one transaction: engine, join, positions, replies, outbox."""

import logging
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

import filelock
import msgspec

from monitor.alerts.alert import AlertTransition
from monitor.engine.checkpoint import Checkpoint
from monitor.errors import MonitorError
from monitor.events.crc import add_crc, verify_crc
from monitor.inputs.sources.compaction import ReadRows
from monitor.inputs.sources.kinds import SOURCE_KINDS
from monitor.inputs.sources.objects.position import ObjectPosition
from monitor.join.runs.store import RunStore
from monitor.store import codec
from monitor.store.database import (
    ELSEWHERE,
    FILE_NAME,
    PAGE_BYTES,
    explained,
    keep_private,
    open_database,
    open_scratch,
)
from monitor.store.history.table import HistoryTable
from monitor.store.journal import Journal, last_number
from monitor.store.number_file import LAST_COMMIT, UNSAVED_TIME, NumberFile
from monitor.store.unused import UnusedTable
from monitor.store.workers import WorkerProgress
from monitor.times import DAY

log = logging.getLogger(__name__)

OutboxEntry = tuple[int, str, AlertTransition]  # its number, its receiver and what to tell it
# A digest of the request, then the rows accepted, those rejected, line, reason and message of some,
# and the retractions that matched nothing.
Reply = tuple[bytes, tuple[Any, ...]]

_POSITIONS: dict[str, Any] = {
    **{name: kind.position_type for name, kind in SOURCE_KINDS.items()},
    "object": ObjectPosition,
    "rows": ReadRows,
    "http": int,
    "workers": WorkerProgress,
}

_SET_POSITION = (
    "INSERT INTO positions VALUES (?, ?, ?)"
    " ON CONFLICT DO UPDATE SET crc = excluded.crc, data = excluded.data"
)

REPLIES_KEPT_FOR = DAY

_SPARE_PAGES = (16 << 20) // PAGE_BYTES  # kept free, because the next checkpoint will want them
_PAGES_FREED_AT_A_TIME = (32 << 20) // PAGE_BYTES


class Store:
    """Holds the stored state. Without a directory it works the same, in a temporary file."""

    def __init__(self, directory: Path | None) -> None:
        self.path = directory / FILE_NAME if directory else None
        self._lock = locked(directory) if directory else None
        try:
            self.connection = open_database(self.path) if self.path else open_scratch()
            if directory:
                keep_private(directory)
            with explained(self.path):
                self.runs = RunStore(self.connection, directory)
            self.runs.remove_unlisted_files()
        except MonitorError:
            self._unlock()
            raise
        self.journal, self.unused = Journal(self.connection), UnusedTable(self.connection)
        self.history = HistoryTable(self.connection, set())
        self.unsaved_time = NumberFile(directory, UNSAVED_TIME)
        self._last_commit = NumberFile(directory, LAST_COMMIT)
        for file in self._last_commit, self.unsaved_time:
            if file.problem and self.connection.execute("SELECT 1 FROM models").fetchone():
                risk = ". If the write-ahead log was lost too, so are the latest commits"
                log.warning(
                    "%s, so it is written anew%s", file.problem, risk * (file is self._last_commit)
                )
        self._last_commit.set(last_number(self.connection))  # so that its absence tells of a loss

    def positions(self) -> dict[str, Any]:
        """Gives the sources' positions as plain values, each checked against its record."""
        rows = self.connection.execute("SELECT source, crc, data FROM positions")
        return {source: checked_position(source, *record) for source, *record in rows}

    def outbox(self) -> list[OutboxEntry]:
        rows = self.connection.execute("SELECT id, receiver, data FROM outbox ORDER BY id")
        return [(n, to, codec.convert(codec.decode(data), AlertTransition)) for n, to, data in rows]

    def commit(
        self,
        checkpoint: Callable[[], Checkpoint],
        positions: dict[str, Any],
        to_send: Iterable[OutboxEntry],
        sent: Collection[int],
    ) -> None:
        """`positions` are those that changed; None removes one. A failure writes nothing."""
        db = self.connection
        try:
            with self.journal.written(checkpoint), self.runs.written():
                for source, position in positions.items():
                    if position is None:
                        db.execute("DELETE FROM positions WHERE source = ?", (source,))
                    else:
                        record = source, *add_crc(codec.encode(position))
                        db.execute(_SET_POSITION, record)
                for number, receiver, transition in to_send:
                    row = number, receiver, codec.encode(transition)
                    db.execute("INSERT INTO outbox VALUES (?, ?, ?)", row)
                for number in sent:
                    db.execute("DELETE FROM outbox WHERE id = ?", (number,))
                db.commit()
        except BaseException:
            db.rollback()
            raise
        self.unsaved_time.set(0)
        self._last_commit.set(self.journal.last_number)

    def roll_back(self) -> None:
        self.connection.rollback()
        self.runs.roll_back()

    def reply_to(self, key: str) -> Reply | None:
        row = self.connection.execute("SELECT data FROM requests WHERE key = ?", (key,)).fetchone()
        return msgspec.msgpack.decode(row[0], type=Reply) if row else None

    def keep_reply(self, key: str, reply: Reply, now: int) -> None:
        row = key, now, codec.encode(reply)
        self.connection.execute("INSERT INTO requests VALUES (?, ?, ?)", row)

    def tidy(self, now: int) -> None:
        """Forget old replies and give free space back. Only just after a commit."""
        (oldest,) = self.connection.execute("SELECT min(time) FROM requests").fetchone()
        if oldest is not None and oldest < now - REPLIES_KEPT_FOR:
            self.connection.execute(
                "DELETE FROM requests WHERE time < ?", (now - REPLIES_KEPT_FOR,)
            )
            self.connection.commit()
        (free,) = self.connection.execute("PRAGMA freelist_count").fetchone()
        (pages,) = self.connection.execute("PRAGMA page_count").fetchone()
        if free > max(_SPARE_PAGES, pages // 2):
            self.connection.executescript(
                f"PRAGMA incremental_vacuum({_PAGES_FREED_AT_A_TIME});"
                # It would wait for a backup or a read of the history.
                "PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE);"
                "PRAGMA busy_timeout = 5000;"
            )

    def share_with_readers(self) -> None:
        """Gives up the exclusive lock of a start on a full disk, so that a backup can read."""
        if self.connection.execute("PRAGMA locking_mode").fetchone() == ("exclusive",):
            self.connection.executescript(
                "PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL;"
                "PRAGMA journal_mode = WAL;"
            )

    def close(self) -> None:
        self.runs.abandon_merge()
        self.connection.close()
        self._unlock()

    def _unlock(self) -> None:
        if self._lock:
            self._lock.release()


def checked_position(source: str, crc: int, data: bytes) -> Any:
    position = codec.decode(verify_crc(crc, data))
    msgspec.convert(position, _POSITIONS.get(source.partition(":")[0]))
    return position


def locked(directory: Path, advice: str = f", {ELSEWHERE}") -> filelock.BaseFileLock:
    lock = filelock.FileLock(directory / "lock", mode=0o600, thread_local=False)
    try:
        directory.mkdir(0o700, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        problem = f"another monitor is using {directory}"
        raise MonitorError(f"{problem}; stop it{advice}") from None
    except OSError as error:
        raise MonitorError(
            f"cannot use the state directory {directory}: {error.strerror}; {ELSEWHERE}"
        ) from None
    return lock
