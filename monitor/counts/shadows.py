"""Finds when two versions score the same cases: the labels of one also go to an older one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Bools, Ints, run_starts
from monitor.times import HOUR, NO_TIME

_IN_A_ROW = 8  # labels that show a change; a retry may reach two versions of a canary


class ShadowChange(NamedTuple):
    """It is known at `time`, and holds for the predictions from `made` on."""

    time: int
    is_shadow: bool
    made: int


@dataclass
class SharedLabels:
    """Whether the labels of a version's newest predictions go to an older version too."""

    are_shared: bool = False
    newest: int = NO_TIME  # the last prediction whose label bore that out
    against: int = 0  # the labels of later predictions since then

    def changes(self, shared: Bools, made: Ints, arrived: Ints) -> Iterator[ShadowChange]:
        """Takes the version's labels, in order."""
        while len(shared):
            agrees = shared == self.are_shared
            newest = np.maximum.accumulate(np.append(self.newest, np.where(agrees, made, NO_TIME)))
            is_news = made > newest[:-1]
            against = self.against + np.cumsum(is_news & ~agrees)
            against -= np.maximum.accumulate(against * (is_news & agrees))
            if against[at := int((against >= _IN_A_ROW).argmax())] < _IN_A_ROW:
                self.newest, self.against = int(newest[-1]), int(against[-1])
                return
            self.are_shared, self.newest, self.against = not self.are_shared, int(made[at]), 0
            yield ShadowChange(int(arrived[at]), self.are_shared, int(newest[at]) + 1)
            shared, made, arrived = shared[at + 1 :], made[at + 1 :], arrived[at + 1 :]


def are_shared(labels: Outcomes, first_seen: Ints) -> Bools:
    """The outcomes of one label are neighbours. Each has the time at which its version came."""
    is_repeat = (np.diff(labels.time) == 0) & (np.diff(labels.processed_at) == 0)
    (rows,) = is_repeat.nonzero()
    is_repeat[rows] = (labels.ids.gather(rows) == labels.ids.gather(rows + 1)).fill_null(False)
    case = np.append(0, np.cumsum(~is_repeat))
    starts = run_starts(case)
    oldest, newest = (of.reduceat(first_seen, starts)[case] for of in (np.minimum, np.maximum))
    is_the_elder = (first_seen == oldest) & (newest - oldest > HOUR)
    return np.asarray((np.bincount(case)[case] > 1) & ~is_the_elder)
