"""The followed files of all sources, by identity and by path."""

import os

from monitor.inputs.sources.files.followed import FollowedFile
from monitor.inputs.sources.files.listing import Identity, identity


class FileIndex:
    def __init__(self) -> None:
        self.by_identity: dict[Identity, FollowedFile] = {}
        self._by_path: dict[str, FollowedFile] = {}

    def place(self, followed: FollowedFile, path: str, status: os.stat_result | None) -> None:
        """The file is there now. Without a status, it was there last."""
        self.remove(followed)
        followed.position.path, self._by_path[path] = path, followed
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
        """Those whose name this one extends, as `events.log.1` does `events.log`."""
        starts = (path[:length] for length in range(path.rfind("/") + 2, len(path)))
        return [self._by_path[start] for start in starts if start in self._by_path]
