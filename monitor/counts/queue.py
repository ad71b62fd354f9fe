"""The rows of a count window, oldest first.

They lie in chunks that never change, so a snapshot shares them and a checkpoint writes each once.
A retraction asks each chunk's index for its token, and reads and replaces only the one that has it.
"""

from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.stats.arrays import Ints

Rows = NDArray[np.void]

_SMALLEST_CHUNK, _LARGEST_CHUNK = 256, 1 << 16
_CHUNKS_IN_A_QUEUE = 64  # small ones are merged up to this share of it


class Chunk:
    """Some rows of a queue, which never change."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def stored(self) -> Rows:
        return self.rows

    @classmethod
    def from_stored(cls, rows: Rows) -> "Chunk":
        return cls(rows)

    def __len__(self) -> int:
        return len(self.rows)

    def may_hold(self, hashes: NDArray[np.uint32]) -> bool:
        known = self._hashes
        return len(known) > 0 and bool(
            (known.take(known.searchsorted(hashes), mode="clip") == hashes).any()
        )

    def reduced_to(self, rows: Rows) -> "Chunk":
        """With only these of its rows. Spare hashes cost less than sorting again."""
        chunk = copy(self)
        chunk.rows = rows
        return chunk

    @cached_property
    def _hashes(self) -> NDArray[np.uint32]:
        """Of the rows that can be retracted, sorted. Made when a retraction first comes."""
        tokens = self.rows["token"]
        return _hashes_of(tokens[tokens != 0])


class Queue(NamedTuple):
    """Rows in the order in which they came. Each change gives a new queue."""

    chunks: tuple[Chunk, ...] = ()
    size: int = 0

    @classmethod
    def of(cls, parts: list[Rows]) -> "Queue":
        return cls(tuple(Chunk(rows) for rows in parts if len(rows)), sum(map(len, parts)))

    def pushed(self, rows: Rows, limit: int) -> tuple["Queue", list[Ints]]:
        """With at most `limit` more rows; and the keys of those that no longer fit."""
        chunks, size, dropped = list(self.chunks), self.size + len(rows), []
        while size > limit:
            oldest, excess = chunks[0], size - limit
            dropped.append(oldest.rows["key"][:excess])
            chunks[:1] = [oldest.reduced_to(oldest.rows[excess:])] if excess < len(oldest) else []
            size -= len(dropped[-1])
        merged_up_to = min(limit // _CHUNKS_IN_A_QUEUE, _LARGEST_CHUNK)
        for start in range(0, len(rows), _LARGEST_CHUNK):
            parts = [rows[start : start + _LARGEST_CHUNK]]
            while chunks and _should_merge(len(chunks[-1]), sum(map(len, parts)), merged_up_to):
                parts.insert(0, chunks.pop().rows)
            # Always a copy, so that a quiet segment does not hold on to a whole batch.
            chunks.append(Chunk(joined_rows(parts)))
        return Queue(tuple(chunks), size), dropped

    def without(self, tokens: Ints) -> tuple["Queue", list[Rows]]:
        """Without the rows that have these tokens; and those rows."""
        chunks, dropped, hashes = [], [], _hashes_of(tokens)
        for chunk in self.chunks:
            if chunk.may_hold(hashes) and (found := np.isin(chunk.rows["token"], tokens)).any():
                dropped.append(chunk.rows.compress(found))
                chunks.append(chunk.reduced_to(chunk.rows.compress(~found)))
            else:
                chunks.append(chunk)
        return Queue(tuple(filter(len, chunks)), self.size - sum(map(len, dropped))), dropped

    def column(self, name: str, first: int | None = None) -> NDArray[Any]:
        parts, left = [], self.size if first is None else first
        for chunk in self.chunks:
            if left <= 0:
                break
            parts.append(chunk.rows[name][:left])
            left -= len(chunk)
        return np.concatenate(parts) if parts else np.empty(0, np.int64)


def _should_merge(older: int, newer: int, up_to: int) -> bool:
    """Only chunks of like size, so that a row is copied a few times and not at every push."""
    return older < _SMALLEST_CHUNK or (older < 2 * newer and older + newer <= up_to)


def joined_rows(parts: list[Rows]) -> Rows:
    """A read-only copy. `np.concatenate` would match the fields of each part, which is slow."""
    return np.frombuffer(b"".join([part.view(np.uint8).data for part in parts]), parts[0].dtype)


def _hashes_of(tokens: Ints) -> NDArray[np.uint32]:
    return np.sort(tokens.astype(np.uint32))
