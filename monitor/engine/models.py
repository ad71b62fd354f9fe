"""The models and comparisons that work on a checkpoint, and what can be asked of them."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.alerts.alert import AlertTransition, Subject
from monitor.alerts.kinds import Evaluator
from monitor.alerts.spike.evaluator import SpikeEvaluator
from monitor.alerts.spike.sensitivity import Sensitivity
from monitor.config.models import VERSION
from monitor.config.monitoring import Monitoring
from monitor.config.rules import WorseRule
from monitor.counts.calendar import Calendar
from monitor.counts.grids import Grid
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.comparison import (
    Comparison,
    ComparisonState,
)
from monitor.engine.grace import Replaced, kept_limits
from monitor.engine.model import EngineContext, Model, ModelState
from monitor.engine.snapshot import Mark, ModelView, Snapshot
from monitor.engine.tagged import TaggedModel
from monitor.engine.views import model_view
from monitor.events.batch import ANY_MODEL
from monitor.events.feed import Feed
from monitor.events.observations import Observed
from monitor.times import NEVER, NO_TIME


class EngineOptions(NamedTuple):
    """The ways in which `serve` and a replay differ."""

    timed: bool = True
    transitions: int = 1000  # that are remembered
    history: Callable[[Monitoring], Grid | None] = lambda _: None
    has_trends: bool = True  # only a page shows that of `all`


class Models:
    """It builds them from the state. `Engine` adds the commands that change them."""

    def __init__(self, state: Checkpoint, options: EngineOptions) -> None:
        self._state, self.timed, self._options = state, options.timed, options
        self._new_marks: list[Mark] = []
        self._transitions: list[AlertTransition] = []  # the rules add to this
        self.comparisons: list[Comparison] = []
        self._is_replay = False  # of the rows that are being added
        self._untested_at = NEVER  # as in `RuleContext`; it matters only within one commit
        self._build()

    @property
    def monitoring(self) -> Monitoring:
        return self._state.config

    @property
    def replaced(self) -> list[Replaced]:
        return self._state.replaced

    @property
    def now(self) -> int:
        return self._state.now

    def checkpoint(self) -> Checkpoint:
        """It is the engine's own state, so it must be encoded before the next command."""
        for model in self.models.values():
            model.flush()
        for comparison in self.comparisons:
            comparison.flush()
        return self._state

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
        self.comparisons, stored = [], self._state.comparisons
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
            self.comparisons.append(Comparison(pair, models, rules, state, now))
        self._state.comparisons = {c.pair.names: c.state for c in self.comparisons}

    def _add_model(self, name: str, since: int, state: ModelState | None = None) -> Model:
        monitoring, settings = self.monitoring, self.monitoring.settings_of(name)
        history, calendar = self._options.history(self.limits), Calendar(monitoring.timezone)
        context = EngineContext(
            *(self._transitions, self._new_marks, self.timed, history, calendar, self.models),
            monitoring.compared_windows(name),
            [earlier.config.settings_of(name) for earlier in self.replaced],
            self._options.has_trends,
            any(pair.model in (None, name) for pair in monitoring.compare),
            lambda: self._is_replay,
            lambda: self._untested_at,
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
        evaluators = (rule for model in self.models for rule in self._rules_of(model))
        return {
            start.subject: start for rule in evaluators for start in rule.state.incidents.starts()
        }

    def observed(self, model: str) -> Observed:
        return self._state.observed(model)

    def snapshot(self) -> Snapshot:
        """Only just after a tick, when all models have reached the same time."""
        feed = self._state.feed.copy()
        models = {n: model_view(m, Feed(feed, n), self.observed(n)) for n, m in self.models.items()}
        for comparison in self.comparisons:
            models[comparison.models[1].name].alerts.extend(
                a for r in comparison.rules for a in r.alerts()
            )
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
                comparison.view(self.now, [models[m.name] for m in comparison.models])
                for comparison in self.comparisons
            ],
        )

    def sensitivities(self, most_classes: int = NEVER) -> list[Sensitivity]:
        """Each class takes a simulation, so models with more can be left out."""
        models = (
            m for m in self.models.values() if len(m.configured.scored_classes) <= most_classes
        )
        evaluators = [rule for model in models for rule in model.rules]
        spikes = [rule for rule in evaluators if isinstance(rule, SpikeEvaluator)]
        return [found for evaluator in spikes for found in evaluator.sensitivities(self.now)]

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

    def _rules_of(self, model: str) -> list[Evaluator]:
        compared = (c for c in self.comparisons if c.models[1].name == model)
        return [*self.models[model].rules, *(rule for c in compared for rule in c.rules)]

    def _view_of(self, model: Model) -> ModelView:
        return model_view(model, Feed(self._state.feed, model.name), self.observed(model.name))
