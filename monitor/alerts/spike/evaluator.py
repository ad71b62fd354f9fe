"""A test for each class and segment: in the order of arrival (`stats.spike`), or by period."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from monitor.alerts.alert import AlertState, AlertTransition
from monitor.alerts.evaluator import (
    IncomingOutcomes,
    Key,
    Point,
    RuleContext,
    RuleEvaluator,
    RuleState,
)
from monitor.alerts.spike import evidence as words
from monitor.alerts.spike import releases
from monitor.alerts.spike.backfills import OLD, lateness_of
from monitor.alerts.spike.budget import Budget
from monitor.alerts.spike.evidence import Evidence, Wording
from monitor.alerts.spike.incident import is_clear
from monitor.alerts.spike.label_shares import better_labeled
from monitor.alerts.spike.mode import Mode
from monitor.alerts.spike.reviews import Reviews
from monitor.alerts.spike.sensitivity import Sensitivity, smallest_rise, time_to_see_doubling
from monitor.alerts.spike.series import Series, SpikeCases
from monitor.alerts.spike.state import FURTHER_TESTS, ONLY_AUDITED, SpikeState
from monitor.alerts.spike.trusted import are_new_labels, choose_labels
from monitor.alerts.spike.usual import Usual
from monitor.alerts.unseen_errors import unseen_catches, unseen_errors
from monitor.config.models import ModelSettings
from monitor.config.rules import SpikeRule
from monitor.stats.arrays import Bools, Ints, rows_by_value, run_starts
from monitor.stats.baseline import Baseline, is_enough
from monitor.stats.delay import mean_delay
from monitor.stats.spike import SpikeTest
from monitor.times import DAY, HOUR, NEVER, SECOND


class SpikeEvaluator(RuleEvaluator[SpikeRule, SpikeState]):
    """It passes each class's cases to the test that suits them."""

    rule_type, state_type, reads_delays = SpikeRule, SpikeState, True

    def __init__(self, rule: SpikeRule, context: RuleContext, stored: RuleState | None) -> None:
        super().__init__(rule, context, stored)
        self._step, self._of_positives = rule.step or 0, rule.spike == "false_negatives"
        self._fields = [name for name in context.settings.segments if name != rule.per]
        self._reviews = Reviews(
            rule, context, self.state, self._announce, self._resolve, self._opposite_incidents
        )
        state, classes = self.state, self._class_ids
        state.budgets = {
            c: Budget.of(rule.false_alarm_every, len(classes), state.budgets.get(c))
            for c in classes
        }
        if not context.settings.trusted_labelers:
            choose_labels(state, context.counts.delays)
        state.modes = {c: mode for c, mode in state.modes.items() if c in classes}
        numbering: list[int | str] = [context.settings.max_segments, *self._fields]
        if state.numbering != numbering:
            state.numbering = numbering
            self._forget_segments()

    @classmethod
    def baseline_key(cls, rule: SpikeRule, settings: ModelSettings) -> list[Any]:
        return [rule.spike, rule.baseline, rule.step]

    @property
    def _meaning(self) -> list[Any]:
        return self.baseline_key(self.rule, self._context.settings)

    @property
    def next_evaluation(self) -> int:
        due = (min(m.check_due, m.audit_due, *m.due.values()) for m in self.state.modes.values())
        return min([self.state.open_step[1] if self.state.open_step else NEVER, *due])

    def _opposite_incidents(self, key: Key, time: int) -> list[tuple[int, int]]:
        return []

    def before(self, incoming: IncomingOutcomes) -> None:
        next(self._take_up_to_each(set(), incoming), None)

    def _take_up_to_each(self, pauses: set[int], incoming: IncomingOutcomes) -> Iterator[int]:
        """Takes all the outcomes. It yields each of those rows before it takes that one."""
        outcomes, times, state = incoming.outcomes, incoming.outcomes.processed_at, self.state
        choose_labels(state, self._context.counts.delays)
        self._reviews.look_at(incoming)
        if state.began is None:
            state.began = int(times[0])
        steps = run_starts(times // self._step).tolist() if self._step else [0]
        retracted = np.flatnonzero((outcomes.sign < 0) & ~outcomes.replaced)
        instants = set(times.searchsorted(times[retracted]).tolist())  # their first rows
        lateness = lateness_of(outcomes) if self._context.timed else None
        with_old = () if lateness is None else {*times.searchsorted(times[lateness > OLD]).tolist()}
        for start, end in pairwise([*sorted({*steps, *instants, *with_old, *pauses}), len(times)]):
            if start in pauses:
                yield start
            if self._step:
                self.advance(Point(int(times[start]), incoming.events_before(start)))
                state.open_step = state.open_step or self._step_around(int(times[start]))
            gone = retracted[slice(*retracted.searchsorted([start, end]))]
            gone = gone[times[gone] == times[start]]
            if start in with_old and state.backfills.note(int(times[start])):
                self._learn_anew()
            counts = outcomes.sign[start:end] > 0
            if lateness is not None:
                counts &= ~state.backfills.hold(times[start:end], lateness[start:end])
            untested = counts & (outcomes.time[start:end] == self._context.untested_at())
            counts &= ~untested
            for class_id in self._class_ids:
                self._take_back(class_id, incoming, gone)
                if untested.any():
                    self._learn(class_id, self._cases(class_id, incoming, start, untested, gone))
                self._take(class_id, self._cases(class_id, incoming, start, counts, gone))
                self._reviews.catch_up(class_id, int(times[end - 1]))
        self._reviews.look_at(None)

    def _emit(self, key: Key, transition: AlertTransition) -> None:
        """Adds what a link needs to find its cases."""
        if transition.state == "firing":
            metric = "false_negative_rate" if self._of_positives else "false_positive_rate"
            by_prediction = key[1] in FURTHER_TESTS or self._is_by_period(key[0])
            more = {"metric": metric, "by_prediction": by_prediction}
            transition = replace(transition, evidence=transition.evidence | more)
        super()._emit(key, transition)

    def _learn_anew(self) -> None:
        """The baselines so far lack the feed's late cases, which may be its misses."""
        for key in () if self.rule.baseline else self.state.series.keys() - self._firing.keys():
            del self.state.series[key]

    def advance(self, point: Point) -> None:
        self._reviews.events = point.event
        if self.state.open_step and point.time >= self.state.open_step[1]:
            (start, end), self.state.open_step = self.state.open_step, None
            for class_id in self.state.modes:
                self._reviews.catch_up(class_id, end - 1)
            self._close_step(start, Point(end, point.event))
        for class_id in self.state.modes:
            self._reviews.catch_up(class_id, point.time)

    def after(self, point: Point, is_end: bool = False) -> None:
        """A replay's last rows are judged too, unless they are only a part of a step or period."""
        if is_end and self._step <= SECOND:
            end = self.state.open_step[1] if self.state.open_step else point.time + 1
            self.advance(point._replace(time=end))
            for class_id in self.state.modes:
                self._reviews.hasten(class_id, end)

    def resume(self, now: int) -> None:
        """Labels of a step or a period that ended unseen come only now, so it joins this one."""
        for mode in self.state.modes.values():
            later = mode.next_review(now, bool(self._step))
            mode.due = {segment: max(due, later) for segment, due in mode.due.items()}
            mode.check_due = max(mode.check_due, now)
        if self.state.open_step and now >= self.state.open_step[1]:
            self.state.open_step = self.state.open_step[0], self._step_around(now)[1]

    def rewind_clock(self, now: int) -> None:
        super().rewind_clock(now)
        state = self.state
        state.began = state.began and min(state.began, now)
        state.backfills.rewind_clock(now)
        for log in state.logs.values():
            log.rewind_clock(now)
        if state.open_step and state.open_step[0] > now:
            state.open_step = self._step_around(now)
        for mode in state.modes.values():
            mode.rewind_clock(now)
        for series in state.periods.values():
            series.rewind_clock(now)
        for budget in state.budgets.values():
            if budget.time and budget.time.last:
                budget.time.last = min(budget.time.last, now)

    def _step_around(self, time: int) -> tuple[int, int]:
        start = time - time % self._step
        return start, start + self._step

    def _cases(
        self, class_id: int, incoming: IncomingOutcomes, start: int, counts: Bools, gone: Ints
    ) -> SpikeCases:
        """Of the rows from `start` on that count. `gone` are retracted.

        A case that is corrected away stays in the sequential test.
        """
        outcomes, of_positives = incoming.outcomes, self._of_positives
        end = start + len(counts)
        label, counts = outcomes.label[start:end], counts.copy()
        if self._context.settings.trusted_labelers:
            counts &= are_new_labels(outcomes, self.state.only_trusted)[start:end]
        if self.state.left_out:
            counts &= ~releases.are_left_out(self.state, outcomes.predicted_at[start:end])
        if len(gone):
            counts &= ~np.isin(outcomes.token[start:end], outcomes.token[gone])
        (rows,) = ((label == class_id if of_positives else label != class_id) & counts).nonzero()
        rows += start
        predicted = outcomes.predicted[rows]
        missed = predicted != class_id if of_positives else predicted == class_id
        budget = self.state.budgets[class_id]
        if len(rows) and self._is_by_period(class_id):
            budget.skip_to(int(outcomes.processed_at[rows[-1]]))
            return SpikeCases(incoming, rows, missed, np.zeros(len(rows)))
        return SpikeCases(incoming, rows, missed, budget.pay(outcomes.processed_at[rows]))

    def _by_segment(self, cases: SpikeCases) -> list[tuple[int, SpikeCases]]:
        if not (self.rule.per and len(cases.rows)):
            return [(0, cases)] * bool(len(cases.rows))
        segments = cases.incoming.by_field[self.rule.per].segment[cases.rows]
        return [(segment, cases.part(rows)) for segment, rows in rows_by_value(segments)]

    def _take(self, class_id: int, cases: SpikeCases) -> None:
        """Takes the cases in pieces, between which their class's mode may change."""
        incoming, done = cases.incoming, 0
        times = incoming.outcomes.processed_at[cases.rows]
        if not (self._context.timed and len(times)):
            for row, key, evidence in self._test_in_order(class_id, cases):
                self._announce(key, incoming.point(row), evidence)
            return
        mode = self.state.modes.setdefault(class_id, Mode(int(times[0])))
        while done < len(times):
            self._reviews.catch_up(class_id, int(times[done]))
            is_checked = self._reviews.is_checked(mode)
            look = done + mode.cases_until_look(times[done:])
            end = min(int(times.searchsorted(min(mode.check_due, mode.audit_due))), look)
            if is_checked and mode.check_due == NEVER:
                end = min(end, done + max(mode.check_at - mode.cases, 1))
            piece, counted = cases.part(slice(done, end)), done
            if mode.by_period:
                for segment, of_segment in self._by_segment(piece):
                    self._reviews.take((class_id, segment), of_segment)
            for row, key, evidence in (
                [] if mode.by_period else self._test_in_order(class_id, piece)
            ):
                point, after = incoming.point(row), int(cases.rows.searchsorted(row, "right"))
                in_a_batch = _is_in_a_batch(mode, cases.part(slice(done, after)), evidence)
                mode.count(cases.missed[counted:after])
                counted = after
                if self._reviews.takes_over(key, point, evidence, in_a_batch):
                    end = after
                    break
                self._announce(key, point, evidence)
            if not mode.by_period:
                mode.last_times = mode.last_times_after(piece.predicted_at)
            mode.count(cases.missed[counted:end])
            if is_checked and mode.cases >= mode.check_at:
                mode.check_after(int(times[end - 1]))
            if end == look:
                mode.look_for_catches(int(times[end - 1]))
                self._reviews.audited.schedule(mode, int(times[end - 1]))
            done = end

    def _learn(self, class_id: int, cases: SpikeCases) -> None:
        for segment, its in [] if self._is_by_period(class_id) else self._by_segment(cases):
            self._series((class_id, segment)).learn(its)

    def _series(self, key: Key) -> Series:
        if key not in self.state.series:
            self.state.series[key] = Series(SpikeTest(Baseline(self.rule.baseline)))
        return self.state.series[key]

    def _take_back(self, class_id: int, incoming: IncomingOutcomes, rows: Ints) -> None:
        """Retractions of one instant, ahead of its cases. The triangle counts them itself."""
        if not len(rows):
            return
        outcomes, of_positives = incoming.outcomes, self._of_positives
        point = Point(int(outcomes.processed_at[rows[0]]), int(incoming.events[rows[-1]]))
        rows = rows[(outcomes.label[rows] == class_id) == of_positives]
        rows = rows[~releases.are_left_out(self.state, outcomes.predicted_at[rows])]
        rows = rows[
            ~np.isin(outcomes.token[rows], outcomes.token[outcomes.sign > 0])
            | (outcomes.first_counted_at[rows] < point.time)
        ]
        if (mode := self.state.modes.get(class_id)) and mode.by_period:
            self._reviews.catch_up(class_id, point.time)
            for segment in _segments_of(class_id, self._firing):
                self._reviews.schedule(
                    mode, segment, mode.next_review(point.time, bool(self._step))
                )
        missed = (outcomes.predicted[rows] != class_id) == of_positives
        for segment, its_rows in rows_by_value(incoming.by_field[self.rule.per].segment[rows]):
            if series := self.state.series.get(key := (class_id, segment)):
                counted_at = outcomes.first_counted_at[rows[its_rows]].tolist()
                for is_missed, at in zip(missed[its_rows].tolist(), counted_at, strict=True):
                    series.take_back(is_missed, at, point.time)
                if key in self._firing and not series.test.firing:
                    self._resolve(key, point, words.RETRACTED, self._firing[key].evidence)

    def _test_in_order(self, class_id: int, cases: SpikeCases) -> list[tuple[int, Key, Evidence]]:
        """Gives the rows that start, update or end an incident, with the evidence."""
        changes = []
        for segment, of_segment in self._by_segment(cases):
            series = self._series(key := (class_id, segment))
            if self._step:
                series.add_to_step(of_segment, self._fields)
            else:
                rows = series.test_each(of_segment, self._fields)
                changes += [
                    (row, key, self._evidence(series, is_update)) for row, is_update in rows
                ]
        return sorted(changes, key=lambda change: change[0])

    def _close_step(self, start: int, end: Point) -> None:
        assert self.state.began is not None
        for key, series in sorted(self.state.series.items()):
            if start < self.state.began:  # part of a step may hold one kind of batch only
                series.step = None
            elif series.step and key in self.state.series:
                series.close_step(start)
                if (changed := series.test.firing != (key in self._firing)) or key in self._firing:
                    evidence = self._evidence(series, is_update=not changed)
                    if not self._reviews.takes_over(key, end._replace(time=end.time - 1), evidence):
                        self._announce(key, end, evidence)

    def _evidence(self, series: Series, is_update: bool) -> Evidence:
        test, rate, present = series.test, series.test.baseline.expected, series.present.counts
        assert rate is not None
        evidence = words.figures(test.incident, rate, self._context.timed)
        if is_update:
            whole = {"incident": {key: evidence[key] for key in ("misses", "cases")}}
            evidence = words.figures(present, rate, False) | whole | {"began": evidence["began"]}
        if test.firing:
            by_segment = present.by_segment
            evidence["segments"] = words.worst_segments(
                by_segment, self._context, self._fields, rate
            )
            evidence["ids"] = series.missed_ids()
        return evidence

    def _announce(self, key: Key, point: Point, evidence: Evidence, is_worse: bool = False) -> None:
        """The alert changes its state or, with `incident` in the evidence, is updated."""
        mode = self.state.modes.get(key[0])
        by_period = key[1] == ONLY_AUDITED or self._is_by_period(key[0])
        if "incident" in evidence:
            if key in self._firing:
                before = self._firing[key].evidence
                if not by_period:
                    is_worse, evidence = words.compared(evidence, before)
                    evidence |= {"usual": before["usual"]} if "usual" in before else {}
                summary = self._firing_summary(key, point, evidence)
                self._refresh(key, point, summary, evidence, is_worse)
        elif key in self._firing:
            if mode and not by_period:
                self._end_incident_in_order(key, point.time + 1, mode.period, evidence)
            wording = Wording(self.rule.spike, bool(mode and mode.has_stand_in))
            summary = words.resolved_summary(wording, evidence, by_period)
            self._resolve(key, point, summary, evidence)
        else:
            self._fire(key, point, self._firing_summary(key, point, evidence), evidence)

    def _end_incident_in_order(self, key: Key, now: int, period: int, evidence: Evidence) -> None:
        began, series = (
            words.time_of(self._firing[key].evidence["began"]),
            self.state.series_by_period(key),
        )
        rates = evidence["rate"], evidence["baseline"]
        whole = np.array([[max(now - began, 1), evidence["cases"], *rates]], float).T
        was_clear = not series.usual.by_period or is_clear(series.usual, *whole)
        series.end_incident(self._reviews.review_of(key, now, period), began, was_clear, *rates)

    def _firing_summary(self, key: Key, point: Point, evidence: Evidence) -> str:
        if not (mode := self.state.modes.get(key[0])):
            return words.firing_summary(Wording(self.rule.spike), evidence, is_late=False)
        if key not in self._firing:  # it costs too much for every update
            labels = self._reviews.labels_of(key[0], None)
            mode.better_labeled = better_labeled(labels, point.time, self._began(mode))
        wording = Wording(self.rule.spike, mode.has_stand_in, mode.better_labeled)
        is_late = mode.is_late and self._context.counts.delays.since <= point.time
        return words.firing_summary(wording, evidence, is_late)

    def _began(self, mode: Mode) -> int:
        """The first prediction may be long before the first case."""
        return min(mode.since, self._context.counts.delays.since)

    def _accept(self, key: Key, point: Point) -> str:
        if mode := self.state.modes.get(key[0]):
            mode.uses_given = False
            began = self.began(self._firing[key]) or point.time
            for accepted in {key} | ({(key[0], ONLY_AUDITED)} & self.state.periods.keys()):
                self.state.series_by_period(accepted).accept(began, point.time)
        if not (series := self.state.series.get(key)):
            return "the predictions since it began are the baseline"
        series.accept(point.time)
        return f"the baseline is now {words.percent(series.test.baseline.expected or 0)}"

    def renumber(self, field: str, ids: Ints, point: Point, why: str) -> None:
        super().renumber(field, ids, point, why)
        if field != self.rule.per:
            self._forget_segments()
        for mode in self.state.modes.values() if field == self.rule.per else ():
            mode.due = {int(ids[old]): due for old, due in mode.due.items() if ids[old] >= 0}
            mode.shares = {int(ids[old]): s for old, s in mode.shares.items() if ids[old] >= 0}

    def _forget_segments(self) -> None:
        """Only where the misses were, which the evidence names."""
        for series in self.state.series.values():
            series.forget_segments()

    def _is_by_period(self, class_id: int) -> bool:
        return class_id in self.state.modes and self.state.modes[class_id].by_period

    def _baseline(self, key: Key) -> Baseline:
        series = self.state.series.get(key)
        return series.test.baseline if series else Baseline(self.rule.baseline)

    def _unwatched(self) -> dict[int, str]:
        counts, modes = self._context.counts, self.state.modes
        is_assumed = counts.settings.assumes_negative(0) and not self._of_positives
        needs_none = {
            class_id
            for class_id in self._class_ids
            if (mode := modes.get(class_id))
            and (mode.has_stand_in or (is_assumed and mode.is_late))
        }
        lacking = {} if self.rule.baseline else unseen_catches(counts, self._of_positives)
        lacking = {c: reason for c, reason in lacking.items() if c not in needs_none}
        return lacking | unseen_errors(counts, self._of_positives)

    def _quiet_state(self, key: Key) -> AlertState:
        if self._is_by_period(key[0]):
            if not (series := self.state.periods.get(key)):
                return "no_data" if self.rule.baseline else "learning"
            return "ok" if series.uses_given or is_enough(series.seen) else "learning"
        if self._baseline(key).learning:
            return "learning"
        return "ok" if key in self.state.series else "no_data"

    def _details(self, key: Key) -> Callable[[], Evidence]:
        by_period, in_order = self.state.periods.get(key), self.state.series.get(key)
        if not (mode := self.state.modes.get(key[0])):
            return dict
        if in_order:
            rate, cases = in_order.test.baseline.expected, in_order.cases
        elif by_period:
            rate, cases = self._reviews.given(mode) or by_period.baseline, by_period.seen.cases
            if mode.has_stand_in and rate:  # what stands in does not come as cases
                cases = round(by_period.seen.misses / rate)
        if not ((in_order or by_period) and rate):
            return dict
        usual = Usual(dict(by_period.usual.by_period) if by_period else {})
        elapsed = self._context.counts.delays.last_row - mode.since
        return partial(smallest_rise, usual, rate, cases * DAY / max(elapsed, SECOND))

    def sensitivities(self, now: int) -> Iterator[Sensitivity]:
        """For each class that has a baseline to double; with `per`, for its busiest segment."""
        state = self.state
        span = now - state.began if self._context.timed and state.began is not None else 0
        for class_id, budget in state.budgets.items():
            tests = state.periods if self._is_by_period(class_id) else state.series
            seen = {
                (class_id, s): tests[class_id, s].seen.cases for s in _segments_of(class_id, tests)
            }
            key = max(sorted(seen), key=seen.__getitem__, default=(class_id, 0))
            caveat = self._caveat(class_id, now)
            if seen and self._is_by_period(class_id):
                period, series = state.modes[class_id].period, state.periods[key]
                review = self._reviews.review_of(key, now + 1, period)
                if found := time_to_see_doubling(series, review):
                    baseline = review.given or series.baseline
                    subject = self._subject(key)
                    yield Sensitivity(subject, baseline, round(found[0]), found[1], caveat)
                continue
            rate, tested = self._baseline(key).expected, self._baseline(key).null_rate
            if not (rate and tested and self._breakdown.segments):
                continue
            gap = span / seen[key] if seen else 0  # between the cases of this segment
            credit = budget.coming_credit(now, span / max(sum(seen.values()), 1))
            cases = mean_delay(tested, rate, min(2 * rate, 1), credit, gap and self._step / gap)
            if cases is not None:
                duration = cases * gap or None
                yield Sensitivity(self._subject(key), rate, round(cases), duration, caveat)

    def _caveat(self, class_id: int, now: int) -> str:
        if not (mode := self.state.modes.get(class_id)):
            return ""
        side = better_labeled(self._reviews.labels_of(class_id, None), now, self._began(mode))
        return Wording(self.rule.spike, mode.has_stand_in, side).caveat


def _segments_of(class_id: int, keys: Iterable[Key]) -> list[int]:
    return [segment for of, segment in keys if of == class_id and segment not in FURTHER_TESTS]


def _is_in_a_batch(mode: Mode, cases: SpikeCases, evidence: Evidence) -> bool:
    """Whether the alarm at the last case rests on one timestamp, like that of a scoring job."""
    before, time = mode.last_times_after(cases.predicted_at)
    is_apart = before <= time - HOUR and words.time_of(evidence["began"]) > before
    return is_apart and cases.incoming.has_timestamp(int(cases.rows[-1]))
