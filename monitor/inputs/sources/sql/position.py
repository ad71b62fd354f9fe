"""How far a query has been read, to its stored record and back."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec
import numpy as np

from monitor.errors import MonitorError
from monitor.inputs import positions as records
from monitor.stats.arrays import Ints

KEY_PREFIX = "sql:"

_KINDS: dict[records.CursorKind, tuple[type, Callable[[str], Any]]] = {
    "integer": (int, int),
    "float": (float, float),
    "decimal": (Decimal, Decimal),
    "text": (str, str),
    "timestamp": (datetime, datetime.fromisoformat),
    "date": (date, date.fromisoformat),
    "uuid": (UUID, UUID),
}


@dataclass(frozen=True)
class Position:
    model: str | None  # of its source
    columns: list[str]  # of which the digests are made; the cursor is first
    floor: Any
    below: int
    digests: Ints


def kind_of(value: Any) -> records.CursorKind:
    for kind, (type_, _) in _KINDS.items():
        if type(value) is type_:
            return kind
    problem = f"the cursor holds a value of the type {type(value).__name__}"
    raise MonitorError(f"{problem}; use a column of numbers, times or text")


def dump(position: Position) -> Any:
    floor = position.floor
    record = records.SqlPosition(
        model=position.model,
        columns=position.columns,
        floor=None if floor is None else records.CursorValue(kind_of(floor), str(floor)),
        below=position.below,
        digests=position.digests.astype("<i8").tobytes(),
    )
    return msgspec.to_builtins(record, builtin_types=[bytes])


def load(value: Any) -> Position:
    record = msgspec.convert(value, records.SqlPosition)
    return Position(
        model=record.model,
        columns=record.columns,
        floor=_KINDS[record.floor.kind][1](record.floor.text) if record.floor else None,
        below=record.below,
        digests=np.frombuffer(record.digests, "<i8"),
    )
