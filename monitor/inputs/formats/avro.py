"""Rewrites the records of an Avro file as JSON Lines."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import IO, Any

import msgspec
import numpy as np

from monitor.errors import MonitorError
from monitor.inputs.formats.frames import text_of_bytes
from monitor.text import printable

MAGIC = b"Obj\x01"

_RECORDS_AT_A_TIME = 10_000


def as_json_lines(file: IO[bytes], skip: int = 0) -> Iterator[bytes]:
    """Yields the records that follow the first `skip`, in blocks."""
    import fastavro

    try:
        records = map(plain_value, islice(fastavro.reader(file), skip, None))
        while block := list(islice(records, _RECORDS_AT_A_TIME)):
            yield msgspec.json.Encoder().encode_lines(block)
    except Exception as error:  # damaged data raises many kinds, and so does each codec
        raise MonitorError(f"not a whole Avro file: {printable(str(error))[:200]}") from None


def plain_value(value: Any, of_bytes: Callable[[bytes], object] = text_of_bytes) -> Any:
    """A decoded Avro value, as JSON would have it."""
    match value:
        case dict():
            return {key: plain_value(inner, of_bytes) for key, inner in value.items()}
        case list():
            return [plain_value(inner, of_bytes) for inner in value]
        case bytes():
            return of_bytes(value)
        case float() if abs(value) < 1 << 24 and float(single := np.float32(value)) == value:
            return float(str(single))  # 0.7 as a `float` must not fall below a threshold of 0.7
    return value
