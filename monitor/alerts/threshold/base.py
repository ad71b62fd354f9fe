"""What threshold rules share: the limits, `for`, and when an alert resolves.

A window also changes as it drains, and its last few outcomes can look fine by chance. So an alert
resolves only on a new case of its metric or a correction, or when the whole interval is fine.
"""

from typing import Any, NamedTuple

import numpy as np

from monitor.alerts.alert import AlertState, AlertTransition
from monitor.alerts.evaluator import (
    ALL_CLASSES,
    IncomingOutcomes,
    Key,
    Point,
    RuleContext,
    RuleEvaluator,
    RuleState,
)
from monitor.config.rules import ThresholdRule
from monitor.counts.window import Window
from monitor.figures.table import MetricColumn
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.metrics.declarations import METRICS
from monitor.text import counted
from monitor.times import MINUTE, NEVER, NO_TIME

UNKNOWN, WITHIN, BREACH = -1, 0, 1

_BETWEEN_NOTIFICATIONS = 10 * MINUTE  # of one alert, whose window may still be filling


class MetricValue(NamedTuple):
    """A metric as it was seen, with the cases in its denominator."""

    value: float
    cases: int

    @classmethod
    def of(cls, column: MetricColumn[Any], row: int) -> "MetricValue":
        return cls(float(column.array[row]), int(column.cases[row]))


class ThresholdState(RuleState, tag="threshold"):
    """Where each subject stands against the limits."""

    by_key = ("pending", "within", "with_new_cases")

    limits: tuple[float | None, float | None, int] | None = None  # below, above and min_events
    pending: dict[Key, int] = {}  # since when
    within: set[Key] = set()
    with_new_cases: set[Key] = set()  # that have not been evaluated
    # Used by rules that are not evaluated at every change.
    changed_at: int | None = None
    rate_limit: int = NO_TIME
    last_row: int | None = None
    # Whether the metric is read from the labeled cases, and when that is next looked at.
    is_labeled: bool = True
    review_at: int = NO_TIME
    # While the window's predictions have no estimate: since when, and when it is next looked for.
    unestimated: tuple[int, int] | None = None


