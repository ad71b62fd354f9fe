"""Declares how far a file has been read, and knows that file again by its content.

Names change and inodes are reused, so checksums of the first and the last bytes read identify it.
"""

import os
import zlib
from typing import IO, NamedTuple

from msgspec import field

from monitor.events.records import Record
from monitor.inputs.reader import ReaderState

KEY_PREFIX = "file:"
CHECKED_BYTES = 4096


class Owner(NamedTuple):
    """Names the source that follows a file."""

    pattern: bytes
    model: str | None


class FilePosition(Record):
    """How far a file has been read. Names are stored as bytes, since they need not be UTF-8."""

    pattern: bytes  # this and the next are those of its source
    model: str | None
    raw_path: bytes = field(name="path")
    inode: int
    reader: ReaderState = field(name="text")
    offset: int = 0  # in the text, so after any decompression
    head_crc: int = 0
    tail_crc: int = 0
    parquet_rows: int = 0  # read from a file of a binary format, whose offset is its size
    finished: bool = False  # read to an end that was final
    retired: bool = False  # its file is gone; kept in case a copy of it turns up

    @property
    def path(self) -> str:
        return os.fsdecode(self.raw_path)

    @property
    def owner(self) -> Owner:
        return Owner(self.pattern, self.model)

    def has_head(self, head: bytes) -> bool:
        """Whether a text whose first CHECKED_BYTES are `head` begins as this file did."""
        return zlib.crc32(head[: self.offset]) == self.head_crc

    def resume(self, text: IO[bytes]) -> bytes | None:
        """If this is the same text, stand at the offset and return the bytes just before it."""
        text.seek(0)
        if not self.has_head(text.read(length := min(self.offset, CHECKED_BYTES))):
            return None
        text.seek(self.offset - length)
        last = text.read(length)
        return last if len(last) == length and zlib.crc32(last) == self.tail_crc else None

    def advance(self, last: bytes, data: bytes) -> bytes:
        """Move past `data`, which follows `last`; return the new last bytes."""
        if self.offset < CHECKED_BYTES:
            self.head_crc = zlib.crc32(last + data[: CHECKED_BYTES - self.offset])
        last = (last + data[-CHECKED_BYTES:])[-CHECKED_BYTES:]
        self.offset, self.tail_crc = self.offset + len(data), zlib.crc32(last)
        return last
