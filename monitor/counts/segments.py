"""The values of a segment field, numbered as they first appear, up to a cap."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from monitor.config.spelling import segment_name
from monitor.events.columns.factor import Factor
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Bools, Ints
from monitor.store.records import windows as records
from monitor.times import NO_TIME

OVERFLOW = "__other__"

_UNSEEN = -1


class Segments:
    """All of a model's windows by one field share it."""

    def __init__(self, cap: int, rename: Callable[[str], str], names: list[str]) -> None:
        self.cap, self._rename = cap, rename
        self._set(names, [NO_TIME] * len(names), [NO_TIME] * len(names))
        self.removed_at = NO_TIME  # when one last left

    def _set(self, names: list[str], admitted_at: list[int], last_seen: list[int]) -> None:
        self.names = names  # replaced, never changed, since views hold it
        self._ids = {name: id_ for id_, name in enumerate(names)}
        self._admitted_at = np.array(admitted_at, np.int64)
        self.last_seen = np.array(last_seen, np.int64)

    def ids_of(self, values: Factor, processed_at: Ints) -> Ints:
        known = [self._ids.get(written, _UNSEEN) for written in values.names]
        ids = np.array(known, np.int16).take(values.codes)
        if _UNSEEN in known:
            codes, first_rows = np.unique(values.codes[ids == _UNSEEN], return_index=True)
            for code in codes[np.argsort(first_rows)].tolist():
                known[code] = self._admit(self._rename(segment_name(values.names[code])))
            ids = np.array(known, np.int16).take(values.codes)
        if len(self._ids) > len(self.names):
            first = np.full(len(self._ids) - len(self.names), processed_at[0])
            self._admitted_at = np.append(self._admitted_at, first)
            self.names, self.last_seen = list(self._ids), np.append(self.last_seen, first)
        self.last_seen[np.flatnonzero(np.bincount(ids))] = processed_at[-1]
        return ids

    def _admit(self, name: str) -> int:
        if name not in self._ids and self._room <= 0:
            name = OVERFLOW
        return self._ids.setdefault(name, len(self._ids))

    @property
    def _room(self) -> int:
        return self.cap - len(self._ids) + (OVERFLOW in self._ids)

    def without_lost_retractions(self, outcomes: Outcomes, ids: Ints) -> Outcomes:
        """What was counted under a name that has left since cannot be taken back from its heir."""
        counted_at = outcomes.first_counted_at
        if self.removed_at == NO_TIME or counted_at.min() > self.removed_at:
            return outcomes
        is_heir = (self._admitted_at[ids] > counted_at) | (ids == self._ids.get(OVERFLOW))
        is_lost = is_heir & (counted_at <= self.removed_at)
        return replace(outcomes, first_counted_at=np.where(is_lost, NO_TIME - 1, counted_at))

    def to_evict(self, values: Factor, are_idle: Callable[[], Bools]) -> list[str]:
        """The longest idle, to make room for these values. With a large cap, some to spare."""
        if len(values.names) <= self._room:
            return []
        unknown = [name for name in values.distinct().names if name not in self._ids]
        coming = {self._rename(segment_name(name)) for name in unknown}
        if (lacking := len(coming - self._ids.keys()) - self._room) <= 0:
            return []
        idle, staying = np.flatnonzero(are_idle()), {*coming, *values.names, OVERFLOW}
        names = (self.names[id_] for id_ in idle[np.argsort(self.last_seen[idle], kind="stable")])
        return [name for name in names if name not in staying][: max(lacking, self.cap // 50)]

    def remove(self, gone: list[str], now: int) -> Ints:
        """Returns each old id's new one, or -1."""
        self.removed_at = now
        return self._renumber([None if name in gone else name for name in self.names])

    def apply_renames(self) -> Ints | None:
        """Likewise, if any name has changed."""
        names: list[str | None] = [*map(self._rename, self.names)]
        return None if names == self.names else self._renumber(names)

    def _renumber(self, names: list[str | None]) -> Ints:
        kept: dict[str, int] = {}
        ids = np.array([-1 if n is None else kept.setdefault(n, len(kept)) for n in names], int)
        own, (admitted_at, last_seen) = ids >= 0, np.full((2, len(kept)), NO_TIME)
        admitted_at[ids[own]] = self._admitted_at[own]
        np.minimum.at(admitted_at, ids[own], self._admitted_at[own])
        np.maximum.at(last_seen, ids[own], self.last_seen[own])
        self._set(list(kept), admitted_at.tolist(), last_seen.tolist())
        return ids

    def set_back(self, now: int) -> None:
        self.removed_at = min(self.removed_at, now)
        self._admitted_at = np.minimum(self._admitted_at, now)
        self.last_seen = np.minimum(self.last_seen, now)

    def save(self) -> records.Segments:
        times = self._admitted_at.tolist(), self.last_seen.tolist()
        return records.Segments(self.cap, self.names, *times, self.removed_at)

    def restore(self, stored: records.Segments) -> None:
        self._set(stored.names, stored.admitted_at, stored.last_seen)
        self.removed_at = stored.removed_at
