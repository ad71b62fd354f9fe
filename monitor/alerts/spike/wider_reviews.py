"""Finds when reviews were widened to more scores.

The new labels hold far more misses than an audit's do, so the labeled miss rate rises by more than
the share of labeled cases says. Only labels that bear out their prediction show that share: a break
brings more of the others.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from monitor.alerts.spike.bands import BandCounts
from monitor.alerts.spike.labels import ClassLabels
from monitor.counts.delays import GrowingTriangle
from monitor.counts.triangle import Triangle
from monitor.stats.arrays import Floats, Ints, sums_before
from monitor.times import DAY, HOUR, NEVER, NO_TIME

_BEFORE = 28 * DAY  # with which the labels since a time are compared
_LONGEST_WAIT = 3 * DAY  # for enough predictions of a rare class
_TIMES_AS_MANY, _TINY = 2, 1e-9
_LEAST_OUTSIDE = 0.25  # predictions for each in the range: they show the audit
_LIKELY_G, _SURE_G = 6, 25
_SLIGHT_FALL, _LARGE_FALL, _CLEAR_Z = 1.25, 1.5, 3  # in the odds of a flag


class Widening(NamedTuple):
    """It goes by the time of the predictions."""

    time: int
    is_sure: bool  # else more labels must tell


def widening(
    bands: GrowingTriangle, labels: ClassLabels, segment: int, since: int, began: int, now: int
) -> Widening | None:
    """The likeliest after `since`, for an alarm on the predictions from `began` on."""
    rows = Triangle.joined(bands.as_of(now, None, since, NO_TIME)).merged(now - 1, NEVER)
    times, seen, counts = BandCounts.of(rows.where(rows.period >= since), labels)
    if min(len(times), len(seen)) < 2:
        return None
    evidence = _evidence(counts, times.searchsorted(times - _BEFORE))
    # Among all earlier times, chance would often give one that is merely likely.
    evidence *= (evidence >= _SURE_G) | (times >= min(2 * began - now, now - DAY))
    if evidence[at := int(evidence.argmax())] < _LIKELY_G:
        return None
    # A break that stops the flags also sends the reviewers of a ranked queue to other scores.
    by_hour = labels.predictions(now, segment, [])[:: 1 if labels.misses_are_passed else -1]
    after, before = np.split(by_hour, [(now - 1) // HOUR - int(times[at]) // HOUR + 1], axis=1)
    sides = np.array([before.sum(axis=1), after.sum(axis=1)]) + 0.5
    fall = np.log(sides[0, 0] / sides[0, 1] * sides[1, 1] / sides[1, 0])
    margin = _CLEAR_Z * np.sqrt((1 / sides).sum())
    if fall > max(np.log(_SLIGHT_FALL), margin):
        return None
    is_known = fall + margin < np.log(_LARGE_FALL) or times[at] < now - _LONGEST_WAIT
    return Widening(int(times[at]), bool(is_known and evidence[at] >= _SURE_G))


def _evidence(counts: Floats, firsts: Ints) -> Floats:
    """By period: the G statistic of the range of bands that likeliest gets more labels since.

    `counts` are by kind, band and period. Each period is compared with those from its `firsts` on.
    """
    sums, found = sums_before(sums_before(counts).swapaxes(1, 2)), np.zeros(len(firsts))
    spans = np.array([sums[:, :-1] - sums[:, firsts], sums[:, -1:] - sums[:, :-1]])
    for low in range(counts.shape[1]):
        inside = spans[..., low + 1 :] - spans[..., low : low + 1]
        # Each is by before and since, period and end of the range.
        made, right, wrong = inside.swapaxes(0, 1)
        made_outside, right_outside, wrong_outside = (spans[..., -1:] - inside).swapaxes(0, 1)
        shares = (right_outside + 1) / (made_outside + 1)
        # A larger audit reaches all scores alike, and the test allows for that itself.
        audit = np.maximum(shares[1] / shares[0], 1) ** (right_outside[1] > 0)
        expected = made[1] * audit * (right[0] + 1) / (made[0] + 1)
        part = (expected + _TINY) / (expected + right[0] + 1)
        both = right[1] + right[0] + 1
        g = 2 * (rel_entr(right[1], both * part) + rel_entr(right[0] + 1, both * (1 - part)))
        explains = (wrong[1] > wrong_outside[1]) & (made_outside[1] > _LEAST_OUTSIDE * made[1])
        explains &= made.min(axis=0) > 0  # labels may be of predictions from before these counts
        found = np.maximum(found, (g * (explains & (right[1] > _TIMES_AS_MANY * expected))).max(1))
    return found
