"""What all kinds of rule share: one rule, applied to one model.

A rule's transitions depend on the outcomes and their times alone: not on where a batch ends, nor
on when the clock is looked at. What is due at a time comes before the outcomes of that time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast

import numpy as np
from msgspec import field

from monitor.alerts.alert import Alert, AlertState, AlertTransition, Subject
from monitor.alerts.incidents import Incidents
from monitor.alerts.releases import Release
from monitor.config.models import ModelSettings
from monitor.config.rules import Rule
from monitor.config.values import Span
from monitor.counts.breakdown import Breakdown
from monitor.counts.delays import GrowingTriangle
from monitor.counts.first_day import FirstDay
from monitor.counts.grids import Grid
from monitor.counts.model import CountedModel
from monitor.counts.segmented import SegmentedOutcomes
from monitor.events.outcomes import Outcomes
from monitor.events.records import Record
from monitor.figures.window import WindowView
from monitor.stats.arrays import Ints
from monitor.times import NEVER

ALL_CLASSES = -1

Key = tuple[int, int]  # a class id or ALL_CLASSES, and a segment id


class Point(NamedTuple):
    """When something happened, by the clock and by the model's count of outcomes."""

    time: int
    event: int


class IncomingOutcomes(NamedTuple):
    """Outcomes that are about to enter the windows."""

    by_field: dict[str | None, SegmentedOutcomes]
    events: Ints  # the model's count of outcomes after each
    is_replay: bool = False

    @property
    def outcomes(self) -> Outcomes:
        return self.by_field[None].outcomes

    def point(self, row: int) -> Point:
        return Point(int(self.outcomes.processed_at[row]), int(self.events[row]))

    def has_timestamp(self, row: int) -> bool:
        """Whether its prediction came with one. Any other has the time of its arrival."""
        rows = self.outcomes
        arrived = min(rows.prediction_counted_at[row], rows.processed_at[row])
        return self.is_replay or bool(rows.predicted_at[row] != arrived)

    def events_before(self, row: int) -> int:
        return int(self.events[row] - self.outcomes.sign[row])


class RuleContext(NamedTuple):
    """The model that a rule is applied to, and where its transitions go."""

    model: str
    counts: CountedModel
    transitions: list[AlertTransition]  # of each class; the engine passes them to `incidents`
    timed: bool  # False in a replay without timestamps, whose clock counts rows
    view: Callable[[str | None, Span, bool], WindowView]  # a field's window now, with estimates?
    champion: str | None = None  # in a comparison
    version: str | None = None  # the challenger, in a comparison of versions
    releases: list[Release] = []  # the oldest first
    predecessors: Callable[[], list[CountedModel]] = list  # the models that it took over from
    evaluators: "Sequence[RuleEvaluator[Any, Any]]" = ()  # of all its rules, once they are made
    # Incoming rows of this time are a backlog without timestamps, whose order may mean nothing.
    untested_at: Callable[[], int] = lambda: NEVER

    @property
    def settings(self) -> ModelSettings:
        return self.counts.settings

    @property
    def first_day(self) -> FirstDay:
        return self.counts.state.first_day

    def triangle(self, field: str | None, only_trusted: bool = False) -> GrowingTriangle:
        """That of a whole model goes on from its predecessors'."""
        models = [self.counts, *(() if field else self.predecessors())]
        by_field = (m.delays.trusted if only_trusted else m.delays.triangles for m in models)
        return GrowingTriangle.joined([t for triangles in by_field if (t := triangles.get(field))])


class RuleState(Record):
    """What is stored of every rule. Each kind adds to it."""

    by_key: ClassVar[tuple[str, ...]] = ()  # the kind's own dicts and sets of `Key`

    meaning: list[Any] = []  # the settings under which this state still holds
    firing: dict[Key, AlertTransition] = {}
    incidents: Incidents = field(default_factory=Incidents)

    def close_incidents(self, now: int) -> None:
        """Its alerts were resolved from outside. It keeps what it has learned."""
        self.firing, self.incidents = {}, Incidents()

    def rekey(self, new_key: Callable[[Key], Key | None]) -> None:
        """Where it gives None, the entry is dropped."""
        for name in ("firing", *self.by_key):
            old = getattr(self, name)
            keys = {key: new for key in old if (new := new_key(key))}
            kept = {*keys.values()} if isinstance(old, set) else {keys[k]: old[k] for k in keys}
            setattr(self, name, kept)


R = TypeVar("R", bound=Rule)
S = TypeVar("S", bound=RuleState)


