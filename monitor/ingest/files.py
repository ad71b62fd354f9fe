"""A whole file or body, of any format, to batches."""

import gzip
import io
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from typing import IO, cast

from monitor.errors import MonitorError
from monitor.ingest import parquet
from monitor.ingest.events import Batch
from monitor.ingest.layout import Layout
from monitor.ingest.limits import BLOCK_BYTES
from monitor.ingest.reader import Reader
from monitor.ingest.validation import Habits, validate

GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)

_GZIP = b"\x1f\x8b"
_UNREADABLE = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it in through `zstd -dc`",
    b"\xfd7zXZ": "compressed with xz; pipe it in through `xz -dc`",
}


class TooLarge(MonitorError):
    pass


def is_parquet(head: bytes, layout: Layout) -> bool:
    return head.startswith(parquet.MAGIC + b"\x15") or layout.source.format == "parquet"


def unpacked(file: IO[bytes], head: bytes) -> IO[bytes]:
    """The text in a file that starts with `head`."""
    for magic, what in _UNREADABLE.items():
        if head.startswith(magic):
            raise MonitorError(f"this is {what}")
    return (
        cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if head.startswith(_GZIP) else file
    )


def parquet_batches(file: IO[bytes], layout: Layout, skip: int = 0) -> Iterator[Batch]:
    habits = Habits()
    for rows in parquet.read_parquet(file, layout.wanted, skip):
        validate(rows, layout, habits, batch := Batch())
        yield batch


def read_whole(file: io.BufferedReader, layout: Layout) -> Iterator[Batch]:
    head = file.peek(8)
    if is_parquet(head, layout):
        with tempfile.TemporaryFile() as copy:
            if not file.seekable():  # Parquet is read from its end
                shutil.copyfileobj(file, copy)
                copy.seek(0)
            yield from parquet_batches(file if file.seekable() else copy, layout)
        return
    reader, text = Reader(layout), unpacked(file, head)
    try:
        while block := text.read(BLOCK_BYTES):
            yield reader.feed(block)
    except GZIP_ERRORS as error:
        raise MonitorError(f"the gzip data is cut short or damaged ({error})") from None
    yield reader.feed(b"", final=True)


def read_body(body: bytes, layout: Layout, limit: int) -> Batch:
    """A request's body, which may grow to `limit` bytes when it is decompressed."""
    if is_parquet(body, layout):
        whole = Batch()
        for batch in parquet_batches(io.BytesIO(body), layout):
            whole.extend(batch)
            if whole.accepted + whole.rejections.total > limit // 16:
                raise TooLarge(f"a Parquet body holds at most {limit // 16:,} rows")
        return whole
    try:
        text = unpacked(io.BytesIO(body), body).read(limit + 1)
    except GZIP_ERRORS as error:
        raise MonitorError(f"the gzip data is cut short or damaged ({error})") from None
    if len(text) > limit:
        raise TooLarge(f"a body is at most {limit >> 20} MiB once decompressed")
    return Reader(layout).feed(text, final=True)
