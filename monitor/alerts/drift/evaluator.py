"""A drift rule on one model.

It sees each batch before the model counts it, and evaluates all of its steps at once. It stops the
model only where it needs the bucket store: to renew the reference, or for a warning's evidence.
"""

import math
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from monitor.alerts.alert import AlertState
from monitor.alerts.drift import evidence
from monitor.alerts.drift.gaps import (
    DISTANCE,
    DISTANCE_PER_LOG_ODDS,
    FACTOR,
    Rebinning,
    ReferenceBins,
    StepCounts,
    renumbered,
)
from monitor.alerts.drift.rows import NewPredictions, came_with_label
from monitor.alerts.drift.spans import AMPLE, LEARNING_DAYS, STEPS, Evaluations, Limits, SpanState
from monitor.alerts.drift.state import DriftState, OpenWarning
from monitor.alerts.drift.usual import LONGEST_WITHHELD, seldom_passed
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
from monitor.counts.contents import Parts, WindowSchema
from monitor.counts.grids import Grid, SlidingGrid
from monitor.counts.recent import REFERENCE_LENGTH
from monitor.counts.schemas import cohort_schema
from monitor.counts.summaries.bands import ScoreBands
from monitor.counts.summaries.scores import input_name
from monitor.counts.window import WindowContents
from monitor.events.columns.factor import Factor
from monitor.events.outcomes import Outcomes
from monitor.figures.breakdown import table_of
from monitor.figures.estimates.reference import References
from monitor.figures.predictions import Predictions, PredictionTable, Reference
from monitor.figures.table import LabeledTable
from monitor.stats.arrays import Bools, Ints, run_starts
from monitor.times import DAY, HOUR, NEVER, NO_TIME, iso

DEFAULT_BUDGET = 30 * DAY

_SPANS = {HOUR: "1h", 4 * HOUR: "4h", DAY: "1d", 4 * DAY: "4d"}
_ALPHA = 1e-3  # under the default budget
_SHARE_OF_BUDGET = 0.25  # that the fitted tail may use; the rest is for what no history foretells
_DAYS_OF_PEAKS = 90
_DAYS_FOR_A_LONGER_SPAN = 3  # its first windows were not full
_RESOLVES_BELOW, _CLEAR_FROM = 0.5, 1.5  # times the limit
_NAMED_BY_CHANCE = 1e-4
_MOST_BUFFERED_ROWS, _MOST_BUFFERED_BATCHES = 20_000, 256
_MOST_AT_ONCE = 50_000  # steps, times inputs and segments


class _Verdicts(NamedTuple):
    """What a span's evaluations mean for the alerts, by time, class and segment."""

    span: int
    found: Evaluations
    is_judged: Bools
    is_unusual: Bools
    is_over: Bools


def _spans_of(rule: DriftRule) -> dict[int, str]:
    return {rule.window.duration or HOUR: rule.window.name} if rule.window else _SPANS


def _reader_of(span: int) -> str:
    return f"steps of {span // STEPS}us"


