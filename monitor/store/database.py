"""Opens the one SQLite file that holds all state, and refuses any that it should not touch."""

import logging
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from monitor.errors import MonitorError
from monitor.events.crc import verify_crc
from monitor.join.runs import store as runs
from monitor.join.runs.files import RunFiles
from monitor.store import checksums, journal, unused
from monitor.store.history import table as history
from monitor.store.migrations import FORMAT as FORMAT
from monitor.store.number_file import LAST_COMMIT, UNSAVED_TIME, NumberFile

log = logging.getLogger(__name__)

FILE_NAME = "state.sqlite"
ELSEWHERE = "name another folder with --state-dir, or keep nothing with --no-state"
PAGE_BYTES = 16 << 10  # a checkpoint's arrays then need fewer system calls

APPLICATION = int.from_bytes(b"clmo")
_ENTRIES = FILE_NAME, runs.FOLDER_NAME, UNSAVED_TIME, LAST_COMMIT, "lock"
_LOST_COMMITS = "its latest commits are lost, as when its write-ahead log is missing or damaged"
_CACHE_KIB = 2048  # most pages are written once and never read
SCHEMA = f"""
PRAGMA page_size = {PAGE_BYTES};
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE checkpoint (crc INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE arrays (id INTEGER PRIMARY KEY, crc INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE journal (id INTEGER PRIMARY KEY, crc INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE positions (source TEXT PRIMARY KEY, crc INTEGER NOT NULL, data BLOB NOT NULL);
{";".join([*journal.SCHEMA, *runs.SCHEMA, *history.SCHEMA, *unused.SCHEMA, checksums.SCHEMA])};
CREATE TABLE requests (key TEXT PRIMARY KEY, time INTEGER NOT NULL, data BLOB NOT NULL);
CREATE INDEX requests_by_time ON requests (time);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT, receiver TEXT NOT NULL, data BLOB NOT NULL
);
"""


class DamagedStore(MonitorError):
    """The stored state fails a check. The message says how to repair it."""

    def __init__(self, path: Path | None, problem: object) -> None:
        self.problem = problem
        repair = f"`monitor repair {path and path.parent}` keeps all that is sound"
        super().__init__(
            f"{path} is damaged ({problem}). Nothing was changed. {repair}; or restore a backup."
        )


def open_scratch() -> sqlite3.Connection:
    """A database that spills to a temporary file, and is gone when it is closed."""
    connection = connect("")
    connection.executescript(SCHEMA + f"PRAGMA cache_size = -{_CACHE_KIB};")
    return connection


def open_database(path: Path) -> sqlite3.Connection:
    with explained(path):
        if not path.exists():
            _create(path)
        last_commit = NumberFile(path.parent, LAST_COMMIT).value
        try:
            with closing(read_only(path)) as connection:
                version = inspect(connection, path, last_commit)
                if version == FORMAT and has_files_of_lost_commits(connection, path):
                    raise DamagedStore(path, _LOST_COMMITS)
            connection = _opened(path, "NORMAL")
        except sqlite3.OperationalError:
            # A full disk has no room for the log's index. An exclusive lock keeps that in memory.
            connection = _opened(path, "EXCLUSIVE")
            version = inspect(connection, path, last_commit)
        if version < FORMAT:
            _upgrade(connection, version, path)
        checksums.keep_up(connection)
    return connection


