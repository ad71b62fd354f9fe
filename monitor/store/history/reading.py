"""Reads the history as of one commit, on any thread, and no more of it than a limit allows."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from monitor.config.monitoring import Monitoring
from monitor.engine.snapshot import Snapshot
from monitor.errors import Refused, TooLarge
from monitor.store.database import explained, read_only
from monitor.store.history.archive import history_grid
from monitor.store.history.former import with_former_model
from monitor.store.history.query import Query, Stored, read
from monitor.store.history.ranges import with_history
from monitor.store.history.table import HistoryTable, Key

MOST_BYTES = 250_000_000

# As many bytes as take as long: a query, and the figures of a whole model in one period.
_A_QUERY, A_WHOLE_MODEL = 5_000, 250_000


class HistoryReading:
    """Holds a snapshot, and the history that agrees with it. Make it just after their commit."""

    def __init__(
        self,
        path: Path | None,
        monitoring: Monitoring,
        snapshot: Snapshot,
        query: Query,
        damaged: set[Key],
    ) -> None:
        if not (path and (grid := history_grid(monitoring))):
            raise Refused("there is no history; it needs a `state_dir`, and `history` above 0")
        self._path, self._monitoring, self._grid = path, monitoring, grid
        self._snapshot, self._query, self._damaged = snapshot, query, damaged
        with explained(path):
            self._db = read_only(path)
            # The first statement fixes what the transaction sees.
            self._db.executescript("PRAGMA busy_timeout = 0; BEGIN; SELECT * FROM history_start")

    def __call__(
        self, most_bytes: int = MOST_BYTES, pause: Callable[[], None] = lambda: None
    ) -> Snapshot:
        """Reads the history, which it can do once. It calls `pause` between its steps."""
        snapshot, query = self._snapshot, self._query
        with explained(self._path), closing(self._db):
            table = _LimitedTable(self._db, self._damaged, most_bytes, pause)
            if query.model and query.model not in snapshot.models:
                snapshot = with_former_model(snapshot, query.model, self._monitoring, table)
            if not query.has_segments:
                snapshot = snapshot.without_segments(
                    but=[n for c in snapshot.comparisons for n in c.models]
                )
            stored = _without_empty_periods(read(table, snapshot, self._grid, query), snapshot)
        parts = sum(1 + len(model.tags) for model in query.models(snapshot))
        table.count(A_WHOLE_MODEL * len(stored.by_period) * parts)
        return with_history(snapshot, query, stored, pause)


class _LimitedTable(HistoryTable):
    """Refuses to read more than so many bytes."""

    def __init__(
        self, db: sqlite3.Connection, damaged: set[Key], most_bytes: int, pause: Callable[[], None]
    ) -> None:
        super().__init__(db, damaged)
        self._left, self._pause = most_bytes, pause

    def count(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise TooLarge(
                "that is too much history at once; name a `model`, ask for a shorter range or "
                "fewer periods, or for the status with `segments=false`"
            )

    def read(self, key: Key, only_counts: bool = False) -> list[bytes]:
        self._pause()
        blobs = super().read(key, only_counts)
        self.count(_A_QUERY + sum(map(len, blobs)))
        return blobs


def _without_empty_periods(stored: Stored, snapshot: Snapshot) -> Stored:
    in_memory = {
        period.since
        for model in snapshot.models.values()
        for series in model.unarchived
        for period, _ in series.buckets
    }
    return stored._replace(
        by_period={
            period: rows
            for period, rows in stored.by_period.items()
            if period == stored.range
            or any(rows.values())
            or any(period.since <= time < period.until for time in in_memory)
        }
    )
