"""A class whose labels follow its predictions: which test suits it, and the test at like ages.

It counts from the first such prediction on, so the test at like ages has a history when it is
needed. Once it is, it stays. Counts are reviewed at the end of each period in which something
arrived; while the sequential test is in use, only at the end of each stage of several periods.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts.spike.age_series import AgeSeries, PeriodEnd
from monitor.alerts.spike.present import SegmentCounts
from monitor.stats.age_counts import (
    AGES,
    COUNT,
    KIND,
    LABELED,
    LONG_AGO,
    PREDICTED,
    SEGMENT,
    AgeCounts,
    AgeTable,
)
from monitor.stats.arrays import Ints, rows_by_value
from monitor.stats.baseline import is_enough
from monitor.stats.improvement import CaseCounts
from monitor.stats.label_timing import LabelTiming, next_period
from monitor.stats.like_ages import (
    CATCHABLE,
    CATCHABLE_LABELED,
    MISS,
    STARTS,
    LabelRates,
    odds_by_age,
)
from monitor.times import NEVER, NO_TIME, SECOND

_STAGE = 8  # periods
_MOST_STAGES_UNREVIEWED = 32
_SURE_G, _LIKELY_G = 30, 12  # that delays differ: at any review, and when it would explain an alarm
_SURE_Z, _LEAST_AUDIT_CHANGE = 4, 1.2
_TIME_PER_SERIES = SECOND // 50  # of a period, which keeps the tests to a few percent of a core


class Verdict(NamedTuple):
    """An incident has started or ended, or goes on."""

    segment: int
    incident: CaseCounts
    rate: float
    is_update: bool


@dataclass
class LateLabels:
    given: float | None
    misses_are_passed: bool
    classes: int  # that the rule watches
    since: int
    period: int
    by_age: bool = False  # whether the test at like ages is in use
    due: int = NEVER  # the next review
    stage_end: int = LONG_AGO  # the period at which the present stage is over
    learned_to: int = LONG_AGO  # a time
    timing: LabelTiming = field(default_factory=LabelTiming)
    cases: AgeCounts = field(default_factory=AgeCounts)
    predictions: AgeCounts = field(default_factory=AgeCounts)  # the kinds of `LabelRates`
    by_field: AgeCounts = field(default_factory=AgeCounts)  # kinds as in `SegmentCounts`; no ages
    series: dict[int, AgeSeries] = field(default_factory=dict)
    untested: set[int] = field(default_factory=set)  # segments whose verdict may have changed
    uses_given: bool = False
    audit_changed: bool = False  # or a rate was accepted: either way `given` no longer holds

    @property
    def counts_predictions(self) -> bool:
        """With several classes, each would have to count nearly every prediction."""
        return self.classes == 1

    def add(self, counts: AgeCounts, cells: Ints) -> None:
        """The cells hold times in place of periods. They may come ahead of their time."""
        cells[: LABELED + 1] //= self.period
        counts.add(cells)
        self._schedule()

    def distrusts_alarm(self, time: int) -> bool:
        """Whether the way in which labels come may explain an alarm of the sequential test."""
        now = time // self.period
        self._close(now)
        catches, misses = self.timing.delays.sum(axis=1)
        cells = self.predictions.closed
        totals = np.bincount(cells[KIND], cells[COUNT], 4)
        return bool(
            self.timing.differ(time - self.since, _LIKELY_G)
            or catches < misses < totals[CATCHABLE] - totals[CATCHABLE_LABELED]
            or self._has_audit_changed(now)
        )

    def switch(self, time: int) -> None:
        """To the test at like ages, from the end of the period that holds this time."""
        self.by_age, self.due = True, (time // self.period + 1) * self.period

    def review(self) -> list[Verdict] | None:
        """Do what is `due`. None unless the test at like ages ran."""
        time, self.due = self.due, NEVER
        ends_stage = time // self.period >= self.stage_end
        if ends_stage:
            self._fit_period(time)
        elapsed, now = time - self.since, time // self.period
        if not self.by_age:
            self.by_age = self.timing.differ(elapsed, _SURE_G) or self.timing.are_spread(elapsed)
        if time % self.period:
            self.due = (now + 1) * self.period
            return None
        self._close(now)
        if self.given and ends_stage and not self.audit_changed:
            self.audit_changed = self._has_audit_changed(now)
        end = self._period_end(now)
        verdicts = list(self._test(end)) if self.by_age else None
        if ends_stage:
            self._learn(end)
            self._sum_history(now)
            self.stage_end = (now // _STAGE + 1) * _STAGE
        self._schedule()
        return verdicts

    def is_learning(self, segment: int) -> bool:
        series = self.series.get(segment)
        return not (self.uses_given or (series and is_enough(series.seen)))

    def segment_counts(self, segment: int, since: int) -> SegmentCounts:
        cells, counts = self.by_field.closed, defaultdict[int, int](int)
        own = (cells[SEGMENT] == segment) & (cells[PREDICTED] >= since // self.period)
        for code, count in cells[[KIND, COUNT]][:, own].T.tolist():
            counts[code] += count
        return counts

    def accept(self, segment: int, now: int) -> None:
        """What came before the incident is no longer the reference, nor is a given baseline."""
        self.audit_changed = True
        if (series := self.series.get(segment)) is not None:
            began = now if series.began is None else series.began
            self.series[segment] = AgeSeries(excluded=[(NO_TIME, began)], seen=series.seen)

    def renumber(self, ids: Ints) -> None:
        for counts in self.cases, self.by_field:
            counts.renumber(ids)
        kept = ((int(ids[old]), each) for old, each in self.series.items() if ids[old] >= 0)
        self.series = dict(kept)
        self.untested = {int(ids[old]) for old in self.untested if ids[old] >= 0}

    def resume(self, now: int) -> None:
        """A period that ended unseen still lacks labels, so it is judged with the present one."""
        self.timing.skip_gap()
        if self.due <= now:
            self._close(now // self.period)
            self.due = (now // self.period + 1) * self.period

    def rewind_clock(self, now: int) -> None:
        period = now // self.period
        self.since, self.learned_to = min(self.since, now), min(self.learned_to, now)
        self.due = min(self.due, (period + 1) * self.period)
        self.stage_end = min(self.stage_end, period + 1)
        self.timing.skip_gap()
        for counts in self._counts:
            counts.rewind_clock(period)
        for series in self.series.values():
            series.rewind_clock(now)

    @property
    def _counts(self) -> tuple[AgeCounts, ...]:
        return self.cases, self.predictions, self.by_field

    def _schedule(self) -> None:
        for counts in self._counts:
            if (arrival := counts.next_arrival) is not None:
                length = 1 if self.by_age else self._periods_between_reviews(arrival)
                self.due = min(self.due, (arrival // length + 1) * length * self.period)

    def _periods_between_reviews(self, now: int) -> int:
        """The longer the sequential test has suited, the less often that is checked."""
        stages = max((now - self.since // self.period) // (4 * _STAGE), 1)
        return _STAGE * min(1 << stages.bit_length() - 1, _MOST_STAGES_UNREVIEWED)

    def _fit_period(self, time: int) -> None:
        """Not during an incident, which could lose its reference with the history."""
        if any(series.began is not None for series in self.series.values()):
            return
        least, period = _TIME_PER_SERIES * len(self.series) * self.classes, self.period
        while period < least or self.timing.needs_longer(period, time - self.since, AGES):
            period = next_period(period)
        if period > self.period:
            for counts in self._counts:
                counts.coarsen(period // self.period)
            self.period, self.stage_end = period, LONG_AGO

    def _close(self, now: int) -> None:
        self.predictions.close(now)
        self.by_field.close(now)
        new = self.cases.close(now)
        cases = np.bincount(new[SEGMENT], new[COUNT])
        misses = np.bincount(new[SEGMENT], new[COUNT] * new[KIND])
        self.untested.update(new[SEGMENT, new[KIND] == MISS].tolist())
        for segment in set(new[SEGMENT].tolist()):
            series = self.series.setdefault(segment, AgeSeries())
            series.seen.cases += int(cases[segment])
            series.seen.misses += int(misses[segment])
            if series.began is not None:
                self.untested.add(segment)

    def _label_rates(self, now: int, starts: Ints, z: float = 2) -> LabelRates | None:
        if not self.predictions.closed.size:
            return None
        table = AgeTable.of(self.predictions.closed, 4, now, starts)
        return LabelRates.of(table, self.misses_are_passed, z)

    def _has_audit_changed(self, now: int) -> bool:
        rates = self._label_rates(now, STARTS, _SURE_Z)
        return bool(rates and rates.audit.max() > _LEAST_AUDIT_CHANGE)

    def _period_end(self, now: int) -> PeriodEnd:
        known: dict[bytes, LabelRates | None] = {}

        def label_rates(starts: Ints) -> LabelRates | None:
            if (key := starts.tobytes()) not in known:
                known[key] = self._label_rates(now, starts)
            return known[key]

        given = None
        if self.given and self.by_age and not self.audit_changed:
            given = odds_by_age(self.given, self.cases.closed, now)
        self.uses_given = given is not None
        return PeriodEnd(now, self.period, given, label_rates)

    def _by_segment(self, wanted: Callable[[int], bool]) -> Iterator[tuple[int, Ints]]:
        cells = self.cases.closed
        for segment, own in rows_by_value(cells[SEGMENT].astype(np.int16)) if cells.size else ():
            if wanted(segment):
                yield segment, cells.take(own, axis=1)

    def _test(self, end: PeriodEnd) -> Iterator[Verdict]:
        untested, self.untested = self.untested, set()
        for segment, cells in self._by_segment(untested.__contains__) if untested else ():
            if found := self.series[segment].test(cells, end):
                yield Verdict(segment, *found)

    def _learn(self, end: PeriodEnd) -> None:
        age = min(self.timing.long_delay // self.period + 1, AGES // 2)
        first, last = -(-self.learned_to // self.period), end.now - age
        if self.by_age and first < last:
            self.learned_to = last * self.period
            for segment, cells in self._by_segment(lambda _: True):
                self.series[segment].learn(cells, end, first, last)

    def _sum_history(self, now: int) -> None:
        """A series' possible improvement is summed apart, so that it can become the reference."""
        self.by_field.take_old(now)
        self.predictions.add_history(self.predictions.take_old(now))
        old = self.cases.take_old(now)
        kept, periods = np.ones(old.shape[1], bool), np.full(old.shape[1], LONG_AGO)
        for segment, own in rows_by_value(old[SEGMENT]) if old.size and self.by_age else ():
            series, cells = self.series[segment], old.take(own, axis=1)
            kept[own] = series.counts(cells, now, self.period)
            series.excluded = [
                (max(start, (now - AGES) * self.period), end)
                for start, end in series.excluded
                if end > (now - AGES) * self.period
            ]
            if (began := series.improvement.run.began) is not None:
                periods[own[cells[PREDICTED] >= began // self.period]] = began // self.period
        self.cases.add_history(old.compress(kept, axis=1), periods[kept])
