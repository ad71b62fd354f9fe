"""Takes the wanted columns out of a data frame, from Parquet or from Python."""

import polars as pl

from monitor.inputs.formats.paths import reach, steps_of
from monitor.text import fold


def wanted_columns(schema: dict[str, pl.DataType], wanted: list[str]) -> dict[str, pl.Expr]:
    return {name: found for name in wanted if (found := _column(name, schema)) is not None}


def key_for(name: str, keys: list[str]) -> str | None:
    """The key that is spelled just so, else one in another case."""
    return name if name in keys else next((key for key in keys if fold(key) == fold(name)), None)


def _column(name: str, schema: dict[str, pl.DataType]) -> pl.Expr | None:
    first, *steps = [name] if key_for(name, list(schema)) else steps_of(name)
    key = key_for(first, list(schema))
    if key is None:
        return None
    column, dtype = pl.nth(list(schema).index(key)), schema[key]
    for step in steps:
        if isinstance(dtype, pl.Struct) and (key := key_for(step, [f.name for f in dtype.fields])):
            column, dtype = column.struct.field(key), pl.Schema(dtype.to_schema())[key]
        elif isinstance(dtype, pl.List | pl.Array) and step.isdecimal():
            column = column.cast(pl.List(dtype.inner)).list.get(int(step), null_on_oob=True)
            dtype = pl.Schema({"item": dtype.inner})["item"]
        elif dtype == pl.String:  # it may hold JSON
            column = reach(column, [step])
        else:
            return None
    return _plain(column, dtype)


def _plain(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """As a text format would give it, but for numbers and times, which need no parsing."""
    if dtype.is_nested():
        text = pl.struct(v=column).struct.json_encode().str.slice(len('{"v":')).str.head(-1)
        return pl.when(column.is_not_null()).then(text)
    if dtype in (pl.Float64, pl.Date, pl.Datetime):
        return column
    # Float32 too, by its shortest spelling: 0.7 must not fall below a threshold of 0.7.
    return column.cast(pl.String, strict=False)
