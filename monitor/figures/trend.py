"""Gives rates over time, in points with enough cases, with breaks where there is no data.

Where predictions come before their labels, the points go by the time of the prediction and are
estimated, so that a fall shows where it began and young points are not flattered.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.summaries.confusion import CONFUSION
from monitor.counts.summaries.weighting import Weighting
from monitor.counts.window import TrendPoint
from monitor.figures.differences import SMALLEST_GAP
from monitor.figures.estimates.cohort import Cohort
from monitor.figures.estimates.points import EstimatedPoints, shares_of_steps
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.selection import Selection
from monitor.figures.steps import Steps, summed
from monitor.figures.table import LabeledTable, MetricColumn, MetricTable
from monitor.figures.values import Json
from monitor.stats.arrays import Floats, Ints
from monitor.stats.cells import Cells

_RATES = ("recall", "precision", "specificity")
_WIDEST_INTERVAL = 0.6  # an estimate that is less sure says nothing
_COMPLETE = 0.9  # of a point's labels


def longer_window(settings: ModelSettings, window: str) -> str:
    """Gives the next longer time window, which also shows what came before, or else this one."""
    lengths = {span.name: span.duration for span in settings.windows}
    least = lengths[window] or math.inf
    longer = [(length, name) for name, length in lengths.items() if length and length > least]
    return min(longer)[1] if longer else window


def trend_of(
    selection: Selection, class_name: str | None, window: str, most_estimated: int = 40
) -> Json:
    """Gives the rates of one class, or of all. `since` and `until` are null at a break.

    A rate that the points would misrepresent has no line, and is named in `left_out`. `arrived` is
    the share of each point's labels that has come, where many are still on their way. An estimate
    costs some milliseconds, so at most `most_estimated` are made.
    """
    whole = Selection(selection.model, window)
    selection = Selection(selection.model, window, selection.field, selection.segment_id)
    is_estimated = _is_estimated(whole, class_name)
    found: Json = {"since": [], "until": [], "lines": [], "left_out": [], "arrived": []}
    found["flagged"] = None if class_name is None else _flagged(selection, class_name)
    found["by_label"] = not (is_estimated or whole.view().is_by_prediction) and bool(
        whole.view().development
    )
    if is_estimated:
        points = [point for trend in _by_prediction(whole, class_name) for point in trend]
    else:
        points = selection.view(class_name).trend(selection.segment_id)
    if not (points := [point for point in points if (point.matrix > 0).any()]):
        return found
    if is_estimated:
        steps = Steps.of(points, most_estimated)
        counts = steps.matrices(_by_prediction(selection, class_name)[0], len(points[0].matrix))
    else:
        steps = Steps(*np.array([point[:2] for point in points]).T)
        counts = np.array([point.matrix for point in points]).clip(0)
    if class_name is None:
        cases = counts.sum(axis=(1, 2)) / min(len(selection.classes), 10)
    else:
        cases = counts[:, selection.classes[class_name]].sum(axis=1)
    at = np.arange(len(cases))
    if is_estimated:
        # Young steps have few of their labels, so more of them make a point.
        cases = cases * _shares(whole, class_name, steps)[:, 0].min(axis=(1, 2))
        # The steps are the whole model's, and a version has had only some of them.
        made = [point for kind in _by_prediction(selection, class_name) for point in kind]
        if not len(at := at[steps.matrices(made, counts.shape[1]).any(axis=(1, 2))]):
            return found
    groups = [at[group] for group in Steps(steps.since[at], steps.until[at]).groups(cases[at])]

    def table_of(name: str | None) -> MetricTable:
        if is_estimated:
            return _estimated(selection, name, steps, groups)
        trend = selection.view(name).trend(selection.segment_id) if name != class_name else None
        return _table(summed(counts if trend is None else steps.matrices(trend, 2), groups))

    table = table_of(class_name)
    if class_name is None:
        table = table.with_tags([*map(table_of, selection.model.tags)])
        columns = [table.column(name) for name in ("accuracy", "macro_recall")]
    else:
        columns = [table.column(name, selection.classes[class_name]) for name in _RATES]
    if isinstance(table, EstimatedPoints):
        found["arrived"] = [
            share if share < _COMPLETE else None for share in table.arrived.tolist()
        ]
    names = [column.metric.name for column in columns]
    found["left_out"] = _left_out(whole, class_name, names, steps if is_estimated else None)
    lines = (_line(c, is_estimated) for c in columns if c.metric.name not in found["left_out"])
    basis = "estimated" if is_estimated else whole.basis.labeled_mark
    is_plain = whole.basis.has_labeled_rates and is_estimated and not any(found["arrived"])
    return found | steps.bounds(groups) | {"lines": [*lines], "basis": "" if is_plain else basis}


def _is_estimated(whole: Selection, class_name: str | None) -> bool:
    """Whether the points are estimated: not if most labels are of earlier predictions."""
    names = [class_name, *whole.model.tags] if class_name is None else [class_name]
    if whole.settings.fields.weight or not all(whole.view(n).by_prediction for n in names):
        return False
    view, basis = whole.view(class_name), whole.basis
    if isinstance(view.estimate, EstimatedTable) and view.estimate.is_corrected:
        return False  # points do not know which of their labels are approximate
    if not basis.has_labeled_rates:
        return True
    labeled = sum(point.matrix.sum() for point in _by_prediction(whole, class_name)[0])
    has_most = whole.settings.unlabeled or 2 * labeled >= view.table.events[0]
    return bool(view.estimate and not view.estimate.reason(0) and has_most)


def _by_prediction(selection: Selection, name: str | None) -> list[list[TrendPoint]]:
    """Gives the points of the labeled predictions, and those of the others."""
    return [trend(selection.segment_id) for trend in selection.view(name).by_prediction or ()]


def _shares(whole: Selection, name: str | None, steps: Steps) -> Floats:
    window = whole.view(name).estimate
    assert isinstance(window, EstimatedTable)
    kinds = [steps.matrices(points, window.classes) for points in _by_prediction(whole, name)]
    return shares_of_steps(window, np.sum(kinds, axis=(0, 2)).astype(float), steps.until + 1)


def _estimated(
    selection: Selection, name: str | None, steps: Steps, groups: list[Ints]
) -> EstimatedPoints:
    window = selection.view(name).estimate
    assert isinstance(window, EstimatedTable)
    shares = _shares(Selection(selection.model, selection.window), name, steps)
    kinds = [steps.matrices(points, window.classes) for points in _by_prediction(selection, name)]
    made = np.sum(kinds, axis=(0, 2))[:, None, None, :] + 1e-9
    pooled = summed(shares * made, groups) / summed(made, groups).clip(1e-12)
    return EstimatedPoints(window, Cohort(*(_table(summed(k, groups)) for k in kinds)), pooled)


def _flagged(selection: Selection, name: str) -> Json | None:
    """Gives the share of all predictions that were of this class, which needs no label."""
    view = selection.view(name)
    if view.development and not (view.by_prediction or view.is_by_prediction):
        return None
    kinds = _by_prediction(selection, name) or [view.trend(selection.segment_id)]
    if not (points := [point for kind in kinds for point in kind if (point.matrix > 0).any()]):
        return None
    steps = Steps.of(points, len(points))
    made = steps.matrices(points, view.table.classes).sum(axis=1)
    groups = steps.groups(made[:, selection.classes[name]] + made.sum(axis=1) / 100)
    sums = summed(made, groups).tolist()
    shares = [row[selection.classes[name]] / sum(row) if any(row) else None for row in sums]
    return steps.bounds(groups) | {"values": shares}


def _table(matrices: Ints) -> LabeledTable:
    """Makes a table with one segment for each point's confusion matrix."""
    keys = np.flatnonzero(matrices)
    cells, nothing = Cells(keys, matrices.ravel()[keys]), Cells(keys[:0], keys[:0])
    return LabeledTable(
        cache(lambda name: cells if name == CONFUSION.name else nothing),
        *(len(matrices), matrices.shape[1], None, Weighting(), False),
    )


