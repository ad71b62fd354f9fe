"""Chooses whether a window's figures are those of its labeled cases, or the estimate.

It is the labeled cases, unless they misrepresent the predictions and there is an estimate. A model
with tags has one basis for all of them. Nothing else makes this choice.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from monitor.config.models import ModelSettings
from monitor.events.feed import Feed
from monitor.figures.estimates.reasons import predictions_named
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.table import MetricTable
from monitor.figures.window import WindowView
from monitor.stats.contrasts import are_uneven
from monitor.text import quoted

_COMPARED = ("recall", "specificity", "precision", "roc_auc")
_NEARLY_ALL, _SMALLEST_GAP = 0.95, 0.005


class Basis(NamedTuple):
    """Says what a selection's figures, curves and threshold advice rest on, and why."""

    name: Literal["labeled", "weighted", "estimated"]
    difference: str | None = None  # a sentence on how the labels alone mislead
    reason: str | None = None  # why there is no estimate
    withheld: str | None = None  # why no threshold advice can be given

    @property
    def is_estimated(self) -> bool:
        return self.name == "estimated"

    @property
    def mark(self) -> str:
        """The words beside the title of a table, which are none if it simply has all cases."""
        return self.labeled_mark if self.name == "labeled" else self.name

    @property
    def labeled_mark(self) -> str:
        """The same for figures that have no estimate, such as a trend or a feature's AUC."""
        is_partial = self.name == "labeled" and (self.reason or self.withheld)
        return "labeled only" if self.is_estimated or is_partial else ""

    def table(self, view: WindowView) -> MetricTable:
        return view.estimate if self.is_estimated and view.estimate else view.table


def choose_basis(
    views: Mapping[str | None, WindowView],
    segment: int,
    settings: ModelSettings,
    feed: Feed,
    prefers_estimate: bool,
) -> Basis:
    """`views` has the model's view under None, and the view of each of its tags.

    `prefers_estimate` lets segments follow their model, so that they can be compared.
    """
    estimates = {t: v.estimate for t, v in views.items() if isinstance(v.estimate, EstimatedTable)}
    reasons = (_about(tag, table.reason(segment)) for tag, table in estimates.items())
    reason = next(filter(None, reasons), None)
    differences = (
        _difference(views[tag], table, segment, settings, tag)
        for tag, table in estimates.items()
        if tag or len(views) == 1
    )
    difference = next(filter(None, differences), None)
    coverages = [
        _Coverage(table.labeled_ratio[segment].tolist(), table.predictions[segment].tolist(), tag)
        for tag, table in estimates.items()
    ]
    if views[None].estimate is None:
        ratios = [feed.labeled_ratio(name) or 0.0 for name in settings.class_names]
        predictions = [feed.count("predictions", name) for name in settings.class_names]
        coverages = [_Coverage(ratios, predictions)]
    uneven = next((c for c in coverages if are_uneven(c.labeled_ratios, c.predictions)), None)
    is_known = estimates and not reason and sum(coverages[0].predictions)
    if is_known and (prefers_estimate or uneven or difference):
        return Basis("estimated", difference)
    if settings.fields.weight:
        return Basis("weighted", difference, reason)
    why = reason or "a count window has no estimate; use a time window or `all`"
    return Basis("labeled", difference, reason, uneven and f"{uneven.text(settings)}, and {why}")


class _Coverage(NamedTuple):
    """Holds, for each predicted class, the share of its predictions that have a label."""

    labeled_ratios: Sequence[float]
    predictions: Sequence[float]
    tag: str | None = None

    def text(self, settings: ModelSettings) -> str:
        known = [
            (ratio, at) for at, ratio in enumerate(self.labeled_ratios) if self.predictions[at]
        ]
        ends = dict.fromkeys([max(known), min(known)])
        parts = (f"{_percent(ratio)} of {predictions_named(at, settings)}" for ratio, at in ends)
        return f"{_about(self.tag, ' and '.join(parts))} have a label"


def _difference(
    view: WindowView, table: EstimatedTable, segment: int, settings: ModelSettings, tag: str | None
) -> str | None:
    """Gives a sentence if labels are missing and a labeled figure is outside the estimate's."""
    completeness = table.column("completeness").values[segment]
    coverage = _Coverage(table.labeled_ratio[segment].tolist(), table.predictions[segment].tolist())
    ratios = [ratio for ratio in coverage.labeled_ratios if ratio == ratio]
    if completeness is None or min(completeness, *ratios) >= _NEARLY_ALL:
        return None
    for metric in _COMPARED:
        gaps = []
        for class_name, class_id in ({tag: 1} if tag else settings.reported_classes).items():
            labeled = view.table.column(metric, class_id).values[segment]
            estimate = table.column(metric, class_id)
            value, interval = estimate.values[segment], estimate.intervals[segment]
            if labeled is None or value is None or not interval:
                continue
            if not interval[0] <= labeled <= interval[1] and abs(labeled - value) >= _SMALLEST_GAP:
                gaps.append((abs(labeled - value), class_name, labeled, value))
        if gaps:
            break
    else:
        return None
    _, class_name, labeled, value = max(gaps)
    figure = metric.replace("roc_auc", "ROC AUC")
    figure += f" for {quoted(class_name)}" if settings.classes or tag else ""
    if (table.is_late or settings.unlabeled) and completeness < _NEARLY_ALL:
        cause = f"Only about {_percent(completeness)} of the misses have been labeled so far"
    elif settings.unlabeled:
        cause = "Cases without a label will count as negative, but only once their wait is over"
    else:
        cause = coverage.text(settings)
    return (
        f"{cause}, so the labels alone give {figure} {labeled:.3f} "
        f"where it is probably {value:.3f}."
    )


def _about(tag: str | None, text: str | None) -> str | None:
    return f"for {quoted(tag)}, {text}" if tag and text else text


def _percent(ratio: float) -> str:
    return f"{ratio:.0%}" if ratio >= 0.1 else f"{100 * ratio:.2g}%"
