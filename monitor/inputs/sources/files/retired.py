"""Keeps the positions of files that are no longer followed, in case their content turns up."""

import os
from collections import OrderedDict, defaultdict
from itertools import islice

from monitor.inputs.sources.files import tail
from monitor.inputs.sources.files.position import FilePosition

MOST_RETIRED = 200


class RetiredPositions:
    """Of files that have gone, the last few are kept; of those whose source has gone, all."""

    def __init__(self) -> None:
        self._gone: OrderedDict[str, FilePosition] = OrderedDict()
        self._without_source: dict[int, dict[str, FilePosition]] = defaultdict(dict)  # by inode
        self._by_stem: dict[str, dict[str, FilePosition]] = defaultdict(dict)

    def add(self, key: str, position: FilePosition) -> str | None:
        """Returns the key that is dropped to make room, if one is."""
        self._by_stem[_stem(position.path)][key] = position
        (self._gone if position.retired else self._without_source[position.inode])[key] = position
        if len(self._gone) <= MOST_RETIRED:
            return None
        oldest = next(iter(self._gone))
        self._remove(oldest, self._gone[oldest])
        return oldest

    def take(self, path: str, status: os.stat_result) -> tuple[str, FilePosition] | None:
        """The position from which this file goes on: its own, or that of its original."""
        candidates, name = dict(self._without_source.get(status.st_ino, {})), _name(path)
        for length in range(len(name) + 1):
            if alike := self._by_stem.get(name[:length]):
                latest = islice(reversed(alike.items()), MOST_RETIRED)
                candidates.update((key, old) for key, old in latest if old.path != path)
        head = tail.head_of(path) if candidates else b""
        for key, old in candidates.items():
            if old.offset and old.has_head(head) and tail.continues(path, old):
                self._remove(key, old)
                return key, old
        return None

    def _remove(self, key: str, position: FilePosition) -> None:
        del (self._gone if position.retired else self._without_source[position.inode])[key]
        stem = _stem(position.path)
        del self._by_stem[stem][key]
        if not self._by_stem[stem]:
            del self._by_stem[stem]


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _stem(path: str) -> str:
    return _name(path).partition(".")[0]
