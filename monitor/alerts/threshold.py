"""`metric` rules: a windowed metric below or above a limit, for long enough.

Rates are judged after every outcome. Metrics that need more than running counts (AUC, MCC,
averages) are judged at fixed counts of outcomes. Neither depends on how events were batched.
"""

from typing import Any

import numpy as np

from monitor.alerts import shares
from monitor.alerts.alert import AlertState
from monitor.alerts.shares import Readings
from monitor.alerts.watch import ALL_CLASSES, Arrival, Key, Point, Scope, Watch
from monitor.config.schema import Rule
from monitor.core.outcomes import Outcomes
from monitor.core.state import State
from monitor.stats.arrays import Ints, rows_by_value, run_starts
from monitor.stats.metrics import CLASS_METRICS, MODEL_METRICS, ClassSample
from monitor.text import counted

_UNKNOWN, _FINE, _BREACH = -1, 0, 1
_LONGEST_STRIDE = 4096


class ThresholdWatch(Watch):
    def __init__(self, rule: Rule, scope: Scope) -> None:
        assert rule.metric and rule.window
        super().__init__(rule, scope, by_class=rule.metric in CLASS_METRICS)
        self._metric, self._span = rule.metric, rule.window
        self._window = self._breakdown.windows[rule.window.definition]
        self._share = shares.share_of(rule.metric)
        self._pending: dict[Key, int] = {}  # since when
        self._fine: set[Key] = set()

    def cuts(self, outcomes: Outcomes, events: Ints) -> Ints:
        if self._share is None:
            return np.flatnonzero(self._is_due(events) & (outcomes.weight > 0)) + 1
        retractions = np.flatnonzero((outcomes.weight < 0) & bool(self._span.count))
        return np.concatenate([retractions, retractions + 1])

    def before(self, arrival: Arrival) -> None:
        batch = arrival.by_field[self.rule.per]
        judged = np.flatnonzero(batch.outcomes.weight > 0)  # not halfway through a correction
        if self._share is None or not len(judged):
            return
        moves = self._window.movements(batch)
        for label in self._labels:
            readings = shares.after_each(self._share, self._window, label, batch, moves)
            verdicts = self._verdicts(readings)
            for group, places in rows_by_value(batch.groups[judged]):
                self._follow((label, group), judged[places], verdicts, readings, arrival)

    def after(self, point: Point) -> None:
        if self._share is None and self._is_due(np.array([point.event]))[0]:
            self.tick(point)

    def tick(self, point: Point) -> None:
        for label in self._labels:
            readings = self._present(label)
            for group, verdict in enumerate(self._verdicts(readings).tolist()):
                self._judge((label, group), verdict, point, readings, group)

    def _is_due(self, events: Ints) -> Any:
        """Every outcome at first, then ever more rarely: about 64 times for each doubling."""
        longest = _LONGEST_STRIDE * (16 if self.rule.per else 1)
        if self._span.count:
            longest = min(longest, max(self._span.count // 8, 16))
        strides = 2 ** np.floor(np.log2(np.clip(events / 64, 1, longest))).astype(np.int64)
        return events % strides == 0

    def _present(self, label: int) -> Readings:
        groups = np.arange(len(self._breakdown.segments))
        if self._share:
            return shares.present(self._share, self._window, label, groups)
        view, beta = self._window.view(), self._scope.settings.beta
        if label == ALL_CLASSES:
            overall = MODEL_METRICS[self._metric]
            wholes = map(view.model_sample, groups.tolist())
            found = [(overall.value(whole), overall.cases(whole)) for whole in wholes]
        else:
            metric = CLASS_METRICS[self._metric]
            samples = [
                view.class_sample(int(group), label)
                if metric.needs_scores
                else ClassSample(view.confusions[group].against_rest(label), beta=beta)
                for group in groups
            ]
            found = [(metric.value(sample), metric.cases(sample)) for sample in samples]
        table = np.array(found, float).reshape(-1, 2)
        return Readings(table[:, 0], table[:, 1].astype(np.int64))

    def _verdicts(self, readings: Readings) -> Ints:
        below, above = self.rule.below, self.rule.above
        breach = readings.values < (-np.inf if below is None else below)
        breach |= readings.values > (np.inf if above is None else above)
        known = (readings.cases >= self.rule.min_events) & ~np.isnan(readings.values)
        return np.where(known, breach, _UNKNOWN)

    def _follow(
        self, key: Key, rows: Ints, verdicts: Ints, readings: Readings, arrival: Arrival
    ) -> None:
        """Only the start of a run of equal verdicts, and the end of a `for`, change anything."""
        moments = arrival.by_field[None].outcomes.moment
        for run in np.split(rows, run_starts(verdicts[rows])[1:]):
            self._judge(key, int(verdicts[run[0]]), arrival.point(run[0]), readings, run[0])
            if key in self._pending and moments[run[-1]] >= self._pending[key] + self.rule.for_:
                row = run[np.searchsorted(moments[run], self._pending[key] + self.rule.for_)]
                self._judge(key, _BREACH, arrival.point(row), readings, row)

    def _judge(self, key: Key, verdict: int, point: Point, readings: Readings, row: int) -> None:
        (self._fine.add if verdict == _FINE else self._fine.discard)(key)
        if verdict != _BREACH:
            self._pending.pop(key, None)
            if verdict == _FINE and key in self._firing:
                self._resolve(key, point, *self._describe(readings, row, "back within its limit"))
            return
        if key in self._firing:
            return
        if point.time - self._pending.setdefault(key, point.time) >= self.rule.for_:
            del self._pending[key]
            is_low = self.rule.below is not None and readings.values[row] < self.rule.below
            limit = f"below {self.rule.below:g}" if is_low else f"above {self.rule.above:g}"
            self._fire(key, point, *self._describe(readings, row, limit))

    def _describe(self, readings: Readings, row: int, verdict: str) -> tuple[str, dict[str, Any]]:
        value, cases, window = (
            float(readings.values[row]),
            int(readings.cases[row]),
            self._span.name,
        )
        where = f"in window {window} ({counted(cases, 'case')})"
        summary = f"{self._metric} is {value:.4g} {where}, {verdict}"
        limits = {"below": self.rule.below, "above": self.rule.above}
        evidence = {"metric": self._metric, "window": window, "value": value, "cases": cases}
        return summary, evidence | {
            key: limit for key, limit in limits.items() if limit is not None
        }

    def _quiet_state(self, key: Key) -> AlertState:
        return "pending" if key in self._pending else "ok" if key in self._fine else "no_data"

    @property
    def _meaning(self) -> list[Any]:
        return [self._metric, self._span.definition]

    def _save(self) -> State:
        pending = [[*key, since] for key, since in self._pending.items()]
        return {"pending": pending, "fine": sorted(self._fine)}

    def _restore(self, state: State) -> None:
        self._pending = {(label, group): since for label, group, since in state["pending"]}
        self._fine = {(label, group) for label, group in state["fine"]}
