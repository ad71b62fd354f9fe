"""Says what a model's recent history shows of which cases are chosen for a label."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.figures.reason import Reason
from monitor.stats.imputation import Counts


class Sampling(NamedTuple):
    """Each part is worked out when it is first asked for."""

    decider: Callable[[], Reason | None] = lambda: None  # labels follow another model or version
    has_self_reports: Callable[[], bool] = bool  # errors get a label that others would not
    recent: Callable[[], list[Counts]] = list  # the labeled and the unlabeled, if there are any
