"""Tests a miss rate whose labels may come late, by comparing periods at equal label age.

For each candidate start, and each period since with `k` misses among `n` cases labeled so far, the
healthy rate `p` is that of the periods before the start when they were as old. For a rise of `r`
in the odds, the period's likelihood ratio is `r^k / (1 + (r - 1) p)^n`. As in `stats.spike`, these
are multiplied over periods, averaged over `RISES` and summed over starts, each times its credit,
and the alarm comes at 1. The method is the project's own; its budget is measured, not proved.

A period is named by its age: 0 is the newest. A start is the age of the first period of a span.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from monitor.stats import chain_ladder, spike
from monitor.stats.arrays import Bools, Floats, Ints, sums_before
from monitor.stats.deliveries import spread_back
from monitor.stats.spike import RISES
from monitor.stats.variation import PastRises, angle, angle_of_counts

# The kinds that are counted. The first two are the cases. The others show how many predictions get
# a label: those that would be catches if they were cases, and their labels; then those that are
# audited, and the labels that show how many.
CATCH, MISS, CATCHABLE, CATCHABLE_LABELED, AUDITABLE, AUDITED = range(6)

# Long spans differ little from their neighbours, so a few stand for all: with whole days and weeks.
SPANS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 24, 28, 35, 42, 48, 56, 72, 96, 128])
REFERENCE_PERIODS = 56

_TINY = 1e-12
_STALLED_Z = 3
_HARDLY_MORE = 1.25  # half of the least rise that is tested for
_DEVELOPED, _DEVELOPED_CATCHES = 0.95, 30
_HASTENED_Z, _SETTLED_SHARE = 3.5, 0.05
# Up to the newest period less is asked, by the periods covered: so many delay a true alarm at most.
_HASTENED_NOW_Z = {1: 1.5, 4: 2.5, 16: _HASTENED_Z}


class Hastened(NamedTuple):
    """The misses that have been labeled sooner than usual."""

    shares: Floats  # by age: of all that a period will have
    odds: float  # of a miss, once all are labeled


@dataclass(frozen=True)
class AgeTable:
    """The counts of a class's cases by kind, age and lag."""

    new: Floats  # those whose label came so many periods later
    is_healthy: Bools  # by age; the others are neither tested nor a reference
    last_delivery: int | None = None  # of misses, as in `Spread`

    @property
    def lags(self) -> int:
        return int(self.new.shape[2])

    @cached_property
    def counts(self) -> Floats:
        """The catches and the misses whose label came at most so many periods later."""
        return self.new[: MISS + 1].cumsum(axis=2)

    @cached_property
    def so_far(self) -> Floats:
        """By kind and age."""
        return np.asarray(np.maximum(self.new @ np.ones(self.lags), 0) * self.is_healthy)

    @cached_property
    def cases(self) -> Floats:
        """Those labeled so far, by age."""
        return np.asarray(self.so_far[CATCH] + self.so_far[MISS])

    @cached_property
    def healthy_periods(self) -> Ints:
        """By age: how many of that age or younger are healthy."""
        return self.is_healthy.cumsum()

    def earlier_by(self, periods: int) -> "AgeTable":
        """As if it were so many periods earlier, and every label had come that much sooner."""
        if not periods:
            return self
        old, new = (
            self.new[:, periods:],
            np.zeros((*self.new.shape[:2], max(self.lags - periods, 1))),
        )
        new[:, :-periods, 0] = old[:, :, : periods + 1].sum(axis=2)
        new[:, :-periods, 1:] = old[:, :, periods + 1 :]
        is_healthy = np.append(self.is_healthy[periods:], np.ones(periods, bool))
        return AgeTable(new, is_healthy, self.last_delivery)

    def with_deliveries_spread(self, longest_pause: float) -> "AgeTable":
        cases = [spread_back(kind, longest_pause) for kind in self.new[: MISS + 1]]
        if not any(kind.has_deliveries for kind in cases):
            return self
        others = [spread_back(kind, longest_pause) for kind in self.new[MISS + 1 :]]
        new = np.array([kind.new for kind in cases + others])
        return AgeTable(new, self.is_healthy, cases[MISS].last_delivery)

    def _reference_ends(self, starts: Ints, periods: Ints | int) -> Ints:
        healthy = self.healthy_periods
        return np.minimum(healthy.searchsorted(healthy[starts] + periods), len(healthy) - 1)

    def reference(self, starts: Ints, periods: Ints | int = REFERENCE_PERIODS) -> Floats:
        """By kind, start and lag: the sum of so many healthy periods before each start."""
        ends = self._reference_ends(starts, periods)
        used = slice(starts.min() + 1, ends.max() + 1)
        ages = np.arange(used.start, used.stop)
        is_in = (ages > starts[:, None]) & (ages <= ends[:, None]) & self.is_healthy[used]
        sums: Floats = (is_in.astype(float) @ self.new[:, used]).cumsum(axis=2)
        return np.maximum(sums, 0, out=sums)

    def past_rises(self, skipped: int) -> PastRises:
        """Each span's rise as it was seen at the end of each period but the `skipped` newest."""
        ages, spans = len(self.is_healthy), SPANS[:, None]
        catches, misses = self._references(self.counts)
        known = catches + misses
        rates = misses / np.maximum(known, _TINY)
        counts = np.array([self.counts[CATCH] + self.counts[MISS], self.counts[MISS]])
        totals = sums_before(np.vstack([counts[:, :, -1], ~self.is_healthy]))
        # By span and end. The young periods of a span have not reached the last lag.
        ends, lags = np.arange(skipped, ages), np.arange(self.lags - 1)
        starts, young = np.minimum(ends + spans, ages - 1) - 1, np.minimum(SPANS, len(lags))
        by_lag = counts[:, np.minimum(ends[:, None] + lags, ages - 1), lags]
        until = totals.take(starts + 1, axis=1)
        older = until[:2] - totals[:2].take(ends + young[:, None], axis=1, mode="clip")
        size, misses = sums_before(by_lag).take(young, axis=2).swapaxes(1, 2) + older
        expected = older[0] * rates[starts, -1]
        for at in range(len(SPANS)) if len(lags) else ():
            usual = rates[skipped + SPANS[at] - 1 :, : young[at]]
            expected[at, : len(usual)] += np.vecdot(by_lag[0, : len(usual), : young[at]], usual)
        compared = known[starts, np.minimum(spans, self.lags) - 1]
        used = (ends + spans < ages) & (size > 0) & (compared >= size)
        used &= until[2] == totals[2, ends]
        if len(self.new) > CATCHABLE:
            used &= ~self._are_stalled(ends, starts)
        size, compared = np.where(used, [size, compared], np.nan)
        rises = angle_of_counts(misses, size)
        rises -= angle((expected + 1 / 8) / (size + 1 / 4))
        return PastRises(SPANS, rises, 1 / (4 * size + 2) + 1 / (4 * compared))

    def _references(self, counts: Floats) -> Floats:
        """As `reference`, for a start at every age."""
        sums = np.cumsum(counts * self.is_healthy[:, None], axis=1)
        ends = self._reference_ends(np.arange(len(self.is_healthy)), REFERENCE_PERIODS)
        return np.maximum(sums.take(ends, axis=1) - sums, 0)

    def _are_stalled(self, ends: Ints, starts: Ints) -> Bools:
        """Such a span's rise is allowed for, and so is none of the ordinary ups and downs."""
        kinds = slice(CATCHABLE, CATCHABLE_LABELED + 1)
        totals = sums_before(self.so_far[kinds])
        made, labeled = totals.take(starts + 1, axis=1) - totals[:, None, ends]
        made_before, labeled_before = self._references(self.so_far[kinds, :, None])[:, starts, 0]
        share = np.minimum(labeled_before / np.maximum(made_before, 1), 1)
        made = np.maximum(made, 0)  # of a span that reaches past the oldest period
        return np.asarray(
            made * share - labeled > _STALLED_Z * np.sqrt(made * share * (1 - share) + 1)
        )

    def hastened(self) -> Hastened:
        """When a backlog is cleared, misses of all ages come at once.

        Older periods show it, as they grow by more than usual from what they already had, which no
        rise in the rate explains. Younger ones are taken to have lost as much of their backlog.
        """
        misses, lags, ages = (
            self.counts[MISS],
            np.arange(self.lags),
            np.arange(len(self.is_healthy)),
        )
        usual = chain_ladder.development(*_as_triangle(misses), enough=np.inf).shares
        hazards = np.zeros(len(ages))  # beyond the usual, in each period, by its age
        is_steady = self.last_delivery is None  # a delivery has been spread back already
        for length in (n for n in _HASTENED_NOW_Z if n < self.lags and is_steady):
            before = lags[(usual >= _SETTLED_SHARE) & (usual < 0.999) & (lags + length < self.lags)]
            ends = ages[: min(SPANS[-1], len(ages) - length - before.max(initial=0))]
            made = ends[:, None] + length + before
            had, growth = misses[made, before].clip(0), usual[before + length] / usual[before] - 1
            new = (misses[made, before + length] - had).sum(axis=1).clip(0)
            expected, variance = had @ growth, had @ (growth * (1 + growth)) + 1
            z = (
                2
                * (np.sqrt(new + 3 / 8) - np.sqrt(expected + 3 / 8))
                * np.sqrt((expected + 1) / variance)
            )
            waiting = had @ ((1 - usual[before + length]) / usual[before]) + 1
            share = ((new + np.sqrt(variance) - expected) / waiting).clip(0, 0.999)
            found = (
                -np.log1p(-share)
                / length
                * (z > np.where(ends, _HASTENED_Z, _HASTENED_NOW_Z[length]))
            )
            for later in range(length):
                covered = hazards[later : later + len(ends)]
                np.maximum(covered, found, out=covered)
        shares = usual.take(ages, mode="clip")
        odds = self.so_far[MISS].sum() / max(self.so_far[CATCH] @ shares, 1)
        return Hastened((1 - shares) * -np.expm1(-np.cumsum(hazards)), float(odds))


