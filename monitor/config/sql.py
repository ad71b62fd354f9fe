"""The address of a `sql` source, and mistakes in its settings. Nothing here opens a connection."""

import hashlib
import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import SecretStr

from monitor.config.mistake import Mistake
from monitor.config.schema import SourceSettings, Sql
from monitor.text import fold, printable

if TYPE_CHECKING:
    from sqlalchemy import URL

_EXAMPLES = "postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///labels.db"


def url_of(sql: Sql) -> "URL":
    from sqlalchemy import make_url

    # libpq takes both spellings, and hosting services hand out the short one.
    return make_url(re.sub(r"^postgres(?=[:+])", "postgresql", sql.url.get_secret_value().strip()))


def file_of(sql: Sql) -> Path | None:
    """The file of a SQLite or DuckDB database, unless the URL holds one of their own URIs."""
    url = url_of(sql)
    is_file = url.get_backend_name() == "sqlite" and "uri" not in url.query
    is_file |= url.get_backend_name() == "duckdb" and ":" not in (url.database or ":memory:")
    return Path(url.database or "") if is_file else None


def relative_to(folder: Path, sql: Sql) -> Sql:
    if not (file := file_of(sql)):
        return sql
    url = url_of(sql).set(database=str((folder / file.expanduser()).absolute()))
    return sql.model_copy(update={"url": SecretStr(url.render_as_string())})


def name_of(sql: Sql, model: str | None) -> str:
    """Names a source in logs, metrics and its stored position, without its user and password."""
    url = url_of(sql)
    host = url.host or url.query.get("host")
    parts = host, url.port, url.database, sql.query.split(), fold(sql.cursor), model
    digest = hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]
    place = "/".join(filter(None, [url.host, Path(url.database or "").name]))
    return printable(f"{place or url.get_backend_name()}#{digest}")


def sql_mistakes(
    source: SourceSettings, sql: Sql, earlier: list[SourceSettings]
) -> Iterator[Mistake]:
    for key in sorted(source.model_fields_set & {"format", "encoding", "delimiter", "records"}):
        yield Mistake((key,), "is for files; a query's rows need none")
    if not re.match(r"(\s|\(|--.*|/\*(?s:.*?)\*/)*+(select|with|values|table)\b", sql.query, re.I):
        yield Mistake(("sql", "query"), "must be a SELECT, such as SELECT * FROM labels")
    if not find_spec("sqlalchemy"):
        yield Mistake(("sql",), "needs SQLAlchemy; install the monitor with its `sql` extra")
    elif problem := _url_problem(sql):
        yield Mistake(("sql", "url"), problem)
    elif name_of(sql, source.model) in (
        name_of(s.sql, s.model) for s in earlier if s.sql and not _url_problem(s.sql)
    ):
        yield Mistake(("sql",), "repeats an earlier source, so rows would count twice; remove it")


def _url_problem(sql: Sql) -> str | None:
    """Says what is wrong, but not in SQLAlchemy's words, which may quote the password."""
    from sqlalchemy.exc import ArgumentError

    try:
        url = url_of(sql)
    except (ArgumentError, ValueError):
        return f"is no database URL; write {_EXAMPLES}, with any @ in a password as %40"
    if url.password and sql.url.get_secret_value().split(":", 2)[2].count("@") > 1:
        return "has an @ in its password; write that as %40"  # the rest would pass for the host
    try:
        dialect = url.get_dialect()
        dialect.import_dbapi()
    except (ArgumentError, ValueError):
        return f"names a database or driver that SQLAlchemy does not know; write {_EXAMPLES}"
    except ImportError as error:
        return f"needs the driver {error.name or url.get_driver_name()}; install it"
    if dialect.is_async:
        return f"names an asynchronous driver; start it with {url.get_backend_name()}://"
    if url.get_backend_name() == "sqlite" and (url.host or url.database in (None, "", ":memory:")):
        return "names no file; write sqlite:///relative.db or sqlite:////absolute.db"
    return None
