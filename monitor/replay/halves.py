"""What a replay can know of an id before it begins, since it has read all rows.

Ids and models are hashed, which is far quicker. Among 64 bits a collision is too rare to matter.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.columns.table import Table
from monitor.events.batch import ABSENT, ANY_MODEL, RETRACTION
from monitor.replay.overlap import made_ahead
from monitor.replay.rows import SpooledRows
from monitor.replay.spill import SpillFile
from monitor.stats.arrays import Bools, Ints, first_equal

UNNAMED = 0  # the number of no model

_PARTS = 32  # a power of two
_SLOTS = 1 << 24  # of a set of ids; those that share one are all taken to be in it


@dataclass(frozen=True)
class Halves(Table):
    block: Ints
    row: Ints
    time: Ints
    id: Ints
    model: Ints  # a number
    is_prediction: Bools
    is_retraction: Bools


@dataclass(frozen=True)
class RowTimes(Table):
    row: Ints
    time: Ints


# From halves and each one's first row of its id: their times, and by that row whether it repeats.
Place = Callable[[Halves, Ints], tuple[Ints, Bools]]


def half_rows(rows: SpooledRows) -> Ints:
    is_half = (rows.label == ABSENT) | (rows.predicted == ABSENT)
    return np.flatnonzero(is_half & rows.ids.is_not_null().to_numpy() if is_half.any() else is_half)


def hashes_of(ids: pl.Series) -> Ints:
    return ids.hash().to_numpy().view(np.int64)


class HalvesById:
    def __init__(self, file: SpillFile[Halves]) -> None:
        self._file, self._models = file, {ANY_MODEL: UNNAMED}

    def add(self, block: int, rows: SpooledRows) -> None:
        if not len(own := half_rows(rows)):
            return
        numbers = [self._models.setdefault(name, len(self._models)) for name in rows.model.names]
        halves = Halves(
            *(np.full(len(own), block, np.int32), own.astype(np.int32), rows.time[own]),
            hashes_of(rows.ids)[own],
            np.array(numbers, np.int32).take(rows.model.codes[own]),
            rows.label[own] == ABSENT,
            rows.label_text[own].map(lambda text: text == RETRACTION) > 0,
        )
        self._file.partition((halves.id & _PARTS - 1).astype(np.int8), halves)

    def match(self, placed: SpillFile[RowTimes], place: Place) -> "IdSet":
        """Gives the ids that the join must remember. New times go to `placed` under their block."""
        repeated = IdSet()

        def numbered_part(number: int) -> tuple[Halves, Ints]:
            part = self._file.get(number)
            return part, first_equal(part.id)

        for part, ids in made_ahead(map(numbered_part, self._file.numbers())):
            time, is_repeated = place(part, ids)
            repeated.add(part.id.take(np.flatnonzero(is_repeated)))
            rows = np.flatnonzero(time != part.time)
            placed.partition(part.block.take(rows), RowTimes(part.row.take(rows), time.take(rows)))
        self._file.clear()
        return repeated


class IdSet:
    """Of a fixed size, so it may seem to hold ids that were not added."""

    def __init__(self) -> None:
        self._slots, self.is_empty = np.zeros(_SLOTS, bool), True

    def add(self, hashes: Ints) -> None:
        self._slots[hashes % _SLOTS] = True
        self.is_empty &= not len(hashes)

    def may_hold(self, ids: pl.Series) -> Bools:
        return self._slots[hashes_of(ids) % _SLOTS]
