"""Lists the cases that the join remembers, with whether each has a label that is taken as true."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitor.config.monitoring import Monitoring
from monitor.events.batch import ABSENT, DATED, UNCHECKED
from monitor.events.columns.blobs import Blobs
from monitor.events.columns.table import Table
from monitor.join.entries import Entries
from monitor.join.layout import Layout
from monitor.join.stored import classes_checksum
from monitor.stats.arrays import Bools, Floats, Ints, rows_by_value
from monitor.times import NO_TIME


@dataclass(frozen=True)
class KnownCases(Table):
    """Holds cases of one model."""

    model: str
    ids: Blobs
    time: Ints  # of the prediction
    needs_time: Bools  # its id has an earlier case, from which only its own time tells it
    predicted: Ints
    score: Floats  # of a binary model's positive class, else of the predicted one; NaN without
    label: Ints  # ABSENT if it has none, or only an approximate one

    def __len__(self) -> int:
        return len(self.time)


def cases_in(entries: Entries, monitoring: Monitoring) -> Iterator[KnownCases]:
    """It leaves out ties, and cases that were stored under other classes."""
    has_label = entries.label.time != NO_TIME
    is_tie = has_label & (entries.counted_class == ABSENT)
    entries = entries.where((entries.prediction.predicted != ABSENT) & ~is_tie)
    models = entries.model.distinct()
    for code, rows in rows_by_value(models.codes):
        if not monitoring.takes(name := models.names[code]):
            continue
        settings = monitoring.settings_of(name)
        now = classes_checksum(settings)
        fits = entries.prediction.layout[rows].map(lambda t, c=now: Layout.decode(t).classes == c)  # type: ignore[misc]
        if not len(some := entries[rows[fits > 0]]):
            continue
        made = some.prediction
        scores = made.values.first_floats(len(settings.reported_classes))
        is_true = (some.label.time != NO_TIME) & (some.approximate != UNCHECKED)
        yield KnownCases(
            *(name, some.ids, made.time, (made.number > 0) & (made.flags & DATED > 0)),
            made.predicted.astype(np.int64),
            scores[np.arange(len(some)), made.predicted * bool(settings.classes)],
            np.where(is_true, some.counted_class, ABSENT),
        )
