"""Counts predictions and their labels by band of score, which shows where reviews go."""

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.summaries.bands import band_of
from monitor.counts.triangle import PREDICTED, Triangle
from monitor.events.outcomes import Outcomes
from monitor.events.scores import deciding_scores
from monitor.stats.arrays import Ints

MADE, RIGHT, WRONG = range(KINDS := 3)  # a prediction, and a label that bears it out or does not

_PARTS = 2  # bands in a doubling


def by_band(rows: Outcomes, which: Ints, are_labels: bool, settings: ModelSettings) -> Triangle:
    """The band is the segment. A cell is the kind and, with two classes, the predicted one."""
    predicted = rows.predicted[which]
    scores = deciding_scores(rows.values, rows.predicted, settings, which)
    made = np.minimum(rows.predicted_at[which], rows.processed_at[which])
    kinds = np.where(rows.label[which] == predicted, RIGHT, WRONG) if are_labels else MADE
    cells = kinds + predicted * (KINDS * (len(settings.class_names) == 2))
    age, signs = np.full(len(which), PREDICTED, np.int16), rows.sign[which] | 1
    return Triangle(band_of(scores, _PARTS), made, made, age, cells, signs)
