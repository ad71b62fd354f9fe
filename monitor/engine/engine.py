"""All models, the counts that belong to none of them, and the history of alerts."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

from monitor.alerts.alert import AlertTransition, Subject
from monitor.alerts.evaluator import RuleEvaluator
from monitor.alerts.incidents import in_time_order
from monitor.alerts.spike.evaluator import Sensitivity, SpikeEvaluator
from monitor.config.monitoring import Monitoring
from monitor.counts.by_period import Division
from monitor.counts.calendar import Calendar
from monitor.engine.commands import (
    Accept,
    Command,
    Configure,
    Forget,
    ForgetSegment,
    Ingest,
    Tick,
    restored_feed,
    saved_config,
    saved_feed,
)
from monitor.engine.comparison import Comparison
from monitor.engine.model import Model, Surroundings
from monitor.engine.snapshot import Mark, RejectedRow, Snapshot
from monitor.engine.tagged import TaggedModel
from monitor.events.batch import ANY_MODEL
from monitor.events.feed import Feed, FeedCounts
from monitor.events.observations import Observations, Observed
from monitor.events.outcomes import Outcomes
from monitor.events.rejections import MOST_EXAMPLES
from monitor.store.records import engine as records
from monitor.times import NO_TIME


class Effects(NamedTuple):
    """What a command did that someone should be told."""

    transitions: list[AlertTransition]
    started_empty: list[str]  # in words
    late_labels: list[tuple[Feed, int]]  # feeds that may have cause for a warning, with their wait
    observed_anew: set[str]  # models whose input has shown a new field, value or band of scores
    marks: list[Mark]


class Purpose(NamedTuple):
    """How `serve` and a replay differ."""

    timed: bool = True
    transitions: int = 1000  # that are remembered
    history: Callable[[Monitoring], Division | None] = lambda _: None
    evicts: bool = True


_LIVE, _MOST_MARKS = Purpose(), 1000
_WHY_FORGOTTEN = {
    "config": "was removed or changed its classes",
    "request": "was forgotten on request",
    "idle": "was idle, and gave way to a new one at `max_models`",
}


class Engine:
    def __init__(self, monitoring: Monitoring, purpose: Purpose = _LIVE) -> None:
        self.monitoring, self.timed, self._purpose = monitoring, purpose.timed, purpose
        self._marks: deque[Mark] = deque(maxlen=_MOST_MARKS)
        self._new_marks: list[Mark] = []
        self.now = NO_TIME  # until the first command
        self.models: dict[str, Model] = {}
        self._comparisons: list[Comparison] = []
        self._feed: FeedCounts = Counter()
        self._observations = Observations()
        self._rejected: Counter[str] = Counter()
        self._rejections: deque[RejectedRow] = deque(maxlen=MOST_EXAMPLES)
        self._history: deque[AlertTransition] = deque(maxlen=purpose.transitions)
        self._transitions: list[AlertTransition] = []  # the rules add to this
        self._announced: list[AlertTransition] = []  # those of incidents
        self._rebuild({}, [])

    def apply(self, command: Command) -> Effects:
        started_empty, late_labels, observed_anew = [], [], set()
        match command:
            case Ingest():
                self._ingest(command)
                late_labels = self._with_late_labels(command.feed)
                observed_anew = self._observe(command.observations)
            case Tick():
                self._tick(command)
            case Configure():
                started_empty = self._configure(command.monitoring)
            case Forget():
                self._forget(command)
            case ForgetSegment():
                self._forget_segment(command)
            case Accept():
                self._accept(command)
        self._announce()
        transitions = sorted(self._announced, key=lambda each: (each.time, each.event))
        self._announced.clear()
        self._history.extend(each for each in transitions if not each.is_update)
        marks, self._new_marks[:] = list(self._new_marks), []
        self._marks.extend(marks)
        return Effects(transitions, started_empty, late_labels, observed_anew, marks)

    def _announce(self) -> None:
        """Turn the transitions of classes into those of incidents."""
        for each in in_time_order(self._transitions):
            evaluator = next(
                e for e in self._rules_of(each.subject.model) if e.is_about(each.subject)
            )
            if announced := evaluator.incidents.take(each):
                self._announced.append(announced)
        self._transitions.clear()

    def _rules_of(self, model: str) -> list[RuleEvaluator]:
        compared = (each for each in self._comparisons if each.challenger.name == model)
        return [*self.models[model].rules, *(rule for each in compared for rule in each.rules)]

    def _with_late_labels(self, added: FeedCounts) -> list[tuple[Feed, int]]:
        return [
            (Feed(self._feed, key[0]), self.monitoring.settings_of(key[0]).label_wait)
            for key, count in added.items()
            if count and key[1:] in (("wrong_labeled", "late"), ("conflicts", ""))
        ]

    def _observe(self, observations: Observations) -> set[str]:
        by_model = observations.by_model.items()
        own = {name: each for name, each in by_model if name in self.models or name == ANY_MODEL}
        anew = self._observations.extend(Observations(own))
        return set(self.models) if ANY_MODEL in anew else anew

    def _ingest(self, command: Ingest) -> None:
        """Other models stay behind until the next tick, which changes none of their results."""
        rows = command.outcomes + command.unlabeled
        named = [*(name for name, _, _ in command.feed), *(each.model for each in rows)]
        for name in dict.fromkeys(named):
            first = command.first_seen.get(name, command.now)
            if name not in self.models and name != ANY_MODEL and self.monitoring.takes(name):
                self._add_model(name, min(self.now, first)).advance(first)
            elif name in self.models and first < self.models[name].now and not self._has_had(name):
                self.models[name].set_back(first - 1)
        outcomes = {each.model: each for each in command.outcomes}
        unlabeled = {each.model: each for each in command.unlabeled}
        due = [(at, each) for each in self._comparisons for at in each.evaluation_times(outcomes)]
        for at, comparison in sorted(due, key=lambda each: each[0]):
            self._add(_take_through(outcomes, at), _take_through(unlabeled, at))
            comparison.evaluate(at)
        self._add(outcomes, unlabeled)
        self.now = max(self.now, command.now)
        self._feed.update(command.feed)
        self._rejected.update(command.rejected)
        self._rejections.extend(command.rejections)

    def _add(self, outcomes: dict[str, Outcomes], unlabeled: dict[str, Outcomes]) -> None:
        for name in outcomes | unlabeled:
            self.models[name].add(outcomes.get(name), unlabeled.get(name))
        for comparison in self._comparisons:
            comparison.add(outcomes)

    def _tick(self, tick: Tick) -> None:
        if tick.cause == "set_back":
            self._set_back(tick.now)
        for model in self.models.values() if tick.cause in ("resume", "will_resume") else ():
            model.resume(max(self.now, tick.now))
        if tick.cause != "will_resume":
            self.now = max(self.now, tick.now)
        for model in self.models.values():
            model.advance(self.now, is_end=tick.cause == "end")
        for comparison in self._comparisons if tick.cause == "end" else ():
            comparison.evaluate(self.now)

    def _set_back(self, now: int) -> None:
        for model in self.models.values():
            model.set_back(now)
        for comparison in self._comparisons:
            comparison.set_back(now)
        earlier = (transition.no_later_than(now) for transition in self._history)
        self._history, self.now = deque(earlier, self._history.maxlen), now
        self._separate_from_past()

    def _configure(self, monitoring: Monitoring) -> list[str]:
        self._tick(Tick(self.now))
        self._announce()
        for name in self.models:  # what was late in one wait is not in another
            if monitoring.settings_of(name).label_wait != self.models[name].settings.label_wait:
                del self._feed[name, "wrong_labeled", "early"]
                del self._feed[name, "wrong_labeled", "late"]
        for name, model in self.models.items():
            if monitoring.settings_of(name).interpretation != model.configured.interpretation:
                self._observations.by_model.pop(name, None)
                self._observations.by_model.pop(ANY_MODEL, None)
        stored, firing = {name: model.save() for name, model in self.models.items()}, self.firing()
        compared = [each.save() for each in self._comparisons]
        self.monitoring = monitoring
        self._separate_from_past()
        started_empty = self._rebuild(stored, compared)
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
        self._comparisons = [each for each in self._comparisons if name not in each.names]
        self._observations.by_model.pop(name, None)
        self._feed = Counter({key: count for key, count in self._feed.items() if key[0] != name})
        self._separate_from_past()
        self._end(firing, set(self.firing()), f"its model {why}")
        if command.cause != "config":
            action = "evict" if command.cause == "idle" else "forget"
            self._new_marks.append(Mark(self.now, action, name, f"model {name} {why}"))
            if name in self.named_models:
                self._add_model(name, self.now).start_rules()
                self._compare([each.save() for each in self._comparisons])

    def _forget_segment(self, command: ForgetSegment) -> None:
        name, why = command.model, _WHY_FORGOTTEN["request"]
        self.models[name].remove_segments(command.field, [command.segment], f"its segment {why}")
        for comparison in (each for each in self._comparisons if name in each.names):
            comparison.remove_segment(command.field, command.segment, self.now)
        self._feed[name, "pending", "prediction"] -= command.waiting
        self._feed[name, "expired", "prediction"] += command.waiting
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
        own = self.monitoring
        return [*own.models, *own.compared_models, *(r.model for r in own.alerts if r.model)]

    def idle_models(self, now: int) -> list[str]:
        """With nothing in a time window and nothing waiting; the longest idle first."""
        named = set(self.named_models)
        return [
            model.name
            for model in sorted(self.models.values(), key=lambda model: model.last_seen)
            if now - model.last_seen > model.settings.idle_after
            and model.name not in named
            and not any(self._feed[model.name, "pending", h] for h in ("prediction", "label"))
        ]

    def _separate_from_past(self) -> None:
        """A microsecond, so that what starts now can tell which outcomes it never held."""
        self.now += self.now != NO_TIME

    def _end(self, firing: dict[Subject, AlertTransition], but: set[Subject], why: str) -> None:
        self._announced += [
            replace(cause, state="resolved", time=self.now, summary=why)
            for subject, cause in firing.items()
            if subject not in but
        ]

    def _rebuild(
        self, stored: dict[str, records.Model], compared: list[records.Comparison]
    ) -> list[str]:
        """Named models exist before their first event, so that their silence can be seen."""
        self.models, started_empty, named = {}, [], self.named_models
        for name in dict.fromkeys([*filter(self.monitoring.takes, stored), *named]):
            model = self._add_model(name, self.now)
            new = [f"all windows of the new model {name}"]
            started_empty += model.restore(stored[name]) if name in stored else new
        self._compare(compared)
        return started_empty

    def _compare(self, stored: list[records.Comparison]) -> None:
        self._comparisons, by_names = [], {(e.champion, e.challenger): e for e in stored}
        for pair in self.monitoring.compare:
            models = [self.models[name] for _, name in pair]
            rules = self.monitoring.rules_of(pair.challenger)
            self._comparisons.append(own := Comparison(models, rules, self.now, self._transitions))
            if own.names in by_names:
                own.restore(by_names[own.names])

    def _add_model(self, name: str, since: int) -> Model:
        monitoring, purpose = self.monitoring, self._purpose
        history = purpose.history(monitoring)
        around = Surroundings(
            *(self._transitions, self._new_marks, self.timed, history, purpose.evicts),
            Calendar(monitoring.timezone),
        )
        settings, rules = monitoring.settings_of(name), monitoring.rules_of(name)
        self.models[name] = (TaggedModel if settings.tags else Model)(
            name, settings, rules, since, around
        )
        return self.models[name]

    @property
    def known_models(self) -> list[str]:
        """With those of which only counters are left."""
        names = dict.fromkeys([*self.models, *(name for name, _, _ in self._feed)])
        return [name for name in names if name != ANY_MODEL]

    @property
    def has_events(self) -> bool:
        return bool(self._feed)

    def earliest(self, model: str) -> int:
        """The earliest time at which a model's next event can be processed.

        One that has had no event can begin in the past, so its history can be added to the state.
        """
        return self.models[model].now if model in self.models and self._has_had(model) else NO_TIME

    def _has_had(self, model: str) -> bool:
        return any(name == model for name, _, _ in self._feed)

    def firing(self) -> dict[Subject, AlertTransition]:
        """The start of each open incident."""
        evaluators = (each for model in self.models for each in self._rules_of(model))
        return {start.subject: start for each in evaluators for start in each.incidents.starts()}

    def observed(self, model: str) -> Observed:
        own, unnamed = self._observations.of(model), self._observations.of(ANY_MODEL)
        return Observed(own, unnamed, is_only_model=len(self.models) == 1)

    def snapshot(self) -> Snapshot:
        """Only just after a tick, when all models have reached the same time."""
        feed = self._feed.copy()
        models = {n: m.view(Feed(feed, n), self.observed(n)) for n, m in self.models.items()}
        for each in self._comparisons:
            models[each.challenger.name].alerts.extend(a for r in each.rules for a in r.alerts())
        return Snapshot(
            self.now,
            self.timed,
            models,
            Feed(feed, ANY_MODEL),
            self._rejected.copy(),
            list(self._rejections),
            sorted(self._history, key=lambda transition: transition.time),
            list(self._marks),
            Calendar(self.monitoring.timezone),
            [each.view(self.now) for each in self._comparisons],
        )

    def sensitivities(self) -> list[Sensitivity]:
        evaluators = [each for model in self.models.values() for each in model.rules]
        spikes = [each for each in evaluators if isinstance(each, SpikeEvaluator)]
        return [each for evaluator in spikes for each in evaluator.sensitivities(self.now)]

    def save(self) -> records.Checkpoint:
        return records.Checkpoint(
            config=saved_config(self.monitoring),
            now=self.now,
            models={name: model.save() for name, model in self.models.items()},
            comparisons=[each.save() for each in self._comparisons],
            feed=saved_feed(self._feed),
            observations=list(self._observations.save()),
            rejected=dict(self._rejected),
            recent_rejections=list(self._rejections),
            transitions=[transition.save() for transition in self._history],
            marks=list(self._marks),
        )

    @classmethod
    def restored(cls, stored: records.Checkpoint, purpose: Purpose = _LIVE) -> Self:
        """The engine as it was saved, under the config that it had."""
        engine = cls(Monitoring.model_validate(stored.config), purpose)
        engine._marks.extend(Mark(*each) for each in stored.marks)
        engine.now, engine._feed = stored.now, restored_feed(stored.feed)
        engine._observations = Observations.restored(stored.observations)
        engine._rejected.update(stored.rejected)
        engine._rejections.extend(RejectedRow(*row) for row in stored.recent_rejections)
        engine._history.extend(map(AlertTransition.restored, stored.transitions))
        engine._rebuild(stored.models, stored.comparisons)
        for model in engine.models.values():
            model.start_rules()
        return engine


def _take_through(by_model: dict[str, Outcomes], time: int) -> dict[str, Outcomes]:
    """Moves out the rows that were processed up to this time."""
    taken = {}
    for name, rows in by_model.items():
        cut = int(rows.processed_at.searchsorted(time, "right"))
        taken[name], by_model[name] = rows[:cut], rows[cut:]
    return taken
