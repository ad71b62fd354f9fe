"""What all kinds of rule share: one rule, applied to one model.

A rule's transitions depend on the outcomes and their times alone: not on where a batch ends, nor
on when the clock is looked at. What is due at a time comes before the outcomes of that time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from monitor.alerts.alert import Alert, AlertState, AlertTransition, Subject
from monitor.alerts.incidents import Incidents
from monitor.config.monitoring import ModelSettings, Rule
from monitor.config.values import Span
from monitor.counts.breakdown import Breakdown
from monitor.counts.contents import SegmentedOutcomes
from monitor.counts.recent import RecentDivision
from monitor.events.outcomes import Outcomes
from monitor.figures.window import WindowView
from monitor.stats.arrays import Ints
from monitor.store.records import alerts as records
from monitor.times import NEVER

ALL_CLASSES = -1

Key = tuple[int, int]  # a class id or ALL_CLASSES, and a segment id


T = TypeVar("T")


def renumbered(by_key: Mapping[Key, T], ids: Ints) -> dict[Key, T]:
    return {(c, int(ids[old])): each for (c, old), each in by_key.items() if ids[old] >= 0}


class Point(NamedTuple):
    """When something happened, by the clock and by the model's count of outcomes."""

    time: int
    event: int


class IncomingOutcomes(NamedTuple):
    """Outcomes that are about to enter the windows."""

    by_field: dict[str | None, SegmentedOutcomes]
    events: Ints  # the model's count of outcomes after each

    @property
    def outcomes(self) -> Outcomes:
        return self.by_field[None].outcomes

    def point(self, row: int) -> Point:
        return Point(int(self.outcomes.processed_at[row]), int(self.events[row]))

    def events_before(self, row: int) -> int:
        return int(self.events[row] - self.outcomes.sign[row])


class RuleContext(NamedTuple):
    """The model that a rule is applied to, and where its transitions go."""

    model: str
    settings: ModelSettings
    breakdowns: dict[str | None, Breakdown]
    transitions: list[AlertTransition]  # of each class; the engine passes them to `incidents`
    timed: bool  # False in a replay without timestamps, whose clock counts rows
    view: Callable[[str | None, Span], WindowView]  # of a segment field and a window, now
    recent: RecentDivision


