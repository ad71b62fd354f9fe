"""Declares how far an object, or a data file of a Delta table, has been read."""

from monitor.events.records import Record

KEY_PREFIX = "object:"


class ObjectPosition(Record):
    """How far a file that never changes has been read. An object that is replaced is another."""

    model: str | None  # of its source
    path: str
    e_tag: str
    # Of a table's file, for when its log has dropped it.
    partition: list[tuple[str, str | None]] = []
    rows: int = 0
    finished: bool = False

    @property
    def key(self) -> str:
        return f"{KEY_PREFIX}{self.model or ''}:{self.e_tag}:{self.path}"
