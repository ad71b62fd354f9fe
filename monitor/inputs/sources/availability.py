"""Says whether a topic or a query can be read, in a gauge and in the log."""

import logging
import math
import time

from prometheus_client import Gauge

log = logging.getLogger(__name__)

_REPEAT_AFTER = 60  # seconds between log lines about one outage


class Availability:
    """Keeps one sample of an `up` gauge, which starts at 0."""

    def __init__(self, name: str, gauge: Gauge) -> None:
        self._name, self._gauge, self._warned_at, self.is_up = name, gauge, -math.inf, False
        gauge.set(0)

    def up(self, detail: str = "") -> None:
        if not self.is_up:
            log.info("reading %s%s", self._name, detail)
        self.is_up, self._warned_at = True, -math.inf
        self._gauge.set(1)

    def down(self, reason: str) -> None:
        self.is_up = False
        self._gauge.set(0)
        if time.monotonic() - self._warned_at >= _REPEAT_AFTER:
            self._warned_at = time.monotonic()
            log.warning("cannot read %s, retrying: %s", self._name, reason)
