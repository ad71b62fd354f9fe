"""Reads the files of one source in rounds. A round reads what was there when it began."""

import logging
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from monitor.events.batch import Batch
from monitor.inputs.failures import UNFORESEEN
from monitor.inputs.files import read_whole
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.patterns import covers, status_of
from monitor.inputs.reader import Reader
from monitor.inputs.sources.compaction import Compaction
from monitor.inputs.sources.files import rotation, tail
from monitor.inputs.sources.files.followed import FileIndex, FollowedFile
from monitor.inputs.sources.files.listing import Listing, identity, version
from monitor.inputs.sources.files.position import KEY_PREFIX, FilePosition, Owner
from monitor.inputs.sources.files.rotation import RetiredPositions, Siblings
from monitor.inputs.sources.files.sender import Sender
from monitor.inputs.sources.files.sharing import gives_way

log = logging.getLogger(__name__)

GRACE_SECONDS = 60  # for last writes to a file that was rotated away
MOST_OPEN = 128  # shared among the sources


@dataclass
class SourceGroup:
    """Sources that never both read a file, though a file may move from one to another."""

    index: FileIndex = field(default_factory=FileIndex)
    retired: RetiredPositions = field(default_factory=RetiredPositions)


@dataclass
class FollowerContext:
    """What all file sources share."""

    clock: Callable[[], float]
    sender: Sender
    sources: list["FileSource"] = field(default_factory=list)
    groups: dict[str | None, SourceGroup] = field(default_factory=lambda: defaultdict(SourceGroup))


