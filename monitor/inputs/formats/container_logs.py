"""Reads what a container printed from Docker's JSON log, or containerd's or CRI-O's CRI log."""

import re
from contextlib import suppress
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from monitor.events.rejections import Rejections
from monitor.inputs.formats.jsonl import decode_numbered
from monitor.inputs.formats.paths import steps_of
from monitor.inputs.limits import LONGEST_LINE
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.rows import Rows

_CRI = re.compile(rb"(\d{4}-\d\d-\d\dT\S+) (stdout|stderr) ([PF])\S* ?(.*)")


class _DockerLine(msgspec.Struct):
    """Describes one line of Docker's JSON log."""

    log: str
    stream: str
    time: str


class Printed(NamedTuple):
    """Holds one whole line that a container printed."""

    line: int  # counted from 0; the last, if it took several
    time: str | None
    text: bytes


# With the standard library's parser, 100,000 lines take 0.8 s instead of 0.4 s.
_decode_docker = msgspec.json.Decoder(_DockerLine).decode


def is_container_log(line: bytes, mapping: FieldMapping) -> bool:
    """A log whose fields are named from the outside, as in `log.score`, is read as plain JSON."""
    if not line.startswith(b'{"log"') and not _CRI.match(line):
        return False
    return _parts(line)[0] is not None and all(steps_of(n)[0] != "log" for n in mapping.wanted)


def printed_lines(lines: list[bytes], final: bool) -> tuple[list[Printed], int]:
    """Joins the lines that the runtime split, and says how many of `lines` need no more."""
    printed: list[Printed] = []
    begun: dict[str, bytes] = {}  # by stream
    done = 0
    for at, line in enumerate(lines):
        time, stream, text, is_whole = _parts(line)
        text = begun.pop(stream, b"") + text
        if is_whole or len(text) > LONGEST_LINE:
            printed.append(Printed(at, time, text))
        else:
            begun[stream] = text
        done = done if begun else at + 1
    if final or sum(map(len, lines[done:])) > LONGEST_LINE // 2:
        return printed + [Printed(len(lines) - 1, None, t) for t in begun.values()], len(lines)
    return [entry for entry in printed if entry.line < done], done


def decode_log(
    block: bytes, first_line: int, mapping: FieldMapping, rejections: Rejections, final: bool
) -> tuple[Rows, bytes]:
    """The rows, and the lines to come back to. A row without a timestamp takes the log's."""
    lines = block.split(b"\n")[:-1]
    printed, done = printed_lines(lines, final)
    text = b"".join(entry.text.replace(b"\n", b" ") + b"\n" for entry in printed)
    numbers = np.array([entry.line for entry in printed], np.int64) + first_line
    rows = decode_numbered(text, numbers, mapping, rejections)
    for name in mapping.names_in_any_model("timestamp")[:1]:
        logged = pl.Series([entry.time for entry in printed], dtype=pl.String)
        logged = logged[np.searchsorted(numbers, rows.lines)]
        rows.columns[name] = (
            rows.columns[name].fill_null(logged) if name in rows.columns else logged
        )
    return rows, b"".join(line + b"\n" for line in lines[done:])


def _parts(line: bytes) -> tuple[str | None, str, bytes, bool]:
    """Its time, stream and text, and whether the text ends here. Any other line is only text."""
    if cri := _CRI.match(line):
        return cri[1].decode(errors="replace"), cri[2].decode(), cri[4], cri[3] == b"F"
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        docker = _decode_docker(line)
        text = docker.log.encode()
        return docker.time, docker.stream, text, text.endswith(b"\n") or len(text) < 16_000
    return None, "", line, True
