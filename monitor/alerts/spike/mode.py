"""Which test suits one class's cases, and how long its periods are.

Cases are tested in the order of their arrival until that proves misleading: because the labels of
misses and catches take unlike times, or because errors come in clusters. From then on they are
tested by period, for good.
"""

from dataclasses import dataclass, field

import numpy as np

from monitor.alerts.spike.comparing import MOST_SKIPPED
from monitor.alerts.spike.label_shares import Side
from monitor.alerts.spike.labels import ClassLabels
from monitor.alerts.spike.stand_in import are_scarce
from monitor.alerts.spike.usual import period_for
from monitor.counts.triangle import LAGS, PERIODS
from monitor.stats.arrays import Bools, Ints
from monitor.stats.label_ages import CATCH, CATCHABLE, CATCHABLE_LABELED, MISS, SPANS, LabelRates
from monitor.stats.label_timing import come_in_batches
from monitor.times import DAY, HOUR, NEVER, NO_TIME, SECOND, WEEK

_SURE_G, _LIKELY_G = 30, 12  # that delays differ: at any check, and when it would explain an alarm
_SURE_Z, _LEAST_AUDIT_CHANGE = 4, 1.2
_PERIODS_IN_A_DELAY, _MOST_PERIODS = 100, 512
_TIME_PER_SERIES = SECOND // 50  # of a period, which keeps the tests to a few percent of a core
# With late labels nearly every case calls for a review. While the periods are short only because
# the model is young, reviews are spaced by its age, up to the hour that its periods will grow to.
_REVIEWS_IN_AN_AGE = 100
_REVIEWS_IN_A_DELAY = 5  # a rise shows only as fast as its labels come
_LONG = 4 * HOUR  # if no label comes sooner, waiting for the end of a period costs little
_FIRST_CHECK = 16  # cases
_TICKS = 60  # in a period, at which cases with prompt labels can be reviewed


