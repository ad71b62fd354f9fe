"""How late a model's labels come: the reporting triangle, and the gaps between their arrivals."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.counts.triangle import Triangle, delay_cells
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Bools, Ints
from monitor.store.records import estimates as records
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


class LabelDelays:
    def __init__(self, classes: int, since: int) -> None:
        self._classes, self._since = classes, since
        self._parts: tuple[Triangle, ...] = ()
        self._last_prediction = self._now = NO_TIME
        self._arrivals = [Arrivals()] * 4

    def add_predictions(self, rows: Outcomes, which: Bools) -> None:
        if len(own := np.flatnonzero(which)):
            times = rows.predicted_at[own]
            self._last_prediction = max(self._last_prediction, int(times.max()))
            part = Triangle.of_predictions(times, rows.predicted[own])
            self._add(part, int(rows.processed_at[own[-1]]))

    def add_labels(self, rows: Outcomes) -> None:
        is_whole = rows.prediction_counted_at == NEVER
        counted = ~is_whole | (rows.processed_at > self._since)
        if not counted.any():
            return
        self.add_predictions(rows, counted & is_whole)
        rows = rows.where(counted)
        cells = delay_cells(rows.label, rows.predicted, self._classes)
        delays = rows.time - rows.predicted_at
        part = Triangle.of_labels(rows.predicted_at, delays, cells, rows.sign)
        self._add(part, int(rows.processed_at[-1]))
        feeds = np.where(rows.sign > 0, feed_of(cells, self._classes), -1)
        for feed, arrivals in enumerate(self._arrivals):
            if len(times := rows.time.compress(feeds == feed)):
                self._arrivals[feed] = arrivals.with_more(times)

    def _add(self, part: Triangle, now: int) -> None:
        self._now, parts = max(self._now, now), (*self._parts, part)
        is_due = len(parts) > _MOST_PARTS or sum(map(len, parts)) > 2 * len(parts[0]) + 20_000
        self._parts = (Triangle.merged(parts, self._now),) if is_due else parts

    def set_back(self, now: int) -> None:
        self._parts = tuple(replace(p, period=np.minimum(p.period, now)) for p in self._parts)
        self._since, self._now = min(self._since, now), now
        self._last_prediction, self._arrivals = min(self._last_prediction, now), [Arrivals()] * 4

    def view(self) -> DelaysView:
        return DelaysView(self._parts, self._last_prediction, tuple(self._arrivals))

    def save(self) -> records.LabelDelays:
        if len(self._parts) != 1:
            self._parts = (Triangle.merged(self._parts, self._now),)
        arrivals = [
            records.Arrivals(a.labels, a.first, a.last, a.squared_gaps) for a in self._arrivals
        ]
        return records.LabelDelays(
            self._since, self._parts[0].save(), self._last_prediction, arrivals
        )

    def restore(self, stored: records.LabelDelays) -> None:
        self._since, self._parts = stored.since, (Triangle.restored(stored.triangle),)
        self._last_prediction = stored.last_prediction
        self._arrivals = [
            Arrivals(a.labels, a.first, a.last, a.squared_gaps) for a in stored.arrivals
        ]
