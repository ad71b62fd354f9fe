"""Converts the position of a followed file from format 1 to format 2."""

import os
from typing import Any

import msgspec

from monitor.inputs.sources.base import as_stored
from monitor.inputs.sources.files.position import FilePosition
from monitor.store.migrations.plain import Plain, fields, renamed


def migrated(old: Plain) -> Any:
    pattern, bookmark = fields(old, "pattern bookmark")
    new = renamed(bookmark, text="progress", head_crc="head", tail_crc="tail", parquet_rows="rows")
    new |= {
        "pattern": os.fsencode(pattern),
        "model": None,
        "path": os.fsencode(new["path"]),
        "text": _reader_state(new["text"]),
    }
    return as_stored(msgspec.convert(new, FilePosition))


def _reader_state(old: Plain) -> Plain:
    new = renamed(
        old, format="kind", before_format="unsniffed", nesting="flattener", inferred="habits"
    )
    new["unfinished_line"], new["in_long_line"] = fields(new.pop("splitter"), "held skipping")
    new["decoding"] = renamed(new.pop("transcoder"), undecoded="held", codec_state="flags")
    return new
