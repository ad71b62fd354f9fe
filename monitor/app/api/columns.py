"""Turns Python values, arrays and data frames into rows."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
import polars as pl

from monitor.errors import MonitorError
from monitor.inputs.formats.frames import key_for, wanted_columns
from monitor.inputs.formats.paths import steps_of
from monitor.inputs.rows import Rows
from monitor.text import listed

_MISSING = ("<NA>", "NaT")  # pandas's, known by their spelling because it is no dependency


class Frame(Protocol):
    """A pandas or polars data frame."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, name: Any, /) -> Any: ...


def columns_of(data: Frame | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(data, Mapping):
        return dict(data)
    if not hasattr(data, "columns"):
        raise MonitorError("give a data frame, or arrays by name as in `label=y, score=p`")
    return {str(name): data[name] for name in data.columns}


def used_keys(keys: list[str], wanted: list[str]) -> list[str]:
    found = (key_for(name, keys) or key_for(steps_of(name)[0], keys) for name in wanted)
    return [key for key in dict.fromkeys(found) if key is not None]


def rows_of(columns: Mapping[str, Any], wanted: list[str]) -> Rows:
    """A single value stands for every row. A row's line is its position, from 0."""
    lengths = {name: len(column) for name, column in columns.items() if _is_column(column)}
    if len(set(lengths.values())) != 1:
        found = listed(f"{name} has {length:,}" for name, length in lengths.items()) or "none given"
        raise MonitorError(f"the columns must be of one length: {found}")
    lines = np.arange(max(lengths.values()))
    frame = pl.DataFrame(
        {
            key: _series(columns[key])
            if key in lengths
            else pl.repeat(as_text(columns[key]), len(lines), dtype=pl.String, eager=True)
            for key in used_keys(list(columns), wanted)
        }
    )
    return Rows(lines, frame.select(**wanted_columns(dict(frame.schema), wanted)).to_dict())


def as_text(value: Any) -> str | None:
    """Give the value as a file would hold it."""
    if isinstance(value, Mapping | list | tuple | np.ndarray):
        text = json.dumps(_as_json(value), ensure_ascii=False)
    elif value is None or (text := str(value)) in _MISSING:
        return None
    return text if text.isascii() else text.encode(errors="replace").decode()


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_as_json(inner) for inner in value]
    return as_text(value)


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _series(column: Iterable[Any]) -> pl.Series:
    if isinstance(column, pl.Series) and column.dtype != pl.Object:
        return column
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufM":
        array = np.asarray(column)
        array = array.astype("datetime64[us]") if dtype.kind == "M" else array
        return pl.Series(array[:, 0] if array.shape[1:] == (1,) else array)
    values = column.tolist() if hasattr(column, "tolist") else column
    return pl.Series([as_text(value) for value in values], dtype=pl.String)
