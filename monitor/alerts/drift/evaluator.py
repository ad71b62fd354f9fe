"""A drift rule on one model.

It is evaluated four times for each length of its window. The bucket store is cut at those
quarters, and the rule keeps the reference that it last read, so an evaluation costs little.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import field

from monitor.alerts.alert import AlertState
from monitor.alerts.drift import evidence, gaps
from monitor.alerts.drift.usual import UsualGaps
from monitor.alerts.evaluator import (
    IncomingOutcomes,
    Key,
    Point,
    RuleContext,
    RuleEvaluator,
    RuleState,
)
from monitor.config.models import ModelSettings
from monitor.config.rules import DriftRule
from monitor.config.values import Span
from monitor.counts.contents import Parts, Summaries, WindowSchema
from monitor.counts.grids import Grid, SlidingGrid
from monitor.counts.schemas import cohort_schema
from monitor.counts.summaries.bands import ScoreBands
from monitor.counts.window import WindowContents
from monitor.events.outcomes import Outcomes
from monitor.figures.breakdown import table_of
from monitor.figures.predictions import Predictions, PredictionTable, Reference
from monitor.figures.table import LabeledTable
from monitor.stats.arrays import Floats, Ints
from monitor.times import DAY, HOUR, NEVER, NO_TIME, iso

_STEPS = 4
_FEWEST_USUAL = 100  # predictions in the reference
_NAMED_BY_CHANCE = 1e-4


class _Caution(NamedTuple):
    before_day: float
    wider: float  # times the limit
    alpha: float  # for one evaluation. The usual gaps have chance in them too, and add to it.


_CAUTION = _Caution(1, 3, 1e-6), _Caution(7, 2, 1e-5), _Caution(math.inf, 1, 1e-3)


class DriftState(RuleState, tag="drift"):
    """The reference, and how far the predictions usually are from it."""

    by_key = ("judged",)

    reference: Parts = ()
    usual: UsualGaps = field(default_factory=UsualGaps)
    judged: set[Key] = set()
    days: float = 0.0  # that have been learned
    due: int = NEVER  # while the window is empty, nothing is
    reference_due: int = NO_TIME


def _span_of(rule: DriftRule, settings: ModelSettings) -> Span:
    spans = [span for span in settings.windows if span.duration]
    return rule.window or min(spans, key=lambda span: abs(math.log((span.duration or 1) / HOUR)))


class DriftEvaluator(RuleEvaluator[DriftRule, DriftState]):
    """It warns of a gap from the reference that is beyond the usual ones, and beyond chance."""

    rule_type, state_type = DriftRule, DriftState

    def __init__(self, rule: DriftRule, context: RuleContext, stored: RuleState | None) -> None:
        self._span = _span_of(rule, context.settings)
        super().__init__(rule, context, stored)
        ((self._reader, _),) = self.grids(rule, context.settings).items()
        self._step = (self._span.duration or HOUR) // _STEPS
        self._schema = cohort_schema(context.settings, rule.per, labeled=False)
        del self._schema.summarizers[ScoreBands.name]
        self.state.reference = self._schema.adapted(self.state.reference)
        self._limit = rule.above or gaps.DISTANCE
        if rule.drift == "predicted_rate":
            self._limit = float(gaps.as_distance(math.log(rule.above or gaps.FACTOR)))

    @classmethod
    def grids(cls, rule: DriftRule, settings: ModelSettings) -> dict[str, Grid]:
        step = (_span_of(rule, settings).duration or HOUR) // _STEPS
        return {f"steps of {step}us": SlidingGrid(_STEPS * step, step)}

    @property
    def next_evaluation(self) -> int:
        return self.state.due

    @property
    def is_idle(self) -> bool:
        return self.state.due == NEVER

    def _note_row(self, time: int) -> None:
        self.state.due = min(self.state.due, (time // self._step + 1) * self._step)

    def batch_end(self, outcomes: Outcomes, events: Ints, start: int) -> int:
        self._note_row(int(outcomes.processed_at[start]))
        return int(np.searchsorted(outcomes.processed_at, self.state.due))

    def note_unlabeled(self, rows: Outcomes) -> None:
        self._note_row(int(rows.processed_at[0]))

    def before(self, incoming: IncomingOutcomes) -> None:
        """It reads the predictions from the bucket store."""

    def advance(self, point: Point) -> None:
        """It is evaluated in `after`."""

    def after(self, point: Point, is_end: bool = False) -> None:
        if point.time >= self.state.due or (is_end and not self._firing):
            self.state.due = NEVER
            self._evaluate(point)

    def _evaluate(self, point: Point) -> None:
        until = -(-point.time // self._step) * self._step
        since, self.state.judged = until - _STEPS * self._step, set()
        kinds = [
            (breakdown.schema, [b for b in breakdown.buckets(self._reader) if b[0].since >= since])
            for breakdown in self._context.counts.by_prediction(self.rule.per).values()
        ]
        if not any(buckets for _, buckets in kinds):
            return
        self._note_row(point.time)
        parts = [
            (s, [p for at, ps in buckets if at.since < until for p in ps]) for s, buckets in kinds
        ]
        if not (
            table := self._table(point.time, Predictions([_table_of(*kind) for kind in parts]))
        ):
            return
        assert table.reference
        has_enough = table.current.by_class.rows >= self.rule.min_events
        has_enough &= table.reference.predictions.by_class.rows >= _FEWEST_USUAL
        self.state.days = self.state.usual.days(point.time)
        _, wider, alpha = next(each for each in _CAUTION if self.state.days < each.before_day)
        alpha, limit = alpha / (len(self._class_ids) * has_enough.size), wider * self._limit
        found = [
            gaps.of_class(table, c, self.rule.drift == "scores", alpha) for c in self._class_ids
        ]
        values, by_chance = map(np.array, zip(*found, strict=True))
        lowest, highest = (each[: len(found)] for each in self._bounds(point.time))
        beyond = np.maximum(values - highest, lowest - values)
        sizes = np.fmax.reduce(beyond, axis=2)
        is_unusual = (beyond > np.maximum(limit, by_chance)).any(axis=2)
        for at, segment in np.argwhere(has_enough & ~np.isnan(sizes)).tolist():
            key, size = (self._class_ids[at], segment), sizes[at, segment]
            self.state.judged.add(key)
            if is_unusual[at, segment]:
                self._warn(key, point, table, float(size))
            elif key in self._firing and size < limit / 2:
                shown = self._firing[key].evidence | evidence.figures(table, *key)
                self._resolve(key, point, evidence.summary(shown, is_over=True), shown)
        if self.state.usual.lacks(point.time):
            learned = np.array([each.values for each in (*found, *self._feature_gaps(table))])
            learned[:, ~has_enough] = learned[:, [segment for _, segment in self._firing]] = np.nan
            if not np.isnan(learned).all():
                self.state.usual.learn(point.time, learned)

    def _table(self, now: int, predictions: Predictions) -> PredictionTable | None:
        """None without a reference. That stays as it is while the rule fires."""
        schema = self._schema
        schema.segments = len(self._breakdown.segments)
        if now >= self.state.reference_due and not (self._firing and self.state.reference):
            window = self._context.view(self.rule.per, self._span, True).predictions
            if found := window and window.reference:
                parts = [schema.summaries_from(table.summary) for table in found.predictions.tables]
                self.state.reference = (schema.merge(parts),)
                self.state.reference_due = now + min((now - found.since) // 8, DAY)
        if not self.state.reference:
            return None
        usual = Predictions([_table_of(schema, self.state.reference)])
        settings = self._context.settings
        first_class = min(settings.reported_classes.values())
        reference = Reference(NO_TIME, NO_TIME, usual)
        return PredictionTable(predictions, lambda: reference, settings.features, first_class)

    def _feature_gaps(self, table: PredictionTable) -> list[gaps.Gaps]:
        return [gaps.of_feature(table, name, _NAMED_BY_CHANCE) for name in table.features]

    def _bounds(self, now: int) -> tuple[Floats, Floats]:
        """Of the usual gaps. The inputs are the classes, and then the features."""
        inputs = len(self._class_ids) + len(self._context.settings.features)
        return self.state.usual.bounds(now, (inputs, self._schema.segments, gaps.POINTS))

    def _moves(self, table: PredictionTable, segment: int, now: int) -> Floats:
        """By feature: how much further it is from the reference than it has been at this hour."""
        usual = np.abs(self._bounds(now))[:, len(self._class_ids) :, segment].max(axis=(0, 2))
        found = [
            np.where(np.abs(values) > by_chance, np.abs(values), 0)[segment].max()
            for values, by_chance in self._feature_gaps(table)
        ]
        return np.asarray(found - usual)

    def _warn(self, key: Key, point: Point, table: PredictionTable, size: float) -> None:
        before = self._firing[key].evidence if key in self._firing else {}
        shown: dict[str, Any] = {"window": self._span.name, "segments": []}
        shown |= evidence.figures(table, *key)
        moves = self._moves(table, key[1], point.time)
        shown["features"] = evidence.moved_features(table, key[1], moves)
        # The segments cost more, so after the window has filled they are looked at hourly.
        is_young = not before or point.time < self._firing[key].fired + _STEPS * self._step
        if not self.rule.per and (is_young or point.time % HOUR < self._step):
            shown["segments"] = evidence.moved_segments(self._by_field(), key[0])
        began = point.time - _STEPS * self._step
        shown = evidence.with_earlier(shown, before) | {"began": before.get("began", iso(began))}
        told = before.get("notified", size)
        is_worse = not is_young and size > 2 * told
        shown["notified"] = max(size, told) if is_worse or is_young else told
        if before:
            self._refresh(key, point, evidence.summary(shown), shown, is_worse)
        else:
            self.state.usual.forget(began, key[1])
            self._fire(key, point, evidence.summary(shown), shown)

    def _by_field(self) -> dict[str, tuple[list[str], PredictionTable]]:
        context = self._context
        tables = {
            f: context.view(f, self._span, True).predictions for f in context.settings.segments
        }
        return {f: (context.counts.segments[f].names, t) for f, t in tables.items() if t}

    def _accept(self, key: Key, point: Point) -> str:
        self._context.counts.recent.accept(fired := self._firing[key].fired, point.time)
        self.state.reference, self.state.reference_due, self.state.usual = (), NO_TIME, UsualGaps()
        return f"the predictions since {iso(fired)} are the reference"

    def renumber(self, field: str, ids: Ints, point: Point, why: str) -> None:
        super().renumber(field, ids, point, why)
        if field == self.rule.per:
            schema = self._schema
            schema.segments = len(self._breakdown.segments)
            self.state.reference = schema.renumbered(self.state.reference, ids)
            self.state.usual.renumber(ids)

    def rewind_clock(self, now: int) -> None:
        super().rewind_clock(now)
        self.state.due, self.state.reference_due = (now // self._step + 1) * self._step, NO_TIME
        self.state.usual.by_hour = {
            h: g for h, g in self.state.usual.by_hour.items() if h * HOUR <= now
        }

    def _quiet_state(self, key: Key) -> AlertState:
        if key not in self.state.judged:
            return "no_data"
        return "learning" if self.state.days < _CAUTION[-2].before_day else "ok"

    @property
    def _meaning(self) -> list[Any]:
        settings = self._context.settings
        stated = settings.reference and [settings.reference.since, settings.reference.until]
        return [
            self.rule.drift,
            self._span.definition,
            self._class_ids,
            [*settings.features],
            stated,
        ]


def _table_of(schema: WindowSchema, parts: Sequence[Summaries]) -> LabeledTable:
    return table_of(WindowContents(replace(schema), cache(partial(schema.merge_one, parts=parts))))
