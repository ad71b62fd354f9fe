"""The product's engine with one spike rule, fed labeled positives straight from arrays."""

import numpy as np
import polars as pl

from monitor.config.loading import config_of
from monitor.engine.commands import Ingest
from monitor.engine.engine import Engine
from monitor.events.batch import Events
from monitor.events.columns.factor import Factor
from monitor.events.outcomes import Outcomes
from monitor.times import SECOND

_BATCH = 200_000


def monitoring_with(**rule):
    rule = {"name": "Spike", "spike": "false_negatives"} | rule
    settings = {"windows": [1], "segments": ["region"] if "per" in rule else [], "alerts": [rule]}
    return config_of(settings).monitoring


class Rig:
    def __init__(self, monitoring):
        self.engine, self.changes = Engine(monitoring), []

    @property
    def alarms(self):
        return [change for change in self.changes if change.state == "firing"]

    def feed(self, missed, times=None, regions=None):
        """Without times, case n comes at second n, counting from 1 like an alert's `event`."""
        if times is None:
            times = max(self.engine.now, 0) + np.arange(1, len(missed) + 1) * SECOND
        for start in range(0, len(missed), _BATCH):
            part = slice(start, start + _BATCH)
            rows, own = len(missed[part]), times[part]
            segments = []
            if regions is not None:
                segments = [Factor(regions[part], [str(n) for n in range(regions.max() + 1)])]
            events = Events(
                *("default", own, np.ones(rows, np.int16), (~missed[part]).astype(np.int16)),
                *([np.full(rows, np.nan)], segments, pl.Series(dtype=pl.String).clear(rows)),
                *(np.arange(rows), Factor.constant("1", rows), Factor.constant("", rows)),
                np.zeros(rows, np.int8),
            )
            command = Ingest(int(own[-1]), [Outcomes.of_labeled(events, own)])
            self.changes += self.engine.apply(command).transitions
        return self


def misses(random, *stretches):
    """Whether each case is missed, for stretches given as (cases, miss rate)."""
    return np.concatenate([random.random(cases) < rate for cases, rate in stretches])
