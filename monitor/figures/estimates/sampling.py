"""Says what a model's recent history shows of which cases are chosen for a label."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.counts.calendar import Period
from monitor.figures.estimates.tiers import Tiers
from monitor.figures.reason import Reason


class Sampling(NamedTuple):
    """Each part is worked out when it is first asked for."""

    decider: Callable[[], Reason | None] = lambda: None  # labels follow another model or version
    has_self_reports: Callable[[], bool] = bool  # errors get a label that others would not
    # For the classes that are sampled, and the parts in a doubling. None without predictions.
    tiers: Callable[[tuple[bool, ...], int], Tiers | None] = lambda *_: None
    # The versions that were shadows in a period, each with the share of it for which it was one.
    shadows: Callable[[Period], dict[str, float]] = lambda _: {}
