"""Picks the one score of each prediction on which a review or an audit goes."""

from collections.abc import Sequence

import numpy as np

from monitor.config.models import CONFIDENCE, ModelSettings
from monitor.stats.arrays import Floats, Ints


def deciding_scores(
    values: Sequence[Floats], predicted: Ints, settings: ModelSettings, rows: Ints | slice
) -> Floats:
    """Gives those rows a binary model's score; else the predicted class's, or its confidence."""
    if not settings.classes:
        return values[0][rows]
    scores, predicted = len(settings.classes), predicted[rows]
    by_class = np.array([column[rows] for column in values[:scores]])
    found = by_class[predicted, np.arange(len(predicted))]
    if settings.has_confidence:
        confidence = values[scores + [*settings.numbers].index(CONFIDENCE)]
        found = np.where(np.isnan(found), confidence[rows], found)
    return np.asarray(found)
