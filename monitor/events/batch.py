"""Valid events in columns: what ingest hands on."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from monitor.events.columns.factor import Factor
from monitor.events.columns.table import Table
from monitor.events.observations import Observations
from monitor.events.rejections import Rejections
from monitor.stats.arrays import Bools, Floats, Ints

ANY_MODEL = ""  # of a label that names no model
ABSENT = -1  # in place of a class id
# The bits of `Events.flags`: the row goes to the join; it has its own time; it takes back a label.
JOINED, DATED, RETRACTS = 1, 2, 4
# In place of the class that the untrusted labelers gave a case: the label is a trusted one, and
# they gave none; the label is theirs. A number has NaN for the first.
EXACT, UNCHECKED = -2, -1

_NO_IDS = pl.Series([None], dtype=pl.String).new_from_index(0, 1 << 17)


def no_ids(rows: int) -> pl.Series:
    """Batches share one column if it is long enough, since a missing text takes 16 bytes."""
    return _NO_IDS.slice(0, rows) if rows <= len(_NO_IDS) else _NO_IDS.new_from_index(0, rows)


@dataclass(frozen=True)
class Columns(Table):
    """Holds the columns that the events and the outcomes of one model both have."""

    model: str
    time: Ints
    label: Ints  # a class id
    predicted: Ints
    values: list[Floats]  # a score for each reported class, then `settings.numbers`; NaN if missing
    segments: list[Factor]
    ids: pl.Series

    def __len__(self) -> int:
        return len(self.time)


@dataclass(frozen=True)
class Events(Columns):
    """Labeled events, predictions (label ABSENT) and labels (predicted ABSENT), as they came."""

    line: Ints
    label_text: Factor  # as written: a label that names no model is read by each model it meets
    labeler: Factor
    flags: Ints

    @property
    def whole(self) -> Bools:
        """The rows that have both a prediction and a label."""
        whole: Bools = (self.label != ABSENT) & (self.predicted != ABSENT)
        return whole

    @property
    def to_join(self) -> Bools:
        return np.asarray(self.flags & JOINED > 0)


@dataclass
class Batch:
    events: list[Events] = field(default_factory=list)
    rejections: Rejections = field(default_factory=Rejections)
    observations: Observations = field(default_factory=Observations)
    fields: set[str] = field(default_factory=set)  # the wanted ones that some row had

    @property
    def accepted(self) -> int:
        return sum(map(len, self.events))

    @property
    def rows(self) -> int:
        return self.accepted + self.rejections.total

    def with_lines_after(self, lines: int) -> "Batch":
        events = [replace(part, line=part.line.astype(np.int64) + lines) for part in self.events]
        examples = [row._replace(line=row.line + lines) for row in self.rejections.examples]
        return replace(self, events=events, rejections=replace(self.rejections, examples=examples))

    def extend(self, other: "Batch") -> None:
        self.events += other.events
        self.fields |= other.fields
        self.observations.extend(other.observations)
        self.rejections.extend(other.rejections)
