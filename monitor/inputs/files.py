"""Reads a whole file, of any format, as batches."""

import io
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import IO, Any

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
from monitor.inputs.preview import PREVIEW_ROWS, Preview, preview_of, preview_of_text
from monitor.inputs.reader import Reader

MakePreview = Callable[[], Preview]
# Gets a function that previews the file, valid until it returns; and which of the settings
# `encoding`, `delimiter` and `records` were of use.
OnEnd = Callable[[MakePreview, set[str]], None]
View = Callable[[pl.LazyFrame], pl.LazyFrame]  # a columnar file as its table's log presents it

_BINARY = columnar.PARQUET, columnar.ARROW, columnar.ARROW_STREAM, avro.MAGIC, archives.MAGIC


def is_binary_format(head: bytes, mapping: FieldMapping) -> bool:
    """Whether it must be read as a whole file, and cannot be read on from an offset."""
    return head.startswith(_BINARY) or mapping.source.format == "parquet"


def read_whole(
    file: io.BufferedReader,
    mapping: FieldMapping,
    on_end: OnEnd = lambda *_: None,
    skip: int = 0,
    view: View | None = None,
    is_member: bool = False,
) -> Iterator[Batch]:
    """`skip` is how many rows earlier batches held. `is_member` is for a file in a zip archive."""
    if not is_binary_format(head := file.peek(8), mapping):
        on_end(*(yield from _text(blocks_of(decompressed(file, head)), mapping, skip)))
        return
    with _seekable(file, is_member) as whole:
        if head.startswith(avro.MAGIC):
            lines = _with_settings(mapping, format="jsonl", encoding=None, records=None)
            blocks = avro.as_json_lines(whole, skip)
            make_preview, _ = yield from _text(blocks, lines, first_line=skip + 1)
            on_end(make_preview, set())
        elif not head.startswith(archives.MAGIC):
            table, inferred = columnar.scan(whole, head), InferredFormat()
            table = view(table) if view else table
            for rows in columnar.rows_of(table, mapping.with_truths_among, skip):
                yield validate(rows, mapping, inferred)
            on_end(lambda: preview_of(columnar.first_rows(table, PREVIEW_ROWS)), set())
        elif archives.is_workbook(whole):
            sheet = _with_settings(mapping, format="csv", encoding="utf-8", delimiter=",")
            make_preview, _ = yield from _text(excel.as_csv(whole, mapping), sheet, skip)
            on_end(make_preview, {"records"})
        elif is_member:
            raise MonitorError("this is a zip archive within another; unpack it")
        else:
            with archives.member_of(whole, mapping.source.records) as (member, is_named):
                yield from read_whole(
                    member,
                    _with_settings(mapping, records=None) if is_named else mapping,
                    lambda preview, used: on_end(preview, used | {"records"} if is_named else used),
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


def _text(
    blocks: Iterator[bytes], mapping: FieldMapping, skip: int = 0, first_line: int = 1
) -> Generator[Batch, None, tuple[MakePreview, set[str]]]:
    reader, start = Reader(mapping, room=UNDATED_IN_A_REPLAY), next(blocks, b"")
    reader.state.line = first_line
    for batch in _fed(reader, chain([start], blocks)):
        if skip <= 0:
            yield batch
        skip -= batch.rows
    used = {"encoding", "delimiter" if reader.state.header else "records"}
    return lambda: preview_of_text(start, mapping), used


def _fed(reader: Reader, blocks: Iterable[bytes]) -> Iterator[Batch]:
    """A batch has at most about BLOCK_LINES lines."""
    for block in blocks:
        size = len(block) // (count_lines(block) // BLOCK_LINES + 1) + 1
        yield from (reader.feed(block[at : at + size]) for at in range(0, len(block), size))
    yield reader.feed(b"", final=True)


def _with_settings(mapping: FieldMapping, **settings: Any) -> FieldMapping:
    return replace(mapping, source=mapping.source.model_copy(update=settings))
