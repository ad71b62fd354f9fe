"""Rules on metrics that need more than running counts, such as AUC, estimates and weighted rates.

They cost too much to evaluate at every outcome. They are evaluated at fixed counts of outcomes,
at the end of a `for`, and at the next whole second after a change, as far as a rate limit allows.
What goes by the time of the prediction changes with no outcome, so it is evaluated at fixed times,
which grow further apart once no row has come for a window's length.

A rate follows its model's basis. While that is the labeled cases, it is reviewed with a label each
time that the outcomes or the model's age have doubled, and at least daily.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from monitor.alerts.evaluator import ALL_CLASSES, IncomingOutcomes, Point, RuleContext, RuleState
from monitor.alerts.threshold.base import BREACH, WITHIN, MetricValue, ThresholdEvaluator
from monitor.config.rules import ThresholdRule
from monitor.counts.grids import STEPS
from monitor.events.outcomes import Outcomes
from monitor.figures.basis import choose_basis
from monitor.figures.window import WindowView
from monitor.stats.arrays import Bools, Ints, sums_at
from monitor.stats.contrasts import are_uneven
from monitor.stats.metrics.declarations import ESTIMATED, RATES, is_of_predictions
from monitor.times import DAY, HOUR, MINUTE, NEVER, NO_TIME, SECOND, WEEK

_LONGEST_STRIDE = 4096
_LONGEST_INTERVAL = 5 * MINUTE
_LOOKS_IN_A_WAIT = 24
_BURST = 60  # evaluations that may come a second apart, before the rate limit holds


class PeriodicEvaluator(ThresholdEvaluator):
    """It reads the window's figures, at times that depend only on the rows."""

    def __init__(self, rule: ThresholdRule, context: RuleContext, stored: RuleState | None) -> None:
        super().__init__(rule, context, stored)
        self._longest_stride = _LONGEST_STRIDE * (16 if rule.per else 1)
        if self._span.count:
            self._longest_stride = min(self._longest_stride, max(self._span.count // 8, 16))
        self._is_at_stride = self._is_at_review = False
        self._is_of_predictions = is_of_predictions(self._metric.name)

    @property
    def _reads_predictions(self) -> bool:
        return self._is_of_predictions or not self.state.is_labeled

    @property
    def _has_basis(self) -> bool:
        """Whether the metric can be anything but that of the labeled cases."""
        return self._metric.name in RATES and self._context.counts.has_unlabeled

    @property
    def _interval(self) -> int:
        duration = self._span.duration
        if self._is_of_predictions:
            return max(duration // STEPS if duration else HOUR, SECOND)
        of_labels = min(max((duration or NEVER) // 10, SECOND), _LONGEST_INTERVAL)
        return of_labels if self.state.is_labeled else max((duration or WEEK) // 24, of_labels)

    def start(self, point: Point) -> None:
        self._now = point.time
        if self.state.last_row is None and point.time != NO_TIME:
            self.state.last_row = point.time
        if self._has_new_limits or self._next_deadline < point.time:
            self._evaluate(point)

    @property
    def next_evaluation(self) -> int:
        return self._due_if_changed_at(self._next_eviction)

    @property
    def _next_eviction(self) -> int:
        return self._window.next_eviction(self._now)

    @property
    def is_idle(self) -> bool:
        return self._is_of_predictions and self._interval_after(self._now) > self._interval

    def _interval_after(self, time: int) -> int:
        """A multiple of the usual one, which doubles with the time since the last row."""
        idle_for = time - (time if self.state.last_row is None else self.state.last_row)
        lengths = max(idle_for // (2 * (self._span.duration or DAY)), 0)
        return self._interval << (lengths and lengths.bit_length() + 3)

    def look_ahead(self, outcomes: Outcomes | None, unlabeled: Outcomes | None) -> None:
        """An instant's labels are counted before its unlabeled rows, which hides an audit."""
        since = self._context.counts.delays.since
        if self._has_basis and outcomes and unlabeled and outcomes.processed_at[0] == since:
            classes = len(self._context.settings.class_names)
            labeled, left = (
                sums_at(rows.predicted, rows.sign * (rows.processed_at == since), classes)
                for rows in (outcomes, unlabeled)
            )
            made = labeled + left.clip(0)
            if are_uneven(labeled.clip(0) / made.clip(1), made.clip(0)):
                self.state.is_labeled = False

    def batch_end(self, outcomes: Outcomes, events: Ints, start: int) -> int:
        ahead = slice(start, None if self._reads_predictions else start + self._longest_stride)
        times = outcomes.processed_at[ahead]
        self._note_row(int(times[0]))
        end = int(np.searchsorted(times, self._due_if_changed_at(int(times[0]))))
        at_stride = self._are_at_stride(events[ahead]) & (outcomes.sign[ahead] > 0)
        end = min(end, int(at_stride.argmax()) + 1 if at_stride.any() else end)
        return self._up_to_review(outcomes, events, start, start + end)

    def _up_to_review(self, outcomes: Outcomes, events: Ints, start: int, end: int) -> int:
        due = self._are_at_review(outcomes, events, slice(start, end))
        return start + int(due.argmax()) + 1 if due.any() else end

    def _are_at_review(self, outcomes: Outcomes, events: Ints, rows: slice) -> Bools:
        counts, times, events = self._context.counts, outcomes.processed_at[rows], events[rows]
        if not self._has_basis:
            return np.zeros(len(times), bool)
        is_due = (times >= self.state.review_at) | (events & (events - 1) == 0)
        return np.asarray(is_due & (times > counts.delays.since) & (outcomes.sign[rows] > 0))

    def _note_review(self, incoming: IncomingOutcomes) -> None:
        last = slice(-1, None)
        self._is_at_review = self._are_at_review(incoming.outcomes, incoming.events, last)[0]

    def _review(self, point: Point) -> WindowView:
        """Chooses the basis, and gives the whole model's view."""
        age = point.time - self._context.counts.delays.since
        self.state.review_at = point.time + min(max(age, SECOND), DAY)
        whole = self._context.view(None, self._span, True)
        basis = choose_basis({None: whole}, 0, self._context.settings)
        self.state.is_labeled, self._is_at_review = basis.has_labeled_rates, False
        return whole

    def _note_row(self, time: int) -> None:
        if self.is_idle:  # the usual intervals begin again from here
            self._now = time
        self.state.last_row = max(self.state.last_row or time, time)

    def note_unlabeled(self, rows: Outcomes) -> None:
        self._note_row(int(rows.processed_at[-1]))
        if self._is_of_predictions and not self._metric.name.startswith(ESTIMATED):
            new = np.unique(self._breakdown.segmented(rows).segment[rows.are_new]).tolist()
            self.state.with_new_cases.update(product(self._class_ids, new))

    def before(self, incoming: IncomingOutcomes) -> None:
        self._note_change(min(incoming.point(0).time, self._next_eviction))
        self._note_row(incoming.point(-1).time)
        segment = incoming.by_field[self.rule.per].segment
        for class_id, are_new in self._new_cases(incoming).items():
            self.state.with_new_cases.update(
                (class_id, s) for s in np.unique(segment[are_new]).tolist()
            )
        self._is_at_stride = not self._correcting and self._are_at_stride(incoming.events[-1:])[0]
        self._note_review(incoming)

    def advance(self, point: Point) -> None:
        if self._next_eviction <= point.time:
            self._note_change(self._next_eviction)

    def after(self, point: Point, is_end: bool = False) -> None:
        is_due, self._now = self._due_if_changed_at(NEVER) <= point.time, point.time
        if is_due:
            self.state.rate_limit = max(self.state.rate_limit, point.time) + self._interval
            self._evaluate(point)
        elif self._is_at_stride or self._is_at_review or is_end:
            self._evaluate(point, is_end)

    def _note_change(self, time: int) -> None:
        self.state.changed_at = time if self.state.changed_at is None else self.state.changed_at

    def _due_if_changed_at(self, time: int) -> int:
        changed_at = time if self.state.changed_at is None else self.state.changed_at
        allowed = max(self.state.rate_limit - _BURST * self._interval, NO_TIME)
        due = max((changed_at // SECOND + 1) * SECOND, allowed)
        if self._is_of_predictions and self._now != NO_TIME:
            interval = self._interval_after(self._now)
            due = min(due, (self._now // interval + 1) * interval)
        not_before = self.state.unestimated[1] if self.state.unestimated else NO_TIME
        return min(max(due, not_before), self._next_deadline)

    def _are_at_stride(self, events: Ints) -> Bools:
        """Every outcome at first, then ever more rarely: about 64 times for each doubling."""
        if self._reads_predictions:
            return np.zeros(len(events), bool)
        strides = 2 ** np.floor(np.log2(np.clip(events / 64, 1, self._longest_stride)))
        return np.asarray(events % strides.astype(np.int64) == 0)

    def _view(self, point: Point, is_end: bool, reviewed: WindowView | None) -> WindowView:
        """Its plain rates are those of the model's basis."""
        if not (self._has_basis and (self._is_at_review or is_end or not self.state.is_labeled)):
            return self._context.view(self.rule.per, self._span, self._reads_predictions)
        view = reviewed or self._review(point)
        if self.rule.per:
            view = self._context.view(self.rule.per, self._span, self._reads_predictions)
        if self.state.is_labeled:
            return view
        return replace(view, table=view.with_estimated_rates)

    def _note_estimate(self, view: WindowView, is_undefined: bool, now: int) -> None:
        """An estimate that stays undefined, as in too short a window, is sought less often."""
        state, name = self.state, self._metric.name
        is_estimate = name.startswith(ESTIMATED) or not state.is_labeled
        if (
            is_estimate
            and is_undefined
            and view.estimate
            and view.estimate.column("predictions").array.any()
        ):
            since = state.unestimated[0] if state.unestimated else now
            state.unestimated = since, now + min((now - since) // _LOOKS_IN_A_WAIT, DAY)
        else:
            state.unestimated = None

    def _evaluate(
        self, point: Point, is_end: bool = False, reviewed: WindowView | None = None
    ) -> None:
        """`reviewed` is the view of a review that has just been made."""
        rule, settings = self.rule, self._context.settings
        view = self._view(point, is_end, reviewed)
        argument = rule.feature or rule.k or self._metric.default_argument(settings)
        is_undefined = True
        for class_id in self._class_ids:
            of_class = None if class_id == ALL_CLASSES else class_id
            column = view.column(self._metric.name, of_class, argument)
            is_undefined &= bool(np.isnan(column.array).all())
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
                if (
                    key in self.state.with_new_cases
                    or self._are_surely_within(column, [segment])[0]
                ):
                    self._recover(key, point, seen)
        self._note_estimate(view, is_undefined, point.time)
        self.state.with_new_cases.clear()
        self.state.changed_at, self._is_at_stride = None, False
