"""Where a half without a timestamp goes in a replay's order. Each public function is a `Place`."""

import numpy as np

from monitor.app.replay.halves import UNNAMED, Halves
from monitor.stats.arrays import Bools, Ints, numbered
from monitor.times import NEVER, NO_TIME

_MOST_MOVED = 64  # rows of one id, since they must then fit in one batch


def at_partners_time(halves: Halves, ids: Ints) -> tuple[Ints, Bools]:
    """An id repeats if it has more than two rows."""
    return _times_of_partners(halves, ids), np.bincount(ids) > 2


def beside_partner(first_numbers: Ints, halves: Halves, ids: Ints) -> tuple[Ints, Bools]:
    """For input without any timestamp, which is ordered by the number of the row.

    Rows before the one that gives their id both halves take its number, or else that of the id's
    last row. Nothing can be counted before then, so outcomes keep their order, and one file need
    not wait in the join for another. An id repeats unless all its rows then have one number.
    """
    number = first_numbers.take(halves.block) + halves.row
    firsts, last = np.full((2, len(ids)), NEVER), np.full(len(ids), -1)
    np.minimum.at(firsts.reshape(-1), halves.is_prediction * len(ids) + ids, number)
    np.maximum.at(last, ids, number)
    meeting = np.minimum(firsts.max(axis=0), last)
    # Of several labels the latest counts, so they must keep their own numbers.
    labels = ids.compress(~halves.is_prediction & (number <= meeting.take(ids)))
    meeting[np.flatnonzero(np.bincount(labels) > 1)] = -1
    meeting[np.flatnonzero(np.bincount(ids) > _MOST_MOVED)] = -1
    moved = meeting.take(ids)
    return np.where(moved > number, moved, NO_TIME), meeting < last


def _times_of_partners(halves: Halves, ids: Ints) -> Ints:
    """That of the model's own prediction, else of any model's, else of any half; or its own.

    A retraction takes the latest of its id, so that it comes after the label.
    """
    time, is_timed = halves.time.copy(), halves.time != NO_TIME
    if is_timed.all() or not is_timed.any():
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
    if (is_named := is_untimed & (halves.model != UNNAMED)).any():
        lend(is_named, predictions, numbered(halves.model.astype(np.int64) * len(ids) + ids)[1])
    lend(is_untimed, predictions, ids)
    lend(is_untimed, is_timed, ids)
    return time
