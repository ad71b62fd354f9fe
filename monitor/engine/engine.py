"""All models, the counts that belong to none of them, and the history of alerts."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from monitor.alerts.alert import AlertTransition, Subject
from monitor.alerts.incidents import in_time_order
from monitor.alerts.kinds import Evaluator
from monitor.alerts.spike.evaluator import SpikeEvaluator
from monitor.alerts.spike.sensitivity import Sensitivity
from monitor.config.models import VERSION, ModelSettings
from monitor.config.monitoring import Compared, Monitoring
from monitor.config.rules import WorseRule
from monitor.counts.calendar import Calendar
from monitor.counts.grids import Grid
from monitor.counts.traffic import Change
from monitor.engine import releases
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.commands import (
    Accept,
    Command,
    Configure,
    Forget,
    ForgetSegment,
    Ingest,
    Tick,
)
from monitor.engine.comparison import (
    Comparison,
    ComparisonState,
    evaluation_times,
)
from monitor.engine.grace import Replaced, kept_limits
from monitor.engine.model import EngineContext, Model, ModelState
from monitor.engine.snapshot import Mark, ModelView, Snapshot
from monitor.engine.tagged import TaggedModel
from monitor.engine.takeover import changes_in_families
from monitor.engine.views import model_view
from monitor.events.batch import ANY_MODEL
from monitor.events.feed import Feed, FeedCounts, add_counts
from monitor.events.observations import Observed
from monitor.events.outcomes import Outcomes, new_predictions
from monitor.events.rejections import MOST_EXAMPLES
from monitor.times import NEVER, NO_TIME


class Effects(NamedTuple):
    """What a command did that someone should be told."""

    transitions: list[AlertTransition]
    started_empty: list[str]  # in words
    late_labels: list[tuple[Feed, ModelSettings]]  # feeds that may have cause for a warning
    observed_anew: set[str]  # models whose input has shown a new field, value or band of scores
    marks: list[Mark]


class EngineOptions(NamedTuple):
    """The ways in which `serve` and a replay differ."""

    timed: bool = True
    transitions: int = 1000  # that are remembered
    history: Callable[[Monitoring], Grid | None] = lambda _: None
    has_trends: bool = True  # only a page shows that of `all`


_LIVE, _MOST_MARKS = EngineOptions(), 1000
_WARNED_OF = (
    "conflicts",
    "forgotten",
    "late_retries",
    "late_relabelings",
    "same_day_labels",
    "alike_events",
)
_WHY_FORGOTTEN = {
    "config": "was removed or changed its classes",
    "request": "was forgotten on request",
    "idle": "was idle, and gave way to a new one at `max_models`",
}


class Engine:
    """It changes only by commands, and all that it must remember is in its state."""

    def __init__(self, start: Monitoring | Checkpoint, options: EngineOptions = _LIVE) -> None:
        """It begins empty under a config, or goes on from a checkpoint under that one's."""
        self._state = start if isinstance(start, Checkpoint) else Checkpoint(start)
        self.timed, self._options = options.timed, options
        self._new_marks: list[Mark] = []
        self._transitions: list[AlertTransition] = []  # the rules add to this
        self._announced: list[AlertTransition] = []  # those of incidents
        self._comparisons: list[Comparison] = []
        self._is_replay = False  # of the rows that are being added
        self._build()
        for model in self.models.values() if isinstance(start, Checkpoint) else ():
            model.start_rules()

    @property
    def monitoring(self) -> Monitoring:
        return self._state.config

    @property
    def replaced(self) -> list[Replaced]:
        return self._state.replaced

    @property
    def comparisons(self) -> list[Comparison]:
        return self._comparisons

    @property
    def now(self) -> int:
        return self._state.now

    def checkpoint(self) -> Checkpoint:
        """It is the engine's own state, so it must be encoded before the next command."""
        for model in self.models.values():
            model.flush()
        for comparison in self._comparisons:
            comparison.flush()
        return self._state

    def apply(self, command: Command) -> Effects:
        started_empty, late_labels, observed_anew = [], [], set()
        match command:
            case Ingest():
                self._ingest(command)
                late_labels = self._with_late_labels(command.feed)
                observed_anew = self._state.observe(command.observations)
            case Tick():
                self._tick(command)
            case Configure():
                started_empty = self._configure(command.config)
            case Forget():
                self._forget(command)
            case ForgetSegment():
                self._forget_segment(command)
            case Accept():
                self._accept(command)
        self._announce()
        transitions = sorted(self._announced, key=lambda each: (each.time, each.event))
        self._announced.clear()
        _keep_latest(self._state.transitions, transitions, self._options.transitions)
        marks, self._new_marks[:] = list(self._new_marks), []
        _keep_latest(self._state.marks, marks, _MOST_MARKS)
        return Effects(transitions, started_empty, late_labels, observed_anew, marks)

    def _announce(self) -> None:
        """Turn the transitions of classes into those of incidents."""
        for each in in_time_order(self._transitions):
            evaluator = next(
                e for e in self._rules_of(each.subject.model) if e.is_about(each.subject)
            )
            if announced := evaluator.state.incidents.take(each):
                self._announced.append(announced)
        self._transitions.clear()

    def _rules_of(self, model: str) -> list[Evaluator]:
        compared = (each for each in self._comparisons if each.models[1].name == model)
        return [*self.models[model].rules, *(rule for each in compared for rule in each.rules)]

    def _with_late_labels(self, added: FeedCounts) -> list[tuple[Feed, ModelSettings]]:
        return [
            (Feed(self._state.feed, key[0]), self.monitoring.settings_of(key[0]))
            for key, count in added.items()
            if count and key[0] and (key[1] in _WARNED_OF or key[1:] == ("errors", "late"))
        ]

    def _ingest(self, command: Ingest) -> None:
        """Other models stay behind until the next tick, which changes none of their results."""
        rows, feed = command.outcomes + command.unlabeled, self._of_known_models(command.feed)
        self._is_replay = command.is_replay
        named = [*(name for name, _, _ in feed), *(each.model for each in rows)]
        for name in dict.fromkeys(named):
            first = command.first_seen.get(name, command.now)
            if name not in self.models and name != ANY_MODEL and self.monitoring.takes(name):
                self._add_model(name, min(self.now, first)).advance(first)
            elif (
                name in self.models
                and first < self.models[name].now
                and not self._state.has_had(name)
            ):
                self.models[name].rewind_clock(first - 1)
        outcomes = {each.model: each for each in command.outcomes}
        unlabeled = {each.model: each for each in command.unlabeled}
        due = self._changes_in_traffic(outcomes, unlabeled)
        for pair in self.monitoring.compare:
            due += [
                (at, partial(self._evaluate, pair, at))
                for at in evaluation_times(pair, self.monitoring, self.models, outcomes)
            ]
        for at, action in sorted(due, key=lambda entry: entry[0]):
            self._add(_take_through(outcomes, at), _take_through(unlabeled, at))
            action()
        self._add(outcomes, unlabeled)
        self._state.now = max(self.now, command.now)
        add_counts(self._state.feed, feed)
        self._find_compared_versions()
        self._drop_models_that_are_versions()
        self._state.rejected.update(command.rejected)
        _keep_latest(self._state.rejections, command.rejections, MOST_EXAMPLES)

    def _of_known_models(self, feed: FeedCounts) -> FeedCounts:
        """A retraction that matches nothing makes no model of the name that it gives."""
        known = {*self.models, *(key[0] for key in feed if key[1] != "unmatched_retractions")}
        found: FeedCounts = Counter()
        for (name, counter, detail), count in feed.items():
            found[name if name in known else ANY_MODEL, counter, detail] += count
        return found

    def _evaluate(self, pair: Compared, time: int) -> None:
        comparison = next(each for each in self._comparisons if each.pair == pair)
        comparison.evaluate(time, self._view_of)

    def _view_of(self, model: Model) -> ModelView:
        return model_view(model, Feed(self._state.feed, model.name), self.observed(model.name))

    def _changes_in_traffic(
        self, outcomes: dict[str, Outcomes], unlabeled: dict[str, Outcomes]
    ) -> list[tuple[int, Callable[[], None]]]:
        """What releases and takeovers call for, each after the rows up to its time."""
        due = list[tuple[int, Callable[[], None]]]()
        new = {n: new_predictions(outcomes.get(n), unlabeled.get(n)) for n in outcomes | unlabeled}
        for name, rows in new.items():
            changes = releases.changes_in_versions(self.models[name], rows)
            due += [(c.time - 1, partial(self._take_change, name, c)) for c in changes]
        for family, change in changes_in_families(self._state.families, new):
            due.append((change.time - 1, partial(family.take_change, change, self.models)))
        return due

    def _take_change(self, name: str, change: Change) -> None:
        if VERSION not in (model := self.models[name]).settings.segments:  # it is its first
            model.advance(change.time)
            self._announce()
            state = self.checkpoint().models[name]
            self._add_model(name, model.now, state).start_rules()
            self._compare()
        releases.take_change(self.models[name], change)
        self._find_compared_versions()

    def _find_compared_versions(self) -> None:
        if any(each.state.model != self._state.model_of(each.pair) for each in self._comparisons):
            self._announce()
            firing = self.firing()
            self.checkpoint()
            self._compare()
            self._end(firing, set(self.firing()), "its comparison is now of another model")

    def _drop_models_that_are_versions(self) -> None:
        """Until a model had these versions, their names were taken for models without events."""
        names = {name for each in self._comparisons if each.state.model for name in each.pair.names}
        for name in sorted(names & self.models.keys()):
            if name not in self.named_models and not self._state.has_had(name):
                self._announce()
                firing = self.firing()
                del self.models[name], self._state.models[name]
                self._end(firing, set(self.firing()), "its model has turned out to be a version")

    def _add(self, outcomes: dict[str, Outcomes], unlabeled: dict[str, Outcomes]) -> None:
        # A model that took over reads its predecessor's delays, so that one goes first.
        for name in sorted(
            outcomes | unlabeled, key=lambda n: bool(self.models[n].state.predecessor)
        ):
            self.models[name].add(outcomes.get(name), unlabeled.get(name))
        for comparison in self._comparisons:
            comparison.add(outcomes)

    def _tick(self, tick: Tick) -> None:
        if tick.cause == "set_back":
            self._rewind_clock(tick.now)
        for model in self.models.values() if tick.cause in ("resume", "will_resume") else ():
            model.resume(max(self.now, tick.now))
        if tick.cause != "will_resume":
            self._state.now = max(self.now, tick.now)
        for model in self.models.values():
            model.advance(self.now, is_end=tick.cause == "end")
        for comparison in self._comparisons if tick.cause == "end" else ():
            comparison.evaluate(self.now, self._view_of)

    def _rewind_clock(self, now: int) -> None:
        for model in self.models.values():
            model.rewind_clock(now)
        for comparison in self._comparisons:
            comparison.rewind_clock(now)
        for family in self._state.families.values():
            family.traffic.rewind_clock(now)
        self._state.transitions = [change.no_later_than(now) for change in self._state.transitions]
        self._state.now = now
        self._separate_from_past()

    def _configure(self, monitoring: Monitoring) -> list[str]:
        self._tick(Tick(self.now))
        self._announce()
        self._state.reset_counts_for(monitoring)
        firing = self.firing()
        self.checkpoint().config = monitoring
        self._separate_from_past()
        started_empty = self._build()
        for model in self.models.values():
            model.start_rules(self.now)
        self._announce()
        resolved = {each.subject for each in self._announced if each.state == "resolved"}
        self._end(firing, resolved | self.firing().keys(), "its rule changed or was removed")
        return started_empty

    def _forget(self, command: Forget) -> None:
        self._announce()
        firing, name, why = self.firing(), command.model, _WHY_FORGOTTEN[command.cause]
        self.models.pop(name, None)
        self._state.forget(name)
        self._comparisons = [each for each in self._comparisons if not each.reads(name)]
        self._state.comparisons = {each.pair.names: each.state for each in self._comparisons}
        self._separate_from_past()
        self._end(firing, set(self.firing()), f"its model {why}")
        if command.cause != "config":
            action = "evict" if command.cause == "idle" else "forget"
            self._new_marks.append(Mark(self.now, action, name, f"model {name} {why}"))
            for named in (named for named in self.named_models if named not in self.models):
                self._add_model(named, self.now).start_rules()
            if len(self._comparisons) < len(self.monitoring.compare):
                self.checkpoint()
                self._compare()

    def _forget_segment(self, command: ForgetSegment) -> None:
        name, why = command.model, _WHY_FORGOTTEN["request"]
        self.models[name].remove_segments(command.field, [command.segment], f"its segment {why}")
        for comparison in (each for each in self._comparisons if each.reads(name)):
            comparison.remove_segment(command.field, command.segment, self.now)
        self._state.feed[name, "pending", "prediction"] -= command.waiting
        self._state.feed[name, "expired", "prediction"] += command.waiting
        text = f"{command.field}={command.segment} of model {name} {why}"
        self._new_marks.append(Mark(self.now, "forget", name, text))
        self._separate_from_past()

    def _accept(self, command: Accept) -> None:
        self.models[command.model].accept(command.rule, command.class_name, command.segment)
        self._new_marks += [
            Mark(self.now, "accept", command.model, f"{each.subject}: {each.summary}")
            for each in self._transitions
        ]
        self._separate_from_past()

    @property
    def named_models(self) -> list[str]:
        return self._state.named_models

    def idle_models(self, now: int) -> list[str]:
        """With nothing in a time window, waiting or firing; the longest idle first."""
        kept = {*self.named_models, *(subject.model for subject in self.firing())}
        return [
            model.name
            for model in sorted(self.models.values(), key=lambda model: model.state.last_seen)
            if now - model.state.last_seen > model.counts.kept.idle_after
            and model.name not in kept
            and not any(self._state.feed[model.name, "pending", h] for h in ("prediction", "label"))
        ]

    def _separate_from_past(self) -> None:
        """A microsecond, so that what starts now can tell which outcomes it never held."""
        self._state.now += self.now != NO_TIME

    def _end(self, firing: dict[Subject, AlertTransition], but: set[Subject], why: str) -> None:
        self._announced += [
            replace(cause, state="resolved", time=self.now, summary=why)
            for subject, cause in firing.items()
            if subject not in but
        ]

    def _build(self) -> list[str]:
        """Makes the models from their state. Returns what starts empty, in words.

        Named models exist before their first event, so that their silence can be seen.
        """
        self.limits = kept_limits(self.monitoring, self.replaced)
        named, started_empty = self.named_models, []
        stored, self._state.models = self._state.models, {}
        self.models: dict[str, Model] = {}
        for name in dict.fromkeys([*filter(self.monitoring.takes, stored), *named]):
            if (state := stored.get(name)) and state.fits(self.monitoring.settings_of(name)):
                started_empty += self._add_model(name, self.now, state).started_empty
            else:
                self._add_model(name, self.now)
                which = f"model {name}, whose classes changed" if state else f"the new model {name}"
                started_empty.append(f"all windows of {which}")
        self._compare()
        return started_empty

    def _compare(self) -> None:
        self._comparisons, stored = [], self._state.comparisons
        for pair in self.monitoring.compare:
            model, state = self._state.model_of(pair), stored.get(pair.names)
            names = [model, model] if model else pair.names
            for name in (name for name in names if name not in self.models):
                self._add_model(name, self.now).start_rules()
            models = [self.models[name] for name in names]
            now = min(self.now, models[1].now) if model else self.now
            if not (state and state.model == model and [*state.tags] == [*models[0].tags]):
                state = ComparisonState(now, model)
            rules = self.monitoring.worse_rules(pair, names[1])
            self._comparisons.append(Comparison(pair, models, rules, state, now))
        self._state.comparisons = {each.pair.names: each.state for each in self._comparisons}

    def _add_model(self, name: str, since: int, state: ModelState | None = None) -> Model:
        monitoring, settings = self.monitoring, self.monitoring.settings_of(name)
        history, calendar = self._options.history(self.limits), Calendar(monitoring.timezone)
        context = EngineContext(
            *(self._transitions, self._new_marks, self.timed, history, calendar, self.models),
            monitoring.compared_windows(name),
            [each.config.settings_of(name) for each in self.replaced],
            self._options.has_trends,
            any(pair.model in (None, name) for pair in monitoring.compare),
            lambda: self._is_replay,
        )
        rules = [rule for rule in monitoring.rules_of(name) if not isinstance(rule, WorseRule)]
        state = self._state.models[name] = state or ModelState.empty(settings, since)
        if state.traffic.names or any(rule.per == VERSION for rule in rules):
            settings = settings.changed(segments=settings.segment_columns)
        kind = TaggedModel if settings.tags else Model
        model = self.models[name] = kind(name, settings, rules, state, context, since)
        model.apply_renames()
        return model

    @property
    def known_models(self) -> list[str]:
        """With those of which only counters are left."""
        names = dict.fromkeys([*self.models, *(name for name, _, _ in self._state.feed)])
        return [name for name in names if name != ANY_MODEL]

    @property
    def models_with_events(self) -> list[str]:
        return sorted({name for name, _, _ in self._state.feed} - {ANY_MODEL})

    @property
    def has_events(self) -> bool:
        return bool(self._state.feed)

    def earliest(self, model: str) -> int:
        """The earliest time at which a model's next event can be processed.

        One that has had no event can begin in the past, so its history can be added to the state.
        """
        return (
            self.models[model].now
            if model in self.models and self._state.has_had(model)
            else NO_TIME
        )

    def firing(self) -> dict[Subject, AlertTransition]:
        """The start of each open incident."""
        evaluators = (each for model in self.models for each in self._rules_of(model))
        return {
            start.subject: start for each in evaluators for start in each.state.incidents.starts()
        }

    def observed(self, model: str) -> Observed:
        return self._state.observed(model)

    def snapshot(self) -> Snapshot:
        """Only just after a tick, when all models have reached the same time."""
        feed = self._state.feed.copy()
        models = {n: model_view(m, Feed(feed, n), self.observed(n)) for n, m in self.models.items()}
        for each in self._comparisons:
            models[each.models[1].name].alerts.extend(a for r in each.rules for a in r.alerts())
        transitions = sorted(self._state.transitions, key=lambda transition: transition.time)
        return Snapshot(
            self.now,
            self.timed,
            models,
            Feed(feed, ANY_MODEL),
            self._state.rejected.copy(),
            list(self._state.rejections),
            [change for change in transitions if not change.is_update],
            [change.without_ids() for change in transitions if change.is_update],
            list(self._state.marks),
            Calendar(self.monitoring.timezone),
            [
                each.view(self.now, [models[m.name] for m in each.models])
                for each in self._comparisons
            ],
        )

    def sensitivities(self, most_classes: int = NEVER) -> list[Sensitivity]:
        """Each class takes a simulation, so models with more can be left out."""
        models = (
            m for m in self.models.values() if len(m.configured.scored_classes) <= most_classes
        )
        evaluators = [each for model in models for each in model.rules]
        spikes = [each for each in evaluators if isinstance(each, SpikeEvaluator)]
        return [each for evaluator in spikes for each in evaluator.sensitivities(self.now)]


def _take_through(by_model: dict[str, Outcomes], time: int) -> dict[str, Outcomes]:
    """Moves out the rows that were processed up to this time."""
    taken = {}
    for name, rows in by_model.items():
        cut = int(rows.processed_at.searchsorted(time, "right"))
        taken[name], by_model[name] = rows[:cut], rows[cut:]
    return taken


def _keep_latest(kept: list[Any], more: list[Any], most: int) -> None:
    kept += more
    del kept[:-most]
