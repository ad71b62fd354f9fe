"""Declares how far a query has been read, as it is stored."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal, Self
from uuid import UUID

import numpy as np
from msgspec import field

from monitor.errors import MonitorError
from monitor.events.records import Record
from monitor.stats.arrays import Ints

KEY_PREFIX = "sql:"

CursorKind = Literal["integer", "float", "decimal", "text", "timestamp", "date", "uuid"]
_KINDS: dict[CursorKind, tuple[type, Callable[[str], Any]]] = {
    "integer": (int, int),
    "float": (float, float),
    "decimal": (Decimal, Decimal),
    "text": (str, str),
    "timestamp": (datetime, datetime.fromisoformat),
    "date": (date, date.fromisoformat),
    "uuid": (UUID, UUID),
}


class CursorValue(Record):
    """A value of the cursor column, as text from which its type can be made again."""

    kind: CursorKind
    text: str


class SqlPosition(Record):
    """All rows below the floor are counted. Those from the floor up are known by their digests."""

    model: str | None  # of its source
    columns: list[str]  # of which the digests are made; the cursor is first
    raw_floor: CursorValue | None = field(name="floor")
    below: int  # how many rows are below the floor
    raw_digests: bytes = field(name="digests")  # eight bytes each

    @classmethod
    def of(
        cls, model: str | None, columns: list[str], floor: Any, below: int, digests: Ints
    ) -> Self:
        value = None if floor is None else CursorValue(kind_of(floor), str(floor))
        return cls(model, columns, value, below, digests.astype("<i8").tobytes())

    @property
    def floor(self) -> Any:
        return _KINDS[self.raw_floor.kind][1](self.raw_floor.text) if self.raw_floor else None

    @property
    def digests(self) -> Ints:
        return np.frombuffer(self.raw_digests, "<i8")


def kind_of(value: Any) -> CursorKind:
    for kind, (type_, _) in _KINDS.items():
        if type(value) is type_:
            return kind
    problem = f"the cursor holds a value of the type {type(value).__name__}"
    raise MonitorError(f"{problem}; use a column of numbers, times or text")
