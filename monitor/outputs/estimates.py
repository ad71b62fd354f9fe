"""A window's estimate as plain data, and whether a reader should go by it or by the labels."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from monitor.config.monitoring import ModelSettings
from monitor.engine.snapshot import ModelView
from monitor.figures.estimates.reasons import predictions_named
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.table import MetricTable
from monitor.figures.window import WindowView
from monitor.outputs.values import Json, values_of
from monitor.stats.contrasts import are_uneven
from monitor.stats.metrics.declarations import CLASS_ESTIMATES, CLASS_METRICS, MODEL_ESTIMATES
from monitor.text import quoted

_COMPARED = ("recall", "specificity", "precision", "roc_auc")
_NEARLY_ALL = 0.95


class Basis(NamedTuple):
    """What curves and threshold advice rest on."""

    name: Literal["labeled", "weighted", "estimated"]
    table: MetricTable
    withheld: str | None = None  # why no advice can be given


def estimate_of(window: WindowView, segment: int, settings: ModelSettings) -> Json | None:
    if (table := window.estimate) is None:
        return None
    names = [name for name in CLASS_ESTIMATES if settings.beta or name != "fbeta"]
    found = values_of(map(table.column, MODEL_ESTIMATES), segment)
    return found | {
        "predictions": round(found["predictions"]),
        "reason": table.reason(segment),
        "differs": difference_of(window, segment, settings),
        "classes": {
            name: values_of((table.column(each, class_id) for each in names), segment)
            for name, class_id in settings.reported_classes.items()
        },
    }


def difference_of(window: WindowView, segment: int, settings: ModelSettings) -> str | None:
    """A sentence, if labels are missing and a labeled figure is outside the estimate's bounds."""
    table = window.estimate
    if not isinstance(table, EstimatedTable):
        return None
    completeness = table.column("completeness").values[segment]
    ratios = [ratio for ratio in table.labeled_ratio[segment].tolist() if not math.isnan(ratio)]
    if completeness is None or min(completeness, *ratios) >= _NEARLY_ALL:
        return None
    for name in _COMPARED:
        gaps = []
        for class_name, class_id in settings.reported_classes.items():
            labeled = window.table.column(name, class_id).values[segment]
            estimate = table.column(name, class_id)
            value, interval = estimate.values[segment], estimate.intervals[segment]
            if labeled is None or value is None or not interval:
                continue
            if not interval[0] <= labeled <= interval[1] and abs(labeled - value) >= 0.005:
                gaps.append((abs(labeled - value), class_name, labeled, value))
        if gaps:
            _, class_name, labeled, value = max(gaps)
            metric = CLASS_METRICS[name].title if name == "roc_auc" else name
            metric += f" for {quoted(class_name)}" if settings.classes else ""
            return (
                f"{_what_is_missing(table, segment, completeness, settings)}, so the labels "
                f"alone give {metric} {labeled:.3f} where it is probably {value:.3f}."
            )
    return None


def basis_of(model: ModelView, window: WindowView, segment: int) -> Basis:
    """The labeled cases, unless they misrepresent the predictions."""
    settings, table = model.settings, window.estimate
    labeled = Basis("weighted" if settings.fields.weight else "labeled", window.table)
    if isinstance(table, EstimatedTable):
        made = table.predictions[segment].tolist()
        ratios = table.labeled_ratio[segment].tolist()
        is_uneven, reason = are_uneven(ratios, made), table.reason(segment)
        if reason is None and sum(made):
            is_needed = is_uneven or difference_of(window, segment, settings)
            return Basis("estimated", table) if is_needed else labeled
    else:
        made = [model.feed.count("predictions", name) for name in settings.class_names]
        ratios = [model.feed.labeled_ratio(name) or 0.0 for name in settings.class_names]
        is_uneven, reason = table is None and are_uneven(ratios, made), None
    if labeled.name == "weighted" or not is_uneven:
        return labeled
    reason = reason or "a count window has no estimate; use a time window or `all`"
    return labeled._replace(withheld=f"{_labeled_ratios(ratios, made, settings)}, and {reason}")


def _what_is_missing(
    table: EstimatedTable, segment: int, completeness: float, settings: ModelSettings
) -> str:
    if table.is_late or settings.unlabeled:
        if completeness < _NEARLY_ALL:
            return f"Only about {_percent(completeness)} of the misses have been labeled so far"
        if settings.unlabeled:
            return "Cases without a label will count as negative, but only once their wait is over"
    ratios, made = table.labeled_ratio[segment].tolist(), table.predictions[segment].tolist()
    text = _labeled_ratios(ratios, made, settings)
    return text[0].upper() + text[1:]


def _labeled_ratios(ratios: list[float], made: Sequence[float], settings: ModelSettings) -> str:
    known = [(ratio, at) for at, ratio in enumerate(ratios) if made[at]]
    ends = dict.fromkeys([max(known), min(known)])
    parts = (f"{_percent(ratio)} of {predictions_named(at, settings)}" for ratio, at in ends)
    return f"{' and '.join(parts)} have a label"


def _percent(ratio: float) -> str:
    return f"{ratio:.0%}" if ratio >= 0.1 else f"{100 * ratio:.2g}%"


def leads_with_estimate(model: ModelView, window: str) -> bool:
    """Of the whole model. Its segments follow it, so that they can be compared."""
    views = [(each.overall.windows[window], each.settings) for each in model.by_class]
    return all(is_estimated(view, 0) for view, _ in views) and any(
        difference_of(view, 0, settings) for view, settings in views
    )


def is_estimated(window: WindowView, segment_id: int) -> bool:
    table = window.estimate
    return (
        isinstance(table, EstimatedTable)
        and table.reason(segment_id) is None
        and bool(table.predictions[segment_id].any())
    )
