"""Parses JSON one value at a time, which is slow but says what is wrong and keeps every digit."""

import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from monitor.events.rejections import Rejections
from monitor.inputs.formats.unreadable import BINARY, is_binary
from monitor.inputs.limits import DEEPEST_NESTING
from monitor.text import quoted

Json = dict[str, Any]

_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?')

# Numbers stay as written; the first of two equal keys wins, as it does in polars.
as_text = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=lambda p: dict(p[::-1])
).decode
_encode = json.JSONEncoder(ensure_ascii=False).encode


def as_lines(objects: Iterable[Json]) -> bytes:
    return "".join(f"{_encode(value)}\n" for value in objects).encode(errors="replace")


def parse_object(line: bytes, number: int, rejections: Rejections) -> Json | None:
    """The object, or None once the line has been rejected."""
    if is_too_deep(line):
        rejections.add(number, "too_deep", f"nested more than {DEEPEST_NESTING} levels deep")
        return None
    text = line.decode(errors="replace").lstrip("\0\ufeff")
    problem = "not a JSON object"
    try:
        value = as_text(text)
        if isinstance(value, dict):
            return value
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    shown = f"{problem}: {quoted(text.strip())}"
    rejections.add(number, "malformed", BINARY if is_binary(text[:200]) else shown)
    return None


def is_too_deep(line: bytes) -> bool:
    if line.count(b"[") + line.count(b"{") <= DEEPEST_NESTING:
        return False
    marks = np.frombuffer(_STRING.sub(b"", line), np.uint8) | 0x20
    steps = (marks == ord("{")).astype(np.int32) - (marks == ord("}"))
    return bool(np.cumsum(steps).max(initial=0) > DEEPEST_NESTING)
