"""Turns a false-alarm budget given in time into a credit for each case (see `stats.spike`).

Credit accrues with time and is paid out over the following cases, so what is paid never exceeds
what has accrued, whatever the traffic does. Three pots pay at different speeds, so that neither
a trickle nor a lump of a million labels is left without.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.spike import recurrence

_PAID_PER_CASE = np.array([1e-2, 1e-4, 1e-6])
_HEAD_START = 0.01  # of the budget, so that the first cases are judged too; repaid from income


@dataclass
class TimeCredit:
    period: int
    last: int | None = None
    log_pots: list[float] = field(
        default_factory=lambda: [math.log(_HEAD_START / len(_PAID_PER_CASE))] * len(_PAID_PER_CASE)
    )

    def pay(self, moments: Ints) -> Floats:
        """The logarithm of each case's credit."""
        waited = np.diff(moments, prepend=moments[0] if self.last is None else self.last)
        with np.errstate(divide="ignore"):
            income = np.log(waited * ((1 - _HEAD_START) / self.period / len(_PAID_PER_CASE)))
        kept = np.repeat(np.log1p(-_PAID_PER_CASE)[:, None], len(moments), axis=1)
        pots = recurrence(np.array(self.log_pots), income, kept)
        self.last, self.log_pots = int(moments[-1]), pots[:, -1].tolist()
        paid = (_PAID_PER_CASE / (1 - _PAID_PER_CASE)) @ np.exp(np.maximum(pots, -600))
        log_paid: Floats = np.log(paid)
        return log_paid
