"""Segments ranked worst first, so that a few unlucky cases do not top the list."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.engine.snapshot import ModelView
from monitor.stats.confusion import Confusion
from monitor.stats.intervals import wilson
from monitor.stats.metrics import CLASS_METRICS

_BORROWED_CASES = 20


class Segment(NamedTuple):
    field: str
    name: str
    group: int
    confusion: Confusion


def segments_of(model: ModelView, window: str) -> list[Segment]:
    return [
        Segment(field, breakdown.segments[group], group, confusion)
        for field, breakdown in model.by_field.items()
        for group, confusion in enumerate(breakdown.windows[window].confusions)
    ]


def worst_first(shares: Sequence[tuple[int, int]]) -> list[int]:
    """The positions of (hits, cases), ordered by the best that each rate can plausibly be.

    That is the upper Wilson bound after adding a few cases at the common rate. The bound alone
    would put 0 of 1 (at most 79%) before 800 of 1,000 (at most 82%).

    >>> worst_first([(0, 1), (800, 1000), (0, 0), (9000, 10000)])
    [1, 3, 0, 2]
    """
    common = sum(hits for hits, _ in shares) / max(sum(cases for _, cases in shares), 1)

    def at_best(position: int) -> float:
        hits, cases = shares[position]
        return wilson(hits + common * _BORROWED_CASES, cases + _BORROWED_CASES)[1] if cases else 2

    return sorted(range(len(shares)), key=at_best)


def share_of(metric: str, counts: Sequence[int]) -> tuple[int, int]:
    """A rate's hits and cases, from tp, fp, fn and tn."""
    share = CLASS_METRICS[metric].share
    assert share
    hits, cases = (sum(map(int.__mul__, weights, counts)) for weights in share)
    return hits, cases
