"""Renders the parts of the page that depend on the selection.

Names are never keys: JavaScript would put those that look like numbers first.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from monitor.figures.features import features_against
from monitor.figures.moves import segment_moves
from monitor.figures.notes import disagreement_of, notes_on, uncounted_in
from monitor.figures.scores import ScoreFigures
from monitor.figures.segments import (
    RANKED_BY,
    differences_from_rest,
    ranked_segments,
    segment_column,
    weakest_class,
    worst_segment,
)
from monitor.figures.selection import Selection
from monitor.figures.table import MetricColumn
from monitor.figures.values import Json, values_of
from monitor.outputs.window import figures_shown, reference_of


def summary(whole: Selection) -> Json:
    """Renders a model's line in the overview."""
    names = [f"macro_{name}" if whole.has_averages else name for name in ("recall", "precision")]
    found = values_of((whole.column(name, whole.class_choices[0]) for name in names), 0)
    found |= {"window": whole.window, "events": whole.events, "basis": whole.basis.rates_mark}
    if weakest := whole.has_averages and weakest_class(whole):
        found["worst_class"] = weakest, whole.value("recall", weakest)
    if worst := worst_segment(whole):
        segment, difference = worst
        value = segment.value(difference["metric"], difference["class"])
        where = {"field": segment.field, "segment": segment.segment, "value": value}
        found["worst_segment"] = difference | where
    return found


def board(whole: Selection, class_name: str | None) -> Json:
    """Renders the segments for one class, or each for the class that is furthest behind in it."""
    metrics = RANKED_BY if class_name else ["recall"]
    rankings = {metric: ranked_segments(whole, class_name, metric) for metric in metrics}
    worst = {metric: [at for at, _ in ranking] for metric, ranking in rankings.items()}
    rows = list(_rows(whole, [name for _, name in sorted(rankings["recall"])]))
    names = [class_name] if class_name else whole.classes
    has_moves = not whole.events or reference_of(Selection(whole.model, whole.window))
    moves = [
        max(of, key=lambda m: (m.move, m.score_drift or 0))
        for of in zip(*(segment_moves(whole, name) for name in names if has_moves), strict=True)
    ]
    if any(move.score_drift is not None or move.feature or not whole.events for move in moves):
        order = [(not m.stands_out, -m.move, -m.predictions, at) for at, m in enumerate(moves)]
        worst["drift"] = [entry[-1] for entry in sorted(order)]
        rows = [row | move._asdict() for row, move in zip(rows, moves, strict=True)]
    return {
        "segments": rows,
        # Versions have a table of their own, which allows for the age of their labels.
        "worst": {by: [at for at in order if rows[at]["field"]] for by, order in worst.items()},
        "uncounted": uncounted_in(whole) if whole.field else [],
        "basis": whole.basis.rates_mark,
        "is_weighted": bool(whole.settings.fields.weight),
    }


def _rows(whole: Selection, classes: list[str]) -> Iterator[Json]:
    """Renders a row for each segment. `classes` names the class to show in each."""

    @cache
    def columns(field: str, name: str) -> list[MetricColumn[Any]]:
        metrics = [(metric, name) for metric in ("tp", "fp", "fn", "tn", *RANKED_BY)]
        return [segment_column(whole, field, *of) for of in [*metrics, ("accuracy", None)]]

    differences = differences_from_rest(whole)
    for segment, name in zip(whole.segments(), classes, strict=True):
        worse = [
            [d["metric"], d["rest"]]
            for d in differences[segment.field, segment.segment_id]
            if (d["direction"], d["class"]) == ("worse", name)
        ]
        row = values_of(columns(segment.field, name), segment.segment_id)
        # All their digits would be most of a saved report.
        bounds = ((metric, row["intervals"][metric]) for metric in RANKED_BY)
        row["intervals"] = {metric: of and [round(b, 7) for b in of] for metric, of in bounds}
        _, row["field"], row["segment"] = segment.place
        yield row | {"class": name, "worse": worse}


def figures(selection: Selection, longer: Selection) -> Json:
    """`longer` is the same model and segment over the time that the trend shows."""

    def listed(figures: Json | None) -> Json | None:
        inner = dict.fromkeys(("estimated", "expected"))
        return figures and figures | inner | {"classes": list(figures["classes"].values())}

    shown, windows = figures_shown(selection), selection.model.breakdown(selection.field).windows
    notes, first = list(notes_on(selection)), next(iter(selection.classes))
    # The first note says what the figures rest on. Unless some are missing, that is no warning.
    basis = selection.basis
    is_remark = basis.is_estimated or (basis.reason and not basis.lacks_estimate)
    return (listed(shown) or {}) | {
        "expected": listed(shown["expected"]),
        "labeled": listed(shown.get("labeled")),
        "labeled_basis": selection.basis.labeled_mark,
        "reference": reference_of(Selection(selection.model, selection.window)),
        "on_basis": notes.pop(0) if is_remark and selection.events else None,
        "notes": notes,
        "wants_labels": selection.wants_labels,
        "disagreement": None if selection.field else disagreement_of(selection),
        "weakest_class": weakest_class(selection) if selection.has_averages else None,
        "features": features_against(selection, first, longer) if selection.has_averages else None,
        "trend_window": longer.window,
        "filled_windows": [n for n, w in windows.items() if w.table.events[selection.segment_id]],
    }


def scores(selection: Selection, class_name: str, longer: Selection) -> Json:
    found = ScoreFigures(selection, class_name)
    return {
        "distribution": found.distribution(),
        "reliability": found.reliability(),
        "advice": found.threshold_advice(),
        "predicted": found.as_predicted(),
        "basis": selection.basis.mark,
        "withheld": selection.basis.withheld,
        "features": features_against(selection, class_name, longer),
    }
