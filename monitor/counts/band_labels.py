"""Counts predictions and their labels by band of score, which shows where reviews go."""

import numpy as np

from monitor.config.models import HAS_ANY_FLAG, ModelSettings
from monitor.counts.summaries.bands import BANDS, band_of
from monitor.counts.triangle import PREDICTED, Triangle
from monitor.events.outcomes import Outcomes
from monitor.events.scores import deciding_scores
from monitor.stats.arrays import Ints

# A prediction, and a label that bears it out or does not. A wrong one is also a miss of its class.
MADE, RIGHT, WRONG, MISSED = range(KINDS := 4)

_PARTS = 2  # bands in a doubling


def by_band(
    rows: Outcomes, which: Ints, are_labels: bool, settings: ModelSettings
) -> tuple[Ints, Triangle]:
    """Gives the rows of the triangle, and when each came.

    The band is the segment. A cell is a kind and a class: the labeled one of a miss, and else the
    predicted one. With more than two classes, only errors have theirs.
    """
    kinds = np.full(len(which), MADE)
    if are_labels:
        is_wrong = rows.label[which] != rows.predicted[which]
        which, kinds = which.repeat(1 + is_wrong), (RIGHT + is_wrong).repeat(1 + is_wrong)
        kinds[1:][which[1:] == which[:-1]] = MISSED
    predicted = rows.predicted[which]
    named = np.where(kinds == MISSED, rows.label[which], predicted)
    cells = kinds + KINDS * named * ((kinds >= WRONG) | (len(settings.class_names) == 2))
    bands = band_of(deciding_scores(rows.values, rows.predicted, settings, which), _PARTS)
    if HAS_ANY_FLAG in settings.numbers:  # reviews go by the flag of any tag
        has_flag = rows.values[1 + [*settings.numbers].index(HAS_ANY_FLAG)][which] > 0
        bands[has_flag & (predicted == 0)] = BANDS
    arrived = rows.processed_at[which]
    made, age = (
        np.minimum(rows.predicted_at[which], arrived),
        np.full(len(which), PREDICTED, np.int16),
    )
    return arrived, Triangle(bands, made, made, age, cells, rows.sign[which] | 1)
