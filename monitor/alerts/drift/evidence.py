"""What a drift warning says: how far, and which inputs and segments moved most."""

from typing import Any

import numpy as np

from monitor.alerts.drift.reference import DriftReference
from monitor.alerts.drift.verdicts import Verdicts
from monitor.alerts.releases import with_release
from monitor.alerts.spike.evidence import percent
from monitor.figures.predictions import PredictionTable
from monitor.stats.arrays import Floats
from monitor.text import counted

Evidence = dict[str, Any]

_NAMED = 3
_LEAST_MOVE = 0.05
_CHANCE, _NAMED_BY_CHANCE = 0.001, 1e-4


def of_verdict(
    reference: DriftReference, verdict: Verdicts, at: int, segment: int, window: str
) -> Evidence:
    """`at` is the place of its class in the verdict, and `window` is the name of its span."""
    span, found, bins, classes = (
        verdict.span,
        verdict.found,
        reference.bins,
        len(reference.class_ids),
    )
    assert bins
    table = reference.table(span, int(found.times[0]))
    bounds = np.array(found.state.usual.bounds(found.times, span, slice(None))[:2])[:, 0]
    usual: dict[str, Any] = {
        "predicted_rate": bins.rates(bounds[:, :classes, :, -1])[:, at, segment].tolist(),
        "score_drift": float(np.abs(bounds[:, at, segment, :-1]).max()),
    }
    # By feature: how much further it is from the reference than it has been at this hour.
    moves = bins.moves(found.counts[0], found.gaps[0], _NAMED_BY_CHANCE)[:, segment]
    moves -= np.abs(bounds[:, classes:, segment]).max(axis=(0, 2))
    return _figures(table, reference.class_ids[at], segment) | {
        "window": window,
        "usual": usual if found.days[0, segment] else None,
        "features": _moved_features(table, segment, moves),
        "segments": [],
    }


def _figures(table: PredictionTable, class_id: int, segment: int) -> Evidence:
    assert table.reference
    usual = table.reference.predictions.by_class.shares[segment, class_id]
    return {
        "predictions": int(table.current.by_class.rows[segment]),
        "score_drift": table.column("score_drift", class_id).values[segment],
        "predicted_rate": table.column("predicted_rate", class_id).values[segment],
        "usual_predicted_rate": float(usual),
    }


def _moved_features(table: PredictionTable, segment: int, moves: Floats) -> list[Evidence]:
    """`moves` are by feature: how far beyond the usual, or 0 if chance allows it."""
    found = []
    for at in _largest(moves):
        name = table.features[at]
        bins = table.current.histograms(table.first_class, name).of_segment(segment)
        bins = bins.where(bins.negatives + bins.positives > 0)
        is_stuck = len(bins) == 1 and bins.low[0] == bins.high[0]
        found.append(
            {
                "feature": name,
                "drift": table.column("feature_drift", 0, name).values[segment],
                "missing_ratio": table.column("feature_missing_ratio", 0, name).values[segment],
                "stuck_at": float(bins.low[0]) if is_stuck else None,
            }
        )
    return found


def moved_segments(
    by_field: dict[str, tuple[list[str], PredictionTable]], class_id: int
) -> list[Evidence]:
    """Those that moved clearly more than their field's do on average."""
    found, moves = [], []
    for field, (names, table) in by_field.items():
        samples = table.samples(class_id)
        distance = samples.distance
        if not (known := np.flatnonzero(~np.isnan(distance))).size:
            continue
        at_least = distance - samples.by_chance(_CHANCE / len(known))
        mean = np.average(distance[known], weights=samples.size[known])
        for at in np.flatnonzero(at_least > mean).tolist():
            found.append({"field": field, "segment": names[at], "drift": float(distance[at])})
            moves.append(at_least[at])
    return [found[at] for at in _largest(np.array(moves))]


def with_earlier(now: Evidence, before: Evidence) -> Evidence:
    """An input or a segment that was named stays named, as it was at its worst."""
    kept = {}
    for key, identity in ("features", ["feature"]), ("segments", ["field", "segment"]):
        entries = sorted([*before.get(key, []), *now[key]], key=_size)
        latest = {tuple(map(entry.get, identity)): entry for entry in entries}
        kept[key] = sorted(latest.values(), key=_size, reverse=True)[: 2 * _NAMED]
    return now | kept


def summary(evidence: Evidence, is_over: bool = False) -> str:
    drift, rates = evidence["score_drift"], ("predicted_rate", "usual_predicted_rate")
    rate, reference = (percent(evidence[key]) for key in rates)
    text = (
        f"{counted(evidence['predictions'], 'prediction')} in the last {evidence['window']} are "
        f"{'as usual again' if is_over else 'unusual'}: {rate} flagged against {reference}"
    )
    text += "." if drift is None else f", and a score drift of {drift:.2f}."
    if is_over:
        moved = [entry["feature"] for entry in evidence["features"]]
        return text + f" Inputs that had moved: {', '.join(moved)}." * bool(moved)
    if usual := evidence.get("usual"):
        low, high = map(percent, usual["predicted_rate"])
        text += f" Usual at this time of day: {low} to {high} flagged"
        text += "." if drift is None else f", and a drift of up to {usual['score_drift']:.2f}."
    if features := evidence["features"]:
        text += f" Inputs that moved most: {', '.join(map(_feature, features))}."
    if segments := evidence["segments"]:
        where = (f"{s['field']}={s['segment']} (drift {s['drift']:.2f})" for s in segments)
        text += f" Segments that moved most: {', '.join(where)}."
    return with_release(text, evidence)


def _feature(moved: Evidence) -> str:
    if moved["stuck_at"] is not None:
        return f"{moved['feature']} (stuck at {moved['stuck_at']:g})"
    if moved["missing_ratio"] > (moved["drift"] or 0):
        return f"{moved['feature']} ({percent(moved['missing_ratio'])} missing)"
    return f"{moved['feature']} (drift {moved['drift'] or 0:.2f})"


def _size(moved: Evidence) -> float:
    return float(max(moved["drift"] or 0, moved.get("missing_ratio") or 0))


def _largest(moves: Floats) -> list[int]:
    least = max(_LEAST_MOVE, moves.max(initial=0) / 3)
    return [at for at in np.argsort(-moves)[:_NAMED].tolist() if moves[at] >= least]
