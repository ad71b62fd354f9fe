"""Where the columns of a run lie in its bytes."""

from monitor.events.records import Record


class Integers(Record, tag="integers", array_like=True):
    """Each is `base` plus a little-endian unsigned number of `width` bytes, which may be none."""

    offset: int
    width: int
    base: int


class Texts(Record, tag="texts", array_like=True):
    codes: Integers
    names: list[str]


class Bytes(Record, tag="bytes", array_like=True):
    offset: int
    size: int
    lengths: Integers
    starts: Integers | None  # none if all have one length


Column = Integers | Texts | Bytes


class Run(Record):
    rows: int
    size: int
    crc: int
    columns: dict[str, Column]
    keys: Integers  # sorted
    rows_by_key: Integers
