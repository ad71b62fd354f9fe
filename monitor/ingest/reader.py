"""One stream of text, in whatever pieces it arrives, to batches of events."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from monitor.ingest.delimited import DELIMITERS, Header, decode_table, find_header
from monitor.ingest.events import Batch
from monitor.ingest.json_document import Flattener
from monitor.ingest.jsonl import decode_objects
from monitor.ingest.layout import Layout
from monitor.ingest.limits import BLOCK_LINES, LINES_ABOVE_HEADER, LONGEST_LINE
from monitor.ingest.lines import Splitter, Transcoder, line_ends
from monitor.ingest.validation import Habits, validate
from monitor.stats.arrays import Ints

_ARRAY = re.compile(rb'\s*\[\s*(?:[\[\]{"\d-]|null|true|false)')
_SPREAD_OBJECT = re.compile(rb'\s*\{(?:[^\n]*[,{\[])?[ \t]*\n\s*["}]')
_OBJECT_LINE = re.compile(rb"^[ \t\0]*\{[^\n]*\n\s*\S|^[ \t\0]*\{[^\n]*\}[ \t]*$", re.MULTILINE)


@dataclass
class Progress:
    """All that a reader must remember between pieces. It is stored with a file's position."""

    transcoder: Transcoder = field(default_factory=Transcoder)
    splitter: Splitter = field(default_factory=Splitter)
    habits: Habits = field(default_factory=Habits)
    kind: Literal["json", "table"] | None = None
    unsniffed: bytes = b""
    flattener: Flattener | None = None
    header: Header | None = None
    line: int = 1


class Reader:
    def __init__(self, layout: Layout, progress: Progress | None = None) -> None:
        self.layout = layout
        self.progress = progress or Progress(Transcoder(layout.source.encoding))

    def feed(self, data: bytes, final: bool = False) -> Batch:
        """The events that `data` completes. `final` says that nothing follows."""
        progress, batch = self.progress, Batch()
        text = progress.transcoder.feed(data, final)
        if progress.kind is None:
            text = self._sniff(progress.unsniffed + text, final)
        if progress.flattener:
            text = progress.flattener.feed(text)
        block, ends, too_long = progress.splitter.feed(text, final)
        for index in too_long:
            batch.rejections.add(
                progress.line + index, "too_long", "longer than the limit of 1 MiB"
            )
        cuts = [0, *ends[BLOCK_LINES - 1 : -1 : BLOCK_LINES].tolist(), len(block)] if block else []
        unfinished = b""
        for start, end in pairwise(cuts):
            part = unfinished + block[start:end]
            part_ends = ends if len(cuts) == 2 else line_ends(part)
            unfinished = self._decode(part, part_ends, final and end == len(block), batch)
        progress.splitter.held = unfinished + progress.splitter.held
        return batch

    def _decode(self, block: bytes, ends: Ints, final: bool, batch: Batch) -> bytes:
        progress, wanted, unfinished = self.progress, self.layout.wanted, b""
        if progress.header:
            rows, unfinished = decode_table(
                block, progress.line, progress.header, wanted, batch.rejections, final
            )
        else:
            rows = decode_objects(block, progress.line, wanted, batch.rejections, ends)
        progress.line += len(ends) - unfinished.count(b"\n")
        validate(rows, self.layout, progress.habits, batch)
        return unfinished

    def _sniff(self, text: bytes, final: bool) -> bytes:
        """Tell JSON from a table by the first lines; return what is left to decode."""
        progress, stated = self.progress, self.layout.source.format
        progress.unsniffed = b""
        *lines, rest = text[: 4 * LONGEST_LINE].split(b"\n", LINES_ABOVE_HEADER)
        seen_enough = final or len(lines) == LINES_ABOVE_HEADER or len(text) > LONGEST_LINE
        head = text[: sum(map(len, lines)) + len(lines) + (len(rest) if seen_enough else 0)]
        if stated not in ("csv", "tsv"):
            is_array = bool(_ARRAY.match(text))
            if stated != "jsonl" and (is_array or _SPREAD_OBJECT.match(text)):
                progress.flattener = Flattener(is_array)
            if progress.flattener or stated == "jsonl" or _OBJECT_LINE.search(head):
                progress.kind = "json"
                return text
        if final and len(lines) < LINES_ABOVE_HEADER and rest:
            lines.append(rest)
        if stated in ("auto", "csv", "tsv") and (found := self._header(lines, seen_enough)):
            index, progress.header = found
            progress.kind, progress.line = "table", progress.line + index + 1
            progress.habits.decimal_comma = progress.header.delimiter == ";"
            return text[sum(map(len, lines[: index + 1])) + index + 1 :]
        if not seen_enough:
            progress.unsniffed = text
            return b""
        progress.kind = "json"  # of which each line is then rejected, unless JSON does follow
        return text

    def _header(self, lines: list[bytes], seen_enough: bool) -> tuple[int, Header] | None:
        source = self.layout.source
        texts = [
            line.decode(errors="replace") if len(line) <= LONGEST_LINE else "" for line in lines
        ]
        if not texts:
            return None
        delimiters = source.delimiter or ("\t" if source.format == "tsv" else DELIMITERS)
        index, header, matches = find_header(texts, self.layout.wanted, delimiters)
        has_rows = any(text.strip() for text in texts[index + 1 :])
        is_table = len(header.names) > 1 and not header.text.lstrip().startswith(("{", "["))
        return (index, header) if matches > 1 or (seen_enough and has_rows and is_table) else None
