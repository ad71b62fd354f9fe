"""Holds decoded events in temporary files until all are known, then gives them back in time order.

Input that is already in order streams through; other input is sorted on disk.
"""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from math import isqrt
from pathlib import Path
from typing import IO, Any

import numpy as np

from monitor.app.replay import ordering, partners
from monitor.app.replay.halves import HalvesById, IdSet, RowTimes, half_rows, hashes_of
from monitor.app.replay.names import NamesSeen
from monitor.app.replay.rows import SpooledRows
from monitor.app.replay.spill import GroupedSpillFile, SpillFile
from monitor.app.replay.strays import FAR, Strays
from monitor.config.monitoring import Monitoring
from monitor.errors import MonitorError
from monitor.events.batch import ABSENT, Batch, Events
from monitor.stats.arrays import Ints, rows_by_value
from monitor.times import NO_TIME

# So that a sorted part, whose size is only estimated, is one batch.
_ROWS_IN_A_BATCH = ordering.ROWS_IN_MEMORY * 115 // 100
_WORTH_GROUPING = 256  # numbers of a spill file


@contextmanager
def temporary_space(folder: Path | None) -> Iterator[None]:
    """Explains a failure to write temporary files."""
    try:
        yield
    except OSError as error:
        raise no_temporary_space(error, folder) from None


def no_temporary_space(error: Exception, folder: Path | None = None) -> MonitorError:
    if folder:
        return MonitorError(f"cannot write temporary files to {folder}: {error}; make room there")
    problem = f"cannot write to {tempfile.tempdir or 'a temporary folder'}: {error}"
    return MonitorError(f"{problem}; set TMPDIR to a folder with more room")


