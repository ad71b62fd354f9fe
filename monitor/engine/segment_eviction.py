"""At `max_segments`, a new value takes the place of the segment that has been idle longest.

It is decided for each row at its own time, so no result depends on where a batch ends.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.counts.model import CountedModel
from monitor.counts.segments import OVERFLOW
from monitor.events.columns.factor import Factor
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Ints
from monitor.times import NEVER

# Evicting costs much. A large field evicts a part of its cap at once, and then not for a while.
_LARGE_CAP, _PARTS = 100, 8
_FIRST_STEP = 256  # rows


class ModelRows(NamedTuple):
    """Rows of one model, each kind in the order of `processed_at`."""

    outcomes: Outcomes | None
    unlabeled: Outcomes | None


def add_making_room(
    counts: CountedModel,
    rows: ModelRows,
    add: Callable[[ModelRows], None],
    evict: Callable[[str, list[str], int], None],
) -> None:
    """Adds the rows in pieces. Between two, it evicts from a field at a time."""
    fields, kinds = counts.settings.counted_fields, [kind for kind in reversed(rows) if kind]
    by_field = {field: [kind.segments[at] for kind in kinds] for at, field in enumerate(fields)}
    full = [field for field in fields if not counts.segments[field].has_room_for(by_field[field])]
    if not full:
        add(rows)
        return
    # Within an instant, predictions without a label come first.
    times = np.concatenate([kind.processed_at for kind in kinds])
    order = np.argsort(times, kind="stable")
    times, values = times[order], {field: Factor.joined(by_field[field])[order] for field in full}
    unlabeled_before = np.append(0, np.cumsum(order < len(rows.unlabeled or ())))
    start = 0
    while start < len(times):
        now, end = int(times[start]), len(times)
        for field in full:
            segments = counts.segments[field]
            is_left_out = segments.without_place(values[field][start : start + 1])[0]
            if is_left_out and (idle := _idle_segments(counts, field, now)):
                evict(field, idle, now)
            segments.admit(values[field][start : start + 1], times[start : start + 1])
            end = _next_eviction(counts, field, values[field], times, start, end)
        for field in full:
            counts.segments[field].admit(values[field][start:end], times[start:end])
        first, last = unlabeled_before[[start, end]].tolist()
        outcomes = rows.outcomes and rows.outcomes[start - first : end - last]
        add(ModelRows(outcomes or None, (rows.unlabeled and rows.unlabeled[first:last]) or None))
        start = end


def _next_eviction(
    counts: CountedModel, field: str, values: Factor, times: Ints, start: int, end: int
) -> int:
    """The first row after `start` that may bring one, or `end`."""
    soonest = min(_idle_from(counts, field).min(), times[start] + counts.kept.idle_after)
    first = max(
        int(times.searchsorted(max(soonest, _paused_until(counts, field)), "right")), start + 1
    )
    while first < end:  # in steps that double, since a batch may hold many evictions
        stop = min(2 * first - start + _FIRST_STEP, end)
        later = counts.segments[field].without_place(values[start:stop])[first - start :]
        if later.any():
            return first + int(later.argmax())
        first = stop
    return end


def _idle_segments(counts: CountedModel, field: str, now: int) -> list[str]:
    state, (idle,) = counts.segments[field].state, (_idle_from(counts, field) < now).nonzero()
    if now <= _paused_until(counts, field):
        return []
    longest_first = sorted((state.last_seen[at], state.names[at]) for at in idle.tolist())
    most = state.cap // _PARTS if state.cap >= _LARGE_CAP else 1
    return [name for _, name in longest_first[:most]]


def _paused_until(counts: CountedModel, field: str) -> int:
    state = counts.segments[field].state
    is_large = state.cap >= _LARGE_CAP
    return state.removed_at + counts.kept.idle_after // _PARTS if is_large else -NEVER


def _idle_from(counts: CountedModel, field: str) -> Ints:
    """By segment: after when it has nothing in a time window, and nothing waiting for a label."""
    settings, state = counts.kept, counts.segments[field].state
    needed = np.full(len(state.names), settings.idle_after)
    if unlabeled := counts.by_prediction(field).get("unlabeled"):
        needed[unlabeled.held > 0] = max(settings.idle_after, settings.label_wait)
    return np.where(np.array(state.names) == OVERFLOW, NEVER, state.last_seen + needed)
