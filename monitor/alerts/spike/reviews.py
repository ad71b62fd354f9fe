"""When a spike rule's classes go over to the test by period, and when each is reviewed."""

from collections.abc import Callable, Hashable
from functools import cache, partial

import numpy as np

from monitor.alerts.evaluator import (
    IncomingOutcomes,
    Key,
    Point,
    RuleContext,
)
from monitor.alerts.shadows import WithoutShadows, shadows_of
from monitor.alerts.spike import evidence as words
from monitor.alerts.spike.audited_errors import SHARE_OF_THE_BUDGET, AuditedErrors
from monitor.alerts.spike.comparing import Review, Verdict, odds_ratio, with_odds
from monitor.alerts.spike.cycles import usual_odds
from monitor.alerts.spike.evidence import Evidence
from monitor.alerts.spike.incident import OpenIncident
from monitor.alerts.spike.label_shares import better_labeled
from monitor.alerts.spike.labels import ClassLabels
from monitor.alerts.spike.mode import Mode
from monitor.alerts.spike.period_counts import PeriodCounts
from monitor.alerts.spike.series import LONGEST_ID, SHOWN_IDS, SpikeCases
from monitor.alerts.spike.stand_in import needs_stand_in
from monitor.alerts.spike.state import ONLY_AUDITED, SpikeState
from monitor.alerts.spike.usual import Usual, period_for
from monitor.alerts.spike.wider_reviews import Widening, widening
from monitor.config.models import VERSION
from monitor.config.rules import SpikeRule
from monitor.counts.calendar import Period
from monitor.counts.first_day import FirstDay
from monitor.counts.triangle import LAGS
from monitor.stats.improvement import CaseCounts
from monitor.times import DAY, HOUR, NEVER, NO_TIME, SECOND

_MOST_RELEASES = 100
_FLATTERED = 1.1  # in the odds


