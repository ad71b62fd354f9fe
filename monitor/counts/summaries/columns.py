"""Any summary as named arrays, which is how checkpoints and history store it."""

from dataclasses import fields
from typing import Any

import msgspec
import numpy as np

from monitor.events.records import Columns
from monitor.stats.cells import Cells
from monitor.stats.histogram import Histograms
from monitor.stats.score_pairs import ScorePairs

_SUM = "sum of "  # before the name of each of a summary's `sums`
_TYPE_OF_COLUMNS: dict[frozenset[str], Any] = {
    frozenset({field.name for field in fields(kind)} - {"sums"}): kind
    for kind in (Cells, Histograms)
}


def columns_of(summary: Any) -> Columns:
    if isinstance(summary, ScorePairs):
        return summary._asdict() | {"level": np.array([summary.level])}
    columns = {field.name: getattr(summary, field.name) for field in fields(summary)}
    return {_SUM + name: column for name, column in columns.pop("sums").items()} | columns


def summary_of(columns: Columns) -> Any:
    if columns.keys() == set(ScorePairs._fields):
        return ScorePairs(**{**columns, "level": int(columns["level"][0])})  # type: ignore[arg-type]
    sums = {name.removeprefix(_SUM): c for name, c in sorted(columns.items()) if _SUM in name}
    plain = {name: column for name, column in columns.items() if _SUM not in name}
    if frozenset(plain) not in _TYPE_OF_COLUMNS:
        raise msgspec.ValidationError(f"no summary has the columns {list(plain)}")
    return _TYPE_OF_COLUMNS[frozenset(plain)](**plain, sums=sums)
