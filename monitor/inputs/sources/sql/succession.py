"""Carries a position over to a source whose address, query or fields have changed."""

import logging
from dataclasses import replace

import numpy as np

from monitor.inputs.sources.sql.database import Database
from monitor.inputs.sources.sql.look_back import Multiset
from monitor.inputs.sources.sql.position import KEY_PREFIX, Position
from monitor.text import counted, listed

log = logging.getLogger(__name__)


def with_columns(name: str, old: Position, database: Database, columns: list[str]) -> Position:
    """The source's own position, now that other columns are in use."""
    if not (lost := [each for each in old.columns if each not in database.columns]):
        return _found_again(old, database, columns)[0]
    log.warning(
        "%s no longer gives the column %s, so up to %s of its look-back will count again",
        name,
        listed(lost),
        counted(len(old.digests), "row"),
    )
    return replace(old, columns=columns, digests=old.digests[:0])


def inherited(
    name: str, unclaimed: dict[str, Position], database: Database, columns: list[str]
) -> tuple[str, Position] | None:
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


def _is_comparable(old: Position, database: Database) -> bool:
    if old.columns[0] != database.cursor or not set(old.columns) <= set(database.columns):
        return False
    return old.floor is None or type(old.floor) is type(database.count_and_highest(None)[1])


def _found_again(old: Position, database: Database, columns: list[str]) -> tuple[Position, int]:
    """With new digests of the remembered rows; and how many rows there are from its floor."""
    remembered, found, rows = Multiset(old.digests), [old.digests[:0]], 0
    for page in database.pages_from(old.floor, list(dict.fromkeys(columns + old.columns))):
        found.append(page.digests(columns)[remembered.match(page.digests(old.columns)) >= 0])
        rows += len(page)
    return replace(old, columns=columns, digests=np.concatenate(found)), rows
