"""Reads the first rows of an input with all their fields, to tell a user what was there."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from monitor.events.rejections import Rejections
from monitor.inputs.formats.container_logs import printed_lines
from monitor.inputs.formats.documents import rows_in
from monitor.inputs.formats.encoding import Transcoder
from monitor.inputs.formats.json_text import Json, parse_object
from monitor.inputs.formats.sniffing import sniff
from monitor.inputs.formats.unreadable import unreadable_format
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.partitions import Partition
from monitor.text import fold

PREVIEW_ROWS = 1000
_MOST_FIELDS = 500
_SHORT_LIST = 3  # the items of a longer one are not listed as fields
_LONG_LIST = 256  # a longer one cannot be scores by class

Preview = dict[str, list[str]]  # under each dotted path, every row's value or empty text


def preview_of_text(start: bytes, mapping: FieldMapping) -> Preview:
    text = Transcoder(mapping.source.encoding).feed(start, final=True)
    detected = sniff(text, mapping, final=True)
    if detected is None or detected.kind == "sagemaker" or unreadable_format(start):
        return {}
    text = detected.flattener.feed(detected.rest) if detected.flattener else detected.rest
    lines = text.split(b"\n", PREVIEW_ROWS)[:PREVIEW_ROWS]
    if detected.kind == "container":
        lines = [entry.text for entry in printed_lines(lines, final=True)[0]]
    if detected.header is None:
        objects: Iterable[Json] = filter(
            None, (parse_object(line, 0, Rejections()) for line in lines)
        )
        if detected.kind == "documents":
            objects = (
                row for document in objects for row in rows_in(document, mapping) or [document]
            )
        return preview_of(islice(objects, PREVIEW_ROWS))
    names, rows = detected.header.names[:_MOST_FIELDS], []
    with suppress(csv.Error):
        texts = (line.decode(errors="replace") for line in lines)
        for cells in csv.reader(texts, delimiter=detected.header.delimiter, skipinitialspace=True):
            rows.append(dict(zip(names, cells, strict=False)))
    return preview_of([dict.fromkeys(names), *rows])


def preview_of(rows: Iterable[Json]) -> Preview:
    found: dict[str, dict[int, str]] = {}
    count = 0
    for count, row in enumerate(rows, 1):
        for path, value in _leaves(row, ""):
            if path and (path in found or len(found) < _MOST_FIELDS):
                found.setdefault(path, {})[count] = "" if value is None else str(value).strip()
    return {path: [cells.get(at + 1, "") for at in range(count)] for path, cells in found.items()}


def with_partition(preview: Preview, partition: Partition) -> Preview:
    rows = len(next(iter(preview.values()), []))
    return preview | {
        name: [value or ""] * rows for name, value in partition if rows and name not in preview
    }


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, str) and value.startswith('{"') and not fold(path).endswith("score"):
        value = parse_object(value.encode(errors="replace"), 0, Rejections()) or value
    if isinstance(value, list):
        yield path, value if len(value) <= _LONG_LIST else "[…]"
        value = dict(enumerate(value)) if len(value) <= _SHORT_LIST else {}
    if not isinstance(value, dict):
        yield path, value
        return
    for key, inner in value.items():
        yield from _leaves(inner, f"{path}.{key}" if path else key)
