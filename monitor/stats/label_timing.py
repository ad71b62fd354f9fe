"""When the labels of catches and of misses come.

This decides whether the order of arrival can be trusted, and how long a period must be.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from monitor.stats.arrays import Floats, Ints
from monitor.times import HOUR, SECOND

_LEAST_SHIFT, _LEAST_SPREAD = 5, 500  # in cases
_LABELS_IN_A_BATCH = 10


class LabelTiming(NamedTuple):
    """The delays of one class's cases, over the time in which they came."""

    delays: Floats  # a row for catches and one for misses, by bin
    ends: Ints  # of the bins
    elapsed: int

    def differ(self, evidence: float) -> bool:
        """Whether misses and catches have unlike delays, by enough to change the cases' order.

        `evidence` is the G statistic that the best split into short and long delays must reach.
        """
        shorter, totals = self.delays.cumsum(axis=1), self.delays.sum(axis=1, keepdims=True)
        if not totals.all():
            return False
        shift = np.abs(np.subtract(*(shorter / totals)))[:-1] @ np.diff(self.ends)
        if shift < max(SECOND, _LEAST_SHIFT * self.elapsed / totals.sum()):
            return False
        seen = np.array([shorter, totals - shorter])
        expected = seen.sum(axis=1, keepdims=True) * (totals / totals.sum())
        statistic = 2 * (xlogy(seen, seen) - xlogy(seen, expected)).sum(axis=(0, 1))
        return bool(statistic.max() >= evidence)

    def are_spread(self) -> bool:
        """Whether the delays vary so much that a sudden rise arrives as a slow one."""
        cases = int(self.delays.sum())
        low, high = self.delays.sum(axis=0).cumsum().searchsorted([cases / 4, cases * 3 / 4])
        spread = int(self.ends[max(high - 1, low)] - self.ends[low])
        least = max(HOUR, _LEAST_SPREAD * self.elapsed / max(cases, 1))
        return cases >= _LEAST_SPREAD and spread >= least

    @property
    def first_bin(self) -> int:
        """That in which either kind's labels begin to come. A hundredth may be sooner."""
        sums = self.delays.cumsum(axis=1)
        return min(
            (int(row.searchsorted(row[-1] / 100, "right")) for row in sums if row[-1]), default=0
        )

    @property
    def long_delay(self) -> int:
        """The time by which 90% of the slower kind are labeled, rounded up."""
        bins = (row.searchsorted(0.9 * row[-1]) for row in self.delays.cumsum(axis=1))
        return int(self.ends[max(bins)])


def come_in_batches(labels: Floats) -> bool:
    """Whether many labels come together, after long pauses. They are by period, in any direction.

    >>> [come_in_batches(np.array(labels)) for labels in ([30, 0, 0, 20, 0, 0, 25], [9, 0, 7, 8])]
    [True, False]
    """
    pauses = np.diff(np.flatnonzero(labels > 0)) - 1
    batches = np.count_nonzero(pauses)
    is_large = labels.sum() >= _LABELS_IN_A_BATCH * batches
    return bool(batches >= 2 and is_large and pauses.sum() > 0.4 * (pauses + 1).sum())
