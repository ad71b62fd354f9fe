"""Carries a position over to a source whose address, query or fields have changed."""

import logging

import numpy as np
from msgspec.structs import replace

from monitor.inputs.sources.sql.database import Database
from monitor.inputs.sources.sql.look_back import Multiset
from monitor.inputs.sources.sql.position import KEY_PREFIX, SqlPosition
from monitor.text import counted, listed

log = logging.getLogger(__name__)


def with_columns(
    name: str, old: SqlPosition, database: Database, columns: list[str]
) -> SqlPosition:
    """The source's own position, now that other columns are in use."""
    if not (lost := [column for column in old.columns if column not in database.columns]):
        return _found_again(old, database, columns)[0]
    log.warning(
        "%s no longer gives the column %s, so up to %s of its look-back will count again",
        name,
        listed(lost),
        counted(len(old.digests), "row"),
    )
    return replace(old, columns=columns, raw_digests=b"")


def inherited(
    name: str, unclaimed: dict[str, SqlPosition], database: Database, columns: list[str]
) -> tuple[str, SqlPosition] | None:
    """The position of a source that is no longer configured, if most of its rows are found."""
    for key, old in unclaimed.items():
        if _is_comparable(old, database):
            new, rows = _found_again(old, database, columns)
            if len(new.digests) > min(len(old.digests), rows) / 2:
                earlier = key.removeprefix(KEY_PREFIX)
                log.info("%s gives the rows that %s did, and goes on from there", name, earlier)
                return key, new
    if unclaimed:
        log.warning("%s gives other rows than any earlier query, so all of them count", name)
    return None


def _is_comparable(old: SqlPosition, database: Database) -> bool:
    if old.columns[0] != database.cursor or not set(old.columns) <= set(database.columns):
        return False
    return old.floor is None or type(old.floor) is type(database.count_and_highest(None)[1])


def _found_again(
    old: SqlPosition, database: Database, columns: list[str]
) -> tuple[SqlPosition, int]:
    """Gives the position with digests of these columns, and the number of rows from its floor."""
    remembered, found, rows = Multiset(old.digests), [old.digests[:0]], 0
    for page in database.pages_from(old.floor, list(dict.fromkeys(columns + old.columns))):
        found.append(page.digests(columns)[remembered.match(page.digests(old.columns)) >= 0])
        rows += len(page)
    return SqlPosition.of(old.model, columns, old.floor, old.below, np.concatenate(found)), rows
