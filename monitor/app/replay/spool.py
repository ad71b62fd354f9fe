"""Holds decoded events in temporary files until all are known, then gives them back in time order.

Input that is already in order streams through. Other input is divided into ranges of time, and
each range is sorted in memory. Where each file is in order, a range is read from its few blocks.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import starmap
from pathlib import Path

import numpy as np
import polars as pl

from monitor.app.replay import partners
from monitor.app.replay.frames import NEEDS_JOIN, FrameCodec, rows_of
from monitor.app.replay.names import NamesSeen
from monitor.app.replay.partitions import Partitions
from monitor.app.replay.strays import Extremes, Strays, find_strays
from monitor.app.replay.unanswered import Unanswered
from monitor.config.monitoring import Monitoring
from monitor.errors import MonitorError
from monitor.events.batch import Batch
from monitor.stats.arrays import Ints, stable_order
from monitor.times import NO_TIME

ROWS_IN_MEMORY = 260_000

_SAMPLES_IN_A_PART = 500
_MOST_BUFFERED_FRAMES = 200
_HASHES_FOR_A_ROW = 20  # that fit in the memory which it takes in a replay
_MOST_READS = 3  # of a block, on average, beyond which dividing the blocks on disk is quicker
_TIME = pl.col("time")
_FOR_TIMES = "time", "predicted"  # the columns that settle the time of a row
_FOR_JOIN = *_FOR_TIMES, "label", "id_hash", "model", "flags"


@contextmanager
def temporary_space(folder: Path | None, *errors: type[Exception]) -> Iterator[None]:
    """Explains a failure to write temporary files, which is an OSError or one of `errors`."""
    errors += (OSError,)
    try:
        yield
    except errors as error:
        problem = f"cannot write temporary files to {folder}: {error}; make room there"
        if not folder:
            problem = f"cannot write to {tempfile.tempdir or 'a temporary folder'}: {error}"
            problem += "; set TMPDIR to a folder with more room"
        raise MonitorError(problem) from None


class Spool:
    """Holds the events of a replay. All are added, `finish` is called, and then they are read."""

    def __init__(
        self,
        monitoring: Monitoring,
        state_dir: Path | None = None,
        check_cancelled: Callable[[], None] = lambda: None,
    ) -> None:
        """`check_cancelled` is called before each block is read, and may raise."""
        self._codec, self._check_cancelled = FrameCodec(monitoring), check_cancelled
        if state_dir:
            self._folder = state_dir.absolute() / "backfill"
            self.close()  # a process that was killed may have left one
            self._folder.mkdir(mode=0o700)
        else:
            self._folder = Path(tempfile.mkdtemp(prefix="monitor-replay-"))
        self._buffered: list[pl.DataFrame] = []
        self._first_rows = [1]  # the number of each block's first row, and of the next block's
        self._columns = pl.DataFrame()  # those of all blocks, without rows
        self._newest, self._in_order, self._timed_rows = NO_TIME, True, 0
        self.names = NamesSeen(monitoring)
        self.rows, self.extremes = 0, Extremes()
        self.strays: Strays | None = None
        self.moves_rows, self._unanswered = False, Unanswered(monitoring.unnamed_model)

    @property
    def timed(self) -> bool:
        return self._timed_rows > 0

    @property
    def start(self) -> int:
        """Where the replay begins, if stray rows lie before that."""
        return self.strays.first if self.strays else NO_TIME

    @property
    def span(self) -> tuple[int, int]:
        """The range of times of the rows that are not strays."""
        return (self.strays.first, self.strays.last + 1) if self.strays else self.extremes.span

    @cached_property
    def repeated_ids(self) -> partners.IdSet:
        """The ids whose entries the join may need again after they are counted."""
        if self._lacks_times:
            return self._matched[1]
        sides = (rows.select(partners.SIDES) for rows in _to_join(self._blocks(*_FOR_JOIN)))
        repeated = partners.IdSet()
        for rows in self._by_id(sides, _HASHES_FOR_A_ROW * ROWS_IN_MEMORY):
            repeated.add(partners.repeated_among(rows))
        return repeated

    def add(self, batch: Batch, locate: Callable[[int], tuple[str, int]]) -> None:
        """`locate` gives the source and line to show for a line of the batch."""
        if not batch.accepted:
            return
        frame = self._codec.frame_of(batch)
        for events in batch.events:
            self.names.add(events)
            self._unanswered.add(events)
            self.extremes.add(events, locate)
        time = frame["time"].to_numpy()
        self._in_order &= bool(time[0] >= self._newest and (time[1:] >= time[:-1]).all())
        self._newest, self.rows = int(time[-1]), self.rows + len(time)
        self._timed_rows += int((time != NO_TIME).sum())
        self._buffered.append(frame)
        is_full = self.rows - self._first_rows[-1] >= ROWS_IN_MEMORY // 4
        if is_full or len(self._buffered) >= _MOST_BUFFERED_FRAMES:
            self._write_block()

    def finish(self, now: int, is_live: bool = False) -> None:
        """If the monitor `is_live` afterwards, rows near the present are never strays."""
        if self._buffered:
            self._write_block()
        self.strays = find_strays(self.extremes, self.times(), now, only_early=is_live)
        if self._unanswered.may_exist and not is_live:
            blocks = _to_join(self._blocks(*_FOR_JOIN, "id"))
            self._unanswered.find(self._by_id(blocks), self._codec.codes["model"])

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def times(self) -> Iterator[Ints]:
        """The times that the rows came with, a block at a time."""
        return (rows["time"].to_numpy() for rows in self._blocks("time"))

    def allow_moving_rows(self) -> None:
        """Lets the rows of an id be moved into one batch, unless it is in `repeated_ids`.

        They stay where times give the order, or where the order decides which names get a place.
        """
        self.moves_rows = not (self.timed or self.names.exceed_a_cap)

    def batches(self, arrival: int | None = None) -> Iterator[Batch]:
        """All events in the order of time. Without any timestamp, a row's time is its number.

        `arrival` is for rows that have no time, and get none from another row of their id.
        """
        if not self.rows:
            return
        done, are_moved = 0, self.moves_rows and bool(self._matched[0])
        is_sorted = not self.timed or (self._in_order and not self._lacks_times)
        if is_sorted and not are_moved:
            parts = self._with_times(arrival)
        else:
            parts = self._parts_by_time(arrival, may_split_ties=not are_moved)
        for part in filter(len, parts):
            # A part's size is only estimated, and one that is a little larger stays one batch.
            batches = 1 if are_moved else -(-len(part) // (ROWS_IN_MEMORY * 115 // 100))
            for rows in np.array_split(stable_order(part["time"].to_numpy()), batches):
                yield self._codec.batch_of(part, rows, done + 1)
                done += len(rows)

    def joined_rows_by_id(self) -> Iterator[pl.DataFrame]:
        """The rows that go to the join, with their times, and with all of an id's in one part."""
        blocks = _to_join(self._with_times(None))
        for rows in self._by_id(rows.drop(r"^(value|segment) .*$") for rows in blocks):
            texts = {c: self._codec.names(rows, c).to_series() for c in ("model", "label_text")}
            yield rows.select("row", "id", "time", "label", "predicted", "flags", **texts)

    def batches_by_id(self) -> Iterator[Batch]:
        """Gives the rows of `joined_rows_by_id` as events, in the order of time within a batch."""
        for rows in self._by_id(_to_join(self._with_times(None))):
            if len(rows):
                yield self._codec.batch_of(rows, stable_order(rows["time"].to_numpy()), 1)

    @property
    def _lacks_times(self) -> bool:
        return self._timed_rows < self.rows or self.strays is not None

    def _write_block(self) -> None:
        rows = pl.concat([self._columns, *self._buffered], how="diagonal", rechunk=True)
        with (self._folder / str(len(self._first_rows) - 1)).open("wb") as file:
            rows.write_ipc_stream(file)  # it is read back in half the time of a file
        self._columns, self._buffered = pl.DataFrame(schema=rows.schema), []
        self._first_rows.append(self.rows + 1)

    def _blocks(self, *columns: str) -> Iterator[pl.DataFrame]:
        return (self._block(block, *columns) for block in range(len(self._first_rows) - 1))

    def _block(self, block: int, *columns: str) -> pl.DataFrame:
        """Reads these columns of a block, or all, and numbers each `row`. Strays get new times."""
        self._check_cancelled()
        needed = {*columns, *(_FOR_JOIN if self.strays else ())}
        with (self._folder / str(block)).open("rb") as file:
            rows = pl.read_ipc_stream(file, columns=sorted(needed) if columns else None)
        if not columns:
            rows = pl.concat([self._columns, rows], how="diagonal")
        rows = rows.hstack([pl.Series("row", np.arange(*self._first_rows[block : block + 2]))])
        rows = self._unanswered.marked(rows)
        return rows.with_columns(time=self.strays.new_time) if self.strays else rows

    def _by_id(self, frames: Iterator[pl.DataFrame], size: int = 0) -> Iterator[pl.DataFrame]:
        """Divides rows into parts of about `size` or ROWS_IN_MEMORY, with an id's rows in one."""
        if (parts := self.rows // (size or ROWS_IN_MEMORY) + 1) == 1:
            filled = [*filter(len, frames)]
            return iter([pl.concat(filled)] if filled else [])
        part = pl.col("id").hash() % parts
        return self._partition((rows.with_columns(part=part) for rows in frames), parts).drain()

    def _partition(self, frames: Iterator[pl.DataFrame], parts: int) -> Partitions:
        return Partitions(self._folder, frames, parts, self._check_cancelled)

    @cached_property
    def _matched(self) -> tuple[Partitions, partners.IdSet]:
        """The times that rows take from others of their id, by block; and the ids that repeat."""
        place = partners.beside_partner if self.moves_rows else partners.at_partners_time
        repeated, first_rows = partners.IdSet(), np.array(self._first_rows)

        def new_times(rows: pl.DataFrame) -> pl.DataFrame:
            self._check_cancelled()
            time, repeated_ids = place(rows)
            repeated.add(repeated_ids)
            moved = rows.select("row", time=time).filter(time != rows["time"].to_numpy())
            block = np.searchsorted(first_rows, moved["row"].to_numpy(), "right") - 1
            return moved.with_columns(part=block)

        keys = (rows.select(partners.KEYS) for rows in _to_join(self._blocks(*_FOR_JOIN)))
        return self._partition(map(new_times, self._by_id(keys)), len(first_rows)), repeated

    def _with_times(self, arrival: int | None, *columns: str) -> Iterator[pl.DataFrame]:
        """Each block with a time for every row: its partner's or, failing that, its neighbour's."""
        if not self._lacks_times or not (self.timed or self.moves_rows):
            blocks = self._blocks(*columns)
            return blocks if self.timed else (rows.with_columns(time="row") for rows in blocks)
        placed = self._matched[0]

        def with_known_times(*columns: str) -> Iterator[pl.DataFrame]:
            for block, rows in enumerate(self._blocks(*columns)):
                time = rows["time" if self.timed else "row"].to_numpy(writable=True)
                if (new := placed.get(block)) is not None:
                    time[new["row"].to_numpy() - self._first_rows[block]] = new["time"].to_numpy()
                if arrival is not None:
                    time[time == NO_TIME] = arrival
                yield rows.with_columns(time=time)

        def filled(last: int) -> Iterator[pl.DataFrame]:
            for rows in with_known_times(*columns):
                lends = (self.start <= _TIME) & (_TIME != NO_TIME)
                lent = pl.when(lends).then(_TIME).forward_fill().fill_null(last)
                rows = rows.with_columns(time=pl.when(_TIME == NO_TIME).then(lent).otherwise(_TIME))
                last = max(rows["time"][-1], self.start)
                yield rows

        if self.strays:
            return filled(self.start)
        known = (rows.filter(_TIME != NO_TIME) for rows in with_known_times(*_FOR_TIMES))
        return filled(next(rows["time"][0] for rows in known if len(rows)))

    def _parts_by_time(self, arrival: int | None, may_split_ties: bool) -> Iterator[pl.DataFrame]:
        """Divides the rows into ranges of time. Within one, they keep the order of reading."""
        bound_times, bound_blocks, extremes = _bounds(self._with_times(arrival, *_FOR_TIMES))

        def parts_of(block: int, times: Ints) -> Ints:
            # Of the rows at a bound's time, those of later blocks are past it.
            bounds = bound_times + (may_split_ties & (block <= bound_blocks))
            return np.searchsorted(bounds, times, "right")

        def with_parts(block: int, rows: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
            return rows.drop("row"), parts_of(block, rows["time"].to_numpy())

        firsts, lasts = np.array([parts_of(*block) for block in enumerate(extremes)]).T
        read = lru_cache(2 * _MOST_READS)(lambda block: with_parts(block, self._block(block)))

        def gathered(part: int) -> pl.DataFrame:
            blocks = np.flatnonzero((firsts <= part) & (part <= lasts)).tolist()
            frames = (rows_of(f, np.flatnonzero(parts == part)) for f, parts in map(read, blocks))
            return pl.concat([self._columns, *frames])

        if not self._lacks_times and (lasts - firsts + 1).mean() <= _MOST_READS:
            return map(gathered, range(len(bound_times) + 1))
        found = starmap(with_parts, enumerate(self._with_times(arrival)))
        blocks = (rows.with_columns(part=parts) for rows, parts in found)
        return self._partition(blocks, len(bound_times) + 1).drain()


def _to_join(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    return (rows.filter(NEEDS_JOIN) for rows in blocks)


def _bounds(blocks: Iterator[pl.DataFrame]) -> tuple[Ints, Ints, list[Ints]]:
    """Pairs of a time and a block that cut the rows into parts of about equal size.

    It also gives the first and the last time of each block.
    """
    step, choose = max(ROWS_IN_MEMORY // _SAMPLES_IN_A_PART, 1), np.random.default_rng(0).choice
    samples, extremes = [], []
    for times in (rows["time"].to_numpy() for rows in blocks):
        samples.append(choose(times, -(-len(times) // step), replace=False))
        extremes.append(np.array([times.min(), times.max()]))
    time, block = np.concatenate(samples), np.arange(len(samples)).repeat([*map(len, samples)])
    every = ROWS_IN_MEMORY // step
    bounds = np.argsort(time, kind="stable")[every::every]
    return time[bounds], block[bounds], extremes
