"""Opens the one SQLite file that holds all state, and refuses any that it should not touch."""

import logging
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from monitor.errors import MonitorError
from monitor.join.runs import store as runs
from monitor.store.history import table as history
from monitor.store.migrations.upgrade import FORMAT, upgrade

log = logging.getLogger(__name__)

FILE_NAME = "state.sqlite"
ELSEWHERE = "name another folder with --state-dir, or keep nothing with --no-state"
PAGE_BYTES = 16 << 10  # a checkpoint's arrays then need fewer system calls

_APPLICATION = int.from_bytes(b"clmo")
_ENTRIES = FILE_NAME, runs.FOLDER_NAME, "unsaved-time", "lock"
_CACHE_KIB = 16 * 1024
_SCHEMA = f"""
PRAGMA page_size = {PAGE_BYTES};
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE checkpoint (crc INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE arrays (id INTEGER PRIMARY KEY, crc INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE journal (id INTEGER PRIMARY KEY, crc INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE positions (source TEXT PRIMARY KEY, crc INTEGER NOT NULL, data BLOB NOT NULL);
{";".join([*runs.SCHEMA, *history.SCHEMA])};
CREATE TABLE requests (key TEXT PRIMARY KEY, time INTEGER NOT NULL, data BLOB NOT NULL);
CREATE INDEX requests_by_time ON requests (time);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT, receiver TEXT NOT NULL, data BLOB NOT NULL
);
"""


class DamagedStore(MonitorError):
    def __init__(self, path: Path | None, problem: object) -> None:
        fix = "Nothing was changed. Restore the directory from a backup, or move it to start empty"
        super().__init__(f"{path} is damaged ({problem}). {fix}.")


def open_scratch() -> sqlite3.Connection:
    """A database that spills to a temporary file, and is gone when it is closed."""
    connection = _connect("")
    connection.executescript(_SCHEMA + f"PRAGMA cache_size = -{_CACHE_KIB};")
    return connection


def open_database(path: Path) -> sqlite3.Connection:
    with _explained(path):
        if not path.exists():
            _create(path)
        version = _inspect(path)
        connection = _connect(path)
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
            f"PRAGMA journal_size_limit = {64 << 20}; PRAGMA cache_size = -{_CACHE_KIB};"
            # Debian's SQLite writes zeros over all that is deleted, which doubles a commit's work.
            "PRAGMA secure_delete = FAST;"
        )
        if version < FORMAT:
            _upgrade(connection, version, path)
    return connection


def keep_private(directory: Path) -> None:
    """Takes all rights from others, also where an earlier release or a volume gave them."""
    entries = list(directory.glob("*"))
    ours = [
        path for path in entries if path.name.partition("-")[0] in _ENTRIES or path.name in _ENTRIES
    ]
    is_shared = len(ours) < len(entries) or directory.stat().st_mode & stat.S_ISVTX  # as /tmp is
    for path in [directory] * (not is_shared) + ours + [*directory.glob(f"{runs.FOLDER_NAME}/*")]:
        with suppress(OSError):  # it is missing, or belongs to another user
            path.chmod(path.stat().st_mode & 0o700)


def open_runs(connection: sqlite3.Connection, path: Path | None) -> runs.RunStore:
    with _explained(path):
        store = runs.RunStore(connection, path and path.parent)
    store.remove_unlisted_files()
    return store


@contextmanager
def _explained(path: Path | None) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise MonitorError(
            f"cannot use {path}: {error}; check free space and permissions, {ELSEWHERE}"
        ) from None
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        raise DamagedStore(path, error) from None


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level="IMMEDIATE", check_same_thread=False)


def _create(path: Path) -> None:
    """Under another name first, so that an empty or partial file is never a new store."""
    if path.with_name(path.name + "-wal").exists():
        raise DamagedStore(path, "it is missing, but its write-ahead log is there")
    if any(path.with_name(runs.FOLDER_NAME).glob("*.run")):
        raise DamagedStore(
            path, f"it is missing, but the join's files in {runs.FOLDER_NAME}/ are there"
        )
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with suppress(OSError):  # SQLite then says what is wrong
        draft.touch(0o600)  # its log gets the same mode
    with closing(_connect(draft)) as connection:
        connection.executescript("PRAGMA journal_mode = OFF;" + _SCHEMA)
    draft.rename(path)


def _upgrade(connection: sqlite3.Connection, version: int, path: Path) -> None:
    try:
        upgrade(connection, version, path.parent)
    except sqlite3.OperationalError as error:
        connection.close()
        problem = f"cannot upgrade {path} to format {FORMAT}: {error}"
        raise MonitorError(f"{problem}. Nothing was changed. Make room, and start again.") from None
    log.info("upgraded %s to format %s, which earlier releases cannot open", path, FORMAT)


def _inspect(path: Path) -> int:
    """Returns its format."""
    if not path.stat().st_size:  # SQLite would take it for a new database, and drop its log
        raise DamagedStore(path, "it is empty")
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
        if connection.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
            raise DamagedStore(path, "it is not a store of this program")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise MonitorError(
                f"{path} has format {version}, from a newer release; this one reads up to "
                f"format {FORMAT}. Nothing was changed. Upgrade, or use another state directory."
            )
        (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise DamagedStore(path, verdict.splitlines()[-1])
    return int(version)
