"""Turns a false-alarm budget given in time into a credit for each case (see `stats.spike`).

Credit accrues with time and is paid out over the following cases, so what is paid never exceeds
what has accrued, whatever the traffic does. Three pots pay at different speeds, so that neither
a trickle nor a lump of a million labels is left without.
"""

from dataclasses import dataclass, field

import numpy as np

from monitor.stats.arrays import Floats, Ints

HEAD_START = 0.01  # of the budget, so that the first cases are judged too; repaid from income

_PAID = np.array([1e-2, 1e-4, 1e-6])  # the share of each pot that a case takes
_LONGEST_PASS = 4096
_KEPT = (1 - _PAID[:, None]) ** np.arange(_LONGEST_PASS + 1)  # after so many cases


@dataclass
class TimeCredit:
    period: int
    last: int | None = None
    pots: list[float] = field(default_factory=lambda: [HEAD_START / len(_PAID)] * len(_PAID))

    def pay(self, moments: Ints) -> Floats:
        """Each case's credit."""
        paid = np.empty(len(moments))
        for start in range(0, len(moments), _LONGEST_PASS):
            part = slice(start, start + _LONGEST_PASS)
            paid[part] = self._pay(moments[part])
        return paid

    def _pay(self, moments: Ints) -> Floats:
        first, last, cases = moments.item(0), moments.item(-1), len(moments)
        income = (1 - HEAD_START) / self.period / len(_PAID)
        waited = 0 if self.last is None else first - self.last
        pots = np.array(self.pots) + waited * income
        kept = _KEPT[:, :cases]
        if first == last:  # as in every live batch
            paid, pots = (_PAID * pots) @ kept, pots * _KEPT[:, cases]
        else:
            deposits = np.cumsum(np.diff(moments, prepend=first) * income / kept, axis=1)
            held = (deposits + pots[:, None]) * kept
            paid, pots = _PAID @ held, held[:, -1] * (1 - _PAID)
        self.last, self.pots = last, pots.tolist()
        return np.asarray(paid)
