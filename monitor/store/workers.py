"""How far the results of workers have been counted. It is stored like a source's position."""

from monitor.events.records import Record


class OriginProgress(Record):
    """The results of one partition of the join."""

    first: int
    last: tuple[int, int]
    pending: dict[str, dict[str, int]]
    reloads: list[tuple[int, int]]


WorkerProgress = dict[str, OriginProgress]  # by origin
