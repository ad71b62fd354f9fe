"""Chooses the audit of a report among all its cases, also those whose label timeout has ended."""

from collections.abc import Iterator

import numpy as np

from monitor.app.replay.spool import Spool
from monitor.config.monitoring import Monitoring
from monitor.counts.calendar import Period
from monitor.figures.audit.sample import Audit, audits_of
from monitor.join.entries import Entries
from monitor.join.inputs import Arriving, JoinInputs
from monitor.join.results import kept_entries
from monitor.join.rules import Joiner
from monitor.times import NO_TIME


def audits_of_spool(spool: Spool, monitoring: Monitoring, size: int, within: Period) -> list[Audit]:
    def joined() -> Iterator[Entries]:
        for batch in spool.batches_by_id():
            arriving = [Arriving.of(events, events.time, monitoring) for events in batch.events]
            joiner = Joiner(JoinInputs(monitoring, [], arriving), watermark=NO_TIME)
            joiner.run(NO_TIME)
            yield kept_entries(joiner, lambda _, counted: np.ones(len(counted), bool))

    return audits_of(joined, monitoring, size, within)
