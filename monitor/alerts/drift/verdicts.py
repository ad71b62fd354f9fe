"""What a drift rule's evaluations mean for its alerts, and what it learns from them."""

from typing import NamedTuple

import numpy as np

from monitor.alerts.drift.gaps import shares_of
from monitor.alerts.drift.spans import AMPLE, LEARNING_DAYS, STEPS, Evaluations, SpanState
from monitor.alerts.drift.state import DriftState, OpenWarning
from monitor.stats.arrays import Bools, Floats, run_starts
from monitor.times import DAY, NO_TIME

_DAYS_FOR_A_LONGER_SPAN = 3  # its first windows were not full
_RESOLVES_BELOW, CLEAR_FROM = 0.5, 1.5  # times the limit

Evaluated = dict[int, Evaluations | SpanState]  # by span; only its state, if none was due


class Verdicts(NamedTuple):
    """What a span's evaluations mean for the alerts, by time, class and segment."""

    span: int
    found: Evaluations
    is_judged: Bools
    is_unusual: Bools
    is_over: Bools


def verdicts_of(state: DriftState, evaluated: Evaluated, shortest: int) -> list[Verdicts]:
    """A longer span counts where the shorter ones are thin, and its usual gaps are known."""
    verdicts, is_needed = [], np.ones(state.segments, bool)
    for span, found in evaluated.items():
        of_span = state.spans[span]
        if isinstance(found, Evaluations):
            counts = is_needed & (found.times[:, None] >= of_span.overlaps_until)
            counts &= (found.days >= _DAYS_FOR_A_LONGER_SPAN) | (span == shortest)
            ratio = found.ratio / state.margin
            is_judged = counts[:, None] & ~np.isnan(ratio)
            can_tell = found.rows >= np.minimum(of_span.usual_rows / 2, AMPLE)
            is_over = can_tell[:, None] & (ratio < _RESOLVES_BELOW)
            verdicts.append(Verdicts(span, found, is_judged, is_judged & (ratio > 1), is_over))
        is_needed = is_needed & (of_span.usual_rows < AMPLE)
    return verdicts


def needs_action(state: DriftState, verdict: Verdicts, class_ids: list[int]) -> Bools:
    """Where a warning begins or ends, or an open one has something new."""
    found, needed = verdict.found, verdict.is_unusual.copy()
    for (class_id, segment), warning in state.warnings.items():
        at = np.s_[:, class_ids.index(class_id), segment]
        is_clear = found.ratio[at] > CLEAR_FROM * state.margin[at[1:]]
        needed[at] &= (
            (verdict.span > warning.span)
            | (found.times >= warning.refresh_at)
            | (found.size[at] > warning.worse_from(verdict.span))
            | (is_clear > warning.is_clear)
        )
        if verdict.span == warning.span:
            needed[at] |= verdict.is_over[at] & _has_eased(warning, found.counts[at])
    return needed


def _has_eased(warning: OpenWarning, counts: Floats) -> Bools | bool:
    """At some hours a fault looks usual, as no flags at dawn do. That is no recovery."""
    if not warning.furthest:
        return True
    point, was_high, before = warning.furthest
    now = shares_of(counts)[:, point]
    return np.asarray(~(now >= before if was_high else now <= before))


def learn_from(state: DriftState, verdicts: list[Verdicts], shortest: int) -> None:
    for span, found, is_judged, *_ in verdicts:
        if span == shortest:
            state.counted = found.counts.sum(0) + (0 if state.counted is None else state.counted)
        until = np.where(is_judged.any(axis=1), found.times[:, None] + span // STEPS, NO_TIME)
        state.judged_until = np.maximum(state.judged_until, until.max(axis=0))
        state.has_learned = state.has_learned | (found.days >= LEARNING_DAYS).any(axis=0)
        # A warning counts once, and as just at the margin, or a break would make it deaf.
        ratio = np.minimum(found.ratio, state.margin)
        ratio[~is_judged | (found.days == 0)[:, None]] = np.nan
        ratio[:, :, [segment for _, segment in state.firing]] = np.nan
        starts = run_starts(days := found.times // DAY)
        for day, peak in zip(days[starts].tolist(), np.fmax.reduceat(ratio, starts), strict=True):
            state.peaks[day] = np.fmax(peak, state.peaks.get(day, peak))
