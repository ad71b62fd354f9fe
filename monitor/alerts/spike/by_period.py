"""The cases of one class in one segment, judged by the periods of their predictions.

A review reads the delay triangle, and compares the latest periods with earlier ones at equal label
age (`stats.label_ages`). With a learned baseline, a rise must also be beyond the model's own
ordinary ups and downs. Reviews cost much, so one is made only when enough misses have come to
change the last one's verdict, and at the end of each day that may have been a bad one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from monitor.alerts.spike.backfills import days_far_from_usual
from monitor.alerts.spike.comparing import (
    Review,
    Verdict,
    compare,
    limits_by_start,
    odds_ratio,
    verdict_of,
    with_odds,
)
from monitor.alerts.spike.cycles import usual_odds
from monitor.alerts.spike.incident import BEYOND_DOUBT, RECURS_WITHIN, OpenIncident
from monitor.alerts.spike.reference import reference_for
from monitor.alerts.spike.series import SHOWN_IDS
from monitor.alerts.spike.usual import TIME_TO_LEARN_A_CYCLE, Usual
from monitor.counts.triangle import KEPT, LAGS
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.improvement import CaseCounts
from monitor.stats.label_ages import (
    MISS,
    SPANS,
    AgeComparison,
    AgeTable,
    shares_by_lag,
)
from monitor.stats.variation import excess_beside_a_step
from monitor.times import DAY, HOUR, NEVER, NO_TIME, SECOND, WEEK

_STARTS, _EVERY_START = SPANS - 1, np.arange(LAGS)
_WORSE_ODDS, _NEARLY_ALL = 2, 0.97
# A slow decline: the last four weeks against the oldest eight, or a third of the days each.
_LATEST_DAYS, _OLDEST_DAYS, _DECLINE_ODDS, _DECLINE_Z = 28, 56, 1.5, 5
_FEWEST_DAYS, _MOSTLY_LABELED = 21, 0.8


@dataclass
class PeriodSeries:
    """The state of the test. Its counts are those of the triangle."""

    incident: OpenIncident | None = None
    left_out: list[tuple[int, int]] = field(default_factory=list)  # of tests and references
    judged_from: int = NO_TIME  # earlier predictions serve only as a reference
    usual: Usual = field(default_factory=Usual)
    seen: CaseCounts = field(default_factory=CaseCounts)
    ids: list[tuple[int, str]] = field(default_factory=list)  # of the latest predictions missed
    ended_at: int = NO_TIME  # the last incident
    is_unordered: bool = False  # the alert has changed twice within one instant
    uses_given: bool = False
    baseline: float = 0.0  # once all labels are in
    # The next review comes once `surplus`, a CUSUM of misses beyond `rate`, has reached `slack`.
    rate: float = 0.0
    surplus: float = 0.0
    slack: float = 0.0
    surplus_of_day: float = 0.0  # the plain sum

    def take(self, missed: Bools, is_waiting: bool) -> int | None:
        """Counts cases up to the one that calls for a review, if one does; gives its place."""
        sums = self.surplus + np.cumsum(missed - self.rate)
        sums -= np.minimum(np.minimum.accumulate(sums), 0)
        calls = np.flatnonzero(missed & (sums >= self.slack) & (not is_waiting))
        taken = missed[: calls[0] + 1] if len(calls) else missed
        self.surplus = round(float(sums[len(taken) - 1]), 6)
        misses = int(np.count_nonzero(taken))
        self.surplus_of_day = round(self.surplus_of_day + misses - len(taken) * self.rate, 6)
        self.seen.cases += len(taken)
        self.seen.misses += misses
        return len(taken) - 1 if len(calls) else None

    def learn_usual(
        self, review: Review, table: AgeTable | None, suspect_from: int = NEVER
    ) -> None:
        left_out = [*review.repaired, (suspect_from, NEVER)]

        def table_of(period: int) -> AgeTable:
            if table and period == review.period and not review.repaired:
                return table
            return self.table(review._replace(period=period), left_out)

        time = min(review.now, suspect_from + review.shortest_delay)
        if review.untested_until > NO_TIME and self.usual.is_due(time):
            by_day = self.table(daily := review._replace(period=DAY))
            days = days_far_from_usual(by_day, daily.time, review.untested_until)
            self.left_out += [day for day in days if day not in self.left_out]
        if lengths := self.usual.to_learn(time, review.period):
            # Late labels hide how the errors vary by the hour, but the predictions show it.
            labels, of_hours = review.labels, 0.0
            if labels.is_late:
                of_hours = excess_beside_a_step(
                    *labels.predictions(review.now, review.segment, self.left_out)
                )
            for length in lengths:
                self.usual.learn(time, length, table_of(length), review.credit_of, of_hours)

    def table(self, review: Review, more_left_out: Sequence[tuple[int, int]] = ()) -> AgeTable:
        left_out = [*self.left_out, *more_left_out]
        table = review.labels.table(review.now, review.segment, review.period, left_out)
        return table.earlier_by(review.skipped)

    def reference(self, review: Review, table: AgeTable, starts: Ints) -> Floats:
        return reference_for(review, table, starts, self.table)

    def review(self, review: Review) -> Verdict | None:
        if review.now % DAY == 0 and self._ends_good_day(review):
            return None
        self.surplus = 0.0
        if incident := self.incident:
            if incident.period <= review.period or review.now % incident.period == 0:
                return self._follow(review._replace(period=incident.period), incident)
            # It is followed by the day, and a new one on top of it must not wait that long.
            verdict = self._look_for_rise(review, self.table(review))
            return verdict and verdict._replace(whole=verdict.incident, is_worse=True)
        self._forget_pilot(review)
        oldest = review.time - KEPT[DAY] * max(review.period, DAY)
        self.left_out = [period for period in self.left_out if period[1] > oldest]
        verdict = self._look_for_rise(review, table := self.table(review))
        if not verdict and review.now % DAY == 0 and not self.uses_given:
            if review.period < DAY:  # short periods take their reference from the last few days
                review = review._replace(period=DAY)
                verdict = self._look_for_rise(review, table := self.table(review), is_main=False)
            verdict = verdict or self._look_for_decline(review, table)
        return verdict

    def _forget_pilot(self, review: Review) -> None:
        """Its cases were too few to show the cycle that the model has, so it learns anew."""
        ended = review.first_day.pilot_ended
        if self.usual.first_case < ended < review.now and review.first_day.has_cycle(review.now):
            self.usual = Usual(first_case=ended + review.shortest_delay)
            self.left_out = [(NO_TIME, ended)]

    def _ends_good_day(self, review: Review) -> bool:
        """Such a day starts no incident. One a week is still reviewed, for a slow decline."""
        is_good, self.surplus_of_day = self.surplus_of_day < 0, 0.0
        is_due = review.now % WEEK == 0 or self.usual.is_due(review.now)
        return is_good and not (is_due or self.incident or self.surplus >= self.slack)

    def _look_for_rise(
        self, review: Review, table: AgeTable, is_main: bool = True
    ) -> Verdict | None:
        given = shares_by_lag(review.given, table) if review.given else None
        self.uses_given = given is not None
        comparison = compare(review, table, _STARTS, self.reference(review, table, _STARTS), given)
        _, rates, baselines = comparison.totals
        if is_main:
            labeled = table.so_far[: MISS + 1, table.lags - 1 :].sum(axis=1)
            labeled = labeled if labeled[MISS] else table.so_far[: MISS + 1].sum(axis=1)
            self.baseline = float(labeled[MISS] / max(labeled.sum(), 1))
            if not self.uses_given:
                self.learn_usual(review, table)
        usual = Usual() if self.uses_given else self.usual
        limits_of = partial(limits_by_start, review, usual, table, self.judged_from)
        limits = limits_of(comparison)
        if is_main:
            lowest = min(baselines.min(), usual.rate or 1)
            self._wait_for(review, comparison, limits, usual.lowest_limit(lowest))
        if not (rates > limits).any():
            return None
        credit = np.diff(SPANS, prepend=0) * review.credit_of(review.period, _mean_cases(table))
        for since, more in review.releases:
            age = (review.time - 1) // review.period - since // review.period
            credit[_STARTS.searchsorted(age) :][:1] += more * (age >= 0)
        if not comparison.has_risen(credit * (rates > limits)):
            return None
        hastened = table.hastened() if review.labels.is_late else None

        def with_all_allowances(starts: Ints) -> tuple[AgeComparison, Bools]:
            """Also gives the starts whose span is beyond its limit."""
            reference = self.reference(review, table, starts)
            found = limited = compare(review, table, starts, reference, given, hastened)
            if not self.uses_given:
                odds = partial(usual_odds, table, review.period, starts + 1, found.totals[0])
                # The limits have learned how far a reference can be off, and the ratios have not.
                limited = replace(found, usual_odds=odds())
                found = replace(found, usual_odds=odds(reference))
            return found, found.totals[1] > limits_of(limited)

        comparison, is_unusual = with_all_allowances(_STARTS)
        if not comparison.has_risen(credit * is_unusual):
            return None
        comparison, is_unusual = with_all_allowances(_EVERY_START)
        return self._open(review, comparison, comparison.likeliest_start(is_unusual))

    def _wait_for(
        self, review: Review, comparison: AgeComparison, limits: Floats, rate: float
    ) -> None:
        """The next review comes once misses beyond that rate have gone half the way to a limit."""
        cases, rates, _ = comparison.totals
        room = ((limits - rates) * cases)[(limits < 1) & (cases > 0)]
        self.slack = float(room.min(initial=cases[-1] / 10)) / 2
        self.rate = 0 if review.labels.is_late else round(float(rate % 1), 6)

    def _look_for_decline(self, review: Review, table: AgeTable) -> Verdict | None:
        """A decline that is slow enough becomes each span's reference, but not the oldest one."""
        table = self.table(review, review.repaired) if review.repaired else table
        (days,) = table.cases.nonzero()
        if review.period != DAY or len(days) < _FEWEST_DAYS:
            return None
        oldest = min(_OLDEST_DAYS, len(days) // 3)
        reference = table.reference(days[-oldest:][:1] - 1, oldest)[:, 0]
        start = np.array([min(_LATEST_DAYS, oldest) - 1])
        _, rate, baseline = compare(review, table, start, reference).totals
        if odds_ratio(rate[0], baseline[0]) < _DECLINE_ODDS:
            return None
        if mature := int((reference[MISS] >= _MOSTLY_LABELED * reference[MISS, -1]).argmax()):
            # Misses may come sooner than they did then, which shows only in young periods.
            older = compare(review, table, np.minimum(start + mature, LAGS - 1), reference)
            if older.is_healthy_from(mature):
                return None
        comparison = compare(review, table, start, reference, hastened=table.hastened())
        cases, rate, baseline = comparison.totals
        # Months differ by more than their neighbours show, so the reach of a day is asked for.
        limit = self.usual.limits(np.array([7.0 * DAY]), cases, baseline, _DECLINE_Z)
        if rate[0] <= limit[0] or odds_ratio(rate[0], baseline[0]) < _DECLINE_ODDS:
            return None
        # A reference of few misses can be far too low.
        if not comparison.has_risen(np.array([review.credit_of(DAY, _mean_cases(table))])):
            return None
        verdict = self._open(review, comparison, 0)
        assert self.incident
        self.incident.reference, self.incident.is_fixed = reference, True
        return verdict

    def _open(self, review: Review, comparison: AgeComparison, at: int) -> Verdict:
        span = int(comparison.since[at].sum())
        began = ((review.time - 1) // review.period + 1 - span) * review.period
        verdict = verdict_of(review, comparison, at, began)
        self.incident = OpenIncident.of(verdict, review, began, self.left_out)
        self.slack = 0
        return verdict

    def _follow(self, review: Review, incident: OpenIncident) -> Verdict:
        period, began = review.period, incident.began
        newest = (review.time - 1) // period
        age = max(newest - began // period, 0)
        table = self.table(review, ((began, (newest - LAGS + 1) * period),) if age >= LAGS else ())
        if incident.reference is None or (age < LAGS and not incident.is_fixed):
            start = np.array([min(age, LAGS - 1)])
            incident.reference = self.reference(review, table, start)[:, 0]
        given = shares_by_lag(review.given, table) if review.given else None
        starts = np.append(_STARTS[min(age, LAGS - 1) > _STARTS], min(age, LAGS - 1))
        comparison = compare(review, table, starts, incident.reference, given)
        (cases, rates, baselines), spans = comparison.totals, (starts + 1.0) * period
        usual = self.usual if given is None else Usual()
        whole = verdict_of(review, comparison, -1, began)
        # Between two deliveries, the newest periods only seem to have no misses.
        if not table.last_delivery and incident.has_ended(review, usual, starts, comparison):
            self.incident, self.slack = None, 0
            # If its first periods now look healthy, their misses only came sooner.
            has_faded = review.labels.is_late and comparison.is_healthy_from(2 * starts[-1] // 3)
            was_clear = incident.was_clear and not has_faded
            self.end_incident(review, began, was_clear, whole.rate, whole.baseline)
            if has_faded and review.given and review.time - began >= 2 * WEEK:
                self.left_out = [(NO_TIME, began)]  # the history served only to show the delays
            return whole
        incident.note_size(review, usual, spans, comparison)
        worse = with_odds(baselines, _WORSE_ODDS * incident.told)
        limits = usual.limits(spans, cases, worse, BEYOND_DOUBT)
        self._wait_for(review, comparison, limits, rates[-1])
        margins = (rates - limits) * ((cases > 0) & (worse < _NEARLY_ALL))
        if margins[at := int(margins.argmax())] <= 0:
            return whole._replace(whole=whole.incident)
        incident.told = odds_ratio(rates[at], baselines[at])
        incident.told_from = (newest + 1) * period - int(spans[at])
        incident.times_worse += 1
        return verdict_of(review, comparison, at, began)._replace(
            whole=whole.incident, is_worse=True
        )

    def end_incident(
        self, review: Review, began: int, was_clear: bool, rate: float, baseline: float
    ) -> None:
        """One of the first day was measured against a few hours, and may be the rest of a cycle."""
        first, self.ended_at = self.usual.first_case - review.shortest_delay, review.now
        if review.time - began <= SECOND:
            self.is_unordered = True
        elif began < first + DAY and review.time > first + DAY / 2 and not review.given:
            self.judged_from, self.usual.learned_at = review.time, NO_TIME
        elif not was_clear:  # it is learned as usual, and must not start the next one
            self.judged_from = review.time
        elif not self._leave_out(began, review.time):
            self.usual.note_cycle(review.time, rate, baseline)

    def _leave_out(self, since: int, until: int) -> bool:
        """An incident is not learned as usual. False if it is: it comes back day after day."""
        if self.usual.is_clustered:  # whole days, or the hours that are left would be a biased few
            since = until - -(-(until - since) // DAY) * DAY
        recent = [
            (start, end)
            for start, end in self.left_out
            if since - RECURS_WITHIN < start and max(end - start, until - since) <= DAY + HOUR
        ]
        gaps = [since - start for start, _ in recent]
        if until - since <= DAY + HOUR:  # the last of a known cycle is not left out
            gaps.append(until - (self.usual.cycle_known_at - TIME_TO_LEARN_A_CYCLE))
        is_cycle = any(
            DAY / 2 < gap < RECURS_WITHIN and (gap + 4 * HOUR) % DAY < 8 * HOUR for gap in gaps
        )
        kept = [period for period in self.left_out[-100:] if not (is_cycle and period in recent)]
        self.left_out = kept if is_cycle else [*kept, (since, until)]
        return not is_cycle

    def note_ids(self, more: list[tuple[int, str]]) -> None:
        self.ids = sorted(self.ids + more, key=lambda entry: entry[0])[-SHOWN_IDS:]

    def accept(self, began: int, now: int) -> None:
        """What came before is no longer a reference. Its ups and downs stay usual for a while."""
        self.usual.learned_at = now + _LATEST_DAYS * DAY
        self.left_out = [(NO_TIME, self.incident.began if self.incident else began)]
        self.incident, self.slack = None, 0

    def rewind_clock(self, now: int) -> None:
        if self.incident:
            self.incident.began, self.incident.earliest_end = min(self.incident.began, now), now
        self.left_out = [(min(start, now), min(end, now)) for start, end in self.left_out]
        self.judged_from = min(self.judged_from, now)
        self.ids = [(min(time, now), id_) for time, id_ in self.ids]
        self.usual.learned_at, self.usual.first_case = NO_TIME, min(self.usual.first_case, now)
        self.usual.cycle_known_at = min(self.usual.cycle_known_at, now + TIME_TO_LEARN_A_CYCLE)


def _mean_cases(table: AgeTable) -> float:
    cases = table.cases[:LAGS]
    return float(cases.sum() / (np.flatnonzero(cases).max(initial=0) + 1))
