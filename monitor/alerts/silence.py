"""`silent_for` rules: labels have stopped coming."""

from abc import abstractmethod
from itertools import pairwise
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple, TypeVar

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
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Ints, rows_by_value
from monitor.times import MINUTE, NEVER, NO_TIME, SECOND, rough_duration

KINDS = "passed", "flagged"  # of cases, by the predicted class
_TIME = itemgetter(0)


class Silence(NamedTuple):
    """The time since the last label of all cases, or of one kind."""

    last_label: int
    since: int  # from when it counts; NEVER while no label is expected
    limit: int


Silences = dict[str | None, Silence]  # by kind; None is for all cases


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
    def _silences(self, segment: int) -> Silences: ...

    @property
    @abstractmethod
    def _shortest_gap(self) -> int:
        """Gaps between labels that are no longer than this need no look."""

    @property
    def _has_kinds(self) -> bool:
        """Whether it also watches the labels of each kind of case."""
        return False

    def _note_run(self, key: Key, rows: Ints, outcomes: Outcomes) -> None:
        """Takes labels among which no kind has a gap that is longer than the shortest."""
        self.state.last_label[key] = int(outcomes.processed_at[rows[-1]])

    def began(self, firing: AlertTransition) -> None:
        """The feed is at fault, and not the model."""

    def start(self, point: Point) -> None:
        if point.time != NO_TIME:
            self._watched(point.time)

    def rewind_clock(self, now: int) -> None:
        super().rewind_clock(now)
        self.state.last_label = {key: min(at, now) for key, at in self.state.last_label.items()}
        if self.state.grace_until != NEVER:
            self.state.grace_until = min(self.state.grace_until, now)

    def resume(self, now: int) -> None:
        """The monitor's own absence is not the feed's silence, so the feed gets time to catch up.

        A deadline that passed unnoticed shows how long the monitor was away, at the least.
        """
        deadlines = map(self._deadline, self._watched(now))
        deadline, limit, _ = min(deadlines, key=_TIME, default=(now, self._shortest_gap, None))
        grace = min(limit, max(now - deadline, MINUTE))
        self.state.grace_until = max(self.state.grace_until, now + grace)

    def expect_takeover(self, takes: int, until: int) -> None:
        self.state.takeover = takes, until

    def retire(self, why: str | None, point: Point) -> None:
        """A model that is back has as long for its first label as a new one."""
        limit = max((self._silences(s)[None].limit for s in self._watched(point.time)), default=0)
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
        for segment in self._watched(now):
            self._fire_before(now, segment, incoming)

    def advance(self, point: Point) -> None:
        for segment in self._watched(point.time):
            self._fire_before(point.time, segment, point)

    def _note_labels(self, segment: int, rows: Ints, incoming: IncomingOutcomes) -> None:
        key, outcomes = (ALL_CLASSES, segment), incoming.outcomes
        times, kinds = outcomes.processed_at[rows], outcomes.predicted[rows] * self._has_kinds
        starts = [len(rows)]
        for of_kind in filter(len, map(np.flatnonzero, (kinds == 0, kinds != 0))):
            ends_gap = np.diff(times[of_kind]) > self._shortest_gap
            starts += [int(of_kind[0]), *of_kind[1:][ends_gap].tolist()]
        for start, end in pairwise(sorted(starts)):
            self._fire_before(time := int(times[start]), segment, incoming)
            if key in self._firing and (kind := self._stalled(key)) in (None, KINDS[kinds[start]]):
                gap = time - self._silences(segment)[kind].last_label
                summary = f"{_labels_of(kind)} are back after {rough_duration(gap)}"
                self._resolve(key, incoming.point(rows[start]), summary, _evidence(gap, kind))
            self._note_run(key, rows[start:end], outcomes)

    def _stalled(self, key: Key) -> str | None:
        """The kind of case that a firing alert is about."""
        return self._firing[key].evidence.get("labels_of")

    def _watched(self, now: int) -> list[int]:
        """The segments that have a deadline. It also starts the clock of those that are new."""
        last_label = self.state.last_label
        if len(last_label) < len(self._breakdown.segments):
            for segment in np.flatnonzero(self._breakdown.held).tolist() if self.rule.per else [0]:
                last_label.setdefault((ALL_CLASSES, segment), now)
        return sorted(key[1] for key in last_label if key not in self._firing or self._stalled(key))

    def _deadline(self, segment: int) -> tuple[int, int, str | None]:
        """The first that is to come, with its limit and kind. A stall can only spread to all."""
        key, (takes, until) = (ALL_CLASSES, segment), self.state.takeover
        found: list[tuple[int, int, str | None]] = [(NEVER, 0, None)]
        for kind, (_, since, limit) in self._silences(segment).items():
            if key not in self._firing or (self._stalled(key) and not kind):
                deadline = since + max(limit, takes * (since < until))
                found.append((max(deadline, self.state.grace_until), limit, kind))
        return min(found, key=_TIME)

    def _fire_before(self, now: int, segment: int, at: IncomingOutcomes | Point) -> None:
        while now > (due := self._deadline(segment))[0]:
            key, (time, _, kind) = (ALL_CLASSES, segment), due
            if isinstance(at, Point):
                point = Point(time, at.event)
            else:
                later = at.outcomes.processed_at.searchsorted(time, "right")
                point = Point(time, at.events_before(int(later)))
            gap = time - self._silences(segment)[kind].last_label
            summary = f"no {_labels_of(kind)} for {rough_duration(gap)}: "
            summary += "the feed, not the model, needs a look"
            if key in self._firing:
                self._refresh(key, point, summary, _evidence(gap, kind), is_worse=True)
            else:
                self._fire(key, point, summary, _evidence(gap, kind))


def _labels_of(kind: str | None) -> str:
    return f"labels of {kind} cases" if kind else "labels"


def _evidence(gap: int, kind: str | None) -> dict[str, Any]:
    return {"silent_seconds": gap / SECOND} | ({"labels_of": kind} if kind else {})


class FixedSilenceEvaluator(SilenceEvaluator[SilenceState]):
    """The rule gives the limit."""

    state_type = SilenceState

    @classmethod
    def takes(cls, rule: Rule, settings: ModelSettings) -> bool:
        return isinstance(rule, SilenceRule) and rule.silent_for != "auto"

    def _silences(self, segment: int) -> Silences:
        last_label = self.state.last_label[ALL_CLASSES, segment]
        return {None: Silence(last_label, last_label, self._shortest_gap)}

    @property
    def _shortest_gap(self) -> int:
        return int(self.rule.silent_for)

    def _quiet_state(self, key: Key) -> AlertState:
        return "ok"

    @property
    def _meaning(self) -> list[Any]:
        return ["silence"]
