"""Reads a whole file, of any format, as batches."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import IO

from monitor.events.batch import Batch
from monitor.inputs.compression import blocks_of, decompressed
from monitor.inputs.fields.validation import validate
from monitor.inputs.formats import excel, parquet
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.limits import BLOCK_LINES, UNDATED_IN_A_REPLAY
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.preview import PREVIEW_ROWS, Preview, preview_of, preview_of_text
from monitor.inputs.reader import Reader

MakePreview = Callable[[], Preview]


def is_read_from_its_end(head: bytes, mapping: FieldMapping) -> bool:
    """Parquet and Excel, which are of no use until they are whole."""
    return head.startswith((parquet.MAGIC, excel.MAGIC)) or mapping.source.format == "parquet"


def batches_of_whole(file: IO[bytes], mapping: FieldMapping, skip: int = 0) -> Iterator[Batch]:
    """Of Parquet or Excel. `skip` is how many rows earlier batches held."""
    if _is_workbook(file):
        for batch in _text_batches(excel.as_csv(file, mapping), _of_sheet(mapping)):
            if skip <= 0:
                yield batch
            skip -= batch.accepted + batch.rejections.total
        return
    inferred = InferredFormat()
    for rows in parquet.read_parquet(file, mapping.with_truths_among, skip):
        validate(rows, mapping, inferred, batch := Batch())
        yield batch


def read_whole(
    file: io.BufferedReader,
    mapping: FieldMapping,
    on_end: Callable[[MakePreview], None] = lambda _: None,
) -> Iterator[Batch]:
    """`on_end` is given a function that previews the file, and is valid until it returns."""
    head = file.peek(8)
    if is_read_from_its_end(head, mapping):
        with ExitStack() as stack:
            whole: IO[bytes] = file
            if not file.seekable():
                whole = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(file, whole)
            yield from batches_of_whole(whole, mapping)
            on_end(lambda: _preview_of_whole(whole, mapping))
        return
    blocks = blocks_of(decompressed(file, head))
    start = next(blocks, b"")
    yield from _text_batches(chain([start], blocks), mapping)
    on_end(lambda: preview_of_text(start, mapping))


def _text_batches(blocks: Iterable[bytes], mapping: FieldMapping) -> Iterator[Batch]:
    reader = Reader(mapping, room=UNDATED_IN_A_REPLAY)
    for block in blocks:
        size = len(block) // (block.count(b"\n") // BLOCK_LINES + 1) + 1  # of short lines, less
        for at in range(0, len(block), size):
            yield reader.feed(block[at : at + size])
    yield reader.feed(b"", final=True)


def _is_workbook(file: IO[bytes]) -> bool:
    file.seek(0)
    head = file.read(len(excel.MAGIC))
    file.seek(0)
    return head == excel.MAGIC


def _of_sheet(mapping: FieldMapping) -> FieldMapping:
    as_written = {"format": "csv", "encoding": "utf-8", "delimiter": ","}
    return replace(mapping, source=mapping.source.model_copy(update=as_written))


def _preview_of_whole(file: IO[bytes], mapping: FieldMapping) -> Preview:
    if _is_workbook(file):
        return preview_of_text(next(excel.as_csv(file, mapping), b""), _of_sheet(mapping))
    return preview_of(parquet.first_rows(file, PREVIEW_ROWS))
