"""Copies a state directory as of one commit, also while a monitor writes to it."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

from monitor.errors import MonitorError
from monitor.join.runs import store as runs
from monitor.store import journal
from monitor.store.database import (
    FILE_NAME,
    FORMAT,
    DamagedStore,
    connect,
    existing,
    explained,
    format_of,
    inspect,
    keep_private,
    read_only,
    sync,
    verify_rows,
)
from monitor.store.number_file import LAST_COMMIT, UNSAVED_TIME, NumberFile

_TRIES = 20  # to open the files of one commit before a later one deletes any


def back_up(directory: Path, destination: Path) -> int:
    """The copy is checked, and appears whole or not at all. Returns its size in bytes."""
    path = existing(directory)
    try:
        if destination.exists() and any(destination.iterdir()):
            raise MonitorError(f"{destination} is not empty; name a new folder")
        destination.parent.mkdir(parents=True, exist_ok=True)
        # Within the destination if there is one, since that may be a mount point.
        beside = destination if destination.exists() else destination.parent
        with tempfile.TemporaryDirectory(dir=beside, prefix=".unfinished-backup-") as name:
            (draft := Path(name) / "state").mkdir(0o700)
            with explained(path):
                _copy(path, draft)
            keep_private(draft)
            sync(*draft.rglob("*"), draft)
            if beside == destination:
                for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == FILE_NAME):
                    entry.rename(destination / entry.name)
            else:
                draft.rename(destination)
        keep_private(destination)
        sync(destination, destination.parent)
    except OSError as error:
        raise MonitorError(f"cannot write {destination}: {error.strerror}") from None
    return sum(file.stat().st_size for file in destination.rglob("*") if file.is_file())


def _copy(path: Path, draft: Path) -> None:
    numbers = {name: NumberFile(path.parent, name).value for name in (LAST_COMMIT, UNSAVED_TIME)}
    with (
        closing(read_only(path)) as source,
        closing(connect(draft / FILE_NAME)) as copy,
        ExitStack() as stack,
    ):
        version = format_of(source, path)
        files = _begin_reading(source, path, stack) if version > 1 else {}
        try:
            source.backup(copy)
        except sqlite3.OperationalError as error:
            raise OSError(0, str(error)) from None
        source.rollback()
        for name, file in files.items():
            (draft / runs.FOLDER_NAME).mkdir(exist_ok=True)
            with (draft / runs.FOLDER_NAME / name).open("wb") as target:
                shutil.copyfileobj(file, target)
        inspect(copy, path, numbers[LAST_COMMIT])
        verify_rows(copy, "checkpoint", "models", "arrays", "journal", "positions")
        if version > 1:
            runs.RunStore(copy, draft)
        if version == FORMAT:
            numbers[LAST_COMMIT] = journal.last_number(copy)
            for name, number in numbers.items():
                NumberFile(draft, name).set(number)


def _begin_reading(
    source: sqlite3.Connection, path: Path, stack: ExitStack
) -> dict[str, IO[bytes]]:
    """Opens the join's files as of one commit. An open file outlives its deletion."""
    for _ in range(_TRIES):
        source.execute("BEGIN")
        try:
            with ExitStack() as opened:
                paths = (path.parent / runs.FOLDER_NAME / f"{n}.run" for n in runs.in_files(source))
                files: dict[str, IO[bytes]] = {
                    p.name: opened.enter_context(p.open("rb")) for p in paths
                }
                stack.push(opened.pop_all())
                return files
        except FileNotFoundError as error:
            source.rollback()
            missing = os.fspath(error.filename)
    raise DamagedStore(path, f"{missing} is missing")
