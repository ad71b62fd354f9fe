"""A model's outcomes divided by one segment field, or not at all, with the windows over them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from monitor.config.monitoring import ModelSettings
from monitor.config.values import Span
from monitor.counts.by_period import Division, PeriodBuckets
from monitor.counts.collection import Windows
from monitor.counts.contents import SegmentedOutcomes, WindowSchema
from monitor.counts.segments import Segments
from monitor.counts.summaries.confusion import ConfusionCounts
from monitor.events.outcomes import Outcomes
from monitor.figures.window import WindowView
from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.cells import Cells
from monitor.store.records import windows as records

HISTORY = "history"  # the periods that are not on disk yet


@dataclass(frozen=True)
class BreakdownView:
    field: str | None
    segments: list[str]  # by segment id; [""] for the whole model
    counted: Cells  # ever
    retracted: Cells
    windows: dict[str, WindowView]  # by name, as spelled in the config


class Breakdown:
    def __init__(
        self,
        settings: ModelSettings,
        field: str | None,
        segments: Segments,
        schema: WindowSchema,
        spans: list[Span],
        since: int,
        divisions: Mapping[str, Division],
        watched: Collection[str] = (),
    ) -> None:
        self.field, self._settings, self.since = field, settings, since
        self._segments, self.schema = segments, schema
        by_period = {name: PeriodBuckets(schema, since, each) for name, each in divisions.items()}
        self.windows = Windows(spans, watched, schema, since, by_period)
        self._features_since = dict.fromkeys(settings.features, since)
        self._confusion = ConfusionCounts(schema.weighting)
        self._counted = self._retracted = Cells.sum([])

    @property
    def segments(self) -> list[str]:
        return self._segments.names

    @property
    def held(self) -> Floats:
        """By segment: the rows that were counted and not retracted."""
        counted, retracted = (
            sums_at(each.keys // self.schema.classes**2, each.counts, len(self.segments))
            for each in (self._counted, self._retracted)
        )
        return counted - retracted

    def segmented(self, outcomes: Outcomes) -> SegmentedOutcomes:
        outcomes = self._without_uncounted_features(outcomes)
        if self.field is None:
            return SegmentedOutcomes(outcomes, np.zeros(len(outcomes), np.int16), self.schema)
        values = outcomes.segments[self._settings.segments.index(self.field)]
        ids = self._segments.ids_of(values, outcomes.processed_at)
        self.schema.segments = len(self.segments)
        outcomes = self._segments.without_lost_retractions(outcomes, ids)
        return SegmentedOutcomes(outcomes, ids, self.schema)

    def _without_uncounted_features(self, outcomes: Outcomes) -> Outcomes:
        """A retraction takes nothing from a feature that was added after its outcome."""
        if not self._features_since or outcomes.sign.min() > 0:
            return outcomes
        values, scored = list(outcomes.values), len(self._settings.reported_classes)
        for column, since in enumerate(self._features_since.values(), scored):
            values[column] = np.where(outcomes.counted_since(since), values[column], np.nan)
        return replace(outcomes, values=values)

    def add(self, batch: SegmentedOutcomes) -> None:
        added, sign = batch.rows, batch.outcomes.sign
        if batch.retracts:
            added = replace(batch.rows, sign=np.maximum(sign, 0))
            retracted = np.maximum(-sign, 0) * batch.outcomes.counted_since(self.since)
            cells = self._confusion.summarize(replace(batch.rows, sign=retracted), 0)
            self._retracted = Cells.sum([self._retracted, cells])
        self._counted = Cells.sum([self._counted, self._confusion.summarize(added, 0)])
        self.windows.add(batch)

    def set_back(self, now: int) -> None:
        self.since = min(self.since, now)
        self._features_since = {name: min(at, now) for name, at in self._features_since.items()}
        self.windows.set_back(now)

    def renumber(self, ids: Ints) -> None:
        self.windows.renumber(ids, len(self.segments))
        self._counted, self._retracted = (
            Cells.sum([each.renumbered(ids, self.schema.classes**2)])
            for each in (self._counted, self._retracted)
        )

    def view(self) -> BreakdownView:
        self.schema.segments = len(self.segments)
        windows = self.windows.views()
        totals = map(self.schema.weighting.applied_to_cells, (self._counted, self._retracted))
        counted, retracted = totals
        return BreakdownView(self.field, self.segments, counted, retracted, windows)

    def save(self) -> records.Breakdown:
        return records.Breakdown(
            since=self.since,
            features_since=dict(self._features_since),
            counted=self._confusion.save(self._counted),
            retracted=self._confusion.save(self._retracted),
            windows=self.windows.save(),
            by_period={name: each.save() for name, each in self.windows.by_period().items()},
        )

    def restore(self, stored: records.Breakdown) -> list[str]:
        """Returns the names of the windows that were not stored."""
        self.since = stored.since
        self.schema.segments = len(self.segments)
        for name, buckets in self.windows.by_period().items():
            buckets.restore(stored.by_period.get(name))
        for feature in self._features_since.keys() & stored.features_since.keys():
            self._features_since[feature] = stored.features_since[feature]
        self._counted = self._confusion.restore(stored.counted)
        self._retracted = self._confusion.restore(stored.retracted)
        return self.windows.restore(stored.windows)
