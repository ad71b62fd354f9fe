"""How far the predictions usually are from the reference at each time of day.

The reference is a mix of all hours and weekdays, so any one hour differs from it. A gap counts only
as far as it lies beyond all gaps of the last two weeks at about the same time of day.
"""

from dataclasses import dataclass, field

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.times import DAY, HOUR

_DAYS = 14


@dataclass
class UsualGaps:
    """Gaps are by input, segment and point. NaN is unknown."""

    by_hour: dict[int, Floats] = field(default_factory=dict)

    def lacks(self, now: int) -> bool:
        return now // HOUR not in self.by_hour

    def learn(self, now: int, gaps: Floats) -> None:
        self.by_hour[now // HOUR] = gaps.astype(np.float16)
        oldest = (now - _DAYS * DAY) // HOUR - 1
        while (first := next(iter(self.by_hour))) < oldest:
            del self.by_hour[first]

    def forget(self, since: int, segment: int) -> None:
        for hour, gaps in self.by_hour.items():
            if hour >= since // HOUR:
                is_kept = np.arange(gaps.shape[1])[:, None] != segment
                self.by_hour[hour] = np.where(is_kept, gaps, np.nan)

    def days(self, now: int) -> float:
        """How much has been learned."""
        return (now - next(iter(self.by_hour)) * HOUR) / DAY if self.by_hour else 0

    def bounds(self, now: int, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """The lowest and the highest. No gap at all is always usual."""
        lowest, highest = np.zeros((2, *shape))
        for day in range(1, _DAYS + 1):
            for hour in range(now // HOUR - 24 * day - 1, now // HOUR - 24 * day + 2):
                if (gaps := self.by_hour.get(hour)) is not None:
                    for bound, outer in (lowest, np.fmin), (highest, np.fmax):
                        known = bound[:, : gaps.shape[1]]
                        outer(known, gaps, out=known)
        return lowest, highest

    def renumber(self, ids: Ints) -> None:
        for hour, gaps in self.by_hour.items():
            (kept,) = (ids[: gaps.shape[1]] >= 0).nonzero()
            own = np.full((len(gaps), ids.max(initial=-1) + 1, gaps.shape[2]), np.nan, gaps.dtype)
            own[:, ids[kept]] = gaps[:, kept]
            self.by_hour[hour] = own
