"""The base of what is stored or sent to another process."""

from typing import Any

import msgspec
import numpy as np

Array = np.ndarray[Any, Any]  # once it is in a record, it is never written to again
Columns = dict[str, Array]  # a summary, as it is stored


class Record(msgspec.Struct, forbid_unknown_fields=True):
    """A value that is stored or sent. The names of its fields are part of the format."""
