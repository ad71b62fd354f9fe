"""Tells whether trusted labelers check enough of a model's labels to judge the model by."""

from dataclasses import dataclass

import numpy as np

from monitor.events.outcomes import Outcomes
from monitor.times import DAY

FEWEST_CHECKS = 5

_ON_FROM, _OFF_BELOW = 1 / 200, 1 / 400  # checks for each unchecked label
_HALF_LIFE = 7 * DAY
_LEAST_STRIDE, _LONGEST_STRIDE = 200, 100_000


@dataclass
class AuditShare:
    """It is reviewed at counts of outcomes, so that it does not depend on where a batch ends."""

    since: int
    reviewed_at: int
    is_enough: bool = False
    checked: int = 0
    unchecked: int = 0
    exact: int = 0  # trusted labels of cases that have no other
    labels_per_trusted: float = 1.0
    until_review: int = _LEAST_STRIDE

    def batch_end(self, outcomes: Outcomes, start: int) -> int:
        end = min(start + max(self.until_review, 1), len(outcomes))
        return end + bool(end < len(outcomes) and outcomes.replaced[end - 1])

    def add(self, outcomes: Outcomes) -> None:
        is_added = outcomes.sign > 0
        checked, unchecked = (
            int(np.count_nonzero(rows & is_added))
            for rows in (outcomes.are_checked, outcomes.are_unchecked)
        )
        self.checked, self.unchecked = self.checked + checked, self.unchecked + unchecked
        self.exact += int(np.count_nonzero(is_added)) - checked - unchecked
        self.until_review -= len(outcomes)
        if self.until_review <= 0 and not outcomes.replaced[-1]:
            self._review(int(outcomes.processed_at[-1]))

    def _review(self, now: int) -> None:
        least = _OFF_BELOW * self.unchecked
        if not self.is_enough:
            least = max(_ON_FROM * self.unchecked, FEWEST_CHECKS)
        self.is_enough = self.checked >= least
        labels, trusted = self.unchecked + self.exact, self.checked + self.exact
        self.labels_per_trusted = max(labels / max(trusted, 1), 1)
        kept = 0.5 ** (max(now - self.reviewed_at, 0) / _HALF_LIFE)
        counts = self.checked, self.unchecked, self.exact
        self.checked, self.unchecked, self.exact = (round(count * kept) for count in counts)
        stride = np.clip(round(labels * kept) // 8, _LEAST_STRIDE, _LONGEST_STRIDE)
        self.reviewed_at, self.until_review = now, int(stride)
