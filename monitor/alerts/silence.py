"""`silent_for` rules: labels have stopped coming."""

from abc import abstractmethod
from typing import Any, ClassVar, TypeVar

import numpy as np

from monitor.alerts.alert import AlertState, AlertTransition
from monitor.alerts.evaluator import (
    ALL_CLASSES,
    IncomingOutcomes,
    Key,
    Point,
    RuleEvaluator,
    RuleState,
)
from monitor.config.models import ModelSettings
from monitor.config.rules import Rule, SilenceRule
from monitor.stats.arrays import Ints, rows_by_value
from monitor.times import MINUTE, NEVER, NO_TIME, SECOND, rough_duration


class SilenceState(RuleState, tag="silence"):
    """When each segment last had a label; until it has one, when it was first seen."""

    by_key: ClassVar[tuple[str, ...]] = ("last_label",)

    last_label: dict[Key, int] = {}
    grace_until: int = NO_TIME  # NEVER while another model has the traffic
    takeover: tuple[int, int] = 0, NO_TIME  # as in `expect_takeover`


S = TypeVar("S", bound=SilenceState)


class SilenceEvaluator(RuleEvaluator[SilenceRule, S]):
    """It fires at the exact time at which a segment has had no label for long enough."""

    rule_type = SilenceRule

    @abstractmethod
    def _limit(self, segment: int) -> int:
        """How long its present silence may last."""

    @property
    @abstractmethod
    def _shortest_gap(self) -> int:
        """Gaps between labels that are no longer than this need no look."""

    def _silent_since(self, segment: int) -> int:
        """NEVER while no label is expected."""
        return self.state.last_label[ALL_CLASSES, segment]

    def _note_label(self, key: Key, time: int) -> None:
        self.state.last_label[key] = time

    def _note_gap(self, key: Key, start: int, end: int) -> None:
        """A label has ended a gap that was longer than the shortest."""

    def began(self, firing: AlertTransition) -> None:
        """The feed is at fault, and not the model."""

    def start(self, point: Point) -> None:
        if point.time != NO_TIME:
            self._not_firing(point.time)

    def rewind_clock(self, now: int) -> None:
        super().rewind_clock(now)
        self.state.last_label = {key: min(at, now) for key, at in self.state.last_label.items()}
        if self.state.grace_until != NEVER:
            self.state.grace_until = min(self.state.grace_until, now)

    def resume(self, now: int) -> None:
        """The monitor's own absence is not the feed's silence, so the feed gets time to catch up.

        A deadline that passed unnoticed shows how long the monitor was away, at the least.
        """
        deadline, limit = min(
            ((self._deadline(segment), self._limit(segment)) for segment in self._not_firing(now)),
            default=(now, self._shortest_gap),
        )
        grace = min(limit, max(now - deadline, MINUTE))
        self.state.grace_until = max(self.state.grace_until, now + grace)

    def expect_takeover(self, takes: int, until: int) -> None:
        self.state.takeover = takes, until

    def retire(self, why: str | None, point: Point) -> None:
        """A model that is back has as long for its first label as a new one."""
        limit = max(map(self._limit, self._not_firing(point.time)), default=0)
        if why or self.state.grace_until == NEVER:
            self.state.grace_until = NEVER if why else point.time + limit
        for key in sorted(self._firing) if why else ():
            self._resolve(key, point, why or "", self._firing[key].evidence)

    def before(self, incoming: IncomingOutcomes) -> None:
        outcomes = incoming.outcomes
        labeled = outcomes.labeled & (outcomes.sign > 0)
        for segment, rows in rows_by_value(incoming.by_field[self.rule.per].segment):
            self.state.last_label.setdefault(
                (ALL_CLASSES, segment), int(outcomes.processed_at[rows[0]])
            )
            if len(labels := rows[labeled[rows]]):
                self._note_labels(segment, labels, incoming)
        now = int(outcomes.processed_at[-1])
        for segment in self._overdue(now):
            self._fire_within(incoming, segment)

    def advance(self, point: Point) -> None:
        for segment in self._overdue(point.time):
            self._fire_at_deadline(segment, point.event)

    def _note_labels(self, segment: int, rows: Ints, incoming: IncomingOutcomes) -> None:
        key, times = (ALL_CLASSES, segment), incoming.outcomes.processed_at[rows]
        earlier = np.append(self.state.last_label[ALL_CLASSES, segment], times[:-1])
        ends_gap = times > earlier + self._shortest_gap
        ends_gap[0] |= key in self._firing
        for at in np.flatnonzero(ends_gap).tolist():
            start, end = int(earlier[at]), int(times[at])
            if at:
                self._note_label(key, start)
            if key not in self._firing and end > self._deadline(segment):
                self._fire_within(incoming, segment)
            if key in self._firing:
                summary = f"labels are back after {rough_duration(end - start)}"
                evidence = {"silent_seconds": (end - start) / SECOND}
                self._resolve(key, incoming.point(rows[at]), summary, evidence)
            self._note_gap(key, start, end)
        self._note_label(key, int(times[-1]))

    def _not_firing(self, now: int) -> list[int]:
        """Also starts the clock of segments that are new to the rule."""
        last_label = self.state.last_label
        if len(last_label) < len(self._breakdown.segments):
            for segment in np.flatnonzero(self._breakdown.held).tolist() if self.rule.per else [0]:
                last_label.setdefault((ALL_CLASSES, segment), now)
        return [key[1] for key in last_label if key not in self._firing]

    def _overdue(self, now: int) -> list[int]:
        return sorted(segment for segment in self._not_firing(now) if now > self._deadline(segment))

    def _deadline(self, segment: int) -> int:
        since, (takes, until) = self._silent_since(segment), self.state.takeover
        limit = max(self._limit(segment), takes * (since < until))
        return max(since + limit, self.state.grace_until)

    def _fire_within(self, incoming: IncomingOutcomes, segment: int) -> None:
        later = np.searchsorted(
            incoming.outcomes.processed_at, self._deadline(segment), side="right"
        )
        self._fire_at_deadline(segment, incoming.events_before(int(later)))

    def _fire_at_deadline(self, segment: int, event: int) -> None:
        point = Point(self._deadline(segment), event)
        gap = point.time - self.state.last_label[ALL_CLASSES, segment]
        summary = f"no labels for {rough_duration(gap)}: the feed, not the model, needs a look"
        self._fire((ALL_CLASSES, segment), point, summary, {"silent_seconds": gap / SECOND})


class FixedSilenceEvaluator(SilenceEvaluator[SilenceState]):
    """The rule gives the limit."""

    state_type = SilenceState

    @classmethod
    def takes(cls, rule: Rule, settings: ModelSettings) -> bool:
        return isinstance(rule, SilenceRule) and rule.silent_for != "auto"

    def _limit(self, segment: int) -> int:
        return self._shortest_gap

    @property
    def _shortest_gap(self) -> int:
        return int(self.rule.silent_for)

    def _quiet_state(self, key: Key) -> AlertState:
        return "ok"

    @property
    def _meaning(self) -> list[Any]:
        return ["silence"]
