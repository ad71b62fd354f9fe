"""Renders the parts of the page that depend on the selection.

Names are never keys: JavaScript would put those that look like numbers first.
"""

from monitor.figures.features import features_against
from monitor.figures.notes import disagreement_of, notes_on
from monitor.figures.scores import ScoreFigures
from monitor.figures.segments import (
    RANKED_BY,
    clearly_worse,
    differences_from_rest,
    ranked_segments,
    segment_figures,
    weakest_class,
)
from monitor.figures.selection import Selection
from monitor.figures.values import Json
from monitor.outputs.window import estimate_of, figures_shown, reference_of


def summary(whole: Selection) -> Json:
    """Renders a model's line in the overview."""
    weakest, estimate = weakest_class(whole), estimate_of(whole) or {}
    rates = {
        metric: whole.value(f"macro_{metric}")
        if whole.has_averages
        else whole.value(metric, weakest)
        for metric in ("recall", "precision")
    }
    worst = [_row(whole, whole.segments()[at], name) for at, name in ranked_segments(whole)[:1]]
    return rates | {
        "window": whole.window,
        "events": whole.events,
        "completeness": estimate.get("completeness"),
        "basis": whole.basis.rates_mark,
        "worst_class": (weakest, whole.value("recall", weakest)) if whole.has_averages else None,
        "worst_segment": worst[0] if worst else None,
    }


def board(whole: Selection, class_name: str | None) -> Json:
    """Renders the segments for one class, or each for the class that is furthest behind in it."""
    metrics, differences = RANKED_BY if class_name else ["recall"], differences_from_rest(whole)
    rankings = {metric: ranked_segments(whole, class_name, metric) for metric in metrics}
    classes = dict(rankings["recall"])
    rows = [
        _row(whole, segment, classes[at])
        | {"worse": clearly_worse(differences, segment, class_name)}
        for at, segment in enumerate(whole.segments())
    ]
    return {
        "segments": rows,
        "worst": {metric: [at for at, _ in ranking] for metric, ranking in rankings.items()},
        "basis": whole.basis.rates_mark,
        "is_weighted": bool(whole.settings.fields.weight),
    }


def _row(whole: Selection, segment: Selection, class_name: str) -> Json:
    return segment_figures(whole, segment, ("tp", "fp", "fn", "tn", *RANKED_BY), class_name) | {
        "field": segment.field,
        "segment": segment.segment,
        "class": class_name,
        "accuracy": segment_figures(whole, segment, ["accuracy"])["accuracy"],
    }


def figures(selection: Selection, trend_window: str) -> Json:
    def listed(figures: Json | None) -> Json | None:
        inner = dict.fromkeys(("estimated", "expected"))
        return figures and figures | inner | {"classes": list(figures["classes"].values())}

    shown, windows = figures_shown(selection), selection.model.breakdown(selection.field).windows
    notes = [*notes_on(selection), not selection.field and disagreement_of(selection)]
    return (listed(shown) or {}) | {
        "expected": listed(shown["expected"]),
        "labeled": listed(shown.get("labeled")),
        "labeled_basis": selection.basis.labeled_mark,
        "reference": reference_of(Selection(selection.model, selection.window)),
        "notes": list(filter(None, notes)),
        "trend_window": trend_window,
        "filled_windows": [n for n, w in windows.items() if w.table.events[selection.segment_id]],
    }


def scores(selection: Selection, class_name: str, trend_window: str) -> Json:
    found = ScoreFigures(selection, class_name)
    return {
        "distribution": found.distribution(),
        "reliability": found.reliability(),
        "advice": found.threshold_advice(),
        "predicted": found.as_predicted(),
        "basis": selection.basis.mark,
        "withheld": selection.basis.withheld,
        "features": features_against(selection, class_name, trend_window),
    }