class Reviews:
    """It is the part of a spike rule that reads the delay triangle."""

    def __init__(
        self,
        rule: SpikeRule,
        context: RuleContext,
        state: SpikeState,
        announce: Callable[[Key, Point, Evidence, bool], None],
        supersede: Callable[[Key, Point, str, Evidence], None],
        opposite: Callable[[Key, int], list[tuple[int, int]]],
    ) -> None:
        """`supersede` resolves an alert of the test in order that a review does not bear out."""
        self.rule, self._context, self.state = rule, context, state
        self._announce, self._supersede, self._opposite = announce, supersede, opposite
        self._step, self._of_positives = rule.step or 0, rule.spike == "false_negatives"
        self._fields = [] if rule.per else context.settings.segments
        self.incoming: IncomingOutcomes | None = None  # while the rule looks at them
        self.events = 0  # the model's count of outcomes otherwise
        self._last_read: dict[Hashable, PeriodCounts] = {}
        self.audited = AuditedErrors(rule, context, state)

    def look_at(self, incoming: IncomingOutcomes | None) -> None:
        """The triangle does not change until the next call."""
        self.incoming, self._last_read, self.audited.last_read = incoming, {}, None

    def takes_over(
        self, key: Key, point: Point, evidence: Evidence, in_a_batch: bool = False
    ) -> bool:
        """Leaves an alarm to the test by period if late labels, clusters or order may explain it.

        Otherwise it adds what is usual to the evidence.
        """
        if key in self.state.firing or not (mode := self.state.modes.get(key[0])):
            return False
        time, counts = point.time, self._context.counts
        began = min(words.time_of(evidence["began"]), time - SECOND)
        span = max(time - mode.shortest_delay - began, SECOND)
        since, known = counts.delays.since, self.state.periods.get(key)
        if known and 0 <= known.ended_at - time <= 1:
            known.is_unordered = True
        if time >= since and mode.distrusts_order(
            time + 1, span, self.labels_of(key[0], None), since
        ):
            mode.is_late = True
        elif self._shadows or self._widening(key, began, time + 1):
            pass
        elif self.given(mode):
            return False
        elif in_a_batch or (known and known.is_unordered and time - mode.since >= HOUR):
            pass  # the rows of a batch may be sorted; an earlier batch is the reference
        elif self._first_day(mode).may_explain(began, time):
            pass  # it is not known yet how far the cycle reaches
        elif not known or time >= known.usual.cycle_known_at:
            series, mode.shares = self.state.series_by_period(key), self._shares(key[0], time)
            period = max(period_for(span, 8), mode.shortest_period)
            series.learn_usual(self.review_of(key, time, period), None, began)
            spans, cases, rate = np.array([float(span)]), evidence["cases"], evidence["baseline"]
            limit = series.usual.limits(spans, np.array([cases]), np.array([rate]))[0]
            hours = np.array([(time - 1) // HOUR - began // HOUR + 1])
            by_hour = series.table(review := self.review_of(key, time, HOUR))
            is_known = usual_odds(by_hour, HOUR, hours, np.array([cases]))[0] > 1
            if review.opposite:  # its incident may have flattered the baseline
                catches, misses = series.reference(review, by_hour, hours.clip(max=LAGS) - 1)[
                    :2, 0, -1
                ]
                is_known |= misses > with_odds(rate, _FLATTERED) * (catches + misses)
            if not is_known and (evidence["rate"] > limit or not series.usual.over(spans)[1][0]):
                evidence["usual"] = _usual(series.usual, span, cases, rate)
                return False
        mode.by_period = True
        self._check(key[0], time, was_by_period=False)
        return True

    def _widening(self, key: Key, began: int, now: int) -> Widening | None:
        """Of the reviews, since the predictions that serve as a reference began."""
        if any(shadow.until > began for shadow in self._shadows):
            return None  # the counts by band hold its cases too
        left_out = series.left_out if (series := self.state.periods.get(key)) else []
        since = max((until for start, until in left_out if start == NO_TIME), default=NO_TIME)
        bands, labels = self._context.counts.delays.by_band, self.labels_of(key[0], self.rule.per)
        return widening(bands, labels, key[1], since, began, now)

    def _judge(self, key: Key, time: int) -> Verdict | None:
        """Predictions from before the reviews were widened are no reference for later ones."""
        mode, series = self.state.modes[key[0]], self.state.series_by_period(key)
        while True:
            was_open = series.incident is not None
            verdict = series.review(self.review_of(key, time, mode.period))
            opened = None if was_open else series.incident
            if not (opened and (wider := self._widening(key, opened.began, time))):
                return verdict
            series.incident = None
            if not wider.is_sure:
                return None
            series.left_out.insert(0, (NO_TIME, wider.time))
            mode.uses_given = False

    @property
    def _shadows(self) -> list[Period]:
        """When two versions scored the same cases."""
        return [] if self.rule.per else [r.overlap for r in self._context.releases if r.overlap]

    def starts_to_ignore_shadows(self, class_id: int, time: int) -> bool:
        """Before a version is called worse. Where labels favour neither, a shadow may be so too."""
        mode = self.state.modes[class_id]
        if mode.ignores_shadows or not self._shadows:
            return False
        labels = self.labels_of(class_id, None)
        mode.ignores_shadows = mode.is_late or bool(better_labeled(labels, time, mode.since))
        return mode.ignores_shadows

    def labels_of(self, class_id: int, field: str | None) -> ClassLabels:
        counts, mode = self._context.counts, self.state.modes[class_id]
        triangle = self._context.triangle(field, self.state.only_trusted)
        if has_shadows := bool(self._shadows) and (not field or mode.ignores_shadows):
            shadows = cache(partial(shadows_of, self._context.releases, counts))
            by_version = self._context.triangle(VERSION, self.state.only_trusted)
            triangle = WithoutShadows(
                triangle.parts, triangle.new, by_version=by_version, shadows=shadows, field=field
            )
        return ClassLabels(
            triangle,
            *(len(counts.settings.class_names), class_id),
            *(self._of_positives, counts.settings.assumes_negative(0)),
            *(counts.has_unlabeled, mode.is_late),
            last_read=self._last_read if self.incoming and not has_shadows else {},
            has_stand_in=mode.has_stand_in,
        )

    def _shares(self, class_id: int, time: int) -> dict[int, float]:
        return self.labels_of(class_id, self.rule.per).shares(time) if self.rule.per else {}

    def given(self, mode: Mode) -> float | None:
        return self.rule.baseline if mode.uses_given and not mode.has_stand_in else None

    def _first_day(self, mode: Mode) -> FirstDay:
        """It tells nothing beside a given baseline, or the history of a predecessor."""
        has_baseline = self.given(mode) or (not self.rule.per and self._context.predecessors())
        return FirstDay() if has_baseline else self._context.first_day

    def review_of(self, key: Key, time: int, period: int) -> Review:
        mode, labels = self.state.modes[key[0]], self.labels_of(key[0], self.rule.per)
        share = SHARE_OF_THE_BUDGET if key[1] == ONLY_AUDITED else 1.0
        if self.rule.per:
            share = mode.shares.get(key[1], 1 / max(mode.cases, 1))
        credit_of = partial(self.state.budgets[key[0]].of_period, share, time - mode.since)
        share /= len(self.state.budgets)
        releases = [] if self.rule.baseline else self._context.releases[-_MOST_RELEASES:]
        credits = [(r.since, r.credit * share) for r in releases if r.is_change]
        began = self._context.counts.outcomes[None].state.since
        untested = began if self.state.backfills.has_come else NO_TIME
        return Review(
            time,
            period,
            labels,
            max(key[1], 0),
            self.given(mode),
            credit_of,
            credits,
            untested,
            mode.shortest_delay,
            self._first_day(mode),
            self._opposite(key, time),
        )

    def schedule(self, mode: Mode, segment: int, time: int) -> None:
        mode.due[segment] = min(mode.due.get(segment, NEVER), time)

    def take(self, key: Key, cases: SpikeCases) -> None:
        mode, series, outcomes = (
            self.state.modes[key[0]],
            self.state.series_by_period(key),
            cases.incoming.outcomes,
        )
        times, done = outcomes.processed_at[cases.rows], 0
        while done < len(times):
            now = int(times[done])
            while mode.due.get(key[1], NEVER) <= now:
                self._review(key)
            self.schedule(mode, key[1], mode.latest_review(now, series.incident is not None))
            is_waiting = mode.due[key[1]] <= mode.next_review(now, bool(self._step))
            end = int(times.searchsorted(mode.due[key[1]]))
            if (last := series.take(cases.missed[done:end], is_waiting)) is not None:
                end = done + last + 1
                self.schedule(mode, key[1], mode.next_review(int(times[end - 1]), bool(self._step)))
            if outcomes.ids.null_count() < len(outcomes):
                missed = cases.rows[done:end][cases.missed[done:end]]
                made = np.minimum(outcomes.predicted_at[missed], outcomes.processed_at[missed])
                latest = np.argsort(made, kind="stable")[-SHOWN_IDS:]
                found = ((int(made[at]), outcomes.ids[int(missed[at])]) for at in latest)
                series.note_ids([(time, id_[:LONGEST_ID]) for time, id_ in found if id_])
            done = end

    def catch_up(self, class_id: int, until: int) -> None:
        """Makes the reviews and the check that are due up to this time."""
        while mode := self.state.modes.get(class_id):
            limit = min(until, mode.check_due, mode.audit_due)
            while segments := sorted(s for s, due in mode.due.items() if due <= limit):
                for segment in segments:
                    self._review((class_id, segment))
            if mode.audit_due == limit:
                self._review_audit((class_id, ONLY_AUDITED))
                continue
            if mode.check_due > until:
                return
            time, mode.check_due = mode.check_due, NEVER
            has_changed = mode.doubts_catches and self._choose_stand_in(class_id, time)
            if has_changed or (self.is_checked(mode) and mode.cases >= mode.check_at):
                self._check(class_id, time, mode.by_period)

    def is_checked(self, mode: Mode) -> bool:
        return mode.by_period or self._context.counts.has_unlabeled

    def _choose_stand_in(self, class_id: int, time: int) -> bool:
        """True if the test changes. An incident ends by the rate with which it began."""
        mode, labels = self.state.modes[class_id], self.labels_of(class_id, None)
        mode.doubts_catches = False
        is_firing = any(key[0] == class_id for key in self.state.firing)
        if is_firing or not (counts := labels.lately(time)):
            return False
        found = needs_stand_in(counts, self._of_positives, mode.has_stand_in)
        if found and labels.passed_are_negative and not self._of_positives:
            found = False  # they are catches at once, but only to the test of late labels
            if mode.is_late and not mode.has_stand_in:
                return False
        elif found == mode.has_stand_in:
            return False
        # Only misses come as cases, so they alone must call for reviews, as with late labels.
        mode.has_stand_in, mode.by_period, mode.is_late = found, True, True
        for key, series in self.state.periods.items():
            if key[0] == class_id:
                series.usual, series.slack = Usual(first_case=series.usual.first_case), 0
        return True

    def hasten(self, class_id: int, time: int) -> None:
        """Makes at once the reviews that prompt labels have called for."""
        if not (mode := self.state.modes[class_id]).is_late:
            next_review = mode.next_review(time, bool(self._step))
            mode.due = {s: time if due <= next_review else due for s, due in mode.due.items()}
            self.catch_up(class_id, time)

    def _check(self, class_id: int, time: int, was_by_period: bool) -> None:
        state, mode = self.state, self.state.modes[class_id]
        since = min(self._context.counts.delays.since, time)
        mode.shares = self._shares(class_id, time)
        tests = max(len(mode.shares), 1) * len(self.state.budgets)
        as_of = time + (not was_by_period and mode.by_period)
        labels = self.labels_of(class_id, None)
        mode.check(as_of, labels, since, tests, self._step)
        if self.rule.baseline:
            mode.check_audit_rate(as_of, labels)
        review = mode.next_review(time - was_by_period, bool(self._step))
        length = mode.period if mode.is_late else 1  # a longer period must end before it is judged
        mode.due = {
            segment: max(-(-due // length) * length, review) for segment, due in mode.due.items()
        }
        if in_order := [key for key in state.series if key[0] == class_id and mode.by_period]:
            # The tests in order may have run ahead of this time, so their counts are of no use.
            totals = self.labels_of(class_id, self.rule.per).totals(as_of).clip(0)
            for key in in_order:
                catches, misses = (
                    totals[:, key[1] : key[1] + 1].sum(axis=1).round().astype(int).tolist()
                )
                self._hand_over(key, CaseCounts(catches + misses, misses), review)

    def _hand_over(self, key: Key, seen: CaseCounts, review: int) -> None:
        """From the test in order to that by period."""
        mode, series = self.state.modes[key[0]], self.state.series_by_period(key)
        del self.state.series[key]
        series.seen, mode.due[key[1]] = seen, review
        if key in self.state.firing and not mode.is_late:
            evidence = self.state.firing[key].evidence
            told = odds_ratio(evidence["rate"], evidence["baseline"])
            began = words.time_of(evidence["began"]) // mode.period * mode.period
            series.incident = OpenIncident(began, mode.period, told)

    def _review(self, key: Key) -> None:
        mode, series = self.state.modes[key[0]], self.state.series_by_period(key)
        time = mode.due.pop(key[1])
        if verdict := self._judge(key, time):
            evidence = self._evidence_by_period(key, verdict, time)
            self._announce(key, self._point(time), evidence, verdict.is_worse)
        elif key in self.state.firing and not series.incident:
            evidence = self.state.firing[key].evidence
            kept = {k: v for k, v in evidence.items() if k not in ("segments", "ids", "incident")}
            self._supersede(key, self._point(time), words.SUPERSEDED, kept)
        if time % max(mode.period, DAY):  # the day's cases are still to be judged as a whole
            self.schedule(mode, key[1], mode.latest_review(time, is_firing=False))

    def _point(self, time: int) -> Point:
        if not (incoming := self.incoming):
            return Point(time, self.events)
        row = int(incoming.outcomes.processed_at.searchsorted(time))
        return Point(time, incoming.events_before(row))

    def _review_audit(self, key: Key) -> None:
        mode = self.state.modes[key[0]]
        time, mode.audit_due = mode.audit_due, NEVER
        if found := self.audited.review(self.review_of(key, time, DAY)):
            evidence, is_worse = found
            evidence |= self._where(key, time, evidence["baseline"])
            self._announce(key, self._point(time), evidence, is_worse)

    def _evidence_by_period(self, key: Key, verdict: Verdict, time: int) -> Evidence:
        series, (counts, rate, span, whole, _) = self.state.periods[key], verdict
        evidence = words.figures(counts, rate, timed=True)
        if not series.incident:
            return evidence
        if whole := whole or (counts if key in self.state.firing else None):
            evidence["incident"] = {"misses": whole.misses, "cases": whole.cases}
        if not series.uses_given:
            evidence["usual"] = _usual(series.usual, span, counts.cases, rate)
        return evidence | self._where(key, time, rate)

    def _where(self, key: Key, time: int, rate: float) -> Evidence:
        """Gives the worst segments and the latest ids of an incident that is open."""
        if not (series := self.state.periods[key]).incident:
            return {}
        made, fields = Period(series.incident.began, time), self._fields
        if self.state.modes[key[0]].has_stand_in:
            fields = []  # only labels are counted by segment
        kind = key[0], self._of_positives
        by_segment = words.counts_by_segment(self._context, fields, kind, made, self.incoming)
        return {
            "segments": words.worst_segments(by_segment, self._context, fields, rate),
            "ids": [id_ for made_at, id_ in series.ids if made_at >= made.since],
        }


def _usual(usual: Usual, span: int, cases: int, baseline: float) -> Evidence:
    return {"range": usual.range(span, cases, baseline), "seconds": span // SECOND}
