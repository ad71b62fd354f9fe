"""A delay triangle without the cases of shadow versions.

They would count a case twice, and look like a rise where labels follow the version that serves.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from monitor.alerts.evaluator import RuleContext
from monitor.config.models import VERSION
from monitor.counts.delays import GrowingTriangle
from monitor.counts.triangle import KEPT, Triangle
from monitor.times import DAY, HOUR


class Shadow(NamedTuple):
    """A version's segment, and the times of the predictions that it made as a shadow."""

    segment: int
    since: int
    until: int


def shadows_of(context: RuleContext) -> list[Shadow]:
    names = versions.names if (versions := context.counts.segments.get(VERSION)) else []
    return [
        Shadow(names.index(release.name), *span)
        for release in context.releases
        if (span := release.as_shadow) and release.name in names
    ]


@dataclass(kw_only=True)
class WithoutShadows(GrowingTriangle):
    """It gives the shadows' rows again, with the opposite sign."""

    by_version: GrowingTriangle
    shadows: list[Shadow]
    field: str | None  # by which its own rows go: the version, or none

    def as_of(self, time: int, segment: int | None, since: int, came_from: int) -> list[Triangle]:
        found = super().as_of(time, segment, since, came_from)
        for version, start, end in self.shadows:
            unit = HOUR if time - end < KEPT[HOUR] * HOUR - DAY else DAY  # that it tells apart
            for rows in self.by_version.as_of(
                time, version, max(since, start // DAY * DAY), came_from
            ):
                rows = rows.where(rows.period // unit * unit < end)
                found.append(
                    replace(rows, segment=rows.segment * bool(self.field), counts=-rows.counts)
                )
        return found
