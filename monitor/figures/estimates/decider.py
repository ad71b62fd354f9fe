"""Finds the model whose predictions decide which of another model's cases get a label.

A shadow scores the cases of its champion, and reviews follow the champion's flags. The shadow's
labels then depend on more than its own predictions, so its unlabeled cases cannot be estimated.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

from monitor.counts.model import CountedModel
from monitor.counts.triangle import PREDICTED, Triangle
from monitor.stats.arrays import Floats, sums_at
from monitor.stats.contrasts import are_uneven

_MOST_COMPARED = 4  # models
_FEWEST_LABELS = 100
_FAR_BELOW_CHANCE = 0.1  # of the squared differences that the counts of two feeds would have
_MORE_EVEN = 1.05

_Parts = tuple[Triangle, ...]


def decider_of(
    model: CountedModel, others: Mapping[str, CountedModel], now: int
) -> Callable[[], str | None]:
    """It is sought when it is asked for, among the models whose last label is nearest in time."""
    classes, last = model.delays.classes, _last_label(model)
    alike = (name for name, other in others.items() if other.delays.classes == classes)
    nearest = sorted(alike, key=lambda name: (abs(_last_label(others[name]) - last), name))
    parts = {name: others[name].delays_view().parts for name in nearest[:_MOST_COMPARED]}
    return cache(partial(_decider, model.delays_view().parts, parts, classes, now))


def _last_label(model: CountedModel) -> int:
    return max(arrivals.last for arrivals in model.delays.arrivals)


def _decider(parts: _Parts, others: dict[str, _Parts], classes: int, now: int) -> str | None:
    """It has the same labels, and they reach its predicted classes more unevenly."""

    def counted(of: _Parts) -> Triangle:
        rows = Triangle.joined(of or [Triangle.empty()])
        return rows.where((rows.age <= PREDICTED) & (rows.cell < classes**2))

    def merged(rows: Triangle) -> Triangle:
        return replace(rows, labeled=rows.period).merged(now, is_fine=False)

    of_model = None
    for name, of_other in zip(others, map(counted, others.values()), strict=True):
        if not are_uneven(*_coverage(of_other, classes)):
            continue
        of_model = merged(counted(parts)) if of_model is None else of_model
        of_other = merged(of_other)
        since = max(rows.period.min(initial=now) for rows in (of_model, of_other))
        own, other = (rows.where(rows.period > since) for rows in (of_model, of_other))
        if _have_same_labels(own, other, classes) and (
            _evenness(own, classes) > _MORE_EVEN * _evenness(other, classes)
        ):
            return name
    return None


def _evenness(rows: Triangle, classes: int) -> float:
    shares, _ = _coverage(rows, classes)
    return float(shares.min(initial=1) / shares.max(initial=1e-9))


def _coverage(rows: Triangle, classes: int) -> tuple[Floats, Floats]:
    """For each class that has predictions: the share that has a label, and their number."""
    labels, made = (
        sums_at(rows.cell % classes, rows.counts * is_counted, classes)
        for is_counted in (rows.age < PREDICTED, rows.age == PREDICTED)
    )
    return (labels / np.maximum(made, 1)).clip(0, 1)[made > 0], made[made > 0]


def _have_same_labels(one: Triangle, other: Triangle, classes: int) -> bool:
    """Whether their counts by period and label are far closer than chance would make them."""
    both, signs = Triangle.joined([one, other]), np.repeat([1, -1], [len(one), len(other)])
    labels = both.counts * (both.age < PREDICTED)
    _, period = np.unique(both.period, return_inverse=True)
    differences = sums_at(period * classes + both.cell // classes, labels * signs)
    total = labels.sum()
    return bool(
        total >= 2 * _FEWEST_LABELS and differences @ differences < _FAR_BELOW_CHANCE * total
    )
