"""What a replay can know of an id before it begins, since it has read all rows.

Ids and models are hashed, which is far quicker. Among 64 bits a collision is too rare to matter.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.columns.table import Table
from monitor.events.batch import ABSENT, ANY_MODEL, RETRACTION
from monitor.replay.overlap import made_ahead
from monitor.replay.rows import SpooledRows
from monitor.replay.spill import SpillFile
from monitor.stats.arrays import Bools, Ints
from monitor.times import NO_TIME

_PARTS = 32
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
    return np.asarray(ids.hash().to_numpy() >> 1).view(np.int64)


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
            np.array(numbers, np.int32)[rows.model.codes[own]],
            rows.label[own] == ABSENT,
            rows.label_text[own].map(lambda text: text == RETRACTION) > 0,
        )
        self._file.partition((halves.id % _PARTS).astype(np.int8), halves)

    def times_of_partners(self) -> Iterator[tuple[Ints, RowTimes]]:
        """For halves without a time: their blocks, and the times that they take from others."""
        for part in self._parts():
            found = _times_of_partners(pl.DataFrame(vars(part)))
            block, row, time = (column.to_numpy() for column in found)
            yield block, RowTimes(row, time)

    def repeated_ids(self) -> "IdSet":
        """Those with more than two rows."""
        found = IdSet()
        for part in self._parts():
            ids = np.sort(part.id)
            found.add(ids[2:][ids[2:] == ids[:-2]])
        return found

    def _parts(self) -> Iterator[Halves]:
        return made_ahead(map(self._file.get, self._file.numbers()))


class IdSet:
    """Of a fixed size, so it may seem to hold ids that were not added."""

    def __init__(self) -> None:
        self._slots, self.is_empty = np.zeros(_SLOTS, bool), True

    def add(self, hashes: Ints) -> None:
        self._slots[hashes % _SLOTS] = True
        self.is_empty &= not len(hashes)

    def may_hold(self, ids: pl.Series) -> Bools:
        return self._slots[hashes_of(ids) % _SLOTS]


def _times_of_partners(halves: pl.DataFrame) -> pl.DataFrame:
    """That of the model's own prediction, else of any model's, else of any half.

    A retraction takes the latest of its id, so that it comes after the label.
    """
    untimed, timed = (halves.filter((pl.col("time") == NO_TIME) == each) for each in (True, False))
    predictions, found = timed.filter("is_prediction"), [untimed.clear()]
    if untimed["is_retraction"].any():
        latest = timed.group_by("id").agg(pl.col("time").max())
        own = untimed.filter("is_retraction").drop("time").join(latest, "id")
        found, untimed = [own.select(halves.columns)], untimed.filter(~pl.col("is_retraction"))
    for partners, key in (predictions, ["id", "model"]), (predictions, ["id"]), (timed, ["id"]):
        if len(untimed) and ("model" not in key or (untimed["model"] != _UNNAMED).any()):
            earliest = partners.group_by(key).agg(pl.col("time").min())
            untimed = untimed.drop("time").join(earliest, key, "left").select(halves.columns)
            found.append(untimed.drop_nulls("time"))
            untimed = untimed.filter(pl.col("time").is_null())
    return pl.concat(found).select("block", "row", "time")
