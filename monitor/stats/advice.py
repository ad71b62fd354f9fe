"""Where to put the threshold, for four goals. A choice's counts are exact for the cases seen.

Between choices that are equally good, the one that flags fewer cases wins.
"""

from typing import NamedTuple

import numpy as np

from monitor.stats.curves import Curves


class Choice(NamedTuple):
    threshold: float
    tp: int
    fp: int
    fn: int
    tn: int

    def cost(self, false_negative: float, false_positive: float) -> float:
        return self.fn * false_negative + self.fp * false_positive


def reaching_recall(curves: Curves, target: float) -> Choice | None:
    """The fewest false positives with at least this recall."""
    if not curves.positives:
        return None
    return _flagging(curves, int(np.argmax(curves.tp / curves.positives >= target)) + 1)


def reaching_precision(curves: Curves, target: float) -> Choice | None:
    """The most positives caught with at least this precision."""
    caught = curves.tp * (curves.tp / (curves.tp + curves.fp) >= target)
    return _flagging(curves, int(np.argmax(caught)) + 1) if caught.any() else None


def best_f1(curves: Curves) -> Choice | None:
    if not curves.positives:
        return None
    f1 = 2 * curves.tp / (curves.tp + curves.fp + curves.positives)
    return _flagging(curves, int(np.argmax(f1)) + 1)


def cheapest(curves: Curves, false_negative: float, false_positive: float) -> Choice | None:
    """The lowest total cost of errors, which may be to flag nothing."""
    if not curves.positives:
        return None
    saved = curves.tp * false_negative - curves.fp * false_positive
    return _flagging(curves, int(np.argmax(np.concatenate([[0], saved]))))


def _flagging(curves: Curves, bins: int) -> Choice:
    tp, fp = (int(curves.tp[bins - 1]), int(curves.fp[bins - 1])) if bins else (0, 0)
    threshold = curves.threshold_flagging(bins)
    return Choice(threshold, tp, fp, curves.positives - tp, curves.negatives - fp)
