"""Large runs are files. Without a folder they have no name, and go when they are dropped."""

import mmap
import os
import sqlite3
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from monitor.join.runs import layout

_CHECKED_AT_A_TIME = 4 << 20


class RunFiles:
    """Creates, checks, syncs and removes the files of runs."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    @contextmanager
    def created(self, number: int) -> Iterator[IO[bytes]]:
        with _failing_as_the_database():
            if self._folder:
                self._folder.mkdir(0o700, exist_ok=True)
                self._path(number).touch(0o600)
            with (
                self._path(number).open("w+b") if self._folder else tempfile.TemporaryFile() as file
            ):
                yield file

    def open(self, number: int, record: layout.RunLayout) -> mmap.mmap:
        path, crc = self._path(number), 0
        if not path.exists():
            raise sqlite3.DatabaseError(f"{path} is missing")
        with _failing_as_the_database(), path.open("rb") as file:
            while block := file.read(_CHECKED_AT_A_TIME):
                crc = zlib.crc32(block, crc)
            if (file.tell(), crc) != (record.size, record.crc):
                raise sqlite3.DatabaseError(f"{path} is not as it was written")
            return mapped(file)

    def sync(self, numbers: Collection[int]) -> None:
        if self._folder and numbers:
            for path in (*map(self._path, numbers), self._folder, self._folder.parent):
                with _failing_as_the_database():
                    descriptor = os.open(path, os.O_RDONLY)
                    try:
                        os.fsync(descriptor)
                    finally:
                        os.close(descriptor)

    def remove(self, numbers: Collection[int]) -> None:
        for number in numbers if self._folder else ():
            self._path(number).unlink(missing_ok=True)

    def numbers(self) -> set[int]:
        found = self._folder.glob("*.run") if self._folder else ()
        return {int(path.stem) for path in found if path.stem.isdecimal()}

    def _path(self, number: int) -> Path:
        assert self._folder
        return self._folder / f"{number}.run"


def mapped(file: IO[bytes]) -> mmap.mmap:
    file.flush()
    return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


@contextmanager
def _failing_as_the_database() -> Iterator[None]:
    """A full disk is then handled in one way, whichever file meets it."""
    try:
        yield
    except OSError as error:
        raise sqlite3.OperationalError(error.strerror) from error
