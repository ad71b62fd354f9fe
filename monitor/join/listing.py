"""Lists the cases that the join remembers, with whether each has a label that is taken as true."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitor.config.monitoring import Monitoring
from monitor.events.batch import ABSENT, DATED, UNCHECKED
from monitor.events.columns.blobs import Blobs
from monitor.events.columns.table import Table
from monitor.events.scores import deciding_scores
from monitor.join.entries import Entries
from monitor.join.inputs import are_foreign
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.times import NO_TIME


@dataclass(frozen=True)
class KnownCases(Table):
    """Holds cases of one model."""

    model: str
    ids: Blobs
    time: Ints  # of the prediction
    needs_time: Bools  # its id has an earlier case, from which only its own time tells it
    predicted: Ints
    score: Floats  # as `deciding_scores` gives it; NaN without
    label: Ints  # ABSENT if it has none, or only an approximate one

    def __len__(self) -> int:
        return len(self.time)


def cases_in(entries: Entries, monitoring: Monitoring) -> Iterator[KnownCases]:
    """It leaves out ties, expired cases, and those that were stored under other classes."""
    is_left_out = (entries.counted_at != NO_TIME) & (entries.counted_class == ABSENT)
    entries = entries.where((entries.prediction.predicted != ABSENT) & ~is_left_out)
    entries = entries.where(~are_foreign(entries, monitoring))
    models = entries.model.distinct()
    for code, some in entries.by_value(models.codes):
        settings = monitoring.settings_of(name := models.names[code])
        made = some.prediction
        is_true = (some.label.time != NO_TIME) & (some.approximate != UNCHECKED)
        yield KnownCases(
            *(name, some.ids, made.time, (made.number > 0) & (made.flags & DATED > 0)),
            made.predicted.astype(np.int64),
            deciding_scores(made.numbers(settings), made.predicted, settings, slice(None)),
            np.where(is_true, some.counted_class, ABSENT),
        )
