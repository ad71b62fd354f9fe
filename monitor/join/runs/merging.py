"""Runs are merged with those of like size, until one is large. No merge then takes long."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from monitor.events.columns.table import joined
from monitor.events.records import Array
from monitor.join.runs.encoding import Column
from monitor.join.runs.run import DEADLINE, Run, order_of
from monitor.stats.arrays import Ints, taken

_SIZE_CLASSES = [32 << 10, 256 << 10, 2 << 20]
_RUNS_IN_A_MERGE, _LARGE = 8, 32 << 20


def due_to_merge(runs: Iterable[Run]) -> list[Run]:
    """Picks runs of like size, or one that is mostly taken, whose space is then given back."""
    by_size = defaultdict(list)
    for run in runs:
        if run.record.size > _SIZE_CLASSES[-1] and run.live * 2 < run.record.rows:
            return [run]
        if run.record.size < _LARGE * 3 // 4:
            by_size[sum(run.live_bytes > size for size in _SIZE_CLASSES)].append(run)
    for size_class, alike in by_size.items():
        if size_class < len(_SIZE_CLASSES) and len(alike) >= _RUNS_IN_A_MERGE:
            return alike
        for count, size in enumerate(accumulate(run.live_bytes for run in alike), 1):
            if size >= _LARGE:  # and no more: runs that empty evenly all shrink at about one time
                return alike[:count]
    return []


class Merge:
    """Gives the live rows of several runs as one. More may be taken while it is written."""

    def __init__(self, runs: list[Run]) -> None:
        self.numbers = {run.number for run in runs}
        self.is_quick = sum(run.live_bytes for run in runs) <= _SIZE_CLASSES[-1]
        self._live = [(run, run.live_rows()) for run in runs]

    def keys(self) -> Array:
        return taken(np.concatenate([run.keys(rows) for run, rows in self._live]), self._order)

    def columns(self) -> Iterator[tuple[str, Column]]:
        """Yields one column at a time, so that little of the runs is in memory at once."""
        names = self._live[0][0].record.columns
        return ((name, self._column(name)[self._order]) for name in names)

    def taken_since(self, present: Mapping[int, Run]) -> Ints:
        """The rows of the merged run that its parts no longer have."""
        gone = [
            ~present[run.number].are_live(rows) if run.number in present else rows >= 0
            for run, rows in self._live
        ]
        return np.flatnonzero(taken(np.concatenate(gone), self._order))

    @cached_property
    def _order(self) -> Ints | slice:
        return order_of(self._column(DEADLINE))

    def _column(self, name: str) -> Any:
        return joined([run.read(name, rows) for run, rows in self._live])
