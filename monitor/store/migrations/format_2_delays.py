"""The two models of label delay of format 2, as the delay triangles of format 3."""

import numpy as np

from monitor.counts.triangle import AGES, PREDICTED, Triangle, delay_cells
from monitor.store.migrations.plain import Plain, fields
from monitor.times import DAY, NEVER, NO_TIME

_PIECES = 16  # among which a row's count is spread, since its times are known only roughly
_LONG_AGO, _AGES_APART = -(2**50), 128  # the period under which a spike rule summed its history


def delays(model: Plain, classes: int, now: int) -> Plain:
    """The estimate's triangle is that of the whole model. Spike rules had those of its fields."""
    old = model["cohorts"] and model["cohorts"]["delays"]
    triangles: dict[str | None, list[Triangle]] = {}
    arrivals = [{"labels": 0, "first": 0, "last": 0, "squared_gaps": 0}] * 4
    since, last_prediction = now if model["cohorts"] else NEVER, NO_TIME
    if old:
        since, triangle, last_prediction, arrivals = fields(
            old, "since triangle last_prediction arrivals"
        )
        triangles[None] = [_of_estimate(triangle, now)]
    by_cases = {
        (*rule["state_key"][:2], class_id): late
        for rule in model["rules"].values()
        for class_id, late in rule["state"].get("late", ())
        if rule["state_key"][0] and (classes == 2 or rule["state_key"][1] == "false_negatives")
    }
    for (field, kind, class_id), late in by_cases.items():
        triangles.setdefault(field, []).append(_of_spike(late, kind, class_id, classes, now))
    merged = {field: vars(Triangle.joined(parts).merged(now)) for field, parts in triangles.items()}
    unknown = dict.fromkeys(("corrected", "long_gaps", "in_long_gaps", "delivered_at"), 0)
    return {
        "classes": classes,
        "since": since,
        "triangles": {
            field: {"parts": [rows], "new": [], "fine_from": 0} for field, rows in merged.items()
        },
        "last_prediction": last_prediction,
        "last_row": now,
        "arrivals": [
            feed | unknown | {"began": 0 if feed["labels"] else NEVER} for feed in arrivals
        ],
        "trusted": {},
        "audit": None,
        "predictions": {},
        "by_band": {"parts": [], "new": [], "fine_from": DAY},
    }


def _of_estimate(old: Plain, now: int) -> Triangle:
    start, age, cell, counts = (
        np.repeat(c, _PIECES) for c in fields(old, "period age cell counts")
    )
    piece, row = np.divmod(np.arange(len(start)), _PIECES)[::-1]
    turn = (piece + row * 7) % _PIECES  # so that small counts do not all go to the first piece
    counts = counts // _PIECES + (turn < counts % _PIECES)
    length = 1 << np.maximum(np.frexp(np.maximum(now - start, 1) // 16)[1] - 1, 17).astype(int)
    made = np.minimum(start + length * (2 * piece + 1) // (2 * _PIECES), now)
    in_bin = 2 ** (-((piece * 5 + row) % _PIECES + 0.5) / _PIECES / 4)
    delay = (AGES[np.minimum(age, len(AGES) - 1)] * in_bin).astype(int) * (age % PREDICTED > 0)
    return Triangle(0 * age, made, np.minimum(made + delay, now), age, cell, counts)


def _of_spike(late: Plain, kind: str, class_id: int, classes: int, now: int) -> Triangle:
    cells = np.hstack(
        [part.reshape(7, -1) for part in (late["cases"]["closed"], *late["cases"]["open"])]
    )
    _, made, labeled, segment, missed, counts, _ = cells
    period, lag = late["period"], labeled - made
    made = np.where(made == _LONG_AGO, now // period - _AGES_APART - 1, made) * period
    other, of_positives = (class_id + 1) % classes, kind == "false_negatives"
    label = np.full(len(made), class_id if of_positives else other)
    cell = delay_cells(label, np.where(missed == of_positives, other, class_id), classes)
    age = np.minimum(AGES.searchsorted(lag * period), len(AGES) - 1)
    return Triangle(segment, made, np.minimum(made + lag * period, now), age, cell, counts)
