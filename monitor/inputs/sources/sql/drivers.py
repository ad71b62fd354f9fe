"""Connects. For the databases that it knows: read-only, and no wait or value stops a source."""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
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
_MYSQL = "mysql", "mariadb"
_MYSQL_TIMESTAMP, _MYSQL_BIT = 7, 16  # its protocol's codes for these types


class Connector:
    """Makes the connections of one source, and ends a statement that was given up."""

    def __init__(self, sql: Sql) -> None:
        url, options = url_of(sql), dict[str, Any]()
        self._sql, self._backend, driver = sql, url.get_backend_name(), url.get_driver_name()
        self.is_file = self._backend in ("sqlite", "duckdb")  # a reader locks its writers out
        if driver == "pysqlite":
            options["paramstyle"] = "named"  # with `?`, SQLAlchemy rewrites a query's own %(text)s
            if "uri" in url.query and "mode" not in url.query:  # or it would create the file
                url = url.update_query_dict({"mode": "ro"})
        elif driver == "psycopg":
            options["connect_args"] = {key: _LIBPQ[key] for key in _LIBPQ.keys() - url.query.keys()}
        elif self._backend == "duckdb" and file_of(sql):
            options["connect_args"] = {"read_only": True}
        self._engine = sa.create_engine(url, poolclass=sa.NullPool, **options)
        self._given_up = threading.Event()
        self._interrupt: Callable[[], object] = lambda: None
        if driver == "psycopg":
            sa.event.listen(self._engine, "begin", self._limit_transaction)

    @property
    def nests_with_clauses(self) -> bool:
        return self._backend != "mssql"

    def connect(self) -> sa.Connection:
        if (file := file_of(self._sql)) and not file.is_file():  # SQLite would create it
            raise MonitorError(f"there is no file {file}")
        connection = self._engine.connect()
        native: Any = connection.connection.driver_connection
        if self._engine.driver == "pysqlite":
            native.text_factory = lambda data: data.decode(errors="replace")
            native.set_progress_handler(self._given_up.is_set, _SQLITE_STEPS)
            native.execute("PRAGMA query_only = ON")
        elif self._engine.driver == "psycopg":
            for name in ("date", "timestamp", "timestamptz"):
                native.adapters.register_loader(name, _TimeOrText)
            native.adapters.register_dumper(float, _UntypedFloat)
            # A prepared statement would fail behind a pooler that shares sessions.
            native.read_only, native.prepare_threshold = True, None
        elif self._backend == "duckdb":
            self._interrupt = native.interrupt
        elif self._backend in _MYSQL:
            connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
            connection.exec_driver_sql("SET time_zone = '+00:00'")
            number = connection.exec_driver_sql("SELECT CONNECTION_ID()").scalar_one()
            self._interrupt = lambda: self._kill(number)
        return connection

    def give_up(self) -> None:
        """Interrupts the running statement. Any thread may call this, and it returns at once."""

        def interrupt() -> None:
            with suppress(Exception):  # the statement or the database may be gone
                self._interrupt()

        self._given_up.set()
        threading.Thread(target=interrupt, name="sql-interrupt", daemon=True).start()

    def converted(self, type_code: Any, values: Sequence[Any]) -> Sequence[Any]:
        """MySQL's drivers give bits as bytes, and instants without their zone."""
        if self._backend in _MYSQL and type_code == _MYSQL_BIT:
            return [int.from_bytes(v) if isinstance(v, bytes) else v for v in values]
        if self._backend in _MYSQL and type_code == _MYSQL_TIMESTAMP:
            return [v.replace(tzinfo=UTC) if isinstance(v, datetime) else v for v in values]
        return values

    def _kill(self, number: int) -> None:
        """Ends a MySQL connection. A time limit would also end a statement that is being read."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql(f"KILL {number:d}")

    def _limit_transaction(self, connection: sa.Connection) -> None:
        seconds = min(math.ceil(self._sql.timeout / SECOND) + 1, 2_000_000)  # after the monitor's
        native: Any = connection.connection.driver_connection
        native.execute(f"SET LOCAL statement_timeout = '{seconds}s'")


class _UntypedFloat(Dumper):
    """Sends a float without a type. As a double, 0.7 would be above the `real` that gave it."""

    def dump(self, obj: float) -> bytes:
        return repr(obj).encode()


class _TimeOrText(Loader):
    """Reads a time that Python lacks, such as `infinity`, as text, which rejects only its row."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual: Any = psycopg.adapters.get_loader(oid, self.format)
        self._load = usual(oid, context).load

    def load(self, data: Buffer) -> Any:
        try:
            return self._load(data)
        except psycopg.DataError:
            return bytes(data).decode()
