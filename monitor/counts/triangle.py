"""The delay triangle: counts by the period of the prediction and the period of its label.

Delays run from seconds to months, so periods widen with their age, and the triangle grows only with
the logarithm of the time that it covers. At each of `PERIODS`, the latest `KEPT` periods and the
first `LAGS` periods of their labels can be told apart. Days are those of UTC. Each row also has the
bin of its delay, which stays as fine however wide its period grows.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from monitor.events.columns.table import Table
from monitor.stats.arrays import Ints, is_one_value
from monitor.stats.cells import Cells
from monitor.times import DAY, HOUR, MINUTE, NEVER, SECOND

AGES = np.rint(2 ** (17 + np.arange(141) / 4)).astype(np.int64)  # where each bin of delays ends
# In place of a bin: the row counts predictions, or those that were taken as negative, or labeled
# events from before any label could be late.
PREDICTED, ASSUMED, EARLY = range(len(AGES), len(AGES) + 3)

LAGS = 128
KEPT = {
    **dict.fromkeys([SECOND, 5 * SECOND, 15 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE], 240),
    **{HOUR: 360, 4 * HOUR: 240, DAY: 400, 7 * DAY: 240},
}
PERIODS = list(KEPT)

MOST_CLASSES_APART = 8

_WIDTHS = np.array(
    [SECOND // 8, SECOND // 2, *PERIODS, 28 * DAY, 196 * DAY]
)  # each divides the next
_KEPT_FOR = np.array([KEPT.get(width, 0) * width for width in _WIDTHS[:-1].tolist()])
_PERIODS_IN_AN_AGE = 16  # a period is at most its age divided by this


def delay_cells(label: Ints, predicted: Ints, classes: int) -> Ints:
    """`label * classes + predicted`. With many classes, all wrong labels are taken for one."""
    label = label.astype(np.int64)
    if classes > MOST_CLASSES_APART:
        label = np.where(label == predicted, label, (predicted + 1) % classes)
    return np.asarray(label * classes + predicted)


def first_overturned_cell(classes: int) -> int:
    """The cells from here on repeat those before, for labels that were corrected or retracted."""
    return classes**2 + classes


def _starts_of_widths(now: int, fine_from: int) -> Ints:
    """From when on periods have each width, the widest first, and without the very widest."""
    kept = np.maximum(_PERIODS_IN_AN_AGE * _WIDTHS[1:], _KEPT_FOR * (_WIDTHS[:-1] >= fine_from))
    return np.asarray(((now - kept) // _WIDTHS[1:] * _WIDTHS[1:])[::-1])


def period_lengths(times: Ints, now: int, fine_from: int = NEVER) -> Ints:
    """The periods at a later `now` are unions of those at an earlier one."""
    return _WIDTHS[::-1].take(_starts_of_widths(now, fine_from).searchsorted(times, "right"))


def period_starts(times: Ints, now: int) -> Ints:
    """Of the periods that a triangle tells apart at `now`, whenever it was last merged."""
    return times - times % period_lengths(times, now, fine_from=0)


@dataclass(frozen=True)
class Triangle(Table):
    """Once merged, its rows are in the order of segment and period."""

    segment: Ints
    period: Ints  # its start
    labeled: Ints  # the start of the label's period
    age: Ints  # the bin of the delay, or PREDICTED, ASSUMED or EARLY
    # As `delay_cells`; of a prediction, its class. With many classes a wrong label has a second
    # row, under `classes**2 + label`. A label that is overturned leaves its row. Under
    # `first_overturned_cell` more, it is added again, and taken back at the age when it fell.
    cell: Ints
    counts: Ints

    def __len__(self) -> int:
        return len(self.period)

    @classmethod
    def empty(cls) -> Self:
        return cls(*[np.empty(0, np.int64)] * 6)

    def merged(self, now: int, fine_from: int = 0) -> Self:
        """In the periods of `now`. `KEPT` holds for the lengths from `fine_from` up."""
        if not len(self):
            return self
        is_instant = is_one_value(self.period) and is_one_value(self.labeled)  # as live events are
        times, labeled = (t[:1] if is_instant else t for t in (self.period, self.labeled))
        starts, widths = _starts_of_widths(now, fine_from), _WIDTHS[::-1]
        firsts = np.append(min(times.min(), starts[0]) // widths[0] * widths[0], starts)
        before = np.append(0, np.cumsum(np.diff(firsts) // widths[:-1]))  # periods, at each width
        level = starts.searchsorted(times, "right")
        width, first = widths.take(level), firsts.take(level)
        number = (times - first) // width
        lag = _lags(labeled, first + number * width, width)
        digits = [self.segment, number + before.take(level), lag, self.age, self.cell]
        lowest = [int(digit.min()) for digit in digits]
        shape = [int(digit.max()) - low + 1 for digit, low in zip(digits, lowest, strict=True)]
        keys = np.zeros(len(self), np.int64)
        for digit, low, size in zip(digits, lowest, shape, strict=True):
            keys = keys * size + (digit - low) if size > 1 else keys
        summed = Cells.of(keys, self.counts)
        found = zip(np.unravel_index(summed.keys, shape), lowest, strict=True)
        segment, number, lag, age, cell = (digit + low for digit, low in found)
        level = before.searchsorted(number, "right") - 1
        period = firsts[level] + (number - before[level]) * widths[level]
        small = segment.astype(np.int16), age.astype(np.int16), cell.astype(np.int32)
        labeled = period + lag * widths[level]
        return type(self)(small[0], period, labeled, *small[1:], summed.counts)

    def of_segment(self, segment: int, since: int) -> Self:
        """Of merged rows: those of the periods from `since` on."""
        start, end = self.segment.searchsorted(np.array([segment, segment + 1], np.int16)).tolist()
        return self[start + int(self.period[start:end].searchsorted(since)) : end]

    def renumbered(self, ids: Ints) -> Self:
        """It must be merged before it is read."""
        return replace(self, segment=ids[self.segment]).where(ids[self.segment] >= 0)


def _lags(labeled: Ints, period: Ints, width: Ints) -> Ints:
    """In periods. Those past `LAGS` are rounded down, by a day at most."""
    if (labeled < period + width).all():
        return np.zeros_like(period)
    lags = np.maximum(labeled - period, 0) // width
    if len(far := np.flatnonzero(lags >= LAGS // 2)):
        labeled, period, width = labeled[far], period[far], width[far]
        steps = np.minimum((labeled - period) // (LAGS // 2), DAY)
        step = np.maximum(_WIDTHS.take(_WIDTHS.searchsorted(steps, "right") - 1), width)
        lags[far] = np.maximum(labeled // step * step - period, 0) // width
    return np.asarray(lags)
