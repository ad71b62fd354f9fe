"""How a drift warning opens, gets worse and closes, and what is then learned as usual."""

import numpy as np

from monitor.alerts.drift.gaps import shares_of
from monitor.alerts.drift.state import DriftState, OpenWarning
from monitor.alerts.drift.usual import LONGEST_WITHHELD
from monitor.alerts.drift.verdicts import CLEAR_FROM, Verdicts
from monitor.alerts.evaluator import (
    Key,
)
from monitor.times import DAY, HOUR


def note_unusual(state: DriftState, key: Key, verdict: Verdicts, at: int, now: int) -> bool:
    """Opens the warning or keeps it current, and says whether it has got clearly worse.

    `at` is the place of its class in the verdict.
    """
    span, found, segment, is_open = verdict.span, verdict.found, key[1], key in state.firing
    size = round(float(found.size[0, at, segment]), 4)
    warning = state.warnings[key] if is_open else _open(state, key, verdict, size, now)
    warning.span = max(warning.span, span)
    point = int(np.nanargmax(np.abs(beyond := found.beyond[0, at, segment])))
    share = float(shares_of(found.counts[0, at, segment])[point])
    warning.furthest = point, bool(beyond[point] > 0), share
    is_young = now < warning.settled
    warning.is_clear |= bool(verdict.ratio[0, at, segment] > CLEAR_FROM)
    warning.is_of_scores |= bool(found.ratio_of_scores[0, at, segment] > state.margin[at, segment])
    is_worse = is_open and not is_young and size > warning.worse_from(span)
    if is_worse or (is_young and span <= warning.first_span):
        warning.notified = max(size, warning.notified)
    age = now - warning.began
    warning.refresh_at = now + 1 + (0 if is_young else min(age // 2, DAY))
    return is_worse


def _open(state: DriftState, key: Key, verdict: Verdicts, size: float, now: int) -> OpenWarning:
    span, segment = verdict.span, key[1]
    is_first_day = not verdict.found.days[0, segment]
    warning = OpenWarning(span, span, now - span, now + span, size, now, False, is_first_day)
    # A class that joins an older incident is told of once it is worse than that was.
    if older := [w.notified for w in _warnings_in(state, segment) if w.settled <= now]:
        warning.settled, warning.notified = now, max(older)
    for of_span in state.spans.values():
        of_span.usual.leave_out(warning.began, segment)
    state.warnings[key] = warning
    return warning


def _warnings_in(state: DriftState, segment: int) -> list[OpenWarning]:
    return [warning for key, warning in state.warnings.items() if key[1] == segment]


def close_warning(state: DriftState, key: Key, now: int) -> None:
    """A brief incident is learned as usual unless it was clear, and even then if it recurs."""
    warning, segment = state.warnings.pop(key), key[1]
    earlier = [time for time in state.earlier.get(key, []) if time > warning.began - 8 * DAY]
    state.earlier[key], length = [*earlier, warning.began], now - warning.began
    recurs = any(abs(warning.began - t - n * DAY) <= 2 * HOUR for t in earlier for n in (1, 7))
    is_usual = recurs and length <= LONGEST_WITHHELD
    is_brief = length <= DAY + warning.first_span
    is_usual |= is_brief and (warning.is_first_day or not warning.is_clear)
    if not (is_brief or is_usual):  # its onset was no ordinary day either
        is_other = np.arange(state.segments) != segment
        for day in [day for day in state.peaks if day >= warning.began // DAY]:
            state.peaks[day] = np.where(is_other, state.peaks[day], np.nan)
    for other in (others := _warnings_in(state, segment)):
        other.is_clear |= not is_usual
    for span, of_span in state.spans.items():
        if is_usual and not others:
            of_span.usual.take_in(warning.began, segment)
        elif span > warning.span:
            of_span.overlaps_until = of_span.overlaps_until.copy()
            of_span.overlaps_until[segment] = now - warning.span + span
