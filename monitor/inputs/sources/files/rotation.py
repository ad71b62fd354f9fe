"""Recognises content that was already read when rotation copies or replaces a file."""

import os
import time

from monitor.inputs.sources.files import tail
from monitor.inputs.sources.files.followed import FollowedFile


def find_replaced(path: str, candidates: list[FollowedFile]) -> FollowedFile | None:
    """The deleted file of which this is a longer version."""
    head = tail.head_of(path) if candidates else b""
    for old in candidates:
        is_alike = old.position.offset and old.position.has_head(head)
        if is_alike and not old.batches and old.is_deleted() and tail.continues(path, old.position):
            return old
    return None


def is_copy_in_progress(path: str, status: os.stat_result, originals: list[FollowedFile]) -> bool:
    """`events.log.1`, copied from `events.log`, waits until the original is truncated."""
    is_young = time.time() - status.st_mtime < 1
    return any(
        original.has_head(tail.head_of(path)) or (is_young and status.st_size < original.offset)
        for original in (each.position for each in originals)
        if original.offset
        and os.path.exists(original.path)  # noqa: PTH110 (pathlib's may raise)
        and original.reader.line > (2 if original.reader.header else 1)
    )
