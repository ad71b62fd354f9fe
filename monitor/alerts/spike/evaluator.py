"""A test for each class and segment: in the order of arrival (`stats.spike`), or at like ages."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from monitor.alerts.alert import AlertState, Subject
from monitor.alerts.evaluator import (
    IncomingOutcomes,
    Key,
    Point,
    RuleContext,
    RuleEvaluator,
    RuleState,
)
from monitor.alerts.spike.age_series import AgeSeries
from monitor.alerts.spike.budget import Budget
from monitor.alerts.spike.cells import LateRows, prediction_cells
from monitor.alerts.spike.evidence import (
    RETRACTED,
    SUPERSEDED,
    compared,
    figures,
    firing_summary,
    percent,
    resolved_summary,
    worst_segments,
)
from monitor.alerts.spike.late import LateLabels
from monitor.alerts.spike.present import SegmentCounts
from monitor.alerts.spike.series import Cases, Series
from monitor.config.rules import SpikeRule
from monitor.events.outcomes import Outcomes
from monitor.stats.age_counts import AgeCounts
from monitor.stats.arrays import Ints, rows_by_value, run_starts
from monitor.stats.baseline import Baseline
from monitor.stats.delay import mean_delay
from monitor.stats.spike import SpikeTest
from monitor.times import NEVER, SECOND


class Sensitivity(NamedTuple):
    """What a rule needs to see the miss rate double."""

    subject: Subject
    baseline: float
    cases: int
    duration: float | None  # at the traffic seen so far


class SpikeState(RuleState, tag="spike"):
    """The tests of each class and segment, and what is left of the budget."""

    by_key = ("series",)

    series: dict[Key, Series] = {}
    budgets: dict[int, Budget] = {}  # by class
    late: dict[int, LateLabels] = {}  # by class; empty while every event carries its label
    began: int | None = None  # the time of the first outcome
    open_step: tuple[int, int] | None = None  # its start and end
    numbering: list[int | str] = []  # the settings under which counts by segment stay valid


class SpikeEvaluator(RuleEvaluator[SpikeRule, SpikeState]):
    """It passes each class's cases to the test that suits the way in which their labels come."""

    rule_type, state_type = SpikeRule, SpikeState

    def __init__(self, rule: SpikeRule, context: RuleContext, stored: RuleState | None) -> None:
        self._kind, self._step = rule.spike, rule.step or 0
        super().__init__(rule, context, stored)
        self._fields = [name for name in context.settings.segments if name != rule.per]
        state, classes = self.state, self._class_ids
        state.budgets = {
            c: Budget.of(rule.false_alarm_every, len(classes), state.budgets.get(c))
            for c in classes
        }
        if state.late.keys() >= {*classes}:
            state.late = {
                c: replace(
                    state.late[c],
                    classes=len(classes),
                    given=rule.baseline,
                    misses_are_passed=rule.spike == "false_negatives",
                )
                for c in classes
            }
        else:  # a class is new, and all start together
            state.late = {}
            state.firing = {
                key: cause for key, cause in state.firing.items() if key in state.series
            }
        numbering: list[int | str] = [context.settings.max_segments, *self._fields]
        if state.numbering != numbering:
            state.numbering = numbering
            self._forget_segments()

    @property
    def next_evaluation(self) -> int:
        return min((late.due for late in self.state.late.values()), default=NEVER)

    def note_unlabeled(self, rows: Outcomes) -> None:
        if self._context.timed and len(new := np.flatnonzero(rows.are_new)):
            self._expect_late_labels(int(rows.processed_at[new[0]]))
            for class_id, late in self.state.late.items():
                if late.counts_predictions:
                    times, is_class = rows.time[new], rows.predicted[new] == class_id
                    cells = prediction_cells(late, rows.processed_at[new], times, is_class)
                    late.add(late.predictions, cells)

    def before(self, incoming: IncomingOutcomes) -> None:
        outcomes, times = incoming.outcomes, incoming.outcomes.processed_at
        if self.state.began is None:
            self.state.began = int(times[0])
        if self._context.timed and outcomes.prediction_counted_at.min() < NEVER:
            self._expect_late_labels(int(times[(outcomes.prediction_counted_at < NEVER).argmax()]))
        late_rows = None
        if self.state.late:
            since = self.state.late[self._class_ids[0]].since
            late_rows = LateRows(incoming, since, self.rule.per, self._fields)
        steps = run_starts(times // self._step).tolist() if self._step else [0]
        retracted = np.flatnonzero((outcomes.sign < 0) & ~outcomes.replaced)
        instants = set(times.searchsorted(times[retracted]).tolist())  # their first rows
        for start, end in pairwise([*sorted({*steps, *instants}), len(times)]):
            if self._step:
                self.advance(Point(int(times[start]), incoming.events_before(start)))
                self.state.open_step = self.state.open_step or self._step_around(int(times[start]))
            gone = retracted[slice(*retracted.searchsorted([start, end]))]
            gone = gone[times[gone] == times[start]]
            for class_id in self._class_ids:
                self._take_back(class_id, incoming, gone)
                cases = self._cases(class_id, incoming, start, end, gone)
                if late_rows:
                    late_rows.count(self.state.late[class_id], class_id, cases, slice(start, end))
                    self._take_late(class_id, cases, late_rows, int(times[end - 1]))
                else:
                    for row, key, evidence in self._test_in_order(class_id, cases):
                        self._announce(key, incoming.point(row), evidence)

    def advance(self, point: Point) -> None:
        if self.state.open_step and point.time >= self.state.open_step[1]:
            (start, end), self.state.open_step = self.state.open_step, None
            self._review_all(Point(end - 1, point.event))
            self._close_step(start, Point(end, point.event))
        self._review_all(point)

    def resume(self, now: int) -> None:
        """Labels of a step that ended unseen arrive only now, so it joins the present one."""
        for late in self.state.late.values():
            late.resume(now)
        if self.state.open_step and now >= self.state.open_step[1]:
            self.state.open_step = self.state.open_step[0], self._step_around(now)[1]

    def rewind_clock(self, now: int) -> None:
        super().rewind_clock(now)
        self.state.began = self.state.began and min(self.state.began, now)
        if self.state.open_step and self.state.open_step[0] > now:
            self.state.open_step = self._step_around(now)
        for late in self.state.late.values():
            late.rewind_clock(now)
        for budget in self.state.budgets.values():
            if budget.time and budget.time.last:
                budget.time.last = min(budget.time.last, now)

    def sensitivities(self, now: int) -> Iterator[Sensitivity]:
        """For each class that has a baseline to double; with `per`, for its busiest segment.

        The figure is that of the sequential test, so a class judged at like ages has none.
        """
        span = now - self.state.began if self._context.timed and self.state.began is not None else 0
        for class_id, budget in self.state.budgets.items():
            if self._by_age(class_id):
                continue
            seen = {
                key: series.cases for key, series in self.state.series.items() if key[0] == class_id
            }
            key = max(sorted(seen), key=seen.__getitem__, default=(class_id, 0))
            baseline = self._baseline(key)
            rate, tested = baseline.expected, baseline.null_rate
            if not (rate and tested and self._breakdown.segments):
                continue
            gap = span / seen[key] if seen else 0  # between the cases of this segment
            credit = budget.coming_credit(now, span / max(sum(seen.values()), 1))
            cases = mean_delay(tested, rate, min(2 * rate, 1), credit, gap and self._step / gap)
            if cases is not None:
                yield Sensitivity(self._subject(key), rate, round(cases), cases * gap or None)

    def _step_around(self, time: int) -> tuple[int, int]:
        start = time - time % self._step
        return start, start + self._step

    def _expect_late_labels(self, time: int) -> None:
        for class_id in self._class_ids:
            if class_id not in self.state.late:
                given, period = self.rule.baseline, self._step or SECOND
                of_positives, classes = self._kind == "false_negatives", len(self._class_ids)
                self.state.late[class_id] = LateLabels(given, of_positives, classes, time, period)
            self.state.late[class_id].since = min(self.state.late[class_id].since, time)

    def _by_age(self, class_id: int) -> bool:
        return class_id in self.state.late and self.state.late[class_id].by_age

    def _cases(
        self, class_id: int, incoming: IncomingOutcomes, start: int, end: int, gone: Ints
    ) -> Cases:
        """A case that is corrected away stays in the sequential test. `gone` are retracted."""
        outcomes, of_positives = incoming.outcomes, self._kind == "false_negatives"
        label, counts = outcomes.label[start:end], outcomes.sign[start:end] > 0
        if len(gone):
            counts &= ~np.isin(outcomes.token[start:end], outcomes.token[gone])
        (rows,) = ((label == class_id if of_positives else label != class_id) & counts).nonzero()
        rows += start
        predicted = outcomes.predicted[rows]
        missed = predicted != class_id if of_positives else predicted == class_id
        credit = self.state.budgets[class_id].pay(outcomes.processed_at[rows])
        return Cases(incoming, rows, missed, credit)

    def _take_back(self, class_id: int, incoming: IncomingOutcomes, rows: Ints) -> None:
        """Retractions of one instant, ahead of its cases. The test at like ages counts its own."""
        if not len(rows):
            return
        outcomes, of_positives = incoming.outcomes, self._kind == "false_negatives"
        point = Point(int(outcomes.processed_at[rows[0]]), int(incoming.events[rows[-1]]))
        rows = rows[(outcomes.label[rows] == class_id) == of_positives]
        rows = rows[
            ~np.isin(outcomes.token[rows], outcomes.token[outcomes.sign > 0])
            | (outcomes.first_counted_at[rows] < point.time)
        ]
        missed = (outcomes.predicted[rows] != class_id) == of_positives
        for segment, own in rows_by_value(incoming.by_field[self.rule.per].segment[rows]):
            if series := self.state.series.get(key := (class_id, segment)):
                counted_at = outcomes.first_counted_at[rows[own]].tolist()
                for is_missed, at in zip(missed[own].tolist(), counted_at, strict=True):
                    series.take_back(is_missed, at, point.time)
                if key in self._firing and not series.test.firing:
                    self._resolve(key, point, RETRACTED, self._firing[key].evidence)

    def _take_late(self, class_id: int, cases: Cases, late_rows: LateRows, until: int) -> None:
        """Cases and reviews in the order of their times."""
        late, incoming = self.state.late[class_id], cases.incoming
        all_times = incoming.outcomes.processed_at
        times, done = all_times[cases.rows], 0
        while done < len(times) or late.due <= until:
            end = int(times.searchsorted(late.due))
            if end == done:
                events = incoming.events_before(int(all_times.searchsorted(late.due)))
                self._review(class_id, events)
                continue
            changes = (
                [] if late.by_age else self._test_in_order(class_id, cases.part(slice(done, end)))
            )
            for row, key, evidence in changes:
                reached = int(cases.rows.searchsorted(row, "right"))
                late_rows.note(late, cases.part(slice(done, reached)))
                done, point = reached, incoming.point(row)
                if self._switches_instead(key, point.time):
                    break
                self._announce(key, point, evidence)
            else:
                late_rows.note(late, cases.part(slice(done, end)))
                done = end

    def _test_in_order(self, class_id: int, cases: Cases) -> list[tuple[int, Key, dict[str, Any]]]:
        """The sequential test. Gives the rows that start or end an incident, with the evidence."""
        by_segment, changes = [(0, cases)] if len(cases.rows) else [], []
        if self.rule.per and by_segment:
            segments = cases.incoming.by_field[self.rule.per].segment[cases.rows]
            by_segment = [(segment, cases.part(own)) for segment, own in rows_by_value(segments)]
        for segment, own in by_segment:
            if (key := (class_id, segment)) not in self.state.series:
                self.state.series[key] = Series(SpikeTest(Baseline(self.rule.baseline)))
            series = self.state.series[key]
            if self._step:
                series.add_to_step(own, self._fields)
            else:
                rows = series.test_each(own, self._fields)
                changes += [
                    (row, key, self._evidence(series, is_update)) for row, is_update in rows
                ]
        return sorted(changes, key=lambda change: change[0])

    def _close_step(self, start: int, end: Point) -> None:
        assert self.state.began is not None
        for key, series in sorted(self.state.series.items()):
            if start < self.state.began:  # part of a step may hold one kind of lump only
                series.step = None
            elif series.step and not self._by_age(key[0]):
                series.close_step(start)
                changed = series.test.firing != (key in self._firing)
                if changed and not self._switches_instead(key, end.time - 1):
                    self._announce(key, end, self._evidence(series, is_update=False))
                elif not changed and key in self._firing:
                    self._announce(key, end, self._evidence(series, is_update=True))

    def _switches_instead(self, key: Key, time: int) -> bool:
        """Leave an alarm to the test at like ages, if the way labels come may explain it."""
        late = self.state.late.get(key[0])
        if key in self._firing or not late or time < late.since or not late.distrusts_alarm(time):
            return False
        late.switch(time)
        self._drop_series(key[0])
        return True

    def _drop_series(self, class_id: int) -> None:
        self.state.series = {
            key: each for key, each in self.state.series.items() if key[0] != class_id
        }

    def _review_all(self, point: Point) -> None:
        for class_id, late in self.state.late.items():
            while late.due <= point.time:
                self._review(class_id, point.event)

    def _review(self, class_id: int, events: int) -> None:
        late = self.state.late[class_id]
        point, was_by_age = Point(late.due, events), late.by_age
        verdicts = late.review()
        if late.by_age and not was_by_age:
            self._drop_series(class_id)
        if verdicts is None:
            return
        for segment, incident, rate, is_update in verdicts:
            evidence, series = figures(incident, rate, timed=True), late.series[segment]
            if series.began is not None:
                if is_update or (class_id, segment) in self._firing:  # the sequential test's stays
                    evidence["incident"] = {key: evidence[key] for key in ("misses", "cases")}
                counts = late.segment_counts(segment, series.began)
                evidence["segments"] = self._worst(counts, rate)
                evidence["ids"] = [id_ for time, id_ in series.ids if id_ and time >= series.began]
            self._announce((class_id, segment), point, evidence)
        for key in sorted(key for key in self._firing if key[0] == class_id):
            if late.series.get(key[1], AgeSeries()).began is None:
                evidence = self._firing[key].evidence
                kept = {
                    name: evidence[name]
                    for name in evidence
                    if name not in ("segments", "ids", "incident")
                }
                self._resolve(key, point, SUPERSEDED, kept)

    def _evidence(self, series: Series, is_update: bool) -> dict[str, Any]:
        test, rate, present = series.test, series.test.baseline.expected, series.present.counts
        assert rate is not None
        evidence = figures(test.incident, rate, self._context.timed)
        if is_update:
            whole = {"incident": {key: evidence[key] for key in ("misses", "cases")}}
            evidence = figures(present, rate, False) | whole | {"began": evidence["began"]}
        if test.firing:
            evidence["segments"] = self._worst(present.by_segment, rate)
            evidence["ids"] = series.missed_ids()
        return evidence

    def _worst(self, counts: SegmentCounts, rate: float) -> list[dict[str, Any]]:
        return worst_segments(counts, self._context, self._fields, rate)

    def _announce(self, key: Key, point: Point, evidence: dict[str, Any]) -> None:
        """The alert changes its state or, with `incident` in the evidence, is updated."""
        by_age = self._by_age(key[0])
        if "incident" in evidence:
            if key in self._firing:
                is_worse, evidence = compared(evidence, self._firing[key].evidence)
                summary = firing_summary(self._kind, evidence, by_age)
                self._refresh(key, point, summary, evidence, is_worse)
        elif key in self._firing:
            self._resolve(key, point, resolved_summary(self._kind, evidence, by_age), evidence)
        else:
            self._fire(key, point, firing_summary(self._kind, evidence, by_age), evidence)

    def _accept(self, key: Key, point: Point) -> str:
        if series := self.state.series.get(key):
            series.accept(point.time)
        if late := self.state.late.get(key[0]):
            late.accept(key[1], point.time)
        if series is None:
            return "the predictions since it began are the baseline"
        return f"the baseline is now {percent(series.test.baseline.expected or 0)}"

    def renumber(self, field: str, ids: Ints, point: Point, why: str) -> None:
        super().renumber(field, ids, point, why)
        if field != self.rule.per:
            self._forget_segments()
            return
        for late in self.state.late.values():
            late.renumber(ids)

    def _forget_segments(self) -> None:
        """Only where the misses were, which the evidence names."""
        for each in self.state.late.values():
            each.by_field = AgeCounts()
        for series in self.state.series.values():
            series.forget_segments()

    def _baseline(self, key: Key) -> Baseline:
        series = self.state.series.get(key)
        return series.test.baseline if series else Baseline(self.rule.baseline)

    def _quiet_state(self, key: Key) -> AlertState:
        if self._by_age(key[0]):
            late = self.state.late[key[0]]
            if key[1] not in late.series and self.rule.baseline:
                return "no_data"
            return "learning" if late.is_learning(key[1]) else "ok"
        if self._baseline(key).learning:
            return "learning"
        return "ok" if key in self.state.series else "no_data"

    @property
    def _meaning(self) -> list[Any]:
        return [self._kind, self.rule.baseline, self.rule.step]
