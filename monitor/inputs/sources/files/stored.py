"""A file's position to its stored record and back, field by field."""

import os
from typing import Any, NamedTuple

import msgspec

from monitor.inputs import positions as records
from monitor.inputs.formats.delimited import Header
from monitor.inputs.formats.encoding import Transcoder
from monitor.inputs.formats.json_document import Flattener
from monitor.inputs.formats.lines import Splitter
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.reader import ReaderState
from monitor.inputs.sources.files.position import FilePosition
from monitor.inputs.undated import Undated


class Owner(NamedTuple):
    """The source that follows a file."""

    pattern: str
    model: str | None


def owner_of(value: Any) -> Owner:
    return Owner(os.fsdecode(value["pattern"]), value["model"])


def is_retired(value: Any) -> bool:
    return bool(value["retired"])


def dump(owner: Owner, position: FilePosition) -> Any:
    """Plain values."""
    record = records.FilePosition(
        pattern=os.fsencode(owner.pattern),
        model=owner.model,
        path=os.fsencode(position.path),
        inode=position.inode,
        offset=position.offset,
        head_crc=position.head_crc,
        tail_crc=position.tail_crc,
        parquet_rows=position.rows,
        finished=position.finished,
        retired=position.retired,
        text=_dump_reader(position.reader),
    )
    return msgspec.to_builtins(record, builtin_types=[bytes])


def load(value: Any) -> tuple[Owner, FilePosition]:
    record = msgspec.convert(value, records.FilePosition)
    return owner_of(value), FilePosition(
        path=os.fsdecode(record.path),
        inode=record.inode,
        reader=_load_reader(record.text),
        offset=record.offset,
        head_crc=record.head_crc,
        tail_crc=record.tail_crc,
        rows=record.parquet_rows,
        finished=record.finished,
        retired=record.retired,
    )


def _dump_reader(state: ReaderState) -> records.TextPosition:
    codec, header, nesting, inferred = (
        state.transcoder,
        state.header,
        state.flattener,
        state.inferred,
    )
    return records.TextPosition(
        line=state.line,
        decoding=records.Decoding(
            codec.encoding, codec.held, codec.codec_state, codec.after_return, codec.begun
        ),
        format=state.kind,
        before_format=state.unsniffed,
        header=records.TableHeader(header.text, header.delimiter) if header else None,
        nesting=records.JsonNesting(
            nesting.is_array, nesting.depth, nesting.in_string, nesting.in_escape
        )
        if nesting
        else None,
        unfinished_line=state.splitter.held,
        in_long_line=state.splitter.skipping,
        undated=list(state.undated.parts),
        inferred=records.Inferred(
            inferred.date_order,
            inferred.counts_seconds,
            inferred.decimal_comma,
            inferred.decimal_point,
        ),
    )


def _load_reader(text: records.TextPosition) -> ReaderState:
    codec, header, nesting, inferred = text.decoding, text.header, text.nesting, text.inferred
    return ReaderState(
        line=text.line,
        transcoder=Transcoder(
            codec.encoding, codec.undecoded, codec.codec_state, codec.after_return, codec.begun
        ),
        kind=text.format,
        unsniffed=text.before_format,
        header=Header(header.text, header.delimiter) if header else None,
        flattener=Flattener(nesting.is_array, nesting.depth, nesting.in_string, nesting.in_escape)
        if nesting
        else None,
        undated=Undated(text.undated),
        splitter=Splitter(text.unfinished_line, text.in_long_line),
        inferred=InferredFormat(
            inferred.date_order,
            inferred.counts_seconds,
            inferred.decimal_comma,
            inferred.decimal_point,
        ),
    )
