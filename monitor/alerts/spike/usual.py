"""What is usual for one class in one segment: its ordinary ups and downs, over any span."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from monitor.counts.triangle import PERIODS
from monitor.stats.arrays import Floats
from monitor.stats.label_ages import MISS, REFERENCE_PERIODS, AgeTable
from monitor.stats.variation import Variation, angle, rate_at
from monitor.times import DAY, HOUR, NO_TIME, WEEK

TIME_TO_LEARN_A_CYCLE = 7 * DAY

# Until its own days show otherwise, a model's daily rate is taken to vary by about four points.
# That holds from its third day, so that an early slow rise is not taken for a daily cycle.
_PRIOR_EXCESS = 0.04**2
_STRONG_CYCLE = 0.1**2  # hours that differ by ten points; less is only a prior, which fades
_LEAST_KEPT = 0.75  # of the periods that were learned from, for the next learning to replace it
_ORDINARY_DAY = 2  # standard deviations
_TESTS_Z = 4.3  # about what the tests ask of independent cases, at the default budget
_SAMPLING_Z, _CLUSTERED_Z = 2.5, 3  # what must be left beside the excess
_MOST_FOR_LOOKS = 4  # times the square of the reach, so independent cases are not slowed
# Over a day or more, a rate this far from the baseline toward 100% is never usual.
_OUTAGE = 0.75


def period_for(span: int, most: int) -> int:
    """The shortest of which that span has at most so many."""
    return next((period for period in PERIODS if span <= most * period), PERIODS[-1])


@dataclass
class Usual:
    """It is learned again each time that the history has grown by a quarter, or by two weeks."""

    by_period: dict[int, Variation] = field(default_factory=dict)
    learned_at: int = NO_TIME
    first_case: int = NO_TIME
    rate: float = 0.0  # of the last weeks
    rests_on: dict[int, int] = field(default_factory=dict)  # periods with cases, by their length
    has_strong_cycle: bool = False  # by its predictions; known only where labels are late
    # Alarms that return at one time of day are a cycle. Until it has been learned, a rise within a
    # day must be beyond this reach.
    cycle_known_at: int = NO_TIME
    cycle_reach: float = 0.0

    @property
    def is_clustered(self) -> bool:
        return any(variation.is_clustered for variation in self.by_period.values())

    def is_due(self, time: int) -> bool:
        wait = min((self.learned_at - self.first_case) // 4, 14 * DAY)
        return time - self.learned_at > wait or self.learned_at < self.cycle_known_at <= time

    def note_cycle(self, time: int, rate: float, baseline: float) -> None:
        """The rate is that of its last incident, whose peak was higher."""
        passed = self.cycle_reach * (time < self.cycle_known_at)
        self.cycle_reach = 2 * max(float(angle(rate) - angle(baseline)), passed)
        self.learned_at, self.cycle_known_at = NO_TIME, time + TIME_TO_LEARN_A_CYCLE

    def to_learn(self, time: int, period: int) -> list[int]:
        """The lengths of period that it lacks, shortest first. If it is due, it lacks them all."""
        lengths = sorted({period, *(p for p in (HOUR, DAY) if p > period)})
        if not self.is_due(time):
            return [length for length in lengths if length not in self.by_period]
        self.by_period = {p: known for p, known in self.by_period.items() if p in lengths}
        self.learned_at = time
        return lengths

    def learn(
        self,
        time: int,
        length: int,
        table: AgeTable,
        credit_of: Callable[[int, float], float],
        of_hours: float,
    ) -> None:
        """Learns the ups and downs over periods of one length.

        Args:
            credit_of: The budget of a period of some length with so many cases.
            of_hours: The excess that an hour is assumed to have.
        """
        age, (filled,) = time - self.first_case, table.cases.nonzero()
        if length in self.by_period and len(filled) < _LEAST_KEPT * self.rests_on[length]:
            # A long incident or a pause has emptied its history. A lasting fall counts in the end.
            self.rests_on[length] = int(_LEAST_KEPT * self.rests_on[length])
            return
        self.rests_on[length], weeks = len(filled), filled[:REFERENCE_PERIODS]
        history = int(filled.max(initial=0)) + 1
        mean = table.cases.sum() / max(table.is_healthy[:history].sum(), 1)
        self.rate = float(table.so_far[MISS, weeks].sum() / max(table.cases[weeks].sum(), 1))
        prior = max(
            of_hours * min(HOUR / length, 1), self._prior_of_a_day(age) if length == DAY else 0
        )
        # A break that has not been found yet must not be learned as usual.
        past = table.past_rises(skipped=min(history // 4, max(7, 3 * DAY // length)))
        credit, is_young = credit_of(length, max(mean, 1e-3)), DAY / 2 < age < 7 * DAY
        shorter = (known for period, known in self.by_period.items() if period < length)
        self.has_strong_cycle = of_hours > _STRONG_CYCLE
        is_clustered = self.has_strong_cycle or any(known.is_clustered for known in shorter)
        self.by_period[length] = Variation.learned(past, credit, prior, is_young, is_clustered)

    def _prior_of_a_day(self, age: int) -> float:
        prior = _PRIOR_EXCESS * (age >= 2 * DAY)
        prior *= 2 * math.sqrt(self.rate * (1 - self.rate))  # a rare error varies by less
        if (hourly := self.by_period.get(HOUR)) and hourly.is_clustered:
            return max(prior, float(hourly.at(np.array([24.0]))[0][0]))
        return prior

    def over(self, spans: Floats) -> tuple[Floats, Floats]:
        """The excess variance and its reach: the highest that any length of period has shown."""
        return _highest(tuple(self.by_period.items()), tuple(spans.tolist()))

    def limits(
        self, spans: Floats, cases: Floats, baseline: Floats, z: float = _SAMPLING_Z
    ) -> Floats:
        """The rates above which so many cases in each span are unusual; 1 if none is."""
        reach, start = self.over(spans)[1], angle(baseline)
        outage = angle(baseline + _OUTAGE * (1 - baseline)) - start
        reach = np.where(spans >= DAY, np.minimum(reach, outage), reach)
        z, sampling = max(z, _CLUSTERED_Z * self.is_clustered), 1 / (4 * np.maximum(cases, 0.01))
        # Short spans are looked at often, and on a high day each look may pass the tests.
        for_looks = np.clip(3 * np.log(WEEK / spans), 0, max(_TESTS_Z**2 - z**2, 0)) * sampling
        for_looks = np.minimum(for_looks, _MOST_FOR_LOOKS * reach**2)
        return np.asarray(rate_at(start + np.sqrt(reach**2 + z**2 * sampling + for_looks)))

    def lowest_limit(self, baseline: float) -> float:
        """No span of however many cases is unusual below this rate."""
        daily = self.by_period.get(DAY)
        reach = _ORDINARY_DAY * math.sqrt(daily.excess[0]) if daily else 0
        return min(float(rate_at(angle(baseline) + reach)), baseline + _OUTAGE * (1 - baseline))

    def range(self, span: int, cases: float, baseline: float) -> list[float]:
        """That holds the rate of so many cases in 19 such spans of 20."""
        error = math.sqrt(self.over(np.array([span]))[0][0] + 1 / (4 * max(cases, 1)))
        return list(rate_at(angle(baseline) + np.array([-1.96, 1.96]) * error).tolist())


@lru_cache(64)  # reviews ask for the same spans until the next learning
def _highest(
    by_period: tuple[tuple[int, Variation], ...], asked: tuple[float, ...]
) -> tuple[Floats, Floats]:
    spans = np.array(asked)
    excess, reach = np.zeros((2, len(spans)))
    # Shorter periods cover only the last few days, so they do not speak for several whole ones.
    is_whole_days = (spans % DAY == 0) & (spans > DAY)
    for length, variation in by_period:
        found = np.array(variation.at(np.maximum(spans / length, 1)))
        excess, reach = np.maximum([excess, reach], found * ~(is_whole_days & (length < DAY)))
    if daily := dict(by_period).get(DAY):  # a level that ordinary days reach is no spike
        reach = np.maximum(reach, _ORDINARY_DAY * math.sqrt(daily.excess[0]))
    return excess, reach
