"""The base of what is stored or sent to another process."""

from typing import Any

import msgspec
import numpy as np

Array = np.ndarray[Any, Any]  # once it is in a record, it is never written to again
Columns = dict[str, Array]  # a summary; each kind states its own names


class Record(msgspec.Struct, forbid_unknown_fields=True):
    """Fields have no defaults, so a missing one is an error, as an unknown one is."""


def columns_in(stored: Columns, *names: str) -> list[Array]:
    if stored.keys() != set(names):
        raise msgspec.ValidationError(f"Expected the columns {names}, got {tuple(stored)}")
    return [stored[name] for name in names]
