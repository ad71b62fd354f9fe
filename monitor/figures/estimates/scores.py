"""Estimates the scores of a window's positives and negatives, once all are labeled.

Each labeled positive stands for as many as the estimate says. The negatives are all the other
predictions, whose scores are known. So a bin can hold less than no negative, while the sums that
curves and AUC take over many bins are unbiased.
"""

from dataclasses import replace

import numpy as np

from monitor.counts.summaries.weighting import Weighting
from monitor.stats.arrays import Floats, Ints, running_sums, sums_at
from monitor.stats.histogram import UNLIMITED, Histograms


def estimated_bins(
    labeled: Histograms,
    unlabeled: Histograms,
    weighting: Weighting,
    positives: tuple[Ints, Floats, Floats, Floats],
) -> Histograms:
    """`positives` are the labeled ones in the order of their scores.

    Each row has its segment, weight and factor, and its number of labels for each trusted one.
    """
    bins = weighting.applied(Histograms.merged([labeled, unlabeled], UNLIMITED))
    segment, weight, factor, per_trusted = positives
    seen, (estimated, uncertain) = bins.positives.astype(float), np.zeros((2, len(bins)))
    if len(segment) and len(bins):
        # Both are in one order, so the same share of the labeled positives means the same cases.
        ends, bin_segment = _cumulative_share(weight, segment), bins.segment.astype(np.int64)
        knots = np.concatenate([ends - weight / _totals(weight, segment), ends])
        order, up_to = np.argsort(knots, kind="stable"), _cumulative_share(seen, bin_segment)
        below = up_to - seen / _totals(seen, bin_segment)

        def in_bins(mass: Floats) -> Floats:
            values = np.concatenate([np.cumsum(mass) - mass, np.cumsum(mass)])
            at = [np.interp(share, knots[order], values[order]) for share in (below, up_to)]
            return np.asarray((at[1] - at[0]) * (seen > 0))

        estimated, uncertain = in_bins(weight * factor), in_bins(weight * factor * per_trusted)
    others = sums_at(bins.segment, bins.negatives)
    imputed = sums_at(segment, weight * (factor - 1), len(others))[: len(others)]
    has_negatives = others - imputed > 1e-9 * others  # or what rounding leaves would be ranked
    negatives = (bins.negatives + seen - estimated) * has_negatives[bins.segment]
    seen_squares = bins.sums.get("positive squares", seen)
    overturned = (seen - estimated).clip(0)
    squares = {
        "positive squares": seen_squares * estimated * uncertain / np.where(seen > 0, seen, 1) ** 2,
        "negative squares": bins.sums.get("negative squares", bins.negatives) + overturned,
    }
    return replace(bins, positives=estimated, negatives=negatives, sums={**bins.sums, **squares})


def _totals(values: Floats, segment: Ints) -> Floats:
    """Of each row's segment; 1 in place of 0."""
    totals = sums_at(segment, values)[segment]
    return np.where(totals > 0, totals, 1)


def _cumulative_share(values: Floats, segment: Ints) -> Floats:
    """Rises from `2 * segment` to one more within each segment."""
    return np.asarray(2 * segment + running_sums(values, segment) / _totals(values, segment))
