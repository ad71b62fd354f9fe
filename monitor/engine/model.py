"""One model: its breakdowns, and the rules that are evaluated on them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.alerts.alert import AlertTransition
from monitor.alerts.drift.evaluator import DriftEvaluator
from monitor.alerts.evaluator import IncomingOutcomes, Point, RuleContext, RuleEvaluator
from monitor.alerts.silence import SilenceEvaluator
from monitor.alerts.spike.evaluator import SpikeEvaluator
from monitor.alerts.threshold.continuous import RATES, ContinuousEvaluator
from monitor.alerts.threshold.periodic import PeriodicEvaluator
from monitor.config.monitoring import ModelSettings, Rule
from monitor.config.values import Span
from monitor.counts.breakdown import HISTORY, Breakdown, BreakdownView
from monitor.counts.by_period import Division
from monitor.counts.calendar import Calendar, Period
from monitor.counts.cohorts import Breakdowns, Cohorts, labeled_differs
from monitor.counts.schemas import outcome_schema
from monitor.counts.segments import Segments
from monitor.engine.cases import Cases
from monitor.engine.past import Past
from monitor.engine.snapshot import Kind, Mark, ModelView, Unarchived
from monitor.events.feed import Feed
from monitor.events.observations import Observed
from monitor.events.outcomes import Outcomes
from monitor.figures.estimates.views import Estimator
from monitor.figures.window import WindowView
from monitor.stats.arrays import Bools, Ints
from monitor.store.records import engine as records
from monitor.text import listed
from monitor.times import MINUTE, NEVER, NO_TIME


class Surroundings(NamedTuple):
    """What all models of an engine share."""

    transitions: list[AlertTransition]
    marks: list[Mark]
    timed: bool
    history: Division | None
    evicts: bool  # whether an idle segment gives way at the cap
    calendar: Calendar


class Model:
    def __init__(
        self,
        name: str,
        settings: ModelSettings,
        rules: list[Rule],
        since: int,
        around: Surroundings,
        segments: dict[str | None, Segments] | None = None,
    ) -> None:
        """`segments` are those of another model that counts the same rows."""
        self.name, self.settings, self._around = name, settings, around
        self.configured = settings  # by which its events are read
        self.tags: dict[str, Model] = {}
        self.events, self.now, self.last_seen = 0, since, since
        self._last_label: int | None = None
        self._timed, self._since = around.timed, since
        self._cohorts: Cohorts | None = None
        self._queued: Outcomes | None = None  # unlabeled rows of the batch that is being added
        self._cases = Cases(settings, getattr(around.history, "range", None))
        self._segments: dict[str | None, Segments] = segments or {None: Segments(1, str, [""])} | {
            field: Segments(settings.max_segments, partial(settings.renamed, field), [])
            for field in settings.segments
        }
        self.past, self._transitions = Past(settings, around.calendar), list[AlertTransition]()
        self._divisions = self.past.divisions | (
            {HISTORY: around.history} if around.history else {}
        )
        self._breakdowns = {
            field: Breakdown(
                *(settings, field, own, outcome_schema(settings, field), settings.windows),
                *(since, self._divisions, _watched_windows(rules, field)),
            )
            for field, own in self._segments.items()
        }
        context = RuleContext(
            *(name, settings, self._breakdowns, self._transitions, self._timed),
            *(self.window, self.past.recent),
        )
        self.evaluators = [_evaluator_for(rule, context) for rule in rules if not rule.worse]

    @property
    def parts(self) -> "list[Model]":
        return [self, *self.tags.values()]

    @property
    def rules(self) -> list[RuleEvaluator]:
        return [evaluator for part in self.parts for evaluator in part.evaluators]

    def _new_cohorts(self, since: int) -> Cohorts:
        return Cohorts(self.settings, self._segments, since, self._timed, self._divisions)

    def _leave_past_to_cohorts(self) -> None:
        for breakdown in self._breakdowns.values():
            for name in self.past.divisions:
                del breakdown.windows.by_period()[name]

    def _tell_rules(self, call: Callable[[RuleEvaluator], None]) -> None:
        for evaluator in self.evaluators:
            call(evaluator)
        if self._transitions:
            self.past.note(self._transitions, self.evaluators)
            self._around.transitions.extend(self._transitions)
            self._transitions.clear()

    def add(self, outcomes: Outcomes | None, unlabeled: Outcomes | None) -> None:
        """Both are in the order of `processed_at`, and are counted in that order together."""
        self._queued = unlabeled
        for rows in filter(None, (outcomes, unlabeled)):
            self.last_seen = max(self.last_seen, int(rows.processed_at[-1]))
            self._make_room(rows)
        if unlabeled and self._cohorts is None:
            self._cohorts = self._new_cohorts(self._breakdowns[None].since)
            self._cohorts.start_from(self._breakdowns, int(unlabeled.processed_at[0]))
            self._leave_past_to_cohorts()
        if outcomes:
            self._add_outcomes(outcomes)
        if self._queued:
            last = int(self._queued.processed_at[-1])
            self._evaluate_until(last)
            self._add_unlabeled(before=NEVER)

    def _add_unlabeled(self, before: int) -> None:
        if self._queued and (end := int(np.searchsorted(self._queued.processed_at, before))):
            due, self._queued = self._queued[:end], self._queued[end:]
            assert self._cohorts
            if len(due := due.where(due.counted_since(self._cohorts.since))):
                self._cohorts.add_unlabeled(due)
                for breakdown in self._breakdowns.values():
                    breakdown.schema.segments = len(breakdown.segments)
                for evaluator in self.evaluators:
                    evaluator.note_unlabeled(due)

    def _add_outcomes(self, outcomes: Outcomes) -> None:
        if not self._timed:  # rows that are far apart in a file are no label delay
            outcomes = replace(outcomes, predicted_at=outcomes.time)
        outcomes = outcomes.where(outcomes.counted_since(self._breakdowns[None].since))
        self._cases.add(outcomes)
        events, start = self.events + np.cumsum(outcomes.sign, dtype=np.int64), 0
        while start < len(outcomes):
            self._evaluate_until(int(outcomes.processed_at[start]))
            ends = (evaluator.batch_end(outcomes, events, start) for evaluator in self.evaluators)
            end = min(ends, default=len(outcomes))
            part = outcomes if end - start == len(outcomes) else outcomes[start:end]
            self._add(part, events[start:end])
            start = end
        if outcomes.labeled.any():
            newest = int(outcomes.time[outcomes.labeled].max())
            self._last_label = newest if self._last_label is None else max(newest, self._last_label)

    def _add(self, outcomes: Outcomes, events: Ints) -> None:
        self._add_unlabeled(before=int(outcomes.processed_at[-1]))
        by_field = {field: each.segmented(outcomes) for field, each in self._breakdowns.items()}
        incoming = IncomingOutcomes(by_field, events)
        self._tell_rules(lambda rule: rule.before(incoming))
        for field, breakdown in self._breakdowns.items():
            breakdown.add(by_field[field])
        if self._cohorts:
            self._cohorts.add_outcomes(outcomes, by_field)
        self.now, self.events = point = incoming.point(-1)
        self._tell_rules(lambda rule: rule.after(point))

    def advance(self, now: int, is_end: bool = False) -> None:
        self._evaluate_until(now)
        self._move_to(now, is_end)

    def _evaluate_until(self, now: int) -> None:
        while (due := min((e.next_evaluation for e in self.evaluators), default=NEVER)) <= now:
            self._move_to(due)

    def _move_to(self, now: int, is_end: bool = False) -> None:
        self._add_unlabeled(before=now)
        self.now = max(self.now, now)
        point = Point(self.now, self.events)
        self._tell_rules(lambda rule: rule.advance(point))
        self._age_windows()
        self._tell_rules(lambda rule: rule.after(point, is_end))

    def _age_windows(self) -> None:
        for breakdown in self._breakdowns.values():
            breakdown.windows.advance(self.now)
        if self._cohorts:
            self._cohorts.advance(self.now)

    def _make_room(self, rows: Outcomes) -> None:
        now = int(rows.processed_at[0])
        for field, values in zip(self.settings.segments, rows.segments, strict=True):
            segments = self._segments[field]
            # Renumbering costs much, so a large field is given room once a minute at most.
            is_due = segments.cap < 100 or now > segments.removed_at + MINUTE
            if not (self._around.evicts and is_due):
                continue
            if idle := segments.to_evict(values, partial(self._are_idle, field, now)):
                why = f"idle, and gave way to a new value at `max_segments` ({segments.cap})"
                self.remove_segments(field, idle, f"its segment was {why}")
                text = f"{field}={listed(idle, 5)} of model {self.name} was {why}"
                self._around.marks.append(Mark(now, "evict", self.name, text))

    def _are_idle(self, field: str, now: int) -> Bools:
        idle_for = now - self._segments[field].last_seen
        is_idle = idle_for > self.settings.idle_after
        if self._cohorts:
            waits = self._cohorts.unlabeled[field].held > 0
            is_idle &= ~waits | (idle_for > self.settings.label_wait)
        return np.asarray(is_idle)

    def segments_of(self, field: str) -> list[str]:
        return self._segments[field].names if field in self._segments else []

    def remove_segments(self, field: str, names: list[str], why: str) -> None:
        ids = self._segments[field].remove(names, self.now)
        for part in self.parts:
            part._renumber(field, ids, ids, why)
            part._cases.remove(
                lambda c: c.segments(field, self.settings).map(names.__contains__) > 0
            )

    def _renumber(self, field: str, ids: Ints, of_rules: Ints, why: str) -> None:
        for breakdowns in self._by_kind().values():
            breakdowns[field].renumber(ids)
        self._tell_rules(
            lambda rule: rule.renumber(field, of_rules, Point(self.now, self.events), why)
        )

    def _by_kind(self) -> dict[Kind, Breakdowns]:
        own: dict[Kind, Breakdowns] = {"outcomes": self._breakdowns}
        if self._cohorts:
            own |= {"labeled": self._cohorts.labeled, "unlabeled": self._cohorts.unlabeled}
        return own

    def unarchived(self, take: bool = False) -> list[Unarchived]:
        found = []
        for kind, breakdowns in self._by_kind().items():
            for field, breakdown in breakdowns.items():
                if own := breakdown.windows.by_period().get(HISTORY):
                    found.append(Unarchived(kind, field, breakdown.segments, dict(own.buckets)))
                    if take:
                        own.buckets.clear()
        if labeled_differs(self.settings) and not self._cohorts:
            found += [each._replace(kind="labeled") for each in found]
        return found

    @property
    def unarchived_periods(self) -> int:
        """Without those of outcomes that are still buffered."""
        own = self._breakdowns[None].windows.by_period(flush=False).get(HISTORY)
        return len(own.buckets) if own else 0

    def accept(self, rule: str, class_name: str | None, segment: str | None) -> None:
        where = class_name, segment, Point(self.now, self.events)
        self._tell_rules(lambda each: each.accept(*where) if each.rule.name == rule else None)

    def start_rules(self, now: int | None = None) -> None:
        self.now = self.now if now is None else now
        self._tell_rules(lambda rule: rule.start(Point(self.now, self.events)))
        self.past.settle(self.evaluators, self.now)
        self._age_windows()

    def resume(self, now: int) -> None:
        for evaluator in self.evaluators:
            evaluator.resume(now)

    def set_back(self, now: int) -> None:
        self.now, self._last_label = now, self._last_label and min(self._last_label, now)
        self.last_seen = min(self.last_seen, now)
        self.past.recent.set_back(now)
        for field, breakdown in self._breakdowns.items():
            breakdown.set_back(now)
            self._segments[field].set_back(now)
        if self._cohorts:
            self._cohorts.set_back(now)
        for evaluator in self.evaluators:
            evaluator.set_back(now)

    def view(self, feed: Feed, observed: Observed) -> ModelView:
        views = self._views(list(self._breakdowns), estimator := self._estimator(self._breakdowns))
        by_field = {field: view for field, view in views.items() if field}
        alerts = [alert for evaluator in self.evaluators for alert in evaluator.alerts()]
        return ModelView(
            self.name,
            self.settings,
            self.configured,
            views[None],
            by_field,
            feed,
            observed,
            self._last_label,
            self.last_seen,
            [each.rule.name for each in self.rules],
            alerts,
            list(self._cases.kinds),
            estimator,
            self.unarchived(),
        )

    def _estimator(self, fields: Iterable[str | None]) -> Estimator:
        development = self._cohorts.development(self.now) if self._cohorts else None
        references = {field: self.past.references(self.by_prediction(field)) for field in fields}
        return Estimator(self.settings, development, references)

    def by_prediction(self, field: str | None) -> dict[Kind, Breakdown]:
        """Those that together hold each prediction once."""
        kinds = self._by_kind().items()
        return {
            kind: own[field] for kind, own in kinds if (kind == "outcomes") != bool(self._cohorts)
        }

    def _views(
        self, fields: list[str | None], estimator: Estimator
    ) -> dict[str | None, BreakdownView]:
        """With their estimates."""
        views = {field: self._breakdowns[field].view() for field in fields}
        cohorts = self._cohorts.views({None, *fields}) if self._cohorts else None
        for field, view in views.items():
            for span in (span for span in self.settings.windows if not span.count):
                made = Period(self.now - span.duration if span.duration else NO_TIME, NEVER)
                own = (cohorts[field][span.name], cohorts[None][span.name]) if cohorts else None
                view.windows[span.name] = estimator.completed(
                    view.windows[span.name], field, made, own, span.name
                )
        return views

    def window(self, field: str | None, span: Span) -> WindowView:
        self._age_windows()
        name = next(own.name for own in self.settings.windows if own.definition == span.definition)
        return self._views([field], self._estimator({None, field}))[field].windows[name]

    def save(self) -> records.Model:
        return records.Model(
            now=self.now,
            classes=list(self.configured.reported_classes),
            events=self.events,
            last_label=self._last_label,
            last_seen=self.last_seen,
            cases=self._cases.save(),
            segments={field: each.save() for field, each in self._segments.items() if field},
            breakdowns={field or "": each.save() for field, each in self._breakdowns.items()},
            cohorts=self._cohorts.save() if self._cohorts else None,
            tags={tag: model.save() for tag, model in self.tags.items()},
            recent=self.past.recent.save(),
            rules={evaluator.rule.name: evaluator.save() for evaluator in self.evaluators},
        )

    def restore(self, stored: records.Model) -> list[str]:
        """Take over what still means the same; return what starts empty, in words."""
        if (stored.classes, [*stored.tags]) != ([*self.configured.reported_classes], [*self.tags]):
            return [f"all windows of model {self.name}, whose classes changed"]
        self.now, self.events, self._last_label = stored.now, stored.events, stored.last_label
        empty, restored, self.last_seen = [], set(), stored.last_seen
        self._cases.restore(stored.cases)
        for tag, model in self.tags.items():
            model.restore(stored.tags[tag])
        for field, breakdown in self._breakdowns.items():
            own = stored.breakdowns.get(field or "")
            segments = stored.segments.get(field or "")
            # Under another cap a value could change its segment, and a retraction miss its outcome.
            if own and (not segments or segments.cap == self.settings.max_segments):
                restored.add(field)
                if segments:
                    self._segments[field].restore(segments)
                names = breakdown.restore(own)
                empty += [f"window {name} of model {self.name}" for name in names if not field]
            else:
                empty.append(f"all windows by {field} of model {self.name}")
        if stored.cohorts:
            self._cohorts = self._new_cohorts(self._since)
            self._cohorts.restore(stored.cohorts, restored)
            self._leave_past_to_cohorts()
        self.past.recent.restore(stored.recent)
        for evaluator in self.evaluators:
            if evaluator.rule.name in stored.rules and evaluator.rule.per in restored:
                evaluator.restore(stored.rules[evaluator.rule.name])
        for field in self.settings.segments:
            self._apply_renames(field)
        return empty

    def _apply_renames(self, field: str) -> None:
        """A renamed segment keeps its figures. Its rules start afresh."""
        segments = self._segments[field]
        before = segments.names
        if (ids := segments.apply_renames()) is not None:
            is_same = [segments.names[new] == name for name, new in zip(before, ids, strict=True)]
            self._renumber(field, ids, np.where(is_same, ids, -1), "its segment was renamed")


def _watched_windows(rules: list[Rule], field: str | None) -> set[str]:
    return {r.window.definition for r in rules if r.metric and r.window and r.per == field}


def _evaluator_for(rule: Rule, context: RuleContext) -> RuleEvaluator:
    if rule.spike:
        return SpikeEvaluator(rule, context)
    if rule.drift:
        return DriftEvaluator(rule, context)
    if rule.silent_for:
        return SilenceEvaluator(rule, context)
    is_running_count = rule.metric in RATES and not context.settings.fields.weight
    return (ContinuousEvaluator if is_running_count else PeriodicEvaluator)(rule, context)
