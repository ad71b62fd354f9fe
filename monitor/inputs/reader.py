"""Turns one stream of text, in whatever pieces it arrives, into batches of events."""

from itertools import pairwise

import numpy as np
from msgspec import field

from monitor.events.batch import Batch
from monitor.events.records import Record
from monitor.inputs.failures import UNFORESEEN, reject_after, rejecting_on_error
from monitor.inputs.formats.container_logs import decode_log
from monitor.inputs.formats.delimited import Header, decode_table
from monitor.inputs.formats.documents import decode_documents
from monitor.inputs.formats.encoding import Transcoder
from monitor.inputs.formats.json_document import Flattener
from monitor.inputs.formats.jsonl import decode_objects, keys_in
from monitor.inputs.formats.lines import Lines, line_ends, whole_lines
from monitor.inputs.formats.sniffing import Kind, sniff
from monitor.inputs.formats.unreadable import unreadable_format
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.limits import BLOCK_LINES, LARGEST_DOCUMENT, LONGEST_LINE, UNDATED_LIVE
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.rows import Rows
from monitor.inputs.servers.sagemaker import decode_records
from monitor.inputs.undated import validate_in_date_order
from monitor.stats.arrays import Ints


class ReaderState(Record):
    """All that a reader must remember between pieces. It is stored with a file's position."""

    transcoder: Transcoder = field(default_factory=Transcoder, name="decoding")
    line: int = 1
    format: Kind | None = None
    before_format: bytes = b""  # text that came while the format was unknown
    header: Header | None = None
    flattener: Flattener | None = field(default=None, name="nesting")
    unfinished_line: bytes = b""
    in_long_line: bool = False
    inferred: InferredFormat = field(default_factory=InferredFormat)
    undated: list[bytes] = field(default_factory=list)  # rows that wait for the order of dates

    @property
    def holds_text(self) -> bool:
        """Whether the end of the stream could still complete a row."""
        held = self.transcoder.held, self.before_format, self.unfinished_line, self.undated
        return any(held) or self.in_long_line


class Reader:
    """Reads one stream of text, and can go on from the stored state of an earlier reader."""

    def __init__(
        self, mapping: FieldMapping, state: ReaderState | None = None, room: int = UNDATED_LIVE
    ) -> None:
        """`room` is for rows that wait for the order of dates, in bytes."""
        self.mapping, self._room = mapping, room
        self.state = state or ReaderState(Transcoder(mapping.source.encoding))

    def feed(self, data: bytes, final: bool = False) -> Batch:
        """The events that `data` completes. `final` says that nothing follows.

        It raises nothing: the rows of a block that meets an unforeseen error are rejected.
        """
        state, batch = self.state, Batch()
        # With JSON Lines stated, an unreadable start is one bad row among others.
        is_checked = state.transcoder.begun or self.mapping.source.format in ("jsonl", "sagemaker")
        if not is_checked and (problem := unreadable_format(data)):
            state.format, state.transcoder.begun = "unreadable", True
            batch.rejections.add(state.line, "malformed", problem)
        if state.format == "unreadable":
            return batch
        block, ends = self._whole_lines(data, final, batch)
        cuts = [0, *ends[BLOCK_LINES - 1 : -1 : BLOCK_LINES].tolist(), len(block)] if block else []
        unfinished = b""
        for start, end in pairwise(cuts):
            part = unfinished + block[start:end]
            part_ends = ends if len(cuts) == 2 else line_ends(part)
            unfinished = self._decode(part, part_ends, final and end == len(block), batch)
        state.unfinished_line = unfinished + state.unfinished_line
        if final and state.undated:
            batch.extend(self._validate(Rows(ends[:0], {}), self.mapping, final))
        return batch

    def _whole_lines(self, data: bytes, final: bool, batch: Batch) -> tuple[bytes, Ints]:
        """The lines of UTF-8 that `data` completes, below any header, and their ends."""
        state, text = self.state, data
        try:
            text = state.transcoder.feed(text, final)
            if state.format is None:
                text = self._sniff(state.before_format + text, final)
            if state.flattener:
                text = state.flattener.feed(text)
        except UNFORESEEN as error:
            block, ends, *_ = self._split(state.before_format + text, final)
            reject_after(error, batch, _rows_in(block, state.line))
            state.line, state.before_format = state.line + len(ends), b""
            if state.format is None:
                state.before_format, state.unfinished_line = state.unfinished_line, b""
            return b"", ends[:0]
        longest = LARGEST_DOCUMENT if state.format == "documents" else LONGEST_LINE
        block, ends, too_long, *_ = self._split(text, final, longest)
        for index in too_long:
            fix = "; write a row to a line" if state.format == "documents" else ""
            problem = f"longer than the limit of {longest >> 20} MiB{fix}"
            batch.rejections.add(state.line + index, "too_long", problem)
        return block, ends

    def _split(self, text: bytes, final: bool, longest: int = LONGEST_LINE) -> Lines:
        state = self.state
        lines = whole_lines(state.unfinished_line, text, state.in_long_line, final, longest)
        state.unfinished_line, state.in_long_line = lines.unfinished, lines.in_long_line
        return lines

    def _decode(self, block: bytes, ends: Ints, final: bool, batch: Batch) -> bytes:
        """Add the rows to `batch`; return the lines that may be the start of a row to come."""
        state, mapping, unfinished = self.state, self.mapping, b""
        with rejecting_on_error(batch, lambda: _rows_in(block, state.line)) as part:
            if state.header:
                wanted = mapping.with_truths_among(state.header.names)
                rows, unfinished = decode_table(
                    block, ends, state.line, state.header, wanted, part.rejections, final
                )
            elif state.format == "sagemaker":
                mapping = mapping.of_server
                rows = decode_records(block, state.line, mapping, part.rejections)
            elif state.format == "documents":
                rows = decode_documents(block, state.line, mapping, part.rejections)
            elif state.format == "container":
                rows, unfinished = decode_log(block, state.line, mapping, part.rejections, final)
            else:
                wanted = mapping.with_truths_among(keys_in(block[: ends[0]]))
                rows = decode_objects(
                    block, state.line, wanted, part.rejections, ends, mapping.numeric
                )
            part.extend(self._validate(rows, mapping, final))
        state.line += len(ends) - unfinished.count(b"\n")
        return unfinished

    def _validate(self, rows: Rows, mapping: FieldMapping, final: bool) -> Batch:
        state, room = self.state, 0 if final else self._room
        return validate_in_date_order(rows, state.undated, mapping, state.inferred, room)

    def _sniff(self, text: bytes, final: bool) -> bytes:
        """Settle the format, if enough has been seen; return what is then left to decode."""
        state, detected = self.state, sniff(text, self.mapping, final)
        if detected is None:
            state.before_format = text
            return b""
        state.format, state.flattener, state.before_format = detected.kind, detected.flattener, b""
        if detected.header:
            state.header, state.line = detected.header, state.line + detected.skipped
            state.inferred.decimal_comma = detected.header.delimiter == ";"
            state.inferred.decimal_point = False
        return detected.rest


def _rows_in(block: bytes, first_line: int) -> Ints:
    """The numbers of the lines that are not blank."""
    return np.flatnonzero([bool(line.strip()) for line in block.split(b"\n")]) + first_line
