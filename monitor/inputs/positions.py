"""How far a followed file or a query has been read, as stored."""

from typing import Literal

from monitor.events.records import Record


class Decoding(Record):
    encoding: str | None
    undecoded: bytes
    codec_state: int | None
    after_return: bool
    begun: bool


class TableHeader(Record):
    text: str
    delimiter: str


class JsonNesting(Record):
    is_array: bool
    depth: int
    in_string: bool
    in_escape: bool


class Inferred(Record):
    date_order: str | None
    counts_seconds: bool
    decimal_comma: bool
    decimal_point: bool


class TextPosition(Record):
    line: int
    decoding: Decoding
    format: Literal["json", "table", "sagemaker", "documents", "container", "unreadable"] | None
    before_format: bytes  # text that came while the format was unknown
    header: TableHeader | None
    nesting: JsonNesting | None
    unfinished_line: bytes
    in_long_line: bool
    inferred: Inferred
    undated: list[bytes]  # MessagePack of line numbers and columns


class FilePosition(Record):
    pattern: bytes  # as the file system has it, like `path`: a name need not be UTF-8
    model: str | None  # of the source, like `pattern`
    path: bytes
    inode: int
    offset: int
    head_crc: int
    tail_crc: int
    parquet_rows: int
    finished: bool
    retired: bool
    text: TextPosition


CursorKind = Literal["integer", "float", "decimal", "text", "timestamp", "date", "uuid"]


class CursorValue(Record):
    kind: CursorKind
    text: str


class SqlPosition(Record):
    model: str | None
    columns: list[str]
    floor: CursorValue | None
    below: int
    digests: bytes  # eight bytes for each counted row from the floor up
