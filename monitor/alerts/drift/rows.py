"""The predictions that a drift rule reads: each once, when it comes, with or without its label."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from monitor.events.outcomes import Outcomes
from monitor.events.records import Array
from monitor.stats.arrays import taken


@dataclass(frozen=True)
class NewPredictions:
    """They are in the order of `arrived`."""

    arrived: Array
    made: Array
    segment: Array
    predicted: Array
    weight: Array
    values: Array  # a column for each input: the scores of the classes, and then the features

    @classmethod
    def of(cls, rows: Outcomes, segment: Array, inputs: Sequence[int], weight: int | None) -> Self:
        """`inputs` and `weight` are places in `rows.values`."""
        weights = np.broadcast_to(1.0, len(rows))
        return cls(
            rows.processed_at,
            np.minimum(rows.predicted_at, rows.processed_at),
            segment,
            rows.predicted,
            weights if weight is None else np.nan_to_num(rows.values[weight], nan=1),
            np.array([rows.values[at] for at in inputs]).T,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        rows = cls(*map(np.concatenate, zip(*(part._columns for part in parts), strict=True)))
        is_in_order = (rows.arrived[1:] >= rows.arrived[:-1]).all()
        return rows if is_in_order else rows[np.argsort(rows.arrived, kind="stable")]

    @property
    def _columns(self) -> list[Array]:
        return [getattr(self, column.name) for column in fields(self)]

    def __len__(self) -> int:
        return len(self.arrived)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(*(taken(column, rows) for column in self._columns))

    def copy(self) -> Self:
        """It does not hold on to the batch that it is a part of."""
        return type(self)(*(column.copy() for column in self._columns))

    def before(self, time: int) -> Self:
        return self[: int(self.arrived.searchsorted(time))]
