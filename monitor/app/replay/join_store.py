"""The join's store in a replay, which need not remember an id that will not come again."""

import sqlite3

import numpy as np

from monitor.app.replay.spool import Spool
from monitor.events.columns.blobs import Blobs
from monitor.join.runs.encoding import Rows
from monitor.join.runs.store import RunStore
from monitor.stats.arrays import Bools, Ints
from monitor.times import NEVER

_SEARCH_AGAINST_TAKING = 20  # ids that can be searched for in the time of one entry's round trip


class ReplayStore(RunStore):
    """Keeps a counted entry only if its id is among the spool's `repeated_ids`."""

    def __init__(self, db: sqlite3.Connection, spool: Spool) -> None:
        super().__init__(db, None)
        self._spool = spool

    def take(self, ids: Blobs) -> list[Rows]:
        """Takes all entries while they are few, which is quicker than a search for these ids."""
        if self._spool.moves_rows:  # then no other id has rows in two batches
            ids = ids[np.flatnonzero(self.may_come_again(ids, np.arange(len(ids))))]
        if sum(run.live for run in self._runs.values()) * _SEARCH_AGAINST_TAKING < len(ids):
            return self.take_due(NEVER, None)
        return super().take(ids) if len(ids) else []

    def take_excess(self, most_bytes: int, limit: int) -> list[Rows]:
        """Takes nothing: this store is temporary, and no larger than its input."""
        return []

    def may_come_again(self, ids: Blobs, counted: Ints) -> Bools:
        """A counted entry has seen two rows, so only an id with more can come again."""
        if self._spool.repeated_ids.is_empty:
            return np.zeros(len(counted), bool)
        return self._spool.repeated_ids.may_hold(ids[counted].to_text())
