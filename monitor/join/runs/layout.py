"""Declares where the columns of a run lie in its bytes."""

from monitor.events.records import Record


class Integers(Record, tag="integers", array_like=True):
    """Each is `base` plus a little-endian unsigned number of `width` bytes, which may be none."""

    offset: int
    width: int
    base: int


class Texts(Record, tag="texts", array_like=True):
    """Locates a column of text, which is stored as a code for each row."""

    codes: Integers
    names: list[str]


class Bytes(Record, tag="bytes", array_like=True):
    """Locates a column of byte strings, which are stored end to end."""

    offset: int
    size: int
    lengths: Integers
    starts: Integers | None  # none if all have one length


Column = Integers | Texts | Bytes


class RunLayout(Record):
    """Locates the columns and the index of one run, and has its checksum."""

    rows: int
    size: int
    crc: int
    columns: dict[str, Column]
    keys: Integers  # sorted
    rows_by_key: Integers
