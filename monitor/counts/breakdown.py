"""A model's outcomes divided by one segment field, or not at all, with the windows over them.

Adding a batch has a fixed cost for each segment. So outcomes are buffered, and added when a window
is read or when enough have come. No result depends on it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import field

from monitor.config.models import ModelSettings
from monitor.config.values import Span
from monitor.counts.buckets import Bucket, BucketStore, Layer
from monitor.counts.contents import WindowSchema
from monitor.counts.count_window import CountWindow
from monitor.counts.grids import Grid, grid_of
from monitor.counts.queue import Queue
from monitor.counts.recent import REFERENCE_LENGTH
from monitor.counts.segmented import SegmentedOutcomes
from monitor.counts.segments import Segments
from monitor.counts.summaries.confusion import CONFUSION, ConfusionCounts
from monitor.counts.summaries.scores import input_name
from monitor.counts.sums import BucketSums
from monitor.counts.time_window import TimeWindow
from monitor.counts.trend import AllTimeTrend
from monitor.counts.window import Window
from monitor.events.outcomes import Outcomes
from monitor.events.records import Record
from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.cells import Cells

HISTORY = "history"  # the reader whose buckets are moved to disk

_FEWEST_ROWS, _ROWS_FOR_A_SEGMENT, _MOST_ROWS = 50_000, 400, 500_000  # in the buffer
_MOST_BATCHES = 256


class BreakdownState(Record):
    """All that is stored of a breakdown."""

    since: int  # it has no row that was counted before this time
    features: dict[str, list[int]] = {}  # when each was added, removed, added again, and so on
    counted: Cells = field(default_factory=partial(Cells.sum, []))  # ever
    retracted: Cells = field(default_factory=partial(Cells.sum, []))
    layers: list[Layer] = []
    history_layers: list[Layer] = []  # only if they go by another time than the windows
    count_windows: dict[str, dict[int, Queue]] = {}  # by definition and segment
    count_windows_since: dict[str, int] = {}
    trend: AllTimeTrend | None = None


def kept_states(
    stored: Mapping[str | None, BreakdownState], segments: Mapping[str | None, Segments], now: int
) -> dict[str | None, BreakdownState]:
    """By field. Where the field or its segments are new, it is one that begins now."""
    return {
        name: stored[name] if name in stored and not known.is_new else BreakdownState(now)
        for name, known in segments.items()
    }


class Readers(NamedTuple):
    """What a breakdown is read by."""

    windows: Sequence[Span]
    others: Mapping[str, Grid] = {}  # references and rules, by name
    history: Grid | None = None
    has_own_history: bool = False  # it goes by the prediction's time, and the windows do not


class Breakdown:
    """The windows of one field's segments, and the buckets that they are read from."""

    def __init__(
        self,
        state: BreakdownState,
        settings: ModelSettings,
        segments: Segments,
        schema: WindowSchema,
        readers: Readers,
        now: int,
    ) -> None:
        """It keeps what of `state` still means the same. Anything new begins at `now`."""
        self.state, self._settings, self._segments, self.schema = state, settings, segments, schema
        self.field, schema.segments = segments.field, len(segments.names)
        self.sums = defaultdict[str, BucketSums](partial(BucketSums, REFERENCE_LENGTH))
        self._confusion = ConfusionCounts(schema.weighting)
        self._buffered: list[SegmentedOutcomes] = []
        self._buffered_rows = 0
        unused = [f for f in state.features if input_name(0, f) in schema.unused_inputs]
        state.features = {f: [*state.features.get(f, ())] for f in (*settings.features, *unused)}
        for feature, changes in state.features.items():
            changes += [now] * (len(changes) % 2 != (feature in settings.features))
        state.counted = schema.adapted_summary(CONFUSION.name, state.counted)
        state.retracted = schema.adapted_summary(CONFUSION.name, state.retracted)

        timed = [span for span in readers.windows if not span.count]
        groups = [{span.definition: grid_of(span) for span in timed} | dict(readers.others)]
        history = [{HISTORY: readers.history}] if readers.history else []
        shared, apart = ([], history) if readers.has_own_history else (history, [])
        self._store = BucketStore(state.layers, schema, groups + shared, now)
        self._history_store = BucketStore(state.history_layers, schema, apart, now)
        self._has_own_history, self.has_history = bool(apart), bool(history)

        trend, has_all = AllTimeTrend(schema.classes), any(not span.duration for span in timed)
        state.trend = (state.trend or trend) if has_all and schema.has_trend else None
        self._windows: dict[str, Window] = {
            span.definition: TimeWindow(span, self._store, schema, state.trend or trend)
            for span in timed
        }
        sizes = {span.definition: span.count for span in readers.windows if span.count}
        new = self._store.new_readers | (sizes.keys() - state.count_windows.keys())
        self.new_windows = [span.name for span in readers.windows if span.definition in new]
        state.count_windows = {key: state.count_windows.get(key, {}) for key in sizes}
        state.count_windows_since = {key: state.count_windows_since.get(key, now) for key in sizes}
        self._count_windows = {
            key: CountWindow(state.count_windows[key], schema, size, state.count_windows_since[key])
            for key, size in sizes.items()
        }
        self._windows |= self._count_windows

    @property
    def segments(self) -> list[str]:
        return self._segments.names

    @property
    def held(self) -> Floats:
        """By segment: the rows that were counted and not retracted."""
        counted, retracted = (
            sums_at(cells.keys // self.schema.classes**2, cells.counts, len(self.segments))
            for cells in (self.state.counted, self.state.retracted)
        )
        return counted - retracted

    def has_window(self, span: Span) -> bool:
        return span.definition in self._windows

    def window(self, span: Span) -> Window:
        """It is up to date until the next batch."""
        self.flush()
        return self._windows[span.definition]

    def store_of(self, reader: str) -> BucketStore:
        """It is up to date until the next batch."""
        self.flush()
        return self._history_store if reader == HISTORY and self._has_own_history else self._store

    def buckets(self, reader: str) -> list[Bucket]:
        return self.store_of(reader).buckets(reader)

    @property
    def unarchived_buckets(self) -> int:
        """Without those of outcomes that are still buffered."""
        return self._store.size(HISTORY) + self._history_store.size(HISTORY)

    def segmented(self, outcomes: Outcomes) -> SegmentedOutcomes:
        outcomes = self._without_uncounted_features(outcomes)
        if self.field is None:
            return SegmentedOutcomes(outcomes, np.zeros(len(outcomes), np.int16), self.schema)
        values = outcomes.segments[self._settings.counted_fields.index(self.field)]
        ids = self._segments.ids_of(values, outcomes.processed_at)
        self.schema.segments = len(self.segments)
        outcomes = self._segments.without_lost_retractions(outcomes, ids)
        return SegmentedOutcomes(outcomes, ids, self.schema)

    def _without_uncounted_features(self, outcomes: Outcomes) -> Outcomes:
        """A retraction takes nothing from a feature that was not in use for its outcome."""
        if not self._settings.features or outcomes.sign.min() > 0:
            return outcomes
        values, scored = list(outcomes.values), len(self._settings.reported_classes)
        for column, feature in enumerate(self._settings.features, scored):
            changes = np.searchsorted(
                self.state.features[feature], outcomes.first_counted_at, "right"
            )
            values[column] = np.where(changes % 2, values[column], np.nan)
        return replace(outcomes, values=values)

    def add(self, batch: SegmentedOutcomes) -> None:
        state, added, sign = self.state, batch.rows, batch.outcomes.sign
        if batch.retracts:
            added = replace(batch.rows, sign=np.maximum(sign, 0))
            retracted = np.maximum(-sign, 0) * batch.outcomes.counted_since(state.since)
            cells = self._confusion.summarize(replace(batch.rows, sign=retracted), 0)
            state.retracted = Cells.sum([state.retracted, cells])
        state.counted = Cells.sum([state.counted, self._confusion.summarize(added, 0)])
        enough = min(max(_FEWEST_ROWS, _ROWS_FOR_A_SEGMENT * self.schema.segments), _MOST_ROWS)
        if goes_alone := len(batch) >= enough:
            self.flush()
        self._buffered.append(batch if goes_alone else batch.without_text())
        self._buffered_rows += len(batch)
        if self._buffered_rows >= enough or len(self._buffered) >= _MOST_BATCHES:
            self.flush()

    def flush(self) -> None:
        self.schema.segments = len(self.segments)
        if self._buffered:
            self._add_to_windows(SegmentedOutcomes.joined(self._buffered))

    def _add_to_windows(self, batch: SegmentedOutcomes) -> None:
        self._buffered, self._buffered_rows = [], 0
        for window in self._count_windows.values():
            window.add(batch)
        for part in batch.by_sign:
            self._store.add(part, part.outcomes.time)
            if self._has_own_history:
                self._history_store.add(part, part.outcomes.predicted_at)
        if trend := self.state.trend:
            is_held = batch.outcomes.counted_since(self._store.counted_since("all"))
            if is_held.any():
                trend.add(batch if is_held.all() else batch[np.flatnonzero(is_held)])

    def rewind_clock(self, now: int) -> None:
        self.flush()
        state = self.state
        state.since = min(state.since, now)
        state.features = {f: [min(t, now) for t in times] for f, times in state.features.items()}
        state.count_windows_since = {k: min(t, now) for k, t in state.count_windows_since.items()}
        for part in self._parts:
            part.rewind_clock(now)

    def renumber(self, ids: Ints) -> None:
        """Each segment gets a new id, which several may share, or -1. It must be flushed."""
        assert not self._buffered
        state, self.schema.segments = self.state, len(self.segments)
        state.counted, state.retracted = (
            Cells.sum([cells.renumbered(ids, self.schema.classes**2)])
            for cells in (state.counted, state.retracted)
        )
        for part in self._parts:
            part.renumber(ids)

    @property
    def _parts(self) -> list[BucketStore | CountWindow | AllTimeTrend]:
        trend = [self.state.trend] if self.state.trend else []
        return [self._store, self._history_store, *self._count_windows.values(), *trend]