class RuleEvaluator(ABC, Generic[R, S]):
    """A kind of rule sets the two types, and changes nothing but its `state`."""

    reads_delays = False  # whether it needs a delay triangle by its field
    rule_type: type[R]
    state_type: type[S]

    def __init__(self, rule: R, context: RuleContext, stored: RuleState | None) -> None:
        """It goes on from `stored` if that still means the same."""
        self.rule, self._context = rule, context
        self._class_ids = self.watched_classes(rule, context.settings)
        meaning = [rule.per, *self._meaning]
        is_kept = isinstance(stored, self.state_type) and stored.meaning == meaning
        self.state = state = cast(S, stored) if is_kept else self.state_type(meaning)
        state.rekey(lambda key: key if key[0] in self._class_ids else None)
        state.firing = {
            k: replace(c, annotations=rule.annotations) for k, c in state.firing.items()
        }
        state.incidents.keep_only({c.subject.class_name for c in self.causes}, rule.annotations)

    @classmethod
    def takes(cls, rule: Rule, settings: ModelSettings) -> bool:
        return isinstance(rule, cls.rule_type)

    @staticmethod
    def watched_classes(rule: Rule, settings: ModelSettings) -> list[int]:
        classes = settings.reported_classes
        wanted = [class_id for name, class_id in classes.items() if rule.class_ in (None, name)]
        return wanted if rule.is_by_class else [ALL_CLASSES]

    @classmethod
    def baseline_key(cls, rule: R, settings: ModelSettings) -> list[Any] | None:
        """The settings under which what it has learned holds; None if it has no baseline."""
        return None

    @classmethod
    def grids(cls, rule: R, settings: ModelSettings) -> dict[str, Grid]:
        """By reader: how it needs the buckets of the predictions to be cut."""
        return {}

    @property
    def _breakdown(self) -> Breakdown:
        return self._context.counts.outcomes[self.rule.per]

    @property
    def _firing(self) -> dict[Key, AlertTransition]:
        return self.state.firing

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

    def start(self, point: Point) -> None:
        """The rule has been made or restored."""

    def look_ahead(self, outcomes: Outcomes | None, unlabeled: Outcomes | None) -> None:
        """A whole batch, before any of it is counted or its time has passed."""

    def batch_end(self, outcomes: Outcomes, events: Ints, start: int) -> int:
        """How far from `start` the windows may take these outcomes in one go."""
        return len(outcomes)

    @property
    def next_evaluation(self) -> int:
        """The next time at which `after` must be called, with the windows as they are then."""
        return NEVER

    @property
    def is_idle(self) -> bool:
        """Whether the next prediction may bring `next_evaluation` forward."""
        return False

    def note_unlabeled(self, rows: Outcomes) -> None:
        """Predictions that came without a label, and with sign -1 those that have got one.

        Sign 0 is both at once. All that were processed before a time are given before anything else
        of that time. They may be given ahead of the outcomes among them, and of `advance` to it.
        """

    @abstractmethod
    def before(self, incoming: IncomingOutcomes) -> None:
        """Look at outcomes, and the time up to the last of them, before the windows take them."""

    @abstractmethod
    def advance(self, point: Point) -> None:
        """Time passes with no outcome."""

    def after(self, point: Point, is_end: bool = False) -> None:
        """The windows have caught up with `before` or `advance`. A replay has an end."""

    def resume(self, now: int) -> None:
        """There was a time, ending now, in which no label could reach the monitor."""

    def note_release(self, release: Release, point: Point) -> None:
        """It has come or, if it has an `until`, ended."""

    def inherit(self, old: S | None, release: Release, point: Point) -> None:
        """The model has taken over from one with that state; None if that is undone."""

    def expect_takeover(self, takes: int, until: int) -> None:
        """Up to that time another model may take over, and it takes so long to tell."""

    def retire(self, why: str | None, point: Point) -> None:
        """Another model has taken over its traffic; None if it has its own again."""

    def rewind_clock(self, now: int) -> None:
        """The clock went back to `now`. Whatever is dated later gets that date."""
        self.state.firing = {key: cause.no_later_than(now) for key, cause in self._firing.items()}
        self.state.incidents.rewind_clock(now)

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
            self.state.rekey(lambda key: (key[0], new) if (new := int(ids[key[1]])) >= 0 else None)

    @abstractmethod
    def _quiet_state(self, key: Key) -> AlertState: ...

    @property
    @abstractmethod
    def _meaning(self) -> list[Any]:
        """The settings under which stored state still means the same, as plain values."""

    def _details(self, key: Key) -> Callable[[], dict[str, Any]]:
        """More of its present state, which any thread may work out later."""
        return dict

    def _unwatched(self) -> dict[int, str]:
        """The classes in which the labels so far give it nothing to watch, and why."""
        return {}

    def alerts(self) -> Iterator[Alert]:
        starts = self.state.incidents.starts_by_class(self._firing.values())
        unwatched = self._unwatched()
        for class_id in self._class_ids:
            for segment in range(len(self._breakdown.segments)):
                cause = self._cause(key := (class_id, segment))
                reason = None if cause else unwatched.get(class_id)
                state = "firing" if cause else "no_data" if reason else self._quiet_state(key)
                subject = self._subject(key)
                incident = starts.get((subject.class_name, subject.segment))
                details = dict if reason else self._details(key)
                yield Alert(subject, state, self.rule.labels, cause, incident, details, reason)

    def _cause(self, key: Key) -> AlertTransition | None:
        return self._firing.get(key)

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
        subject, given = self._subject(key), (self.rule.labels, self.rule.annotations)
        cause = AlertTransition(subject, "firing", *point, point.time, summary, evidence, *given)
        self._firing[key] = cause
        self._emit(key, cause)

    def _refresh(
        self, key: Key, point: Point, summary: str, evidence: dict[str, Any], is_worse: bool
    ) -> None:
        """Keeps a firing alert current. Receivers hear of it only if it is clearly worse."""
        self._firing[key] = cause = replace(self._firing[key], summary=summary, evidence=evidence)
        if is_worse:
            self._firing[key] = cause = replace(cause, **point._asdict())
            worse = replace(cause, summary=f"Worse: {summary}", evidence=evidence | {"worse": True})
            self._emit(key, worse)

    def _resolve(self, key: Key, point: Point, summary: str, evidence: dict[str, Any]) -> None:
        cause, when = self._firing.pop(key), point._asdict()
        resolution = replace(cause, state="resolved", summary=summary, evidence=evidence, **when)
        self._emit(key, resolution)

    def _emit(self, key: Key, transition: AlertTransition) -> None:
        self._context.transitions.append(transition)
