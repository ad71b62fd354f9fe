"""Measures how long the work takes, and how far the sources are behind."""

import time
from collections.abc import Iterable, Iterator

from prometheus_client import Histogram
from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from monitor.inputs.sources.base import Delivery

_BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)  # seconds


def duration_histogram(name: str, help: str) -> Histogram:
    return Histogram(f"classifier_{name}_duration_seconds", help, registry=None, buckets=_BUCKETS)


class SourceLags(Collector):
    """Exports the age of each source's watermark or, before its first, of the source."""

    def __init__(self) -> None:
        self._read_through: dict[str, float] = {}

    def expect(self, names: Iterable[str]) -> None:
        """Sets the sources to export. One that outlives a reload keeps its lag."""
        known, now = self._read_through, time.monotonic()
        self._read_through = {name: known.get(name, now) for name in names}

    def note(self, name: str, delivery: Delivery) -> None:
        read_through = self._read_through[name]
        self._read_through[name] = max(read_through, delivery.read_through or read_through)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        help = "Time since the source was last read to its end."
        family = GaugeMetricFamily("classifier_source_lag_seconds", help, labels=["source"])
        for name, read_through in self._read_through.items():
            family.add_metric([name], max(time.monotonic() - read_through, 0))
        yield family
