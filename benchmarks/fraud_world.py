"""A seeded world of payments whose labels come late, and its way into the engine.

There are 150 frauds a day, more on weekdays, and the model catches 80%. A caught one is labeled
after about 4 hours, a missed one after about 20 days. Settings that vary are functions of the day.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from monitor.engine.commands import Ingest
from monitor.events.batch import Events, no_ids
from monitor.events.columns.factor import Factor
from monitor.events.outcomes import Outcomes
from monitor.times import DAY, NEVER

START = 21_921 * DAY  # Monday 2030-01-07, 00:00 UTC
CHANGE_DAY = 180
WEEK = np.array([1.15, 1.15, 1.15, 1.15, 1.2, 0.65, 0.55])


@dataclass(frozen=True)
class Constant:
    value: float

    def __call__(self, day):
        return np.full(np.shape(day), float(self.value))


def changing(before, after, start=CHANGE_DAY, end=np.inf):
    return lambda day: np.where((day >= start) & (day < end), after, before)


@dataclass(frozen=True)
class Delay:
    """Log-normal, in days, and under `longest`."""

    median: Callable
    sigma: float
    longest: float = 90

    def draw(self, random, day):
        quantile = random.random(len(day)) * ndtr(self._score(self.longest, day))
        return self.median(day) * np.exp(self.sigma * ndtri(quantile))

    def labeled_by(self, age, day=0):
        return np.minimum(ndtr(self._score(age, day)) / ndtr(self._score(self.longest, day)), 1)

    def _score(self, age, day):
        return np.log(np.maximum(age, 1e-12) / self.median(day)) / self.sigma


HOURS, WEEKS = Delay(Constant(4 / 24), 0.8), Delay(Constant(20), 0.7)
PROMPT = Delay(Constant(1e-8), 0.1)


@dataclass(frozen=True)
class World:
    traffic: Callable = Constant(1)  # multiplies all payments
    frauds: Callable = Constant(150)  # a day
    recall: Callable = Constant(0.8)
    legitimate: float = 0  # a day
    specificity: Callable = Constant(0.995)
    flagged_delay: Delay = HOURS  # every flagged payment is labeled
    passed_delay: Delay = WEEKS
    reported: Callable = Constant(1)  # the chance that a missed fraud is labeled without an audit
    audit: Callable = Constant(0)  # the chance that a passed payment is checked
    regions: int = 1
    scored: Callable = lambda day: day  # when a payment of `day` gets its prediction
    arrival: Callable = lambda day, flagged: day  # when a label that is ready on `day` comes

    def payments(self, seed, days):
        random, each_day = np.random.default_rng(seed), np.arange(days)
        volume = WEEK[each_day % 7] * self.traffic(each_day)
        counts = random.poisson([volume * self.legitimate, volume * self.frauds(each_day)])
        day = np.repeat(np.tile(each_day, 2), counts.ravel()) + random.random(counts.sum())
        order = np.argsort(day := self.scored(day))
        day, fraud = day[order], np.repeat([False, True], counts.sum(axis=1))[order]
        # Normal scores, placed so that the threshold of 0.5 gives the recall and the specificity.
        centre = ndtri(np.where(fraud, self.recall(day), 1 - self.specificity(day)))
        score = ndtr(centre + random.standard_normal(len(day)))
        flagged = score >= 0.5
        delays = self.flagged_delay.draw(random, day), self.passed_delay.draw(random, day)
        comes = self.arrival(day + np.where(flagged, *delays), flagged)
        audited, reported = random.random((2, len(day))) < [self.audit(day), self.reported(day)]
        labeled_at = np.where(flagged | audited | (fraud & reported), time_of(comes), NEVER)
        region = random.integers(self.regions, size=len(day))
        return Payments(time_of(day), labeled_at, fraud, score, region)


HEALTHY = World()
ATTACK = World(frauds=changing(150, 210), recall=changing(0.8, 120 / 210))  # misses triple
BREAK = World(recall=changing(0.8, 0.5))


def time_of(day):
    return START + (np.asarray(day) * DAY).astype(np.int64)


def day_of(time):
    return (time - START) / DAY


@dataclass(frozen=True)
class Payments:
    """In the order of `predicted_at`."""

    predicted_at: np.ndarray
    labeled_at: np.ndarray  # NEVER if no label comes
    fraud: np.ndarray
    score: np.ndarray
    region: np.ndarray

    @property
    def flagged(self):
        return self.score >= 0.5

    def where(self, kept):
        return type(self)(*(column[kept] for column in vars(self).values()))

    def commands(self, ends, by_region=False):
        """An `Ingest` up to each of these times, as the join would give under a long `label_wait`.

        `by_region` is for a config with `segments: [region]`.
        """
        by_label, start = np.argsort(self.labeled_at, kind="stable"), START
        label_times = self.labeled_at[by_label]
        for end in map(int, ends):
            made = np.arange(*np.searchsorted(self.predicted_at, [start, end]))
            labeled = by_label[slice(*np.searchsorted(label_times, [start, end]))]
            since, now = self.predicted_at[labeled], self.labeled_at[labeled]
            outcomes = Outcomes.of_labeled(self.events(labeled, now, by_region), now)
            outcomes = replace(outcomes, predicted_at=since, prediction_counted_at=since)
            times = self.predicted_at[made]
            new = Outcomes.of_unlabeled(self.events(made, times, by_region), times)
            done = replace(
                outcomes,
                time=since,
                label=np.zeros_like(outcomes.label),
                sign=-outcomes.sign,
                first_counted_at=since,
                labeled=~outcomes.labeled,
            )
            unlabeled = Outcomes.joined([new, done])
            unlabeled = unlabeled[np.argsort(unlabeled.processed_at, kind="stable")]
            yield Ingest(
                end,
                [outcomes] if len(outcomes) else [],
                first_seen={"default": start},
                unlabeled=[unlabeled] if len(unlabeled) else [],
            )
            start = end

    def tables(self, until=NEVER):
        """The predictions and the labels that came before this time, as a user's two files."""
        rows = pl.DataFrame(vars(self)).with_row_index("id")

        def dated(time, *columns):
            timestamp = pl.from_epoch(time, "us").dt.replace_time_zone("UTC").alias("timestamp")
            return rows.filter(pl.col(time) < until).sort(time).select("id", timestamp, *columns)

        label = pl.col("fraud").cast(pl.Int8).alias("label")
        return dated("predicted_at", "score", "region"), dated("labeled_at", label)

    def events(self, rows, times, by_region):
        names = [str(region) for region in range(self.region.max() + 1)] if by_region else []
        score = self.score[rows]
        return Events(
            *("default", times, self.fraud[rows].astype(np.int16), (score >= 0.5).astype(np.int16)),
            *([score], [Factor(self.region[rows], names)] if by_region else [], no_ids(len(rows))),
            *(rows, *[Factor.constant("", len(rows))] * 2, np.zeros(len(rows), np.int8)),
        )
