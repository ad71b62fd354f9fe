"""Rates over time, in points with enough cases, and broken where there is no data."""

import math
from collections.abc import Iterator

import numpy as np

from monitor.engine.snapshot import ModelView
from monitor.figures.table import MetricColumn
from monitor.figures.window import TrendPoint
from monitor.outputs.values import Json
from monitor.stats.arrays import Floats, Ints
from monitor.stats.metrics.counts import ClassCounts, against_rest
from monitor.stats.metrics.declarations import CLASS_METRICS

_CASES_IN_A_POINT, _FEWEST_CASES, _FEWEST_POINTS = 25, 10, 10


def context_of(model: ModelView, window: str) -> str:
    """The next longer time window, which also shows what came before; else the window itself."""
    spans = {span.name: span.duration for span in model.settings.windows}
    own = spans[window] or math.inf
    longer = [(length, name) for name, length in spans.items() if length and length > own]
    return min(longer)[1] if longer else window


def trend_of(
    model: ModelView, window: str, class_name: str | None, field: str | None, segment: int
) -> Json:
    """Of one class, or of all. `since` and `until` are null at a break."""

    def points_of(each: ModelView) -> list[TrendPoint]:
        return each.breakdown(field).windows[window].trend(segment)

    own = model.tags.get(class_name or "", model)
    points = points_of(own)
    if not (used := [at for at, point in enumerate(points) if (point.matrix > 0).any()]):
        return {"since": [], "until": [], "lines": []}
    counts = _counts(points)[used]
    since, until = np.array([points[at][:2] for at in used]).T
    if class_name is None:
        of_tags = [_counts(points_of(each))[used, 1:] for each in model.tags.values()]
        cases, runs = counts[:, 0].sum(axis=1), _runs(since, until)
        groups = [*_groups(cases / min(len(model.configured.reported_classes), 10), runs)]
        by_class = _summed(np.concatenate(of_tags or [counts], axis=1), groups)
        recalls = np.array([_rate("recall", each).array for each in by_class.swapaxes(0, 1)])
        with np.errstate(invalid="ignore"):
            macro = np.nansum(recalls, axis=0) / (~np.isnan(recalls)).sum(axis=0)
        lines = [
            _line("accuracy", _rate("precision", _summed(counts.sum(axis=1), groups))),
            {"name": "macro_recall", "values": [v if v == v else None for v in macro.tolist()]},
        ]
    else:
        counts = counts[:, own.settings.reported_classes[class_name]]
        groups = [*_groups(counts[:, 0] + counts[:, 2], _runs(since, until))]
        rates = ("recall", "precision", "specificity")
        lines = [_line(name, _rate(name, _summed(counts, groups))) for name in rates]
    return {
        "since": [int(since[each].min()) if len(each) else None for each in groups],
        "until": [int(until[each].max()) if len(each) else None for each in groups],
        "lines": lines,
    }


def _counts(points: list[TrendPoint]) -> Floats:
    """By point and class: tp, fp, fn and tn."""
    matrices = np.array([point.matrix for point in points]).clip(0)
    keys = np.flatnonzero(matrices)
    return against_rest(keys, matrices.ravel()[keys], *matrices.shape[:2])


def _runs(since: Ints, until: Ints) -> list[Ints]:
    """The points, cut at each pause that is far longer than the others, and than a point."""
    pauses = since[1:] - until[:-1]
    usual = np.median(np.sort(pauses)[:-1]) if len(pauses) > 1 else 0
    longest = max(5 * usual, 1.5 * np.median(until - since), 1)
    return np.split(np.arange(len(since)), np.flatnonzero(pauses > longest) + 1)


def _groups(cases: Floats, runs: list[Ints]) -> Iterator[Ints]:
    """The points that are taken together. An empty one lies between two runs."""
    wanted = np.clip(cases.sum() / _FEWEST_POINTS, _FEWEST_CASES, _CASES_IN_A_POINT)
    for number, run in enumerate(runs):
        cuts, held, left = list[int](), 0, cases[run].sum()
        for at, more in enumerate(cases[run], 1):
            held, left = held + more, left - more
            if held >= wanted and left >= wanted:
                cuts, held = [*cuts, at], 0
        yield from [run[:0]] * bool(number) + np.split(run, cuts)


def _summed(counts: Floats, groups: list[Ints]) -> Floats:
    return np.array([counts[each].sum(axis=0) for each in groups])


def _rate(name: str, counts: Floats) -> MetricColumn[ClassCounts]:
    return MetricColumn(CLASS_METRICS[name], ClassCounts(counts))


def _line(name: str, column: MetricColumn[ClassCounts]) -> Json:
    return {"name": name, "values": column.values, "intervals": column.intervals}
