"""Finds a lasting fall in a miss rate, so that a learned baseline can start again from it.

A CUSUM for odds 1.5 times lower runs over stages of healthy cases. It is capped, so a return to the
old rate ends the run soon, however deep the dip was. The method is the project's own.

>>> improvement, earlier = Improvement(), CaseCounts(cases=3000, misses=600)
>>> [improvement.add(earlier, CaseCounts(500, 25), time) for time in range(3)]
[False, False, True]
"""

import math
from dataclasses import dataclass, field

from monitor.times import DAY

_FALL = 1.5
_SURE_CUSUM = 12.0
_LEAST_CASES = 1000
_LEAST_MISSES = 10  # with none at all, their labels may have stopped
_LASTING_FRACTION, _LASTING_TIME = 1 / 3, 7 * DAY  # either is enough
_LONG_WEEKEND = 3 * DAY


@dataclass
class CaseCounts:
    """Counts of consecutive cases, and the time of the first."""

    cases: int = 0
    misses: int = 0
    began: int | None = None

    def remove(self, missed: bool) -> bool:
        """False if it holds no such case."""
        holds = (self.misses if missed else self.cases - self.misses) > 0
        self.cases, self.misses = self.cases - holds, self.misses - (holds and missed)
        return holds


@dataclass
class Improvement:
    """`run` leaves out the stage in which the fall began, which holds both rates."""

    cusum: float = 0.0
    run: CaseCounts = field(default_factory=CaseCounts)

    def add(self, learned: CaseCounts, stage: CaseCounts, time: int) -> bool:
        """Take a stage that ends at `time` and is not yet in `learned`. True if the run lasts."""
        run = self.run
        cases, misses = learned.cases - run.cases, learned.misses - run.misses
        if misses <= 0 or cases <= misses:
            return False
        per_case = -math.log1p(misses / cases * (1 / _FALL - 1))
        cusum = self.cusum + stage.cases * per_case - stage.misses * math.log(_FALL)
        self.cusum = min(max(cusum, 0.0), _SURE_CUSUM)
        if not self.cusum or run.began is None or _is_higher(stage, run):
            self.run = CaseCounts(began=time if self.cusum else None)
            return False
        run.cases += stage.cases
        run.misses += stage.misses
        has_weekdays = learned.began is not None and run.began - learned.began >= DAY
        is_long = run.cases >= _LASTING_FRACTION * cases
        is_long &= not has_weekdays or time - run.began >= _LONG_WEEKEND
        lasting = is_long or time - run.began >= _LASTING_TIME
        enough = run.cases >= _LEAST_CASES and run.misses >= _LEAST_MISSES
        return cusum >= _SURE_CUSUM and lasting and enough


def _is_higher(stage: CaseCounts, run: CaseCounts) -> bool:
    """By three standard errors. The run was then a dip, even if the old rate is not back."""
    weight = stage.cases / run.cases if run.cases else math.inf
    expected = weight * (run.misses + 1)
    return stage.misses > expected + 3 * math.sqrt(expected * (1 + weight))
