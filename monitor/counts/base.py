"""What all windows share: rolling confusion counts, and a view of their summaries."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from monitor.counts.contents import SegmentedOutcomes, WindowSchema
from monitor.counts.summaries.confusion import CONFUSION
from monitor.figures.window import Trend, WindowView
from monitor.stats.arrays import Bools, Ints
from monitor.stats.cells import Cells
from monitor.store.records import windows as records
from monitor.times import NEVER

Contents = tuple[Trend, Callable[[str], Any]]  # the second merges the summary of a name

_NONE = np.empty(0, np.int64)


class Evictions(NamedTuple):
    """Outcomes that are about to leave a window, by cell."""

    positions: Ints = _NONE  # the row of the batch just before which they leave
    keys: Ints = _NONE
    counts: Ints = _NONE
    times: Ints | None = None  # None if it is that row that pushes them out


class Window(ABC):
    def __init__(self, schema: WindowSchema, since: int) -> None:
        self.schema = schema
        self.counts = Cells.sum([])
        self._since = since  # it never saw what was counted before this time
        self._view: WindowView | None = None

    @abstractmethod
    def add(self, batch: SegmentedOutcomes) -> None: ...

    @abstractmethod
    def set_back(self, now: int) -> None:
        """The clock was set back to `now`. Whatever is dated later gets that date."""

    def renumber(self, ids: Ints) -> None:
        """Each segment gets a new id, which several may share, or -1 to drop it."""
        self._view = None
        self.counts = Cells.sum([self.counts.renumbered(ids, self.schema.classes**2)])

    @abstractmethod
    def save(self) -> records.Window: ...

    @abstractmethod
    def restore(self, stored: records.Window) -> None: ...

    @abstractmethod
    def _contents(self, schema: WindowSchema) -> Contents:
        """How to get the trend and the summaries as they are now, at any later time."""

    def entering(self, batch: SegmentedOutcomes) -> Ints:
        """The sign with which `add` will count each outcome; 0 if it will not."""
        return batch.outcomes.sign * self._concerns(batch)

    def evictions(self, batch: SegmentedOutcomes | None, until: int) -> Evictions:
        """What will leave while the batch is added and the clock moves on to `until`."""
        return Evictions()

    @property
    def next_eviction(self) -> int:
        """When time alone will next change the window."""
        return NEVER

    def advance(self, now: int) -> None:  # noqa: B027
        """Drop what has grown too old."""

    def view(self) -> WindowView:
        if self._view is None or self._view.table.segments != self.schema.segments:
            schema, counts = replace(self.schema), self.counts
            trend, merge = self._contents(schema)
            known = {} if schema.weighting.weight else {CONFUSION.name: counts}
            summary = cache(lambda name: known.get(name) or merge(name))
            self._view = WindowView(schema.table(summary), trend)
        return self._view

    def _count(self, cells: Cells, sign: int = 1) -> None:
        self._view = None
        self.counts = Cells.sum([self.counts, Cells(cells.keys, sign * cells.counts)])

    def _concerns(self, batch: SegmentedOutcomes) -> Bools:
        """All but the retractions of outcomes that this window never held."""
        return batch.outcomes.counted_since(self._since)
