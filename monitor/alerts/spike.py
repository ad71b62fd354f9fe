"""`spike` rules: a sequential test (`stats.spike`) for each class and segment."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from monitor.alerts.alert import AlertState, Subject
from monitor.alerts.budget import Budget
from monitor.alerts.evidence import Trail, figures, sentence
from monitor.alerts.watch import Arrival, Key, Point, Scope, Watch
from monitor.config.schema import Rule
from monitor.core.state import State
from monitor.stats.arrays import Bools, Floats, Ints, rows_by_value, run_starts
from monitor.stats.credit import TimeCredit
from monitor.stats.spike import SpikeTest, Stretch, cases_to_detect


class Sensitivity(NamedTuple):
    """What a rule needs to see the miss rate double."""

    subject: Subject
    baseline: float
    cases: int
    duration: float | None  # at the traffic seen so far


@dataclass
class _Block:
    """The cases of a `step` that is not over yet."""

    began: int
    cases: int = 0
    misses: int = 0
    log_credit: float = -np.inf


class SpikeWatch(Watch):
    def __init__(self, rule: Rule, scope: Scope) -> None:
        assert rule.spike
        super().__init__(rule, scope, by_class=True)
        self._kind = rule.spike
        self._budgets = {label: Budget.of(rule.false_alarm_every) for label in self._labels}
        self._tests: dict[Key, SpikeTest] = {}
        self._trails: dict[Key, Trail] = {}
        self._blocks: dict[Key, _Block] = {}
        self._seen: dict[Key, Stretch] = {}

    def before(self, arrival: Arrival) -> None:
        batch = arrival.by_field[self.rule.per]
        outcomes, of_positives = batch.outcomes, self._kind == "false_negatives"
        for label in self._labels:
            is_case = ((outcomes.truth == label) == of_positives) & (outcomes.weight > 0)
            cases = np.flatnonzero(is_case)
            if not len(cases):
                continue
            missed = (outcomes.predicted[cases] == label) != of_positives
            moments = outcomes.moment[cases]
            credit = self._budgets[label].pay(moments)
            groups = rows_by_value(batch.groups[cases]) if self.rule.per else [(0, slice(None))]
            for group, own in groups:
                key = (label, group)
                self._begin(key, int(moments[own][0])).cases += len(cases[own])
                judge = self._gather if self.rule.step else self._judge_each
                judge(key, arrival, cases[own], missed[own], credit[own])

    def tick(self, point: Point) -> None:
        for key, block in list(self._blocks.items()):
            if point.time >= self._end_of(block):
                self._judge_block(key, point.event)

    def _begin(self, key: Key, moment: int) -> Stretch:
        if key not in self._tests:
            self._tests[key], self._seen[key] = SpikeTest(self.rule.baseline), Stretch(began=moment)
        if key not in self._trails:
            groups: list[Ints] = [np.empty(0, np.int16) for _ in self._scope.settings.segments]
            self._trails[key] = Trail(np.empty(0, bool), groups)
        return self._seen[key]

    def _judge_each(
        self, key: Key, arrival: Arrival, rows: Ints, missed: Bools, credit: Floats
    ) -> None:
        test, moments = self._tests[key], arrival.by_field[None].outcomes.moment[rows]
        ones, misses, done = np.ones(len(rows), np.int64), missed.astype(np.int64), 0
        while done < len(rows):
            end = done + test.read(ones[done:], misses[done:], credit[done:], moments[done:])
            self._trails[key].extend(arrival, rows[done:end], missed[done:end], test.reach)
            self._announce(key, arrival.point(rows[end - 1]))
            done = end

    def _gather(
        self, key: Key, arrival: Arrival, rows: Ints, missed: Bools, credit: Floats
    ) -> None:
        outcomes, step = arrival.by_field[None].outcomes, self.rule.step or 1
        moments = outcomes.moment[rows]
        for part in np.split(np.arange(len(rows)), run_starts(moments // step)[1:]):
            first = int(moments[part[0]])
            if key in self._blocks and first >= (end := self._end_of(self._blocks[key])):
                later = int(np.searchsorted(outcomes.moment, end))
                self._judge_block(key, int(arrival.events[later] - outcomes.weight[later]))
            block = self._blocks.setdefault(key, _Block(first))
            block.cases += len(part)
            block.misses += int(missed[part].sum())
            block.log_credit = float(np.logaddexp.reduce(credit[part], initial=block.log_credit))
            reach = self._tests[key].reach + block.cases
            self._trails[key].extend(arrival, rows[part], missed[part], reach)

    def _end_of(self, block: _Block) -> int:
        step = self.rule.step or 1
        return (block.began // step + 1) * step

    def _judge_block(self, key: Key, event: int) -> None:
        block = self._blocks.pop(key)
        columns = (block.cases, block.misses, block.log_credit, block.began)
        self._tests[key].read(*(np.array([value]) for value in columns))
        self._announce(key, Point(self._end_of(block), event))

    def _announce(self, key: Key, point: Point) -> None:
        test = self._tests[key]
        if test.firing == (key in self._firing):
            return
        assert test.incident is not None and test.expected_rate is not None
        incident, rate, trail = test.incident, test.expected_rate, self._trails[key]
        evidence = figures(incident, rate, self._scope.timed)
        if test.firing:
            evidence["segments"] = trail.worst_segments(
                self._scope, incident.cases, rate, self.rule.per
            )
            evidence["ids"] = [id_[:100] for id_ in trail.ids[-incident.misses :] if id_]
            self._fire(key, point, sentence(self._kind, evidence), evidence)
        else:
            errors = f"{incident.misses:,} {self._kind.replace('_', ' ')}"
            summary = (
                f"Back at the baseline of {rate:.1%}, after {errors} in {incident.cases:,} cases."
            )
            self._resolve(key, point, summary, evidence)

    def sensitivities(self, now: int) -> Iterator[Sensitivity]:
        """For each class; with `per`, for its busiest segment."""
        for label, budget in self._budgets.items():
            seen = {key: stretch for key, stretch in self._seen.items() if key[0] == label}
            key = max(seen, key=lambda key: seen[key].cases, default=(label, 0))
            test = self._tests.get(key) or SpikeTest(self.rule.baseline)
            rate, tested = test.expected_rate, test.tested_rate
            if not (rate and tested and tested < min(2 * rate, 1) and self._breakdown.segments):
                continue
            span = now - min((each.began or 0 for each in seen.values()), default=now)
            span = span if self._scope.timed else 0
            every = span / sum(each.cases for each in seen.values()) if span else None
            cases = cases_to_detect(tested, 2 * rate, budget.steady_credit(every))
            duration = cases * span / seen[key].cases + (self.rule.step or 0) / 2 if span else None
            yield Sensitivity(self._subject(key), rate, cases, duration)

    def _quiet_state(self, key: Key) -> AlertState:
        if key not in self._tests:
            return "learning" if self.rule.baseline is None else "no_data"
        return "learning" if self._tests[key].learning else "ok"

    @property
    def _meaning(self) -> list[Any]:
        return [self._kind, self.rule.baseline, self.rule.step]

    @property
    def _segment_numbering(self) -> list[Any]:
        """The settings under which the group numbers in a trail stay valid."""
        return [self._scope.settings.max_segments, *self._scope.settings.segments]

    def _save(self) -> State:
        tables: State = {"tests": self._tests, "blocks": self._blocks, "seen": self._seen}
        state = {name: msgspec.to_builtins(list(table.items())) for name, table in tables.items()}
        return state | {
            "credit": msgspec.to_builtins([(at, each.time) for at, each in self._budgets.items()]),
            "fields": self._segment_numbering,
            "trails": [[key, vars(trail).copy()] for key, trail in self._trails.items()],
        }

    def _restore(self, state: State) -> None:
        def own(name: str, kind: Any) -> dict[Key, Any]:
            entries = msgspec.convert(state[name], list[tuple[Key, kind]])
            return {key: value for key, value in entries if key[0] in self._labels}

        self._tests, self._blocks = own("tests", SpikeTest), own("blocks", _Block)
        self._seen = own("seen", Stretch)
        for label, credit in msgspec.convert(state["credit"], list[tuple[int, TimeCredit | None]]):
            budget = self._budgets.get(label)
            if budget and budget.time and credit and credit.period == budget.time.period:
                budget.time = credit
        if state["fields"] == self._segment_numbering:
            self._trails = {(key[0], key[1]): Trail(**trail) for key, trail in state["trails"]}
        for key in self._tests:
            self._begin(key, 0)
