"""Cuts a text that arrives in pieces into whole lines."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Bools, Ints

# Scanning whole blocks, and counting with `bytes.count`, adds 7% to the CPU time of a backlog.
_SCANNED_AT_A_TIME = 1 << 18


def line_ends(block: bytes) -> Ints:
    """The offset just past each line feed."""
    return np.concatenate([np.flatnonzero(feeds) + (at + 1) for at, feeds in _line_feeds(block)])


def count_lines(block: bytes) -> int:
    return sum(int(np.count_nonzero(feeds)) for _, feeds in _line_feeds(block))


def _line_feeds(block: bytes) -> Iterator[tuple[int, Bools]]:
    values = np.frombuffer(block, np.uint8)
    for start in range(0, len(block) + 1, _SCANNED_AT_A_TIME):
        yield start, values[start : start + _SCANNED_AT_A_TIME] == ord("\n")


class Lines(NamedTuple):
    """The whole lines in a piece of text, and what is left for the next piece."""

    block: bytes
    ends: Ints
    too_long: list[int]  # the indexes of the lines that were emptied
    unfinished: bytes
    in_long_line: bool  # the unfinished line is too long, so the rest of it is to be skipped


def whole_lines(
    unfinished: bytes, data: bytes, in_long_line: bool, final: bool, longest: int
) -> Lines:
    """Splits off a half-written last line, and empties each line that is too long."""
    too_long = []
    if in_long_line:
        if b"\n" not in data and not final:
            return Lines(b"", line_ends(b""), [], unfinished, in_long_line=True)
        data, too_long = b"\n" + data.partition(b"\n")[2], [0]
    data = unfinished + data
    if final and data and not data.endswith(b"\n"):
        data += b"\n"
    cut = data.rfind(b"\n") + 1
    block, rest = data[:cut], data[cut:]
    ends = line_ends(block)
    if len(block) > longest and np.diff(ends, prepend=0).max() > longest + 1:
        lines = block.split(b"\n")
        too_long += [index for index, line in enumerate(lines) if len(line) > longest]
        block = b"\n".join(line if len(line) <= longest else b"" for line in lines)
        ends = line_ends(block)
    in_long_line = len(rest) > longest
    return Lines(block, ends, too_long, b"" if in_long_line else rest, in_long_line)
