"""Finds which of two versions serves, where both score the same cases.

It is the one whose flags the reviews follow. Labels may not show that.
"""

from itertools import groupby
from operator import itemgetter

import numpy as np

from monitor.counts.calendar import Period
from monitor.counts.triangle import PREDICTED, Triangle, period_starts
from monitor.stats.arrays import Bools, Floats, sums_at
from monitor.times import HOUR

_REVIEWED = 2  # times as likely to get a negative label, for a flagged case as for a passed one
_CHANGE = 7  # the log likelihood ratio that shows a change of roles


def roles(newer: Triangle, older: Triangle, span: Period, now: int) -> list[tuple[bool, Period]]:
    """Cuts the span, and says for each part whether the newer version served. It needs two classes.

    It gives no parts if the labels do not tell.

    Args:
        newer, older: Each version's rows of that span.
    """
    newer, older = (rows.where(rows.cell < 4) for rows in (newer, older))  # the labels that stand
    both = Triangle.joined([newer, older])
    if not (weight := _weight_of_a_flag(both, early := _are_early(both))):
        return []
    times, period = np.unique(period_starts(both.period, now), return_inverse=True)
    logs = [_log_likelihoods(newer, weight, now), -_log_likelihoods(older, weight, now)]
    newer_serves = _likeliest_roles(sums_at(period, np.concatenate(logs) * early))
    parts = [next(run) for _, run in groupby(zip(newer_serves, times, strict=True), itemgetter(0))]
    starts = [span.since, *(int(time) for _, time in parts[1:])]
    spans = map(Period, starts, [*starts[1:], span.until])
    return [(serves, part) for (serves, _), part in zip(parts, spans, strict=True)]


def _are_early(rows: Triangle) -> Bools:
    """The rows of the quicker half of the labels. Reviews show there even if all cases get one."""
    so_far = sums_at(rows.age, rows.counts, PREDICTED + 1)[:PREDICTED].cumsum()
    return np.asarray(rows.age <= (so_far >= so_far[-1] / 2).argmax())


def _weight_of_a_flag(rows: Triangle, early: Bools) -> float | None:
    """How much likelier a flagged case is to have an early label; None unless flags are reviewed.

    Only negatives show reviews. Positives that report themselves follow the better version.
    """
    made = sums_at(rows.cell % 2, rows.counts * (rows.age == PREDICTED), 2)
    labels, quick = (
        sums_at(rows.cell, rows.counts * kept, 4).reshape(2, 2).clip(0)
        for kept in (rows.age < PREDICTED, early)
    )
    margins = np.sqrt(quick[0] + 1) * [2, -2]
    passed, flagged = (quick[0] + margins) / (made - labels[1]).clip(1)
    if flagged < _REVIEWED * passed:
        return None
    passed, flagged = (quick.sum(axis=0) + 1) / made.clip(1)
    return float(flagged / passed)


def _log_likelihoods(rows: Triangle, weight: float, now: int) -> Floats:
    """By row: of labels that follow this version's flags, against an even choice in their hour."""
    hour = np.unique(period_starts(rows.period, now) // HOUR, return_inverse=True)[1]
    flagged, made = rows.cell % 2, rows.counts * (rows.age == PREDICTED)
    share = sums_at(hour, made * flagged) / sums_at(hour, made).clip(1)
    mean = 1 + (weight - 1) * share.clip(0, 1)
    return np.asarray(rows.counts * np.log(weight**flagged / mean[hour]))


def _likeliest_roles(log_ratios: Floats) -> list[bool]:
    """Viterbi's algorithm for two states. The ratios favour the newer version, by period."""
    leads, lead = [], -np.inf
    for log_ratio in log_ratios.tolist():
        leads.append(lead := min(max(lead, -_CHANGE), _CHANGE) + log_ratio)
    found = [leads.pop() > 0]
    for lead in reversed(leads):
        found.append(found[-1] if abs(lead) <= _CHANGE else lead > 0)
    return found[::-1]
