"""Decides which predictions of one id and model are the same case.

They are if their version, predicted class and scores are equal and their times are close. Times are
not compared if one of the two has none, or names a labeler, since it then dates the label. With
neither a score nor a time nor a labeler, nothing shows that a labeled event repeats one, so it is a
case of its own. `repeated_ids` overrules all but the version. One more rule depends on the labels,
and is in `rules`.
"""

import numpy as np

from monitor.config.models import ModelSettings
from monitor.events.batch import DATED
from monitor.events.columns.blobs import Blobs
from monitor.join.stored import NAMES_LABELER, WITH_LABEL, StoredPredictions
from monitor.stats.arrays import Bools, Ints, first_equal, run_starts
from monitor.times import MINUTE

RETRY_WITHIN = 30 * MINUTE


def output_hashes(predictions: StoredPredictions, scores: int) -> tuple[Ints, Bools]:
    """Hashes one model's class and scores at single precision, and says which have a score."""
    values = predictions.values.first_floats(scores)
    with np.errstate(over="ignore"):
        rounded = np.nan_to_num(values.astype(np.float32), nan=-np.inf) + 0.0  # -0.0 is 0.0
    hashes = Blobs.of_floats([predictions.predicted, *rounded.T], len(values)).hashes()
    return hashes.view(np.int64), ~np.isnan(values[:, 0])


def first_of_cases(
    predictions: StoredPredictions, groups: Ints, is_stored: Bools, settings: ModelSettings
) -> tuple[Ints, Ints]:
    """For each prediction of one model, the first of its case, and the first that is like it.

    They are given in the order of their arrival. A group is an id. No two stored ones are one case.
    """
    places, flags = np.arange(len(groups)), predictions.flags
    all_rows = np.ones(len(groups), bool)
    outputs, has_score = output_hashes(predictions, len(settings.reported_classes))
    is_dated = flags & DATED > 0
    window = np.where(has_score | (flags & WITH_LABEL == 0), RETRY_WITHIN, 1)
    ignores_time = ~is_dated | (flags & NAMES_LABELER > 0)
    is_alone = ~has_score & (flags & (DATED | NAMES_LABELER | WITH_LABEL) == WITH_LABEL)
    if settings.repeated_ids == "same_case":
        outputs, ignores_time, is_alone = np.zeros_like(outputs), all_rows, ~all_rows
    elif settings.repeated_ids == "separate":
        window, ignores_time, is_alone = np.ones_like(window), ~all_rows, ~is_dated
    keys = np.column_stack([outputs, groups, predictions.versions()]).view(np.float64)
    alike = first_equal(Blobs.of_floats(list(keys.T), len(places)).hashes())
    is_open = ~is_stored & ~is_alone
    meets_first = is_open & (ignores_time | ignores_time[alike])
    first = np.where(meets_first, alike, places)
    rest = np.flatnonzero(~meets_first & ~is_alone & ~ignores_time)
    for rows, leaders in _close_in_time(rest, alike, predictions.time, window):
        first[rows] = np.where(is_stored[rows], rows, leaders)
    return first, alike


def _close_in_time(rows: Ints, alike: Ints, time: Ints, window: Ints) -> list[tuple[Ints, Ints]]:
    """Each row goes to the first earlier one within its window that has gone to no other."""
    rows, widest = rows[np.lexsort((time[rows], alike[rows]))], window[rows].max(initial=1)
    # Rows on either side of a gap cannot meet, so most chains are settled in one step.
    is_start = np.diff(alike[rows], prepend=-1) != 0
    chain = np.cumsum(is_start | (np.diff(time[rows], prepend=0) >= widest))
    rows, chain = (column[np.lexsort((rows, chain))] for column in (rows, chain))
    found = []
    while len(rows):
        starts = run_starts(chain)
        leaders = rows[starts].repeat(np.diff(starts, append=len(rows)))
        is_close = np.abs(time[rows] - time[leaders]) < window[rows]
        found.append((rows[is_close], leaders[is_close]))
        rows, chain = rows[~is_close], chain[~is_close]
    return found


def closeness(predicted_at: Ints, labeled_at: Ints) -> Ints:
    """Ranks predictions for a label: the latest before it is highest, or else the earliest.

    >>> closeness(np.array([1, 5, 7, 9]), np.array(5)).argsort().tolist()
    [3, 2, 0, 1]
    """
    return np.where(predicted_at <= labeled_at, predicted_at, -predicted_at - (1 << 61))
