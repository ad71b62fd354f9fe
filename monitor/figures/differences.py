"""Says in a sentence how the labels alone mislead, where a labeled figure is off the estimate."""

from typing import NamedTuple

import numpy as np

from monitor.config.models import ModelSettings
from monitor.figures.estimates.coverage import Coverage
from monitor.figures.estimates.reasons import predictions_named
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.table import MetricTable
from monitor.text import quoted

SMALLEST_GAP = 0.005

_COMPARED = ("recall", "specificity", "precision", "roc_auc")
_NEARLY_ALL = 0.95
_FEWEST_MISSING = 10  # labels; fewer are no ground to leave the exact figures
_NOT_YET_NEGATIVE = "Cases without a label will count as negative, but only once their wait is over"


class _Gap(NamedTuple):
    size: float
    figure: str
    labeled: float
    estimated: float


def difference_of(
    labeled: MetricTable,
    table: EstimatedTable,
    segment: int,
    settings: ModelSettings,
    tag: str | None,
) -> str | None:
    cause = _missing_labels(table, segment, settings, tag)
    if not cause and table.has_unsettled_labels:
        cause = "Some of the newest labels are likely to be corrected, as earlier ones were"
    if table.is_corrected:
        cause = f"{cause}, and trusted" if cause else "Trusted"
        cause += " labelers do not bear out all of the others' labels"
    if not (cause and (gap := _widest_gap(labeled, table, segment, settings, tag))):
        return None
    if settings.unlabeled and not table.is_corrected:
        is_recall, is_lower = gap.figure.startswith("recall"), gap.labeled < gap.estimated
        if not settings.assumes_negative(1) and (
            is_lower if is_recall else gap.figure.startswith("precision")
        ):
            cause = coverage_text(table.coverage(segment, tag), settings)
        elif not is_recall:
            cause = _NOT_YET_NEGATIVE
    return (
        f"{cause[0].upper()}{cause[1:]}, so the labels alone give {gap.figure} {gap.labeled:.3f} "
        f"where it is probably {gap.estimated:.3f}."
    )


def coverage_text(coverage: Coverage, settings: ModelSettings) -> str:
    known = [(r, at) for at, r in enumerate(coverage.labeled_ratios) if coverage.predictions[at]]
    ends = dict.fromkeys([max(known), min(known)])
    parts = (f"{_percent(ratio)} of {predictions_named(at, settings)}" for ratio, at in ends)
    return f"{about(coverage.tag, ' and '.join(parts))} have a label"


def about(tag: str | None, text: str | None) -> str | None:
    return f"for {quoted(tag)}, {text}" if tag and text else text


def _missing_labels(
    table: EstimatedTable, segment: int, settings: ModelSettings, tag: str | None
) -> str | None:
    completeness = table.column("completeness").values[segment]
    coverage = table.coverage(segment, tag)
    ratios = [ratio for ratio in coverage.labeled_ratios if ratio == ratio]
    if completeness is None or min(completeness, *ratios) >= _NEARLY_ALL:
        return None
    if np.nansum(table.predictions[segment] * (1 - table.labeled_ratio[segment])) < _FEWEST_MISSING:
        return None
    if (table.is_late or settings.unlabeled) and completeness < _NEARLY_ALL:
        return f"Only about {_percent(completeness)} of the misses have been labeled so far"
    if settings.unlabeled:
        return _NOT_YET_NEGATIVE
    return coverage_text(coverage, settings)


def _widest_gap(
    of_labels: MetricTable,
    table: EstimatedTable,
    segment: int,
    settings: ModelSettings,
    tag: str | None,
) -> _Gap | None:
    """Finds the first metric with a labeled figure outside the estimate's interval."""
    for metric in _COMPARED:
        gaps = []
        for class_name, class_id in ({tag: 1} if tag else settings.reported_classes).items():
            labeled = of_labels.column(metric, class_id).values[segment]
            estimate = table.column(metric, class_id)
            value, interval = estimate.values[segment], estimate.intervals[segment]
            if labeled is None or value is None or not interval:
                continue
            if not interval[0] <= labeled <= interval[1] and abs(labeled - value) >= SMALLEST_GAP:
                figure = metric.replace("roc_auc", "ROC AUC")
                figure += f" for {quoted(class_name)}" if settings.classes or tag else ""
                gaps.append(_Gap(abs(labeled - value), figure, labeled, value))
        if gaps:
            return max(gaps)
    return None


def _percent(ratio: float) -> str:
    return f"{ratio:.0%}" if ratio >= 0.1 else f"{100 * ratio:.2g}%"
