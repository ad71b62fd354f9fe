"""Looks beside a file that has gone for the same file under another name, or a copy of it."""

import os
from bisect import bisect_left
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache

from monitor.inputs.patterns import regular_files
from monitor.inputs.sources.files import tail
from monitor.inputs.sources.files.listing import Identity, identity, newest, status_of, version
from monitor.inputs.sources.files.position import FilePosition

Located = tuple[str, os.stat_result]

_CANDIDATES = 64  # for a copy: so many of the nearest names, and so many of the newest files


class Siblings:
    """Searches for moved and copied files during one round, and lists each folder once."""

    def __init__(self, followed: Container[Identity]) -> None:
        self._followed = followed
        self._folders: dict[str, _Folder] = {}
        self._head_of = lru_cache(4 * _CANDIDATES)(lambda path, _: tail.head_of(path))

    def renamed(self, position: FilePosition) -> str | None:
        found = self._folder_of(position).by_inode.get(position.inode)
        return found[0] if found else None

    def copy_of(self, position: FilePosition) -> Located | None:
        """A file that is not followed, and holds what `position` has read."""
        folder = self._folder_of(position)
        for path in folder.candidates(position.path) if position.offset else ():
            if (
                position.has_head(self._head_of(path, folder))
                and (status := status_of(path))
                and identity(status) not in self._followed
                and tail.continues(path, position)
            ):
                return path, status
        return None

    def _folder_of(self, position: FilePosition) -> "_Folder":
        """As it was at some time after the position's file last changed."""
        name = position.path.rpartition("/")[0] + "/"
        if name not in self._folders or self._folders[name].is_outdated_for(position.inode):
            self._folders[name] = _Folder(name, self._followed)
        return self._folders[name]


class _Folder:
    """Holds one listing of a folder, by inode, by name and by age."""

    def __init__(self, name: str, followed: Container[Identity]) -> None:
        files = {}
        with suppress(OSError):
            files = regular_files(name + entry for entry in os.listdir(name))  # noqa: PTH208
        self.by_inode = {status.st_ino: (path, status) for path, status in files.items()}
        self._files, self._followed = files, followed

    def is_outdated_for(self, inode: int) -> bool:
        known = self.by_inode.get(inode)
        return known is not None and version(status_of(known[0])) != version(known[1])

    def candidates(self, path: str) -> Iterator[str]:
        if path in self._files:  # its replacement may have the inode of another that has gone
            yield path
        by_name, latest = self._others
        first = max(bisect_left(by_name, path) - _CANDIDATES // 2, 0)
        yield from dict.fromkeys(by_name[first : first + _CANDIDATES] + latest)

    @cached_property
    def _others(self) -> tuple[list[str], list[str]]:
        """Of those not followed: all by name, and the newest."""
        files = self._files.items()
        others = {path: status for path, status in files if identity(status) not in self._followed}
        return sorted(others), list(newest(others, _CANDIDATES))