def _as_triangle(counts: Floats) -> tuple[Floats, Bools]:
    """As the chain ladder takes one kind: new labels by lag, oldest first, and which are final."""
    reached = np.arange(len(counts))[:, None] >= np.arange(counts.shape[1])
    return np.diff(counts, prepend=0).clip(0)[::-1], reached[::-1]


class LabelRates(NamedTuple):
    """How the labeling of recent periods departs from that of earlier ones, for each start."""

    audit: Floats  # the factor by which a change of the audit rate has raised the odds of a miss
    is_stalled: Bools  # clearly fewer of the predictions that could be catches have a label

    @classmethod
    def of(
        cls, recent: Floats, earlier: Floats, since: Floats, audits_find_misses: bool, z: float = 2
    ) -> Self:
        """A change of the audit rate counts from `z` standard errors."""

        def usual(labels: int, predictions: int) -> tuple[Floats, Floats, Floats]:
            """The labels since each start, those expected, and the error of their difference."""
            rate = np.minimum(earlier[labels] / np.maximum(earlier[predictions], 1), 1)
            # A prediction that comes in the same instant as its label may be counted after it.
            expected = since * np.maximum(recent[predictions], recent[labels]) * rate
            variance, total = (expected * (1 - rate)).sum(axis=1), expected.sum(axis=1)
            variance *= 1 + total / (earlier[labels] * since).max(axis=1).clip(1)
            return since @ recent[labels], total, np.sqrt(variance + 1)

        seen, expected, error = usual(AUDITED, AUDITABLE)
        more, fewer = (seen, expected) if audits_find_misses else (expected, seen)
        changed = (more - fewer > z * error) & (expected >= 1)
        seen, expected, error = usual(CATCHABLE_LABELED, CATCHABLE)
        audit = np.where(changed, more / np.maximum(fewer, 1), 1)
        return cls(audit, expected - seen > _STALLED_Z * error)


