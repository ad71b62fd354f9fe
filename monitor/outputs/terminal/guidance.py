"""Renders the tables that say where to look and what to change."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from rich.console import RenderableType

from monitor.figures.features import direction_of, features_of
from monitor.figures.scores import ScoreFigures
from monitor.figures.segments import (
    clearly_worse,
    differences_from_rest,
    ranked_segments,
    segment_figures,
)
from monitor.figures.selection import Selection
from monitor.figures.values import Json
from monitor.outputs.terminal.cells import TextTable, amount, bounds, counts, decimal, note, titled
from monitor.outputs.window import goals_of

_SEGMENTS_SHOWN, _LABELERS_SHOWN = 10, 20
_OF_A_SEGMENT = ("tp", "fp", "fn", "tn", "recall", "precision", "roc_auc")


def worst_segments(whole: Selection, fields: list[str]) -> RenderableType:
    segments, differences = whole.segments(), differences_from_rest(whole)
    headers = ["TP", "FP", "FN", "TN", "Recall", "95% interval", "Precision", "ROC AUC"]
    if whole.has_averages:
        headers = ["Events", "Accuracy", "Weakest class", "Recall", "95% interval"]
    rows = []
    ranked = [(at, name) for at, name in ranked_segments(whole) if segments[at].field in fields]
    for at, name in ranked[:_SEGMENTS_SHOWN]:
        figures = segment_figures(whole, segment := segments[at], _OF_A_SEGMENT, name)
        recall = decimal(figures["recall"]), bounds(figures["intervals"]["recall"])
        if whole.has_averages:
            overall = segment_figures(whole, segment, ["predictions", "accuracy"])
            cells = [amount(overall["predictions"]), decimal(overall["accuracy"]), name, *recall]
        else:
            cells = [*counts(figures, whole.settings), *recall]
            cells += [decimal(figures["precision"]), decimal(figures["roc_auc"])]
        worse = clearly_worse(differences, segment, None if whole.has_averages else name)
        rows.append([f"{segment.field}={segment.segment}", *cells, worse])
    has_worse = any(row[-1] for row in rows)
    footnote = "By recall, allowing for each segment's size."
    footnote += " The weakest class is the one furthest behind the model." * whole.has_averages
    footnote += "" if has_worse else " None shown is worse than the rest by more than chance."
    footnote += f" {len(rows)} of {len(ranked):,} are shown." * (len(rows) < len(ranked))
    title, words = titled("Segments, worst first", whole.basis.mark), (0, len(headers) + 1)
    headers = ["Segment", *headers, *["Clearly worse"] * has_worse]
    return TextTable(title, headers, rows, footnote, words, spare=("TN", "TP", "FP"))


def labelers(by_name: Json, has_trusted: bool) -> RenderableType:
    rows = [
        [
            *(name + " (trusted)" * found["trusted"], amount(found["labels"])),
            *(amount(found["compared"]), decimal(found["agreement"])),
            bounds(found["intervals"]["agreement"]),
        ]
        for name, found in islice(by_name.items(), _LABELERS_SHOWN)
    ]
    footnote = "Agreement is with the majority. In a tie nobody agrees."
    footnote = "Agreement is with the trusted labelers." if has_trusted else footnote
    footnote += f" {len(rows)} of {len(by_name):,} are shown." * (len(rows) < len(by_name))
    headers = ["Labeler", "Labels", "Compared", "Agreement", "95% interval"]
    return TextTable("Labelers, over the whole input", headers, rows, footnote)


def thresholds(about: str, scores: ScoreFigures) -> Iterator[RenderableType]:
    settings, advice = scores.selection.settings, scores.threshold_advice()
    if not advice["best_f1"]:
        return
    present = scores.as_predicted()

    def cells(figures: Json) -> list[str]:
        rates = (decimal(figures[name]) for name in ("precision", "recall", "f1"))
        cost = [amount(figures.get("cost"))] if settings.costs else []
        return [*counts(figures, settings), *rates, *cost]

    rows = [["As predicted", "", *cells(present)]]
    for goal, text in goals_of(scores.selection.model).items():
        choice = advice[goal]
        rows.append(
            [text, repr(choice["threshold"]), *cells(choice)] if choice else [text, "out of reach"]
        )
    headers = ["Goal", "Threshold", "TP", "FP", "FN", "TN", "Precision", "Recall", "F1"]
    headers += ["Cost"] if settings.costs else []
    footnote = "" if present["all_scored"] else "The goals count only the events that have a score."
    title = titled(f"Threshold advice{about}", scores.selection.basis.mark)
    yield TextTable(title, headers, rows, footnote, spare=("TN", "TP", "F1"))


def reliability(scores: ScoreFigures) -> Iterator[RenderableType]:
    points = scores.reliability()
    if not points and scores.are_probabilities:
        yield note("Calibration is not judged: the labeled cases may not represent the others.")
    if not points or len(points["score"]) < 2:
        return
    rows = [
        [
            amount(cases),
            f"{score:.3g}",
            f"{observed:.3g}",
            f"{lower:.3g} to {upper:.3g}",
            "too high" if score > upper else "too low" if score < lower else "",
        ]
        for score, observed, lower, upper, cases in zip(*points.values(), strict=True)
    ]
    observed, implied = (np.dot(points[key], points["cases"]) for key in ("observed", "score"))
    yield TextTable(
        titled("Reliability: how often each score comes true", scores.selection.basis.mark),
        ["Cases", "Mean score", "Share positive", "95% interval", "Scores are"],
        rows,
        f"{amount(observed)} positives, where the scores add up to {amount(implied)}.",
        words=(4,),
    )


def features(about: str, whole: Selection, class_name: str) -> RenderableType:
    rows = [
        [f["feature"], decimal(f["roc_auc"]), bounds(f["intervals"]["roc_auc"]), direction_of(f)]
        for f in features_of(whole, class_name)
    ]
    title = titled(f"Features{about}, best first", whole.basis.labeled_mark)
    return TextTable(title, ["Feature", "ROC AUC", "95% interval", "By itself"], rows, words=(0, 3))
