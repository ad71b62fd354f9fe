"""Reads a whole file, of any format, as batches."""

import io
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import IO, Any, NamedTuple

import polars as pl

from monitor.errors import MonitorError
from monitor.events.batch import Batch
from monitor.inputs.compression import blocks_of, decompressed
from monitor.inputs.fields.validation import validate
from monitor.inputs.formats import archives, avro, columnar, excel
from monitor.inputs.formats.lines import count_lines
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.limits import BLOCK_LINES, UNDATED_IN_A_REPLAY
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.prefetch import read_prefetching
from monitor.inputs.preview import PREVIEW_ROWS, Preview, preview_of, preview_of_text
from monitor.inputs.reader import Reader

MakePreview = Callable[[], Preview]
View = Callable[[pl.LazyFrame], pl.LazyFrame]  # a columnar file as its table's log presents it

_BINARY = columnar.PARQUET, columnar.ARROW, columnar.ARROW_STREAM, avro.MAGIC, archives.MAGIC


class FileRead(NamedTuple):
    """Describes a file that has been read to its end."""

    make_preview: MakePreview
    settings: frozenset[str] = frozenset()  # of `encoding`, `delimiter` and `records`: those used


Reading = Generator[Batch, None, FileRead]


def is_binary_format(head: bytes, mapping: FieldMapping) -> bool:
    """Whether it must be read as a whole file, and cannot be read on from an offset."""
    return head.startswith(_BINARY) or mapping.source.format == "parquet"


def read_whole(
    file: io.BufferedReader,
    mapping: FieldMapping,
    on_end: Callable[[FileRead], None] = lambda _: None,
    skip: int = 0,
    view: View | None = None,
    is_member: bool = False,
) -> Iterator[Batch]:
    """`skip` is how many rows earlier batches held. A preview can be made only within `on_end`."""
    if not is_binary_format(head := file.peek(8), mapping):
        on_end((yield from _text(blocks_of(decompressed(file, head)), mapping, skip)))
        return
    with _seekable(file, is_member) as whole:
        if head.startswith(avro.MAGIC):
            lines = _with_settings(mapping, format="jsonl", encoding=None, records=None)
            read = yield from _text(avro.as_json_lines(whole, skip), lines, first_line=skip + 1)
            on_end(FileRead(read.make_preview))
        elif not head.startswith(archives.MAGIC):
            table = columnar.scan(whole, head)
            on_end((yield from _columns(view(table) if view else table, mapping, skip)))
        elif archives.is_workbook(whole):
            sheet = _with_settings(mapping, format="csv", encoding="utf-8", delimiter=",")
            read = yield from _text(excel.as_csv(whole, mapping), sheet, skip)
            on_end(read._replace(settings=frozenset(["records"])))
        elif is_member:
            raise MonitorError("this is a zip archive within another; unpack it")
        else:
            with archives.member_of(whole, mapping.source.records) as (member, is_named):
                used = frozenset(["records"] * is_named)
                yield from read_whole(
                    member,
                    _with_settings(mapping, records=None) if is_named else mapping,
                    lambda read: on_end(read._replace(settings=read.settings | used)),
                    skip,
                    is_member=True,
                )


@contextmanager
def _seekable(file: IO[bytes], is_member: bool) -> Iterator[IO[bytes]]:
    if file.seekable() and not is_member:
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy


def _columns(table: pl.LazyFrame, mapping: FieldMapping, skip: int) -> Reading:
    inferred = InferredFormat()
    for rows in columnar.rows_of(table, mapping.with_truths_among, skip):
        yield validate(rows, mapping, inferred)
    return FileRead(lambda: preview_of(columnar.first_rows(table, PREVIEW_ROWS)))


def _text(
    blocks: Iterator[bytes], mapping: FieldMapping, skip: int = 0, first_line: int = 1
) -> Reading:
    reader, start = Reader(mapping, room=UNDATED_IN_A_REPLAY), next(blocks, b"")
    reader.state.line = first_line
    for batch in _fed(reader, chain([start], blocks)):
        if skip <= 0:
            yield batch
        skip -= batch.rows
    settings = frozenset(["encoding", "delimiter" if reader.state.header else "records"])
    return FileRead(lambda: preview_of_text(start, mapping), settings)


def _fed(reader: Reader, blocks: Iterable[bytes]) -> Iterator[Batch]:
    pieces, errors = _cut_at_lines(blocks), list[MonitorError]()

    def read(_: int) -> bytes:
        try:
            return next(pieces, b"")
        except MonitorError as error:  # the blocks that were read ahead come first
            errors.append(error)
            return b""

    yield from (batch for _, batch in read_prefetching(reader, read, waits_for_join=False))
    if errors:
        raise errors[0]
    yield reader.feed(b"", final=True)


def _cut_at_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Pieces of at most about BLOCK_LINES lines. Only whole lines can be read ahead."""
    rest = b""
    try:
        for block in blocks:
            size = len(block) // (count_lines(block) // BLOCK_LINES + 1) + 1
            for at in range(0, len(block), size):
                piece = memoryview(block)[at : block.rfind(b"\n", at, at + size) + 1 or at + size]
                yield rest + piece
                rest = block[at + len(piece) : at + size]
    except MonitorError:
        yield from filter(None, [rest])
        raise
    yield from filter(None, [rest])


def _with_settings(mapping: FieldMapping, **settings: Any) -> FieldMapping:
    return replace(mapping, source=mapping.source.model_copy(update=settings))
