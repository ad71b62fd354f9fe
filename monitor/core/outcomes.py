"""Predictions whose truth is known: what the windows count."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from monitor.core.state import State
from monitor.ingest.events import Columns, Events
from monitor.ingest.factor import Factor
from monitor.stats.arrays import Bools, Ints


@dataclass(frozen=True)
class Outcomes(Columns):
    """In the order of `moment`. `time`, which places an outcome in a window, may be in any."""

    moment: Ints  # the monitor's clock when it learned of the outcome
    weight: Ints  # 1, or -1 to retract an earlier outcome; its replacement comes next
    token: Ints  # the same for an outcome and its retraction; 0 if it cannot be retracted
    counted: Ints  # the moment of the outcome that is retracted
    labeled: Bools  # False where `unlabeled: negative` stood in for a label

    @classmethod
    def of_labeled(cls, events: Events, moment: Ints) -> Self:
        rows = len(events)
        return cls(
            *(events.model, events.time, events.truth, events.predicted),
            *(events.values, events.segments, events.ids),
            moment=moment,
            weight=np.ones(rows, np.int8),
            token=np.zeros(rows, np.int64),
            counted=moment,
            labeled=np.ones(rows, bool),
        )

    def save(self) -> State:
        segments = [vars(factor) for factor in self.segments]
        return vars(self) | {"segments": segments, "ids": self.ids.to_list()}

    @classmethod
    def restored(cls, state: State) -> Self:
        segments = [Factor(**factor) for factor in state["segments"]]
        ids = pl.Series(state["ids"], dtype=pl.String)
        columns: State = state | {"segments": segments, "ids": ids}
        return cls(**columns)
