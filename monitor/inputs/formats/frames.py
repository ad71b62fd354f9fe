"""Takes the wanted columns out of a data frame, from Parquet or from Python."""

import uuid

import polars as pl

from monitor.inputs.formats.paths import reach, steps_of
from monitor.text import fold

_SPARK_VECTOR = ["type", "size", "indices", "values"]


def wanted_columns(schema: dict[str, pl.DataType], wanted: list[str]) -> dict[str, pl.Expr]:
    return {name: found for name in wanted if (found := _column(name, schema)) is not None}


def key_for(name: str, keys: list[str]) -> str | None:
    """The key that is spelled just so, else one in another case."""
    return name if name in keys else next((key for key in keys if fold(key) == fold(name)), None)


def text_of_bytes(value: bytes) -> str:
    """Text as it is, 16 other bytes as a UUID, and anything else in hexadecimal."""
    text = value.decode(errors="surrogateescape")
    if len(value) == 16 and not (text.isascii() and text.isprintable()):
        return str(uuid.UUID(bytes=value))
    return text if text.isprintable() else value.hex()


def is_vector(dtype: pl.DataType) -> bool:
    """Whether it is Spark's vector, in which it gives a probability for each class."""
    return isinstance(dtype, pl.Struct) and [field.name for field in dtype.fields] == _SPARK_VECTOR


def dense(vector: pl.Expr) -> pl.Expr:
    return pl.when(vector.struct.field("type") == 1).then(vector.struct.field("values"))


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
    """Gives a column as a text format would, except that numbers and times keep their type."""
    if dtype == pl.Binary:
        return column.map_elements(text_of_bytes, pl.String)
    column = dense(column) if is_vector(dtype) else column
    if dtype.is_nested():
        text = pl.struct(v=column).struct.json_encode().str.slice(len('{"v":')).str.head(-1)
        return pl.when(column.is_not_null()).then(text)
    if dtype in (pl.Float64, pl.Date, pl.Datetime):
        return column
    # Float32 too, by its shortest spelling: 0.7 must not fall below a threshold of 0.7.
    return column.cast(pl.String, strict=False)
