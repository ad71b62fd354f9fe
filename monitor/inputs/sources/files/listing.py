"""Lists the files that a source names, and decides when to look again."""

import heapq
import logging
import math
import os
import time
from collections.abc import Mapping
from pathlib import Path

from monitor.inputs.mapping import FieldMapping
from monitor.inputs.patterns import expand, status_of
from monitor.inputs.storage.tables import DELTA, tables_among
from monitor.text import printable

log = logging.getLogger(__name__)

Identity = tuple[int, int]
Version = tuple[int, int, int]

FEW_FILES = 256  # so many are listed at every poll; of more, so many are watched in between

_SOONEST, _LATEST = 30e-6, 1e-3  # seconds from one listing to the next, for each file in it
_COARSEST_MTIME = 2  # seconds


class Listing:
    """Lists the files that match a source's pattern, less often the more there are."""

    def __init__(self, mapping: FieldMapping) -> None:
        # Not `resolve`: it must not follow links.
        self.pattern = os.path.abspath(mapping.source.file or "")  # noqa: PTH100
        self.files: dict[str, os.stat_result] = {}
        self.paths: dict[Identity, str] = {}
        self.made_at = -math.inf
        self._watched: dict[str, Version | None] = {}
        self._is_settled = False
        self._versions: dict[str, Version | None] = {}  # of the folders that hold its files
        self._tables: set[str] = set()

    def is_due(self, now: float) -> bool:
        age, files = now - self.made_at, len(self.files)
        if files <= FEW_FILES or age >= files * _LATEST:
            return True
        return age >= files * _SOONEST and not (self._is_settled and self._looks_the_same())

    def refresh(self, now: float) -> None:
        began, self.made_at = time.time(), now
        self.files = expand(self.pattern, subfolders=False)
        if self.pattern not in self.files:
            self._leave_out_tables()
        self.paths = {identity(status): path for path, status in self.files.items()}
        if len(self.files) > FEW_FILES:
            watched = newest(self.files, FEW_FILES) | newest(self._folders(), FEW_FILES)
            self._watched = {path: version(status) for path, status in watched.items()}
            # A second change within one step of the file system's clock would not show.
            self._is_settled = not any(
                -_COARSEST_MTIME < status.st_mtime - began < time.time() - began + _COARSEST_MTIME
                for status in watched.values()
            )

    def _leave_out_tables(self) -> None:
        """Drops the files of tables. A folder is looked at when it is new, or has changed."""
        folders = {path.rpartition("/")[0] for path in self.files}
        versions = {folder: version(status_of(folder)) for folder in folders}
        changed = [
            f"{folder}/" for folder in folders if self._versions.get(folder) != versions[folder]
        ]
        self._versions = versions
        for folder, table_format in tables_among(changed).items():
            is_named = table_format == DELTA and folder == self.pattern
            if f"{folder}/" not in self._tables and not is_named:
                fix = (
                    "name it as a source of its own" if table_format == DELTA else "it is not read"
                )
                log.error(
                    "%s is a table of %s, and is left out; %s", printable(folder), table_format, fix
                )
            self._tables.add(f"{folder}/")
        if tables := tuple(self._tables):
            self.files = {path: s for path, s in self.files.items() if not path.startswith(tables)}

    def _looks_the_same(self) -> bool:
        return all(version(status_of(path)) == known for path, known in self._watched.items())

    def _folders(self) -> dict[str, os.stat_result]:
        """The folders that hold the files, up to the one in which the pattern starts."""
        holding = {path.rpartition("/")[0] or "/" for path in self.files}
        top = Path(os.path.commonpath([self.pattern, *holding]))
        above = {parent for folder in holding for parent in Path(folder).parents}
        folders = holding | {str(parent) for parent in above if parent.is_relative_to(top)}
        return {folder: status for folder in folders if (status := status_of(folder))}


def newest(files: Mapping[str, os.stat_result], count: int) -> dict[str, os.stat_result]:
    return dict(heapq.nlargest(count, reversed([*files.items()]), lambda item: item[1].st_mtime))


def identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def version(status: os.stat_result | None) -> Version | None:
    return None if status is None else (status.st_ino, status.st_size, status.st_mtime_ns)