@dataclass(frozen=True)
class AgeComparison:
    """The periods since each start against health. All but `misses` are by start and age."""

    misses: Floats
    cases: Floats
    expected: Floats  # the healthy miss rate
    null: Floats  # the same, raised for its uncertainty
    since: Floats  # 1 for the periods from the start on, else 0
    usual_odds: Floats | float = 1.0  # by start: a factor on the healthy odds, for a known cycle

    @classmethod
    def of(
        cls,
        recent: Floats,
        earlier: Floats,
        starts: Ints,
        given: Floats | None,
        audits_find_misses: bool,
    ) -> Self:
        """Compares the counts so far, by kind and age, with a reference by kind, start and age.

        `given` holds the healthy odds by age, and their upper bound; else they are learned.
        """
        since = (np.arange(recent.shape[1]) <= starts[:, None]).astype(np.float64)
        catches, misses, audit = recent[CATCH], recent[MISS], np.ones(1)
        if len(recent) > CATCHABLE:
            rates = LabelRates.of(recent, earlier, since, audits_find_misses)
            # Flagged cases that are no longer labeled may all have been catches.
            usual_catches = recent[CATCHABLE] * earlier[CATCH] / np.maximum(earlier[CATCHABLE], 1)
            catches = np.maximum(catches, usual_catches * rates.is_stalled[:, None])
            audit = rates.audit[:, None]
        cases = since * (catches + misses)
        if given is None:
            usual, missed = earlier[CATCH], earlier[MISS]
            # An error in the reference is repeated in every period, so it weighs more the more
            # cases are compared with it.
            tested, known = cases.sum(axis=1), (usual + missed)[:, -1]
            z = (1 + 2 * tested / (tested + known + _TINY))[:, None]
            variance = missed * (1 + missed / np.maximum(usual, 1))
            raised = missed + z * np.sqrt(variance + z * z / 4) + z * z / 2
        else:
            usual, (missed, raised) = np.ones_like(since), given
        missed, raised = missed * audit, raised * audit
        expected = (missed + _TINY**2) / (missed + usual + _TINY**2)
        return cls(misses, cases, expected, raised / (raised + usual), since)

    @cached_property
    def totals(self) -> tuple[Floats, Floats, Floats]:
        """By start: the cases, their miss rate, and the healthy one."""
        cases = self.cases.sum(axis=1)
        misses, expected = self.since @ self.misses, (self.cases * self.expected).sum(axis=1)
        return cases, misses / np.maximum(cases, _TINY), expected / np.maximum(cases, _TINY)

    def log_ratios(self) -> Floats:
        """By rise, start and age."""
        rises = RISES[:, None, None]
        gain = np.log(rises) * (self.misses * self.since)
        odds = self.null * np.reshape(self.usual_odds, (-1, 1))
        return np.asarray(gain - self.cases * np.log1p((rises - 1) * odds / (odds + 1 - self.null)))

    def has_risen(self, credit: Floats) -> bool:
        """`credit` is that of each start."""
        logs = self.log_ratios().sum(axis=2)
        statistic = np.exp(np.minimum(logs, 100)).mean(axis=0) @ credit
        return bool(statistic >= 1 and logs[:, credit > 0].max() >= spike.MIN_ALARM_CUSUM)

    def likeliest_start(self, among: Bools) -> int:
        return int(np.where(among, self.log_ratios().sum(axis=2).max(axis=0), -np.inf).argmax())

    def is_healthy_from(self, age: int) -> bool:
        """Whether the periods from the last start to this age have hardly any extra misses."""
        expected = self.cases[-1, age:] @ self.expected[-1, age:]
        return bool(self.misses[age:].sum() < _HARDLY_MORE * expected)

    def time_per_miss(self, period: int) -> float:
        """At the healthy rate, since the last start."""
        cases, _, baselines = self.totals
        return float(self.since[-1].sum() * period / max(cases[-1] * baselines[-1], _TINY))

    def recoveries(self, period: int) -> Bools:
        """By age: whether the periods since then favour health, as in `stats.spike`. It reads
        the last start."""
        # At an age by which no catch was ever labeled, a few early ones would look like health.
        latest = (self.log_ratios() * (self.expected < 1))[:, -1].cumsum(axis=1)
        return spike.is_over(-latest, latest[:, -1:], self.time_per_miss(period))


