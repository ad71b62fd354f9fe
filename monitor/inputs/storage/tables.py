"""Recognises the folders of table formats, whose files must not be read as they lie."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from monitor.config.urls import is_url
from monitor.errors import MonitorError
from monitor.inputs.partitions import table_folder
from monitor.inputs.storage.buckets import PAGE, Gone, objects_under

DELTA = "Delta"
MARKS = {  # a folder in the table's own, and how a name in that ends
    DELTA: ("_delta_log", ""),
    "Iceberg": ("metadata", ".metadata.json"),
    "Hudi": (".hoodie", ""),
    "Paimon": ("snapshot", "LATEST"),
    "Lance": ("_versions", ".manifest"),
}

_MARKED = re.compile(
    "(.*?)/(?:{})$".format(
        "|".join(f"{re.escape(folder)}/[^/]*{re.escape(end)}" for folder, end in MARKS.values())
    )
)


def format_of(folder: str) -> str | None:
    return next(
        (name for name, mark in MARKS.items() if _has(f"{folder}/{mark[0]}", mark[1])), None
    )


def _has(folder: str, ending: str) -> bool:
    """An empty `_delta_log` is a table whose first version is being written."""
    with suppress(OSError, Gone):
        if is_url(folder):
            return any(file.path.endswith(ending) for file in islice(objects_under(folder), PAGE))
        with os.scandir(folder) as entries:
            return not ending or any(entry.name.endswith(ending) for entry in entries)
    return False


def table_of(folder: str) -> tuple[str, str] | None:
    """The folder and the format of the table whose data files would lie in this folder."""
    top = table_folder(folder)
    # Iceberg and Lance keep them in `data`, Paimon in buckets, and Delta at times in two letters.
    above = table_folder(re.sub(r"/(data|metadata|bucket-\d+|[^/]{2})$", "", top))
    candidates = [name for name in dict.fromkeys([top, above]) if not name.endswith(":/")]
    return next(((name, found) for name in candidates if (found := format_of(name))), None)


def tables_among(paths: Iterable[str]) -> dict[str, str]:
    """The format of each table that holds some of these files, by its folder.

    A bucket's listing must include the hidden objects.
    """
    tables: dict[str, str] = {}
    folders = {
        (marked[1] if (marked := _MARKED.match(path)) else None)
        if is_url(path)
        else table_folder(path.rpartition("/")[0])
        for path in paths
    }
    for folder in sorted(filter(None, folders)):
        tables.update(filter(None, [table_of(folder)]))
    return tables


def not_read(table_format: str) -> MonitorError:
    return MonitorError(
        f"this is a table of {table_format}, a format that is not read, and its files may hold "
        "replaced rows; export it as Parquet, or query it with an `sql` source"
    )
