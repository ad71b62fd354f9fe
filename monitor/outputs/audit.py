"""Writes the cases of an audit as CSV or JSON, and says what their labels will be worth."""

from collections.abc import Iterator

from monitor.config.monitoring import DEFAULT_MODEL
from monitor.events.ids import id_parts
from monitor.figures.audit.sample import Audit, Widths
from monitor.figures.values import Json
from monitor.outputs.csv_text import csv_pieces
from monitor.text import counted
from monitor.times import iso

_WIDER = 1.1


def audit_summary(audit: Audit) -> str:
    """Says what the labels will be worth, in ASCII so that it can be an HTTP header."""
    chosen = f"{len(audit.cases):,} of {counted(audit.unlabeled, 'case')}"
    lack = "a trusted label" if audit.settings.trusted_labelers else "a label"
    text = f"Chosen for an audit: {chosen} without {lack}."
    if not (widths := _widest(audit.widths)):
        return text
    labels = "The trusted labels alone" if audit.settings.trusted_labelers else "The labels"
    scope = "up to" if audit.settings.classes else "about"
    text += f" {labels} should then give a 95% interval {scope} {widths}"
    if audit.widths_from == "scores":
        text += ". That takes the scores as calibrated"
        doubted = audit.doubted_widths
        if any(
            doubted[c].get("recall", 0) > _WIDER * w.get("recall", 1)
            for c, w in audit.widths.items()
        ):
            text += f". If they are far too high, expect {_widest(doubted).replace(' wide', '')}"
        text += ". With fewer positives, recall's is wider"
    elif (even := _widest(audit.even_widths)) != widths:
        text += f"; an even sample would give {even.replace(' wide', '')}"
    return f"{text}."


def audit_json(audit: Audit) -> Json:
    return {
        "model": audit.model,
        "size": len(audit.cases),
        "unlabeled": audit.unlabeled,
        "widths": audit.widths,
        "even_widths": audit.even_widths,
        "doubted_widths": audit.doubted_widths,
        "widths_from": audit.widths_from,
        "summary": audit_summary(audit),
    }


def rows_to_label(audit: Audit) -> Iterator[Json]:
    """Gives events that lack only a label. They omit the prediction, which would sway it."""
    settings, fields = audit.settings, audit.settings.fields
    shared = {fields.model or "model": audit.model} if audit.model != DEFAULT_MODEL else {}
    if settings.trusted_labelers:
        shared[fields.labeler or "labeler"] = settings.trusted_labelers[0]
    names = [fields.id] if isinstance(fields.id, str) else fields.id or []
    for id_, weight, *time in audit.cases.iter_rows():
        parts = dict(zip(names, id_parts(id_) if len(names) > 1 else [id_], strict=False))
        dated = {fields.timestamp or "timestamp": iso(*time)} if time else {}
        yield {"id": id_, "weight": float(f"{weight:.6g}")} | parts | dated | shared


def audit_csv(audits: list[Audit]) -> bytes:
    rows = [row for audit in audits for row in rows_to_label(audit)]
    names = list(dict.fromkeys(["id", "weight", *(name for row in rows for name in row)]))
    return b"".join(csv_pieces(names, ([*map(row.get, names)] for row in rows)))


def _widest(by_class: Widths) -> str:
    widest = {
        metric: max(found)
        for metric in ("recall", "precision")
        if (found := [widths[metric] for widths in by_class.values() if metric in widths])
    }
    return " and ".join(
        f"{width:.2g}{' wide' * (not at)} for {metric}"
        for at, (metric, width) in enumerate(widest.items())
    )