def shares_by_lag(rate: float, table: AgeTable) -> Floats | None:
    """By lag, if the rate ends up as `rate`: the misses, their upper bound, and the catches.

    The chain ladder gives the share of each kind that is labeled by each lag. It takes the oldest
    period as complete, which overstates the odds while misses still come, and understates them
    while catches do: then there is no answer.
    """
    counts = table.counts * table.is_healthy[:, None]
    oldest = int(np.flatnonzero(counts[:, :, -1].any(axis=0)).max(initial=0))
    halfway = min(oldest // 2, SPANS[-1] // 2)
    # Two misses at once, so that a few late ones prove no long tail.
    prior = np.full((table.lags, table.lags), 2.0 / table.lags)
    catches, misses = (
        chain_ladder.development(*_as_triangle(kind), enough=np.inf)
        for kind in (counts[CATCH], np.vstack([counts[MISS], prior]))
    )
    developed = catches.shares[min(halfway, table.lags - 1)]
    seen = counts[CATCH, halfway:, min(halfway, table.lags - 1)].sum()
    if oldest < 2 or developed < _DEVELOPED or seen < _DEVELOPED_CATCHES:
        return None
    variance = np.append(np.cumsum(misses.variances[:0:-1])[::-1], 0)
    in_the_end = np.tril(counts[MISS]).sum(axis=0) / np.maximum(misses.shares, _TINY)
    in_the_end = np.maximum.accumulate(in_the_end[::-1])[::-1]
    raised = misses.shares * np.exp(np.sqrt(variance)) + 1 / np.maximum(in_the_end, 1)
    missed = np.array([misses.shares, np.minimum(raised, 1)])
    return np.vstack([rate * missed, (1 - rate) * np.maximum(catches.shares * developed, _TINY)])
