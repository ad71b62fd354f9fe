"""Tells the format of a text from its first lines."""

import io
import re
from copy import copy
from typing import Literal, NamedTuple

from monitor.inputs.formats.container_logs import is_container_log
from monitor.inputs.formats.delimited import Header
from monitor.inputs.formats.documents import holds_rows
from monitor.inputs.formats.headers import find_header
from monitor.inputs.formats.json_document import Flattener
from monitor.inputs.formats.unreadable import is_binary
from monitor.inputs.limits import LINES_ABOVE_HEADER, LONGEST_LINE
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.servers import sagemaker

Kind = Literal["json", "table", "sagemaker", "documents", "container", "unreadable"]

_ARRAY = re.compile(rb'\s*\[\s*(?:[\[\]{"\d-]|null|true|false)')
_SPREAD_OBJECT = re.compile(rb'\s*\{(?:[^\n]*[,{\[])?[ \t]*\n\s*["}]')
_STARTS_WITH_ROWS = re.compile(rb'\{\s*"[^"]*"\s*:\s*[\[{]|.{0,4096}\[\s*\{')
_OBJECT_LINE = re.compile(rb"^[ \t\0]*\{[^\n]*\n\s*\S|^[ \t\0]*\{[^\n]*\}[ \t]*$", re.MULTILINE)


class DetectedFormat(NamedTuple):
    """Says what format a text has, and holds what is needed to decode the rest of it."""

    kind: Kind
    rest: bytes  # what is left to decode
    flattener: Flattener | None = None
    header: Header | None = None
    skipped: int = 0  # lines, up to and with the header


def sniff(text: bytes, mapping: FieldMapping, final: bool) -> DetectedFormat | None:
    """Tells the format, or gives None if more of the text must be seen."""
    stated = mapping.source.format
    *lines, rest = text[: 4 * LONGEST_LINE].split(b"\n", LINES_ABOVE_HEADER)
    seen_enough = final or len(lines) == LINES_ABOVE_HEADER or len(text) > LONGEST_LINE
    if final and len(lines) < LINES_ABOVE_HEADER and rest:
        lines.append(rest)
    if stated in ("csv", "tsv"):
        # With no header, each line is rejected, unless JSON does follow.
        otherwise = DetectedFormat("json", text) if seen_enough else None
        return _table(text, lines, mapping, seen_enough) or otherwise
    if lines and is_container_log(lines[0], mapping):
        return DetectedFormat("container", text)
    if stated == "sagemaker" and not (_ARRAY.match(text) or _SPREAD_OBJECT.match(text)):
        return DetectedFormat("sagemaker", text) if lines or seen_enough else None
    if stated == "jsonl":
        return _json(text, None, mapping, final)
    head = b"".join(line + b"\n" for line in lines)
    if _ARRAY.match(text) and (seen_enough or lines or b"{" in rest):
        return _json(text, Flattener(is_array=True), mapping, final)
    if _SPREAD_OBJECT.match(text):
        return _json(text, Flattener(is_array=False), mapping, final)
    if first := _OBJECT_LINE.search(head):
        # Below a header, it is a cell of several lines.
        above = lines[: head.count(b"\n", 0, first.start())] if stated == "auto" else []
        table = _table(text, [*above, b"{"] if above else [], mapping, seen_enough=False)
        return table or _json(text, None, mapping, final)
    may_be_table = stated == "auto" and not sagemaker.is_record(text)
    if may_be_table and (table := _table(text, lines, mapping, seen_enough)):
        return table
    return _json(text, None, mapping, final) if seen_enough else None


def _json(
    text: bytes, flattener: Flattener | None, mapping: FieldMapping, final: bool
) -> DetectedFormat | None:
    """Its first object tells whether objects are rows or hold rows."""
    stated = mapping.source.format
    if stated == "sagemaker" or (stated != "json" and sagemaker.is_record(text)):
        return DetectedFormat("sagemaker", text, flattener)
    start = text[: 2 * LONGEST_LINE]
    line = io.BytesIO((copy(flattener).feed(start) if flattener else start).lstrip()).readline()
    first, ended, _ = line.partition(b"\n")  # without a copy of all that follows
    if len(first) > LONGEST_LINE:
        is_document = bool(_STARTS_WITH_ROWS.match(first))
    elif ended or final or len(text) > len(start):
        is_document = holds_rows(first, mapping)
    else:
        return None
    kind: Kind = "documents" if is_document or mapping.source.records else "json"
    return DetectedFormat(kind, text, flattener)


def _table(
    text: bytes, lines: list[bytes], mapping: FieldMapping, seen_enough: bool
) -> DetectedFormat | None:
    texts = [line.decode(errors="replace") if len(line) <= LONGEST_LINE else "" for line in lines]
    if not texts:
        return None
    index, header, matches = find_header(texts, mapping)
    has_rows = any(text.strip() for text in texts[index + 1 :])
    is_table = len(header.names) > 1 and not header.text.lstrip().startswith(("{", "["))
    is_table &= not any(map(is_binary, texts[: index + 2]))
    matches += mapping.retracts  # a column of ids is enough
    # The first row shows whether rows start with a name.
    if not ((has_rows or seen_enough) if matches > 1 else seen_enough and has_rows and is_table):
        return None
    start = sum(map(len, lines[: index + 1])) + index + 1
    return DetectedFormat("table", text[start:], header=header, skipped=index + 1)
