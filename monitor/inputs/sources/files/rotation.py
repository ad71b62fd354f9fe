"""Recognises content that was already read, after rotation has moved, copied or replaced it."""

import os
import time
from bisect import bisect_left
from collections import OrderedDict, defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice

from monitor.inputs.patterns import regular_files, status_of
from monitor.inputs.sources.files import tail
from monitor.inputs.sources.files.listing import Identity, identity, newest, version
from monitor.inputs.sources.files.position import FilePosition

Located = tuple[str, os.stat_result]

MOST_RETIRED = 200
_CANDIDATES = 64  # for a copy: so many of the nearest names, and so many of the newest files


def original_among(positions: dict[str, FilePosition], path: str) -> str | None:
    """The key of the first position whose content this file starts with."""
    head = tail.head_of(path) if positions else b""
    alike = (key for key, old in positions.items() if old.offset and old.has_head(head))
    return next((key for key in alike if tail.continues(path, positions[key])), None)


def is_copy_in_progress(path: str, status: os.stat_result, originals: list[FilePosition]) -> bool:
    """`events.log.1`, copied from `events.log`, waits until the original is truncated."""
    is_young = time.time() - status.st_mtime < 1
    return any(
        original.has_head(tail.head_of(path)) or (is_young and status.st_size < original.offset)
        for original in originals
        if original.offset
        and status_of(original.path)
        and original.reader.line > (2 if original.reader.header else 1)
    )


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
        """A listing of the position's folder, made after its file last changed."""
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
        """The files that are not followed: all in order of name, and the newest."""
        files = self._files.items()
        others = {path: status for path, status in files if identity(status) not in self._followed}
        return sorted(others), list(newest(others, _CANDIDATES))


class RetiredPositions:
    """Keeps the last few positions of files that have gone, and all whose source has gone."""

    def __init__(self) -> None:
        self._gone: OrderedDict[str, FilePosition] = OrderedDict()
        self._without_source: dict[int, dict[str, FilePosition]] = defaultdict(dict)  # by inode
        self._by_stem: dict[str, dict[str, FilePosition]] = defaultdict(dict)

    def add(self, key: str, position: FilePosition) -> str | None:
        """Keeps a position, and returns the key of any that is dropped to make room."""
        self._by_stem[_stem(position.path)][key] = position
        (self._gone if position.retired else self._without_source[position.inode])[key] = position
        if len(self._gone) <= MOST_RETIRED:
            return None
        oldest = next(iter(self._gone))
        self._remove(oldest, self._gone[oldest])
        return oldest

    def take(self, path: str, status: os.stat_result) -> tuple[str, FilePosition] | None:
        """The position from which this file goes on: its own, or that of its original."""
        candidates = dict(self._without_source.get(status.st_ino, {}))
        name = path.rpartition("/")[2]
        for length in range(len(name) + 1):
            if alike := self._by_stem.get(name[:length]):
                latest = islice(reversed(alike.items()), MOST_RETIRED)
                candidates.update((key, old) for key, old in latest if old.path != path)
        if (key := original_among(candidates, path)) is None:
            return None
        self._remove(key, candidates[key])
        return key, candidates[key]

    def _remove(self, key: str, position: FilePosition) -> None:
        del (self._gone if position.retired else self._without_source[position.inode])[key]
        stem = _stem(position.path)
        del self._by_stem[stem][key]
        if not self._by_stem[stem]:
            del self._by_stem[stem]


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]
