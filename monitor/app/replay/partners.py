"""Where a prediction or a label without a timestamp goes in a replay's order.

The functions that place rows take the `KEYS` of all rows of some ids. They give each row's time,
and the ids that repeat. Ids are hashed, which is far quicker; among 64 bits a collision
is too rare to matter.
"""

import numpy as np
import polars as pl

from monitor.app.replay.frames import FIXED_CODES, IS_LABEL, IS_PREDICTION, IS_RETRACTION
from monitor.events.batch import ANY_MODEL
from monitor.stats.arrays import Bools, Ints, first_equal, numbered
from monitor.times import NEVER, NO_TIME

SIDES = [
    pl.col("id_hash").alias("id"),
    IS_PREDICTION.alias("is_prediction"),
    IS_LABEL.alias("is_label"),
]
KEYS = [*SIDES, pl.col("row", "time", "model"), IS_RETRACTION.alias("is_retraction")]

_MOST_MOVED = 64  # rows of one id, since they must then fit in one batch
_SLOTS = 1 << 24


class IdSet:
    """Holds ids in a fixed amount of memory, so it may seem to hold some that were not added."""

    def __init__(self) -> None:
        self._slots, self.is_empty = np.zeros(_SLOTS, bool), True

    def add(self, hashes: Ints) -> None:
        self._slots[hashes % _SLOTS] = True
        self.is_empty &= not len(hashes)

    def may_hold(self, ids: pl.Series) -> Bools:
        return self._slots.take(ids.hash().to_numpy().view(np.int64) % _SLOTS)


def repeated_among(rows: pl.DataFrame) -> Ints:
    """The ids that have more than two rows, where a labeled event counts as two."""
    hashes, is_event = rows["id"].to_numpy(), (rows["is_prediction"] & rows["is_label"]).to_numpy()
    hashes = np.append(hashes, hashes.compress(is_event))
    hashes.sort()
    return np.asarray(hashes[2:][hashes[2:] == hashes[:-2]])


def at_partners_time(rows: pl.DataFrame) -> tuple[Ints, Ints]:
    return _times_of_partners(rows, first_equal(rows["id"].to_numpy())), repeated_among(rows)


def beside_partner(rows: pl.DataFrame) -> tuple[Ints, Ints]:
    """For input without any timestamp, which is ordered by the number of the row.

    Rows before the one that gives their id a prediction and a label take its number, or else that
    of the id's last row. Nothing can be counted before then, so outcomes keep their order, and one
    file need not wait in the join for another. An id repeats unless all its rows get one number.
    """
    ids = first_equal(hashes := rows["id"].to_numpy())
    number, is_prediction = rows["row"].to_numpy(), rows["is_prediction"].to_numpy()
    firsts, last = np.full((2, len(ids)), NEVER), np.full(len(ids), -1)
    is_label = rows["is_label"].to_numpy()
    for first, is_side in zip(firsts, (is_prediction, is_label), strict=True):
        np.minimum.at(first, ids.compress(is_side), number.compress(is_side))
    np.maximum.at(last, ids, number)
    meeting = np.minimum(firsts.max(axis=0), last)
    # Of several labels the latest counts, so they must keep their own numbers.
    labels = ids.compress(is_label & (number <= meeting.take(ids)))
    meeting[np.flatnonzero(np.bincount(labels) > 1)] = -1
    meeting[np.flatnonzero(np.bincount(ids) > _MOST_MOVED)] = -1
    moved = meeting.take(ids)
    return np.where(moved > number, moved, NO_TIME), hashes[meeting < last]


def _times_of_partners(rows: pl.DataFrame, ids: Ints) -> Ints:
    """A row without a time takes that of its model's prediction, any prediction or any row.

    A retraction takes the latest of its id, so that it comes after the label.
    """
    given = rows["time"].to_numpy()
    time, is_timed = given.copy(), given != NO_TIME
    if is_timed.all() or not is_timed.any():
        return time

    def lend(to: Bools, of: Bools, keys: Ints, pick: np.ufunc = np.minimum) -> None:
        if len(lacking := np.flatnonzero(to & (time == NO_TIME))):
            lenders, lent = np.flatnonzero(of), np.full(len(keys), NO_TIME)
            lender_keys, times = keys.take(lenders), given.take(lenders)
            lent[lender_keys] = times
            pick.at(lent, lender_keys, times)
            time[lacking] = lent.take(keys.take(lacking))

    is_untimed, predictions = ~is_timed, is_timed & rows["is_prediction"].to_numpy()
    lend(is_untimed & rows["is_retraction"].to_numpy(), is_timed, ids, np.maximum)
    model = rows["model"].to_numpy().astype(np.int64)
    if (is_named := is_untimed & (model != FIXED_CODES[ANY_MODEL])).any():
        lend(is_named, predictions, numbered(model * len(ids) + ids)[1])
    lend(is_untimed, predictions, ids)
    lend(is_untimed, is_timed, ids)
    return time
