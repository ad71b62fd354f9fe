"""The position of a followed file, from format 1 to format 2."""

import os
from typing import Any, Literal

import msgspec

from monitor.events.records import Record
from monitor.inputs import positions


class Transcoder(Record):
    encoding: str | None
    held: bytes
    flags: int | None
    after_return: bool
    begun: bool


class Splitter(Record):
    held: bytes
    skipping: bool


class Habits(Record):
    date_order: str | None
    counts_seconds: bool
    decimal_comma: bool
    decimal_point: bool


class Flattener(Record):
    is_array: bool
    depth: int
    in_string: bool
    in_escape: bool


class Header(Record):
    text: str
    delimiter: str


class Progress(Record):
    transcoder: Transcoder
    splitter: Splitter
    habits: Habits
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
    new = positions.FilePosition(
        pattern=os.fsencode(old.pattern),
        model=None,
        path=os.fsencode(old.bookmark.path),
        inode=old.bookmark.inode,
        offset=old.bookmark.offset,
        head_crc=old.bookmark.head,
        tail_crc=old.bookmark.tail,
        parquet_rows=old.bookmark.rows,
        finished=old.bookmark.finished,
        retired=old.bookmark.retired,
        text=_text_position(old.bookmark.progress),
    )
    return msgspec.to_builtins(new, builtin_types=[bytes])


def _text_position(old: Progress) -> positions.TextPosition:
    codec, header, nesting, habits = old.transcoder, old.header, old.flattener, old.habits
    return positions.TextPosition(
        line=old.line,
        decoding=positions.Decoding(
            codec.encoding, codec.held, codec.flags, codec.after_return, codec.begun
        ),
        format=old.kind,
        before_format=old.unsniffed,
        header=positions.TableHeader(header.text, header.delimiter) if header else None,
        nesting=positions.JsonNesting(
            nesting.is_array, nesting.depth, nesting.in_string, nesting.in_escape
        )
        if nesting
        else None,
        unfinished_line=old.splitter.held,
        in_long_line=old.splitter.skipping,
        undated=[],
        inferred=positions.Inferred(
            habits.date_order, habits.counts_seconds, habits.decimal_comma, habits.decimal_point
        ),
    )