class FileSource:
    """Follows the files that one configured source names, through rotation."""

    def __init__(self, mapping: FieldMapping, context: FollowerContext) -> None:
        """`context` has the earlier sources. One without a model joins the group of the first."""
        self.mapping, self.listing = mapping, Listing(mapping)
        self.owner = Owner(os.fsencode(self.listing.pattern), mapping.source.model)
        self._clock, self._sender, self._sources = context.clock, context.sender, context.sources
        self.gives_way_to: list[FileSource] = [
            earlier
            for earlier in self._sources
            if gives_way(mapping.source, earlier.mapping.source)
        ]
        group = context.groups[self.owner.model or next(iter(context.groups), None)]
        self._index, self._retired = group.index, group.retired
        self._followed: dict[FollowedFile, None] = {}  # older first, so events keep their order
        self._open: dict[FollowedFile, None] = {}  # the one last read is last
        self._siblings = Siblings(self._index.by_identity)
        name = KEY_PREFIX.encode() + (self.owner.model or "").encode() + b":" + self.owner.pattern
        self.compaction = Compaction(name, self._clock, self._sender.store)
        self._may_repeat = self._is_one_file = False

    @property
    def is_repeated(self) -> bool:
        """Whether an earlier source reads all of its files instead."""
        return any(earlier.owner.pattern == self.owner.pattern for earlier in self.gives_way_to)

    def _add(self, key: str, position: FilePosition) -> FollowedFile:
        position.pattern, position.model, position.retired = *self.owner, False
        followed = FollowedFile(key, position, self.mapping, self._clock())
        followed.is_examined = bool(position.offset)
        self._followed[followed] = None
        return followed

    def restore(self, key: str, position: FilePosition) -> None:
        """Claims a position's file at once, or another source could take it for a new one."""
        owner, followed = position.owner, self._add(key, position)
        self._index.place(followed, position.path, None)
        if owner != self.owner:
            self._store(followed)
        with followed.errors_logged():
            self._locate(followed)

    def keep_retired(self, key: str, position: FilePosition) -> None:
        if dropped := self._retired.add(key, position):
            self._sender.store(dropped, None)

    def restore_compaction(self, positions: dict[str, Any]) -> None:
        self.compaction.restore(positions, {file.key for file in self._followed}.__contains__)

    def close(self) -> None:
        for followed in self._open:
            followed.close()

    def read_round(self) -> Generator[None, None, bool]:
        """Reads the listed files, and yields after each step. False if one slipped away unread."""
        self._siblings, files = Siblings(self._index.by_identity), self.listing.files
        self._may_repeat = bool(self.compaction)
        self._is_one_file |= self.listing.pattern in files  # which is never compacted
        changed = [file for file in self._followed if not file.is_done_with(files)]
        for followed in changed:  # first, since a copy may have the inode of a deleted file
            with followed.errors_logged():
                self._locate(followed)
            if not self._listed_path(followed):
                self.compaction.note_gone(followed.key)
            yield
        for followed in changed:
            yield from self._visit(followed)
            yield
        group = [source for source in self._sources if source._index is self._index]
        deleted = [file for source in group for file in source._open if file.is_deleted()]
        is_complete, known = True, self._index.by_identity
        new = [
            (s.st_mtime_ns, p) for p, s in files.items() if s.st_size and identity(s) not in known
        ]
        for _, path in sorted(new):
            status = status_of(path)
            if status is None or identity(status) != identity(files[path]):
                is_complete = False
            elif (found := self._follow(path, status, deleted)) and found in self._followed:
                yield from self._visit(found)
                is_complete &= found in self._followed
            yield
        self._siblings = Siblings(known)  # frees its listings
        self.compaction.forget_gone()
        return is_complete

    def _follow(
        self, path: str, status: os.stat_result, deleted: list[FollowedFile]
    ) -> FollowedFile | None:
        originals = self._index.originals_of(path)
        if (
            identity(status) in self._index.by_identity
            or any(source._reads(path, status) for source in self.gives_way_to)
            or rotation.is_copy_in_progress(path, status, [old.position for old in originals])
        ):
            return None
        gone = {f.key: f for f in deleted + originals if not f.is_reading and f.is_deleted()}
        if key := rotation.original_among({k: old.position for k, old in gone.items()}, path):
            followed = gone[key]  # this file is a longer version of it
        else:
            followed = self._add(*self._retired.take(path, status) or self._new_position())
        self._move(followed, path, status)
        return followed

    def _reads(self, path: str, status: os.stat_result) -> bool:
        return identity(status) in self._index.by_identity or covers(self.listing.pattern, path)

    def _new_position(self) -> tuple[str, FilePosition]:
        position = FilePosition(*self.owner, b"", 0, Reader(self.mapping).state)
        return f"{KEY_PREFIX}{uuid.uuid4().hex}", position

    def _visit(self, followed: FollowedFile) -> Iterator[None]:
        with followed.errors_logged():
            while not (yield from self._read(followed)):
                # Its content is gone. A rotation may have left it nearby, with unread lines.
                if not (copy := self._siblings.copy_of(followed.position)):
                    self._retire(followed)
                    return
                self._move(followed, *copy)
            is_idle = self._clock() - followed.active_at > GRACE_SECONDS
            if is_idle and not self._listed_path(followed):
                self._retire(followed)

    def _read(self, followed: FollowedFile) -> Generator[None, None, bool]:
        """Reads what is new in a file. False if it is gone, or no longer holds what was read."""
        if (status := self._locate(followed)) is None:
            return False
        try:
            if followed.version != version(status) and self._examine(followed, status):
                self._make_room_for(followed)
                followed.active_at = self._clock()
                for batch in followed.read(status):
                    self._send(followed, batch)
                    followed.active_at = self._clock()
                    yield
        except tail.Rewritten:
            log.info("%s was truncated or replaced; reading it from its start", followed.name)
            return False
        is_idle = time.time() - status.st_mtime > GRACE_SECONDS
        if is_idle and followed.position.reader.unfinished_line.strip():
            problem = "ends in a line that may be half written; it counts once a line feed follows"
            followed.log_once(logging.WARNING, problem)
        return True

    def _examine(self, followed: FollowedFile, status: os.stat_result) -> bool:
        """Looks for compacted rows in a new file. False while it waits for its originals to go."""
        if followed.is_examined or not self._may_repeat:
            return True
        if self.compaction.is_waiting(followed.key):
            return False
        try:
            with Path(followed.position.path).open("rb") as file:
                batches = read_whole(file, followed.mapping_here)
                followed.is_examined = self.compaction.examine(
                    followed.key, followed.folder, batches
                )
        except UNFORESEEN:  # it may be half written; if not, reading it says what is wrong
            return version(followed.status()) == version(status)
        return followed.is_examined

    def _store(self, followed: FollowedFile) -> None:
        self._sender.store(followed.key, followed.position)

    def _send(self, followed: FollowedFile, batch: Batch) -> None:
        self._store(followed)
        followed.is_examined |= bool(batch.events)
        if not self._is_one_file:
            batch = self.compaction.without_repeats(followed.key, followed.folder, batch)
        self._sender.add(followed.name, batch)

    def _locate(self, followed: FollowedFile) -> os.stat_result | None:
        """The file as it is now, under whatever name."""
        position, path = followed.position, followed.position.path
        status = followed.status()
        if followed.file:
            path = self._listed_path(followed) or path
        elif status is None:
            renamed = self._listed_path(followed) or self._siblings.renamed(position)
            # The inode of a deleted file is soon that of a new one.
            if (
                renamed
                and (found := status_of(renamed))
                and self._index.by_identity.get(identity(found), followed) is followed
                and tail.continues(renamed, position)
            ):
                path, status = renamed, found
        if path != position.path:
            self._store(followed)
        self._index.place(followed, path, status)
        return status

    def _listed_path(self, followed: FollowedFile) -> str | None:
        listings = (source.listing.paths for source in (self, *self._sources))
        return next(
            (paths[followed.identity] for paths in listings if followed.identity in paths), None
        )

    def _make_room_for(self, followed: FollowedFile) -> None:
        self._open.pop(followed, None)
        self._open[followed] = None
        if len(self._open) > max(MOST_OPEN // len(self._sources), 2):
            del self._open[oldest := next(iter(self._open))]
            oldest.close()

    def _move(self, followed: FollowedFile, path: str, status: os.stat_result) -> None:
        """Go on in another file that holds what was read."""
        followed.close()
        followed.version = None
        self.compaction.note_present(followed.key)
        if self.compaction.has_all_of(followed.key):  # other files may have been added to it
            followed.is_examined = False
        self._index.place(followed, path, status)
        self._store(followed)

    def _retire(self, followed: FollowedFile) -> None:
        followed.close()
        del self._followed[followed]
        self._open.pop(followed, None)
        self._index.remove(followed)
        followed.position.retired = True
        self.keep_retired(followed.key, followed.position)
        if followed.position.reader.holds_text:
            self._send(followed, tail.finish(followed.position, followed.mapping_here))
        else:
            self._store(followed)
        self.compaction.note_gone(followed.key)
