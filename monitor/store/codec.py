"""The one way in which state is saved: as MessagePack, under the names of its fields.

State is declared as records and dataclasses. Any other class says how it is stored, with `stored`
and `from_stored`. An array is an extension value: its bytes, or the number of a stored one.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache, lru_cache
from typing import Any, TypeVar, get_origin

import msgspec
import numpy as np
import polars as pl
from pydantic import BaseModel

from monitor.counts.contents import Summaries
from monitor.events.records import Array
from monitor.stats.arrays import is_one_value

T = TypeVar("T")

_INLINE, _STORED, _REPEATED = 1, 2, 3
_LARGEST_INLINE = 4096
_WORTH_COMPARING = 256  # values


def encode(state: Any, store_array: Callable[[Array], int] | None = None) -> bytes:
    """Only a checkpoint gives `store_array`. Without it, raw rows are summarized first."""

    def plain(value: Any) -> Any:
        match value:
            case np.ndarray():
                return _extension(value, store_array)
            case np.generic():
                return value.item()
            case Summaries() if not store_array:
                return value.summarized()
            case pl.Series():
                return value.to_list()
            case BaseModel():
                return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return value.stored()

    return msgspec.msgpack.encode(state, enc_hook=plain)


def decode(data: bytes, load_array: Callable[[int], Array] | None = None) -> Any:
    """Decodes to plain values and arrays."""

    def extension(code: int, content: memoryview) -> Array:
        if code == _STORED and load_array:
            return load_array(msgspec.msgpack.decode(content))
        if code == _REPEATED:
            first, length = msgspec.msgpack.decode(content)
            return np.broadcast_to(decode_array(first), length)
        return decode_array(content)

    return msgspec.msgpack.decode(data, ext_hook=extension)


def convert(plain: Any, kind: type[T]) -> T:
    """Builds state from plain values. A field that is unknown or missing is an error."""
    state = msgspec.convert(plain, kind, dec_hook=_from_plain)
    _check_fields(plain, state)
    return state


def _from_plain(annotation: Any, plain: Any) -> Any:
    kind = get_origin(annotation) or annotation
    if kind is Counter:
        return Counter(plain if isinstance(plain, dict) else {(*r[:-1],): r[-1] for r in plain})
    if kind is pl.Series:
        return pl.Series(plain, dtype=pl.String)
    if issubclass(kind, BaseModel):
        return kind.model_validate(plain)
    return plain if kind is np.ndarray else kind.from_stored(plain)


def _check_fields(plain: Any, state: Any) -> None:
    """msgspec would fill in a default, and would let a dataclass ignore what it does not know."""
    if isinstance(plain, dict) and (names := _field_names(state.__class__)):
        if plain.keys() - {"type"} != names:
            raise msgspec.ValidationError(f"no {type(state).__name__} has the fields {[*plain]}")
        parts: Any = ((plain[name], getattr(state, name)) for name in names)
    elif isinstance(plain, dict) and type(state) is dict:
        parts = zip(plain.values(), state.values(), strict=True)
    elif isinstance(plain, list) and isinstance(state, list | tuple):
        parts = zip(plain, state, strict=True)
    else:
        return
    for plain_part, part in parts:
        if isinstance(plain_part, dict | list):
            _check_fields(plain_part, part)


@cache
def _field_names(kind: Any) -> set[str]:
    if is_dataclass(kind):
        return {field.name for field in fields(kind)}
    return set(getattr(kind, "__struct_fields__", ()))


def _extension(array: Array, store_array: Callable[[Array], int] | None) -> msgspec.msgpack.Ext:
    if _is_repeated(array):
        content = msgspec.msgpack.encode([encode_array(array[:1]), len(array)])
        return msgspec.msgpack.Ext(_REPEATED, content)
    if store_array and array.nbytes > _LARGEST_INLINE:
        array.flags.writeable = False  # it is written once, so a later change would be lost
        return msgspec.msgpack.Ext(_STORED, msgspec.msgpack.encode(store_array(array)))
    return msgspec.msgpack.Ext(_INLINE, encode_array(array))


def _is_repeated(array: Array) -> bool:
    """Whether it holds one value, as most columns of a batch of labeled events do."""
    is_candidate = array.ndim == 1 and len(array) >= _WORTH_COMPARING and array.dtype.kind in "ib"
    return is_candidate and is_one_value(array)


def encode_array(array: Array) -> bytes:
    shape = array.shape if array.ndim > 1 else ()
    return msgspec.msgpack.encode([_described(array.dtype), array.tobytes(), *shape])


@lru_cache(64)
def _described(dtype: np.dtype[Any]) -> object:
    return dtype.descr if dtype.names else dtype.str


@lru_cache(64)
def _record_dtype(*fields: tuple[str, str]) -> np.dtype[Any]:
    """Gives a shared dtype, since one takes more memory than a small array does."""
    return np.dtype(list(fields))


def decode_array(data: bytes | memoryview) -> Array:
    dtype, content, *shape = msgspec.msgpack.decode(data)
    array = np.frombuffer(
        content, dtype if isinstance(dtype, str) else _record_dtype(*map(tuple, dtype))
    )
    return array.reshape(shape) if shape else array
