"""Cuts a text that arrives in pieces into whole lines."""

from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Ints


def line_ends(block: bytes) -> Ints:
    """The offset just past each line feed."""
    return np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1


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
