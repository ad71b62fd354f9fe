"""Keeps all runs. Rows are taken out to be changed, and put back as a new run.

The database lists the runs with their taken rows, and holds the small ones. So they are committed
with everything else, and a file that is not listed is left over from an unfinished transaction.
"""

import io
import math
import mmap
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import msgspec
import numpy as np

from monitor.events.columns.blobs import Blobs
from monitor.events.crc import add_crc, verify_crc
from monitor.events.records import Array
from monitor.join.runs import layout
from monitor.join.runs.encoding import Column, Rows
from monitor.join.runs.files import RunFiles, mapped
from monitor.join.runs.keys import KeySet, keys_of
from monitor.join.runs.merging import Merge, due_to_merge
from monitor.join.runs.run import DEADLINE, ID, Run, order_of, write_run
from monitor.stats.arrays import Bools, Ints

FOLDER_NAME = "join"
SCHEMA = (
    "CREATE TABLE runs (id INTEGER PRIMARY KEY, crc INTEGER NOT NULL, data BLOB NOT NULL)",
    "CREATE TABLE taken (id INTEGER PRIMARY KEY, data BLOB NOT NULL, crc INTEGER NOT NULL)",
)

_MOST_ROWS_IN_THE_DATABASE = 4096  # of one run
_ROWS_AT_A_TIME, _ROWS_FOR_A_READER = 100_000, 25_000
_FEW_FOUND = 100  # one in so many ids
_SPARSE = 0.75  # in a full store, a run with no more of its rows live is written again
_MANY_IDS, _MANY_ROWS = 10_000, 3_000_000  # from both on, runs are searched on two threads

# With 1 million pending, a join that waits for its merges takes about 15% longer.
_MERGING = ThreadPoolExecutor(1, "merging")
# With 10 million pending, searching is half of the join's work: 3.2 s of 6.4 s for 800,000 pairs.
_SEARCHING = ThreadPoolExecutor(2, "searching")
_decode = msgspec.msgpack.Decoder(tuple[layout.RunLayout, bytes | None]).decode


