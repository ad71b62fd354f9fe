"""Reads the counts by band of score, for the side of the threshold on which a rule's errors lie."""

import math
from typing import NamedTuple, Self

import numpy as np

from monitor.alerts.spike.labels import ClassLabels
from monitor.counts.band_labels import KINDS, MISSED, WRONG
from monitor.counts.triangle import Triangle
from monitor.stats.arrays import Floats, Ints, sums_at


class BandCounts(NamedTuple):
    """With more than two classes, the side is that of all predictions."""

    times: Ints  # at which the periods begin
    bands: Ints
    counts: Floats  # by MADE, RIGHT and WRONG, by band and by period

    @classmethod
    def of(cls, rows: Triangle, labels: ClassLabels) -> Self:
        is_of_side = (rows.cell // KINDS == labels.class_id) != labels.misses_are_passed
        rows = rows.where((is_of_side | (labels.classes > 2)) & (rows.cell % KINDS != MISSED))
        times, period = np.unique(rows.period, return_inverse=True)
        bands, band = np.unique(rows.segment, return_inverse=True)
        shape = WRONG + 1, len(bands), len(times)
        places = np.ravel_multi_index((rows.cell % KINDS, band, period), shape)
        return cls(
            times, bands, sums_at(places, rows.counts, math.prod(shape)).reshape(shape).clip(0)
        )
