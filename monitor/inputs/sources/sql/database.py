"""Reads the user's query, each statement within the source's timeout."""

import re
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import sqlalchemy as sa

from monitor.config.schema import Sql
from monitor.config.sql import url_of
from monitor.errors import MonitorError
from monitor.inputs.formats.frames import key_for
from monitor.inputs.sources.sql.drivers import Connector
from monitor.inputs.sources.sql.pages import Page
from monitor.inputs.sources.sql.statements import Statements
from monitor.inputs.sources.sql.worker import Stopped, TimedOut, Worker
from monitor.text import printable, quoted, suggestion
from monitor.times import SECOND

T = TypeVar("T")
Columns = list[Sequence[Any]]

PAGE_ROWS = 20_000

_PAGES_UNDER_ONE_LOCK = 5  # of a file
_SECRET_KEY = re.compile("pass|pwd|secret|token|odbc_connect", re.IGNORECASE)


class Database:
    """All trouble is raised as a MonitorError that holds no secret, and a stop as Stopped.

    A server's connection is kept until `close`. A file is open only during a statement.
    """

    def __init__(self, sql: Sql, stop: threading.Event) -> None:
        self._sql, self._worker = sql, Worker(sql.timeout / SECOND, stop)
        self._connection: sa.Connection | None = None
        self._results, self._is_busy = ExitStack(), False
        try:
            self._connector = self._call(lambda: Connector(sql))
            self._statements = Statements(sql.query, self._connector.nests_with_clauses)
            # As the driver has them. SQLAlchemy would lower Oracle's and Snowflake's upper case.
            self.columns = self._call(lambda: self._run(self._statements.first_rows(0)))[0]
            if not (cursor := key_for(sql.cursor, self.columns)):
                fix = suggestion(sql.cursor, self.columns)
                raise MonitorError(f"the query gives no column {quoted(sql.cursor)}; {fix}")
        except BaseException:
            self.close()
            raise
        self.cursor = self._statements.cursor = cursor

    def close(self) -> None:
        if self._is_busy and hasattr(self, "_connector"):
            self._connector.give_up()
        self._worker.end_with(self._disconnect)

    def end_transaction(self) -> None:
        """Lets the next statement see new rows, and holds no lock or snapshot until then."""
        if connection := self._connection:
            self._call(self._results.close)
            self._call(connection.rollback)

    def all_pages(self, columns: list[str]) -> Iterator[Page]:
        if self._connector.is_file:
            yield from self._pages(self._statements.rows(columns, without_cursor=True), columns)
            yield from self.pages_from(None, columns)
        else:
            yield from self._pages(self._statements.rows(columns), columns)

    def first_rows(self, count: int) -> list[dict[str, Any]]:
        rows = zip(*self._all(self._statements.first_rows(count)), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in rows]

    def pages_from(self, floor: Any, columns: list[str]) -> Iterator[Page]:
        """Reads the rows from `floor` up, with their ranks. The cursor is the first column."""
        if self._connector.is_file:
            pages = self._in_short_statements(floor, columns)
        else:
            pages = self._stream(self._statements.ranked_rows(floor, columns, None))
        skipped, last_rank, last_cursor = 0, 0, None
        for ranks, *values in pages:
            start = 0 if last_rank else _too_low(values[0], floor)
            skipped += start
            ranks, values = [rank - skipped for rank in ranks[start:]], [v[start:] for v in values]
            for row, cursor in enumerate(values[0]):
                if cursor == last_cursor:  # the database's own values may be finer
                    ranks[row] = last_rank
                last_rank, last_cursor = ranks[row], cursor
            if ranks:
                yield Page(dict(zip(columns, values, strict=True)), ranks)

    def count_and_highest(self, floor: Any) -> tuple[int, Any]:
        (count,), (highest,) = self._all(self._statements.count_and_highest(floor)) or ([0], [None])
        return count, highest

    def count_below_and_null(self, floor: Any) -> tuple[int, int]:
        (rows,), (valued,), (lower,) = self._all(self._statements.counts(floor))
        if isinstance(floor, datetime):
            read = self._stream(self._statements.ranked_rows(floor, [self.cursor], None))
            lower += sum(_too_low(cursors, floor) for _, cursors in read)
        return lower, rows - valued

    def _pages(self, statement: Any, columns: list[str]) -> Iterator[Page]:
        return (Page(dict(zip(columns, page, strict=True))) for page in self._stream(statement))

    def _in_short_statements(self, floor: Any, columns: list[str]) -> Iterator[Columns]:
        """Between them, the application can write to the file."""
        limit, before = PAGE_ROWS * _PAGES_UNDER_ONE_LOCK, 0
        while found := self._all(self._statements.ranked_rows(floor, columns, limit)):
            ranks, *values = found
            is_last = len(ranks) < limit
            # The last value may have more rows, so the next statement starts at it.
            end = len(ranks) if is_last else min(ranks[-1] - 1, values[0].index(values[0][-1]))
            yield from _in_pages([[rank + before for rank in ranks], *values], end)
            if is_last:
                return
            floor, before, limit = values[0][-1], before + end, limit if end else 2 * limit

    def _stream(self, statement: Any) -> Iterator[Columns]:
        """Reads pages from one statement, since one for each page could sort the table anew."""
        if self._connector.is_file:
            found = self._all(statement)
            yield from _in_pages(found, len(found[0]) if found else 0)
            return

        def start() -> tuple[Any, Any]:
            result = self._connected().execute(
                statement, execution_options={"yield_per": PAGE_ROWS}
            )
            return self._results.enter_context(result), result.cursor.description

        result, description = self._call(start)
        while rows := self._call(lambda: result.fetchmany(PAGE_ROWS)):
            yield self._by_column(description, rows)

    def _all(self, statement: Any) -> Columns:
        return self._call(lambda: self._run(statement))[1]

    def _run(self, statement: Any) -> tuple[list[str], Columns]:
        try:
            result = self._connected().execute(statement)
            description = result.cursor.description
            return [column[0] for column in description], self._by_column(description, result.all())
        finally:
            if self._connector.is_file:
                self._disconnect()

    def _by_column(self, description: Any, rows: Sequence[Any]) -> Columns:
        columns = zip(description, zip(*rows, strict=True), strict=False)
        return [self._connector.converted(column[1], values) for column, values in columns]

    def _connected(self) -> sa.Connection:
        self._connection = self._connection or self._connector.connect()
        return self._connection

    def _disconnect(self) -> None:
        if connection := self._connection:
            self._connection = None
            with connection:
                self._results.close()

    def _call(self, work: Callable[[], T]) -> T:
        try:
            return self._worker.call(work)
        except (Stopped, TimedOut):
            self._is_busy = True
            raise
        except Exception as error:  # drivers raise every kind
            raise MonitorError(_described(error, url_of(self._sql))) from None


