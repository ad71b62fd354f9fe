"""Finds a range of scores that lacks labels, as one does whose cases are blocked.

Counts are those of a whole model: its labeled predictions, and its unlabeled ones.
"""

from typing import Literal

import numpy as np
from scipy.special import rel_entr

from monitor.counts.summaries.bands import BANDS, NO_SCORE
from monitor.stats.arrays import Floats, sums_at
from monitor.stats.imputation import Counts

End = Literal["lowest", "highest"]

_CLEAR_G = 25  # high, since many ranges are tried
_NEARLY_ALL, _FAR_FEWER, _FEWER = 0.9, 0.75, 0.93
_FEWEST_LABELS = 30


def lacks_labels(counts: list[Counts], predicted: int, shares: Floats, end: End) -> bool:
    """Whether a class's scores at that end clearly get labels less often than its other scores.

    `shares` say how much of each label has come.
    """
    seen, made = _from_the_end(counts, predicted, end)
    if not seen[-1]:
        return False
    shares = shares[np.unique(counts[0].label[counts[0].group == predicted])]
    others = made[-1] - made
    due = (seen[-1] - seen) / (others + 1)
    due *= np.where(due > _NEARLY_ALL * shares.max(), 1, _FAR_FEWER)
    if shares.min() > _NEARLY_ALL:  # that end may have all the labels that are on their way
        seen = seen + seen[-1] * (1 / shares.min() - 1)
    else:  # or only the slowest kind, and the others only the quickest
        due *= shares.min() / max(shares.max(), 1e-9)
    ratio = np.clip(seen / np.maximum(made, 1), 0, due)
    g = 2 * made * others / made[-1] * (rel_entr(ratio, due) + rel_entr(1 - ratio, 1 - due))
    return bool((g > _CLEAR_G).any())


def highest_lost_labels(counts: list[Counts], earlier: list[Counts], share: float) -> bool:
    """Whether the highest flagged scores get fewer labels than they did, and the others as many.

    `share` is how much of the labels has come.
    """
    tables = np.array([_from_the_end(pair, 1, "highest") for pair in (counts, earlier)])
    # By range, time, labels or predictions, and where the ranges meet.
    ranges = np.array([tables, tables[..., -1:] - tables])
    seen, made = np.moveaxis(ranges[..., ranges.min(axis=(0, 1, 2)) >= _FEWEST_LABELS], 2, 0)
    ratios = seen / made
    highest, others = np.log(ratios[:, 0] / ratios[:, 1] / max(share, 1e-9))
    variances = ((1 - ratios) / seen).sum(axis=1)
    # Where the others changed too, it is the traffic that did.
    is_steady = others**2 < 4 * variances[1] + np.log(_FEWER) ** 2
    is_clear = (highest < np.log(_FEWER)) & (highest**2 > _CLEAR_G * variances[0])
    is_apart = (highest < others) & ((highest - others) ** 2 > 4 * variances.sum(axis=0))
    return bool((is_steady & is_clear & is_apart).any())


def falls_at_the_threshold(counts: list[Counts], shares: Floats) -> bool:
    """Whether clearly fewer positives are reported just above the threshold than just below it.

    `shares` say how much of the positive labels has come, of the passed and of the flagged.
    """
    rows = Counts.joined(counts)
    if rows.band[rows.group == 0].max(initial=0) > rows.band[rows.group == 1].min(initial=BANDS):
        return False  # the decisions are no threshold on the scores
    is_positive = counts[0].label == 1
    counts = [
        counts[0].where(is_positive),
        Counts.joined([counts[0].where(~is_positive), counts[1]]),
    ]
    (below, passed), (above, flagged) = (
        _from_the_end(counts, 0, "highest"),
        _from_the_end(counts, 1, "lowest"),
    )
    # Each range of the passed scores is set against as many of the flagged.
    at = np.minimum(flagged.searchsorted(passed), BANDS - 1)
    odds = flagged[at] * shares[1] / np.maximum(passed * shares[0], 1e-9)
    both, above = below + above[at], above[at]
    due = both * _FAR_FEWER * odds / (1 + _FAR_FEWER * odds)
    g = 2 * (rel_entr(above, due) + rel_entr(below, both - due))
    return bool(((g > _CLEAR_G) & (above < due)).any())


def _from_the_end(counts: list[Counts], predicted: int, end: End) -> tuple[Floats, Floats]:
    """The labels and the predictions, up to each band."""
    seen, left = (
        sums_at(of.band, of.rows * (of.group == predicted) * (of.band != NO_SCORE), BANDS)
        for of in counts
    )
    step = 1 if end == "lowest" else -1
    return seen[::step].cumsum(), (seen + left)[::step].cumsum()
