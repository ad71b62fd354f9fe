"""How far a file has been read, and how to know that file again by its content.

Names change and inodes are reused, so checksums of the first and the last bytes read identify it.
"""

import zlib
from dataclasses import dataclass
from typing import IO

from monitor.inputs.reader import ReaderState

CHECKED_BYTES = 4096


@dataclass(slots=True)
class FilePosition:
    path: str
    inode: int
    reader: ReaderState
    offset: int = 0  # in the text, so after any decompression
    head_crc: int = 0
    tail_crc: int = 0
    rows: int = 0  # of a Parquet file, whose offset is its size
    finished: bool = False  # read to an end that was final
    retired: bool = False  # its file is gone; kept in case a copy of it turns up

    def has_head(self, head: bytes) -> bool:
        """`head` is the first CHECKED_BYTES of a text."""
        return zlib.crc32(head[: self.offset]) == self.head_crc

    def resume(self, text: IO[bytes]) -> bytes | None:
        """If this is the same text, stand at the offset and return the bytes just before it."""
        text.seek(0)
        is_alike = self.has_head(text.read(min(self.offset, CHECKED_BYTES)))
        return self.last_bytes(text) if is_alike else None

    def last_bytes(self, text: IO[bytes]) -> bytes | None:
        length = min(self.offset, CHECKED_BYTES)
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
