"""A spike rule's false-alarm budget, as the credit that each case brings to its test."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.config.values import Span
from monitor.stats.arrays import Floats, Ints
from monitor.stats.credit import TimeCredit
from monitor.times import DAY

DEFAULT_CASES = 50_000
DEFAULT_PERIOD = 90 * DAY


@dataclass
class Budget:
    """One class's budget, which all its segments share. With both limits, both hold."""

    cases: int | None
    time: TimeCredit | None

    @classmethod
    def of(cls, span: Span | None) -> Self:
        if span is None:
            return cls(DEFAULT_CASES, TimeCredit(DEFAULT_PERIOD))
        return cls(span.count, TimeCredit(span.duration) if span.duration else None)

    def pay(self, moments: Ints) -> Floats:
        """The logarithm of each case's credit."""
        most = -math.log(self.cases) if self.cases else 0.0
        return (
            np.minimum(self.time.pay(moments), most) if self.time else np.full(len(moments), most)
        )

    def steady_credit(self, time_per_case: float | None) -> float:
        """What each case gets in even traffic."""
        limits = [1 / self.cases if self.cases else 1.0]
        if self.time and time_per_case:
            limits.append(time_per_case / self.time.period)
        return min(limits)
