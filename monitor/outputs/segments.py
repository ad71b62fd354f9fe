"""Segments ranked worst first, so that a few unlucky cases do not top the list."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from monitor.engine.snapshot import ModelView
from monitor.figures.table import MetricTable
from monitor.outputs.values import Json, values_of
from monitor.stats.contrasts import against_the_rest, effective_cases
from monitor.stats.intervals import wilson
from monitor.text import listed

_BORROWED_CASES = 20
_COMPARED, _CHANCE = ("recall", "precision", "specificity"), 0.05


class Segment(NamedTuple):
    field: str
    name: str
    segment_id: int
    table: MetricTable

    def figures(self, metrics: Sequence[str], class_id: int | None) -> Json:
        return values_of((self.table.column(name, class_id) for name in metrics), self.segment_id)


def segments_of(model: ModelView, window: str, estimated: bool) -> list[Segment]:
    views = {field: breakdown.windows[window] for field, breakdown in model.by_field.items()}
    return [
        Segment(field, name, segment_id, (estimated and view.estimate) or view.table)
        for field, view in views.items()
        for segment_id, name in enumerate(model.by_field[field].segments)
    ]


def differences_of(
    model: ModelView, window: str, estimated: bool
) -> dict[tuple[str, int], list[Json]]:
    """By field and segment id: the rates that differ from the rest's by more than chance."""
    rates, found = [], defaultdict(list)
    for field, each in product(model.by_field, model.by_class):
        view = each.by_field[field].windows[window]
        for name, class_id in each.settings.reported_classes.items():
            for metric in _COMPARED:
                column = ((estimated and view.estimate) or view.table).column(metric, class_id)
                cases = effective_cases(column.array, *column.bounds)
                rates.append((field, name, metric, np.nan_to_num(column.array) * cases, cases))
    tests = sum(np.count_nonzero(cases) for *_, cases in rates)
    for field, name, metric, hits, cases in rates:
        p_values = against_the_rest(hits, cases, int(tests))
        for at in np.flatnonzero(p_values < _CHANCE).tolist():
            rest = float((hits.sum() - hits[at]) / (cases.sum() - cases[at]))
            direction = "worse" if hits[at] / cases[at] < rest else "better"
            found[field, at].append(
                {"class": name, "metric": metric, "direction": direction, "rest": rest}
                | {"p_value": float(p_values[at])}
            )
    return found


def in_words(differences: list[Json], by_class: bool) -> str:
    """What is worse than in the rest, such as `recall, precision`."""
    worse = sorted(
        (d for d in differences if d["direction"] == "worse"), key=lambda d: d["p_value"]
    )
    return listed(
        (d["metric"] + f" of {d['class']}" * by_class for d in worse), 1 if by_class else 3
    )


def worst_first(rates: Sequence[tuple[float, float]]) -> list[int]:
    """The positions of (hits, cases), ordered by the best that each rate can plausibly be.

    That is the upper Wilson bound after adding a few cases at the common rate. The bound alone
    would put 0 of 1 (at most 79%) before 800 of 1,000 (at most 82%).

    >>> worst_first([(0, 1), (800, 1000), (0, 0), (9000, 10000)])
    [1, 3, 0, 2]
    """
    return sorted(range(len(rates)), key=_leads(rates).__getitem__)


def _leads(rates: Sequence[tuple[float, float]]) -> list[float]:
    """How far each can at best be above the common rate."""
    common = sum(hits for hits, _ in rates) / max(sum(cases for _, cases in rates), 1)
    return [
        wilson(hits + common * _BORROWED_CASES, cases + _BORROWED_CASES)[1] - common if cases else 2
        for hits, cases in rates
    ]


def rate_of(metric: str, figures: Json) -> tuple[float, float]:
    """The hits and cases that would give a rate its Wilson interval.

    For plain cases those are the counts. A weighted or estimated rate rests on fewer than it sums.

    >>> rate_of("recall", {"recall": 0.8, "intervals": {"recall": wilson(40, 50)}})
    (40.0, 50.0)
    """
    rate, interval = figures[metric], figures["intervals"][metric]
    if rate is None or not interval:
        return 0, 0
    cases = float(effective_cases(*map(np.array, (rate, *interval))))
    return round(rate * cases, 4), round(cases, 4)


def ranked_segments(model: ModelView, window: str, estimated: bool) -> list[tuple[Segment, str]]:
    """Worst first, each with the class whose recall is furthest behind that of the whole model.

    Accuracy would hide a segment that fails on one rare class.
    """
    segments, furthest = segments_of(model, window, estimated), dict[int, tuple[float, str]]()
    for each in model.by_class:
        own = segments_of(each, window, estimated)
        for name, class_id in each.settings.reported_classes.items():
            rates = [rate_of("recall", segment.figures(["recall"], class_id)) for segment in own]
            for at, lead in enumerate(_leads(rates)):
                furthest[at] = min(furthest.get(at, (np.inf, name)), (lead, name))
    return [(segments[at], furthest[at][1]) for at in sorted(furthest, key=furthest.__getitem__)]
