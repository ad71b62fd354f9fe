"""Asks a Delta table's log for its present files, through deltalake."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote

import polars as pl

from monitor.config.urls import is_url
from monitor.errors import MonitorError
from monitor.inputs.formats.columnar import LINE
from monitor.inputs.storage.buckets import client_settings, explanation
from monitor.inputs.storage.stored_file import StoredFile
from monitor.text import printable

_REARRANGING = ("OPTIMIZE", "VACUUM START", "VACUUM END")


class DeltaLog:
    """The log of one Delta table, as of the version that was last asked for."""

    def __init__(self, folder: str) -> None:
        if not find_spec("deltalake"):
            raise MonitorError("this is a Delta table; install the monitor with its `delta` extra")
        import deltalake

        self._folder, options = folder, client_settings(folder) if is_url(folder) else {}
        options |= {"max_retries": "4", "retry_timeout": "15s"} if is_url(folder) else {}
        with self._explained():
            self._table = deltalake.DeltaTable(folder, storage_options=options)

    def update(self) -> int:
        """Moves to the latest version, and gives its number."""
        with self._explained():
            self._table.update_incremental()
            return self._table.version()

    def only_rearranged_since(self, version: int) -> bool:
        """Whether the later versions hold the same rows in other files."""
        count = self._table.version() - version
        with self._explained():
            operations = [commit.get("operation") for commit in self._table.history(max(count, 1))]
        return len(operations) == count and all(name in _REARRANGING for name in operations)

    def files(self) -> list[StoredFile]:
        with self._explained():
            added = pl.DataFrame(self._table.get_add_actions())
            has_vectors = "deletionVectors" in (self._table.protocol().reader_features or ())
            vectors = pl.DataFrame(self._table.deletion_vectors()) if has_vectors else None
            names = {
                physical: field.name
                for field in self._table.schema().fields
                if (physical := field.metadata.get("delta.columnMapping.physicalName"))
            }
        masks = [] if vectors is None else zip(*vectors.get_columns(), strict=True)
        root = self._table.table_uri.rstrip("/") + "/"
        kept = {uri.removeprefix(root): mask for uri, mask in masks}
        found = []
        for file in added.select(pl.col("^(path|modification_time|partition)$")).iter_rows(
            named=True
        ):
            path = unquote(file["path"]).removeprefix("file://").removeprefix("file:")
            path = path if is_url(path) or path.startswith("/") else f"{self._folder}/{path}"
            partition = tuple((k, _text(v)) for k, v in (file.get("partition") or {}).items())
            view = partial(_as_in_the_log, names, kept.pop(file["path"], None))
            found.append(StoredFile(path, partition, file["modification_time"] / 1000, "", view))
        if kept:
            raise MonitorError("this Delta table has a deletion vector for a file outside it")
        return sorted(found, key=lambda file: (file.modified, file.path))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # its classes are many, and share no base
            text = str(error)
            if is_url(self._folder) and ("://" in text or "<Code>" in text):
                raise explanation(error, self._folder) from None
            problem = printable(text.partition("\n")[0])[:300]
            raise MonitorError(f"the log of this Delta table cannot be read: {problem}") from None


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _as_in_the_log(
    names: dict[str, str], kept: pl.Series | None, rows: pl.LazyFrame
) -> pl.LazyFrame:
    """With the columns' present names, and without the rows that a deletion vector marks."""
    if kept is not None:
        rows = rows.filter(~pl.col(LINE).is_in(((~kept).arg_true() + 1).implode()))
    if names:  # a dropped column stays in the file, perhaps under a name that another has now
        stored = rows.collect_schema()
        rows = rows.select(LINE, *(pl.col(old).alias(names[old]) for old in stored if old in names))
    return rows
