"""Renders a model's versions as plain data."""

from monitor.engine.snapshot import ModelView
from monitor.figures.selection import Selection
from monitor.figures.values import Json
from monitor.outputs.window import basis_of


def metrics_of(model: ModelView) -> list[str]:
    if model.has_averages:
        return ["accuracy", "macro_recall", "macro_precision"]
    return ["recall", "precision", "roc_auc"]


def versions_of(model: ModelView) -> list[Json]:
    """Renders each version with its figures and verdict. Times stay the engine's integers."""
    return [
        {key: getattr(version, key) for key in ("name", "first_seen", "last_seen", "predictions")}
        | {"state": version.state, **_figures(selection, metrics_of(model))}
        | {"against": verdict and version.before, "verdict": verdict and verdict.word}
        | dict(zip(("better_in", "worse_in"), verdict or ([], []), strict=True))
        for version, selection, verdict in (model.versions.judged() if model.versions else ())
    ]


def verdict_words(version: Json) -> tuple[str, str]:
    """Words a verdict in two parts, such as "worse recall" and "than v1"."""
    if not version["verdict"]:
        return "", ""
    if version["verdict"] == "undecided":
        return "no clear difference", f"from {version['against']}"
    found = {word: " and ".join(version[f"{word}_in"]) for word in ("worse", "better")}
    words = ", ".join(f"{word} {metrics}" for word, metrics in found.items() if metrics)
    return words, f"than {version['against']}"


def _figures(selection: Selection | None, metrics: list[str]) -> Json:
    found = basis_of(selection) if selection else {"events": 0, "basis": None, "reason": None}
    for name in metrics:
        found |= dict.fromkeys((name, f"{name}_interval"))
        if selection:
            column, at = selection.column(name, selection.class_choices[0]), selection.segment_id
            found |= {name: column.values[at], f"{name}_interval": column.intervals[at]}
    return found
