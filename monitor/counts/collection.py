"""The windows of one breakdown.

Adding a batch has a fixed cost for each segment and window. So a window that no rule watches gets
its outcomes in bulk: when it is read, or when enough are buffered. No result depends on it.
"""

from collections.abc import Collection

from monitor.config.values import Span
from monitor.counts.all_time import AllTimeWindow
from monitor.counts.base import Window
from monitor.counts.by_count import CountWindow
from monitor.counts.by_period import PeriodBuckets
from monitor.counts.by_time import TimeWindow
from monitor.counts.contents import SegmentedOutcomes, WindowSchema
from monitor.figures.window import WindowView
from monitor.stats.arrays import Ints
from monitor.store.records import windows as records

_FEWEST_ROWS, _ROWS_FOR_A_SEGMENT, _MOST_ROWS = 50_000, 400, 500_000
_MOST_BATCHES = 256


class Windows:
    def __init__(
        self,
        spans: list[Span],
        watched: Collection[str],
        schema: WindowSchema,
        since: int,
        by_period: dict[str, PeriodBuckets],
    ) -> None:
        self._spans, self._schema, self._by_period = spans, schema, by_period
        self._windows = {span.definition: _window_for(span, schema, since) for span in spans}
        self._watched = {definition: self._windows[definition] for definition in watched}
        self._others = [window for key, window in self._windows.items() if key not in watched]
        self._buffered: list[SegmentedOutcomes] = []
        self._rows = 0

    def __getitem__(self, definition: str) -> Window:
        """A watched window, which is always up to date."""
        return self._watched[definition]

    def add(self, batch: SegmentedOutcomes) -> None:
        for window in self._watched.values():
            window.add(batch)
        enough = min(max(_FEWEST_ROWS, _ROWS_FOR_A_SEGMENT * self._schema.segments), _MOST_ROWS)
        if goes_alone := len(batch) >= enough:
            self._flush()
        self._buffered.append(batch if goes_alone else batch.without_text())
        self._rows += len(batch)
        if self._rows >= enough or len(self._buffered) >= _MOST_BATCHES:
            self._flush()

    def advance(self, now: int) -> None:
        for window in self._all:
            window.advance(now)

    def set_back(self, now: int) -> None:
        self._flush()
        for window in self._all:
            window.set_back(now)

    def renumber(self, ids: Ints, segments: int) -> None:
        self._flush()
        self._schema.segments = segments
        for window in self._all:
            window.renumber(ids)

    @property
    def _all(self) -> list[Window | PeriodBuckets]:
        return [*self._windows.values(), *self._by_period.values()]

    def by_period(self, flush: bool = True) -> dict[str, PeriodBuckets]:
        if flush:
            self._flush()
        return self._by_period

    def views(self) -> dict[str, WindowView]:
        """By name, as spelled in the config."""
        self._flush()
        return {span.name: self._windows[span.definition].view() for span in self._spans}

    def save(self) -> dict[str, records.Window]:
        self._flush()
        return {definition: window.save() for definition, window in self._windows.items()}

    def restore(self, stored: dict[str, records.Window]) -> list[str]:
        """Returns the names of the windows that were not stored."""
        for definition in self._windows.keys() & stored.keys():
            self._windows[definition].restore(stored[definition])
        return [span.name for span in self._spans if span.definition not in stored]

    def _flush(self) -> None:
        buffered, self._buffered, self._rows = self._buffered, [], 0
        if buffered and (self._others or self._by_period):
            batch = SegmentedOutcomes.joined(buffered)
            for window in self._others:
                window.add(batch)
            for buckets in self._by_period.values():
                buckets.add(batch)


def _window_for(span: Span, schema: WindowSchema, since: int) -> Window:
    if span.duration:
        return TimeWindow(schema, since, span.duration)
    return CountWindow(schema, since, span.count) if span.count else AllTimeWindow(schema, since)
