"""Ranks segments worst first, and tests which differ from the rest.

Every function here takes the selection of a whole model, and reads all segments on its basis.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from monitor.figures.selection import Selection
from monitor.figures.table import MetricColumn
from monitor.figures.values import Json, values_of
from monitor.stats.arrays import Floats, Ints
from monitor.stats.contrasts import against_the_rest, effective_cases
from monitor.stats.intervals import wilson
from monitor.text import listed

RANKED_BY = ("recall", "precision", "specificity")

_BORROWED_CASES, _CHANCE = 20, 0.05

Differences = dict[tuple[str | None, int], list[Json]]  # by field and segment id


def segment_figures(
    whole: Selection, segment: Selection, metrics: Iterable[str], class_name: str | None = None
) -> Json:
    columns = (_column(whole, segment.field, metric, class_name) for metric in metrics)
    return values_of(columns, segment.segment_id)


def ranked_segments(
    whole: Selection, class_name: str | None = None, metric: str = "recall"
) -> list[tuple[int, str]]:
    """Gives positions in `whole.segments()`, worst first, each with the class that ranks it.

    Without a class name, that is the one furthest behind the whole model. Accuracy would hide a
    segment that fails on one rare class.
    """
    if not (fields := whole.model.by_field):
        return []
    names = [class_name] if class_name else sorted(whole.classes)
    counts = (
        np.hstack([_counts(_column(whole, f, metric, name)) for f in fields]) for name in names
    )
    leads = np.array([_leads(hits, cases) for hits, cases in counts])
    weakest = leads.argmin(axis=0)
    return [(at, names[weakest[at]]) for at in np.lexsort((weakest, leads.min(axis=0))).tolist()]


def weakest_class(whole: Selection) -> str:
    hits, cases = np.hstack([_counts(whole.column("recall", name)) for name in whole.classes])
    return list(whole.classes)[int(worst_first(hits, cases)[0])]


def worst_first(hits: Floats, cases: Floats) -> Ints:
    """Orders rates by the best that each can plausibly be, so a few unlucky cases do not lead.

    That is the upper Wilson bound after adding a few cases at the common rate. The bound alone
    would put 0 of 1 (at most 79%) before 800 of 1,000 (at most 82%).

    >>> worst_first(np.array([0, 800, 0, 9000]), np.array([1, 1000, 0, 10000])).tolist()
    [1, 3, 0, 2]
    """
    return np.argsort(_leads(hits, cases), kind="stable")


def differences_from_rest(whole: Selection) -> Differences:
    """Finds the rates of segments that differ from the rest's by more than chance."""
    rates = {
        (field, name, metric): _counts(_column(whole, field, metric, name))
        for field, name, metric in product(whole.model.by_field, whole.classes, RANKED_BY)
    }
    tests = sum(int(np.count_nonzero(cases)) for _, cases in rates.values())
    found: Differences = defaultdict(list)
    for (field, name, metric), (hits, cases) in rates.items():
        p_values = against_the_rest(hits, cases, tests)
        for at in np.flatnonzero(p_values < _CHANCE).tolist():
            rest = float((hits.sum() - hits[at]) / (cases.sum() - cases[at]))
            direction = "worse" if hits[at] / cases[at] < rest else "better"
            found[field, at].append(
                {"class": name, "metric": metric, "direction": direction, "rest": rest}
                | {"p_value": float(p_values[at])}
            )
    return found


def clearly_worse(differences: Differences, segment: Selection, class_name: str | None) -> str:
    """Names the rates of a class, or of any, that are worse than in the other segments."""
    found = differences[segment.field, segment.segment_id]
    worse = [d for d in found if d["direction"] == "worse" and class_name in (None, d["class"])]
    worse.sort(key=lambda difference: difference["p_value"])
    if class_name is None:
        return listed((f"{d['metric']} of {d['class']}" for d in worse), 1)
    return listed((d["metric"] for d in worse), 3)


def _column(
    whole: Selection, field: str | None, metric: str, class_name: str | None
) -> MetricColumn[Any]:
    table = whole.basis.table(Selection(whole.model, whole.window, field).view(class_name))
    return table.column(metric, whole.classes.get(class_name or ""))


def _counts(rate: MetricColumn[Any]) -> Floats:
    """Gives the hits and the cases that a rate rests on, which weights or an estimate lessen."""
    cases = effective_cases(rate.array, *rate.bounds)
    return np.array([np.nan_to_num(rate.array) * cases, cases]).round(4)


def _leads(hits: Floats, cases: Floats) -> Floats:
    """Says how far each rate can at best be above the common one."""
    common = hits.sum() / max(cases.sum(), 1)
    best = wilson(hits + common * _BORROWED_CASES, cases + _BORROWED_CASES)[1]
    return np.where(cases > 0, best - common, 2)
