"""What all kinds of window give to figures and to rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from monitor.counts.contents import WindowSchema
from monitor.counts.segmented import SegmentedOutcomes
from monitor.stats.arrays import Ints
from monitor.stats.cells import Cells
from monitor.times import NEVER

_NONE = np.empty(0, np.int64)


class TrendPoint(NamedTuple):
    """The outcomes of one part of a window."""

    since: int
    time: int  # when that part ends
    matrix: Ints  # rows are labels, and columns predicted classes


Trend = Callable[[int], list[TrendPoint]]  # of a segment, oldest first


class MergedSummaries(Protocol):
    """Gives a summary by its name. Each is merged when it is first read, and then kept."""

    def __call__(self, name: str, /) -> Any: ...
    def cache_clear(self) -> None: ...


@dataclass(frozen=True, eq=False)
class WindowContents:
    """A window, a range or a reference at one time. It never changes, so any thread may read it."""

    schema: WindowSchema
    summary: MergedSummaries
    trend: Trend = lambda _: []


class Evictions(NamedTuple):
    """Outcomes that are about to leave a window, by cell."""

    positions: Ints = _NONE  # the row of the batch just before which they leave
    keys: Ints = _NONE
    counts: Ints = _NONE
    times: Ints | None = None  # None if it is that row that pushes them out


class Window(ABC):
    """A span of one breakdown's outcomes, as it is at a given time."""

    @abstractmethod
    def contents(self, now: int) -> WindowContents:
        """The same object for as long as nothing changes."""

    @abstractmethod
    def counts(self, now: int) -> Cells:
        """The confusion counts of its rows."""

    @abstractmethod
    def entering(self, batch: SegmentedOutcomes) -> Ints:
        """The sign with which each outcome will count; 0 if it will not."""

    @abstractmethod
    def evictions(self, batch: SegmentedOutcomes | None, now: int, until: int) -> Evictions:
        """What will leave while the batch is added and the clock moves on to `until`."""

    def next_eviction(self, now: int) -> int:
        """When time alone will next change the window."""
        return NEVER
