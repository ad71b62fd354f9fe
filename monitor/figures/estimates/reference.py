"""The predictions that a window is compared with: a stated period, or those before the window."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

from monitor.counts.buckets import Bucket
from monitor.counts.calendar import Period
from monitor.counts.contents import WindowSchema
from monitor.counts.grids import Grid, OnePeriod
from monitor.counts.model import RECENT, CountedModel, stated_name
from monitor.counts.named import NamedPart, merged_by_name
from monitor.counts.recent import REFERENCE_LENGTH, AbnormalPeriods
from monitor.counts.sums import BucketSums
from monitor.counts.window import WindowContents
from monitor.figures.breakdown import table_of
from monitor.figures.predictions import Predictions, Reference
from monitor.times import NEVER, NO_TIME


class _Buckets(NamedTuple):
    """One breakdown's buckets at one time."""

    schema: WindowSchema
    buckets: list[Bucket]
    sums: dict[str, BucketSums]


@dataclass(frozen=True)
class Periods:
    """One field's predictions in the cells of a grid."""

    kinds: list[_Buckets]  # those with a label and, if it has any, the others
    grid: Grid
    now: int
    segments: list[str]
    wanted: list[str] | None = None  # the segments of a range, which has its own numbers

    @classmethod
    def of(cls, counts: CountedModel, field: str | None, reader: str, grid: Grid, now: int) -> Self:
        kinds = [
            _Buckets(replace(b.schema, segments=len(b.segments)), b.buckets(reader), b.sums)
            for b in counts.by_prediction(field).values()
        ]
        return cls(kinds, grid, now, counts.segments[field].names)

    @classmethod
    def recent(cls, counts: CountedModel, field: str | None, now: int) -> Self:
        return cls.of(counts, field, RECENT, counts.recent.copy(), now)

    @cached_property
    def _by_period(self) -> dict[Period, list[list[Bucket]]]:
        """The buckets of each kind."""
        kinds, kept = self.kinds, self.grid.kept(self.now)
        found = defaultdict[Period, list[list[Bucket]]](lambda: [[] for _ in kinds])
        for number, kind in enumerate(kinds):
            for bucket in kind.buckets:
                if kept.since <= (since := bucket[0].since) < kept.until:
                    found[self.grid.cell(since, self.now)][number].append(bucket)
        return found

    @property
    def all(self) -> list[Period]:
        return sorted(self._by_period)

    def is_labeled(self, period: Period) -> bool:
        """Whether all but a hundredth of it is."""
        labeled, *unlabeled = (
            sum(part.total for _, parts in buckets for part in parts)
            for buckets in self._by_period[period]
        )
        return bool(sum(unlabeled) <= labeled / 100)

    def reference(self, periods: list[Period], reader: str) -> Reference | None:
        if not periods:
            return None
        tables = [table_of(self._contents(at, periods, reader)) for at in range(len(self.kinds))]
        return Reference(periods[0].since, periods[-1].until, Predictions(tables))

    def _contents(self, number: int, periods: list[Period], reader: str) -> WindowContents:
        schema, _, sums = self.kinds[number]
        buckets = [bucket for period in periods for bucket in self._by_period[period][number]]
        if self.wanted is None:
            return WindowContents(schema, sums[reader].of(buckets, schema))
        ids = {name: id_ for id_, name in enumerate(self.wanted)}
        parts = [part for _, parts in buckets for part in parts]
        whole = NamedPart(self.segments, partial(schema.merge_one, parts=parts))
        return merged_by_name(schema, [whole], lambda name: ids.get(name, -1), len(ids))


@dataclass(frozen=True)
class References:
    """All that one field's windows can be compared with, at one time."""

    recent: Periods
    stated: Periods | None
    abnormal: AbnormalPeriods

    @classmethod
    def of(cls, counts: CountedModel, field: str | None, now: int) -> Self:
        stated = None
        if period := counts.stated:
            stated = Periods.of(counts, field, stated_name(period), OnePeriod(period), now)
        return cls(Periods.recent(counts, field, now), stated, replace(counts.recent.abnormal))

    def for_range(self, segments: list[str]) -> Self:
        stated = self.stated and replace(self.stated, wanted=segments)
        return replace(self, recent=replace(self.recent, wanted=segments), stated=stated)

    def before(self, time: int, reader: str) -> Reference | None:
        """For a window that begins at this time. Sums are kept for the same `reader`."""
        if self.stated:
            return self.stated.reference(self.stated.all, "")
        if healthy := self._healthy(earlier := self._earlier(time)):
            return self.recent.reference(healthy, reader)
        found = self.recent.reference(earlier, reader)
        return found and found._replace(has_incident=True)

    def to_calibrate_on(self, time: int, reader: str) -> Iterator[Reference]:
        """The reference; then those parts of recent history that may have labels where it lacks
        them; and last all of it, with the window."""
        healthy = self._healthy(self._earlier(time))
        labeled = [period for period in healthy if self.recent.is_labeled(period)]
        found = (
            self.before(time, reader),
            self.recent.reference(healthy if self.stated else [], reader),
            self.recent.reference(labeled, f"labeled {reader}"),
            self.recent.reference(self._healthy(self._earlier(NEVER)) or self.recent.all, "all"),
        )
        return filter(None, found)

    def _earlier(self, time: int) -> list[Period]:
        since = NO_TIME if time == NEVER else time - REFERENCE_LENGTH
        periods = (
            period for period in self.recent.all if period.since >= self.abnormal.normal_since
        )
        return [period for period in periods if since < period.until <= time]

    def _healthy(self, periods: list[Period]) -> list[Period]:
        return [
            period for period in periods if not any(map(period.overlaps, self.abnormal.incidents))
        ]
