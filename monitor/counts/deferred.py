"""The summaries of a few rows, which are kept as those rows and made whenever they are read.

A summary has a high fixed cost in time and memory, and is larger than its rows until many of them
share a segment and a bin. A sparse feed has a few rows in each of many buckets.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import msgspec
import numpy as np

from monitor.counts.summaries.base import Summarizer, SummaryInput
from monitor.counts.summaries.values import Names, ValueMatrix, matrix_of
from monitor.events.records import Columns
from monitor.stats.arrays import Floats, Ints

ROWS = "rows"  # it is stored under this name, which no summary has


@dataclass(frozen=True, eq=False, slots=True)
class FewRows:
    """Holds rows in two arrays, since each array takes as much memory as a dozen rows."""

    codes: Ints  # a row each for the segment, the label, the predicted class and the sign
    names: Names
    values: Floats  # a row for each name

    @classmethod
    def of(cls, rows: SummaryInput, inputs: Iterable[str]) -> Self:
        """A copy, which frees their batch."""
        codes = np.array([rows.segment, rows.label, rows.predicted, rows.sign], np.int16)
        names = _shared(tuple(inputs))
        return cls(codes, names, matrix_of(rows.values, names, len(rows.sign)).copy())

    @classmethod
    def joined(cls, parts: Sequence[Self], inputs: Iterable[str]) -> Self:
        """With only these of the values."""
        names = _shared(tuple(inputs))
        values = [
            part.values
            if part.names == names
            else matrix_of(ValueMatrix(part.names, part.values), names, len(part))
            for part in parts
        ]
        codes = np.concatenate([part.codes for part in parts], axis=1)
        return cls(codes, names, np.concatenate(values, axis=1))

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    @property
    def segment(self) -> Ints:
        return np.asarray(self.codes[0])

    @property
    def total(self) -> int:
        return int(self.codes[3].sum())

    def as_input(self, classes: int) -> SummaryInput:
        segment, label, predicted, sign = self.codes
        values = ValueMatrix(self.names, self.values)
        return SummaryInput(classes, segment, label, predicted, sign, values)

    def renumbered(self, ids: Ints) -> Self:
        """With a new id for each segment, or -1 to drop its rows."""
        is_kept = ids[self.segment] >= 0
        codes = self.codes.compress(is_kept, axis=1)
        codes[0] = ids[codes[0]]
        return replace(self, codes=codes, values=self.values.compress(is_kept, axis=1))


@lru_cache(1024)
def _shared(names: Names) -> Names:
    return names


@dataclass(frozen=True, eq=False, slots=True)
class Deferred(Mapping[str, Any]):
    """By name. One that was stored has no summarizers until its schema has adapted it."""

    rows: FewRows
    summarizers: Mapping[str, Summarizer[Any]]
    classes: int
    segments: int

    def stored(self) -> dict[str, Columns]:
        names = msgspec.json.encode(self.rows.names).decode()
        return {ROWS: {"codes": self.rows.codes}, "values": {names: self.rows.values}}

    @classmethod
    def from_stored(cls, stored: dict[str, Columns]) -> Self:
        ((text, values),) = stored["values"].items()
        names = _shared(msgspec.json.decode(text, type=Names))
        return cls(FewRows(stored[ROWS]["codes"], names, values), {}, 0, 0)

    def __getitem__(self, name: str) -> Any:
        return self.summarizers[name].summarize(self.rows.as_input(self.classes), self.segments)

    def __contains__(self, name: object) -> bool:
        return name in self.summarizers

    def __iter__(self) -> Iterator[str]:
        return iter(self.summarizers)

    def __len__(self) -> int:
        return len(self.summarizers)
