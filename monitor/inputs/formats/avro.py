"""Rewrites the records of an Avro file as JSON Lines."""

from collections.abc import Iterator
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
    """In blocks, after the first `skip` records."""
    import fastavro

    try:
        records = map(plain_value, islice(fastavro.reader(file), skip, None))
        while block := list(islice(records, _RECORDS_AT_A_TIME)):
            yield msgspec.json.Encoder().encode_lines(block)
    except Exception as error:  # damaged data raises many kinds, and so does each codec
        raise MonitorError(f"not a whole Avro file: {printable(str(error))[:200]}") from None


def plain_value(value: Any) -> Any:
    """A decoded Avro value, as JSON would have it."""
    match value:
        case dict():
            return {key: plain_value(inner) for key, inner in value.items()}
        case list():
            return [*map(plain_value, value)]
        case bytes():
            return text_of_bytes(value)
        case float() if abs(value) < 1 << 24 and float(single := np.float32(value)) == value:
            return float(str(single))  # 0.7 as a `float` must not fall below a threshold of 0.7
    return value
