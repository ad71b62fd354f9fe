"""What a replay can know of an id before it begins, since it has read all rows.

Ids and models are hashed, which is far quicker. Among 64 bits a collision is too rare to matter.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.columns.table import Table
from monitor.events.batch import ABSENT, ANY_MODEL, RETRACTION
from monitor.replay.overlap import made_ahead
from monitor.replay.rows import SpooledRows
from monitor.replay.spill import SpillFile
from monitor.stats.arrays import Bools, Ints, first_equal, numbered
from monitor.times import NO_TIME

_PARTS = 32  # a power of two
_SLOTS = 1 << 24  # of a set of ids; those that share one are all taken to be in it
_UNNAMED = 0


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


def half_rows(rows: SpooledRows) -> Ints:
    is_half = (rows.label == ABSENT) | (rows.predicted == ABSENT)
    return np.flatnonzero(is_half & rows.ids.is_not_null().to_numpy() if is_half.any() else is_half)


def hashes_of(ids: pl.Series) -> Ints:
    return ids.hash().to_numpy().view(np.int64)


class HalvesById:
    def __init__(self, file: SpillFile[Halves]) -> None:
        self._file, self._models = file, {ANY_MODEL: _UNNAMED}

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

    def match(self, lent: SpillFile[RowTimes]) -> "IdSet":
        """Gives the ids with more than two rows.

        Halves without a time take one from their partners, which goes to `lent` under their block.
        """
        repeated = IdSet()

        def numbered_part(number: int) -> tuple[Halves, Ints]:
            ids = first_equal((part := self._file.get(number)).id)
            repeated.add(part.id.take(np.flatnonzero(np.bincount(ids) > 2)))
            return part, ids

        for part, ids in made_ahead(map(numbered_part, self._file.numbers())):
            time = _times_of_partners(part, ids)
            rows = np.flatnonzero(time != part.time)
            lent.partition(part.block.take(rows), RowTimes(part.row.take(rows), time.take(rows)))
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


def _times_of_partners(halves: Halves, ids: Ints) -> Ints:
    """That of the model's own prediction, else of any model's, else of any half; or its own.

    A retraction takes the latest of its id, so that it comes after the label.
    """
    time, is_timed = halves.time.copy(), halves.time != NO_TIME
    if not is_timed.any():
        return time

    def lend(to: Bools, of: Bools, keys: Ints, pick: np.ufunc = np.minimum) -> None:
        if len(rows := np.flatnonzero(to & (time == NO_TIME))):
            lenders, lent = np.flatnonzero(of), np.full(len(keys), NO_TIME)
            theirs, times = keys.take(lenders), halves.time.take(lenders)
            lent[theirs] = times
            pick.at(lent, theirs, times)
            time[rows] = lent.take(keys.take(rows))

    is_untimed, predictions = ~is_timed, is_timed & halves.is_prediction
    lend(is_untimed & halves.is_retraction, is_timed, ids, np.maximum)
    if (is_named := is_untimed & (halves.model != _UNNAMED)).any():
        lend(is_named, predictions, numbered(halves.model.astype(np.int64) * len(ids) + ids)[1])
    lend(is_untimed, predictions, ids)
    lend(is_untimed, is_timed, ids)
    return time
