"""A few plain lines of JSON to the columns that polars would give, without waking its threads."""

from collections.abc import Collection
from typing import Any

import msgspec
import polars as pl

_decode = msgspec.json.Decoder(dict[str, Any]).decode
_EXACT_AS_FLOAT = range(-(2**53), 2**53)


def plain_columns(block: bytes, keys: list[str], floats: Collection[str]) -> list[pl.Series] | None:
    """None if the block has anything on which two parsers could disagree."""
    if b"\\" in block:
        return None
    try:
        objects = list(map(_decode, block.split(b"\n")[:-1]))
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    columns = []
    for key in keys:
        values = [each.get(key) for each in objects]
        if block.count(f'"{key}"'.encode()) != len(values) - values.count(None):  # twice in a line?
            return None
        types = set(map(type, values)) - {type(None)}
        if int in types and any(type(v) is int and v not in _EXACT_AS_FLOAT for v in values):
            return None
        if not types <= ({float, int} if key in floats else {str, int}):
            return None
        if int in types:
            convert = float if key in floats else str
            values = [None if value is None else convert(value) for value in values]
        columns.append(pl.Series(key, values, pl.Float64 if key in floats else pl.String))
    return columns
