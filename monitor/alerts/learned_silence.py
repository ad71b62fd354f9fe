"""`silent_for: auto`: labels have stopped for longer than is usual for their feed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from monitor.alerts.alert import AlertState
from monitor.alerts.evaluator import (
    ALL_CLASSES,
    IncomingOutcomes,
    Key,
    RuleContext,
    RuleState,
)
from monitor.alerts.silence import SilenceEvaluator, SilenceState
from monitor.config.rules import SilenceRule
from monitor.events.outcomes import Outcomes, new_predictions
from monitor.stats.arrays import Ints
from monitor.times import DAY, HOUR, NEVER, NO_TIME, WEEK

_MARGIN = 1.5  # so a usual weekend covers a long one, and a nightly file may be half a day late
_LEAST_LIMIT = HOUR
_REMEMBERED = 56 * DAY
_WEEKEND = 64 * HOUR  # from Friday at 17:00 to Monday at 9:00


@dataclass
class FeedGaps:
    """The gaps between one segment's labels, from which its limit follows."""

    first_label: int
    first_delay: int  # of that label; the first after a pause takes as long
    longest: dict[int, int] = field(default_factory=dict)  # by the day on which they ended
    limit: int = _LEAST_LIMIT
    silent_since: int = NEVER

    def add(self, start: int, end: int) -> None:
        self.longest[end // DAY] = max(end - start, self.longest.get(end // DAY, 0))

    def learn(self, now: int) -> None:
        """Sets the limit of a silence that begins now."""
        first_day, history = (now - _REMEMBERED) // DAY, min(now - self.first_label, _REMEMBERED)
        self.longest = {day: gap for day, gap in self.longest.items() if day >= first_day}
        *_, second, usual = sorted([0, 0, *self.longest.values()])
        if history >= 3 * WEEK and 2 * usual < history:
            usual = second  # a gap that is part of a schedule has come twice by now
        if history < WEEK:  # it may yet prove to be a weekly file, or to pause at weekends
            usual = max(usual, WEEK if history < DAY else _WEEKEND)
        self.limit = _LEAST_LIMIT + int(_MARGIN * usual)


class LearnedSilenceState(SilenceState, tag="learned silence"):
    """It adds the usual gaps of each segment that has had a label."""

    by_key = ("last_label", "gaps")

    gaps: dict[Key, FeedGaps] = {}
    last_prediction: int = NO_TIME


class LearnedSilenceEvaluator(SilenceEvaluator[LearnedSilenceState]):
    """It learns the limit, and expects no label of a feed that has never had one.

    Late labels thin out once the predictions have ended. Their silence counts from the time
    at which the next one should get its label.
    """

    state_type = LearnedSilenceState

    def __init__(self, rule: SilenceRule, context: RuleContext, stored: RuleState | None) -> None:
        super().__init__(rule, context, stored)
        self._predictions = np.array([self.state.last_prediction])  # then those of this batch

    def look_ahead(self, outcomes: Outcomes | None, unlabeled: Outcomes | None) -> None:
        times = [np.array([self.state.last_prediction])]
        times += [rows.processed_at[at] for rows, at in new_predictions(outcomes, unlabeled)]
        self._predictions = np.sort(np.concatenate(times), kind="stable")
        self.state.last_prediction = int(self._predictions[-1])
        for gaps in self.state.gaps.values() if len(self._predictions) > 1 else ():
            if gaps.silent_since == NEVER:
                gaps.silent_since = int(self._predictions[1]) + gaps.first_delay

    def rewind_clock(self, now: int) -> None:
        super().rewind_clock(now)
        self.state.last_prediction = min(self.state.last_prediction, now)
        for gaps in self.state.gaps.values():
            gaps.first_label = min(gaps.first_label, now)
            gaps.longest = {day: gap for day, gap in gaps.longest.items() if day <= now // DAY}
            if gaps.silent_since != NEVER:
                gaps.silent_since = min(gaps.silent_since, now)

    def _note_labels(self, segment: int, rows: Ints, incoming: IncomingOutcomes) -> None:
        if (key := (ALL_CLASSES, segment)) not in self.state.gaps:
            first = int(incoming.outcomes.processed_at[rows[0]])
            came = int(incoming.outcomes.prediction_counted_at[rows[0]])
            self.state.gaps[key] = FeedGaps(first, first - came if NO_TIME < came < first else 0)
            self._note_label(key, first)
        super()._note_labels(segment, rows, incoming)

    def _note_label(self, key: Key, time: int) -> None:
        super()._note_label(key, time)
        (gaps := self.state.gaps[key]).learn(time)
        later = self._predictions[self._predictions.searchsorted(time - gaps.limit) :]
        if len(later) and later[0] <= time:
            gaps.silent_since = time
        else:
            gaps.silent_since = int(later[0]) + gaps.first_delay if len(later) else NEVER

    def _note_gap(self, key: Key, start: int, end: int) -> None:
        self.state.gaps[key].add(start, end)

    def _silent_since(self, segment: int) -> int:
        gaps = self.state.gaps.get((ALL_CLASSES, segment))
        return gaps.silent_since if gaps else NEVER

    def _limit(self, segment: int) -> int:
        gaps = self.state.gaps.get((ALL_CLASSES, segment))
        return gaps.limit if gaps else _LEAST_LIMIT

    @property
    def _shortest_gap(self) -> int:
        return _LEAST_LIMIT // 2

    def _quiet_state(self, key: Key) -> AlertState:
        if not (gaps := self.state.gaps.get(key)):
            return "no_data"
        return "learning" if self.state.last_label[key] - gaps.first_label < WEEK else "ok"

    @property
    def _meaning(self) -> list[Any]:
        return ["learned silence"]
