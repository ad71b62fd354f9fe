"""The predictions that a window is compared with: a stated period, or those before the window."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

from monitor.counts.by_period import PeriodBuckets
from monitor.counts.calendar import Period
from monitor.counts.contents import Parts, WindowSchema
from monitor.counts.merging import RunningSum
from monitor.counts.parts import NamedPart, merged_table
from monitor.counts.recent import REFERENCE_LENGTH
from monitor.figures.predictions import Predictions, Reference
from monitor.figures.table import LabeledTable
from monitor.times import NEVER, NO_TIME

RECENT = "recent"  # the name of those periods in a breakdown


def stated_name(period: Period) -> str:
    return f"reference {period.since} {period.until}"


class _Buckets(NamedTuple):
    """As they are at one time."""

    schema: WindowSchema
    parts: dict[Period, Parts]
    sums: dict[str, RunningSum]


@dataclass(frozen=True)
class Periods:
    """Of one breakdown: those of the labeled predictions and, if it has any, of the others."""

    kinds: list[_Buckets]
    segments: list[str]
    wanted: list[str] | None = None  # the segments of a range, which has its own numbers

    @classmethod
    def of(cls, kinds: list[PeriodBuckets], segments: list[str]) -> Self:
        return cls(
            [
                _Buckets(replace(k.schema, segments=len(segments)), dict(k.buckets), k.sums)
                for k in kinds
            ],
            segments,
        )

    @property
    def all(self) -> list[Period]:
        return sorted({period for kind in self.kinds for period in kind.parts})

    def is_labeled(self, period: Period) -> bool:
        """All but a hundredth of it."""
        labeled, *unlabeled = (
            sum(part.counts.counts.sum() for part in kind.parts.get(period, ()))
            for kind in self.kinds
        )
        return bool(sum(unlabeled) <= labeled / 100)

    def reference(self, periods: list[Period], reader: str) -> Reference | None:
        if not periods:
            return None
        tables = [self._table(kind, periods, reader) for kind in self.kinds]
        return Reference(periods[0].since, periods[-1].until, Predictions(tables))

    def _table(self, kind: _Buckets, periods: list[Period], reader: str) -> LabeledTable:
        parts = [part for period in periods for part in kind.parts.get(period, ())]
        if self.wanted is not None:
            ids = {name: id_ for id_, name in enumerate(self.wanted)}
            named = [NamedPart.of(self.segments, part) for part in parts]
            return merged_table(kind.schema, named, lambda name: ids.get(name, -1), len(ids))
        total = kind.sums[reader]
        return kind.schema.table(cache(lambda n: total.of(n, parts, kind.schema).by_name[n]))


@dataclass(frozen=True)
class References:
    """Of one breakdown at one time."""

    recent: Periods
    stated: Periods | None
    incidents: list[Period]
    normal_since: int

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
        periods = (each for each in self.recent.all if each.since >= self.normal_since)
        return [period for period in periods if since < period.until <= time]

    def _healthy(self, periods: list[Period]) -> list[Period]:
        return [each for each in periods if not any(map(each.overlaps, self.incidents))]
