"""Rules on metrics that need more than running counts, such as AUC, estimates and weighted rates.

They cost too much to evaluate at every outcome. They are evaluated at fixed counts of outcomes,
at the end of a `for`, and at the next whole second after a change, as far as a rate limit allows.
What goes by the time of the prediction changes with no outcome, so it is evaluated at fixed times.
"""

from itertools import product

import numpy as np

from monitor.alerts.evaluator import ALL_CLASSES, IncomingOutcomes, Point, RuleContext
from monitor.alerts.threshold.base import BREACH, WITHIN, MetricValue, ThresholdEvaluator
from monitor.config.monitoring import SOME_TAG, Rule
from monitor.counts.by_time import BUCKETS
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Bools, Ints
from monitor.stats.metrics.declarations import ESTIMATED, is_of_predictions
from monitor.times import HOUR, MINUTE, NEVER, NO_TIME, SECOND

_LONGEST_STRIDE = 4096
_LONGEST_INTERVAL = 5 * MINUTE
_BURST = 60  # evaluations that may come a second apart, before the rate limit holds


class PeriodicEvaluator(ThresholdEvaluator):
    def __init__(self, rule: Rule, context: RuleContext) -> None:
        super().__init__(rule, context)
        self._interval = min(max((self._span.duration or NEVER) // 10, SECOND), _LONGEST_INTERVAL)
        self._longest_stride = _LONGEST_STRIDE * (16 if rule.per else 1)
        if self._span.count:
            self._longest_stride = min(self._longest_stride, max(self._span.count // 8, 16))
        self._is_at_stride = False
        self._is_of_predictions, self._now = is_of_predictions(self._metric.name), NO_TIME
        if self._is_of_predictions:
            self._interval = self._span.duration // BUCKETS if self._span.duration else HOUR
            self._interval, self._longest_stride = max(self._interval, SECOND), 1 << 30

    def start(self, point: Point) -> None:
        self._now = point.time
        if self._is_new or self._next_deadline < point.time:
            self._evaluate(point)

    @property
    def next_evaluation(self) -> int:
        return self._due_if_changed_at(self._window.next_eviction)

    def batch_end(self, outcomes: Outcomes, events: Ints, start: int) -> int:
        ahead = slice(start, start + self._longest_stride)
        times = outcomes.processed_at[ahead]
        end = int(np.searchsorted(times, self._due_if_changed_at(int(times[0]))))
        at_stride = self._are_at_stride(events[ahead]) & (outcomes.sign[ahead] > 0)
        return start + min(end, int(at_stride.argmax()) + 1 if at_stride.any() else end)

    def note_unlabeled(self, rows: Outcomes) -> None:
        if self._is_of_predictions and not self._metric.name.startswith(ESTIMATED):
            new = np.unique(self._breakdown.segmented(rows).segment[rows.are_new]).tolist()
            self._with_new_cases.update(product(self._class_ids, new))

    def before(self, incoming: IncomingOutcomes) -> None:
        self._note_change(min(incoming.point(0).time, self._window.next_eviction))
        segment = incoming.by_field[self.rule.per].segment
        for class_id, are_new in self._new_cases(incoming).items():
            self._with_new_cases.update((class_id, s) for s in np.unique(segment[are_new]).tolist())
        self._is_at_stride = not self._correcting and self._are_at_stride(incoming.events[-1:])[0]

    def advance(self, point: Point) -> None:
        if self._window.next_eviction <= point.time:
            self._note_change(self._window.next_eviction)

    def after(self, point: Point, is_end: bool = False) -> None:
        is_due, self._now = self._due_if_changed_at(NEVER) <= point.time, point.time
        if is_due:
            self._rate_limit = max(self._rate_limit, point.time) + self._interval
            self._evaluate(point)
        elif self._is_at_stride or is_end:
            self._evaluate(point)

    def set_back(self, now: int) -> None:
        super().set_back(now)
        self._now = now

    def _note_change(self, time: int) -> None:
        self._changed_at = time if self._changed_at is None else self._changed_at

    def _due_if_changed_at(self, time: int) -> int:
        changed_at = time if self._changed_at is None else self._changed_at
        allowed = max(self._rate_limit - _BURST * self._interval, NO_TIME)
        due = min(max((changed_at // SECOND + 1) * SECOND, allowed), self._next_deadline)
        if self._is_of_predictions and self._now != NO_TIME:
            return min(due, (self._now // self._interval + 1) * self._interval)
        return due

    def _are_at_stride(self, events: Ints) -> Bools:
        """Every outcome at first, then ever more rarely: about 64 times for each doubling."""
        if self._is_of_predictions:
            return np.zeros(len(events), bool)
        strides = 2 ** np.floor(np.log2(np.clip(events / 64, 1, self._longest_stride)))
        return np.asarray(events % strides.astype(np.int64) == 0)

    def _evaluate(self, point: Point) -> None:
        rule, settings = self.rule, self._context.settings
        # An average over tags is made from their windows.
        needs_model = self._is_of_predictions or settings.positive == SOME_TAG
        view = self._context.view(rule.per, self._span) if needs_model else self._window.view()
        argument = rule.feature or rule.k or self._metric.default_argument(settings)
        for class_id in self._class_ids:
            of_class = None if class_id == ALL_CLASSES else class_id
            column = view.column(self._metric.name, of_class, argument)
            for segment, condition in enumerate(
                self._conditions(column.array, column.cases).tolist()
            ):
                key, seen = (class_id, segment), MetricValue.of(column, segment)
                self._update(key, condition, point, seen)
                if condition == BREACH and key in self._firing:
                    worse = self._are_worse(
                        key, column, np.array([segment]), np.array([point.time])
                    )
                    self._keep_current(key, point, seen, bool(worse[0]))
                if condition != WITHIN or key not in self._firing:
                    continue
                if key in self._with_new_cases or self._are_surely_within(column, [segment])[0]:
                    self._recover(key, point, seen)
        self._with_new_cases.clear()
        self._changed_at, self._is_at_stride = None, False
