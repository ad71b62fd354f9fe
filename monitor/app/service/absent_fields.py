"""Warns of a segment or feature that no row has, since its name is probably mistyped."""

import logging

from monitor.config.models import VERSION, parts_of
from monitor.config.monitoring import Monitoring
from monitor.events.batch import ABSENT, Batch
from monitor.text import quoted

log = logging.getLogger(__name__)


class AbsentFields:
    """Remembers the fields that rows had since the start, so as to warn once of each other one."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._warned: set[str] = set()

    def check(self, batch: Batch, monitoring: Monitoring) -> None:
        self._seen |= batch.fields
        for events in batch.events:
            settings = monitoring.settings_of(events.model)
            named = [
                part
                for name in settings.segments
                if name not in self._seen
                for part in parts_of(name)
            ]
            absent = {*named, *settings.features} - self._seen - self._warned - {VERSION}
            if absent and (events.predicted != ABSENT).any():  # a label alone needs none
                self._warned |= absent
                for name in sorted(absent):
                    log.warning("no row so far has the field %s; check its name", quoted(name))
