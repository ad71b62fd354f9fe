"""Renders comparisons as plain data."""

import math

from monitor.figures.comparisons.table import SAME_SHARE
from monitor.figures.comparisons.view import ComparedWindow, ComparisonView
from monitor.figures.values import Json

COMPARED = {
    "recall": "Recall",
    SAME_SHARE: "Recall, flagging as many",
    "precision": "Precision",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "roc_auc": "ROC AUC",
}
VERDICTS = {1: "better", -1: "worse", 0: "undecided"}

_OF_A_CLASS = ("recall", "precision", "specificity")
_FIGURES = ("champion", "challenger", "difference", "interval", "p_value", "cases_needed")
_UNDEFINED = dict.fromkeys(_FIGURES) | {"verdict": VERDICTS[0]}
_UNPAIRED = (
    "The two models see mostly different cases, so this comparison is unpaired. It needs more "
    "cases, and holds only if the traffic is split at random."
)


def comparison_of(comparison: ComparisonView) -> Json:
    return {
        "champion": comparison.champion,
        "challenger": comparison.challenger,
        "windows": {name: window_of(window) for name, window in comparison.windows.items()},
        "only_champion_right": comparison.only_right[0],
        "only_challenger_right": comparison.only_right[1],
    }


def window_of(window: ComparedWindow) -> Json:
    notes = [_UNPAIRED] * (not window.is_paired)
    notes += [f"There is no verdict: {window.withheld}."] * bool(window.withheld)
    found: Json = {
        "pairs": window.pairs.events[0],
        "paired": window.is_paired,
        "cases": window.cases,
        "note": " ".join(notes) or None,
    }
    is_binary = len(window.class_names) == 1
    found |= {
        name: _difference(window, name, 1) if is_binary else _UNDEFINED
        for name in COMPARED
        if name != "accuracy"
    }
    found["accuracy"] = _difference(window, "accuracy", None)
    found["classes"] = {
        name: {metric: _difference(window, metric, class_id) for metric in _OF_A_CLASS}
        for class_id, name in window.class_names.items()
        if not is_binary
    }
    return found | {"worse_segments": [worse._asdict() for worse in window.worse_segments()]}


def titled_rows(window: Json) -> list[tuple[str, Json]]:
    """Lists the defined differences of `window_of`. A class's needs a verdict to be listed."""
    rows = [(title, window[metric]) for metric, title in COMPARED.items()] + [
        (f"{COMPARED[metric]} of {name}", difference)
        for name, by_metric in window["classes"].items()
        for metric, difference in by_metric.items()
        if difference["verdict"] != VERDICTS[0]
    ]
    return [row for row in rows if row[1]["difference"] is not None]


def _difference(window: ComparedWindow, metric: str, class_id: int | None) -> Json:
    found = window.difference(metric, class_id)
    if math.isnan(found.difference[0]):
        return _UNDEFINED
    verdict, is_tested = window.verdict(found), not math.isnan(found.z[0])
    growth = None if verdict or window.withheld else found.growth_needed(window.alpha, 0)
    figures = {
        "champion": found.champion.item(),
        "challenger": found.challenger.item(),
        "difference": found.difference.item(),
        "interval": [bound.item() for bound in found.bounds] if is_tested else None,
        "p_value": found.p_value.item() if is_tested else None,
        "cases_needed": growth and math.ceil(float(f"{(growth - 1) * window.cases:.2g}")),
        "verdict": VERDICTS[verdict],
    }
    names = "only_champion_right", "only_challenger_right"
    return figures | {
        n: count.item() for n, count in zip(names, found.only_right or (), strict=False)
    }
