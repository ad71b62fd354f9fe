"""Says what a model's recent history shows of which cases are chosen for a label."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.stats.imputation import Counts


class Sampling(NamedTuple):
    """Each part is worked out when it is first asked for."""

    decider: Callable[[], str | None] = lambda: None  # another model, whose predictions decide
    has_self_reports: Callable[[], bool] = bool  # errors get a label that others would not
    recent: Callable[[], list[Counts]] = list  # the labeled and the unlabeled, if there are any
