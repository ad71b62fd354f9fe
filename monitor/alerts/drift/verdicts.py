"""What a drift rule's evaluations mean for its alerts, and what it learns from them."""

from typing import NamedTuple

import numpy as np

from monitor.alerts.drift.gaps import ReferenceBins, shares_of
from monitor.alerts.drift.spans import (
    AMPLE,
    AMPLE_OF_A_CLASS,
    LEARNING_DAYS,
    STEPS,
    Evaluations,
    SpanState,
)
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
    ratio: Floats  # of what the span watches, to the learned margin
    is_judged: Bools
    is_unusual: Bools
    is_over: Bools
    is_of_share: Bools  # by class and segment: it watches only the class's share


def verdicts_of(
    state: DriftState, evaluated: Evaluated, shortest: int, bins: ReferenceBins | None
) -> list[Verdicts]:
    """A longer span counts where the shorter ones are thin, and its usual gaps are known.

    Where they are thin only in a rare class, it watches only that class's share.
    """
    if not bins:
        return []
    verdicts, is_thin = [], np.ones(state.segments, bool)
    is_rare = np.ones(bins.rarer_shares.shape, bool)
    for span, found in evaluated.items():
        of_span = state.spans[span]
        if isinstance(found, Evaluations):
            counts = found.times[:, None] >= of_span.overlaps_until
            counts &= (found.days >= _DAYS_FOR_A_LONGER_SPAN) | (span == shortest)
            is_of_share = ~is_thin & is_rare
            ratio = np.where(is_of_share, found.ratio_of_share, found.ratio) / state.margin
            is_judged = counts[:, None] & (is_thin | is_rare) & ~np.isnan(ratio)
            can_tell = found.rows >= np.minimum(of_span.usual_rows / 2, AMPLE)
            is_over = can_tell[:, None] & (ratio < _RESOLVES_BELOW)
            is_unusual = is_judged & (ratio > 1)
            verdicts.append(
                Verdicts(span, found, ratio, is_judged, is_unusual, is_over, is_of_share)
            )
        is_thin = is_thin & (of_span.usual_rows < AMPLE)
        is_rare = is_rare & (of_span.usual_rows * bins.rarer_shares < AMPLE_OF_A_CLASS)
    return verdicts


def unusual_in(state: DriftState, verdict: Verdicts, class_ids: list[int]) -> Bools:
    """A clear warning of the scores is left to a shorter span, which sees its end sooner."""
    is_unusual = verdict.is_unusual.copy()
    for (class_id, segment), warning in state.warnings.items():
        at = class_ids.index(class_id)
        if warning.is_of_scores and warning.is_clear and warning.span < verdict.span:
            is_unusual[:, at, segment] &= ~verdict.is_of_share[at, segment]
    return is_unusual


def needs_action(state: DriftState, verdict: Verdicts, class_ids: list[int]) -> Bools:
    """Where a warning begins or ends, or an open one has something new."""
    found, needed = verdict.found, unusual_in(state, verdict, class_ids)
    for (class_id, segment), warning in state.warnings.items():
        at = np.s_[:, class_ids.index(class_id), segment]
        is_clear = verdict.ratio[at] > CLEAR_FROM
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
    for span, found, to_margin, is_judged, *_ in verdicts:
        if span == shortest:
            state.counted = found.counts.sum(0) + (0 if state.counted is None else state.counted)
        until = np.where(is_judged.any(axis=1), found.times[:, None] + span // STEPS, NO_TIME)
        state.judged_until = np.maximum(state.judged_until, until.max(axis=0))
        state.has_learned = state.has_learned | (found.days >= LEARNING_DAYS).any(axis=0)
        # A warning counts once, and as just at the margin, or a break would make it deaf.
        ratio = np.minimum(to_margin, 1) * state.margin
        ratio[~is_judged | (found.days == 0)[:, None]] = np.nan
        ratio[:, :, [segment for _, segment in state.firing]] = np.nan
        starts = run_starts(days := found.times // DAY)
        for day, peak in zip(days[starts].tolist(), np.fmax.reduceat(ratio, starts), strict=True):
            state.peaks[day] = np.fmax(peak, state.peaks.get(day, peak))
