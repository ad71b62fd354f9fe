"""Renders what the predictions show before their labels come."""

from collections.abc import Iterator

from rich.console import RenderableType

from monitor.engine.snapshot import ModelView
from monitor.figures.moves import scores_have_moved
from monitor.figures.notes import disagreement_of
from monitor.figures.selection import Selection
from monitor.figures.values import Json
from monitor.outputs.terminal.cells import TextTable, decimal, note
from monitor.outputs.window import CAVEAT


def parts(model: ModelView, by_window: dict[str, Json], is_brief: bool) -> Iterator[RenderableType]:
    """Renders nothing unless labels are missing, or the scores have moved."""
    by_window = {n: w for n, w in by_window.items() if (w["expected"] or {}).get("predictions")}
    disagreements = [
        f"In window {name}: {text}"
        for name in by_window
        if (text := disagreement_of(Selection(model, name)))
    ]
    has_unlabeled = any(w["expected"]["predictions"] > w["events"] for w in by_window.values())
    has_moved = model.settings.reference or any(
        scores_have_moved(Selection(model, name)) for name in by_window
    )
    if not (by_window and (has_unlabeled or disagreements or has_moved)):
        return
    rows, reasons = [], []
    for window, figures in by_window.items():
        classes, expected = figures["classes"], figures["expected"]
        moved_most = max(classes, key=lambda name: classes[name]["score_drift"] or 0)
        reasons.append(expected["reason"])
        rows += [
            [window, name, f"{expected['predictions']:,}"]
            + [decimal(classes[name][key]) for key in ("predicted_rate", "score_drift")]
            + [decimal(expected["classes"][name][key]) for key in ("recall", "precision")]
            for name in ([moved_most] if is_brief else classes)
        ]
    headers = ["Window", "Class", "Predictions", "Flagged", "Score drift"]
    headers += ["Expected recall", "Expected precision"]
    footnote = f"Nothing can be expected: {reasons[-1]}." if all(reasons) else CAVEAT
    has_more_than_shares = any(cell != decimal(None) for row in rows for cell in row[4:])
    if has_more_than_shares or not any(w["events"] for w in by_window.values()):
        yield TextTable("Before the labels", headers, rows, footnote, words=(0, 1))
    yield from map(note, disagreements[-3:])
    features = [
        [f["feature"], window, decimal(f["feature_drift"]), decimal(f["feature_missing_ratio"])]
        for window, figures in by_window.items()
        for f in next(iter(figures["classes"].values()))["features"]
        if f["feature_drift"] is not None or f["feature_missing_ratio"]
    ]
    if features:
        features.sort(key=lambda row: row[0])
        headers = ["Feature", "Window", "Drift", "Missing"]
        yield TextTable("Features, against the reference", headers, features, words=(0, 1))
