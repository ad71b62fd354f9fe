"""A drift rule on one model.

It sees each batch before the model counts it, and evaluates all of its steps at once. It stops the
model only where it needs the bucket store: to renew the reference, or for a warning's evidence.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from monitor.alerts.alert import AlertState
from monitor.alerts.drift import evidence
from monitor.alerts.drift.gaps import (
    DISTANCE,
    DISTANCE_PER_LOG_ODDS,
    FACTOR,
    StepCounts,
)
from monitor.alerts.drift.open_warnings import close_warning, note_unusual
from monitor.alerts.drift.reference import DriftReference, reader_of, step_after
from monitor.alerts.drift.rows import NewPredictions
from monitor.alerts.drift.spans import (
    AMPLE,
    AMPLE_OF_A_CLASS,
    STEPS,
    Evaluations,
    Limits,
    SpanState,
)
from monitor.alerts.drift.state import DriftState
from monitor.alerts.drift.usual import seldom_passed
from monitor.alerts.drift.verdicts import (
    Evaluated,
    Verdicts,
    learn_from,
    needs_action,
    unusual_in,
    verdicts_of,
)
from monitor.alerts.evaluator import (
    IncomingOutcomes,
    Key,
    Point,
    RuleContext,
    RuleEvaluator,
    RuleState,
)
from monitor.alerts.releases import Release, release_at
from monitor.config.models import ModelSettings
from monitor.config.rules import DriftRule
from monitor.config.values import Span
from monitor.counts.grids import Grid, SlidingGrid
from monitor.events.columns.factor import Factor
from monitor.events.outcomes import Outcomes
from monitor.figures.predictions import PredictionTable
from monitor.stats.arrays import Bools, Ints
from monitor.times import DAY, HOUR, NEVER, NO_TIME, iso

DEFAULT_BUDGET = 30 * DAY

_SPANS = {HOUR: "1h", 4 * HOUR: "4h", DAY: "1d", 4 * DAY: "4d"}
_ALPHA = 1e-3  # under the default budget
_SHARE_OF_BUDGET = 0.25  # that the fitted tail may use; the rest is for what no history foretells
_DAYS_OF_PEAKS = 90
_HIDDEN_FOR = DAY // 2  # at some hours, a fault or a release's new scale can look usual
_MOST_BUFFERED_ROWS, _MOST_BUFFERED_BATCHES = 20_000, 256
_MOST_AT_ONCE = 50_000  # steps, times inputs and segments


def _spans_of(rule: DriftRule) -> dict[int, str]:
    return {rule.window.duration or HOUR: rule.window.name} if rule.window else _SPANS


class DriftEvaluator(RuleEvaluator[DriftRule, DriftState]):
    """It warns of a gap from the reference that is beyond the usual ones, and beyond chance."""

    rule_type, state_type = DriftRule, DriftState

    def __init__(self, rule: DriftRule, context: RuleContext, stored: RuleState | None) -> None:
        super().__init__(rule, context, stored)
        state, self._spans = self.state, _spans_of(rule)
        self._shortest, self._longest = min(self._spans), max(self._spans)
        self._step = self._shortest // STEPS
        self._budget = rule.false_alarm_every or DEFAULT_BUDGET
        self._distance = rule.above or DISTANCE
        if rule.drift == "predicted_rate":
            self._distance = math.log(rule.above or FACTOR) * DISTANCE_PER_LOG_ODDS
        state.spans = {span: known for span, known in state.spans.items() if span in self._spans}
        if self._shortest not in state.spans:
            state.spans = {span: state.spans.get(span) or SpanState() for span in self._spans}
        for warning in state.warnings.values():
            warning.span = min((s for s in self._spans if s >= warning.span), default=self._longest)
        self._reference = DriftReference(rule, context, state, self._class_ids, self._shortest)

    @classmethod
    def grids(cls, rule: DriftRule, settings: ModelSettings) -> dict[str, Grid]:
        return {reader_of(s): SlidingGrid(s // STEPS * STEPS, s // STEPS) for s in _spans_of(rule)}

    @property
    def next_evaluation(self) -> int:
        return self.state.due

    def batch_end(self, outcomes: Outcomes, events: Ints, start: int) -> int:
        return int(np.searchsorted(outcomes.processed_at, self.state.due))

    def look_ahead(self, outcomes: Outcomes | None, unlabeled: Outcomes | None) -> None:
        state, kinds = self.state, [rows for rows in (unlabeled, outcomes) if rows]
        inputs, weight = self._reference.inputs, self._reference.weight
        for rows, segment in zip(kinds, self._segment_ids(kinds), strict=True):
            state.known_until = max(state.known_until, int(rows.processed_at[-1]))
            is_new = rows.are_new if rows is unlabeled else rows.came_with_label
            is_new &= rows.predicted_at != self._context.untested_at()
            if is_new.any():
                new = NewPredictions.of(rows, segment, inputs, weight)
                state.buffered.append(new if is_new.all() else new[np.flatnonzero(is_new)])
                state.due = min(state.due, self._first_step(state.buffered[-1]))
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
        is_unusual = np.any([unusual_in(state, v, self._class_ids)[0] for v in verdicts], axis=0)
        has_ended = np.zeros_like(is_unusual)  # the longer spans were judged before that
        for verdict in verdicts:
            is_needed = needs_action(state, verdict, self._class_ids)[0] & ~has_ended
            for at, segment in np.argwhere(is_needed).tolist():
                if verdict.is_unusual[0, at, segment]:
                    self._warn(verdict, at, segment, point)
                elif not (is_unusual[at, segment] or self._may_recur(verdict, at, segment)):
                    self._end(verdict, at, segment, point)
                    has_ended[at, segment] = True
        self._accept_release(point, is_unusual)
        if state.reference_due <= time:
            self._reference.renew(point.time)
        self._run()

    def _first_step(self, rows: NewPredictions) -> int:
        return step_after(int(rows.arrived[0]), self._step)

    def _buffered_before(self, time: int) -> NewPredictions | None:
        if buffered := self.state.buffered:
            buffered[:] = [NewPredictions.joined(buffered)]
        return buffered[0].before(time) if buffered else None

    def _run(self) -> None:
        """Evaluates as far as it has the predictions, up to the first step that needs the model."""
        state = self.state
        while (start := self._next_step()) <= state.known_until:
            self._review(start)
            steps = _MOST_AT_ONCE // (len(self._reference.inputs) * max(state.segments, 1))
            refresh_at = min((w.refresh_at for w in state.warnings.values()), default=NEVER)
            end = min(state.known_until, state.review_at - 1, start + steps * self._step)
            end = min(end, max(start, refresh_at + HOUR)) // self._step * self._step
            rows = self._buffered_before(end)
            stop = renewal = self._reference.due_after(rows)
            rows = rows and rows.before(stop)
            evaluated = self._evaluate(new := self._count(rows), min(end, stop - 1))
            for verdict in verdicts_of(state, evaluated, self._shortest, self._reference.bins):
                is_needed = needs_action(state, verdict, self._class_ids).any(axis=(1, 2))
                stop = int(verdict.found.times[is_needed].min(initial=stop))
            if stop < renewal:
                rows = rows and rows.before(stop)
                evaluated = self._evaluate(new and new.up_to(stop), stop - 1)
            self._adopt(rows, evaluated)
            if stop <= end:
                self._note_renewal(rows)
                state.due = stop
                return
        state.due = start
        if rows := self._buffered_before(NEVER):  # the last one stays, so that its step stays due
            self._note_renewal(rows)
            self._commit(rows[:-1], self._count(rows[:-1]), NO_TIME)
            state.buffered = [rows[-1:].copy()]

    def _next_step(self) -> int:
        state = self.state
        steps = map(self._first_step, state.buffered)
        return min(state.reference_due, *steps, *(s.next_evaluation for s in state.spans.values()))

    def _count(self, rows: NewPredictions | None) -> StepCounts | None:
        """None without a reference."""
        if not (bins := self._reference.bins):
            return None
        return bins.count(rows, self._step, self._longest) if rows else bins.no_counts

    def _evaluate(self, new: StepCounts | None, until: int) -> Evaluated:
        """It changes nothing."""
        if not (new and (bins := self._reference.bins)):
            return {}
        is_firing = np.zeros(self.state.segments, bool)
        is_firing[[segment for _, segment in self._firing]] = True
        alpha = min(_ALPHA * DEFAULT_BUDGET / self._budget, 0.05) / self._subjects
        with_scores, first_day = self.rule.drift == "scores", self._context.first_day
        limits = Limits(self._distance, alpha, with_scores, self.rule.min_events, first_day)
        return {
            span: state.evaluated(span, new, until, bins, limits, is_firing)
            for span, state in self.state.spans.items()
        }

    @property
    def _subjects(self) -> int:
        """The classes and segments that share the budget."""
        bins = self._reference.bins
        return len(self._class_ids) * max(int(bins.is_known.sum()) if bins else 0, 1)

    def _commit(
        self, rows: NewPredictions | None, new: StepCounts | None, until: int
    ) -> list[Verdicts]:
        return self._adopt(rows, self._evaluate(new, until))

    def _adopt(self, rows: NewPredictions | None, evaluated: Evaluated) -> list[Verdicts]:
        """The first of the buffered rows have been counted, and these evaluations have happened."""
        state = self.state
        verdicts = verdicts_of(state, evaluated, self._shortest, self._reference.bins)
        if rows:
            state.buffered = [rest] if (rest := state.buffered[0][len(rows) :]) else []
        for span, found in evaluated.items():
            state.spans[span] = found.state if isinstance(found, Evaluations) else found
        learn_from(state, verdicts, self._shortest)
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
        state, chosen, bins = self.state, {}, self._reference.bins
        firing = max((warning.span for warning in state.warnings.values()), default=0)
        for span in self._spans:
            if not (known := state.spans.get(span)):
                (known := SpanState()).renumber(np.arange(state.segments))
            known.review()
            chosen[span] = known
            of_a_class = known.usual_rows * (bins.rarer_shares if bins else np.nan)
            is_thin = (known.usual_rows < 2 * AMPLE) | (of_a_class < 2 * AMPLE_OF_A_CLASS)
            if span >= firing and state.segments and not is_thin.any():
                break
        state.spans = chosen

    def _note_renewal(self, rows: NewPredictions | None) -> None:
        self.state.reference_due = self._reference.due_after(rows)

    def _warn(self, verdict: Verdicts, at: int, segment: int, point: Point) -> None:
        key, window = (self._class_ids[at], segment), self._spans[verdict.span]
        shown = evidence.of_verdict(self._reference, verdict, at, segment, window)
        if not self.rule.per:
            shown["segments"] = evidence.moved_segments(self._by_field(verdict.span), key[0])
        is_worse = note_unusual(self.state, key, verdict, at, point.time)
        cause, warning = self._firing.get(key), self.state.warnings[key]
        shown = evidence.with_earlier(shown, cause.evidence if cause else {})
        shown |= {"began": iso(warning.began), "notified": warning.notified}
        if cause:
            shown |= {k: v for k, v in cause.evidence.items() if k == "release"}
        elif release := release_at(
            self._context.releases, warning.began, point.time, verdict.span, _HIDDEN_FOR
        ):
            shown["release"] = release.evidence(self._context.timed)
        if cause:
            self._refresh(key, point, evidence.summary(shown), shown, is_worse)
        else:
            self._fire(key, point, evidence.summary(shown), shown)

    def _end(self, verdict: Verdicts, at: int, segment: int, point: Point) -> None:
        key, window = (self._class_ids[at], segment), self._spans[verdict.span]
        shown = evidence.of_verdict(self._reference, verdict, at, segment, window)
        shown |= {name: self._firing[key].evidence[name] for name in ("features", "segments")}
        shown = self._firing[key].evidence | shown
        self._resolve(key, point, evidence.summary(shown, is_over=True), shown)
        close_warning(self.state, key, point.time)

    def _by_field(self, span: int) -> dict[str, tuple[list[str], PredictionTable]]:
        context, window = self._context, _window_near(span, self.rule, self._context.settings)
        tables = {f: context.view(f, window, True).predictions for f in context.settings.segments}
        return {f: (context.counts.segments[f].names, t) for f, t in tables.items() if t}

    def _release_to_accept(self, key: Key) -> Release | None:
        """A new version may have a new scale. Once it has stayed, its scores are the usual ones."""
        if key not in self._firing or self._context.settings.reference:
            return None
        evidence, releases = self._firing[key].evidence, reversed(self._context.releases)
        release = next((r for r in releases if r.is_named_in(evidence)), None)
        return release if release and release.until == NEVER else None

    def _may_recur(self, verdict: Verdicts, at: int, segment: int) -> bool:
        """A lasting change must stay away for a while, where the time of day may be hiding it."""
        key, now = (self._class_ids[at], segment), self.state.now
        warning, gaps = self.state.warnings[key], verdict.found.gaps[0, at, segment]
        is_hidden = now - warning.began > DAY and (np.abs(gaps) > self._distance).any()
        if not (is_hidden or self._release_to_accept(key)):
            return False
        warning.refresh_at = min(warning.refresh_at, now)  # anything unusual puts it off again
        return now < warning.refresh_at + _HIDDEN_FOR

    def _accept_release(self, point: Point, is_unusual: Bools) -> None:
        for key, cause in sorted(self._firing.items()):
            release = self._release_to_accept(key)
            is_lasting = (
                release and is_unusual.any() and is_unusual[self._class_ids.index(key[0]), key[1]]
            )
            if release and is_lasting and release.is_settled(cause.fired, point.time):
                summary = f"The predictions of {release.title} are the reference from now on."
                self._accept(key, point)
                self._resolve(key, point, summary, cause.evidence | {"accepted": True})

    def _accept(self, key: Key, point: Point) -> str:
        self._context.counts.recent.accept(fired := self._firing[key].fired, point.time)
        state = self.state
        del state.warnings[key]
        state.reference, state.renew_at, state.peaks = (), NO_TIME, {}
        state.counted = None
        state.spans, state.review_at = {span: SpanState() for span in self._spans}, NO_TIME
        state.has_learned = np.zeros_like(state.has_learned)
        self._reference.read(np.arange(state.segments))
        return f"the predictions since {iso(fired)} are the reference"

    def renumber(self, field: str, ids: Ints, point: Point, why: str) -> None:
        super().renumber(field, ids, point, why)
        if field == self.rule.per:
            state = self.state
            kept = (replace(rows, segment=ids[rows.segment]) for rows in state.buffered)
            state.buffered = [*filter(None, (rows[rows.segment >= 0] for rows in kept))]
            self._reference.renumber(ids)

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

    @classmethod
    def baseline_key(cls, rule: DriftRule, settings: ModelSettings) -> list[Any]:
        stated = settings.reference and [settings.reference.since, settings.reference.until]
        window = _window_near(HOUR, rule, settings).definition
        classes = cls.watched_classes(rule, settings)
        return [rule.drift, window, classes, [*settings.features], stated]

    @property
    def _meaning(self) -> list[Any]:
        return self.baseline_key(self.rule, self._context.settings)


def _window_near(span: int, rule: DriftRule, settings: ModelSettings) -> Span:
    windows = [window for window in settings.windows if window.duration]
    return rule.window or min(windows, key=lambda w: abs(math.log((w.duration or 1) / span)))
