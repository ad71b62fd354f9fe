"""Renders a snapshot as Prometheus metrics."""

from monitor.outputs.prometheus.collector import SnapshotCollector

__all__ = ["SnapshotCollector"]
