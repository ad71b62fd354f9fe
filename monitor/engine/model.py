"""One model: its counts, and the rules that are evaluated on them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.alerts.alert import AlertTransition
from monitor.alerts.evaluator import IncomingOutcomes, Point, RuleContext
from monitor.alerts.kinds import AnyRuleState, Evaluator, evaluators_for, kind_of
from monitor.alerts.releases import Release
from monitor.alerts.shadows import shadows_of
from monitor.config.models import CROSSED_VALUES, VERSION, ModelSettings
from monitor.config.rules import Rule
from monitor.config.values import Span
from monitor.counts.calendar import Calendar
from monitor.counts.delays import LabelDelays
from monitor.counts.grids import Grid
from monitor.counts.model import ALL_TIME, CountedModel, CountsState
from monitor.counts.segments import Segments, SegmentsState
from monitor.counts.traffic import Traffic
from monitor.engine.cases import Cases, CasesView
from monitor.engine.grace import kept_settings
from monitor.engine.segment_eviction import ModelRows, add_making_room
from monitor.engine.snapshot import Mark
from monitor.events.outcomes import Outcomes
from monitor.events.records import Record
from monitor.figures.estimates.views import Estimator
from monitor.figures.model import estimator_of, window_view
from monitor.figures.window import WindowView
from monitor.inputs.fields.segments import crossed
from monitor.stats.arrays import Ints
from monitor.text import listed
from monitor.times import NEVER

_MOST_PREDECESSORS = 4


class EngineContext(NamedTuple):
    """What all models of an engine share."""

    transitions: list[AlertTransition]
    marks: list[Mark]
    timed: bool
    history: Grid | None
    calendar: Calendar
    models: "dict[str, Model]"
    compared_windows: list[Span]  # in which this model is compared with another
    former: list[ModelSettings]  # of this model, in the configs that were lately replaced
    has_trends: bool
    may_compare_versions: bool
    is_replay: Callable[[], bool]  # whether the rows that are being added are those of a replay
    untested_at: Callable[[], int]  # as in `RuleContext`


class ModelState(Record):
    """All that is stored of a model, or of one of its tags."""

    classes: list[str]
    now: int  # it may be behind the engine until the next tick
    last_seen: int
    counts: CountsState
    events: int = 0
    last_label: int | None = None
    segments: dict[str, SegmentsState] = {}  # by field; a tag has those of its model
    cases: list[CasesView] = []
    rules: dict[str, AnyRuleState] = {}
    tags: "dict[str, ModelState]" = {}
    traffic: Traffic = msgspec.field(default_factory=Traffic)  # by version
    releases: list[Release] = []  # a tag has those of its model
    predecessor: str | None = None  # the model whose traffic it took over

    @classmethod
    def empty(cls, settings: ModelSettings, since: int) -> "ModelState":
        def empty(names: list[str], classes: int) -> ModelState:
            return cls(names, since, since, CountsState(LabelDelays(classes)))

        state = empty(list(settings.reported_classes), len(settings.class_names))
        state.tags = {tag: empty([tag], 2) for tag in settings.tags or ()}
        return state

    @property
    def has_rows(self) -> bool:
        return bool(self.events) or self.counts.delays.since < NEVER

    def fits(self, settings: ModelSettings) -> bool:
        """Whether its classes are those of the settings."""
        return (self.classes, [*self.tags]) == ([*settings.reported_classes], settings.tags or [])


class Model:
    """It passes its rows and the passing of time to its rules and its counts, in order."""

    def __init__(
        self,
        name: str,
        settings: ModelSettings,
        rules: list[Rule],
        state: ModelState,
        context: EngineContext,
        now: int,
        whole: "Model | None" = None,
    ) -> None:
        """What `state` lacks begins at `now`. A tag is given its `whole` model."""
        self._whole_model = whole or self
        self.name, self.settings, self.state, self.context = name, settings, state, context
        self.configured = settings  # by which its events are read
        self.tags: dict[str, Model] = {}
        self._queued: Outcomes | None = None  # unlabeled rows of the batch that is being added
        kept = kept_settings(settings, context.former)
        within = getattr(context.history, "range", None)
        self.cases = Cases(state.cases, settings, 0 if state.tags else kept.max_cases, within)
        grids = defaultdict[str | None, dict[str, Grid]](dict)
        for rule in rules:
            grids[rule.per] |= kind_of(rule, settings).grids(rule, settings)
        delays_by = [r.per for r in rules if context.timed and kind_of(r, settings).reads_delays]
        delays_by += [VERSION] * (context.timed and VERSION in settings.segments)
        delays_by += [None] * (context.timed and bool(context.compared_windows))
        segments = whole.counts.segments if whole else Segments.of_model(state.segments, settings)
        more_windows = {field: [ALL_TIME] for field in (None, VERSION) if VERSION in segments}
        if context.may_compare_versions:
            more_windows |= {
                f: [ALL_TIME] for f in settings.crossed_fields.values() if f in segments
            }
        more_windows |= dict.fromkeys(
            (None, *settings.segments) if context.compared_windows else (), context.compared_windows
        )
        self.counts: CountedModel = CountedModel(
            state.counts,
            settings,
            kept,
            context.former,
            segments,
            context.calendar,
            context.history,
            grids,
            delays_by,
            more_windows,
            now,
            context.has_trends,
        )
        for rule in rules:
            if segments[rule.per].is_new:
                state.rules.pop(rule.name, None)
        self._transitions, self._abnormal = list[AlertTransition](), 0
        of_rules = RuleContext(
            *(name, self.counts, self._transitions, context.timed, self.window),
            releases=self._whole_model.state.releases,
            predecessors=lambda: [model.counts for model in self._predecessors],
            untested_at=context.untested_at,
        )
        self.evaluators = evaluators_for(rules, of_rules, state.rules)

    @property
    def now(self) -> int:
        return self.state.now

    @property
    def point(self) -> Point:
        return Point(self.state.now, self.state.events)

    @property
    def parts(self) -> "list[Model]":
        return [self, *self.tags.values()]

    @property
    def rules(self) -> list[Evaluator]:
        return [evaluator for part in self.parts for evaluator in part.evaluators]

    @property
    def started_empty(self) -> list[str]:
        """What its state lacked, in words."""
        windows = [f"window {name}" for name in self.counts.outcomes[None].new_windows]
        segments = self.counts.segments
        fields = [f"all windows by {f}" for f in self.settings.segments if segments[f].is_new]
        return [f"{what} of model {self.name}" for what in windows + fields]

    def _tell_rules(self, call: Callable[[Evaluator], None]) -> None:
        for evaluator in self.evaluators:
            call(evaluator)
        if self._transitions:
            self._note_abnormal_periods()
            self.context.transitions.extend(self._transitions)
            self._transitions.clear()

    def _note_abnormal_periods(self) -> None:
        """The predictions of an incident are no reference."""
        by_name = {evaluator.rule.name: evaluator for evaluator in self.evaluators}
        for change in sorted(self._transitions, key=lambda change: (change.time, change.state)):
            if change.is_update or (began := by_name[change.subject.name].began(change)) is None:
                continue
            self._abnormal += 1 if change.state == "firing" else -1
            if change.state == "firing":
                self.counts.recent.open_incident(began, change.time)
            elif not self._abnormal:
                self.counts.recent.close_incident(change.time)

    def add(self, outcomes: Outcomes | None, unlabeled: Outcomes | None) -> None:
        """Both are in the order of `processed_at`, and are counted in that order together."""
        outcomes, unlabeled = (rows and self._with_crossed(rows) for rows in (outcomes, unlabeled))
        left_out = unlabeled and unlabeled.where(unlabeled.are_left_out)
        unlabeled = unlabeled and unlabeled.where(~unlabeled.are_left_out)
        if outcomes or unlabeled:
            add_making_room(self.counts, ModelRows(outcomes, unlabeled), self.add_rows, self._evict)
        if left_out:
            self.counts.add_left_out(left_out)

    def _with_crossed(self, rows: Outcomes) -> Outcomes:
        """Gives them a column for each of the `counted_fields`."""
        if VERSION not in self.settings.segments:
            return rows
        given = dict(zip(self.settings.segments, rows.segments, strict=True))
        pairs = (crossed([given[VERSION], given[field]]) for field in self.settings.crossed_fields)
        return replace(rows, segments=[*rows.segments, *pairs])

    def add_rows(self, rows: ModelRows) -> None:
        """Every segment among them has its place."""
        outcomes, self._queued = rows
        for kind in filter(None, rows):
            self.state.last_seen = max(self.state.last_seen, int(kind.processed_at[-1]))
        if lacking := [*filter(None, rows if self.settings.trusted_labelers else [self._queued])]:
            self.counts.expect_unlabeled(min(int(kind.processed_at[0]) for kind in lacking))
        self.state.counts.first_day.add(*rows)
        for evaluator in self.evaluators:
            evaluator.look_ahead(*rows)
        if outcomes:
            self._add_outcomes(outcomes)
        if self._queued:
            self._evaluate_until(int(self._queued.processed_at[-1]))
            self._add_unlabeled(before=NEVER)
        self._queued = None  # even an empty slice keeps its batch
        self.counts.delays.settle(self.counts.delays.last_row)

    def _add_unlabeled(self, before: int) -> None:
        if self._queued and (end := int(np.searchsorted(self._queued.processed_at, before))):
            due, self._queued = self._queued[:end], self._queued[end:]
            if due := self.counts.add_unlabeled(due):
                for evaluator in self.evaluators:
                    evaluator.note_unlabeled(due)

    def _add_outcomes(self, outcomes: Outcomes) -> None:
        state = self.state
        if not self.context.timed:  # rows that are far apart in a file are no label delay
            outcomes = replace(outcomes, predicted_at=outcomes.time)
        outcomes = outcomes.where(outcomes.counted_since(self.counts.outcomes[None].state.since))
        events, start = state.events + np.cumsum(outcomes.sign, dtype=np.int64), 0
        self.cases.add(outcomes, events)
        while start < len(outcomes):
            self._evaluate_until(int(outcomes.processed_at[start]))
            ends = (evaluator.batch_end(outcomes, events, start) for evaluator in self.evaluators)
            end, audit = min(ends, default=len(outcomes)), self.counts.delays.audit
            end = min(end, audit.batch_end(outcomes, start)) if audit else end
            part = outcomes if end - start == len(outcomes) else outcomes[start:end]
            self._add_part(part, events[start:end])
            start = end
        if outcomes.labeled.any():
            newest = int(outcomes.time[outcomes.labeled].max())
            state.last_label = newest if state.last_label is None else max(newest, state.last_label)

    def _add_part(self, outcomes: Outcomes, events: Ints) -> None:
        self._add_unlabeled(before=int(outcomes.processed_at[-1]))
        by_field = {field: b.segmented(outcomes) for field, b in self.counts.outcomes.items()}
        incoming = IncomingOutcomes(by_field, events, self.context.is_replay())
        self.counts.add_delays(by_field)
        self._tell_rules(lambda rule: rule.before(incoming))
        self.counts.add_outcomes(by_field)
        self.state.now, self.state.events = point = incoming.point(-1)
        self._tell_rules(lambda rule: rule.after(point))
        self.counts.delays.settle(self.now)

    def advance(self, now: int, is_end: bool = False) -> None:
        self._evaluate_until(now)
        self._move_to(now, is_end)

    def _evaluate_until(self, now: int) -> None:
        while True:
            due = min((evaluator.next_evaluation for evaluator in self.evaluators), default=NEVER)
            first = int(self._queued.processed_at[0]) if self._queued else NEVER
            if first < min(due, now) and any(evaluator.is_idle for evaluator in self.evaluators):
                self._add_unlabeled(before=first + 1)
            elif due <= now:
                self._move_to(due)
            else:
                return

    def _move_to(self, now: int, is_end: bool = False) -> None:
        self._add_unlabeled(before=now)
        self.state.now = max(self.now, now)
        point = self.point
        self._tell_rules(lambda rule: rule.advance(point))
        self._tell_rules(lambda rule: rule.after(point, is_end))

    def _evict(self, field: str, names: list[str], now: int) -> None:
        self.advance(now)
        why = f"idle, and gave way to a new value at `max_segments` ({self.settings.max_segments})"
        self.remove_segments(field, names, f"its segment was {why}")
        text = f"{field}={listed(names, 5)} of model {self.name} was {why}"
        if field in self.settings.segments:
            self.mark(now, "evict", text)

    def remove_segments(self, field: str, names: list[str], why: str) -> None:
        self.flush()
        ids, gone = self.counts.segments[field].remove(names, self.now), set(names)
        for part in self.parts:
            part._renumber(field, ids, ids, why)
            part.cases.drop(lambda c: c.segments(field, self.settings).map(gone.__contains__) > 0)
        for plain, both in self.settings.crossed_fields.items():
            if field in (VERSION, plain) and (pairs := self.counts.segments.get(both)):
                side = 0 if field == VERSION else 2
                if lost := [n for n in pairs.names if n.partition(CROSSED_VALUES)[side] in gone]:
                    self.remove_segments(both, lost, why)

    def _renumber(self, field: str, ids: Ints, of_rules: Ints, why: str) -> None:
        self.counts.renumber(field, ids)
        self._tell_rules(lambda rule: rule.renumber(field, of_rules, self.point, why))

    def apply_renames(self) -> None:
        """A renamed segment keeps its figures. Its rules start afresh."""
        for field in self.settings.counted_fields:
            segments = self.counts.segments[field]
            before = segments.names
            if (ids := segments.apply_renames()) is not None:
                is_same = [
                    segments.names[id_] == name for name, id_ in zip(before, ids, strict=True)
                ]
                for part in self.parts:
                    of_rules = np.where(is_same, ids, -1)
                    part._renumber(field, ids, of_rules, "its segment was renamed")

    def flush(self) -> None:
        """Moves all that is buffered into its state."""
        for part in self.parts:
            part.counts.flush()
            part.cases.flush()

    def accept(self, rule: str, class_name: str | None, segment: str | None) -> None:
        self.tell_all_rules(
            lambda e, point: e.accept(class_name, segment, point) if e.rule.name == rule else None
        )

    def mark(self, time: int, action: str, text: str, version: str | None = None) -> None:
        self.context.marks.append(Mark(time, action, self.name, text, version))

    def tell_all_rules(self, call: Callable[[Evaluator, Point], None]) -> None:
        for part in self.parts:
            part._tell_rules(lambda rule, point=part.point: call(rule, point))  # type: ignore[misc]

    def inherit(self, old: "Model | None", release: Release) -> None:
        """It goes on from what that model's rules have learned. None undoes that."""
        self.state.predecessor = old.name if old else None
        for at, part in enumerate(self.parts):
            states = old.parts[at].state.rules if old else dict.fromkeys(part.state.rules)
            for rule in (rule for rule in part.evaluators if rule.rule.name in states):
                rule.inherit(states[rule.rule.name], release, part.point)
            part._tell_rules(lambda _: None)

    @property
    def _predecessors(self) -> "list[Model]":
        """The latest first; of a tag, their like tag."""
        whole, found = self._whole_model, list[Model]()
        at = whole.parts.index(self)
        while (old := self.context.models.get(whole.state.predecessor or "")) and (
            len(found) < _MOST_PREDECESSORS and old.state.fits(whole.configured)
        ):
            found.append((whole := old).parts[at])
        return found

    def start_rules(self, now: int | None = None) -> None:
        for part in reversed(self.parts):
            part._start_own_rules(part.now if now is None else now)

    def _start_own_rules(self, now: int) -> None:
        self.state.now = now
        self._tell_rules(lambda rule: rule.start(self.point))
        self._abnormal = sum(
            e.began(cause) is not None for e in self.evaluators for cause in e.causes
        )
        if not self._abnormal:
            self.counts.recent.close_incident(now)

    def resume(self, now: int) -> None:
        for evaluator in self.rules:
            evaluator.resume(now)

    def rewind_clock(self, now: int) -> None:
        for part in self.parts:
            state = part.state
            state.now, state.last_seen = now, min(state.last_seen, now)
            state.last_label = state.last_label and min(state.last_label, now)
            part.counts.rewind_clock(now)
            state.traffic.rewind_clock(now)
            for release in state.releases:
                release.since = min(release.since, now)
        for evaluator in self.rules:
            evaluator.rewind_clock(now)

    def outcomes_of_version(self, name: str) -> int:
        versions = self.counts.outcomes.get(VERSION)
        is_known = versions and name in versions.segments
        return int(versions.held[versions.segments.index(name)]) if versions and is_known else 0

    def outcomes_by_part(self, outcomes: Outcomes) -> list[Outcomes]:
        """Gives them as a comparison counts them, for each of its `parts`."""
        return [outcomes]

    def estimator(self, fields: Iterable[str | None]) -> Estimator:
        earlier = [model.counts for model in self._predecessors]
        whole = None if self._whole_model is self else self._whole_model.counts
        models = self.context.models if self.counts.has_unlabeled else {}
        tag = self.settings.positive if whole else None
        others = {
            name: alike.counts
            for name, model in models.items()
            if (alike := model.tags.get(tag) if tag else model) and alike is not self
        }
        timed, releases = self.context.timed, self._whole_model.state.releases
        found = shadows_of(releases, self.counts, self.now + 1) if self.counts.has_unlabeled else []
        shadows = [(name, of.span) for of in found for name in (of.name, of.or_else) if name]
        return estimator_of(self.counts, fields, self.now, timed, earlier, whole, others, shadows)

    def window(self, field: str | None, span: Span, with_estimates: bool = True) -> WindowView:
        estimator = self.estimator({None, field}) if with_estimates else None
        return window_view(self.counts, field, span, self.now, estimator)