@dataclass
class Mode:
    """It is checked each time that the cases have grown by a quarter, and before an alarm."""

    since: int  # the first case
    period: int = SECOND
    by_period: bool = False
    is_late: bool = False  # then a period is judged only when it has ended
    cases: int = 0
    misses: int = 0
    check_at: int = _FIRST_CHECK  # cases
    check_due: int = NEVER
    audit_due: int = NEVER  # the next midnight at which the errors of an audit are tested
    due: dict[int, int] = field(default_factory=dict)  # the next review, by segment
    shares: dict[int, float] = field(default_factory=dict)  # of the budget in time, by segment
    shortest_delay: int = 0
    long_delay: int = 0
    uses_given: bool = True  # until the audit rate changes, or a rate is accepted
    last_times: tuple[int, int] = NO_TIME, NO_TIME  # of the predictions tested in order; distinct
    has_stand_in: bool = False  # predictions count as the catches, which get almost no labels
    last_look: tuple[int, int, int] = NO_TIME, 0, 0  # for catches: the time, cases and misses
    doubts_catches: bool = False  # then the next check decides on a stand-in
    better_labeled: Side | None = None  # when an alert last began
    ignores_shadows: bool = False  # also when it compares versions

    @property
    def shortest_period(self) -> int:
        """The triangle tells only so many lags apart."""
        return period_for(self.shortest_delay, MOST_SKIPPED)

    def count(self, missed: Bools) -> None:
        self.cases += len(missed)
        self.misses += int(np.count_nonzero(missed))

    def cases_until_look(self, times: Ints) -> int:
        """Of those that come at these times. Labels can stop at any age, so one is made weekly."""
        time, cases, _ = self.last_look
        by_count = max(cases + cases // 4 + 1, _FIRST_CHECK) - self.cases
        return min(max(by_count, 1), int(times.searchsorted(max(time, self.since) + WEEK)) + 1)

    def look_for_catches(self, time: int) -> None:
        """At a case. It spares the models that have catches a reading of the triangle."""
        _, cases, misses = self.last_look
        cases, misses = self.cases - cases, self.misses - misses
        self.last_look = time, self.cases, self.misses
        if self.has_stand_in or are_scarce(cases - misses, misses):
            self.doubts_catches = True
            self.check_after(time)

    def check_after(self, time: int) -> None:
        """Once all the cases of that second have come."""
        self.check_due = min(self.check_due, (time // SECOND + 1) * SECOND)

    def last_times_after(self, times: Ints) -> tuple[int, int]:
        times = np.append(self.last_times, times)
        others = times[times != times[-1]]
        return int(others[-1]) if len(others) else NO_TIME, int(times[-1])

    def next_review(self, time: int, has_step: bool) -> int:
        """For a case that calls for one at this time."""
        tick = self.period if self.is_late or has_step else max(self.period // _TICKS, SECOND)
        if self.is_late and not has_step:
            by_age = period_for(time - self.since, _REVIEWS_IN_AN_AGE)
            by_delay = (p for p in PERIODS if p * _REVIEWS_IN_A_DELAY <= self.long_delay)
            tick = max(tick, min(max([by_age, *by_delay]), HOUR))
        return (time // tick + 1) * tick

    def latest_review(self, time: int, is_firing: bool) -> int:
        """For any case."""
        length = self.period if is_firing else max(self.period, DAY)
        return (time // length + 1) * length

    def check(
        self, time: int, labels: ClassLabels, late_since: int, series: int, least: int
    ) -> None:
        """`series` are those with their own test, and `least` is the shortest period allowed."""
        self.check_due, self.check_at = NEVER, self.cases + self.cases // 4 + 1
        timing, elapsed = labels.timing(time, late_since), time - self.since
        self.shortest_delay = labels.shortest_delay(time, timing)
        self.long_delay = timing.long_delay
        if (
            labels.has_unlabeled
            and not self.is_late
            and (timing.differ(_SURE_G) or timing.are_spread() or self.shortest_delay >= _LONG)
        ):
            self.by_period = self.is_late = True
        least = max(least, _TIME_PER_SERIES * series, min(elapsed // _MOST_PERIODS, HOUR))
        # A period should hold two misses, or 500 cases.
        sparse = int(elapsed / max(LAGS, self.misses / 2, self.cases / 500))
        least = max(least, min(sparse, DAY if self.is_late else HOUR))
        least = max(least, self.long_delay // _PERIODS_IN_A_DELAY if self.is_late else 0)
        self.period = max(self.period, period_for(least, 1), self.shortest_period)
        while self.is_late and self.period < PERIODS[-1]:
            if not any(map(come_in_batches, labels.arrivals(time, self.period))):
                break
            self.period = PERIODS[PERIODS.index(self.period) + 1]

    def check_audit_rate(self, time: int, labels: ClassLabels) -> None:
        if self.uses_given and labels.has_unlabeled and self.by_period:
            self.uses_given = _label_rates(labels, time, self.period)[0]

    def distrusts_order(self, time: int, span: int, labels: ClassLabels, late_since: int) -> bool:
        """Whether the way in which labels come may explain an alarm on the cases of this span."""
        if labels.timing(time, late_since).differ(_LIKELY_G):
            return True
        totals = labels.table(time, 0, DAY, []).so_far.sum(axis=1)
        if len(totals) <= CATCHABLE:
            return False
        if totals[CATCH] < totals[MISS] < totals[CATCHABLE] - totals[CATCHABLE_LABELED]:
            return True
        shortest = PERIODS.index(period_for(span, LAGS))
        rates = (_label_rates(labels, time, p) for p in PERIODS[shortest : shortest + 3])
        return any(not is_same_audit or is_stalled for is_same_audit, is_stalled in rates)

    def rewind_clock(self, now: int) -> None:
        self.since, latest = min(self.since, now), (now // self.period + 1) * self.period
        self.last_look = min(self.last_look[0], now), *self.last_look[1:]
        self.check_due = self.check_due if self.check_due == NEVER else min(self.check_due, latest)
        self.audit_due = NEVER  # until the next look
        self.due = {segment: min(due, latest) for segment, due in self.due.items()}


def _label_rates(labels: ClassLabels, time: int, period: int) -> tuple[bool, bool]:
    """Whether the audit rate is as it was, and whether labels of catches are missing."""
    table, starts = labels.table(time, 0, period, [], ended=True), SPANS - 1
    if len(table.new) <= CATCHABLE:
        return True, False
    since = (np.arange(LAGS) <= starts[:, None]).astype(float)
    reference = np.pad(table.reference(starts), [(0, 0), (0, 0), (1, 0)])

    def against(more_lags: int) -> LabelRates:
        earlier = reference.take(np.arange(LAGS) + 1 + more_lags, axis=2, mode="clip")
        recent = table.so_far[:, :LAGS]
        return LabelRates.of(recent, earlier, since, labels.audits_find_misses, _SURE_Z)

    # A batch of predictions at either end of a period has had a period's less time, or more.
    lacking = against(-1)
    audit = against(1).audit if labels.audits_find_misses else lacking.audit
    return bool(audit.max() <= _LEAST_AUDIT_CHANGE), bool(lacking.is_stalled.any())
