"""Reads a file or a body a block at a time, whether it is gzipped or not."""

import gzip
import zlib
from collections.abc import Iterator
from typing import IO, cast

from monitor.errors import MonitorError
from monitor.inputs.limits import BLOCK_BYTES

GZIP_MAGIC = b"\x1f\x8b"
GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)

_GZIP_PIECE = 1 << 16
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an Excel workbook of the old kind; save it as .xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it in through `zstd -dc`",
    b"BZh91AY": "compressed with bzip2; pipe it in through `bzip2 -dc`",
    b"\xfd7zXZ": "compressed with xz; pipe it in through `xz -dc`",
}


class CutShort(MonitorError):
    """The gzip data ends too soon. It may still be being written."""


def decompressed(file: IO[bytes], head: bytes) -> IO[bytes]:
    """The text in a file that starts with `head`."""
    for magic, what in _UNREADABLE.items():
        if head.startswith(magic):
            raise MonitorError(f"this is {what}")
    if head.startswith(GZIP_MAGIC):
        return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
    return file


def blocks_of(text: IO[bytes]) -> Iterator[bytes]:
    """The rest of what `decompressed` gave. All that can be read comes before `CutShort`."""
    if not isinstance(text, gzip.GzipFile):
        yield from iter(lambda: text.read(BLOCK_BYTES), b"")
        return
    block = bytearray()
    try:
        # Not `read`, which loses what it has gathered when the data ends too soon.
        while piece := text.read1(min(_GZIP_PIECE, BLOCK_BYTES - len(block))):
            block += piece
            if len(block) == BLOCK_BYTES:
                yield bytes(block)
                block.clear()
    except GZIP_ERRORS as error:
        problem = f"the gzip data is cut short or damaged ({error})"
        if not isinstance(error, EOFError):
            raise MonitorError(problem) from None
        yield bytes(block)
        raise CutShort(problem) from None
    if block:
        yield bytes(block)