class DriftEvaluator(RuleEvaluator[DriftRule, DriftState]):
    """It warns of a gap from the reference that is beyond the usual ones, and beyond chance."""

    rule_type, state_type = DriftRule, DriftState

    def __init__(self, rule: DriftRule, context: RuleContext, stored: RuleState | None) -> None:
        super().__init__(rule, context, stored)
        state, settings, self._spans = self.state, context.settings, _spans_of(rule)
        self._shortest, self._longest = min(self._spans), max(self._spans)
        self._step = self._shortest // STEPS
        self._schema = schema = cohort_schema(settings, rule.per, labeled=False)
        del schema.summarizers[ScoreBands.name]
        self._features = dict.fromkeys(settings.features, min(settings.reported_classes.values()))
        names = [*map(input_name, self._class_ids), *(input_name(0, f) for f in self._features)]
        self._inputs = [schema.inputs[name] for name in names]
        self._budget = rule.false_alarm_every or DEFAULT_BUDGET
        self._distance = rule.above or DISTANCE
        if rule.drift == "predicted_rate":
            self._distance = math.log(rule.above or FACTOR) * DISTANCE_PER_LOG_ODDS
        state.reference = schema.adapted(state.reference)
        state.spans = {span: known for span, known in state.spans.items() if span in self._spans}
        if self._shortest not in state.spans:
            state.spans = {span: state.spans.get(span) or SpanState() for span in self._spans}
        for warning in state.warnings.values():
            warning.span = min((s for s in self._spans if s >= warning.span), default=self._longest)
        self._bins: ReferenceBins | None = None
        self._renumber(np.arange(state.segments))

    @classmethod
    def grids(cls, rule: DriftRule, settings: ModelSettings) -> dict[str, Grid]:
        return {_reader_of(s): SlidingGrid(s // STEPS * STEPS, s // STEPS) for s in _spans_of(rule)}

    @property
    def next_evaluation(self) -> int:
        return self.state.due

    def batch_end(self, outcomes: Outcomes, events: Ints, start: int) -> int:
        return int(np.searchsorted(outcomes.processed_at, self.state.due))

    def look_ahead(self, outcomes: Outcomes | None, unlabeled: Outcomes | None) -> None:
        state, kinds = self.state, [rows for rows in (unlabeled, outcomes) if rows]
        weight = self._schema.inputs.get(self._schema.weighting.weight or "")
        for rows, segment in zip(kinds, self._segment_ids(kinds), strict=True):
            state.known_until = max(state.known_until, int(rows.processed_at[-1]))
            is_new = rows.are_new if rows is unlabeled else came_with_label(rows)
            if is_new.any():
                new = NewPredictions.of(rows, segment, self._inputs, weight)
                state.buffered.append(new if is_new.all() else new[np.flatnonzero(is_new)])
                state.due = min(state.due, self._step_after(int(state.buffered[-1].arrived[0])))
        is_full = len(state.buffered) > _MOST_BUFFERED_BATCHES
        is_full |= sum(map(len, state.buffered)) > _MOST_BUFFERED_ROWS
        if is_full or state.due <= state.known_until:
            self._run()

    def _segment_ids(self, kinds: list[Outcomes]) -> list[Ints]:
        """New segments are admitted in the order of the rows of both kinds."""
        if not self.rule.per:
            return [np.zeros(len(rows), np.int16) for rows in kinds]
        segments = self._context.counts.segments[self.rule.per]
        at = self._context.settings.segments.index(self.rule.per)
        times = np.concatenate([rows.processed_at for rows in kinds])
        order = np.argsort(times, kind="stable")
        segments.admit(Factor.joined([rows.segments[at] for rows in kinds])[order], times[order])
        return [segments.admit(rows.segments[at], rows.processed_at) for rows in kinds]

    def before(self, incoming: IncomingOutcomes) -> None:
        """It has seen them in `look_ahead`."""

    def advance(self, point: Point) -> None:
        """It is evaluated in `after`."""

    def after(self, point: Point, is_end: bool = False) -> None:
        state = self.state
        state.now = point.time
        if point.time < state.due and not (is_end and state.due < NEVER and not self._firing):
            return
        time, state.known_until = state.due, max(state.known_until, point.time)
        self._review(time)
        rows = self._buffered_before(time)
        self._note_renewal(rows)
        verdicts = self._commit(rows, self._count(rows), time)
        is_unusual = np.any([v.is_unusual[0] for v in verdicts], axis=0)
        for verdict in verdicts:
            for at, segment in np.argwhere(self._needs_action(verdict)[0]).tolist():
                if verdict.is_unusual[0, at, segment]:
                    self._warn(verdict, at, segment, point)
                elif not is_unusual[at, segment]:
                    self._end(verdict, at, segment, point)
        if state.reference_due <= time:
            self._renew_reference(point.time)
        self._run()

    def _step_after(self, time: int) -> int:
        return (time // self._step + 1) * self._step

    def _buffered_before(self, time: int) -> NewPredictions | None:
        if buffered := self.state.buffered:
            buffered[:] = [NewPredictions.joined(buffered)]
        return buffered[0].before(time) if buffered else None

    def _run(self) -> None:
        """Evaluates as far as it has the predictions, up to the first step that needs the model."""
        state = self.state
        while (start := self._next_step()) <= state.known_until:
            self._review(start)
            steps = _MOST_AT_ONCE // (len(self._inputs) * max(state.segments, 1))
            refresh_at = min((w.refresh_at for w in state.warnings.values()), default=NEVER)
            end = min(state.known_until, state.review_at - 1, start + steps * self._step)
            end = min(end, max(start, refresh_at + HOUR)) // self._step * self._step
            rows = self._buffered_before(end)
            stop = self._renewal_after(rows)
            end, rows = min(end, stop), rows and rows.before(stop)
            new = self._count(rows)
            evaluated = self._evaluate(new, end)
            for verdict in self._verdicts(evaluated):
                needs_action = self._needs_action(verdict).any(axis=(1, 2))
                stop = int(verdict.found.times[needs_action].min(initial=stop))
            if stop <= end:
                rows, state.due = rows and rows.before(stop), stop
                self._note_renewal(rows)
                self._commit(rows, new and new.up_to(stop), stop - 1)
                return
            self._adopt(rows, evaluated)
        state.due = start
        if rows := self._buffered_before(NEVER):  # the last one stays, so that its step stays due
            self._note_renewal(rows)
            self._commit(rows[:-1], self._count(rows[:-1]), NO_TIME)
            state.buffered = [rows[-1:].copy()]

    def _next_step(self) -> int:
        state = self.state
        steps = [self._step_after(int(rows.arrived[0])) for rows in state.buffered]
        return min(state.reference_due, *steps, *(s.next_evaluation for s in state.spans.values()))

    def _count(self, rows: NewPredictions | None) -> StepCounts | None:
        """None without a reference."""
        if not self._bins:
            return None
        return self._bins.count(rows, self._step, self._longest) if rows else self._bins.no_counts

    def _evaluate(self, new: StepCounts | None, until: int) -> dict[int, Evaluations | SpanState]:
        """It changes nothing."""
        if not (new and self._bins):
            return {}
        is_firing = np.zeros(self.state.segments, bool)
        is_firing[[segment for _, segment in self._firing]] = True
        alpha = min(_ALPHA * DEFAULT_BUDGET / self._budget, 0.05) / self._subjects
        limits = Limits(self._distance, alpha, self.rule.drift == "scores", self.rule.min_events)
        return {
            span: state.evaluated(span, new, until, self._bins, limits, is_firing)
            for span, state in self.state.spans.items()
        }

    @property
    def _subjects(self) -> int:
        """The classes and segments that share the budget."""
        return len(self._class_ids) * max(int(self._bins.is_known.sum()) if self._bins else 0, 1)

    def _verdicts(self, evaluated: dict[int, Evaluations | SpanState]) -> list[_Verdicts]:
        """A longer span counts where the shorter ones are thin, and its usual gaps are known."""
        verdicts, is_needed = [], np.ones(self.state.segments, bool)
        for span, found in evaluated.items():
            state = self.state.spans[span]
            if isinstance(found, Evaluations):
                counts = is_needed & (found.times[:, None] >= state.overlaps_until)
                counts &= (found.days >= _DAYS_FOR_A_LONGER_SPAN) | (span == self._shortest)
                ratio = found.ratio / self.state.margin
                is_judged = counts[:, None] & ~np.isnan(ratio)
                can_tell = found.rows >= np.minimum(state.usual_rows / 2, AMPLE)
                is_over = can_tell[:, None] & (ratio < _RESOLVES_BELOW)
                verdicts.append(_Verdicts(span, found, is_judged, is_judged & (ratio > 1), is_over))
            is_needed = is_needed & (state.usual_rows < AMPLE)
        return verdicts

    def _needs_action(self, verdict: _Verdicts) -> Bools:
        """Where a warning begins or ends, or an open one has something new."""
        found, needed = verdict.found, verdict.is_unusual.copy()
        for (class_id, segment), warning in self.state.warnings.items():
            at = np.s_[:, self._class_ids.index(class_id), segment]
            is_clear = found.ratio[at] > _CLEAR_FROM * self.state.margin[at[1:]]
            needed[at] &= (
                (verdict.span > warning.span)
                | (found.times >= warning.refresh_at)
                | (found.size[at] > warning.worse_from(verdict.span))
                | (is_clear > warning.is_clear)
            )
            needed[at] |= verdict.is_over[at] & (verdict.span == warning.span)
        return needed

    def _commit(
        self, rows: NewPredictions | None, new: StepCounts | None, until: int
    ) -> list[_Verdicts]:
        return self._adopt(rows, self._evaluate(new, until))

    def _adopt(
        self, rows: NewPredictions | None, evaluated: dict[int, Evaluations | SpanState]
    ) -> list[_Verdicts]:
        """The first of the buffered rows have been counted, and these evaluations have happened."""
        state, verdicts = self.state, self._verdicts(evaluated)
        if rows:
            state.buffered = [rest] if (rest := state.buffered[0][len(rows) :]) else []
        for span, found in evaluated.items():
            state.spans[span] = found.state if isinstance(found, Evaluations) else found
        for span, found, is_judged, *_ in verdicts:
            if span == self._shortest:
                state.counted = found.counts.sum(0) + (
                    0 if state.counted is None else state.counted
                )
            until = np.where(is_judged.any(axis=1), found.times[:, None] + span // STEPS, NO_TIME)
            state.judged_until = np.maximum(state.judged_until, until.max(axis=0))
            state.has_learned = state.has_learned | (found.days >= LEARNING_DAYS).any(axis=0)
            # A warning counts once, and as just at the margin, or a break would make it deaf.
            ratio = np.minimum(found.ratio, state.margin)
            ratio[~is_judged | (found.days == 0)[:, None]] = np.nan
            ratio[:, :, [segment for _, segment in self._firing]] = np.nan
            starts = run_starts(days := found.times // DAY)
            for day, peak in zip(
                days[starts].tolist(), np.fmax.reduceat(ratio, starts), strict=True
            ):
                state.peaks[day] = np.fmax(peak, state.peaks.get(day, peak))
        return verdicts

    def _review(self, time: int) -> None:
        """Learns the margin and the traffic: each day at first, and later each fortnight."""
        state = self.state
        if time < state.review_at:
            return
        state.peaks = {d: p for d, p in state.peaks.items() if d >= time // DAY - _DAYS_OF_PEAKS}
        period = DAY * min(max(len(state.peaks) // 4, 1), 14)
        state.review_at = (time // period + 1) * period
        self._choose_spans()
        state.margin = np.ones_like(state.margin)
        if state.peaks and (self.rule.false_alarm_every or not self.rule.above):
            chance = _SHARE_OF_BUDGET * DAY / self._budget / self._subjects
            state.margin = seldom_passed(np.array([*state.peaks.values()]), chance).clip(1)

    def _choose_spans(self) -> None:
        """A longer span is kept while any segment may soon need it."""
        state, chosen = self.state, {}
        firing = max((warning.span for warning in state.warnings.values()), default=0)
        for span in self._spans:
            if not (known := state.spans.get(span)):
                (known := SpanState()).renumber(np.arange(state.segments))
            known.review()
            chosen[span] = known
            if span >= firing and state.segments and known.usual_rows.min() >= 2 * AMPLE:
                break
        state.spans = chosen

    def _renewal_after(self, rows: NewPredictions | None) -> int:
        """When the reference is due, once these have come. It stays while the rule fires."""
        state = self.state
        if not rows or (self._firing and self._bins):
            return state.reference_due
        is_due = rows.arrived >= state.renew_at
        if rows.arrived[-1] >= state.retry_at:
            lacks = ~self._bins.knows(rows.segment) if self._bins else True
            is_due |= (rows.arrived >= state.retry_at) & lacks
        first = self._step_after(int(rows.arrived[is_due.argmax()])) if is_due.any() else NEVER
        return min(state.reference_due, first)

    def _note_renewal(self, rows: NewPredictions | None) -> None:
        self.state.reference_due = self._renewal_after(rows)

    def _renew_reference(self, now: int) -> None:
        state, schema, counts = self.state, self._schema, self._context.counts
        state.reference_due = NEVER
        if self._firing and self._bins:
            return
        fits = self._bins and state.counted is not None and self._bins.fits(state.counted)
        state.counted = None
        if fits and state.is_complete and now > state.renew_at:
            state.renew_at = now + REFERENCE_LENGTH // 2
            return
        found = References.of(counts, self.rule.per, now).before(now - self._shortest, "drift")
        if not found:
            state.renew_at = state.retry_at = max(
                now, counts.stated.since if counts.stated else now
            )
            return
        schema.segments, old = len(self._breakdown.segments), self._bins
        parts = [schema.summaries_from(table.summary) for table in found.predictions.tables]
        state.reference, age = (schema.merge(parts),), now - found.since
        state.renew_at = now + min(3 * age, REFERENCE_LENGTH // 2)
        state.is_complete = age >= 7 * DAY
        state.retry_at = now + min(age // 4, DAY)
        self._renumber(np.arange(schema.segments))
        if old and self._bins:
            rebinning = Rebinning(old, self._bins)
            for span in state.spans.values():
                span.rebin(rebinning)

    def _renumber(self, ids: Ints) -> None:
        """Gives every array the segments of `ids`, and reads the reference's quantiles."""
        state, classes = self.state, len(self._class_ids)
        if state.counted is not None:
            state.counted = renumbered(state.counted, ids, 0, axis=-2)
        state.segments = int(ids.max(initial=-1)) + 1
        for span in state.spans.values():
            span.renumber(ids)
        state.peaks = {day: renumbered(peak, ids, np.nan) for day, peak in state.peaks.items()}
        state.margin = renumbered(
            np.broadcast_to(state.margin, (classes, len(state.margin.T))), ids, 1
        )
        state.judged_until = renumbered(state.judged_until, ids, NO_TIME)
        state.has_learned = renumbered(state.has_learned, ids, False)
        self._bins = None
        if state.reference and state.segments:
            usual = _table_of(replace(self._schema, segments=state.segments), state.reference)
            self._bins = ReferenceBins.of(Predictions([usual]), self._class_ids, self._features)

    def _table(self, span: int, until: int) -> PredictionTable:
        """Of the predictions in that span, from the bucket store."""
        since, tables = until - span // STEPS * STEPS, []
        for breakdown in self._context.counts.by_prediction(self.rule.per).values():
            buckets = breakdown.buckets(_reader_of(span))
            parts = [part for at, parts in buckets if since <= at.since < until for part in parts]
            tables.append(_table_of(breakdown.schema, tuple(parts)))
        usual = _table_of(replace(self._schema, segments=tables[0].segments), self.state.reference)
        reference = Reference(NO_TIME, NO_TIME, Predictions([usual]))
        first_class = min(self._context.settings.reported_classes.values())
        return PredictionTable(
            Predictions(tables), lambda: reference, [*self._features], first_class
        )

    def _evidence(self, verdict: _Verdicts, at: int, segment: int) -> evidence.Evidence:
        span, found, bins, classes = verdict.span, verdict.found, self._bins, len(self._class_ids)
        assert bins
        table = self._table(span, int(found.times[0]))
        bounds = np.array(found.state.usual.bounds(found.times, span, slice(None))[:2])[:, 0]
        usual: dict[str, Any] = {
            "predicted_rate": bins.rates(bounds[:, :classes, :, -1])[:, at, segment].tolist(),
            "score_drift": float(np.abs(bounds[:, at, segment, :-1]).max()),
        }
        # By feature: how much further it is from the reference than it has been at this hour.
        moves = bins.moves(found.counts[0], found.gaps[0], _NAMED_BY_CHANCE)[:, segment]
        moves -= np.abs(bounds[:, classes:, segment]).max(axis=(0, 2))
        return evidence.figures(table, self._class_ids[at], segment) | {
            "window": self._spans[span],
            "usual": usual if found.days[0, segment] else None,
            "features": evidence.moved_features(table, segment, moves),
            "segments": [],
        }

    def _warn(self, verdict: _Verdicts, at: int, segment: int, point: Point) -> None:
        span, found, key, now = (
            verdict.span,
            verdict.found,
            (self._class_ids[at], segment),
            point.time,
        )
        size, shown = (
            round(float(found.size[0, at, segment]), 4),
            self._evidence(verdict, at, segment),
        )
        if not self.rule.per:
            shown["segments"] = evidence.moved_segments(self._by_field(span), key[0])
        cause = self._firing.get(key)
        warning = self.state.warnings[key] if cause else self._open(key, verdict, size, now)
        warning.span = max(warning.span, span)
        is_young = now < warning.settled
        warning.is_clear |= bool(
            found.ratio[0, at, segment] > _CLEAR_FROM * self.state.margin[at, segment]
        )
        is_worse = bool(cause) and not is_young and size > warning.worse_from(span)
        if is_worse or (is_young and span <= warning.first_span):
            warning.notified = max(size, warning.notified)
        age = now - warning.began
        warning.refresh_at = now + 1 + (0 if is_young else min(age // 2, DAY))
        shown = evidence.with_earlier(shown, cause.evidence if cause else {})
        shown |= {"began": iso(warning.began), "notified": warning.notified}
        if cause:
            self._refresh(key, point, evidence.summary(shown), shown, is_worse)
        else:
            self._fire(key, point, evidence.summary(shown), shown)

    def _open(self, key: Key, verdict: _Verdicts, size: float, now: int) -> OpenWarning:
        span, segment = verdict.span, key[1]
        is_first_day = not verdict.found.days[0, segment]
        warning = OpenWarning(span, span, now - span, now + span, size, now, False, is_first_day)
        # A class that joins an older incident is told of once it is worse than that was.
        if older := [w.notified for w in self._warnings_in(segment) if w.settled <= now]:
            warning.settled, warning.notified = now, max(older)
        for state in self.state.spans.values():
            state.usual.leave_out(warning.began, segment)
        self.state.warnings[key] = warning
        return warning

    def _warnings_in(self, segment: int) -> list[OpenWarning]:
        return [warning for key, warning in self.state.warnings.items() if key[1] == segment]

    def _end(self, verdict: _Verdicts, at: int, segment: int, point: Point) -> None:
        """A brief incident is learned as usual unless it was clear, and even then if it recurs."""
        state, key, now = self.state, (self._class_ids[at], segment), point.time
        shown = self._evidence(verdict, at, segment)
        shown |= {name: self._firing[key].evidence[name] for name in ("features", "segments")}
        shown = self._firing[key].evidence | shown
        self._resolve(key, point, evidence.summary(shown, is_over=True), shown)
        warning = state.warnings.pop(key)
        earlier = [time for time in state.earlier.get(key, []) if time > warning.began - 8 * DAY]
        state.earlier[key], length = [*earlier, warning.began], now - warning.began
        recurs = any(abs(warning.began - t - n * DAY) <= 2 * HOUR for t in earlier for n in (1, 7))
        is_usual = recurs and length <= LONGEST_WITHHELD
        is_brief = length <= DAY + warning.first_span
        is_usual |= is_brief and (warning.is_first_day or not warning.is_clear)
        if not (is_brief or is_usual):  # its onset was no ordinary day either
            is_other = np.arange(state.segments) != segment
            for day in [day for day in state.peaks if day >= warning.began // DAY]:
                state.peaks[day] = np.where(is_other, state.peaks[day], np.nan)
        for other in (others := self._warnings_in(segment)):
            other.is_clear |= not is_usual
        for span, of_span in state.spans.items():
            if is_usual and not others:
                of_span.usual.take_in(warning.began, segment)
            elif span > warning.span:
                of_span.overlaps_until = of_span.overlaps_until.copy()
                of_span.overlaps_until[segment] = now - warning.span + span

    def _window_near(self, span: int) -> Span:
        windows = [window for window in self._context.settings.windows if window.duration]
        return self.rule.window or min(
            windows, key=lambda w: abs(math.log((w.duration or 1) / span))
        )

    def _by_field(self, span: int) -> dict[str, tuple[list[str], PredictionTable]]:
        context, window = self._context, self._window_near(span)
        tables = {f: context.view(f, window, True).predictions for f in context.settings.segments}
        return {f: (context.counts.segments[f].names, t) for f, t in tables.items() if t}

    def _accept(self, key: Key, point: Point) -> str:
        self._context.counts.recent.accept(fired := self._firing[key].fired, point.time)
        state = self.state
        del state.warnings[key]
        state.reference, state.renew_at, state.peaks = (), NO_TIME, {}
        state.counted = None
        state.spans, state.review_at = {span: SpanState() for span in self._spans}, NO_TIME
        state.has_learned = np.zeros_like(state.has_learned)
        self._renumber(np.arange(state.segments))
        return f"the predictions since {iso(fired)} are the reference"

    def renumber(self, field: str, ids: Ints, point: Point, why: str) -> None:
        super().renumber(field, ids, point, why)
        if field == self.rule.per:
            state, schema = self.state, self._schema
            schema.segments = len(self._breakdown.segments)
            state.reference = schema.renumbered(state.reference, ids)
            kept = (replace(rows, segment=ids[rows.segment]) for rows in state.buffered)
            state.buffered = [*filter(None, (rows[rows.segment >= 0] for rows in kept))]
            self._renumber(ids)

    def rewind_clock(self, now: int) -> None:
        super().rewind_clock(now)
        state = self.state
        state.buffered, state.due, state.reference_due = [], NEVER, NEVER
        state.now = state.known_until = now
        state.renew_at = state.review_at = NO_TIME
        state.peaks = {day: peak for day, peak in state.peaks.items() if day <= now // DAY}
        state.judged_until = state.judged_until.clip(max=now)
        for span in state.spans.values():
            span.rewind_clock(now)
        for warning in state.warnings.values():
            warning.began, warning.settled = min(warning.began, now), min(warning.settled, now)
            warning.refresh_at = now

    def _quiet_state(self, key: Key) -> AlertState:
        state, segment = self.state, key[1]
        if segment >= state.segments or state.judged_until[segment] <= state.now:
            return "no_data"
        return "ok" if state.has_learned[segment] else "learning"

    @property
    def _meaning(self) -> list[Any]:
        settings = self._context.settings
        stated = settings.reference and [settings.reference.since, settings.reference.until]
        window = self._window_near(HOUR).definition
        return [self.rule.drift, window, self._class_ids, [*settings.features], stated]


def _table_of(schema: WindowSchema, parts: Parts) -> LabeledTable:
    return table_of(WindowContents(replace(schema), cache(partial(schema.merge_one, parts=parts))))
