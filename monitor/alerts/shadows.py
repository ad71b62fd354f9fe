"""When each version was a shadow, and a delay triangle without those cases.

They would count a case twice, and look like a rise where labels follow the version that serves.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from monitor.alerts.releases import Release
from monitor.config.models import VERSION
from monitor.counts.calendar import Period
from monitor.counts.delays import GrowingTriangle
from monitor.counts.model import CountedModel
from monitor.counts.serving import roles
from monitor.counts.triangle import Triangle


class Shadow(NamedTuple):
    """A version, and the times of the predictions that it made as a shadow."""

    name: str
    segment: int
    span: Period
    or_else: str | None = None  # the other version, if the labels do not tell which one served


def shadows_of(releases: list[Release], counts: CountedModel, time: int) -> list[Shadow]:
    """By the labels that came before this time."""
    if not (versions := counts.segments.get(VERSION)):
        return []
    found, by_version = [], counts.delays.triangles.get(VERSION)
    known = [release for release in releases if release.name in versions.names]
    for newer, span in ((release, release.overlap) for release in known if release.overlap):
        others = (r.name for r in known if r.name != newer.name and r.until > span.since)
        names = [newer.name, *others][:2]
        segments, parts = [*map(versions.names.index, names)], []
        if by_version and len(names) == len(counts.settings.class_names) == 2:
            rows = (by_version.of_span(time, segment, span) for segment in segments)
            parts = roles(next(rows), next(rows), span, time)
        found += [Shadow(names[serves], segments[serves], part) for serves, part in parts]
        if not parts:
            found.append(Shadow(newer.name, segments[0], span, *names[1:]))
    return found


@dataclass(kw_only=True)
class WithoutShadows(GrowingTriangle):
    """It gives the shadows' rows again, with the opposite sign."""

    by_version: GrowingTriangle
    shadows: Callable[[int], list[Shadow]]  # as of a time
    field: str | None  # by which its own rows go: the version, or none

    def as_of(self, time: int, segment: int | None, since: int, came_from: int) -> list[Triangle]:
        found = super().as_of(time, segment, since, came_from)
        for _, version, span, _ in (s for s in self.shadows(time) if s.span.until > since):
            rows = self.by_version.of_span(time, version, span, came_from)
            rows = rows.where(rows.period >= since)
            found.append(
                replace(rows, segment=rows.segment * bool(self.field), counts=-rows.counts)
            )
        return found