def _opened(path: Path, locking: str) -> sqlite3.Connection:
    connection = connect(path)
    try:
        connection.executescript(
            f"PRAGMA locking_mode = {locking};"
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
            f"PRAGMA journal_size_limit = {64 << 20}; PRAGMA cache_size = -{_CACHE_KIB};"
            # Debian's SQLite writes zeros over all that is deleted, which doubles a commit's work.
            "PRAGMA secure_delete = FAST; SELECT count(*) FROM sqlite_schema;"
        )
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def read_only(path: Path) -> sqlite3.Connection:
    if not path.stat().st_size:  # SQLite would take it for a new database, and drop its log
        raise DamagedStore(path, "it is empty")
    address = f"{path.resolve().as_uri()}?mode=ro"
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)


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


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    """Turns the errors of reading a database into messages for the user."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR:  # its schema changed
            raise DamagedStore(path, error) from None
        raise MonitorError(
            f"cannot use {path}: {error}; check free space and permissions, {ELSEWHERE}"
        ) from None
    except PermissionError as error:
        raise MonitorError(f"cannot read {error.filename}: {error.strerror}") from None
    except (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedStore(path, error) from None


def connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level="IMMEDIATE", check_same_thread=False)


def create_tables(connection: sqlite3.Connection) -> None:
    connection.executescript("PRAGMA journal_mode = MEMORY;" + SCHEMA)


def existing(directory: Path, may_be_missing: bool = False) -> Path:
    """Gives the database of a state directory that a user has named, or refuses the name."""
    signs = (FILE_NAME, LAST_COMMIT, runs.FOLDER_NAME) if may_be_missing else (FILE_NAME,)
    with explained(directory):
        if not any((directory / name).exists() for name in signs):
            raise MonitorError(f"{directory} is no state directory: it has no {FILE_NAME}")
    return directory / FILE_NAME


def sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _create(path: Path) -> None:
    """Creates it under another name first, so that a partial file is never a new store."""
    if path.with_name(path.name + "-wal").exists():
        raise DamagedStore(path, "it is missing, but its write-ahead log is there")
    if any(path.with_name(runs.FOLDER_NAME).glob("*.run")):
        raise DamagedStore(
            path, f"it is missing, but the join's files in {runs.FOLDER_NAME}/ are there"
        )
    if NumberFile(path.parent, LAST_COMMIT).value:
        raise DamagedStore(path, f"it is missing, but {LAST_COMMIT} is there")
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with suppress(OSError):  # SQLite then says what is wrong
        draft.touch(0o600)  # its log gets the same mode
    with closing(connect(draft)) as connection:
        create_tables(connection)
        checksums.keep_up(connection)
    draft.rename(path)


def _upgrade(connection: sqlite3.Connection, version: int, path: Path) -> None:
    from monitor.store.migrations.upgrade import upgrade  # it imports every kind of source

    try:
        upgrade(connection, version, path.parent)
    except sqlite3.OperationalError as error:
        connection.close()
        problem = f"cannot upgrade {path} to format {FORMAT}: {error}"
        raise MonitorError(f"{problem}. Nothing was changed. Make room, and start again.") from None
    log.info("upgraded %s to format %s, which earlier releases cannot open", path, FORMAT)


def inspect(connection: sqlite3.Connection, path: Path, last_commit: int) -> int:
    """Returns its format, or refuses it."""
    if connection.execute("PRAGMA application_id").fetchone() != (APPLICATION,):
        raise DamagedStore(path, "it is not a store of this program")
    if (version := format_of(connection, path)) < 1:
        raise DamagedStore(path, "it has no format")
    (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise DamagedStore(path, verdict.splitlines()[-1])
    if version == FORMAT and journal.last_number(connection) < last_commit:
        raise DamagedStore(path, _LOST_COMMITS)
    for table in checksums.changed_tables(connection) if version == FORMAT else ():
        raise DamagedStore(path, f"a row of its table `{table}` is missing or changed")
    verify_rows(connection, "unused")  # or a reload would meet the damage
    return version


def has_files_of_lost_commits(connection: sqlite3.Connection, path: Path) -> bool:
    """Whether run files show lost commits, where the log and the last commit's number are gone."""
    log_file = path.with_name(path.name + "-wal")
    if not NumberFile(path.parent, LAST_COMMIT).problem or (
        log_file.exists() and log_file.stat().st_size
    ):
        return False
    return bool(RunFiles(path.with_name(runs.FOLDER_NAME)).numbers() - {*runs.in_files(connection)})


def verify_rows(connection: sqlite3.Connection, *tables: str) -> None:
    """Checks each row's checksum in these tables, as far as the database has them."""
    present = {name for (name,) in connection.execute("SELECT name FROM sqlite_schema")}
    for table in present.intersection(tables):
        for record in connection.execute(f"SELECT crc, data FROM {table}"):
            verify_crc(*record)


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise MonitorError(
            f"{path} has format {version}, from a newer release; this one reads up to "
            f"format {FORMAT}. Nothing was changed. Upgrade, or use another state directory."
        )
    return int(version)
