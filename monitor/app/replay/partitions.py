"""Rows on disk, divided by polars' streaming engine into parts that each fit in memory.

Its general out-of-core sort is not used: only environment variables bound its memory.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from itertools import chain
from math import isqrt
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from monitor.app.replay.read_ahead import read_ahead

_SLICE_ROWS = 25_000  # polars holds several slices at once
_MOST_OPEN = 100  # past 128 parts, polars closes and begins files all the time
_BUFFERED_ROWS = 4000  # of each part, while it is written


def _read(path: Path) -> pl.DataFrame:
    with path.open("rb") as file:
        return pl.read_ipc(file)


class Partitions:
    """Divides frames on disk by their column `part`. Each part keeps the order of its rows."""

    def __init__(
        self,
        folder: Path,
        frames: Iterator[pl.DataFrame],
        parts: int,
        check_cancelled: Callable[[], None],
    ) -> None:
        """Parts are numbered below `parts`. Many go to groups first, which are then divided."""
        self._folder = Path(tempfile.mkdtemp(dir=folder))
        if (first := next(frames, None)) is not None:
            # On one thread. polars would call from many, and each would keep the memory it frees.
            frames = read_ahead(chain([first], frames))
            slices = (s for rows in frames for s in rows.iter_slices(_SLICE_ROWS))
            source = register_io_source(lambda *_: slices, schema=first.schema)
            if parts <= _MOST_OPEN:
                self._sink(source, "part")
            else:
                self._sink(source.with_columns(group=pl.col("part") // isqrt(parts)), "group")
                for group in [*self._folder.iterdir()]:
                    check_cancelled()
                    self._sink(pl.scan_ipc(sorted(group.iterdir()), glob=False), "part")
                    shutil.rmtree(group)
        self._parts = {int(p.name.removeprefix("part=")): p for p in self._folder.iterdir()}

    def _sink(self, rows: pl.LazyFrame, key: str) -> None:
        folders = pl.PartitionBy(self._folder, key=key, include_key=False)
        rows.sink_ipc(folders, record_batch_size=_BUFFERED_ROWS, mkdir=True)

    def __len__(self) -> int:
        return len(self._parts)

    def get(self, part: int) -> pl.DataFrame | None:
        if part not in self._parts:
            return None
        files = sorted(self._parts[part].iterdir())
        return pl.concat([_read(file) for file in files], rechunk=True)

    def drain(self) -> Iterator[pl.DataFrame]:
        """Each part in the order of their numbers. It is deleted once it is read."""
        for part in sorted(self._parts):
            rows = self.get(part)
            assert rows is not None
            shutil.rmtree(self._parts.pop(part))
            yield rows
