"""Reads all of a query's rows at once, for `report`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from monitor.config.schema import Sql
from monitor.config.sql import name_of
from monitor.events.batch import Batch
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.preview import PREVIEW_ROWS, Preview, preview_of
from monitor.inputs.sources.sql.database import Database
from monitor.inputs.sources.sql.pages import PageReader


def read_query(
    sql: Sql, mapping: FieldMapping, on_end: Callable[[Callable[[], Preview]], None]
) -> Iterator[Batch]:
    """`on_end` is given a function that previews the rows, and is valid until it returns."""
    reader, line = PageReader(name_of(sql, mapping.source.model), mapping), 1
    with closing(Database(sql, threading.Event())) as database:
        for page in database.all_pages(reader.used_among(database.columns, database.cursor)):
            yield reader.read(page, np.arange(line, line := line + len(page))).batch
        names = dict.fromkeys(database.columns)
        on_end(lambda: preview_of([names, *database.first_rows(PREVIEW_ROWS)]))
