"""The cases of one class in one segment, judged at like ages (`stats.like_ages`)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts.spike.series import SHOWN_IDS
from monitor.stats.age_counts import (
    AGES,
    COUNT,
    CREDIT,
    CREDIT_UNIT,
    KIND,
    LABELED,
    PREDICTED,
    AgeTable,
)
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.improvement import CaseCounts, Improvement
from monitor.stats.like_ages import EVERY_START, STARTS, Comparison, LabelRates
from monitor.times import NO_TIME

_LATEST_PERIODS = 16  # at least so many must agree with an improvement


class PeriodEnd(NamedTuple):
    """What all segments of a class share when a period ends."""

    now: int  # the number of the next period
    period: int
    given: Floats | None  # see `Comparison.of`
    label_rates: Callable[[Ints], LabelRates | None]  # for these starts

    def age_of(self, time: int) -> Ints:
        return np.array([min(max(self.now - 1 - time // self.period, 0), AGES - 1)])

    def compare(self, cells: Ints, starts: Ints) -> Comparison:
        table = AgeTable.of(cells, 2, self.now, starts)
        return Comparison.of(table, self.given, self.label_rates(starts))


@dataclass
class AgeSeries:
    """Times are those of predictions. `cells` are always this series' own."""

    began: int | None = None  # of the present incident
    excluded: list[tuple[int, int]] = field(default_factory=list)  # from tests and references
    seen: CaseCounts = field(default_factory=CaseCounts)
    learned: CaseCounts = field(default_factory=CaseCounts)  # in periods that are mostly labeled
    improvement: Improvement = field(default_factory=Improvement)
    ids: list[tuple[int, str]] = field(default_factory=list)  # of the latest predictions missed

    def counts(self, cells: Ints, now: int, period: int) -> Bools:
        """Which cells are still of use. An incident's old periods must not become its reference."""
        made, kept = cells[PREDICTED], np.ones(cells.shape[1], bool)
        incident = [] if self.began is None else [(self.began, (now - AGES) * period)]
        for start, end in self.excluded + incident:
            kept &= (made < start // period) | (made >= -(-end // period))
        return kept

    def test(self, cells: Ints, end: PeriodEnd) -> tuple[CaseCounts, float, bool] | None:
        """Of an incident: its counts, the rate expected of them, and whether it only goes on."""
        goes_on = False
        cells = cells.compress(self.counts(cells, end.now, end.period), axis=1)
        if (began := self.began) is not None:
            comparison, start = end.compare(cells, end.age_of(began)), 0
            if not (goes_on := not comparison.has_recovered()):
                self.began, self.excluded = None, [*self.excluded, (began, end.now * end.period)]
        else:
            ages = (end.now - 1 - cells[LABELED]).clip(0, AGES)
            paid = STARTS.searchsorted(np.arange(AGES + 1))[ages]
            credit = np.bincount(paid, cells[CREDIT] * CREDIT_UNIT, len(STARTS) + 1)[:-1]
            if not end.compare(cells, STARTS).has_risen(np.asarray(credit, float)):
                return None
            comparison = end.compare(cells, EVERY_START)
            start = comparison.likeliest_start()
            began = self.began = (end.now - 1 - start) * end.period
            self.improvement = Improvement()
        cases, misses = comparison.cases[start], comparison.misses @ comparison.since[start]
        rate = float(cases @ comparison.expected[start] / max(cases.sum(), 1))
        return CaseCounts(round(cases.sum()), round(misses), began), rate, goes_on

    def learn(self, cells: Ints, end: PeriodEnd, first: int, last: int) -> None:
        """The periods from `first` to before `last` are now mostly labeled."""
        if self.began is not None:
            return
        cells = cells.compress(self.counts(cells, end.now, end.period), axis=1)
        counts = cells[COUNT] * ((cells[PREDICTED] >= first) & (cells[PREDICTED] < last))
        stage = CaseCounts(int(counts.sum()), int(counts @ cells[KIND]))
        lasts = self.improvement.add(self.learned, stage, last * end.period)
        self.learned.cases += stage.cases
        self.learned.misses += stage.misses
        run, latest = self.improvement.run, max((end.now - last) // 2, _LATEST_PERIODS)
        if end.given is None and lasts and run.began is not None:
            made = cells[PREDICTED]
            is_compared = (made < run.began // end.period) | (made >= end.now - AGES)
            table = AgeTable.of(cells[:, is_compared], 2, end.now, end.age_of(run.began))
            if Comparison.of(table, None, None).is_lower(latest):
                self.excluded.append((NO_TIME, run.began))
                self.learned, self.improvement = CaseCounts(run.cases, run.misses), Improvement()

    def note_ids(self, more: list[tuple[int, str]]) -> None:
        self.ids = sorted(self.ids + more, key=lambda each: each[0])[-SHOWN_IDS:]

    def rewind_clock(self, now: int) -> None:
        self.began = self.began and min(self.began, now)
        self.excluded = [(min(start, now), min(end, now)) for start, end in self.excluded]
        self.ids = [(min(time, now), id_) for time, id_ in self.ids]
