"""Finds the files that a name, a folder or a glob stands for, on disk or in a bucket."""

import os
import re
from collections.abc import Iterable

from monitor.config.urls import is_url
from monitor.errors import MonitorError
from monitor.inputs.partitions import partition_of
from monitor.inputs.patterns import expand, includes
from monitor.inputs.storage.buckets import object_at, objects_under
from monitor.inputs.storage.delta import DeltaLog
from monitor.inputs.storage.stored_file import StoredFile
from monitor.inputs.storage.tables import DELTA, not_read, table_of, tables_among
from monitor.text import printable


def absolute(pattern: str) -> str:
    """Makes a path absolute, without following links."""
    return pattern.rstrip("/") if is_url(pattern) else os.path.abspath(pattern)  # noqa: PTH100


def fixed_part(pattern: str) -> str:
    """The folders above the first wildcard."""
    is_plain_name = not is_url(pattern) and os.path.exists(pattern)  # noqa: PTH110
    return pattern if is_plain_name else re.sub(r"/[^/]*[*?[].*", "", pattern)


def files_of(pattern: str) -> list[StoredFile]:
    """Lists a replay's files. A Delta table gives its present ones; other tables are refused."""
    whole = absolute(pattern)
    top = fixed_part(whole)
    if not is_url(top) and os.path.isfile(top):  # noqa: PTH113
        return [StoredFile(pattern, partition_of(top))]
    if table := table_of(top):
        return _of_tables(dict([table]), whole)
    if is_url(whole):
        listed = objects_in(whole)
        paths, found = [f.path for f in listed], [f for f in listed if includes(whole, f.path)]
    else:
        paths = [*map(absolute, names := expand(pattern, subfolders=True))]
        found = [StoredFile(name, partition_of(absolute(name))) for name in names]
    tables = tables_among(paths)
    within = tuple(f"{folder}/" for folder in tables)
    loose = [file for file in found if not absolute(file.path).startswith(within)]
    reached = {
        folder: name
        for folder, name in tables.items()
        if any(absolute(file.path).startswith(f"{folder}/") for file in found)
    }
    return loose + _of_tables(reached, whole)


def objects_in(pattern: str) -> list[StoredFile]:
    """All below the pattern's fixed part, or else the one object that it names."""
    listed = list(objects_under(top := fixed_part(pattern)))
    is_name = top == pattern and not listed and pattern.count("/") > 2
    return [*filter(None, [object_at(pattern)])] if is_name else listed


def _of_tables(tables: dict[str, str], pattern: str) -> list[StoredFile]:
    files: list[StoredFile] = []
    for folder, table_format in tables.items():
        try:
            if table_format != DELTA:
                raise not_read(table_format)
            files += named_in_table(DeltaLog(folder).files(), folder, pattern)
        except MonitorError as error:
            raise MonitorError(
                f"{printable(folder)}: {error}" if folder != pattern else str(error)
            ) from None
    return files


def named_in_table(files: Iterable[StoredFile], folder: str, pattern: str) -> list[StoredFile]:
    """Gives a table's files, or only those that the pattern names, such as one partition's."""
    return [file for file in files if pattern == folder or includes(pattern, file.path)]
