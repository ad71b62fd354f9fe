"""A drift rule on one model.

It is evaluated four times for each length of its window. It keeps its own summaries of those
quarters and of the reference, which no label changes, so an evaluation costs little.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from monitor.alerts.alert import AlertState
from monitor.alerts.drift import evidence, gaps
from monitor.alerts.drift.usual import UsualGaps
from monitor.alerts.evaluator import IncomingOutcomes, Key, Point, RuleContext, RuleEvaluator
from monitor.config.monitoring import Rule
from monitor.counts.contents import Parts, SegmentedOutcomes
from monitor.counts.schemas import cohort_schema
from monitor.counts.summaries.bands import ScoreBands
from monitor.events.outcomes import Outcomes
from monitor.figures.predictions import Predictions, PredictionTable, Reference
from monitor.stats.arrays import Floats, Ints, rows_by_value
from monitor.store.records import alerts as records
from monitor.times import DAY, HOUR, NEVER, NO_TIME, iso

_STEPS = 4
_FEWEST_USUAL = 100  # predictions in the reference
_NAMED_BY_CHANCE = 1e-4


class _Caution(NamedTuple):
    before_day: float
    wider: float  # times the limit
    alpha: float  # for one evaluation. The usual gaps have chance in them too, and add to it.


_CAUTION = _Caution(1, 3, 1e-6), _Caution(7, 2, 1e-5), _Caution(math.inf, 1, 1e-3)


class DriftEvaluator(RuleEvaluator):
    def __init__(self, rule: Rule, context: RuleContext) -> None:
        super().__init__(rule, context, by_class=True)
        spans = [span for span in context.settings.windows if span.duration]
        self._span = rule.window or min(
            spans, key=lambda s: abs(math.log((s.duration or 1) / HOUR))
        )
        self._step = (self._span.duration or HOUR) // _STEPS
        self._schema = cohort_schema(context.settings, rule.per, labeled=False)
        del self._schema.summarizers[ScoreBands.name]
        self._limit = rule.above or gaps.DISTANCE
        if rule.drift == "predicted_rate":
            self._limit = float(gaps.as_distance(math.log(rule.above or gaps.FACTOR)))
        self._steps: dict[int, Parts] = {}
        self._reference: Parts = ()
        self._usual, self._judged = UsualGaps(), set[Key]()
        self._due, self._reference_due, self._days = NEVER, NO_TIME, 0.0

    @property
    def next_evaluation(self) -> int:
        return self._due

    def batch_end(self, outcomes: Outcomes, events: Ints, start: int) -> int:
        return int(np.searchsorted(outcomes.processed_at, self._due))

    def note_unlabeled(self, rows: Outcomes) -> None:
        self._add(self._breakdown.segmented(rows)[np.flatnonzero(rows.are_new)])

    def before(self, incoming: IncomingOutcomes) -> None:
        came_whole = (incoming.outcomes.prediction_counted_at == NEVER) & incoming.outcomes.labeled
        self._add(incoming.by_field[self.rule.per][np.flatnonzero(came_whole)])

    def _add(self, batch: SegmentedOutcomes) -> None:
        self._schema.segments, rows = len(self._breakdown.segments), batch.outcomes
        steps, rows = rows.predicted_at // self._step, replace(rows, sign=np.ones_like(rows.sign))
        batch = SegmentedOutcomes(rows, batch.segment, self._schema)
        held = np.flatnonzero(steps > rows.processed_at // self._step - _STEPS)
        for step, own in rows_by_value(steps[held]):
            more = batch.summaries_of(held[own])
            self._steps[step] = self._schema.append_and_compact(self._steps.get(step, ()), more)

    def advance(self, point: Point) -> None:
        """It is evaluated in `after`."""

    def after(self, point: Point, is_end: bool = False) -> None:
        if point.time >= self._due or (is_end and not self._firing):
            self._evaluate(point)
        if point.time != NO_TIME:
            self._due = (point.time // self._step + 1) * self._step

    def _evaluate(self, point: Point) -> None:
        first = (point.time - 1) // self._step - _STEPS + 1
        self._steps = {step: parts for step, parts in self._steps.items() if step >= first}
        self._judged = set()
        if not self._steps or not (table := self._table(point.time, first)):
            return
        assert table.reference
        has_enough = table.own.by_class.rows >= self.rule.min_events
        has_enough &= table.reference.predictions.by_class.rows >= _FEWEST_USUAL
        self._days = self._usual.days(point.time)
        _, wider, alpha = next(each for each in _CAUTION if self._days < each.before_day)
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
            self._judged.add(key)
            if is_unusual[at, segment]:
                self._warn(key, point, table, float(size))
            elif key in self._firing and size < limit / 2:
                shown = self._firing[key].evidence | evidence.figures(table, *key)
                self._resolve(key, point, evidence.summary(shown, is_over=True), shown)
        if self._usual.lacks(point.time):
            learned = np.array([each.values for each in (*found, *self._feature_gaps(table))])
            learned[:, ~has_enough] = learned[:, [segment for _, segment in self._firing]] = np.nan
            if not np.isnan(learned).all():
                self._usual.learn(point.time, learned)

    def _table(self, now: int, first_step: int) -> PredictionTable | None:
        """None without a reference. That stays as it is while the rule fires."""
        schema = self._schema
        schema.segments = len(self._breakdown.segments)
        if now >= self._reference_due and not (self._firing and self._reference):
            predictions = self._context.view(self.rule.per, self._span).predictions
            if found := predictions and predictions.reference:
                self._reference = tuple(map(schema.of_table, found.predictions.tables))
                self._reference = (schema.merge(self._reference),)
                self._reference_due = now + min((now - found.since) // 8, DAY)
        if not self._reference:
            return None
        steps = (self._steps.get(first_step + later, ()) for later in range(_STEPS))
        own, usual = (
            Predictions([schema.table_of(parts)])
            for parts in ([part for parts in steps for part in parts], self._reference)
        )
        settings = self._context.settings
        first_class = min(settings.reported_classes.values())
        reference = Reference(NO_TIME, NO_TIME, usual)
        return PredictionTable(own, lambda: reference, settings.features, first_class)

    def _feature_gaps(self, table: PredictionTable) -> list[gaps.Gaps]:
        return [gaps.of_feature(table, name, _NAMED_BY_CHANCE) for name in table.features]

    def _bounds(self, now: int) -> tuple[Floats, Floats]:
        """Of the usual gaps. The inputs are the classes, and then the features."""
        inputs = len(self._class_ids) + len(self._context.settings.features)
        return self._usual.bounds(now, (inputs, self._schema.segments, gaps.POINTS))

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
            self._usual.forget(began, key[1])
            self._fire(key, point, evidence.summary(shown), shown)

    def _by_field(self) -> dict[str, tuple[list[str], PredictionTable]]:
        context = self._context
        tables = {f: context.view(f, self._span).predictions for f in context.settings.segments}
        return {f: (context.breakdowns[f].segments, own) for f, own in tables.items() if own}

    def _accept(self, key: Key, point: Point) -> str:
        self._context.recent.accept(fired := self._firing[key].fired, point.time)
        self._reference, self._reference_due, self._usual = (), NO_TIME, UsualGaps()
        return f"the predictions since {iso(fired)} are the reference"

    def renumber(self, field: str, ids: Ints, point: Point, why: str) -> None:
        super().renumber(field, ids, point, why)
        if field == self.rule.per:
            schema, self._judged = self._schema, set()
            schema.segments = len(self._breakdown.segments)
            self._steps = {step: schema.renumbered(each, ids) for step, each in self._steps.items()}
            self._reference = schema.renumbered(self._reference, ids)
            self._usual.renumber(ids)

    def set_back(self, now: int) -> None:
        super().set_back(now)
        self._steps = {step: each for step, each in self._steps.items() if step * self._step <= now}
        self._due, self._reference_due = (now // self._step + 1) * self._step, NO_TIME
        self._usual.by_hour = {h: g for h, g in self._usual.by_hour.items() if h * HOUR <= now}

    def _quiet_state(self, key: Key) -> AlertState:
        if key not in self._judged:
            return "no_data"
        return "learning" if self._days < _CAUTION[-2].before_day else "ok"

    @property
    def _state_key(self) -> list[Any]:
        settings = self._context.settings
        stated = settings.reference and [settings.reference.since, settings.reference.until]
        return [self.rule.drift, self._span.definition, self._class_ids, settings.features, stated]

    def _save(self) -> records.DriftState:
        return records.DriftState(
            steps=[(step, self._schema.save(parts)) for step, parts in self._steps.items()],
            reference=self._schema.save(self._reference),
            usual=[(h, len(gaps), gaps.ravel()) for h, gaps in self._usual.by_hour.items()],
            judged=sorted(self._judged),
            days=self._days,
            due=self._due,
            reference_due=self._reference_due,
        )

    def _restore(self, stored: records.RuleState) -> None:
        assert isinstance(stored, records.DriftState)
        self._steps = {step: self._schema.restore(parts) for step, parts in stored.steps}
        self._reference, self._judged = self._schema.restore(stored.reference), set(stored.judged)
        self._usual.by_hour = {h: g.reshape(n, -1, gaps.POINTS) for h, n, g in stored.usual}
        self._days, self._due, self._reference_due = stored.days, stored.due, stored.reference_due
