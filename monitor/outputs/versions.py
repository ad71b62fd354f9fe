"""Renders a model's versions as plain data."""

from monitor.engine.snapshot import ModelView
from monitor.figures.selection import Selection
from monitor.figures.values import Json

TITLES = {
    "recall": "Recall",
    "precision": "Precision",
    "roc_auc": "ROC AUC",
    "accuracy": "Accuracy",
    "macro_recall": "Macro recall",
    "macro_precision": "Macro precision",
}


def metrics_of(model: ModelView) -> list[str]:
    return list(TITLES)[3:] if model.has_averages else list(TITLES)[:3]


def versions_of(model: ModelView) -> list[Json]:
    """Times stay the engine's integers."""
    found = []
    for version, selection, verdict in model.versions.judged() if model.versions else ():
        state = "rolled back" if version.is_rolled_back else "replaced"
        found.append(
            {
                key: getattr(version, key)
                for key in ("name", "first_seen", "last_seen", "predictions")
            }
            | {"state": "serving" if version.is_serving else state}
            | _figures(selection, metrics_of(model))
            | {"against": version.before if verdict else None, "verdict": verdict and verdict.word}
            | {
                "better_in": verdict.better if verdict else [],
                "worse_in": verdict.worse if verdict else [],
            }
        )
    return found


def verdict_words(version: Json) -> tuple[str, str]:
    """Such as "worse recall", and "than v1"."""
    if version["verdict"] in (None, "undecided"):
        return (
            ("no clear difference", f"from {version['against']}")
            if version["verdict"]
            else ("", "")
        )
    found = {word: " and ".join(version[f"{word}_in"]) for word in ("worse", "better")}
    words = ", ".join(f"{word} {metrics}" for word, metrics in found.items() if metrics)
    return words, f"than {version['against']}"


def _figures(selection: Selection | None, metrics: list[str]) -> Json:
    found: Json = {"events": 0, "basis": None, "reason": None}
    found |= {key: None for name in metrics for key in (name, f"{name}_interval")}
    if selection:
        basis, at = selection.basis, selection.segment_id
        found |= {
            "events": selection.events,
            "reason": basis.reason if basis.lacks_estimate else None,
        }
        found["basis"] = "labeled" if basis.has_labeled_rates else "estimated"
        for name in metrics:
            column = selection.column(
                name, None if selection.has_averages else next(iter(selection.classes))
            )
            found |= {name: column.values[at], f"{name}_interval": column.intervals[at]}
    return found
