"""The summaries of a few rows, each made only when it is read.

Making one has a high fixed cost. A rule reads one or two kinds after every few outcomes, and a
sparse feed has a few in each of many buckets, which are better summarized together.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from monitor.counts.summaries.base import Summarizer, SummaryInput
from monitor.stats.arrays import Ints


class Deferred(Mapping[str, Any]):
    """By name. Any thread may read it: a race only repeats the work."""

    def __init__(
        self, rows: SummaryInput, summarizers: Mapping[str, Summarizer[Any]], segments: int
    ) -> None:
        self.rows, self._summarizers, self._segments = rows, summarizers, segments
        self._made: dict[str, Any] = {}

    def has_made(self, name: str) -> bool:
        return name in self._made

    def renumbered(self, ids: Ints) -> "Deferred":
        """With a new id for each segment, or -1 to drop its rows."""
        rows = replace(self.rows, segment=ids[self.rows.segment].astype(np.int16))
        return Deferred(rows[np.flatnonzero(rows.segment >= 0)], self._summarizers, self._segments)

    def __getitem__(self, name: str) -> Any:
        if name not in self._made:
            self._made[name] = self._summarizers[name].summarize(self.rows, self._segments)
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._summarizers

    def __iter__(self) -> Iterator[str]:
        return iter(self._summarizers)

    def __len__(self) -> int:
        return len(self._summarizers)
