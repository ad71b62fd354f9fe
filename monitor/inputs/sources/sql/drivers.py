"""Connects. For SQLite and PostgreSQL: read-only, with no wait or value that stops a source."""

import math
import threading
from contextlib import ExitStack
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Dumper, Loader

from monitor.config.schema import Sql
from monitor.config.sql import file_of, url_of
from monitor.errors import MonitorError
from monitor.times import SECOND

_LIBPQ = {
    "application_name": "classifier-monitor",
    "connect_timeout": "10",
    "keepalives_idle": "30",  # so that a connection that was given up ends with its network
    "keepalives_interval": "10",
}
_SQLITE_STEPS = 1_000_000  # between looks at whether the query was given up


def connect(sql: Sql, cleanup: ExitStack, given_up: threading.Event) -> sa.Connection:
    url = url_of(sql)
    if (file := file_of(sql)) and not file.is_file():  # SQLite would create it
        raise MonitorError(f"there is no file {file}")
    driver, options = url.get_driver_name(), dict[str, Any]()
    if driver == "pysqlite":
        options["paramstyle"] = "named"  # with `?`, SQLAlchemy rewrites a query's own %(text)s
    elif driver == "psycopg":
        options["connect_args"] = {key: _LIBPQ[key] for key in _LIBPQ.keys() - url.query.keys()}
    connection = cleanup.enter_context(
        sa.create_engine(url, poolclass=sa.NullPool, **options).connect()
    )
    native: Any = connection.connection.driver_connection
    if driver == "pysqlite":
        native.text_factory = lambda data: data.decode(errors="replace")
        native.set_progress_handler(given_up.is_set, _SQLITE_STEPS)
        connection.exec_driver_sql("PRAGMA query_only = ON")
    elif driver == "psycopg":
        for name in ("date", "timestamp", "timestamptz"):
            native.adapters.register_loader(name, _TimeOrText)
        native.adapters.register_dumper(float, _UntypedFloat)
        seconds = min(math.ceil(sql.timeout / SECOND) + 1, 2_000_000)  # just after the monitor's
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        connection.exec_driver_sql(f"SET LOCAL statement_timeout = '{seconds}s'")
    return connection


class _UntypedFloat(Dumper):
    """It takes the column's type. As a double, 0.7 would be above the `real` that gave it."""

    def dump(self, obj: float) -> bytes:
        return repr(obj).encode()


class _TimeOrText(Loader):
    """Python has no time for `infinity`. As text it costs its own row, not the whole query."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual: Any = psycopg.adapters.get_loader(oid, self.format)
        self._load = usual(oid, context).load

    def load(self, data: Buffer) -> Any:
        try:
            return self._load(data)
        except psycopg.DataError:
            return bytes(data).decode()
