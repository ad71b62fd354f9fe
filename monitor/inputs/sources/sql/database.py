"""Opens one connection, and builds statements around the user's query."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from monitor.config.schema import Sql
from monitor.config.sql import url_of
from monitor.errors import MonitorError
from monitor.inputs.formats.frames import key_for
from monitor.inputs.sources.sql.drivers import connect
from monitor.inputs.sources.sql.pages import Page
from monitor.inputs.sources.sql.worker import NoAnswer, Stopped, Worker
from monitor.text import printable, quoted, suggestion
from monitor.times import SECOND

T = TypeVar("T")

PAGE_ROWS = 20_000

_LAST_SEMICOLON = re.compile(r";(?:[\s;]|--[^\n']*+)*+\Z")
_SECRET_KEY = re.compile("pass|pwd|secret|token|odbc_connect", re.IGNORECASE)


@contextmanager
def opened(sql: Sql, stop: threading.Event) -> Iterator["Database"]:
    """All trouble is raised as a MonitorError that holds no secret, and a stop as Stopped."""
    worker, cleanup, given_up = Worker(sql.timeout / SECOND, stop), ExitStack(), threading.Event()
    try:
        yield Database(sql, worker, cleanup, given_up)
    finally:
        given_up.set()
        worker.end_with(cleanup.close)


class Database:
    """Runs statements around the user's query, each within the source's timeout."""

    def __init__(
        self, sql: Sql, worker: Worker, cleanup: ExitStack, given_up: threading.Event
    ) -> None:
        self._sql, self._worker, self._cleanup = sql, worker, cleanup
        self._connection = self._call(partial(connect, sql, cleanup, given_up))
        # A colon would start a parameter. The line feed ends a comment on the last line.
        text = sa.text(_LAST_SEMICOLON.sub("", sql.query).replace(":", r"\:") + "\n")
        self._query = text.columns().subquery("source")
        nothing = self._select(sa.literal_column("*")).where(sa.false())
        self.columns = self._call(lambda: list(map(str, self._connection.execute(nothing).keys())))
        if not (cursor := key_for(sql.cursor, self.columns)):
            fix = suggestion(sql.cursor, self.columns)
            raise MonitorError(f"the query gives no column {quoted(sql.cursor)}; {fix}")
        self.cursor, self._cursor = cursor, _column(cursor)

    def all_pages(self, columns: list[str]) -> Iterator[Page]:
        for values in self._read(self._select(*map(_column, columns))):
            yield Page(dict(zip(columns, values, strict=True)))

    def first_rows(self, count: int) -> list[dict[str, Any]]:
        statement = self._select(sa.literal_column("*")).limit(count)
        rows = self._call(lambda: self._connection.execute(statement).all())
        return [dict(zip(self.columns, row, strict=True)) for row in rows]

    def pages_from(self, floor: Any, columns: list[str]) -> Iterator[Page]:
        """The database ranks the rows: only it knows which texts are equal in its collation."""
        rank = sa.func.rank().over(order_by=self._cursor).label("monitor_rank")
        statement = self._select(rank, *map(_column, columns)).where(self._is_from(floor))
        for ranks, *values in self._read(statement):
            yield Page(dict(zip(columns, values, strict=True)), ranks)

    def count_and_highest(self, floor: Any) -> tuple[int, Any]:
        """Not by `max`, which PostgreSQL lacks for UUIDs."""
        (count,) = self._first(self._select(sa.func.count()).where(self._is_from(floor)))
        highest = self._select(self._cursor).where(self._is_from(floor))
        (value,) = self._first(highest.order_by(self._cursor.desc()).limit(1)) or [None]
        return count, value

    def count_below_and_null(self, floor: Any) -> tuple[int, int]:
        is_below = sa.false() if floor is None else self._cursor < _parameter(floor)
        below, count = sa.case((is_below, sa.literal_column("1"))), sa.func.count
        rows, valued, lower = self._first(self._select(count(), count(self._cursor), count(below)))
        return lower, rows - valued

    def _select(self, *columns: Any) -> Any:
        return sa.select(*columns).select_from(self._query)

    def _is_from(self, floor: Any) -> Any:
        return self._cursor.is_not(None) if floor is None else self._cursor >= _parameter(floor)

    def _first(self, statement: Any) -> Any:
        return self._call(lambda: self._connection.execute(statement).first())

    def _read(self, statement: Any) -> Iterator[list[tuple[Any, ...]]]:
        """By column, from one statement: a statement for each page could sort the table anew."""
        statement = statement.order_by(self._cursor).execution_options(yield_per=PAGE_ROWS)
        result = self._call(
            lambda: self._cleanup.enter_context(self._connection.execute(statement))
        )
        while rows := self._call(lambda: result.fetchmany(PAGE_ROWS)):
            yield list(zip(*rows, strict=True))

    def _call(self, work: Callable[[], T]) -> T:
        try:
            return self._worker.call(work)
        except Stopped:
            raise
        except NoAnswer:
            problem = f"no answer in {self._sql.timeout / SECOND:g}s"
            fix = "if the query is only slow, index its cursor or raise `timeout`"
            raise MonitorError(f"{problem}; {fix}") from None
        except Exception as error:  # drivers raise every kind
            raise MonitorError(_described(error, url_of(self._sql))) from None


def _column(name: str) -> Any:
    return sa.column(sa.quoted_name(name, True))


def _parameter(value: Any) -> Any:
    """Without a type, so that the driver sends the value as it gave it."""
    return sa.bindparam("floor", value, sa.types.NullType())


def _described(error: Exception, url: sa.URL) -> str:
    """The driver's first line. SQLAlchemy's own text adds the statement and its values."""
    cause = getattr(error, "orig", None) or error
    text = str(cause).strip() or type(cause).__name__
    given = [url.normalized_query[key] for key in url.query if _SECRET_KEY.search(key)]
    for secret in filter(None, [url.password, *(value for values in given for value in values)]):
        text = re.sub(rf"(?<!\w){re.escape(str(secret))}(?!\w)", "***", text)
    return printable(text.partition("\n")[0][:300])
