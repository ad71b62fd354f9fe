"""Chooses whether a window's figures are those of its labeled cases, or the estimate.

It is the labeled cases, unless they misrepresent the predictions. If there is no estimate then, the
rates are undefined; but labels that are only late still give those of a window, which goes by the
time of the label. A model with tags has one basis for all of them. Nothing else makes this choice.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from monitor.config.models import ModelSettings
from monitor.figures.estimates.coverage import Coverage
from monitor.figures.estimates.reasons import predictions_named
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.table import MetricTable
from monitor.figures.window import WindowView
from monitor.text import quoted

_COMPARED = ("recall", "specificity", "precision", "roc_auc")
_NEARLY_ALL, SMALLEST_GAP = 0.95, 0.005
_FEWEST_MISSING = 10  # labels; fewer are no ground to leave the exact figures


class Basis(NamedTuple):
    """Says what a selection's figures, curves and threshold advice rest on, and why."""

    name: Literal["labeled", "weighted", "estimated"]
    difference: str | None = None  # a sentence on how the labels alone mislead
    reason: str | None = None  # why there is no estimate
    withheld: str | None = None  # why no threshold advice can be given
    # The labels mislead and there is no whole estimate: a rate is estimated, or else undefined.
    lacks_estimate: bool = False
    has_tags: bool = False  # what is unknown of one tag leaves the others' estimates wrong

    @property
    def is_estimated(self) -> bool:
        return self.name == "estimated"

    @property
    def has_labeled_rates(self) -> bool:
        return not (self.is_estimated or self.lacks_estimate)

    @property
    def mark(self) -> str:
        """The words beside the title of counts or curves; none if they simply have all cases."""
        return self.labeled_mark if self.name == "labeled" else self.name

    @property
    def rates_mark(self) -> str:
        return self.mark if self.has_labeled_rates else "estimated"

    @property
    def labeled_mark(self) -> str:
        """The same for figures that have no estimate, such as a trend or a feature's AUC."""
        is_partial = self.name == "labeled" and (self.reason or self.withheld)
        return "labeled only" if self.is_estimated or is_partial else ""

    def table(self, view: WindowView) -> MetricTable:
        if self.lacks_estimate:
            return view.without_rates if self.has_tags else view.with_estimated_rates
        return view.estimate if self.is_estimated and view.estimate else view.table


def choose_basis(
    views: Mapping[str | None, WindowView],
    segment: int,
    settings: ModelSettings,
    follows: Basis | None = None,
) -> Basis:
    """`views` has the model's view under None, and the view of each of its tags.

    With `follows`, its rates are labeled or not as that one's are, so that they can be compared.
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
    view = views[None]
    coverages = [_coverage(table, segment, tag) for tag, table in estimates.items()]
    if view.development and not view.estimate:
        coverages = [view.development().coverage]
    uneven = next((c for c in coverages if c.is_uneven), None)
    if not view.estimate:
        missing: str | None = "a count window has no estimate; use a time window or `all`"
    elif not view.estimate.column("predictions").array[segment]:
        missing = "no prediction was made in this window"
    else:
        missing = reason
    if follows:
        misleads = not follows.has_labeled_rates
    elif view.is_by_prediction:
        misleads = bool(uneven or difference or any(t.is_late for t in estimates.values()))
    elif missing:
        is_partial = any(v.development and v.development().is_partial for v in views.values())
        is_partial |= any(table.seems_blocked for table in estimates.values())
        misleads = is_partial and not settings.fields.weight
    else:
        misleads = bool(uneven or difference)
    if misleads and not missing:
        return Basis("estimated", difference)
    reason = missing if misleads else reason
    lacking = misleads, len(views) > 1
    if settings.fields.weight:
        return Basis("weighted", difference, reason, None, *lacking)
    withheld = uneven and missing and f"{_coverage_text(uneven, settings)}, and {missing}"
    return Basis(
        "labeled", difference, reason, withheld or (reason if misleads else None), *lacking
    )


def _coverage(table: EstimatedTable, segment: int, tag: str | None = None) -> Coverage:
    return Coverage(table.labeled_ratio[segment].tolist(), table.predictions[segment].tolist(), tag)


def _coverage_text(coverage: Coverage, settings: ModelSettings) -> str:
    known = [(r, at) for at, r in enumerate(coverage.labeled_ratios) if coverage.predictions[at]]
    ends = dict.fromkeys([max(known), min(known)])
    parts = (f"{_percent(ratio)} of {predictions_named(at, settings)}" for ratio, at in ends)
    return f"{_about(coverage.tag, ' and '.join(parts))} have a label"


def _difference(
    view: WindowView, table: EstimatedTable, segment: int, settings: ModelSettings, tag: str | None
) -> str | None:
    """Gives a sentence if labels are missing and a labeled figure is outside the estimate's."""
    completeness = table.column("completeness").values[segment]
    coverage = _coverage(table, segment)
    ratios = [ratio for ratio in coverage.labeled_ratios if ratio == ratio]
    if completeness is None or min(completeness, *ratios) >= _NEARLY_ALL:
        return None
    if np.nansum(table.predictions[segment] * (1 - table.labeled_ratio[segment])) < _FEWEST_MISSING:
        return None
    for metric in _COMPARED:
        gaps = []
        for class_name, class_id in ({tag: 1} if tag else settings.reported_classes).items():
            labeled = view.table.column(metric, class_id).values[segment]
            estimate = table.column(metric, class_id)
            value, interval = estimate.values[segment], estimate.intervals[segment]
            if labeled is None or value is None or not interval:
                continue
            if not interval[0] <= labeled <= interval[1] and abs(labeled - value) >= SMALLEST_GAP:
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
        cause = _coverage_text(coverage, settings)
    return (
        f"{cause}, so the labels alone give {figure} {labeled:.3f} "
        f"where it is probably {value:.3f}."
    )


def _about(tag: str | None, text: str | None) -> str | None:
    return f"for {quoted(tag)}, {text}" if tag and text else text


def _percent(ratio: float) -> str:
    return f"{ratio:.0%}" if ratio >= 0.1 else f"{100 * ratio:.2g}%"
