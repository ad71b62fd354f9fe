"""Reads a file or a body a block at a time, whether it is compressed or not."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

from monitor.errors import MonitorError
from monitor.inputs.limits import BLOCK_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# bzip2 raises a plain OSError.
DECOMPRESSION_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)

_PIECE = 1 << 16
_CODECS: dict[str, tuple[bytes | tuple[bytes, ...], Callable[[IO[bytes]], Any]]] = {
    "gzip": (b"\x1f\x8b", gzip.open),
    "zstd": (b"\x28\xb5\x2f\xfd", zstd.open),
    "bzip2": (tuple(b"BZh%d1AY" % level for level in range(1, 10)), bz2.open),
    "xz": (b"\xfd7zXZ", lzma.open),
}
_READERS = (gzip.GzipFile, zstd.ZstdFile, bz2.BZ2File, lzma.LZMAFile)
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


class CutShort(MonitorError):
    """The compressed data ends too soon. It may still be being written."""


def codec_of(head: bytes) -> str | None:
    return next((name for name, (magic, _) in _CODECS.items() if head.startswith(magic)), None)


def decompressed(file: IO[bytes], head: bytes) -> IO[bytes]:
    """The text in a file that starts with `head`."""
    if head.startswith(_OLD_EXCEL):
        raise MonitorError("this is an Excel workbook of the old kind; save it as .xlsx or CSV")
    return cast(IO[bytes], _CODECS[codec][1](file)) if (codec := codec_of(head)) else file


def blocks_of(text: IO[bytes]) -> Iterator[bytes]:
    """The rest of what `decompressed` gave. All that can be read comes before `CutShort`."""
    if not isinstance(text, _READERS):
        yield from iter(lambda: text.read(BLOCK_BYTES), b"")
        return
    block = bytearray()
    try:
        # Not `read`, which loses what it has gathered when the data ends too soon.
        while piece := text.read1(min(_PIECE, BLOCK_BYTES - len(block))):
            block += piece
            if len(block) == BLOCK_BYTES:
                yield bytes(block)
                block.clear()
    except DECOMPRESSION_ERRORS as error:
        if getattr(error, "errno", None):  # the disk's, and not the data's
            raise
        problem = f"the compressed data is cut short or damaged ({error})"
        if not isinstance(error, EOFError):
            raise MonitorError(problem) from None
        yield bytes(block)
        raise CutShort(problem) from None
    if block:
        yield bytes(block)
