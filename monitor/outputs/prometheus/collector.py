"""Exports a snapshot within the limit on series, as objects or as text in pieces."""

import logging
from collections.abc import Callable, Iterator

from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from monitor.config.schema import MAX_SERIES
from monitor.engine.snapshot import Snapshot
from monitor.outputs.prometheus.families import empty_family
from monitor.outputs.prometheus.limit import chosen_segments
from monitor.outputs.prometheus.models import Causes, ModelFamilies
from monitor.outputs.prometheus.segments import SegmentFamily, segment_families
from monitor.outputs.prometheus.text import Encoder, TextWriter
from monitor.text import counted
from monitor.times import HOUR, NO_TIME

log = logging.getLogger(__name__)


class Exporter:
    """Renders scrapes, and logs when it starts and stops leaving out segments."""

    def __init__(self, page_url: Callable[[], str] | None = None) -> None:
        self._is_limited, self._page_url = False, page_url
        self._exported: Causes = {}
        self._worded_at = NO_TIME

    def families(self, snapshot: Snapshot, max_series: int) -> Iterator[Family]:
        whole, by_segment = self._export(snapshot, max_series)
        yield from whole
        yield from (family.with_samples() for family in by_segment)

    def text(
        self, snapshot: Snapshot, max_series: int, encode: Encoder, beside: Collector
    ) -> Iterator[bytes]:
        """What `encode` would write for `families` and then those of `beside`."""
        writer = TextWriter(encode)
        whole, by_segment = self._export(snapshot, max_series)
        yield from map(writer.family, whole)
        for family in by_segment:
            yield from writer.segment_family(family)
        yield encode(beside)

    def _causes(self, snapshot: Snapshot) -> Causes:
        """Keeps an alert's wording for an hour or until it gets worse, since each is a series."""
        if abs(snapshot.now - self._worded_at) >= HOUR:
            self._exported, self._worded_at = {}, snapshot.now
        before, self._exported = self._exported, {}
        for cause in (a.cause for m in snapshot.models.values() for a in m.alerts if a.cause):
            old = before.get(cause.subject)
            is_same = old and (old.time, old.annotations) == (cause.time, cause.annotations)
            self._exported[cause.subject] = old if old and is_same else cause.without_ids()
        return self._exported

    def _export(
        self, snapshot: Snapshot, max_series: int
    ) -> tuple[list[Family], Iterator[SegmentFamily]]:
        models = ModelFamilies(
            snapshot, self._page_url and self._page_url(), self._causes(snapshot)
        )
        whole = list(models.families.values())
        room = max_series - sum(len(family.samples) for family in whole) - 1
        chosen = chosen_segments(snapshot, models.bases, room)
        omitted = sum(len(part.breakdown.segments) - len(part.ids) for part in chosen)
        gauge = empty_family("omitted_segments")
        gauge.add_sample(gauge.name, {}, omitted)
        if omitted and not self._is_limited:
            log.warning(
                "a scrape would pass `max_series` (%s), so it leaves out %s; it has every whole "
                "model and the worst %s. Raise the limit, or use fewer windows or segments.",
                f"{max_series:,}",
                counted(omitted, "segment"),
                counted(sum(len(part.ids) for part in chosen), "segment"),
            )
        elif self._is_limited and not omitted:
            log.info("a scrape has every segment again")
        self._is_limited = bool(omitted)
        return [*whole, gauge], segment_families(chosen)


class SnapshotCollector(Collector):
    """Adds a monitor's metrics to a prometheus-client registry."""

    def __init__(self, take: Callable[[], Snapshot], max_series: int = MAX_SERIES) -> None:
        self._take, self._max_series, self._exporter = take, max_series, Exporter()

    def collect(self) -> Iterator[Family]:
        return self._exporter.families(self._take(), self._max_series)
