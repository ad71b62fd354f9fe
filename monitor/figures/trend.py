"""Gives rates over time, in points with enough cases, with breaks where there is no data."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.window import TrendPoint
from monitor.figures.basis import SMALLEST_GAP
from monitor.figures.selection import Selection
from monitor.figures.table import MetricColumn
from monitor.figures.values import Json
from monitor.stats.arrays import Floats, Ints
from monitor.stats.metrics.counts import ClassCounts, ModelCounts, against_rest
from monitor.stats.metrics.declarations import CLASS_METRICS, MODEL_METRICS

_RATES = ("recall", "precision", "specificity")
_CASES_IN_A_POINT, _FEWEST_CASES, _FEWEST_POINTS = 25, 10, 10


def longer_window(settings: ModelSettings, window: str) -> str:
    """Gives the next longer time window, which also shows what came before, or else this one."""
    lengths = {span.name: span.duration for span in settings.windows}
    least = lengths[window] or math.inf
    longer = [(length, name) for name, length in lengths.items() if length and length > least]
    return min(longer)[1] if longer else window


def trend_of(selection: Selection, class_name: str | None, window: str) -> Json:
    """Gives the labeled rates of one class, or of all. `since` and `until` are null at a break.

    A rate that the labels alone misrepresent has no line, and is named in `left_out`.
    """

    def points_of(name: str | None) -> list[TrendPoint]:
        return selection.view(name, window).trend(selection.segment_id)

    points = points_of(class_name)
    if not (used := [at for at, point in enumerate(points) if (point.matrix > 0).any()]):
        return {"since": [], "until": [], "lines": [], "left_out": []}
    counts = _counts(points)[used]
    since, until = np.array([points[at][:2] for at in used]).T
    if class_name is None:
        of_tags = [_counts(points_of(tag))[used, 1:] for tag in selection.model.tags]
        cases = counts[:, 0].sum(axis=1) / min(len(selection.classes), 10)
        groups = [*_groups(cases, _runs(since, until))]
        by_class = ModelCounts(_summed(np.concatenate(of_tags or [counts], axis=1), groups))
        columns: list[MetricColumn[Any]] = [
            MetricColumn(MODEL_METRICS["accuracy"], ModelCounts(_summed(counts, groups))),
            MetricColumn(MODEL_METRICS["macro_recall"], by_class),
        ]
    else:
        counts = counts[:, selection.classes[class_name]]
        groups = [*_groups(counts[:, 0] + counts[:, 2], _runs(since, until))]
        sums = ClassCounts(_summed(counts, groups))
        columns = [MetricColumn(CLASS_METRICS[name], sums) for name in _RATES]
    whole = Selection(selection.model, window)
    left_out = [c.metric.name for c in columns if _misleads(whole, c.metric.name, class_name)]
    return {
        "left_out": left_out,
        "since": [int(since[group].min()) if len(group) else None for group in groups],
        "until": [int(until[group].max()) if len(group) else None for group in groups],
        "lines": [
            {"name": column.metric.name, "values": column.values, "intervals": column.intervals}
            for column in columns
            if column.metric.name not in left_out
        ],
    }


def _misleads(whole: Selection, metric: str, class_name: str | None) -> bool:
    if whole.basis.has_labeled_rates:
        return False
    labeled = whole.view(class_name).table.column(metric, whole.classes.get(class_name or ""))
    estimate = whole.column(metric, class_name)
    low, high = estimate.intervals[0] or (estimate.array[0], estimate.array[0])
    return not low - SMALLEST_GAP <= labeled.array[0] <= high + SMALLEST_GAP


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
    return np.array([counts[group].sum(axis=0) for group in groups])
