"""Draws an audit in two passes over the cases, in memory that depends only on the audit's size."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from monitor.config.models import ModelSettings
from monitor.config.monitoring import Monitoring
from monitor.counts.calendar import Period
from monitor.events.batch import ABSENT
from monitor.figures.audit.census import Census
from monitor.join.entries import Entries
from monitor.join.listing import KnownCases, cases_in
from monitor.stats.allocation import Strata
from monitor.stats.arrays import Floats, Ints, running_sums, stable_order
from monitor.stats.metrics.declarations import CLASS_METRICS

Widths = dict[str, dict[str, float]]  # of the 95% intervals, by class and metric


@dataclass(frozen=True)
class Audit:
    """Holds the cases of one model that should be labeled next."""

    model: str
    settings: ModelSettings
    cases: pl.DataFrame  # `id`, `weight`, and `time` where an id does not tell a case; shuffled
    unlabeled: int  # from which they were chosen
    widths: Widths  # expected once they are labeled; empty for a model with tags
    even_widths: Widths  # the same for an even sample
    doubted_widths: Widths  # the same if the scores are far too high, as a rare event's often are
    widths_from: Literal["labels", "scores"]


def audits_of(
    read: Callable[[], Iterable[Entries]],
    monitoring: Monitoring,
    size: int,
    within: Period,
    model: str | None = None,
) -> list[Audit]:
    """Draws an audit for each model with unlabeled cases. `read` must repeat its entries."""

    def all_cases() -> Iterator[KnownCases]:
        for cases in (cases for entries in read() for cases in cases_in(entries, monitoring)):
            is_wanted = (cases.time >= within.since) & (cases.time < within.until)
            if model in (None, cases.model) and is_wanted.any():
                yield cases.where(is_wanted)

    censuses: dict[str, Census] = {}
    for cases in all_cases():
        censuses.setdefault(cases.model, Census(monitoring.settings_of(cases.model))).add(cases)
    samples = {name: _Sample(census, size) for name, census in sorted(censuses.items())}
    for cases in all_cases():
        samples[cases.model].take(cases.where(cases.label == ABSENT))
    return [sample.audit(name) for name, sample in samples.items() if sample.strata.open.any()]


class _Sample:
    """The unlabeled cases are numbered by stratum and then as they come, and numbers are drawn."""

    def __init__(self, census: Census, size: int) -> None:
        self._census, self._size, self.strata = census, size, census.strata()
        self._doubted = census.strata(doubts_scores=True)
        self._expected = self._doubted.allocation(size)
        sizes = self.strata.open.astype(np.int64)
        # The same cases give the same audit, so that a request can be repeated.
        self._random = random = np.random.default_rng([size, zlib.crc32(sizes.tobytes())])
        ends = np.minimum(np.floor(self._expected.cumsum() + random.uniform(1e-6, 1 - 1e-6)), size)
        counts = np.minimum(np.diff(ends, prepend=0).astype(np.int64), sizes)
        self._next = sizes.cumsum() - sizes  # the number of each stratum's next case
        drawn = (
            first + random.choice(cases, count, replace=False)
            for first, cases, count in zip(self._next, sizes, counts, strict=True)
        )
        self._drawn: Ints = np.concatenate(list(drawn))
        self._chosen: list[pl.DataFrame] = []

    def take(self, cases: KnownCases) -> None:
        if not len(cases):
            return
        strata = self._census.keys.searchsorted(self._census.keys_of(cases))
        strata = strata[order := stable_order(strata)]
        numbers = self._next[strata] + running_sums(np.ones(len(order), np.int64), strata) - 1
        self._next += np.bincount(strata, minlength=len(self._next))
        is_drawn = np.isin(numbers, self._drawn)
        chosen, strata = cases[order[is_drawn]], strata[is_drawn]
        weight = self.strata.open[strata] / self._expected[strata]
        self._chosen.append(
            pl.DataFrame({"id": chosen.ids.to_text(), "weight": weight, "time": chosen.time})
        )

    def audit(self, model: str) -> Audit:
        strata, settings, cases = self.strata, self._census.settings, pl.concat(self._chosen)
        is_known = np.isin(strata.predicted, strata.predicted[strata.labeled > 0]).all()
        cases = cases[self._random.permutation(len(cases))]
        return Audit(
            model,
            settings,
            cases if self._census.has_repeated_ids else cases.drop("time"),
            int(strata.open.sum()),
            _widths(strata, self._expected, settings),
            _widths(strata, strata.even(self._size), settings),
            _widths(self._doubted, self._expected, settings),
            "labels" if is_known else "scores",
        )


def _widths(strata: Strata, chosen: Floats, settings: ModelSettings) -> Widths:
    found: Widths = {name: {} for name in settings.reported_classes if not settings.tags}
    for name in ("recall", "precision") if found else ():
        metric, counts = CLASS_METRICS[name], strata.counts(chosen)
        assert metric.interval
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = metric.interval(counts)
        for widths, width in zip(found.values(), (high - low).tolist(), strict=True):
            widths |= {name: width} if width == width else {}
    return found
