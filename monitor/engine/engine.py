"""Applies commands to the models, and keeps the history of their alerts."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from monitor.alerts.alert import AlertTransition
from monitor.alerts.incidents import in_time_order
from monitor.config.models import VERSION, ModelSettings
from monitor.config.monitoring import Compared, Monitoring
from monitor.counts.shadows import ShadowChange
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
    evaluation_times,
)
from monitor.engine.models import EngineOptions, Models
from monitor.engine.snapshot import Mark
from monitor.engine.takeover import changes_in_families
from monitor.events.batch import ANY_MODEL
from monitor.events.feed import Feed, FeedCounts, add_counts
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


_LIVE, _MOST_MARKS = EngineOptions(), 1000
_WARNED_OF = (
    "conflicts",
    "forgotten",
    "late_retries",
    "late_relabelings",
    "same_day_labels",
    "alike_events",
    "old_labels",
)
_WHY_FORGOTTEN = {
    "config": "was removed or changed its classes",
    "request": "was forgotten on request",
    "idle": "was idle, and gave way to a new one at `max_models`",
}


class Engine(Models):
    """It changes only by commands, and all that it must remember is in its state."""

    def __init__(self, start: Monitoring | Checkpoint, options: EngineOptions = _LIVE) -> None:
        """It begins empty under a config, or goes on from a checkpoint under that one's."""
        super().__init__(start if isinstance(start, Checkpoint) else Checkpoint(start), options)
        self._announced: list[AlertTransition] = []  # those of incidents
        for model in self.models.values() if isinstance(start, Checkpoint) else ():
            model.start_rules()

    def apply(self, command: Command) -> Effects:
        started_empty, late_labels, observed_anew = [], [], set()
        match command:
            case Ingest():
                self._ingest(command)
                late_labels = self._with_late_labels(command.feed)
                observed_anew = self._state.observe(command.observations)
            case Tick(cause="untimed"):
                self._untested_at = command.now if self.monitoring.has_default_rules else NEVER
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
        transitions = sorted(self._announced, key=lambda change: (change.time, change.event))
        self._announced.clear()
        _keep_latest(self._state.transitions, transitions, self._options.transitions)
        marks, self._new_marks[:] = list(self._new_marks), []
        _keep_latest(self._state.marks, marks, _MOST_MARKS)
        return Effects(transitions, started_empty, late_labels, observed_anew, marks)

    def _announce(self) -> None:
        """Turn the transitions of classes into those of incidents."""
        for change in in_time_order(self._transitions):
            evaluator = next(
                e for e in self._rules_of(change.subject.model) if e.is_about(change.subject)
            )
            if announced := evaluator.state.incidents.take(change):
                self._announced.append(announced)
        self._transitions.clear()

    def _with_late_labels(self, added: FeedCounts) -> list[tuple[Feed, ModelSettings]]:
        return [
            (Feed(self._state.feed, name), self.monitoring.settings_of(name))
            for key, count in added.items()
            if count and (key[1] in _WARNED_OF or key[1:] == ("errors", "late"))
            for name in (self.models if key[0] == ANY_MODEL else key[:1])
        ]

    def _ingest(self, command: Ingest) -> None:
        """Other models stay behind until the next tick, which changes none of their results."""
        rows, feed = command.outcomes + command.unlabeled, self._of_known_models(command.feed)
        self._is_replay = command.is_replay
        named = [*(name for name, _, _ in feed), *(of_model.model for of_model in rows)]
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
        outcomes = {rows_of_model.model: rows_of_model for rows_of_model in command.outcomes}
        unlabeled = {rows_of_model.model: rows_of_model for rows_of_model in command.unlabeled}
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
        comparison = next(c for c in self.comparisons if c.pair == pair)
        comparison.evaluate(time, self._view_of)

    def _changes_in_traffic(
        self, outcomes: dict[str, Outcomes], unlabeled: dict[str, Outcomes]
    ) -> list[tuple[int, Callable[[], None]]]:
        """What releases and takeovers call for, each after the rows up to its time."""
        due = list[tuple[int, Callable[[], None]]]()
        new = {n: new_predictions(outcomes.get(n), unlabeled.get(n)) for n in outcomes | unlabeled}
        for name, rows in new.items():
            changes = releases.changes_in_versions(self.models[name], rows)
            due += [(c.time - 1, partial(self._take_change, name, c)) for c in changes]
        for name, of_model in outcomes.items():
            due += [
                (c.time, partial(self._take_shadow_change, name, version, c))
                for version, c in releases.changes_in_shadows(self.models[name], of_model)
            ]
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

    def _take_shadow_change(self, name: str, version: str, change: ShadowChange) -> None:
        releases.take_shadow_change(self.models[name], version, change)

    def _find_compared_versions(self) -> None:
        if any(c.state.model != self._state.model_of(c.pair) for c in self.comparisons):
            with self._resolving_removed_alerts("its comparison is now of another model"):
                self.checkpoint()
                self._compare()

    def _drop_models_that_are_versions(self) -> None:
        """Until a model had these versions, their names were taken for models without events."""
        names = {name for c in self.comparisons if c.state.model for name in c.pair.names}
        for name in sorted(names & self.models.keys()):
            if name not in self.named_models and not self._state.has_had(name):
                with self._resolving_removed_alerts("its model has turned out to be a version"):
                    del self.models[name], self._state.models[name]

    def _add(self, outcomes: dict[str, Outcomes], unlabeled: dict[str, Outcomes]) -> None:
        # A model that took over reads its predecessor's delays, so that one goes first.
        for name in sorted(
            outcomes | unlabeled, key=lambda n: bool(self.models[n].state.predecessor)
        ):
            self.models[name].add(outcomes.get(name), unlabeled.get(name))
        for comparison in self.comparisons:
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
        for comparison in self.comparisons if tick.cause == "end" else ():
            comparison.evaluate(self.now, self._view_of)

    def _rewind_clock(self, now: int) -> None:
        for model in self.models.values():
            model.rewind_clock(now)
        for comparison in self.comparisons:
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
        with self._resolving_removed_alerts("its rule changed or was removed"):
            self.checkpoint().config = monitoring
            self._separate_from_past()
            started_empty = self._build()
            for model in self.models.values():
                model.start_rules(self.now)
        return started_empty

    def _forget(self, command: Forget) -> None:
        name, why = command.model, _WHY_FORGOTTEN[command.cause]
        with self._resolving_removed_alerts(f"its model {why}"):
            self.models.pop(name, None)
            self._state.forget(name)
            self.comparisons = [c for c in self.comparisons if not c.reads(name)]
            self._state.comparisons = {c.pair.names: c.state for c in self.comparisons}
            self._separate_from_past()
        if command.cause != "config":
            action = "evict" if command.cause == "idle" else "forget"
            self._new_marks.append(Mark(self.now, action, name, f"model {name} {why}"))
            for named in (named for named in self.named_models if named not in self.models):
                self._add_model(named, self.now).start_rules()
            if len(self.comparisons) < len(self.monitoring.compare):
                self.checkpoint()
                self._compare()

    def _forget_segment(self, command: ForgetSegment) -> None:
        name, why = command.model, _WHY_FORGOTTEN["request"]
        self.models[name].remove_segments(command.field, [command.segment], f"its segment {why}")
        for comparison in (c for c in self.comparisons if c.reads(name)):
            comparison.remove_segment(command.field, command.segment, self.now)
        self._state.feed[name, "pending", "prediction"] -= command.waiting
        self._state.feed[name, "expired", "prediction"] += command.waiting
        text = f"{command.field}={command.segment} of model {name} {why}"
        self._new_marks.append(Mark(self.now, "forget", name, text))
        self._separate_from_past()

    def _accept(self, command: Accept) -> None:
        self.models[command.model].accept(command.rule, command.class_name, command.segment)
        self._new_marks += [
            Mark(self.now, "accept", command.model, f"{change.subject}: {change.summary}")
            for change in self._transitions
        ]
        self._separate_from_past()

    def _separate_from_past(self) -> None:
        """A microsecond, so that what starts now can tell which outcomes it never held."""
        self._state.now += self.now != NO_TIME

    @contextmanager
    def _resolving_removed_alerts(self, why: str) -> Iterator[None]:
        """Resolves those that no rule holds any more after the change."""
        self._announce()
        before, earlier = self.firing(), len(self._announced)
        yield
        self._announce()
        resolved = {
            change.subject for change in self._announced[earlier:] if change.state == "resolved"
        }
        kept = self.firing().keys() | resolved
        self._announced += [
            replace(cause, state="resolved", time=self.now, summary=why)
            for subject, cause in before.items()
            if subject not in kept
        ]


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
