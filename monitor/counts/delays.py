"""How late a model's labels come: the reporting triangle, and the gaps between their arrivals."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from monitor.counts.triangle import Triangle, delay_cells
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Bools, Ints
from monitor.times import DAY, NEVER, NO_TIME

GAP_UNIT = 10_000  # microseconds; in these, squared gaps add up exactly
_LONGEST_GAP = 7 * DAY // GAP_UNIT
_MOST_PARTS = 64


@dataclass(frozen=True)
class Arrivals:
    """When the labels of one feed came. Times are in `GAP_UNIT`."""

    labels: int = 0
    first: int = 0
    last: int = 0
    squared_gaps: int = 0

    def with_more(self, times: Ints) -> "Arrivals":
        times = times // GAP_UNIT
        first, last = (self.first, self.last) if self.labels else (int(times[0]),) * 2
        newest = np.maximum.accumulate(np.append(last, times))
        squared = int((np.minimum(np.diff(newest), _LONGEST_GAP) ** 2).sum())
        return Arrivals(
            self.labels + len(times), first, int(newest[-1]), self.squared_gaps + squared
        )


class DelaysView(NamedTuple):
    parts: tuple[Triangle, ...]
    last_prediction: int
    arrivals: tuple[Arrivals, ...]


def feed_of(cells: Ints, classes: int) -> Ints:
    """Labels that may come by separate ways: of each cell, or with more classes, right or wrong."""
    return cells if classes == 2 else np.asarray(cells // classes != cells % classes, np.int64)


@dataclass
class LabelDelays:
    """It counts from `since`, when the first prediction came without its label."""

    classes: int
    since: int
    parts: tuple[Triangle, ...] = ()
    last_prediction: int = NO_TIME
    now: int = NO_TIME
    arrivals: list[Arrivals] = field(default_factory=lambda: [Arrivals()] * 4)

    def add_predictions(self, rows: Outcomes, which: Bools) -> None:
        if len(own := np.flatnonzero(which)):
            times = rows.predicted_at[own]
            self.last_prediction = max(self.last_prediction, int(times.max()))
            part = Triangle.of_predictions(times, rows.predicted[own])
            self._add(part, int(rows.processed_at[own[-1]]))

    def add_labels(self, rows: Outcomes) -> None:
        is_whole = rows.prediction_counted_at == NEVER
        counted = ~is_whole | (rows.processed_at > self.since)
        if not counted.any():
            return
        self.add_predictions(rows, counted & is_whole)
        rows = rows.where(counted)
        cells = delay_cells(rows.label, rows.predicted, self.classes)
        delays = rows.time - rows.predicted_at
        part = Triangle.of_labels(rows.predicted_at, delays, cells, rows.sign)
        self._add(part, int(rows.processed_at[-1]))
        feeds = np.where(rows.sign > 0, feed_of(cells, self.classes), -1)
        for feed, arrivals in enumerate(self.arrivals):
            if len(times := rows.time.compress(feeds == feed)):
                self.arrivals[feed] = arrivals.with_more(times)

    def _add(self, part: Triangle, now: int) -> None:
        self.now, parts = max(self.now, now), (*self.parts, part)
        is_due = len(parts) > _MOST_PARTS or sum(map(len, parts)) > 2 * len(parts[0]) + 20_000
        self.parts = (Triangle.merged(parts, self.now),) if is_due else parts

    def rewind_clock(self, now: int) -> None:
        self.parts = tuple(replace(p, period=np.minimum(p.period, now)) for p in self.parts)
        self.since, self.now = min(self.since, now), now
        self.last_prediction, self.arrivals = min(self.last_prediction, now), [Arrivals()] * 4

    def view(self) -> DelaysView:
        return DelaysView(self.parts, self.last_prediction, tuple(self.arrivals))
