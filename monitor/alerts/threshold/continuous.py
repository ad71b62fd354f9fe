"""Rules on rates, which are evaluated after every outcome and every eviction."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from monitor.alerts.evaluator import IncomingOutcomes, Key, Point
from monitor.alerts.threshold.base import BREACH, WITHIN, MetricValue
from monitor.alerts.threshold.periodic import PeriodicEvaluator
from monitor.alerts.threshold.timeline import OUTCOME, PRESENT, Timeline
from monitor.config.models import ModelSettings
from monitor.config.rules import Rule, ThresholdRule
from monitor.events.outcomes import Outcomes
from monitor.figures.table import MetricColumn
from monitor.stats.arrays import Bools, Ints, run_starts
from monitor.stats.metrics.counts import ClassCounts
from monitor.stats.metrics.declarations import CLASS_METRICS, LABELED
from monitor.times import NEVER

# `outcome_kinds` counts right answers as tp and wrong ones as fp, so accuracy is their precision.
_COUNTED = {name: metric for name, metric in CLASS_METRICS.items() if metric.rate}
_COUNTED["accuracy"] = _COUNTED["precision"]
_COUNTED |= {LABELED + name: metric for name, metric in _COUNTED.items()}


class _RateSeries(NamedTuple):
    """One class's rate at each row of a timeline."""

    timeline: Timeline
    column: MetricColumn[Any]
    conditions: Ints
    is_new_case: Bools
    incoming: IncomingOutcomes | None
    end: Point

    def point(self, row: int) -> Point:
        if self.incoming and self.timeline.kind[row] == OUTCOME:
            return self.incoming.point(self.timeline.position[row])
        return self.point_at(int(self.timeline.time[row]))

    def point_at(self, time: int) -> Point:
        """Before the outcomes of that time."""
        if self.incoming is None:
            return Point(time, self.end.event)
        later = int(np.searchsorted(self.incoming.outcomes.processed_at, time))
        return Point(time, self.incoming.events_before(later))


