"""The values of a segment field, numbered as they first appear, up to a cap."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import field

from monitor.config.models import ModelSettings
from monitor.config.spelling import segment_name
from monitor.events.columns.factor import Factor
from monitor.events.outcomes import Outcomes
from monitor.events.records import Record
from monitor.stats.arrays import Bools, Ints
from monitor.times import NEVER, NO_TIME

OVERFLOW = "__other__"

_UNSEEN = -1


class SegmentsState(Record):
    """All but `cap` and `removed_at` are by segment id, and are replaced, never changed."""

    cap: int
    names: list[str] = []
    admitted_at: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    last_seen: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    removed_at: int = NO_TIME  # when one last left


class Segments:
    """All of a model's breakdowns by one field share it. A whole model has the one segment ""."""

    def __init__(
        self, state: SegmentsState, field: str | None, settings: ModelSettings, is_new: bool
    ) -> None:
        self.state, self.field, self.is_new = state, field, is_new
        self._rename: Callable[[str], str] = partial(settings.renamed, field or "")
        self._ids = {name: id_ for id_, name in enumerate(state.names)}

    @classmethod
    def of_model(
        cls, states: dict[str, SegmentsState], settings: ModelSettings
    ) -> dict[str | None, "Segments"]:
        """By field. Under another cap a value could change its segment, so the field is emptied."""
        kept = {field: s for field, s in states.items() if s.cap == settings.cap_of(field)}
        states.clear()
        states |= {
            f: kept.get(f) or SegmentsState(settings.cap_of(f)) for f in settings.counted_fields
        }
        whole = SegmentsState(1, [""], np.array([NO_TIME]), np.array([NO_TIME]))
        by_field = {f: cls(state, f, settings, f not in kept) for f, state in states.items()}
        return {None: cls(whole, None, settings, False)} | by_field

    @property
    def names(self) -> list[str]:
        return self.state.names

    @property
    def room(self) -> int:
        return self.state.cap - len(self._ids) + (OVERFLOW in self._ids)

    def ids_of(self, values: Factor, processed_at: Ints) -> Ints:
        """New values are admitted in the order of their rows, and all count as seen."""
        ids, state = self.admit(values, processed_at), self.state
        last_seen = state.last_seen.copy()
        last_seen[ids] = processed_at  # the last write stays
        state.last_seen = np.maximum(last_seen, state.last_seen)
        return ids

    def admit(self, values: Factor, processed_at: Ints) -> Ints:
        values = values.trimmed()
        known = [self._ids.get(written, _UNSEEN) for written in values.names]
        ids = np.array(known, np.int16).take(values.codes)
        if _UNSEEN not in known:
            return ids
        state, times, unseen = self.state, [], np.flatnonzero(ids == _UNSEEN)
        for row in np.sort(unseen[np.unique(values.codes[unseen], return_index=True)[1]]).tolist():
            name = self.name_of(values.names[code := values.codes[row]])
            name = name if name in self._ids or self.room > 0 else OVERFLOW
            times += [processed_at[row]] * (name not in self._ids)
            known[code] = self._ids.setdefault(name, len(self._ids))
        if times:
            state.names = list(self._ids)
            state.admitted_at = np.append(state.admitted_at, times)
            state.last_seen = np.append(state.last_seen, times)
        return np.array(known, np.int16).take(values.codes)

    def name_of(self, written: str) -> str:
        return written if written in self._ids else self._rename(segment_name(written))

    def has_room_for(self, parts: list[Factor]) -> bool:
        """True only if it surely has."""
        return sum(name not in self._ids for part in parts for name in part.names) <= self.room

    def without_place(self, values: Factor) -> Bools:
        """The rows whose value will find the field full."""
        places = dict[str, int]()  # of the new names, in the order of their first rows
        is_left_out = np.zeros(len(values.names), bool)
        codes, first_rows = np.unique(values.codes, return_index=True)
        for code in codes[np.argsort(first_rows)].tolist():
            if (name := self.name_of(values.names[code])) not in self._ids:
                is_left_out[code] = places.setdefault(name, len(places)) >= self.room
        return is_left_out.take(values.codes)

    def without_lost_retractions(self, outcomes: Outcomes, ids: Ints) -> Outcomes:
        """What was counted under a name that has left cannot be taken from the one that came."""
        counted_at, state = outcomes.first_counted_at, self.state
        if state.removed_at == NO_TIME or counted_at.min() > state.removed_at:
            return outcomes
        came_later = (state.admitted_at[ids] > counted_at) | (ids == self._ids.get(OVERFLOW))
        is_lost = came_later & (counted_at <= state.removed_at)
        return replace(outcomes, first_counted_at=np.where(is_lost, NO_TIME - 1, counted_at))

    def remove(self, gone: list[str], now: int) -> Ints:
        """Returns each old id's new one, or -1. The last segments fill the gaps; others stay."""
        self.state.removed_at, ids = now, np.arange(len(self.names))
        ids[[self._ids[name] for name in gone if name in self._ids]] = -1
        left = np.count_nonzero(ids >= 0)
        ids[ids >= left] = np.flatnonzero(ids[:left] < 0)
        return self._renumber(ids, self.names)

    def apply_renames(self) -> Ints | None:
        """Likewise, if the settings change any name."""
        names, numbers = [*map(self._rename, self.names)], dict[str, int]()
        ids = np.array([numbers.setdefault(name, len(numbers)) for name in names], int)
        return None if names == self.names else self._renumber(ids, names)

    def _renumber(self, ids: Ints, names: list[str]) -> Ints:
        state, (kept,) = self.state, (ids >= 0).nonzero()
        self._ids = {names[old]: int(ids[old]) for old in kept[np.argsort(ids[kept])].tolist()}
        admitted_at, last_seen = (np.full(len(self._ids), time) for time in (NEVER, NO_TIME))
        np.minimum.at(admitted_at, ids[kept], state.admitted_at[kept])
        np.maximum.at(last_seen, ids[kept], state.last_seen[kept])
        state.names, state.admitted_at, state.last_seen = list(self._ids), admitted_at, last_seen
        return ids

    def rewind_clock(self, now: int) -> None:
        state = self.state
        state.removed_at = min(state.removed_at, now)
        state.admitted_at = np.minimum(state.admitted_at, now)
        state.last_seen = np.minimum(state.last_seen, now)
