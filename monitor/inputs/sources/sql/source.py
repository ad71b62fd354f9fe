"""Polls a query as a source."""

import logging
import math
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from monitor.config.schema import Sql
from monitor.config.sql import name_of
from monitor.errors import MonitorError
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.sources.availability import Availability
from monitor.inputs.sources.base import Deliver, Delivery, as_stored, stored_under
from monitor.inputs.sources.sql import succession
from monitor.inputs.sources.sql.database import PAGE_ROWS, Database
from monitor.inputs.sources.sql.health import SqlMetrics
from monitor.inputs.sources.sql.look_back import LookBack
from monitor.inputs.sources.sql.pages import PageReader
from monitor.inputs.sources.sql.position import KEY_PREFIX, SqlPosition, kind_of
from monitor.inputs.sources.sql.worker import Stopped, TimedOut
from monitor.text import counted, quoted
from monitor.times import SECOND

log = logging.getLogger(__name__)

_LATEST_RETRY = 10  # seconds
_AUDIT_PAUSE = 100  # times as long as the last audit took, which counts all of the query's rows


class SqlSource:
    """Polls one query, and delivers each of its rows once."""

    has_backlog = True

    def __init__(
        self,
        sql: Sql,
        mapping: FieldMapping,
        configured: Collection[str],
        metrics: SqlMetrics,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`configured` has the names of all `sql` sources."""
        self._sql, self._model, self._clock = sql, mapping.source.model, clock
        self.name, self._configured = name_of(sql, self._model), configured
        self._reader, self._metrics = PageReader(self.name, mapping), metrics
        self._seconds = sql.look_back / SECOND
        self._columns: list[str] = []  # empty until the first connection
        self._last_read: tuple[float, object] = -math.inf, None  # when, and what there was
        self._audit_at, self._has_told_of_nulls = -math.inf, False
        self._database: Database | None = None

    def run(self, deliver: Deliver, positions: dict[str, Any], stop: threading.Event) -> None:
        self.start(deliver, positions)
        every = self._sql.every / SECOND
        with suppress(Stopped):
            while not stop.wait(every if self.poll(stop) else min(every, _LATEST_RETRY)):
                pass
        self._disconnect()
        self._metrics.up.remove(self.name)  # a reload may have removed the query

    def start(self, deliver: Deliver, positions: dict[str, Any]) -> None:
        self._deliver, self._missed = deliver, self._metrics.missed.labels(self.name)
        self._availability = Availability(self.name, self._metrics.up.labels(self.name))
        stored = stored_under(KEY_PREFIX, positions, SqlPosition)
        self._stored = stored.get(KEY_PREFIX + self.name)
        self._unclaimed = {
            key: old
            for key, old in stored.items()
            if key.removeprefix(KEY_PREFIX) not in self._configured and old.model == self._model
        }

    def poll(self, stop: threading.Event) -> bool:
        """Delivers the new rows. False if the query could not be read to its end."""
        was_connected = bool(self._database)
        try:
            database = self._database = self._database or Database(self._sql, stop)
            columns = self._reader.used_among(database.columns, database.cursor)
            if columns != self._columns:
                self._resume(database, columns)
            self._read(database)
            if self._clock() >= self._audit_at:
                self._audit(database)
                self._disconnect()  # so that a new column or address is noticed in time
            else:
                database.end_transaction()
        except MonitorError as error:
            self._disconnect()
            if was_connected and not isinstance(error, TimedOut):  # it may have been idle too long
                return self.poll(stop)
            self._availability.down(str(error))
            self._deliver(Delivery(unreachable=True))
            return False
        return True

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _resume(self, database: Database, columns: list[str]) -> None:
        old, removed = self._position() if self._columns else self._stored, {}
        if old:
            is_same = old.columns == columns
            new = old if is_same else succession.with_columns(self.name, old, database, columns)
        elif found := succession.inherited(self.name, self._unclaimed, database, columns):
            new, removed = found[1], dict.fromkeys(found[:1])
        else:
            new = SqlPosition(self._model, columns, None, 0, b"")
        self._look_back = LookBack(self._seconds, new.floor, new.below, new.digests, self._clock())
        self._columns, self._stored, self._unclaimed = columns, None, {}
        if new is not old:
            self._deliver(Delivery(positions=self._positions() | removed))

    def _read(self, database: Database) -> None:
        began, look_back = self._clock(), self._look_back
        # A large look-back to which nothing was added is not worth reading at every poll.
        is_large = len(look_back.digests) > PAGE_ROWS
        found = database.count_and_highest(look_back.floor) if is_large else None
        read_at, last_found = self._last_read
        if not is_large or found != last_found or began >= read_at + self._seconds:
            self._read_pages(database, began)
            self._last_read = began, found
        self._availability.up(f" by its column {quoted(database.cursor)}")
        self._deliver(Delivery(read_through=began))

    def _read_pages(self, database: Database, began: float) -> None:
        look_back = self._look_back
        look_back.begin(began)
        for page in database.pages_from(look_back.floor, self._columns):
            below = look_back.below
            kind_of(page.cursors[-1])  # raises if such a value could not be stored
            is_new, lines = look_back.take(page, page.digests(self._columns), self._clock())
            if is_new.any():
                self._availability.up(f" by its column {quoted(database.cursor)}")
                rows = self._reader.read(page.only(is_new), lines[is_new])
                self._deliver(replace(rows, positions=self._positions()))
            elif look_back.below > below:
                self._deliver(Delivery(positions=self._positions()))
        look_back.end()

    def _audit(self, database: Database) -> None:
        """Rows that came too late show as more rows below the floor than were read there."""
        began, look_back = self._clock(), self._look_back
        try:
            below, nulls = database.count_below_and_null(look_back.floor)
        except MonitorError as error:
            log.warning(
                "cannot count the rows of %s to see if any was missed: %s", self.name, error
            )
            return
        finally:
            self._audit_at = began + max(self._seconds, _AUDIT_PAUSE * (self._clock() - began))
        if nulls and not self._has_told_of_nulls:
            self._has_told_of_nulls = True
            found = f"{self.name} has {counted(nulls, 'row')} whose cursor is NULL"
            log.warning("%s; such a row is read once it has a value", found)
        if (missed := below - look_back.below) > 0:
            self._missed.inc(missed)
            log.error(
                "missed %s of %s, which appeared with a cursor that had already been passed; "
                "raise `look_back`, or use a column that grows as rows are written",
                counted(missed, "row"),
                self.name,
            )
        if below != look_back.below:
            look_back.below = below
            self._deliver(Delivery(positions=self._positions()))

    def _position(self) -> SqlPosition:
        known = self._look_back
        return SqlPosition.of(self._model, self._columns, known.floor, known.below, known.digests)

    def _positions(self) -> dict[str, Any]:
        return {KEY_PREFIX + self.name: as_stored(self._position())}