class RuleEvaluator(ABC):
    def __init__(self, rule: Rule, context: RuleContext, by_class: bool) -> None:
        self.rule, self._context = rule, context
        self._breakdown = context.breakdowns[rule.per]
        classes = context.settings.reported_classes
        wanted = [class_id for name, class_id in classes.items() if rule.class_ in (None, name)]
        self._class_ids = wanted if by_class else [ALL_CLASSES]
        self._firing: dict[Key, AlertTransition] = {}
        self.incidents = Incidents()

    def is_about(self, subject: Subject) -> bool:
        """Each tag has its own evaluator of a rule."""
        classes = self._context.settings.reported_classes
        return subject.name == self.rule.name and subject.class_name in (None, *classes)

    @property
    def causes(self) -> list[AlertTransition]:
        return list(self._firing.values())

    def began(self, firing: AlertTransition) -> int | None:
        """Since when the predictions have not been normal; None if it says nothing of them."""
        began = firing.evidence.get("began")
        return int(np.datetime64(began[:-1], "us").astype(int)) if began else firing.time

    def start(self, point: Point) -> None:  # noqa: B027
        """The rule has been made or restored."""

    def batch_end(self, outcomes: Outcomes, events: Ints, start: int) -> int:
        """How far from `start` the windows may take these outcomes in one go."""
        return len(outcomes)

    @property
    def next_evaluation(self) -> int:
        """The next time at which `after` must be called, with the windows as they are then."""
        return NEVER

    def note_unlabeled(self, rows: Outcomes) -> None:  # noqa: B027
        """Predictions that came without a label, and with sign -1 those that have got one.

        Sign 0 is both at once. All that were processed before a time are given before anything else
        of that time. They may be given ahead of the outcomes among them, and of `advance` to it.
        """

    @abstractmethod
    def before(self, incoming: IncomingOutcomes) -> None:
        """Look at outcomes, and the time up to the last of them, before the windows take them."""

    @abstractmethod
    def advance(self, point: Point) -> None:
        """Time passes with no outcome. The windows have not aged yet."""

    def after(self, point: Point, is_end: bool = False) -> None:  # noqa: B027
        """The windows have caught up with `before` or `advance`. A replay has an end."""

    def resume(self, now: int) -> None:  # noqa: B027
        """There was a time, ending now, in which no label could reach the monitor."""

    def set_back(self, now: int) -> None:
        """The clock was set back to `now`. Whatever is dated later gets that date."""
        self._firing = {key: cause.no_later_than(now) for key, cause in self._firing.items()}
        self.incidents.set_back(now)

    def accept(self, class_name: str | None, segment: str | None, point: Point) -> None:
        """The present rate of these alerts is normal from now on."""
        for key in self.firing_for(class_name, segment):
            evidence = self._firing[key].evidence | {"accepted": True}
            summary = f"Accepted, not recovered: {self._accept(key, point)}."
            self._resolve(key, point, summary, evidence)

    def firing_for(self, class_name: str | None, segment: str | None) -> list[Key]:
        return [
            key
            for key, cause in sorted(self._firing.items())
            if class_name in (None, cause.subject.class_name)
            and segment in (None, cause.subject.segment)
        ]

    def _accept(self, key: Key, point: Point) -> str:
        """Only for a rule that has a baseline. Returns what it now is, in words."""
        raise NotImplementedError

    def renumber(self, field: str, ids: Ints, point: Point, why: str) -> None:
        """Each segment of the field has a new id, or -1 if it is gone."""
        if field == self.rule.per:
            for key in [key for key in sorted(self._firing) if ids[key[1]] < 0]:
                self._resolve(key, point, why, self._firing[key].evidence)
            self._firing = renumbered(self._firing, ids)

    @abstractmethod
    def _quiet_state(self, key: Key) -> AlertState: ...

    @property
    @abstractmethod
    def _state_key(self) -> list[Any]:
        """The settings under which saved state still means the same."""

    @abstractmethod
    def _save(self) -> records.RuleState: ...

    @abstractmethod
    def _restore(self, stored: records.RuleState) -> None: ...

    def alerts(self) -> Iterator[Alert]:
        starts = self.incidents.starts_by_class(self._firing.values())
        for class_id in self._class_ids:
            for segment in range(len(self._breakdown.segments)):
                cause = self._firing.get(key := (class_id, segment))
                state = "firing" if cause else self._quiet_state(key)
                subject = self._subject(key)
                incident = starts.get((subject.class_name, subject.segment))
                yield Alert(subject, state, self.rule.labels, cause, incident)

    def save(self) -> records.Rule:
        firing = [(key, cause.save()) for key, cause in self._firing.items()]
        state_key = [self.rule.per, *self._state_key]
        return records.Rule(state_key, firing, self.incidents.save(), self._save())

    def restore(self, stored: records.Rule) -> None:
        if stored.state_key == [self.rule.per, *self._state_key]:
            self._firing = {
                key: replace(AlertTransition.restored(cause), annotations=self.rule.annotations)
                for key, cause in stored.firing
                if key[0] in self._class_ids
            }
            watched = {cause.subject.class_name for cause in self._firing.values()}
            self.incidents = Incidents.restored(stored.incidents, watched, self.rule.annotations)
            self._restore(stored.state)

    def _subject(self, key: Key) -> Subject:
        class_id, segment = key
        return Subject(
            self.rule.name,
            self.rule.severity,
            self._context.model,
            None if class_id == ALL_CLASSES else self._context.settings.class_names[class_id],
            self.rule.per,
            self._breakdown.segments[segment] if self.rule.per else None,
        )

    def _fire(self, key: Key, point: Point, summary: str, evidence: dict[str, Any]) -> None:
        subject, own = self._subject(key), (self.rule.labels, self.rule.annotations)
        cause = AlertTransition(subject, "firing", *point, point.time, summary, evidence, *own)
        self._firing[key] = cause
        self._context.transitions.append(cause)

    def _refresh(
        self, key: Key, point: Point, summary: str, evidence: dict[str, Any], is_worse: bool
    ) -> None:
        """Keeps a firing alert current. Receivers hear of it only if it is clearly worse."""
        self._firing[key] = cause = replace(self._firing[key], summary=summary, evidence=evidence)
        if is_worse:
            self._firing[key] = cause = replace(cause, **point._asdict())
            worse = replace(cause, summary=f"Worse: {summary}", evidence=evidence | {"worse": True})
            self._context.transitions.append(worse)

    def _resolve(self, key: Key, point: Point, summary: str, evidence: dict[str, Any]) -> None:
        cause, when = self._firing.pop(key), point._asdict()
        resolution = replace(cause, state="resolved", summary=summary, evidence=evidence, **when)
        self._context.transitions.append(resolution)
