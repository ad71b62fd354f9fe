"""Scores for the classes that a model left out of its top few."""

import numpy as np

from monitor.stats.arrays import Bools, Floats

# Among chances, and among other scores.
_UNLISTED_CHANCE, UNLISTED_SCORE = -0.0, -1e9


def with_unlisted(scores: Floats, rows: Bools) -> Floats:
    """In these rows, gives each missing class a score below all that are given."""
    lowest = np.where((scores < 0).any(axis=0), UNLISTED_SCORE, _UNLISTED_CHANCE)
    return np.where(np.isnan(scores) & rows, lowest, scores)
