"""Derives segments from fields: bands of a number, and two fields crossed."""

from itertools import pairwise

import numpy as np

from monitor.config.models import CROSSED_VALUES
from monitor.config.spelling import segment_name
from monitor.events.columns.factor import Factor
from monitor.stats.arrays import Floats


def banded(numbers: Floats, edges: list[float]) -> Factor:
    """An edge belongs to the band above it."""
    shown = [f"{edge:.15g}" for edge in edges]
    between = (f"{low} to <{high}" for low, high in pairwise(shown))
    names = [f"<{shown[0]}", *between, f">={shown[-1]}", ""]
    bands = np.searchsorted(edges, numbers, "right")
    return Factor(np.where(np.isnan(numbers), len(names) - 1, bands), names).distinct()


def crossed(factors: list[Factor]) -> Factor:
    if len(factors) == 1:
        return factors[0]
    codes, combinations = Factor.combinations(factors)
    return Factor(codes, [CROSSED_VALUES.join(map(segment_name, pair)) for pair in combinations])
