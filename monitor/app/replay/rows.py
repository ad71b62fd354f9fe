"""The events of all models as one table, which is how a spool keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from monitor.config.monitoring import ModelSettings
from monitor.events.batch import ABSENT, Events
from monitor.events.columns.factor import Factor
from monitor.events.columns.table import Table
from monitor.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class SpooledRows(Table):
    model: Factor
    time: Ints
    label: Ints
    predicted: Ints
    values: list[Floats]
    segments: list[Factor]
    ids: pl.Series
    label_text: Factor

    def __len__(self) -> int:
        return len(self.time)

    @classmethod
    def of(cls, events: Events) -> Self:
        rows, has_labels = len(events), (events.predicted == ABSENT).any()
        return cls(
            Factor.constant(events.model, rows),
            events.time,
            events.label.astype(np.int16),
            events.predicted.astype(np.int16),
            *(events.values, events.segments, events.ids),
            events.label_text if has_labels else Factor.constant("", rows),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Models differ in their number of values and segments."""
        values, segments = max(len(p.values) for p in parts), max(len(p.segments) for p in parts)
        return super().joined([part._padded(values, segments) for part in parts])

    def _padded(self, values: int, segments: int) -> Self:
        no_values = [np.full(len(self), np.nan) for _ in range(len(self.values), values)]
        no_segments = [Factor.constant("", len(self)) for _ in range(len(self.segments), segments)]
        return replace(self, values=self.values + no_values, segments=self.segments + no_segments)

    def to_events(self, settings: ModelSettings, lines: Ints) -> Events:
        """They must all be of one model."""
        return Events(
            *(self.model.at(0), self.time, self.label, self.predicted),
            self.values[: len(settings.reported_classes) + len(settings.numbers)],
            [each.distinct() for each in self.segments[: len(settings.segments)]],
            *(self.ids, lines, self.label_text.distinct()),
        )
