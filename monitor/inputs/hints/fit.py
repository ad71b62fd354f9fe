"""Measures how well scores tell classes apart in the sample."""

from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.stats.arrays import Floats, Ints

_STANDARD_ERRORS = 3
_NEARLY_AS_GOOD = 0.1  # in AUC


class Fit(NamedTuple):
    """Says how well one column of scores tells each class from the rest; NaN where undefined."""

    auc: Floats
    error: Floats  # the standard error if the scores were noise

    def is_clear(self, class_id: int) -> bool:
        """A few rows cannot rule out chance, so they must be ranked without a fault."""
        auc = self.auc[class_id]
        return bool(auc == 1 or auc - 0.5 > _STANDARD_ERRORS * self.error[class_id])


def fit_of(scores: Floats, class_ids: Ints, classes: int) -> Fit:
    """Measures the fit on the rows that have a score and a class id of 0 or more."""
    known = (class_ids >= 0) & np.isfinite(scores)
    ranks = pl.Series(scores[known]).rank().to_numpy()
    sizes = np.bincount(class_ids[known], minlength=classes)
    pairs = np.where(sizes * (len(ranks) - sizes), sizes * (len(ranks) - sizes), np.nan)
    wins = np.bincount(class_ids[known], ranks, classes) - sizes * (sizes + 1) / 2
    return Fit(wins / pairs, np.sqrt((len(ranks) + 1) / 12 / pairs))


def clear_order(fits: list[Fit]) -> list[int] | None:
    """The class of each column, if each clearly belongs to another one."""
    order = [int(np.nan_to_num(fit.auc).argmax()) for fit in fits]
    is_clear = all(fit.is_clear(class_id) for fit, class_id in zip(fits, order, strict=True))
    return order if is_clear and len(set(order)) == len(order) else None


def allows_given_order(fits: list[Fit]) -> bool:
    """Whether no column fits another class much better than the one in its own place."""
    auc = np.array([fit.auc for fit in fits])
    matched, best = auc.diagonal(), np.nan_to_num(auc).max(axis=1)
    return bool(np.isfinite(matched).any() and not (matched < best - _NEARLY_AS_GOOD).any())


def given_order_z(fits: list[Fit]) -> float:
    """By how many standard errors the columns together favour the classes in their own places."""
    z_scores = [(fit.auc[at] - 0.5) / fit.error[at] for at, fit in enumerate(fits)]
    return float(np.nansum(z_scores) / np.sqrt(len(fits)))
