"""The signed gaps between a window's predictions and the reference, and what chance allows.

An input has a gap at each of the reference's quantiles, and one more in a share: that of a class
among the predictions, or the missing share of a feature.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logit, ndtri

from monitor.figures.predictions import PredictionTable
from monitor.stats.arrays import Floats
from monitor.stats.drift import QUANTILES, chance_distance

POINTS = len(QUANTILES) + 1
DISTANCE, FACTOR = 0.08, 1.5  # the default limits, of the scores and of the odds of a class


class Gaps(NamedTuple):
    """By segment and point."""

    values: Floats
    by_chance: Floats

    @staticmethod
    def of(values: Floats, by_chance: Floats, share: Floats, share_by_chance: Floats) -> "Gaps":
        each = np.repeat(by_chance[:, None], POINTS - 1, axis=1)
        return Gaps(np.column_stack([values, share]), np.column_stack([each, share_by_chance]))


def as_distance(log_odds: Floats | float) -> Floats:
    """On the scale of the other gaps, so that one limit serves both."""
    return np.asarray(log_odds * DISTANCE / math.log(FACTOR))


def of_class(table: PredictionTable, class_id: int, with_scores: bool, alpha: float) -> Gaps:
    """The share goes by its odds, so that a rare class counts as much as a common one."""
    assert table.reference
    both = table.current.by_class, table.reference.predictions.by_class
    rate, usual = ((each.shares[:, class_id] * each.size + 0.5) / (each.size + 1) for each in both)
    gap = logit(rate) - logit(usual)
    with np.errstate(invalid="ignore", divide="ignore"):
        error = np.sqrt(1 / both[0].size + 1 / both[1].size)
        z = 2 * (np.arcsin(np.sqrt(rate)) - np.arcsin(np.sqrt(usual))) / error
        by_chance = -ndtri(alpha / 2) * np.where(z == 0, np.inf, gap / z)
    share = as_distance(gap), as_distance(by_chance)
    if not with_scores:
        return Gaps.of(np.full((len(gap), POINTS - 1), np.nan), np.nan * gap, *share)
    samples = table.samples(class_id)
    return Gaps.of(samples.gaps(), samples.by_chance(alpha), *share)


def of_feature(table: PredictionTable, feature: str, alpha: float) -> Gaps:
    assert table.reference
    own, usual = (each.missing(feature) for each in (table.current, table.reference.predictions))
    share = own.shares[:, 1] - usual.shares[:, 1], chance_distance(own.size, usual.size, alpha)
    samples = table.samples(table.first_class, feature)
    return Gaps.of(samples.gaps(), samples.by_chance(alpha), *share)
