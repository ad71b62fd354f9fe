"""Renders comparisons as plain data."""

import math

from monitor.figures.comparisons.paired import SAME_SHARE
from monitor.figures.comparisons.view import ComparisonView
from monitor.figures.comparisons.window import ComparedWindow
from monitor.figures.values import Json
from monitor.text import listed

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
    "Few cases are known for both, so this comparison is unpaired. It needs more cases, and "
    "holds only if the traffic is split at random."
)
_APPROXIMATE = (
    "Approximate labels may lean to either model. So each one's figures are corrected by the "
    "trusted labels, and this comparison is unpaired."
)
_LATE = (
    "Labels that are still to come depend on what the champion predicted, which skews these "
    "figures. The verdicts allow for that."
)
_ONLY_VERDICTS = (
    "There are no figures, since labels that are still to come depend on what the champion "
    "predicted. A verdict is given once they could not overturn it."
)
_ESTIMATED = (
    "Labels are late or partial by what the champion predicted, which would favour it. So each "
    "pair is weighed by the cases that it stands for."
)
_APART = (
    "The two served mostly at different times, so this comparison is unpaired. It allows for the "
    "usual ups and downs from day to day, but not for a lasting change in the traffic."
)


def comparison_of(comparison: ComparisonView) -> Json:
    periods = {name: window_of(window) for name, window in comparison.periods.items()}
    return {
        "champion": comparison.champion,
        "challenger": comparison.challenger,
        "model": comparison.model,
        "windows": {name: window_of(window) for name, window in comparison.windows.items()},
        "only_champion_right": comparison.only_right[0],
        "only_challenger_right": comparison.only_right[1],
    } | ({"periods": periods} if periods else {})


def window_of(window: ComparedWindow) -> Json:
    worse = [segment.as_json for segment in window.worse_segments()]
    return differences_of(window) | {"worse_segments": worse}


def differences_of(window: ComparedWindow) -> Json:
    model, is_unpaired = window.champion, window.cases and not window.is_paired
    why = _APPROXIMATE if window.is_approximate and window.pairs else _UNPAIRED
    notes = [why if window.is_side_by_side else _APART] if is_unpaired else []
    if window.is_skewed:
        notes += [_ONLY_VERDICTS if window.lacks_figures else _LATE]
    elif window.is_paired and window.basis == "estimated" and not window.withheld:
        notes += [_ESTIMATED]
    lacking = "are no figures and no verdict" if window.lacks_figures else "is no verdict"
    notes += [f"There {lacking}: {window.withheld}."] * bool(window.withheld)
    found: Json = {
        "pairs": window.pairs,
        "paired": window.is_paired,
        "cases": window.cases,
        "basis": window.basis,
        "note": " ".join(notes) or None,
    }
    binary = [name for name in COMPARED if name != "accuracy"]
    metrics = _OF_A_CLASS if model.settings.classes else binary
    classes = {c: {m: _difference(window, m, c) for m in metrics} for c in model.classes}
    found |= dict.fromkeys(binary, _UNDEFINED) if model.has_averages else classes.popitem()[1]
    return found | {"accuracy": _difference(window, "accuracy", None), "classes": classes}


def decided(window: Json) -> str:
    """Words the verdicts of `differences_of`, such as "worse recall; better precision"."""
    rows = titled_rows(window)
    found = {
        word: [_in_a_sentence(title) for title, of in rows if of["verdict"] == word]
        for word in ("worse", "better")
    }
    return "; ".join(f"{word} {listed(titles, 3)}" for word, titles in found.items() if titles)


def _in_a_sentence(title: str) -> str:
    title = title.replace(COMPARED[SAME_SHARE], "Recall at the same share")
    return title if title.startswith("ROC") else title[0].lower() + title[1:]


def titled_rows(window: Json) -> list[tuple[str, Json]]:
    """Lists those of `differences_of` that are defined. A class's also needs a verdict."""
    rows = [(title, window[metric]) for metric, title in COMPARED.items()] + [
        (f"{COMPARED[metric]} of {name}", difference)
        for name, by_metric in window["classes"].items()
        for metric, difference in by_metric.items()
        if difference["verdict"] != VERDICTS[0]
    ]
    return [row for row in rows if is_known(row[1])]


def is_known(found: Json) -> bool:
    """Whether one metric's comparison has figures, or at least a verdict."""
    return found["difference"] is not None or found["verdict"] != VERDICTS[0]


def _difference(window: ComparedWindow, metric: str, class_name: str | None) -> Json:
    found = window.difference(metric, class_name)
    names = "only_champion_right", "only_challenger_right"
    counts = {n: count.item() for n, count in zip(names, found.only_right or (), strict=False)}
    verdict, is_tested = window.verdict(found), not math.isnan(found.z[0])
    if math.isnan(found.difference[0]):
        return _UNDEFINED | {"verdict": VERDICTS[verdict]} | (counts if window.pairs else {})
    is_a_matter_of_cases = window.is_side_by_side and not (verdict or window.withheld)
    growth = found.growth_needed(window.alpha, 0) if is_a_matter_of_cases else None
    return {
        "champion": found.champion.item(),
        "challenger": found.challenger.item(),
        "difference": found.difference.item(),
        "interval": [bound.item() for bound in found.bounds] if is_tested else None,
        "p_value": found.p_value.item() if is_tested else None,
        "cases_needed": growth and math.ceil(float(f"{(growth - 1) * window.cases:.2g}")),
        "verdict": VERDICTS[verdict],
    } | counts
