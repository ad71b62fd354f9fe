"""Widens an estimated AUC's interval for the misses whose labels are still to come.

The scores of all predictions are known, so AUC follows from the number of positives and the sum of
their ranks. The estimate ranks the awaited misses like the labeled ones. After a break there may be
more of them, and the scores may not tell them from other passed cases at all.
"""

from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.intervals import Z_95
from monitor.stats.ranking import Ranking


class LateMisses(NamedTuple):
    """Each array has a row for each segment."""

    awaited: Floats
    variance: Floats  # of their number, from the error in the learned delays
    upper_variance: Floats  # more of it, which is only toward more misses

    def widened(
        self, bounds: tuple[Floats, Floats], ranking: Ranking, cells: Floats
    ) -> tuple[Floats, Floats]:
        """`cells` are the estimated tp, fp, fn and tn."""
        (tp, fp, fn, tn), auc = cells.T, ranking.auc
        positives, negatives = tp + fn, fp + tn
        pairs, any_passed = positives * negatives, (fn + tn) / 2
        labeled = ranking.rank_of_lowest(fn / positives) * (positives + negatives)
        labeled = np.fmax(labeled, any_passed)

        def error(rank: Floats, variance: Floats) -> Floats:
            slope = (rank - positives - auc * (negatives - positives)) / pairs
            return np.asarray(Z_95 * slope * np.sqrt(variance))

        of_delays = error(labeled, self.variance)
        unranked = self.awaited * (labeled - any_passed) / pairs
        of_a_break = np.hypot(error(any_passed, self.upper_variance), unranked)
        below = np.hypot(np.hypot(auc - bounds[0], of_delays), of_a_break)
        above = np.hypot(bounds[1] - auc, of_delays)
        return (auc - below).clip(0), (auc + above).clip(max=1)
