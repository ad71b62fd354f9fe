"""The cases of one class in one segment: their spike test, and the evidence for its page."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts.evaluator import IncomingOutcomes
from monitor.alerts.spike.present import Block, Present, SegmentCounts, add_counts
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.baseline import Baseline
from monitor.stats.improvement import CaseCounts
from monitor.stats.spike import RISES, Blocks, SpikeTest
from monitor.times import NO_TIME

SHOWN_IDS, LONGEST_ID = 5, 100


class SpikeCases(NamedTuple):
    """Some of the incoming outcomes."""

    incoming: IncomingOutcomes
    rows: Ints
    missed: Bools
    credit: Floats

    @property
    def predicted_at(self) -> Ints:
        return self.incoming.outcomes.predicted_at.take(self.rows)

    def part(self, places: Ints | slice) -> "SpikeCases":
        return SpikeCases(
            self.incoming, self.rows[places], self.missed[places], self.credit[places]
        )


@dataclass
class Series:
    test: SpikeTest
    cases: int = 0
    step: Block | None = None
    ids: list[str | None] = field(default_factory=list)  # of the last few misses
    by_segment: list[SegmentCounts] = field(
        default_factory=lambda: [{} for _ in RISES]
    )  # for each rise

    suspect_from: int = NO_TIME  # cases that were counted earlier have passed as healthy
    last_incident: tuple[int, int] = NO_TIME, NO_TIME  # when its cases were counted
    present: Present = field(default_factory=Present)  # while it fires

    def test_each(self, cases: SpikeCases, fields: list[str]) -> Iterator[tuple[int, bool]]:
        """One by one. Pauses at each row that starts or ends an incident, or (True) updates it."""
        counts = np.ones((2, len(cases.rows)))
        counts[1] = cases.missed
        outcomes = cases.incoming.outcomes
        times = np.minimum(outcomes.predicted_at[cases.rows], outcomes.processed_at[cases.rows])
        blocks = Blocks(counts, cases.credit, times)
        while len(cases.rows):
            was_firing = self.test.firing
            taken = self.test.update(blocks.part(0, self.present.room if was_firing else None))
            read = cases.part(slice(taken))
            self._note(read)
            if fields and not was_firing:
                self._count_by_segment(read, fields)
            self._note_suspects(was_firing, outcomes.processed_at[read.rows])
            if self.test.firing != was_firing:
                yield int(read.rows[-1]), False
            elif was_firing and self.present.add(_block_of(read, fields)):
                yield int(read.rows[-1]), True
            cases, blocks = cases.part(slice(taken, None)), blocks.part(taken)

    def learn(self, cases: SpikeCases) -> None:
        """Untested cases of one instant. They may hold a fault, so an earlier baseline stays."""
        baseline, now = self.test.baseline, cases.incoming.point(int(cases.rows[0])).time
        if not baseline.learned.cases or baseline.learned.began == now:
            baseline.learned.cases += len(cases.rows)
            baseline.learned.misses += int(cases.missed.sum())
            baseline.learned.began, self.suspect_from = now, now + 1
            self.cases += len(cases.rows)

    def add_to_step(self, cases: SpikeCases, fields: list[str]) -> None:
        self._note(cases)
        self.step = self.step or Block()
        self.step.add(_block_of(cases, fields))

    def close_step(self, began: int) -> None:
        """Judge what was gathered as one block."""
        step, self.step = self.step, None
        assert step
        counts, was_firing = np.array([[step.cases], [step.misses]], float), self.test.firing
        self.test.update(Blocks(counts, np.array([step.credit]), np.array([began])))
        if not was_firing:
            self._extend_segment_counts(step.cases, lambda _: step.by_segment)
        self._note_suspects(was_firing, np.full(step.cases, began))
        if was_firing and self.test.firing:
            self.present.add(step)

    def _note_suspects(self, was_firing: bool, counted_at: Ints) -> None:
        test = self.test
        if not was_firing and (suspects := test.rises[0].since_zero.cases) <= len(counted_at):
            self.suspect_from = int(counted_at[-suspects]) if suspects else int(counted_at[-1]) + 1
        if test.firing and not was_firing:
            counts = dict(self.by_segment[test.best_rise])
            self.present = Present(
                Block(test.incident.cases, test.incident.misses, by_segment=counts)
            )
        if was_firing and not test.firing:
            self.last_incident = self.suspect_from, int(counted_at[-1])

    def take_back(self, missed: bool, counted_at: int, now: int) -> None:
        """A case whose label was retracted."""
        test, step, was_firing = self.test, self.step, self.test.firing
        if step and counted_at >= step.since and step.remove(missed):
            return
        if counted_at >= self.suspect_from:
            test.take_back(missed)
            _ = self.present.stage.remove(missed) or self.present.counts.remove(missed)
        elif not self.last_incident[0] <= counted_at <= self.last_incident[1]:
            _ = test.baseline.staged.remove(missed) or test.baseline.learned.remove(missed)
        if was_firing and not test.firing:
            self.last_incident = self.suspect_from, now

    def accept(self, now: int) -> None:
        """It goes on learning from the present rate, also where a baseline was given."""
        counts = self.present.counts
        self.test = SpikeTest(Baseline(learned=CaseCounts(counts.cases, counts.misses)))
        self.suspect_from, self.last_incident = now + 1, (NO_TIME, now)

    def restart(self, now: int) -> None:
        """It keeps its baseline, and drops the cases that it suspects."""
        self.test.baseline.interrupt()
        self.test, self.step = SpikeTest(self.test.baseline), None
        self.suspect_from, self.last_incident = now, (self.suspect_from, now)

    def forget_segments(self) -> None:
        blocks = filter(None, [self.step, self.present.counts, self.present.stage])
        for by_segment in [*self.by_segment, *(block.by_segment for block in blocks)]:
            by_segment.clear()

    @property
    def seen(self) -> CaseCounts:
        """All its cases, and about as many misses as it has had."""
        baseline = self.test.baseline
        counted = baseline.learned, baseline.staged, self.test.rises[0].since_zero
        return CaseCounts(self.cases, sum(counts.misses for counts in counted))

    def missed_ids(self) -> list[str]:
        return [id_ for id_ in self.ids[-self.test.incident.misses :] if id_]

    def _note(self, cases: SpikeCases) -> None:
        self.cases += len(cases.rows)
        if rows := cases.rows[cases.missed][-SHOWN_IDS:].tolist():
            ids = (cases.incoming.outcomes.ids[row] for row in rows)
            self.ids = [*self.ids, *(id_ and id_[:LONGEST_ID] for id_ in ids)][-SHOWN_IDS:]

    def _count_by_segment(self, cases: SpikeCases, fields: list[str]) -> None:
        reach = max(1, *(rise.since_zero.cases for rise in self.test.rises))
        codes = field_codes(cases.part(slice(-reach, None)), fields)
        self._extend_segment_counts(len(cases.rows), lambda count: _counts_of(codes[:, -count:]))

    def _extend_segment_counts(self, added: int, of_latest: Callable[[int], SegmentCounts]) -> None:
        """Each rise's run of cases now holds all those just added, or began again among them."""
        for by_segment, rise in zip(self.by_segment, self.test.rises, strict=True):
            if rise.since_zero.cases <= added:
                by_segment.clear()
            if rise.since_zero.cases:
                add_counts(by_segment, of_latest(rise.since_zero.cases))


def field_codes(cases: SpikeCases, fields: list[str]) -> Ints:
    codes = np.empty((len(fields), len(cases.rows)), np.int64)
    for index, name in enumerate(fields):
        codes[index] = cases.incoming.by_field[name].segment[cases.rows]
    return (codes * len(fields) + np.arange(len(fields))[:, None]) * 2 + cases.missed


def _counts_of(codes: Ints) -> SegmentCounts:
    counts = np.bincount(codes.ravel())
    (present,) = counts.nonzero()
    return dict(zip(present.tolist(), counts[present].tolist(), strict=True))


def _block_of(cases: SpikeCases, fields: list[str]) -> Block:
    return Block(
        len(cases.rows),
        int(np.count_nonzero(cases.missed)),
        credit=float(cases.credit.sum()),
        by_segment=_counts_of(field_codes(cases, fields)),
        since=int(cases.incoming.outcomes.processed_at[cases.rows[0]]),
    )
