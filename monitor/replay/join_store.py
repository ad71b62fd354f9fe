"""The join's store in a replay, which need not remember an id that will not come again."""

import sqlite3

import numpy as np

from monitor.columns.blobs import Blobs
from monitor.replay.halves import IdSet
from monitor.stats.arrays import Bools, Ints
from monitor.store.runs.encoding import Rows
from monitor.store.runs.store import RunStore
from monitor.times import NEVER

_SEARCH_AGAINST_TAKING = 20  # ids that can be searched for in the time of one entry's round trip


class ReplayStore(RunStore):
    def __init__(self, db: sqlite3.Connection, repeated_ids: IdSet, timed: bool) -> None:
        """If not `timed`, no other id has rows in two batches."""
        super().__init__(db, None)
        self._repeated_ids, self._timed = repeated_ids, timed

    def take(self, ids: Blobs) -> list[Rows]:
        """All entries, while they are few. A replay has ended the waits that are over."""
        if not self._timed:
            ids = ids[np.flatnonzero(self.may_come_again(ids, np.arange(len(ids))))]
        if sum(run.live for run in self._runs.values()) * _SEARCH_AGAINST_TAKING < len(ids):
            return self.take_due(NEVER, None)
        return super().take(ids) if len(ids) else []

    def may_come_again(self, ids: Blobs, counted: Ints) -> Bools:
        """An entry that was counted has seen two rows."""
        if self._repeated_ids.is_empty:
            return np.zeros(len(counted), bool)
        return self._repeated_ids.may_hold(ids[counted].to_text())
