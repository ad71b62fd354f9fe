"""Finds the scores and inputs that have moved beyond chance, and where. It needs no label."""

from typing import NamedTuple

import numpy as np

from monitor.figures.predictions import PredictionTable
from monitor.figures.selection import Selection
from monitor.stats.arrays import Floats
from monitor.stats.drift import chance_distance

_LEAST_MOVE, _CHANCE = 0.1, 0.01


class SegmentMove(NamedTuple):
    """Says how one segment's predictions compare with its earlier ones."""

    predictions: int
    flagged: float | None
    score_drift: float | None
    feature: str | None  # the input that has moved most, if any has
    feature_drift: float | None
    move: float  # of the scores or that input, beyond chance; 0 if neither has moved
    stands_out: bool  # it has moved clearly more than its field's segments have on average


def moved_features(selection: Selection, class_name: str) -> dict[str, float]:
    """Gives how far each input that has moved is beyond chance."""
    if not (table := selection.view(class_name).predictions):
        return {}
    moves = {name: _of_feature(table, name)[1][selection.segment_id] for name in table.features}
    return {name: float(move) for name, move in moves.items() if move > 0}


def scores_have_moved(whole: Selection) -> bool:
    tables = ((whole.view(name).predictions, at) for name, at in whole.classes.items())
    return any(
        _beyond_chance(table, table.column("score_drift", class_id).array)[1].any()
        for table, class_id in tables
        if table
    )


def segment_moves(whole: Selection, class_name: str) -> list[SegmentMove]:
    """Gives a move for each of `whole.segments()`. A count window has none."""
    found, class_id = list[SegmentMove](), whole.classes[class_name]
    for field, ids in whole.segment_ids.items():
        if not (table := Selection(whole.model, whole.window, field).view(class_name).predictions):
            return []
        scores, rows = table.column("score_drift", class_id), table.current.by_class.rows
        pairs = [_beyond_chance(table, scores.array)]
        pairs += [_of_feature(table, name) for name in table.features]
        distances, moves = np.array(pairs).swapaxes(0, 1)
        means = np.nan_to_num(distances[:, ids]) @ rows[ids] / max(rows[ids].sum(), 1)
        stands_out = ((moves > 0) & (moves > means[:, None])).any(axis=0)
        flagged = table.column("predicted_rate", class_id).values
        for at in ids:
            most = int(moves[1:, at].argmax()) + 1 if moves[1:, at].any() else 0
            found.append(
                SegmentMove(
                    *(round(rows[at]), flagged[at], scores.values[at]),
                    feature=table.features[most - 1] if most else None,
                    feature_drift=float(distances[most, at]) if most else None,
                    move=float(moves[:, at].max()),
                    stands_out=bool(stands_out[at]),
                )
            )
    return found


def _of_feature(table: PredictionTable, name: str) -> tuple[Floats, Floats]:
    """An input moves in its values, or in how often it is missing."""
    distance = table.column("feature_drift", 0, name).array
    if table.reference:
        now, usual = (of.missing(name) for of in (table.current, table.reference.predictions))
        distance = np.fmax(distance, np.abs(now.shares[:, 1] - usual.shares[:, 1]))
    return _beyond_chance(table, distance)


def _beyond_chance(table: PredictionTable, distance: Floats) -> tuple[Floats, Floats]:
    """Gives the distances, and what is left of each large one once chance is taken off."""
    if not table.reference:
        return distance, np.zeros(len(distance))
    sizes = table.reference.predictions.by_class.size, table.current.by_class.size
    tests = max(len(distance), 1) * (len(table.features) + 1)
    left = np.nan_to_num(distance - chance_distance(*sizes, _CHANCE / tests), neginf=0)
    return distance, np.where((left > 0) & (distance > _LEAST_MOVE), left, 0)
