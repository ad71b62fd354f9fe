"""Finds the best threshold for each of four goals, by trying every point of the curves.

A choice's counts are exact for the cases seen. Between choices that are equally good, the one that
flags fewer cases wins. Each function returns None if no threshold meets its goal, or if there are
no positives. This is a plain exhaustive search, and follows no paper.

Two positives, with a negative between them and one below:

>>> scores = np.array([0.9, 0.7, 0.4, 0.1])
>>> curves = Curves(scores, scores, tp=np.array([1, 1, 2, 2]), fp=np.array([0, 1, 1, 2]))
>>> reaching_recall(curves, 0.95)
Choice(threshold=0.4, tp=2, fp=1, fn=0, tn=1)
>>> reaching_precision(curves, 0.9)
Choice(threshold=0.9, tp=1, fp=0, fn=1, tn=2)
>>> best_f1(curves).threshold, cheapest(curves, false_negative=1, false_positive=5).threshold
(0.4, 0.9)
"""

from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.curves import Curves


class Choice(NamedTuple):
    """A choice is a threshold, with the outcomes that it would give."""

    threshold: float
    tp: float
    fp: float
    fn: float
    tn: float


Price = float | Floats  # of one error, or of one in each of the curves' bins


def reaching_recall(curves: Curves, target: float) -> Choice | None:
    """The fewest false positives with at least this recall."""
    if not curves.positives:
        return None
    return _choice_flagging(curves, int(np.argmax(curves.tp / curves.positives >= target)) + 1)


def reaching_precision(curves: Curves, target: float) -> Choice | None:
    """The most positives caught with at least this precision."""
    caught = curves.tp * (curves.tp / (curves.tp + curves.fp) >= target)
    return _choice_flagging(curves, int(np.argmax(caught)) + 1) if caught.any() else None


def best_f1(curves: Curves) -> Choice | None:
    if not curves.positives:
        return None
    f1 = 2 * curves.tp / (curves.tp + curves.fp + curves.positives)
    return _choice_flagging(curves, int(np.argmax(f1)) + 1)


def cheapest(curves: Curves, false_negative: Price, false_positive: Price) -> Choice | None:
    """The lowest total cost, given the cost of one error of each kind. It may flag nothing."""
    if not curves.positives:
        return None
    saved = _priced(curves.tp, false_negative) - _priced(curves.fp, false_positive)
    return _choice_flagging(curves, int(np.argmax(np.concatenate([[0], saved]))))


def at_threshold(curves: Curves, threshold: float) -> Choice | None:
    """If it cuts through a bin, the nearest threshold below it, whose counts are exact."""
    if not curves.positives:
        return None
    bins = int((curves.highest >= threshold).sum())
    exact = min([threshold, *curves.thresholds[:bins][-1:].tolist()])
    return _choice_flagging(curves, bins)._replace(threshold=exact)


def cost_of(curves: Curves, fn: float, fp: float, prices: tuple[Price, Price]) -> float:
    """Of missing so many of the lowest positives, and flagging so many of the highest negatives."""

    def of_highest(count: float, cumulative: Floats, price: Floats) -> float:
        return float(np.interp(count, [0, *cumulative], [0, *_priced(cumulative, price)]))

    missed, flagged = prices
    if isinstance(missed, np.ndarray):
        caught = curves.positives - fn
        total = of_highest(curves.positives, curves.tp, missed) - of_highest(
            caught, curves.tp, missed
        )
    else:
        total = fn * missed
    is_by_bin = isinstance(flagged, np.ndarray)
    return total + (
        of_highest(fp, curves.fp, np.asarray(flagged)) if is_by_bin else fp * float(flagged)
    )


def _priced(cumulative: Floats, price: Price) -> Floats:
    if isinstance(price, np.ndarray):
        return np.cumsum(np.diff(cumulative, prepend=0) * price)
    return cumulative * price


def _choice_flagging(curves: Curves, bins: int) -> Choice:
    """The choice that flags this many of the highest bins."""
    tp, fp = (curves.tp[bins - 1].item(), curves.fp[bins - 1].item()) if bins else (0, 0)
    threshold = curves.threshold_flagging(bins)
    return Choice(threshold, tp, fp, curves.positives - tp, curves.negatives - fp)