class ContinuousEvaluator(PeriodicEvaluator):
    """It follows a rate of plain counts through a whole batch at once, unless that is estimated."""

    @classmethod
    def takes(cls, rule: Rule, settings: ModelSettings) -> bool:
        is_rate = isinstance(rule, ThresholdRule) and rule.metric in _COUNTED
        return is_rate and not settings.fields.weight

    def start(self, point: Point) -> None:
        if not self.state.is_labeled:
            super().start(point)
            return
        self._now = point.time
        self._follow_all(None, point, np.arange(len(self._breakdown.segments)))

    @property
    def next_evaluation(self) -> int:
        return NEVER if self.state.is_labeled else super().next_evaluation

    def batch_end(self, outcomes: Outcomes, events: Ints, start: int) -> int:
        """A count window takes a retraction by itself, as it changes what is pushed out."""
        if not self.state.is_labeled:
            return super().batch_end(outcomes, events, start)
        end = len(outcomes)
        if self._span.count:
            retraction = start + int(np.argmin(outcomes.sign[start:]))
            end = max(retraction, start + 1) if outcomes.sign[retraction] < 0 else end
        return self._up_to_review(outcomes, events, start, end)

    def before(self, incoming: IncomingOutcomes) -> None:
        if not self.state.is_labeled:
            super().before(incoming)
            return
        self._follow_all(incoming, incoming.point(-1))
        self._note_review(incoming)

    def advance(self, point: Point) -> None:
        if not self.state.is_labeled:
            super().advance(point)
            return
        if min(self._window.next_eviction(self._now), self._next_deadline) <= point.time:
            self._follow_all(None, point)
        self._now = point.time

    def after(self, point: Point, is_end: bool = False) -> None:
        if not self.state.is_labeled:
            super().after(point, is_end)
            return
        if self._is_at_review or (is_end and self._has_basis):
            view = self._review(point)
            if not self.state.is_labeled:
                self._evaluate(point, reviewed=view)

    def _follow_all(
        self, incoming: IncomingOutcomes | None, end: Point, segments: Ints | None = None
    ) -> None:
        if segments is None:
            due = (key for key, at in self.state.pending.items() if at + self.rule.for_ <= end.time)
            segments = np.array([segment for _, segment in due], np.int64)
        batch = incoming.by_field[self.rule.per] if incoming else None
        timeline = Timeline(
            self._window, self._breakdown.schema.classes, batch, self._now, end.time, segments
        )
        is_outcome = timeline.kind == OUTCOME
        outcomes = timeline.position[is_outcome]
        is_evaluated = np.ones(len(is_outcome), bool)
        if batch:  # not halfway through a correction
            is_evaluated[is_outcome] = ~batch.outcomes.replaced[outcomes]
            is_corrected = self._correcting & (timeline.segment == batch.segment[0])
            is_evaluated &= ~(is_corrected & (timeline.kind == PRESENT))
        evaluated = np.flatnonzero(is_evaluated)
        new_cases = self._new_cases(incoming) if incoming else {}
        cuts = [*run_starts(timeline.segment[evaluated]).tolist(), len(evaluated)]
        for class_id in self._class_ids:
            column = MetricColumn(
                _COUNTED[self._metric.name], ClassCounts(timeline.counts(class_id))
            )
            is_new_case = np.zeros(len(is_outcome), bool)
            if new_cases:
                is_new_case[is_outcome] = new_cases[class_id][outcomes]
            conditions = self._conditions(column.array, column.cases)
            series = _RateSeries(timeline, column, conditions, is_new_case, incoming, end)
            for first, last in pairwise(cuts):
                key = class_id, int(timeline.segment[evaluated[first]])
                self._follow(key, evaluated[first:last], series)
        self.state.with_new_cases.clear()
        self._now = end.time

    def _follow(self, key: Key, rows: Ints, series: _RateSeries) -> None:
        """Only a new condition, a new case and the end of a `for` can change anything."""
        column = series.column
        for start, end in pairwise([*run_starts(series.conditions[rows]).tolist(), len(rows)]):
            run, condition = rows[start:end], int(series.conditions[rows[start]])
            self._update(key, condition, series.point(run[0]), MetricValue.of(column, run[0]))
            if key in self.state.pending:
                self._fire_if_due(key, rows[start : end + 1], len(run), series)
            elif condition == WITHIN and key in self._firing:
                is_back = series.is_new_case[run] | self._are_surely_within(column, run)
                is_back[0] |= key in self.state.with_new_cases
                if is_back.any():
                    row = run[is_back.argmax()]
                    self._recover(key, series.point(row), MetricValue.of(column, row))
            if condition == BREACH and key in self._firing:
                self._follow_firing(key, run, series)

    def _follow_firing(self, key: Key, rows: Ints, series: _RateSeries) -> None:
        column, times = series.column, series.timeline.time
        new = rows[series.is_new_case[rows]]
        while len(worse := new[self._are_worse(key, column, new, times[new])]):
            self._keep_current(key, series.point(worse[0]), MetricValue.of(column, worse[0]), True)
            new = new[new > worse[0]]
        self._keep_current(key, series.point(rows[-1]), MetricValue.of(column, rows[-1]), False)

    def _fire_if_due(self, key: Key, rows: Ints, in_breach: int, series: _RateSeries) -> None:
        """`rows` are a run of `in_breach` rows, and the row that ends it, if there is one."""
        deadline = max(self.state.pending[key] + self.rule.for_, self._now)
        time, is_outcome = series.timeline.time[rows], series.timeline.kind[rows] == OUTCOME
        earlier = int(np.count_nonzero(time + is_outcome <= deadline))
        if deadline <= series.end.time and earlier <= in_breach:
            seen = MetricValue.of(series.column, rows[max(earlier - 1, 0)])
            self._update(key, BREACH, series.point_at(deadline), seen)
