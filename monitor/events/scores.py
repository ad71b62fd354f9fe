"""Picks the one score of each prediction on which a review or an audit goes."""

from collections.abc import Sequence

import numpy as np

from monitor.config.models import CONFIDENCE, ModelSettings
from monitor.stats.arrays import Floats, Ints


def deciding_scores(values: Sequence[Floats], predicted: Ints, settings: ModelSettings) -> Floats:
    """Gives a binary model's score; else that of the predicted class, or its confidence."""
    scores = len(settings.reported_classes)
    found = np.array(values[:scores])[predicted * bool(settings.classes), np.arange(len(predicted))]
    if settings.has_confidence:
        confidence = values[scores + [*settings.numbers].index(CONFIDENCE)]
        found = np.where(np.isnan(found), confidence, found)
    return np.asarray(found)
