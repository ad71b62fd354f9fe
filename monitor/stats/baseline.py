"""The healthy miss rate that a spike test compares with: given, or learned as it runs."""

import math
from dataclasses import dataclass, field

from monitor.stats.intervals import wilson

_SHORTEST_STAGE = 50
_Z_99 = 2.3263478740408408
_SETTLED_MISSES, _SETTLED_CASES = 100, 10_000


@dataclass
class Stretch:
    """The cases since some point."""

    cases: int = 0
    misses: int = 0
    began: int | None = None


@dataclass
class Baseline:
    """A learned one changes only between stages, whose ends do not depend on batching."""

    given: float | None = None
    learned: Stretch = field(default_factory=Stretch)
    cleared: Stretch = field(default_factory=Stretch)  # healthy cases, learned when the stage ends
    stage_left: int = _SHORTEST_STAGE

    @property
    def learning(self) -> bool:
        """Still so uncertain that a doubling might pass for normal."""
        settled = self.learned.misses >= _SETTLED_MISSES or self.learned.cases >= _SETTLED_CASES
        return self.given is None and not settled

    @property
    def expected(self) -> float | None:
        return self.learned.misses / self.learned.cases if self.learned.cases else self.given

    @property
    def tested(self) -> float | None:
        """The rate given; for a learned one, the highest that it plausibly is."""
        learned = self.learned
        return wilson(learned.misses, learned.cases, _Z_99)[1] if learned.cases else self.given

    @property
    def holds_for(self) -> float:
        """Cases until `tested` may change."""
        return math.inf if self.given else self.stage_left

    def clear(self, cases: int, misses: int) -> None:
        """These were healthy."""
        if self.given is None:
            self.cleared.cases += cases
            self.cleared.misses += misses

    def advance(self, cases: int) -> None:
        if self.given is None:
            self.stage_left -= cases
        if self.stage_left <= 0:
            self.learned.cases += self.cleared.cases
            self.learned.misses += self.cleared.misses
            self.distrust()

    def distrust(self) -> None:
        """Start a stage afresh: an incident's first cases may be among the cleared."""
        self.cleared = Stretch()
        self.stage_left = max(_SHORTEST_STAGE, self.learned.cases // 10)
