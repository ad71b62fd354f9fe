"""When each segment's predictions were made, which decides how many of its labels have come."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from monitor.counts.triangle import Triangle
from monitor.stats.arrays import Bools, Floats, Ints, sums_at
from monitor.stats.cells import Cells
from monitor.stats.pooling import PooledPeriods


class SegmentTraffic(NamedTuple):
    """Counts of predictions. Segments are numbered as `names`, and periods as their reader's."""

    names: Sequence[str]
    segment: Ints
    period: Ints
    predicted: Ints
    counts: Ints

    @classmethod
    def of(
        cls, parts: Sequence[Triangle], names: Sequence[str], starts: Ints, classes: int
    ) -> Self:
        """In the periods with these starts. It does not depend on how the parts were merged."""
        rows, periods = Triangle.joined(parts or [Triangle.empty()]), max(len(starts), 1)
        period = np.maximum(starts.searchsorted(rows.period, "right") - 1, 0)
        keys = (rows.segment * np.int64(periods) + period) * classes + rows.cell
        cells = Cells.of(keys, rows.counts)
        rest, predicted = np.divmod(cells.keys, classes)
        return cls(names, rest // periods, rest % periods, predicted, cells.counts)

    def only(self, names: Sequence[str]) -> Self:
        """Of these segments, in their order."""
        places = {name: at for at, name in enumerate(names)}
        segment = np.array([places.get(name, -1) for name in self.names], int).take(self.segment)
        return self._replace(names=names, segment=segment)._where(segment >= 0)

    def of_class(self, predicted: int) -> Self:
        return self._where(self.predicted == predicted)

    def _where(self, is_kept: Bools) -> Self:
        return type(self)(self.names, *(column.compress(is_kept) for column in self[1:]))

    def shares(self, window: PooledPeriods, made: Floats, held: Floats, own: Floats) -> Floats:
        """For each segment, the share of its labels in a window that has come.

        Periods are as in `window`, whose first is older than these rows. A segment's predictions
        that these rows lack are taken to be spread like all such predictions.

        Args:
            made: By period, the model's predictions.
            held: Those of them that are in the window.
            own: By segment, its predictions in the window.
        """
        period = self.period + 1
        part = self.counts / np.maximum(made, 1).take(period)  # of its period's predictions
        lacking = 1 - sums_at(period, part, len(made)).clip(0, 1).round(9)

        def by_segment(values: Floats) -> Floats:
            return sums_at(self.segment, part * values.take(period), len(own))

        rest = np.maximum(own - by_segment(held), 0) / max(held @ lacking, 1)
        come, total = (
            by_segment(labels) + rest * (labels @ lacking)
            for labels in (window.exposure * window.shares, window.exposure)
        )
        return np.where(total > 0, come / np.maximum(total, 1e-300), window.share).clip(0, 1)
