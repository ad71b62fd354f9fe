"""Gives the join's entries of format 2 the columns for several cases and several labelers.

Each has one value for all rows, which takes no bytes in a run, so no run's content is rewritten.
"""

from typing import Any

import numpy as np

from monitor.events.columns.blobs import Blobs
from monitor.events.columns.factor import Factor

ADDED_COLUMNS: dict[str, int | str | bytes] = {
    "approximate": -2,
    "lead": 0,
    "prediction_flags": 0,
    "number": 0,
    "labeler": "",
    "label_flags": 0,
    "all_labels": b"",
}


def with_added_columns(rows: dict[str, Any]) -> dict[str, Any]:
    """Adds the columns that these rows lack."""
    size = len(rows["id"])

    def column(value: int | str | bytes) -> Any:
        if isinstance(value, int):
            return np.full(size, value)
        return Factor.constant(value, size) if value == "" else Blobs.of_floats([], size)

    return {name: column(value) for name, value in ADDED_COLUMNS.items() if name not in rows} | rows


def run(old: Any) -> Any:
    """A row of the table `runs`: the layout, and the content if that is small."""
    zero = ["integers", 0, 0, 0]
    for name, value in ADDED_COLUMNS.items():
        kinds = {int: [*zero[:3], value], str: ["texts", zero, [value]]}
        old[0]["columns"][name] = kinds.get(type(value), ["bytes", 0, 0, zero, None])
    return old
