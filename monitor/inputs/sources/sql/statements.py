"""Builds statements around the user's query."""

import re
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

_LAST_SEMICOLON = re.compile(r";(?:[\s;]|--[^\n']*+)*+\Z")
_TOKEN = re.compile(r"""--.*|/\*(?s:.*?)\*/|'[^']*'|"[^"]*"|\[[^]]*]|[()]|\w+""")


class Statements:
    """Builds statements. A `floor` is the lowest cursor value that is wanted, or None for all."""

    def __init__(self, query: str, nests_with_clauses: bool) -> None:
        # A colon would start a parameter. The line feed ends a comment on the last line.
        text = _LAST_SEMICOLON.sub("", query).replace(":", r"\:") + "\n"
        start = 0 if nests_with_clauses else _start_of_select(text)
        self._with_clause = text[:start]
        self._query = sa.text(text[start:]).columns().subquery("source")
        self.cursor = ""  # it is set once the query's columns are known

    def first_rows(self, count: int) -> Any:
        everything = self._select(sa.literal_column("*"))
        return self._whole(everything.limit(count) if count else everything.where(sa.false()))

    def rows(self, columns: list[str], without_cursor: bool = False) -> Any:
        """Selects all rows, or only those whose cursor is NULL."""
        rows, cursor = self._select(*map(_column, columns)), _column(self.cursor)
        return self._whole(
            rows.where(cursor.is_(None)) if without_cursor else rows.order_by(cursor)
        )

    def ranked_rows(self, floor: Any, columns: list[str], limit: int | None) -> Any:
        """The database ranks the rows: only it knows which texts are equal in its collation."""
        cursor, wanted = _column(self.cursor), list(map(_column, columns))
        rank = sa.func.rank().over(order_by=cursor).label("monitor_rank")
        if limit:  # within, since ranking all rows would sort them all
            first = self._from(floor, *wanted).order_by(cursor).limit(limit).subquery("page")
            ranked = sa.select(rank, *map(_column, columns)).select_from(first)
        else:
            ranked = self._from(floor, rank, *wanted)
        return self._whole(ranked.order_by(cursor))

    def count_and_highest(self, floor: Any) -> Any:
        """Selects the count and the highest cursor. PostgreSQL has no `max` for UUIDs."""
        count = self._from(floor, sa.func.count()).correlate(None).scalar_subquery()
        cursor = _column(self.cursor)
        return self._whole(self._from(floor, count, cursor).order_by(cursor.desc()).limit(1))

    def counts(self, floor: Any) -> Any:
        """Counts all rows, those with a cursor, and those below the floor."""
        cursor, count = _column(self.cursor), sa.func.count
        is_below = sa.false() if floor is None else cursor < _parameter(floor)
        below = sa.case((is_below, sa.literal_column("1")))
        return self._whole(self._select(count(), count(cursor), count(below)))

    def _select(self, *columns: Any) -> Any:
        return sa.select(*columns).select_from(self._query)

    def _from(self, floor: Any, *columns: Any) -> Any:
        cursor = _column(self.cursor)
        is_wanted = cursor.is_not(None) if floor is None else cursor >= _parameter(floor)
        return self._select(*columns).where(is_wanted)

    def _whole(self, select: Any) -> Any:
        return _After(sa.text(self._with_clause), select) if self._with_clause else select


class _After(sa.Executable, sa.ClauseElement):
    """Puts the query's WITH clause first, which is the only place where SQL Server takes it."""

    inherit_cache = False

    def __init__(self, *parts: Any) -> None:
        self.parts = parts


@compiles(_After)
def _compile(statement: _After, compiler: Any, **options: Any) -> str:
    return " ".join(compiler.process(part, **options) for part in statement.parts)


def _start_of_select(query: str) -> int:
    """Gives where the SELECT after a WITH clause begins, or 0 without such a clause."""
    tokens = [token for token in _TOKEN.finditer(query) if not token[0].startswith(("--", "/*"))]
    depth = 0
    for token in tokens if tokens[0][0].lower() == "with" else ():
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth and token[0].lower() == "select":
            return token.start()
    return 0


def _column(name: str) -> Any:
    return sa.column(sa.quoted_name(name, True))


def _parameter(value: Any) -> Any:
    """Binds a value without a type, so that the driver sends it as it gave it."""
    return sa.bindparam(None, value, sa.types.NullType())
