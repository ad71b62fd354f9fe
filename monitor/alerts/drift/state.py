"""What is stored of a drift rule."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec import field

from monitor.alerts.drift.rows import NewPredictions
from monitor.alerts.drift.spans import SpanState
from monitor.alerts.evaluator import (
    Key,
    RuleState,
)
from monitor.counts.contents import Parts
from monitor.events.records import Array
from monitor.times import NEVER, NO_TIME

_WORSE_BY = 0.3  # a distance is at most 1, so a large one cannot double


@dataclass
class OpenWarning:
    """What is kept of a warning while it fires."""

    first_span: int  # sizes over a longer one are larger, and do not show that it got worse
    span: int  # the longest that has been unusual
    began: int
    settled: int  # when its first span held nothing from before it
    notified: float  # the size that receivers were told of
    refresh_at: int
    is_clear: bool
    is_first_day: bool  # its time of day had not been seen before
    # The point that was last the most unusual, whether it was too high, and its share then.
    furthest: tuple[int, bool, float] | None = None
    is_of_scores: bool = False  # they have been unusual, and not only the class's share

    def worse_from(self, span: int) -> float:
        size = min(2 * self.notified, self.notified + _WORSE_BY)
        return size if span <= self.first_span else math.inf


class DriftState(RuleState, tag="drift"):
    """The reference, and how far the predictions usually are from it."""

    by_key = ("warnings", "earlier")

    reference: Parts = ()
    segments: int = 0  # when it was read. Every array here has that many.
    renew_at: int = NO_TIME  # the first prediction from then on has it renewed
    retry_at: int = NO_TIME  # likewise, one of a segment that it has too few of
    reference_due: int = NEVER
    is_complete: bool = False  # it has a whole week
    counted: Array | None = None  # in the evaluations since it was last found to fit
    buffered: list[NewPredictions] = []
    spans: dict[int, SpanState] = {}
    peaks: dict[int, Array] = {}  # by day: the highest ratio of each class and segment
    margin: Array = field(default_factory=lambda: np.ones((1, 0)))  # the ratio that warns
    review_at: int = NO_TIME
    warnings: dict[Key, OpenWarning] = {}
    earlier: dict[Key, list[int]] = {}  # when the warnings of the last week began
    judged_until: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    has_learned: Array = field(default_factory=lambda: np.zeros(0, bool))
    now: int = NO_TIME
    known_until: int = NO_TIME  # it has every prediction that came before this time
    due: int = NEVER  # while all spans are empty, nothing is

    def close_incidents(self, now: int) -> None:
        self.warnings = {}
        super().close_incidents(now)
