"""What a replay can know of an id before it begins, since it has read all rows.

Ids and models are hashed, which is far quicker. Among 64 bits a collision is too rare to matter.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.app.replay.overlap import made_ahead
from monitor.app.replay.rows import SpooledRows
from monitor.app.replay.spill import SpillFile
from monitor.events.batch import ABSENT, ANY_MODEL, RETRACTION
from monitor.events.columns.table import Table
from monitor.stats.arrays import Bools, Ints, first_equal

UNNAMED = 0  # the number of no model

_PARTS = 32  # a power of two
_ROWS_IN_A_PART = 400_000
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


# Takes halves, and for each the first row with its id. Gives each half a time, which is its own
# if it stays in place; and says for each such first row whether the id repeats.
Place = Callable[[Halves, Ints], tuple[Ints, Bools]]


def half_rows(rows: SpooledRows) -> Ints:
    is_half = (rows.label == ABSENT) | (rows.predicted == ABSENT)
    return np.flatnonzero(is_half & rows.ids.is_not_null().to_numpy() if is_half.any() else is_half)


def hashes_of(ids: pl.Series) -> Ints:
    return ids.hash().to_numpy().view(np.int64)


class HalvesById:
    def __init__(self, file: SpillFile[Halves], scratch: SpillFile[Halves]) -> None:
        self._file, self._scratch = file, scratch
        self._models, self._rows = {ANY_MODEL: UNNAMED}, 0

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
        self._rows += len(own)
        self._file.partition((halves.id & _PARTS - 1).astype(np.int8), halves)

    def match(self, placed: SpillFile[RowTimes], place: Place) -> "IdSet":
        """Gives the ids that the join must remember. New times go to `placed` under their block."""
        repeated = IdSet()

        for part, ids in made_ahead((part, first_equal(part.id)) for part in self._parts()):
            time, is_repeated = place(part, ids)
            repeated.add(part.id.take(np.flatnonzero(is_repeated)))
            rows = np.flatnonzero(time != part.time)
            placed.partition(part.block.take(rows), RowTimes(part.row.take(rows), time.take(rows)))
        self._file.clear()
        return repeated

    def _parts(self) -> Iterator[Halves]:
        """Each has all rows of its ids. Those of a large input are divided again."""
        count = -(-self._rows // (_PARTS * _ROWS_IN_A_PART))
        for number in self._file.numbers():
            if count == 1:
                yield self._file.get(number)
                continue
            for piece in self._file.pieces(number):
                self._scratch.partition(piece.id // _PARTS % count, piece)
            yield from map(self._scratch.get, self._scratch.numbers())
            self._scratch.clear()


class IdSet:
    """Of a fixed size, so it may seem to hold ids that were not added."""

    def __init__(self) -> None:
        self._slots, self.is_empty = np.zeros(_SLOTS, bool), True

    def add(self, hashes: Ints) -> None:
        self._slots[hashes % _SLOTS] = True
        self.is_empty &= not len(hashes)

    def may_hold(self, ids: pl.Series) -> Bools:
        return self._slots[hashes_of(ids) % _SLOTS]
