"""Rewrites a JSON array, or objects spread over lines, as JSON Lines while it streams by."""

import numpy as np

from monitor.events.records import Record

_STRUCTURE = np.zeros(256, bool)
_STRUCTURE[list(b'"[]{},')] = True


class Flattener(Record):
    """Puts each element on a line of its own. Its fields say where in the JSON it stands."""

    is_array: bool
    depth: int = 0
    in_string: bool = False
    in_escape: bool = False

    def feed(self, data: bytes) -> bytes:
        """The same bytes, with a line feed after each element and nowhere else."""
        if not data:
            return data
        at, marks = self._structure(data)
        opens, closes = (marks | 0x20) == ord("{"), (marks | 0x20) == ord("}")
        depths = self.depth + np.cumsum(opens.astype(np.int32) - closes)
        self.depth = int(depths[-1]) if len(depths) else self.depth
        flat = np.frombuffer(data.replace(b"\n", b" "), np.uint8).copy()
        if self.is_array:
            flat[at[(marks == ord("[")) & (depths == 1)]] = ord(" ")
            ends = ((marks == ord(",")) & (depths == 1)) | ((marks == ord("]")) & (depths == 0))
            flat[at[ends]] = ord("\n")
        else:
            flat[at[(marks == ord(",")) & (depths == 0)]] = ord(" ")
        # An object outside any array has no comma to give way to its line feed.
        return np.insert(flat, at[(marks == ord("}")) & (depths == 0)] + 1, ord("\n")).tobytes()

    def _structure(self, data: bytes) -> tuple[np.ndarray, np.ndarray]:
        """The brackets and commas outside strings, and where they are."""
        plain = (b" " + data[1:] if self.in_escape else data).replace(b"\\\\", b"  ")
        self.in_escape = plain.endswith(b"\\")
        codes = np.frombuffer(plain.replace(b'\\"', b"  "), np.uint8)
        at = np.flatnonzero(_STRUCTURE[codes])
        quotes = codes[at] == ord('"')
        inside = np.logical_xor.accumulate(quotes) ^ self.in_string
        self.in_string = bool(inside[-1]) if len(inside) else self.in_string
        at = at[~inside & ~quotes]
        return at, codes[at]
