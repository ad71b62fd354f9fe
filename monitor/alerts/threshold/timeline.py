"""A window's counts after every outcome and every eviction, without a loop over them."""

import numpy as np

from monitor.alerts.threshold.base import outcome_kinds
from monitor.counts.segmented import SegmentedOutcomes
from monitor.counts.window import Window
from monitor.stats.arrays import Floats, Ints, running_sums

PRESENT, EVICTION, OUTCOME = range(3)


class Timeline:
    """Rows in the order of segment and time. Each segment's first row is its present state."""

    def __init__(
        self,
        window: Window,
        classes: int,
        batch: SegmentedOutcomes | None,
        start: int,
        end: int,
        also: Ints,
    ) -> None:
        """From `start` to `end`, for the segments that change and those in `also`."""
        self._classes, counts = classes, window.counts(start)
        gone, nothing = window.evictions(batch, start, end), np.empty(0, np.int64)
        keys, signs, times = (
            (batch.rows.keys, window.entering(batch), batch.outcomes.processed_at)
            if batch
            else (nothing, nothing, nothing)
        )
        moved = np.concatenate([gone.keys, keys]) // classes**2
        involved = np.flatnonzero(np.bincount(np.concatenate([moved, also])))
        held = np.isin(counts.keys // classes**2, involved)
        # A segment that holds nothing needs a first row too.
        present = np.concatenate([counts.keys[held], involved * classes**2])
        present_counts = np.append(counts.counts[held], np.zeros(len(involved), np.int64))
        gone_at = times[gone.positions] if gone.times is None else gone.times
        kind = np.repeat([PRESENT, EVICTION, OUTCOME], [len(present), len(gone.keys), len(keys)])
        position = np.concatenate([np.full(len(present), -1), gone.positions, np.arange(len(keys))])
        time = np.concatenate([np.full(len(present), start), gone_at, times])
        keys = np.concatenate([present, gone.keys, keys])
        segment = keys // classes**2
        place = segment * (len(times) + 2) + position
        by_time = np.argsort(time, kind="stable")  # evictions stay before outcomes
        order = by_time[np.argsort(place[by_time], kind="stable")]
        self._segments, self._cells = segment[order], keys[order] % classes**2
        self._changes = np.concatenate([present_counts, -gone.counts, signs])[order]
        kind, position, time, place = kind[order], position[order], time[order], place[order]
        # What happens together is seen together: the cells of a bucket, or a row and its eviction.
        together = (place[1:] == place[:-1]) & (time[1:] == time[:-1])
        if gone.times is not None:
            together &= kind[1:] == kind[:-1]
        self._seen = np.flatnonzero(np.append(~together, True)[: len(order)])
        self.segment, self.kind = self._segments[self._seen], kind[self._seen]
        self.time, self.position = time[self._seen], position[self._seen]

    def counts(self, class_id: int) -> Floats:
        """At each row: tp, fp, fn and tn."""
        kinds = outcome_kinds(class_id, *np.divmod(self._cells, self._classes))
        sums = [running_sums(self._changes * (kinds == kind), self._segments) for kind in range(4)]
        return np.stack(sums, axis=1, dtype=float)[self._seen]