def _line(column: MetricColumn[Any], is_estimated: bool) -> Json:
    low, high = column.bounds
    is_shown = ~(is_estimated & (high - low > _WIDEST_INTERVAL)) & ~np.isnan(column.array)
    values, intervals = (
        [value if shown else None for value, shown in zip(listed, is_shown, strict=True)]
        for listed in (column.values, column.intervals)
    )
    return {"name": column.metric.name, "values": values, "intervals": intervals}


def _left_out(
    whole: Selection, name: str | None, lines: list[str], estimated: Steps | None
) -> list[str]:
    """Names the lines that would mislead. Points have no scores, which an audit may go by."""
    view, found = whole.view(name), []
    table: MetricTable = view.table
    # Points take reviews of other tags for a sample, and would show a change of a labeler.
    if (whole.basis.lacks_estimate and whole.model.tags) or whole.basis.is_approximate:
        return lines
    if whole.basis.has_labeled_rates:
        return []
    if estimated and whole.model.tags and name is None:
        is_off = any(_left_out(whole, tag, ["recall"], estimated) for tag in whole.model.tags)
        return ["macro_recall"] * is_off
    if estimated:
        if not isinstance(window := view.estimate, EstimatedTable):
            return []
        may_go_by_flags = whole.model.tags and window.labeling.is_sampled.any()
        if window.is_late and not (window.tiers or may_go_by_flags):
            return []
        table = _estimated(whole, name, estimated, [np.arange(len(estimated.since))])
    for metric in lines:
        drawn = table.column(metric, whole.class_id(name)).array[0]
        figure = whole.column(metric, name)
        low, high = figure.intervals[0] or (figure.array[0], figure.array[0])
        found += [metric] * (not low - SMALLEST_GAP <= drawn <= high + SMALLEST_GAP)
    return found
