"""Reads one open file on from its position."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

from monitor.errors import MonitorError
from monitor.events.batch import Batch
from monitor.events.rejections import Rejections
from monitor.inputs.compression import DECOMPRESSION_ERRORS, CutShort, blocks_of, decompressed
from monitor.inputs.files import is_binary_format, read_whole
from monitor.inputs.formats import avro, columnar
from monitor.inputs.formats.json_text import parse_object
from monitor.inputs.limits import BLOCK_BYTES
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.reader import Reader
from monitor.inputs.sources.files.position import CHECKED_BYTES, FilePosition

_READ_AHEAD = 1 << 20  # more than a codec takes from a file before it gives the text


class Rewritten(Exception):
    """The file no longer holds what was read from it."""


def text_of(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    return decompressed(file, os.pread(file.fileno(), 8, 0))


def head_of(path: str) -> bytes:
    """The start of the file's text, as far as it can be read."""
    head = b""
    with suppress(MonitorError, *DECOMPRESSION_ERRORS), Path(path).open("rb") as file:
        text = cast(BufferedIOBase, text_of(file))
        while piece := text.read1(CHECKED_BYTES - len(head)):  # it may end too soon
            head += piece
    return head


def continues(path: str, position: FilePosition) -> bool:
    """Whether the file holds what the position has read."""
    with suppress(MonitorError, *DECOMPRESSION_ERRORS), Path(path).open("rb") as file:
        return position.resume(text_of(file)) is not None
    return False


def read_on(file: IO[bytes], position: FilePosition, mapping: FieldMapping) -> Iterator[Batch]:
    """Batches up to where the file ends now. At each, the position is just past it."""
    text = text_of(file)
    try:
        last = position.resume(text)
    except DECOMPRESSION_ERRORS as error:
        if getattr(error, "errno", None):  # the disk's, and not the data's
            raise
        last = None
    if last is None:
        raise Rewritten
    if is_binary_format(os.pread(file.fileno(), 8, 0), mapping):
        yield from _read_whole(file, position, mapping)
    elif text is file:
        yield from _read_plain(file, position, mapping, last)
    else:
        yield from _read_compressed(file, text, position, mapping, last)


def finish(position: FilePosition, mapping: FieldMapping) -> Batch:
    """Nothing more will come, so a last line counts even without its line feed."""
    return Reader(mapping, position.reader).feed(b"", final=True)


def _read_plain(
    file: IO[bytes], position: FilePosition, mapping: FieldMapping, last: bytes
) -> Iterator[Batch]:
    reader, size = Reader(mapping, position.reader), os.fstat(file.fileno()).st_size
    full = BLOCK_BYTES
    while data := _next_block(file, position.offset, size, full):
        # Checked after the read: the file may have been truncated and refilled just before it.
        if os.pread(file.fileno(), len(last), position.offset - len(last)) != last:
            raise Rewritten
        last, batch = position.advance(last, data), reader.feed(data)
        del data  # the batch may wait long for the writer
        # A larger block costs less for each row, but the join would need too much memory for it.
        full = BLOCK_BYTES * (2 if all(events.whole.all() for events in batch.events) else 1)
        yield batch
    # An object shows where it ends. A table's row does not: 0.9 may be the start of 0.91.
    rest = position.reader.unfinished_line.strip() or position.reader.before_format
    if rest.rstrip().endswith(b"}") and parse_object(rest, 0, Rejections()) is not None:
        yield finish(position, mapping)


def _next_block(file: IO[bytes], offset: int, size: int, full: int) -> bytes:
    """A full block is cut at the end of a line, which saves the reader two copies of it.

    They would add 0.12 µs to the 0.5 µs that a labeled event takes to decode.
    """
    if (length := max(size - offset, 0)) > full:
        end = os.pread(file.fileno(), CHECKED_BYTES, offset + full - CHECKED_BYTES)
        length = full - CHECKED_BYTES + end.rfind(b"\n") + 1
    return os.pread(file.fileno(), length, offset)


def _read_compressed(
    file: IO[bytes], text: IO[bytes], position: FilePosition, mapping: FieldMapping, last: bytes
) -> Iterator[Batch]:
    limit = os.fstat(file.fileno()).st_size + _READ_AHEAD
    with suppress(CutShort):  # it is still being written
        for data in blocks_of(text):
            last = position.advance(last, data)
            yield Reader(mapping, position.reader).feed(data)
            if file.tell() > limit:
                return
        yield finish(position, mapping)


def _read_whole(file: IO[bytes], position: FilePosition, mapping: FieldMapping) -> Iterator[Batch]:
    size = os.fstat(file.fileno()).st_size
    length = min(size, CHECKED_BYTES)
    end = os.pread(file.fileno(), length, size - length)
    head = os.pread(file.fileno(), length, 0)
    if (position.finished and position.offset == size) or not _is_written(file, head, end):
        return
    position.offset, position.tail_crc = size, zlib.crc32(end)
    position.head_crc, position.finished = zlib.crc32(head), False
    file.seek(0)
    with open(file.fileno(), "rb", closefd=False) as buffered:
        for batch in read_whole(buffered, mapping, skip=position.parquet_rows):
            position.parquet_rows += batch.rows
            yield batch
    position.finished = True
    yield Batch()


def _is_written(file: IO[bytes], head: bytes, end: bytes) -> bool:
    """Whether a binary file can be read: it has its footer, or is Avro, which needs none."""
    has_footer = end.endswith(columnar.FOOTERS) or zipfile.is_zipfile(file)
    return len(head) >= 12 and (has_footer or head.startswith(avro.MAGIC))
