"""Finds the classes in which a spike rule can see no rise, for want of some kind of label."""

import numpy as np

from monitor.counts.model import CountedModel
from monitor.counts.triangle import PREDICTED
from monitor.stats.arrays import sums_at
from monitor.stats.metrics.counts import against_rest

_NO_MISSES = "no miss has had a label, and most passed cases have none"
_NO_FALSE_FLAGS = "no false positive has had a label, and most flagged cases have none"
_NO_CATCHES = "nearly every labeled positive is a miss, so their share cannot rise"
_NO_PASSES = "nearly every labeled negative is a false positive, so their share cannot rise"
_ERRORS_PER_CATCH = 50


def unseen_catches(counts: CountedModel, of_misses: bool) -> dict[int, str]:
    """Gives the reason for each class whose labeled cases are nearly all errors."""
    classes, cells = len(counts.settings.class_names), counts.outcomes[None].state.counted
    tp, fp, fn, tn = against_rest(cells.keys, cells.counts, 1, classes)[0].T
    errors, catches = (fn, tp) if of_misses else (fp, tn)
    unseen = np.flatnonzero(errors >= _ERRORS_PER_CATCH * (catches + 1)).tolist()
    return dict.fromkeys(unseen, _NO_CATCHES if of_misses else _NO_PASSES)


def unseen_errors(counts: CountedModel, of_misses: bool) -> dict[int, str]:
    """Gives the reason for each such class. A sample that is labeled either way would show them."""
    if not counts.has_unlabeled or (not of_misses and counts.settings.assumes_negative(1)):
        return {}
    classes, cells = len(counts.settings.class_names), counts.outcomes[None].state.counted
    tp, fp, fn, tn = against_rest(cells.keys, cells.counts, 1, classes)[0].T
    errors, labeled = (fn, fn + tn) if of_misses else (fp, fp + tp)
    has_sample = (labeled > 0) & (tn > 0) & (not counts.settings.assumes_negative(0))
    if not (is_unseen := (errors == 0) & ~has_sample).any():
        return {}
    parts = (rows.where(rows.age == PREDICTED) for rows in counts.delays.triangles[None].rows)
    flagged = sum((sums_at(rows.cell, rows.counts, classes) for rows in parts), np.zeros(classes))
    made = flagged.sum() - flagged if of_misses else flagged
    unseen = np.flatnonzero(is_unseen & (2 * labeled < made)).tolist()
    return dict.fromkeys(unseen, _NO_MISSES if of_misses else _NO_FALSE_FLAGS)
