"""The healthy miss rate that a spike test compares with: given, or learned as the test runs.

Learning goes in stages of a tenth of the cases learned, from 50 to 3,072. During a stage the test
reports cases as healthy, and when the stage ends they are added to the estimate. The rate is
constant within a stage, so the result does not depend on batching. After a lasting improvement the
earlier cases are forgotten. The test compares with the estimate's one-sided 99% Wilson bound. The
method is the project's own.

>>> baseline = Baseline()
>>> baseline.add_healthy(cases=50, misses=5)
>>> baseline.expected is None
True
>>> baseline.advance(50, time=0)
>>> baseline.expected, round(baseline.null_rate, 3), baseline.learning
(0.1, 0.241, True)
"""

import math
from dataclasses import dataclass, field

from monitor.stats.improvement import CaseCounts, Improvement
from monitor.stats.intervals import wilson

FEWEST_CASES = 50  # that make a baseline, and a stage

_MAX_STAGE_CASES = 3072
_Z_99 = 2.3263478740408408
_ENOUGH_MISSES, _ENOUGH_CASES = 100, 10_000


def is_enough(learned: CaseCounts) -> bool:
    """Whether a baseline from these cases is certain enough to detect a doubling reliably."""
    return learned.misses >= _ENOUGH_MISSES or learned.cases >= _ENOUGH_CASES


@dataclass
class Baseline:
    """`given` is the configured rate; without it the rate is learned."""

    given: float | None = None
    learned: CaseCounts = field(default_factory=CaseCounts)
    staged: CaseCounts = field(
        default_factory=CaseCounts
    )  # healthy cases, learned when the stage ends
    stage_left: int = FEWEST_CASES
    improvement: Improvement = field(default_factory=Improvement)

    @property
    def learning(self) -> bool:
        return self.given is None and not is_enough(self.learned)

    @property
    def expected(self) -> float | None:
        return self.learned.misses / self.learned.cases if self.learned.cases else self.given

    @property
    def null_rate(self) -> float | None:
        """The rate given; for a learned one, its upper 99% bound."""
        learned = self.learned
        return wilson(learned.misses, learned.cases, _Z_99)[1] if learned.cases else self.given

    @property
    def cases_until_update(self) -> float:
        """Cases until `null_rate` may change."""
        return math.inf if self.given else self.stage_left

    def add_healthy(self, cases: int, misses: int) -> None:
        """Record cases as healthy, to be learned when the stage ends."""
        if self.given is None:
            self.staged.cases += cases
            self.staged.misses += misses

    def advance(self, cases: int, time: int) -> None:
        """Count cases towards the end of the stage, whether or not they were healthy."""
        if self.given is None:
            self.stage_left -= cases
        if self.stage_left <= 0:
            lasts = self.improvement.add(self.learned, self.staged, time)
            self.learned.began = time if self.learned.began is None else self.learned.began
            self.learned.cases += self.staged.cases
            self.learned.misses += self.staged.misses
            if lasts:
                run, self.improvement = self.improvement.run, Improvement()
                self.learned = run
            self._start_stage()

    def interrupt(self) -> None:
        """At an alarm, `staged` may hold cases of the incident, and no improvement has lasted."""
        self.improvement = Improvement()
        self._start_stage()

    def _start_stage(self) -> None:
        self.staged = CaseCounts()
        self.stage_left = min(max(FEWEST_CASES, self.learned.cases // 10), _MAX_STAGE_CASES)
