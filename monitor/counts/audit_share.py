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
    until_review: int = _LEAST_STRIDE

    def batch_end(self, outcomes: Outcomes, start: int) -> int:
        end = min(start + max(self.until_review, 1), len(outcomes))
        return end + bool(end < len(outcomes) and outcomes.replaced[end - 1])

    def add(self, outcomes: Outcomes) -> None:
        self.checked += int(np.count_nonzero(outcomes.are_checked & (outcomes.sign > 0)))
        self.unchecked += int(np.count_nonzero(outcomes.are_unchecked & (outcomes.sign > 0)))
        self.until_review -= len(outcomes)
        if self.until_review <= 0 and not outcomes.replaced[-1]:
            self._review(int(outcomes.processed_at[-1]))

    def _review(self, now: int) -> None:
        least = _OFF_BELOW * self.unchecked
        if not self.is_enough:
            least = max(_ON_FROM * self.unchecked, FEWEST_CHECKS)
        self.is_enough = self.checked >= least
        kept = 0.5 ** (max(now - self.reviewed_at, 0) / _HALF_LIFE)
        self.checked, self.unchecked = round(self.checked * kept), round(self.unchecked * kept)
        stride = np.clip((self.checked + self.unchecked) // 8, _LEAST_STRIDE, _LONGEST_STRIDE)
        self.reviewed_at, self.until_review = now, int(stride)
