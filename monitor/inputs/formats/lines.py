"""Text in any pieces to whole lines."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitor.inputs.limits import LONGEST_LINE
from monitor.stats.arrays import Bools, Ints

_FITS_THE_CACHE = 1 << 18


def line_ends(block: bytes) -> Ints:
    """The offset just past each line feed."""
    return np.concatenate([np.flatnonzero(each) + (at + 1) for at, each in _line_feeds(block)])


def count_lines(block: bytes) -> int:
    """Several times as quick as `bytes.count`."""
    return sum(int(np.count_nonzero(each)) for _, each in _line_feeds(block))


def _line_feeds(block: bytes) -> Iterator[tuple[int, Bools]]:
    values = np.frombuffer(block, np.uint8)
    for start in range(0, len(block) + 1, _FITS_THE_CACHE):
        yield start, values[start : start + _FITS_THE_CACHE] == ord("\n")


@dataclass
class Splitter:
    """Holds back a half-written line, and empties a line that is too long."""

    held: bytes = b""
    skipping: bool = False

    def feed(
        self, data: bytes, final: bool, longest: int = LONGEST_LINE
    ) -> tuple[bytes, Ints, list[int]]:
        """Whole lines, their ends, and the indexes of those that were emptied."""
        too_long = []
        if self.skipping:
            if b"\n" not in data and not final:
                return b"", line_ends(b""), []
            data, self.skipping, too_long = b"\n" + data.partition(b"\n")[2], False, [0]
        data = self.held + data
        if final and data and not data.endswith(b"\n"):
            data += b"\n"
        cut = data.rfind(b"\n") + 1
        block, self.held = data[:cut], data[cut:]
        if len(self.held) > longest:
            self.held, self.skipping = b"", True
        ends = line_ends(block)
        if len(block) > longest and np.diff(ends, prepend=0).max() > longest + 1:
            lines = block.split(b"\n")
            too_long += [index for index, line in enumerate(lines) if len(line) > longest]
            block = b"\n".join(line if len(line) <= longest else b"" for line in lines)
            ends = line_ends(block)
        return block, ends, too_long
