"""Declares the metrics of `sql` sources."""

from prometheus_client import CollectorRegistry, Counter, Gauge


class SqlMetrics:
    """Holds the metrics that all `sql` sources share."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self.up = Gauge(
            "classifier_sql_up", "1 while the query can be read.", ["source"], registry=registry
        )
        self.missed = Counter(
            "classifier_sql_missed_rows",
            "Rows that appeared below the look-back, and were not counted.",
            ["source"],
            registry=registry,
        )
