"""Reads what the names of a file's folders say, as in `day=2025-03-01/region=eu/`."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

from monitor.text import fold
from monitor.times import DAY, NEVER, SECOND

Partition = tuple[tuple[str, str | None], ...]  # each field with its value

_NULL = "__HIVE_DEFAULT_PARTITION__"
_TIME_FIELDS = re.compile(r"((event|log|prediction|request)_?)?(date|day|month|hour)|dt|ds")
_DATE = re.compile(r"(\d{4})-?(\d\d)(?:-?(\d\d)(?:[-T ]?\d\d.*)?)?")
_DATED_FOLDERS = re.compile(r"/((?:19|20)\d\d)/(\d\d)/(\d\d)/")  # as SageMaker and Firehose write


def partition_of(path: str) -> Partition:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1] if folder.find("=") > 0)
    return tuple(
        (unquote(name), None if value in ("", _NULL) else unquote(value))
        for name, _, value in pairs
    )


def table_folder(folder: str) -> str:
    """The folder above any partition folders."""
    return re.sub(r"(/[^/=]+=[^/]*)+$", "", folder)


def latest_time(path: str, partition: Partition, time_fields: list[str]) -> int:
    """A time by which the file's dated folders have ended in every zone; NEVER if it has none."""
    values = {fold(name): value or "" for name, value in partition}
    dates = [
        found.groups()
        for name, value in values.items()
        if _TIME_FIELDS.fullmatch(name) or name in map(fold, time_fields)
        if (found := _DATE.fullmatch(value))
    ]
    if "year" in values:
        dates.append((values["year"], values.get("month"), values.get("day")))
    for year, month, day in [*dates, *_DATED_FOLDERS.findall(path)]:
        with suppress(ValueError, OverflowError):
            start = datetime(int(year), int(month or 1), int((month and day) or 1), tzinfo=UTC)
            end = start + timedelta(1 if month and day else 31 if month else 366)
            return int(end.timestamp()) * SECOND + DAY
    return NEVER
