"""Measures whether scores that are probabilities come true as often as they say.

The calibration error is the mean gap between score and share of positives, over ten bins of equal
width. Of four cases that scored 0.75, two were positive:

>>> ones = np.ones(4, int)
>>> bins = Histograms.of(0.75 * ones, np.arange(4) < 2, ones, ones - 1, budget=16)
>>> calibration_error(bins, segments=1).tolist()
[0.25]

Reference:
    Naeini, Cooper and Hauskrecht (2015). Obtaining well calibrated probabilities using Bayesian
    binning. AAAI 29(1), 2901-2907.
"""

from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, run_starts, sums_at
from monitor.stats.histogram import Histograms
from monitor.stats.intervals import scaled_wilson_bounds

_TENTHS = np.linspace(0, 1, 11)[1:-1]
_MOST_POINTS, _CASES_IN_A_POINT = 12, 15  # cases of the rarer label


class Reliability(NamedTuple):
    """Holds the points of a reliability diagram, lowest scores first."""

    score: Floats  # the mean
    observed: Floats  # the share of positives
    lower: Floats
    upper: Floats
    cases: Floats


def calibration_error(bins: Histograms, segments: int) -> Floats:
    mass = bins.negatives + bins.positives
    places = bins.segment.astype(np.intp) * 10 + np.searchsorted(_TENTHS, bins.middle)
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = sums_at(places, bins.positives - mass * bins.middle, 10 * segments)
        return np.asarray(
            np.abs(gaps).reshape(segments, 10).sum(axis=1) / sums_at(bins.segment, mass, segments)
        )


def reliability(bins: Histograms) -> Reliability:
    """Of one segment. Each point is about as sure as the others, however rare the positives.

    So points hold equal shares of p(1 - p), the variance that the scores imply, and not of cases.
    """
    mass = np.maximum(bins.negatives + bins.positives, 0).astype(float)
    sides = [
        (counts.astype(float), bins.sums.get(f"{side} squares", counts))
        for side, counts in (("positive", bins.positives), ("negative", bins.negatives))
    ]
    rarer = min(counts.sum() ** 2 / max(squares.sum(), 1e-300) for counts, squares in sides)
    points = int(np.clip(rarer // _CASES_IN_A_POINT, 3, _MOST_POINTS))
    implied = mass * bins.middle * (1 - bins.middle)
    # A part goes by the cases, so that scores of 0 or 1 that are wrong get points too.
    shares = 0.8 * implied / (implied.sum() or 1) + 0.2 * mass / mass.sum()
    starts = run_starts(((np.cumsum(shares) - shares / 2) / shares.sum() * points).astype(int))
    cases, scores = (np.add.reduceat(values, starts) for values in (mass, mass * bins.middle))
    counts = [
        (
            total := np.add.reduceat(side, starts).clip(0, cases),
            np.where(total > 0, np.add.reduceat(squares, starts), squares.sum() or 1)
            / np.where(total > 0, total, side.sum() or 1),
        )
        for side, squares in sides
    ]
    with np.errstate(invalid="ignore", divide="ignore"):
        columns = scores / cases, counts[0][0] / cases, *scaled_wilson_bounds(*counts), cases
    return Reliability(*(column[cases > 0] for column in columns))
