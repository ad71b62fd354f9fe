"""What workers tell `monitor serve`, and how far that has been counted."""

from monitor.events.records import Record
from monitor.store.records.engine import FeedCount, Ingest


class ModelColumns(Record):
    classes: int
    numbers: list[str]
    segments: list[str]


class WorkerResult(Record):
    """A message of the results topic is `[2, WorkerResult]`."""

    origin: str
    part: int
    ingest: Ingest
    columns: dict[str, ModelColumns]
    pending: list[FeedCount]
    rows: dict[str, int]


class OriginProgress(Record):
    first: int
    last: tuple[int, int]
    pending: dict[str, dict[str, int]]
    reloads: list[tuple[int, int]]


WorkerProgress = dict[str, OriginProgress]  # by origin
