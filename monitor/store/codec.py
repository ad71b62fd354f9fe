"""State as MessagePack. An array is an extension value: its bytes, or a stored one's number."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from monitor.events.records import Array
from monitor.stats.arrays import is_one_value

_INLINE, _STORED, _REPEATED = 1, 2, 3
_LARGEST_INLINE = 4096
_WORTH_COMPARING = 256  # values


def encode(state: Any, store_array: Callable[[Array], int] | None = None) -> bytes:
    def extension(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise NotImplementedError(type(value))
        if _is_repeated(value):
            content = msgspec.msgpack.encode([encode_array(value[:1]), len(value)])
            return msgspec.msgpack.Ext(_REPEATED, content)
        if store_array and value.nbytes > _LARGEST_INLINE:
            return msgspec.msgpack.Ext(_STORED, msgspec.msgpack.encode(store_array(value)))
        return msgspec.msgpack.Ext(_INLINE, encode_array(value))

    return msgspec.msgpack.encode(state, enc_hook=extension)


def decode(data: bytes, load_array: Callable[[int], Array] | None = None) -> Any:
    def extension(code: int, content: memoryview) -> Array:
        if code == _STORED and load_array:
            return load_array(msgspec.msgpack.decode(content))
        if code == _REPEATED:
            first, length = msgspec.msgpack.decode(content)
            return np.broadcast_to(decode_array(first), length)
        return decode_array(content)

    return msgspec.msgpack.decode(data, ext_hook=extension)


def _is_repeated(array: Array) -> bool:
    """As most columns of a batch of labeled events are, such as the time of their arrival."""
    is_candidate = array.ndim == 1 and len(array) >= _WORTH_COMPARING and array.dtype.kind in "ib"
    return is_candidate and is_one_value(array)


def encode_array(array: Array) -> bytes:
    return msgspec.msgpack.encode([_described(array.dtype), array.tobytes()])


@lru_cache(64)
def _described(dtype: np.dtype[Any]) -> object:
    return dtype.descr if dtype.names else dtype.str


def decode_array(data: bytes | memoryview) -> Array:
    dtype, content = msgspec.msgpack.decode(data)
    return np.frombuffer(content, dtype if isinstance(dtype, str) else list(map(tuple, dtype)))
