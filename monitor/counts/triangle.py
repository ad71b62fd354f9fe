"""The reporting triangle: labels by their prediction's period, their delay and their cell.

Delays run from seconds to months, so both axes grow geometrically. Ages have four bins to each
doubling. A period is between a 32nd and a 16th of its own age long, so the triangle grows only with
the logarithm of the time covered.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.stats.arrays import Ints, run_starts
from monitor.stats.cells import Cells

_SHORTEST = 17  # 2**17 microseconds: the first bin of ages, and the shortest period
_PERIODS_IN_AN_AGE = 16
_MOST_CLASSES_APART = 8

AGES = np.rint(2 ** (_SHORTEST + np.arange(141) / 4)).astype(np.int64)  # where each bin ends
PREDICTED = len(AGES)  # in place of a bin: the row counts predictions, and its cell is their class


def delay_cells(label: Ints, predicted: Ints, classes: int) -> Ints:
    """`label * classes + predicted`. With many classes, all wrong labels are taken for one."""
    label = label.astype(np.int64)
    if classes > _MOST_CLASSES_APART:
        label = np.where(label == predicted, label, (predicted + 1) % classes)
    return np.asarray(label * classes + predicted)


def period_lengths(times: Ints, now: int) -> Ints:
    """A power of two. The periods at a later `now` are unions of those at an earlier one."""
    ages = np.maximum(now - times, 1)
    lengths = 1 << np.maximum(np.frexp(ages // _PERIODS_IN_AN_AGE)[1] - 1, _SHORTEST).astype(int)
    ends_too_late = now - (times // lengths + 1) * lengths < _PERIODS_IN_AN_AGE * lengths
    return np.asarray(np.maximum(lengths >> ends_too_late, 1 << _SHORTEST))


@dataclass(frozen=True)
class Triangle:
    period: Ints  # its start
    age: Ints  # a bin, or PREDICTED
    cell: Ints
    counts: Ints

    @classmethod
    def of_labels(cls, predicted_at: Ints, delays: Ints, cells: Ints, sign: Ints) -> Self:
        ages = np.minimum(np.searchsorted(AGES, delays), len(AGES) - 1)
        return cls(predicted_at, ages, cells, sign)

    @classmethod
    def of_predictions(cls, times: Ints, predicted: Ints) -> Self:
        return cls(times, np.full(len(times), PREDICTED), predicted, np.ones(len(times), np.int8))

    @classmethod
    def merged(cls, parts: Sequence[Self], now: int) -> Self:
        """In the periods of `now`, oldest first."""
        none = np.empty(0, np.int64)
        times, age, cell, counts = (
            np.concatenate([none, *(getattr(part, name) for part in parts)])
            for name in ("period", "age", "cell", "counts")
        )
        starts = run_starts(times >> _SHORTEST)  # each of these runs lies in one period
        firsts = times.take(starts)
        periods, numbers = np.unique(firsts & -period_lengths(firsts, now), return_inverse=True)
        numbers = np.repeat(numbers, np.diff(starts, append=len(times)))
        shape = len(periods), PREDICTED + 1, int(cell.max(initial=0)) + 1
        summed = Cells.of((numbers * shape[1] + age) * shape[2] + cell, counts)
        numbers, age, cell = np.unravel_index(summed.keys, shape)
        return cls(periods[numbers], age, cell, summed.counts)

    def __len__(self) -> int:
        return len(self.period)