class RunStore:
    """Keeps the join's entries in runs, and commits their list with the rest of the state."""

    def __init__(self, db: sqlite3.Connection, directory: Path | None) -> None:
        self._db, self._files = db, RunFiles(directory and directory / FOLDER_NAME)
        numbers = db.execute("SELECT id FROM runs").fetchall()
        self._runs = {number: stored_run(db, directory, number) for (number,) in numbers}
        self._merging: tuple[Merge, Future[Run]] | None = None
        self._committed, self._last_number = dict(self._runs), max(self._runs, default=0)

    def take(self, ids: Blobs) -> list[Rows]:
        """Removes and returns the rows of these ids, and of the few others that share a key."""
        if not self._runs:
            return []
        runs, take = list(self._runs.values()), partial(_take, KeySet(ids))
        is_long = len(ids) >= _MANY_IDS and sum(run.record.rows for run in runs) >= _MANY_ROWS
        taken = list(filter(None, _SEARCHING.map(take, runs) if is_long else map(take, runs)))
        for _, rest in taken:
            self._keep(rest)
        return [rows for rows, _ in taken]

    def take_due(self, now: int, limit: int | None) -> list[Rows]:
        """Removes and returns the rows with a deadline before now: all, or `limit` of them."""
        parts = []
        for run in sorted(self._runs.values(), key=lambda run: run.earliest):
            if run.earliest >= now or limit == 0:
                break
            rows, rest = run.due(now, limit)
            parts += [_read(run, rows)] if len(rows) else []
            limit = None if limit is None else limit - len(rows)
            self._keep(rest)
        return parts

    @property
    def size(self) -> int:
        """The bytes on disk, with the taken rows that no merge has left out yet."""
        return sum(run.record.size for run in self._runs.values())

    def take_excess(self, most_bytes: int, limit: int) -> list[Rows]:
        """Removes and returns some rows if the runs are larger than this; `limit` at most.

        Space of taken rows is given back first. Then finished rows go, and last those that wait,
        each from the run with the earliest deadline.
        """
        while self.size > most_bytes:
            if self._merging:
                self._finish_merge()
                continue
            runs = self._runs.values()
            sparsest = min(runs, key=lambda run: run.live / run.record.rows)
            if sparsest.live <= _SPARSE * sparsest.record.rows:
                self._keep(self._merged(self._new_number(), Merge([sparsest])))
                self._drop(sparsest)
                continue
            run = min(runs, key=lambda run: (not run.may_have_finished, run.first_deadline))
            rows = run.finished_rows() if run.may_have_finished else run.live_rows()
            if not len(rows):
                self._keep(replace(run, may_have_finished=False))
                continue
            rows = rows[: min(limit, math.ceil((1 - _SPARSE) * run.record.rows))]
            excess = _read(run, rows)
            self._keep(run.without(rows))
            return [excess]
        return []

    def may_come_again(self, ids: Blobs, counted: Ints) -> Bools:
        return np.ones(len(counted), bool)

    def put(self, rows: Rows) -> None:
        if len(rows[ID]):
            order = order_of(rows[DEADLINE])
            columns = ((name, rows[name][order]) for name in rows)
            self._keep(self._write(self._new_number(), keys_of(rows[ID])[order], columns))
        self._merge_what_is_due()

    def rewrite(self, change: Callable[[Rows], Rows]) -> None:
        """Passes every row through `change`, which may leave some out."""
        self._finish_merge()
        runs = list(self._runs.values())
        for run in runs:  # all first, or a `put` could merge one that is yet to be changed
            self._drop(run)
        for rows in _live_rows(runs):
            self.put(change(rows))

    def all_rows(self) -> Iterator[Rows]:
        return _live_rows(self._runs.values())

    def frozen(self) -> Callable[[], Iterator[Rows]]:
        """Gives all rows as they are now, as often as it is called and on any thread."""
        return partial(_live_rows, list(self._runs.values()))

    @contextmanager
    def written(self) -> Iterator[None]:
        """Writes to the open transaction. What it wrote counts only if the block succeeds."""
        if self._merging and self._merging[1].done():
            self._finish_merge()
        gone, new_files = self._committed.keys() - self._runs.keys(), []
        for table in ("runs", "taken") if gone else ():
            self._db.executemany(f"DELETE FROM {table} WHERE id = ?", zip(gone))
        for number, run in self._runs.items():
            if (before := self._committed.get(number)) is None:
                is_file = isinstance(run.content, mmap.mmap)
                data = msgspec.msgpack.encode((run.record, None if is_file else run.content))
                self._db.execute("INSERT INTO runs VALUES (?, ?, ?)", (number, *add_crc(data)))
                new_files += [number] * is_file
            if run.live < (before.live if before else run.record.rows):
                # SQLite writes only the pages that an update of the same size changes.
                self._db.execute(
                    "INSERT INTO taken (id, crc, data) VALUES (?, ?, ?) ON CONFLICT DO UPDATE"
                    " SET crc = excluded.crc, data = excluded.data",
                    (number, *add_crc(run.taken.tobytes())),
                )
        self._files.sync(new_files)
        yield
        self._committed = dict(self._runs)
        self._files.remove(gone)

    def roll_back(self) -> None:
        self.abandon_merge()
        self._runs = dict(self._committed)
        self.remove_unlisted_files()

    def abandon_merge(self) -> None:
        """Waits until a merge has stopped writing, and removes what it wrote."""
        if self._merging:
            (_, written), self._merging = self._merging, None
            if not written.exception():
                self._files.remove([written.result().number])

    def remove_unlisted_files(self) -> None:
        self._files.remove(self._files.numbers() - self._committed.keys() - self._runs.keys())

    def _keep(self, run: Run) -> None:
        self._runs[run.number] = run
        if not run.live:
            self._drop(run)

    def _drop(self, run: Run) -> None:
        del self._runs[run.number]
        self._files.remove({run.number} - self._committed.keys())

    def _new_number(self) -> int:
        self._last_number += 1
        return self._last_number

    def _write(self, number: int, keys: Array, columns: Iterable[tuple[str, Column]]) -> Run:
        if len(keys) <= _MOST_ROWS_IN_THE_DATABASE:
            record = write_run(buffer := io.BytesIO(), keys, columns)
            return Run.of(number, record, buffer.getvalue())
        with self._files.created(number) as file:
            return Run.of(number, write_run(file, keys, columns), mapped(file))

    def _merge_what_is_due(self) -> None:
        """A large merge goes on beside the store's use, until the next one is due."""
        while True:
            busy = self._merging[0].numbers if self._merging else ()
            if not (runs := due_to_merge(r for r in self._runs.values() if r.number not in busy)):
                return
            self._finish_merge()
            merge = Merge(runs)
            self._merging = merge, _MERGING.submit(self._merged, self._new_number(), merge)
            if merge.is_quick:
                self._finish_merge()

    def _merged(self, number: int, merge: Merge) -> Run:
        return self._write(number, merge.keys(), merge.columns())

    def _finish_merge(self) -> None:
        if self._merging:
            (merge, written), self._merging = self._merging, None
            self._keep(written.result().without(merge.taken_since(self._runs)))
            for number in merge.numbers & self._runs.keys():
                self._drop(self._runs[number])


def stored_run(db: sqlite3.Connection, directory: Path | None, number: int) -> Run:
    query = "SELECT runs.crc, runs.data, taken.crc, taken.data FROM runs LEFT JOIN taken USING (id)"
    stored = db.execute(f"{query} WHERE id = ?", (number,)).fetchone()
    record, content = _decode(verify_crc(*stored[:2]))
    files = RunFiles(directory and directory / FOLDER_NAME)
    taken = b"" if stored[3] is None else verify_crc(*stored[2:])
    return Run.of(number, record, files.open(number, record) if content is None else content, taken)


def in_files(db: sqlite3.Connection) -> list[int]:
    """The numbers of the stored runs that are files."""
    rows = db.execute("SELECT id, crc, data FROM runs")
    return [number for number, *record in rows if _decode(verify_crc(*record))[1] is None]


def _live_rows(runs: Iterable[Run]) -> Iterator[Rows]:
    for run in runs:
        live = run.live_rows()
        for start in range(0, len(live), _ROWS_FOR_A_READER):
            yield _read(run, live[start : start + _ROWS_FOR_A_READER])


def _take(keys: KeySet, run: Run) -> tuple[Rows, Run] | None:
    rows = run.rows_with(keys)
    # Among new ids, a few share a key by chance. Taking them would cost a third of the join's time.
    if 0 < len(rows) < len(keys.keys) // _FEW_FOUND:
        rows = rows.compress(keys.holds(cast(Blobs, run.read(ID, rows))))
    return (_read(run, rows), run.without(rows)) if len(rows) else None


def _read(run: Run, rows: Ints) -> Rows:
    return {name: run.read(name, rows) for name in run.record.columns}
