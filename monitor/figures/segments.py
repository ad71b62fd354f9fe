"""Ranks segments worst first, and tests which differ from the rest.

Every function here takes the selection of a whole model or a version, and reads all segments
within it on its basis.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import ndtri

from monitor.config.models import BY_VERSION, VERSION
from monitor.figures.place import Place
from monitor.figures.selection import Selection
from monitor.figures.table import MetricColumn
from monitor.figures.values import Json, values_of
from monitor.stats.arrays import Floats, Ints
from monitor.stats.contrasts import against_the_rest, effective_cases
from monitor.stats.intervals import wilson
from monitor.stats.variation import angle_of_counts
from monitor.text import listed

RANKED_BY = ("recall", "precision", "specificity")

_BORROWED_CASES, _CHANCE = 20, 0.05
_AHEAD_OF_ALL = 2  # more than any two rates are apart

Differences = dict[tuple[str | None, int], list[Json]]  # by field and segment id

_DIFFERENCES = WeakKeyDictionary[Selection, Differences]()


def segment_figures(
    whole: Selection, segment: Selection, metrics: Iterable[str], class_name: str | None = None
) -> Json:
    columns = (segment_column(whole, segment.field, metric, class_name) for metric in metrics)
    return values_of(columns, segment.segment_id)


def ranked_segments(
    whole: Selection, class_name: str | None = None, metric: str = "recall"
) -> list[tuple[int, str]]:
    """Gives positions in `whole.segments()`, worst first, each with the class that ranks it.

    Those that are worse beyond chance lead. Without a class name, the class is the one furthest
    behind the whole model. Accuracy would hide a segment that fails on one rare class.
    """
    if not (fields := whole.segment_ids):
        return []
    names = [class_name] if class_name else sorted(whole.classes)
    counts = (np.hstack([_within(whole, f, metric, name) for f in fields]) for name in names)
    leads = np.array([_leads(hits, cases) for hits, cases in counts])
    keys = ((field, at) for field, ids in fields.items() for at in ids)
    places: dict[object, int] = {key: place for place, key in enumerate(keys)}
    for key, difference in _worse(whole):
        if difference["metric"] == metric and difference["class"] in names:
            leads[names.index(difference["class"]), places[key]] -= _AHEAD_OF_ALL
    weakest = leads.argmin(axis=0)
    return [(at, names[weakest[at]]) for at in np.lexsort((weakest, leads.min(axis=0))).tolist()]


def worst_segment(whole: Selection) -> tuple[Selection, Json] | None:
    """Gives the segment that is most surely worse than the rest, and how; often there is none."""
    found = [entry for entry in _worse(whole) if entry[0][0] != VERSION]
    if not found:
        return None
    (field, at), difference = min(found, key=lambda entry: entry[1]["p_value"])
    return whole.of_segment(field or "", at), difference


def worsened_segments(
    whole: Selection, before: Selection, class_name: str, metric: str
) -> list[Place] | None:
    """Gives the segments whose rate has fallen further than the rest's, the surest first.

    One that was always the worst is no cause of an incident. `before` is of the whole model, also
    for a version. It is None with nothing to go by.
    """
    if not before.events:
        return None
    found, tests = [], max(len(whole.segments()), 1)
    for field in whole.segment_ids.keys() - {VERSION}:
        plain = field.removeprefix(BY_VERSION)
        segments = [whole.of_segment(field, at).place for at in whole.segment_ids[field]]
        now = _within(whole, field, metric, class_name)
        then = _within(before, plain, metric, class_name)
        places = {name: at for at, name in enumerate(before.model.by_field[plain].segments)}
        columns = [places.get(s.segment or "", -1) for s in segments]
        earlier = np.pad(then, ((0, 0), (0, 1)))[:, columns]
        rest, earlier_rest = now.sum(axis=1)[:, None] - now, then.sum(axis=1)[:, None] - earlier
        hits, cases = np.array([earlier, now, rest, earlier_rest]).swapaxes(0, 1)
        fall = [1, -1, 1, -1] @ angle_of_counts(hits, cases)
        z = fall / np.sqrt((1 / (4 * cases + 2)).sum(axis=0)) * (cases.min(axis=0) > 0)
        beyond_chance = np.flatnonzero(z > -ndtri(_CHANCE / tests))
        found += [(-z[at], segments[at]) for at in beyond_chance]
    return [place for _, place in sorted(found)]


def weakest_class(selection: Selection) -> str | None:
    """Gives the class with the lowest recall, of those that are below the rest beyond chance."""
    columns = (_counts(selection.column("recall", name)) for name in selection.classes)
    hits, cases = np.array([counts[:, selection.segment_id] for counts in columns]).T
    is_worse = against_the_rest(hits, cases, len(hits)) < _CHANCE
    is_worse &= hits * cases.sum() < hits.sum() * cases
    found = (list(selection.classes)[at] for at in worst_first(hits, cases) if is_worse[at])
    return next(found, None)


def models_worst_first(models: Sequence[Selection]) -> list[int]:
    """Orders models by the best that the lower of recall and precision can plausibly be."""
    best = np.full(len(models), 2.0)
    for metric in ("recall", "precision"):
        counts = [
            np.hstack([_counts(m.column(metric, name)) for name in m.classes]) for m in models
        ]
        hits, cases = np.hstack(counts)
        bounds = _leads(hits, cases) + hits.sum() / max(cases.sum(), 1)
        ends = np.cumsum([len(model.classes) for model in models])[:-1]
        by_model = (part[part < _AHEAD_OF_ALL] for part in np.split(bounds, ends))
        best = np.minimum(best, [part.mean() if len(part) else 2 for part in by_model])
    return list(np.argsort(best, kind="stable").tolist())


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
    if whole not in _DIFFERENCES:
        _DIFFERENCES[whole] = _differences(whole)
    return _DIFFERENCES[whole]


def _worse(whole: Selection) -> list[tuple[tuple[str | None, int], Json]]:
    found = differences_from_rest(whole).items()
    return [
        (key, d) for key, differences in found for d in differences if d["direction"] == "worse"
    ]


def _differences(whole: Selection) -> Differences:
    # The last labels of a version that has ended are its slowest, and often only its misses.
    view, fields = whole.view(), list(whole.segment_ids)
    if view.development and whole.basis.has_labeled_rates and not view.is_by_prediction:
        fields = [field for field in fields if field != VERSION or whole.window == "all"]
    rates = {
        (field, name, metric): _within(whole, field, metric, name)
        for field, name, metric in product(fields, whole.classes, RANKED_BY)
    }
    tests = sum(int(np.count_nonzero(cases)) for _, cases in rates.values())
    found: Differences = defaultdict(list)
    for (field, name, metric), (hits, cases) in rates.items():
        p_values = against_the_rest(hits, cases, tests)
        for at in np.flatnonzero(p_values < _CHANCE).tolist():
            rest = float((hits.sum() - hits[at]) / (cases.sum() - cases[at]))
            direction = "worse" if hits[at] / cases[at] < rest else "better"
            found[field, whole.segment_ids[field][at]].append(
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


def segment_column(
    whole: Selection, field: str | None, metric: str, class_name: str | None
) -> MetricColumn[Any]:
    table = whole.basis.table(Selection(whole.model, whole.window, field).view(class_name))
    return table.column(metric, whole.class_id(class_name))


def _within(whole: Selection, field: str, metric: str, class_name: str) -> Floats:
    return _counts(segment_column(whole, field, metric, class_name))[:, whole.segment_ids[field]]


def _counts(rate: MetricColumn[Any]) -> Floats:
    """Gives the hits and the cases that a rate rests on, which weights or an estimate lessen."""
    cases = effective_cases(rate.array, *rate.bounds)
    return np.array([np.nan_to_num(rate.array) * cases, cases]).round(4)


def _leads(hits: Floats, cases: Floats) -> Floats:
    """Says how far each rate can at best be above the common one."""
    common = hits.sum() / max(cases.sum(), 1)
    best = wilson(hits + common * _BORROWED_CASES, cases + _BORROWED_CASES)[1]
    return np.where(cases > 0, best - common, _AHEAD_OF_ALL)