class Spool:
    def __init__(
        self,
        cleanup: ExitStack,
        monitoring: Monitoring,
        folder: Path | None = None,
        start: int = NO_TIME,
    ) -> None:
        """Rows dated before `start` give no neighbour their time."""
        self._start = start
        self._cleanup, self._monitoring, self._folder = cleanup, monitoring, folder
        self._blocks: SpillFile[SpooledRows] = self._spill_file()
        self._written: SpillFile[ordering.WrittenTimes] = self._spill_file()  # quicker to read
        self._times: SpillFile[ordering.Times] = self._spill_file()  # where they were sorted
        self._halves = HalvesById(self._spill_file(), self._spill_file())
        self._newest, self._in_order = NO_TIME, True
        self._played = 0, 0  # the first and last time given back
        self._first_numbers = [1]  # that of each block's first row, and of the row to come
        self._timed_rows, self._names = 0, NamesSeen(monitoring)
        self.moves_halves = False

    @property
    def rows(self) -> int:
        return self._first_numbers[-1] - 1

    @property
    def timed(self) -> bool:
        return self._timed_rows > 0

    @property
    def span(self) -> int:
        """From the first to the last of the rows that `batches` has given."""
        return self._played[1] - self._played[0]

    @property
    def repeated_ids(self) -> IdSet:
        """Once all rows are added: those whose entries the join may need again."""
        return self._matched[1]

    def add(self, batch: Batch) -> None:
        if not batch.events:
            return
        for events in batch.events:
            self._names.add(events)
        rows = SpooledRows.joined([*map(SpooledRows.of, batch.events)])
        if len(batch.events) > 1:
            rows = rows[np.argsort(np.concatenate([e.line for e in batch.events]), kind="stable")]
        self._add(rows)

    def _add(self, rows: SpooledRows) -> None:
        self._in_order &= bool((np.diff(rows.time, prepend=self._newest) >= 0).all())
        self._newest = int(rows.time[-1])
        block = len(self._first_numbers) - 1
        self._first_numbers.append(self._first_numbers[-1] + len(rows))
        self._timed_rows += int((rows.time != NO_TIME).sum())
        self._blocks.put(block, rows)
        self._written.put(block, ordering.WrittenTimes(rows.time, rows.predicted == ABSENT))
        self._halves.add(block, rows)

    def times(self) -> Iterator[Ints]:
        return (self._written.get(block).time for block in self._written.numbers())

    def without_stray_times(self, strays: Strays) -> "Spool":
        """A stray half loses its time. Any other stray row gets one before every time window."""
        spool = Spool(self._cleanup, self._monitoring, self._folder, strays.first)
        for rows in map(self._blocks.get, self._blocks.numbers()):
            instead = np.minimum(rows.time, strays.first - FAR)
            instead[half_rows(rows)] = NO_TIME
            spool._add(replace(rows, time=np.where(strays.among(rows.time), instead, rows.time)))
        return spool

    def allow_moving_halves(self) -> None:
        """If they are moved, all rows of an id are in one batch, unless it is in `repeated_ids`.

        Not where times give the order, nor where the order decides which names get a place.
        """
        self.moves_halves = not (self.timed or self._names.exceed_a_cap)

    def batches(self, label_time: int | None = None) -> Iterator[Batch]:
        """Without any timestamp, a row's time is its number.

        `label_time` is for labels that have no time, and whose prediction is not among the rows.
        """
        done, moves = 0, self.moves_halves and bool(self._matched[0].numbers())
        for part, order in self._moved_parts() if moves else self._parts(label_time):
            models = part.model.distinct().codes
            for rows in np.array_split(order, 1 if moves else -(-len(order) // _ROWS_IN_A_BATCH)):
                by_model = sorted(rows_by_value(models[rows]), key=lambda model: model[1][0])
                events = [self._events_of(part[rows[own]], done + 1 + own) for _, own in by_model]
                first, last = int(events[0].time[0]), max(int(each.time[-1]) for each in events)
                self._played, done = (self._played[0] if done else first, last), done + len(rows)
                yield Batch(events)

    def halves_by_id(self) -> Iterator[SpooledRows]:
        """After `batches`: the rows that went to the join, with all of an id's in one part."""
        parts = self.rows // ordering.ROWS_IN_MEMORY + 1
        by_id: SpillFile[SpooledRows] = self._spill_file(parts)
        for block in self._blocks.numbers():
            rows = replace(self._as_read(block), values=[], segments=[])
            if block in self._times:
                rows = replace(rows, time=self._times.get(block).time)
            halves = rows[half_rows(rows)]
            by_id.partition(hashes_of(halves.ids) % parts, halves)
        return map(by_id.get, by_id.numbers())

    @cached_property
    def _matched(self) -> tuple[SpillFile[RowTimes], IdSet]:
        placed: SpillFile[RowTimes] = self._spill_file(len(self._first_numbers))
        by_number = partial(partners.beside_partner, np.array(self._first_numbers))
        place = by_number if self.moves_halves else partners.at_partners_time
        return placed, self._halves.match(placed, place)

    def _spill_file(self, numbers: int = 0) -> SpillFile[Any]:
        """For rows that are partitioned under about so many numbers."""

        def new_file() -> IO[bytes]:
            return self._cleanup.enter_context(tempfile.TemporaryFile(dir=self._folder))

        if numbers <= _WORTH_GROUPING:
            return SpillFile(new_file())
        return GroupedSpillFile(new_file(), new_file(), isqrt(numbers))

    def _parts(self, label_time: int | None) -> Iterator[tuple[SpooledRows, Ints]]:
        blocks = self._blocks
        if not self.timed or (self._in_order and self._timed_rows == self.rows):
            return ((rows, np.arange(len(rows))) for rows in map(self._as_read, blocks.numbers()))
        from_partners = self._matched[0] if self._timed_rows < self.rows else self._spill_file()
        self._times = self._spill_file()
        for filled in ordering.filled_times(self._written, from_partners, label_time, self._start):
            self._times.put(*filled)
        return ordering.in_time_order(blocks, self._times, self._spill_file, may_split_ties=True)

    def _moved_parts(self) -> Iterator[tuple[SpooledRows, Ints]]:
        self._times = self._spill_file()
        for numbers in ordering.row_numbers(self._first_numbers, self._matched[0]):
            self._times.put(*numbers)
        return ordering.in_time_order(
            self._blocks, self._times, self._spill_file, may_split_ties=False
        )

    def _as_read(self, block: int) -> SpooledRows:
        rows, numbers = self._blocks.get(block), self._first_numbers[block : block + 2]
        return rows if self.timed else replace(rows, time=np.arange(*numbers))

    def _events_of(self, rows: SpooledRows, lines: Ints) -> Events:
        settings = self._monitoring.settings_of(rows.model.at(0) or self._monitoring.unnamed_model)
        return rows.to_events(settings, lines)
