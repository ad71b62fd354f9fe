"""A spike rule's false-alarm budget, as the credit that each case brings to its test."""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.config.values import Span
from monitor.stats.arrays import Floats, Ints
from monitor.stats.credit import INITIAL_CREDIT, TimeCredit
from monitor.times import DAY

DEFAULT_CASES = 50_000
DEFAULT_PERIOD = 90 * DAY

_CASES_AHEAD = 1000


@dataclass
class Budget:
    """One class's budget, which all its segments share. With both limits, both hold."""

    cases: int | None
    time: TimeCredit | None
    weight: float = 1.0  # the labeled cases that each one that is tested stands for

    @classmethod
    def of(cls, span: Span | None, classes: int, before: Self | None = None) -> Self:
        """Each class has cases of its own, but time passes once for all of them."""
        cases, period = (span.count, span.duration) if span else (DEFAULT_CASES, DEFAULT_PERIOD)
        time = TimeCredit(period * classes) if period else None
        kept = before and before.time
        time = kept if time and kept and kept.period == time.period else time
        return cls(cases, time, before.weight if before else 1.0)

    def pay(self, times: Ints) -> Floats:
        most = min(self.weight / (self.cases or 1), 1)
        if self.time is None:
            return np.full(len(times), most)
        return np.minimum(self.time.pay(times), most)

    def skip_to(self, time: int) -> None:
        """The test by period has spent the time so far, so no case is paid for it."""
        self.time = self.time and TimeCredit(self.time.period, time)

    def of_period(self, share: float, elapsed: int, length: int, cases: float) -> float:
        """The credit of a period with so many cases, in a segment with this share of all."""
        at_first = INITIAL_CREDIT / 10 / max(elapsed, length)  # it adds up slowly
        in_time = share * length * (1 / self.time.period + at_first) if self.time else math.inf
        return max(
            min(in_time, self.weight * cases / self.cases if self.cases else math.inf), 1e-12
        )

    def coming_credit(self, now: int, time_per_case: float) -> float:
        """What each of the next cases would get in even traffic."""
        times = now + (np.arange(_CASES_AHEAD) * time_per_case).astype(np.int64)
        return float(deepcopy(self).pay(times).mean())
