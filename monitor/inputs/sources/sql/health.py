"""Reports how the reading of a query goes, in metrics and in the log."""

import logging
import math
import time

from prometheus_client import CollectorRegistry, Counter, Gauge

from monitor.text import counted, quoted

log = logging.getLogger(__name__)

_REPEAT_AFTER = 60  # seconds between log lines about one source's trouble


class SqlMetrics:
    """The metrics that all `sql` sources share."""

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


class SqlHealth:
    """The metrics and log lines of one source."""

    def __init__(self, name: str, metrics: SqlMetrics) -> None:
        self._name, self._metrics = name, metrics
        self._is_up = self._told_of_nulls = False
        self._warned_at = -math.inf
        metrics.up.labels(name).set(0)
        metrics.missed.labels(name)

    def up(self, cursor: str) -> None:
        if not self._is_up:
            log.info("reading %s by its column %s", self._name, quoted(cursor))
        self._is_up, self._warned_at = True, -math.inf
        self._metrics.up.labels(self._name).set(1)

    def down(self, reason: str) -> None:
        self._is_up = False
        self._metrics.up.labels(self._name).set(0)
        if time.monotonic() - self._warned_at >= _REPEAT_AFTER:
            self._warned_at = time.monotonic()
            log.warning("cannot read %s, retrying: %s", self._name, reason)

    def missed(self, rows: int) -> None:
        self._metrics.missed.labels(self._name).inc(rows)
        log.error(
            "missed %s of %s, which appeared with a cursor that had already been passed; "
            "raise `look_back`, or use a column that grows as rows are written",
            counted(rows, "row"),
            self._name,
        )

    def without_cursor(self, rows: int) -> None:
        if rows and not self._told_of_nulls:
            self._told_of_nulls = True
            found = f"{self._name} has {counted(rows, 'row')} whose cursor is NULL"
            log.warning("%s; such a row is read once it has a value", found)

    def close(self) -> None:
        """After a reload, a query that is no longer read must leave no stale sample."""
        self._metrics.up.remove(self._name)