def _in_pages(columns: Columns, rows: int) -> Iterator[Columns]:
    for start in range(0, rows, PAGE_ROWS):
        yield [values[start : min(start + PAGE_ROWS, rows)] for values in columns]


def _too_low(cursors: Sequence[Any], floor: Any) -> int:
    """How many of the first lie below the floor, since a driver sent that in whole seconds."""
    if not isinstance(floor, datetime):
        return 0
    floor = floor.astimezone(UTC) if floor.tzinfo else floor  # local times repeat in autumn

    def is_wanted(cursor: Any) -> bool:
        is_comparable = isinstance(cursor, datetime) and bool(cursor.tzinfo) == bool(floor.tzinfo)
        return not (is_comparable and timedelta(0) < floor - cursor < timedelta(seconds=1))

    return bisect_left(cursors, True, key=is_wanted)


def _described(error: Exception, url: sa.URL) -> str:
    """The driver's first line. SQLAlchemy's own text adds the statement and its values."""
    cause = getattr(error, "orig", None) or error
    text = str(cause).strip() or type(cause).__name__
    given = [url.normalized_query[key] for key in url.query if _SECRET_KEY.search(key)]
    for secret in filter(None, [url.password, *(value for values in given for value in values)]):
        text = re.sub(rf"(?<!\w){re.escape(str(secret))}(?!\w)", "***", text)
    return printable(text.partition("\n")[0][:300])
