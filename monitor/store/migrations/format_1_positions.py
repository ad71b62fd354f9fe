"""The position of a followed file, from format 1 to format 2."""

import os
from typing import Any, Literal

import msgspec

from monitor.events.records import Record
from monitor.inputs.formats.delimited import Header
from monitor.inputs.formats.encoding import Transcoder
from monitor.inputs.formats.json_document import Flattener
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.reader import ReaderState
from monitor.inputs.sources.base import as_stored
from monitor.inputs.sources.files.position import FilePosition


class Decoding(Record):
    encoding: str | None
    held: bytes
    flags: int | None
    after_return: bool
    begun: bool


class Splitter(Record):
    held: bytes
    skipping: bool


class Progress(Record):
    transcoder: Decoding
    splitter: Splitter
    habits: InferredFormat
    kind: Literal["json", "table", "sagemaker"] | None
    unsniffed: bytes
    flattener: Flattener | None
    header: Header | None
    line: int


class Bookmark(Record):
    path: str
    inode: int
    progress: Progress
    offset: int
    head: int
    tail: int
    rows: int
    finished: bool
    retired: bool


class Position(Record):
    pattern: str
    bookmark: Bookmark


def migrated(position: dict[str, Any]) -> Any:
    old = msgspec.convert(position, Position)
    bookmark = old.bookmark
    new = FilePosition(
        pattern=os.fsencode(old.pattern),
        model=None,
        raw_path=os.fsencode(bookmark.path),
        inode=bookmark.inode,
        reader=_reader_state(bookmark.progress),
        offset=bookmark.offset,
        head_crc=bookmark.head,
        tail_crc=bookmark.tail,
        parquet_rows=bookmark.rows,
        finished=bookmark.finished,
        retired=bookmark.retired,
    )
    return as_stored(new)


def _reader_state(old: Progress) -> ReaderState:
    return ReaderState(
        transcoder=Transcoder(*msgspec.structs.astuple(old.transcoder)),
        line=old.line,
        format=old.kind,
        before_format=old.unsniffed,
        header=old.header,
        flattener=old.flattener,
        unfinished_line=old.splitter.held,
        in_long_line=old.splitter.skipping,
        inferred=old.habits,
    )
