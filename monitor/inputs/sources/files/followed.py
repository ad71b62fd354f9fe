"""Tracks where each followed file is now, and the reading of it that is under way."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from monitor.errors import MonitorError
from monitor.events.batch import Batch
from monitor.inputs.failures import UNFORESEEN
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.partitions import partition_of
from monitor.inputs.patterns import status_of
from monitor.inputs.sources.files import tail
from monitor.inputs.sources.files.listing import Identity, Version, identity, version
from monitor.inputs.sources.files.position import FilePosition
from monitor.text import printable

log = logging.getLogger(__name__)


@dataclass(eq=False, slots=True)
class FollowedFile:
    """A file's stored position, with what is known of the file only while the monitor runs."""

    key: str  # of its stored position
    position: FilePosition
    mapping: FieldMapping
    active_at: float  # when it last had something new
    identity: Identity | None = None  # once it has been found
    file: IO[bytes] | None = None  # held open, so that it can be read after it is deleted
    is_examined: bool = True  # for rows that were read in other files
    is_reading: bool = False  # a round has paused in the middle of it
    version: Version | None = None  # when reading last began
    problem: str | None = None  # the last one logged, which is not repeated

    @property
    def name(self) -> str:
        """The path as it is shown, since the path itself need not be valid text."""
        return printable(self.position.path)

    @property
    def mapping_here(self) -> FieldMapping:
        return self.mapping.within(partition_of(self.position.path))

    @property
    def folder(self) -> bytes:
        return self.position.raw_path.rpartition(b"/")[0]

    def status(self) -> os.stat_result | None:
        """The file's status, or None if it is neither open nor where it was."""
        if self.file:
            return os.fstat(self.file.fileno())
        try:
            status = os.stat(self.position.path)  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            return None
        return status if status.st_ino == self.position.inode else None

    def is_done_with(self, listed: Mapping[str, os.stat_result]) -> bool:
        """Whether it is listed as it was read, with no line left unfinished."""
        is_same = self.version and self.version == version(listed.get(self.position.path))
        return bool(is_same) and not self.position.reader.unfinished_line

    def is_deleted(self) -> bool:
        if self.file is None:
            return not self.position.retired and status_of(self.position.path) is None
        with suppress(OSError):
            return not os.fstat(self.file.fileno()).st_nlink
        return False

    def read(self, status: os.stat_result) -> Iterator[Batch]:
        self.version, self.is_reading = version(status), True
        try:
            self.file = self.file or open(self.position.path, "rb", buffering=0)  # noqa: SIM115, PTH123
            yield from tail.read_on(self.file, self.position, self.mapping_here)
        except (OSError, MonitorError, tail.Rewritten):
            raise
        except UNFORESEEN as error:  # outside any block, so there are no rows to reject
            self.log_once(logging.ERROR, "cannot be read: internal error", error)
            raise MonitorError("internal error") from None
        finally:
            self.is_reading = False

    @contextmanager
    def errors_logged(self) -> Iterator[None]:
        """Logs a failure to read the file, which then holds up no other."""
        try:
            yield
        except (OSError, MonitorError) as error:
            if isinstance(error, OSError):
                self.version = None  # try again in the next round
            problem = getattr(error, "strerror", None) or str(error)
            self.log_once(logging.ERROR, f"cannot be read: {problem}")

    def log_once(self, level: int, problem: str, error: BaseException | None = None) -> None:
        if self.problem != problem:
            log.log(level, "%s %s", self.name, problem, exc_info=error)
            self.problem = problem

    def close(self) -> None:
        if self.file:
            with suppress(OSError):
                self.file.close()
        self.file = None


class FileIndex:
    """Finds followed files by identity and by path."""

    def __init__(self) -> None:
        self.by_identity: dict[Identity, FollowedFile] = {}
        self._by_path: dict[str, FollowedFile] = {}

    def place(self, followed: FollowedFile, path: str, status: os.stat_result | None) -> None:
        """Records that the file is at this path or, without a status, that it was there last."""
        self.remove(followed)
        followed.position.raw_path, self._by_path[path] = os.fsencode(path), followed
        if status:
            followed.identity, followed.position.inode = identity(status), status.st_ino
            self.by_identity[followed.identity] = followed

    def remove(self, followed: FollowedFile) -> None:
        if followed.identity and self.by_identity.get(followed.identity) is followed:
            del self.by_identity[followed.identity]
        if self._by_path.get(followed.position.path) is followed:
            del self._by_path[followed.position.path]
        followed.identity = None

    def originals_of(self, path: str) -> list[FollowedFile]:
        """The files whose name this path extends, as `events.log.1` does `events.log`."""
        starts = (path[:length] for length in range(path.rfind("/") + 2, len(path)))
        return [self._by_path[start] for start in starts if start in self._by_path]