class ThresholdEvaluator(RuleEvaluator[ThresholdRule, ThresholdState]):
    """Its subclasses decide when the metric is evaluated."""

    rule_type, state_type = ThresholdRule, ThresholdState

    def __init__(self, rule: ThresholdRule, context: RuleContext, stored: RuleState | None) -> None:
        assert rule.window
        self._metric, self._span = METRICS[rule.metric], rule.window
        super().__init__(rule, context, stored)
        self._now = NO_TIME
        self._correcting = False  # the last outcome was a retraction
        self._has_new_limits = self.state.limits != (rule.below, rule.above, rule.min_events)
        if self._has_new_limits:  # they apply at once
            self.state.limits = rule.below, rule.above, rule.min_events
            self.state.with_new_cases.update(self._firing)

    @property
    def _window(self) -> Window:
        return self._breakdown.window(self._span)

    def began(self, firing: AlertTransition) -> int:
        return firing.time - self.rule.for_ - (self._span.duration or 0)

    @property
    def _next_deadline(self) -> int:
        return min(self.state.pending.values()) + self.rule.for_ if self.state.pending else NEVER

    def _new_cases(self, incoming: IncomingOutcomes) -> dict[int, Bools]:
        """For each class, the outcomes that are cases of its metric, or correct a label."""
        outcomes, rate = incoming.outcomes, self._metric.rate
        retracts = outcomes.replaced
        corrects, self._correcting = np.append(self._correcting, retracts[:-1]), bool(retracts[-1])
        corrects |= outcomes.sign < 0

        def are_cases(class_id: int) -> Any:
            if class_id == ALL_CLASSES or rate is None:
                return (outcomes.label == class_id) | (class_id == ALL_CLASSES)
            kinds = outcome_kinds(class_id, outcomes.label, outcomes.predicted)
            return np.array(rate.denominator, bool)[kinds]

        return {c: (corrects | are_cases(c)) & ~retracts for c in self._class_ids}

    def _conditions(self, values: Floats, cases: Floats) -> Ints:
        below, above = self.rule.below, self.rule.above
        breach = values < (-np.inf if below is None else below)
        breach |= values > (np.inf if above is None else above)
        return np.where((cases >= self.rule.min_events) & ~np.isnan(values), breach, UNKNOWN)

    def _are_surely_within(self, column: MetricColumn[Any], rows: Ints | list[int]) -> Bools:
        low, high = (self._conditions(bound[rows], column.cases[rows]) for bound in column.bounds)
        return np.asarray((low == WITHIN) & (high == WITHIN))

    def _update(self, key: Key, condition: int, point: Point, seen: MetricValue) -> None:
        (self.state.within.add if condition == WITHIN else self.state.within.discard)(key)
        if condition != BREACH or key in self._firing:
            self.state.pending.pop(key, None)
        elif point.time - self.state.pending.setdefault(key, point.time) >= self.rule.for_:
            del self.state.pending[key]
            self._fire(key, point, *self._describe(seen, self._broken_limit(seen)))

    def _broken_limit(self, seen: MetricValue) -> str:
        is_low = self.rule.below is not None and seen.value < self.rule.below
        return f"below {self.rule.below:g}" if is_low else f"above {self.rule.above:g}"

    def _are_worse(self, key: Key, column: MetricColumn[Any], rows: Ints, times: Ints) -> Bools:
        """Surely twice as far past the limit as receivers were told, and by a tenth at least."""
        cause = self._firing[key]
        is_due = (times >= cause.time + _BETWEEN_NOTIFICATIONS) & self._context.timed
        if not is_due.any():
            return is_due
        told = cause.evidence.get("notified", cause.evidence["value"])
        low, high = column.bounds if column.metric.interval else (column.array, column.array)
        is_low = self.rule.below is not None and told < self.rule.below
        limit = (self.rule.below if is_low else self.rule.above) or 0
        further = told - high[rows] if is_low else low[rows] - told
        return np.asarray(is_due & (further > max(abs(told - limit), 0.1 * max(abs(limit), 1))))

    def _keep_current(self, key: Key, point: Point, seen: MetricValue, is_worse: bool) -> None:
        summary, evidence = self._describe(seen, self._broken_limit(seen))
        before = self._firing[key].evidence
        told = seen.value if is_worse else before.get("notified", before["value"])
        self._refresh(key, point, summary, evidence | {"notified": told}, is_worse)

    def _recover(self, key: Key, point: Point, seen: MetricValue) -> None:
        self._resolve(key, point, *self._describe(seen, "back within its limit"))

    def _describe(self, seen: MetricValue, condition: str) -> tuple[str, dict[str, Any]]:
        name, window = self._metric.name, self._span.name
        where = f"in window {window} ({counted(seen.cases, 'case')})"
        evidence = {"metric": name, "window": window, "value": seen.value, "cases": seen.cases}
        limits = {"below": self.rule.below, "above": self.rule.above}
        evidence |= {key: limit for key, limit in limits.items() if limit is not None}
        if not self.state.is_labeled:
            name, evidence = f"estimated {name}", evidence | {"basis": "estimated"}
        if feature := self.rule.feature:
            name, evidence = f"{name} of {feature}", evidence | {"feature": feature}
        return f"{name} is {seen.value:.4g} {where}, {condition}", evidence

    def rewind_clock(self, now: int) -> None:
        super().rewind_clock(now)
        self.state.unestimated = None
        self.state.pending = {key: min(since, now) for key, since in self.state.pending.items()}
        self.state.changed_at, self.state.rate_limit, self._now = now, NO_TIME, now
        self.state.last_row = self.state.last_row and min(self.state.last_row, now)

    def _quiet_state(self, key: Key) -> AlertState:
        return (
            "pending"
            if key in self.state.pending
            else "ok"
            if key in self.state.within
            else "no_data"
        )

    @property
    def _meaning(self) -> list[Any]:
        return [
            self._metric.name,
            self._span.definition,
            *filter(None, [self.rule.feature, self.rule.k]),
        ]


def outcome_kinds(class_id: int, label: Ints, predicted: Ints) -> Ints:
    """0 to 3 for tp, fp, fn and tn. Of all classes, a right answer is a tp and a wrong one a fp."""
    if class_id == ALL_CLASSES:
        return np.asarray(label != predicted, np.intp)
    return np.asarray((label != class_id) + 2 * (predicted != class_id))
