"""The summaries of a few rows, which are kept as those rows and made whenever they are read.

A summary has a high fixed cost in time and memory, and is larger than its rows until many of them
share a segment and a bin. A sparse feed has a few rows in each of many buckets.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np

from monitor.counts.summaries.base import Summarizer, SummaryInput
from monitor.counts.summaries.values import Names, ValueMatrix, matrix_of
from monitor.events.records import Columns
from monitor.stats.arrays import Ints

ROWS = "rows"  # it is stored under this name, which no summary has

_COLUMNS = "segment", "label", "predicted", "sign"


@dataclass(frozen=True, eq=False, slots=True)
class Deferred(Mapping[str, Any]):
    """By name. One that was stored has no summarizers until its schema has adapted it."""

    rows: SummaryInput
    summarizers: Mapping[str, Summarizer[Any]]
    segments: int

    def stored(self) -> dict[str, Columns]:
        rows, names = self.rows, tuple(self.rows.values)
        values = {
            msgspec.json.encode(names).decode(): matrix_of(rows.values, names, len(rows.sign))
        }
        return {ROWS: {name: getattr(rows, name) for name in _COLUMNS}, "values": values}

    @classmethod
    def from_stored(cls, stored: dict[str, Columns]) -> Self:
        ((names, matrix),) = stored["values"].items()
        values = ValueMatrix(msgspec.json.decode(names, type=Names), matrix)
        return cls(SummaryInput(0, **stored[ROWS], values=values), {}, 0)

    def renumbered(self, ids: Ints) -> Self:
        """With a new id for each segment, or -1 to drop its rows."""
        rows = replace(self.rows, segment=ids[self.rows.segment].astype(np.int16))
        return replace(self, rows=rows[np.flatnonzero(rows.segment >= 0)])

    def __getitem__(self, name: str) -> Any:
        return self.summarizers[name].summarize(self.rows, self.segments)

    def __contains__(self, name: object) -> bool:
        return name in self.summarizers

    def __iter__(self) -> Iterator[str]:
        return iter(self.summarizers)

    def __len__(self) -> int:
        return len(self.summarizers)
