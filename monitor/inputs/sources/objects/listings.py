"""Lists a bucket's prefix or a Delta table again and again, at little cost."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from monitor.errors import MonitorError
from monitor.inputs.patterns import includes
from monitor.inputs.storage.buckets import PAGE, objects_under
from monitor.inputs.storage.delta import DeltaLog
from monitor.inputs.storage.finding import fixed_part, named_in_table, objects_in
from monitor.inputs.storage.stored_file import StoredFile
from monitor.inputs.storage.tables import DELTA, not_read, table_of, tables_among
from monitor.text import printable

POLL_SECONDS = 5
MOST_SERIES = 16
LOOK_BACK = PAGE // 2  # objects, so that a poll of a series takes one request

_REOPEN_SECONDS = 60  # an open log does not notice that its table was dropped and made anew
_SERIES = re.compile(r"(?:/(?![^/]*(?:\d{4}|=\d))[^/]*(?=/))*")  # the folders above a dated one


class Listed(NamedTuple):
    """What one poll found."""

    files: list[StoredFile]
    is_whole: bool  # any file that it lacks has gone
    is_table: bool = False
    are_read: bool = False  # the new files of a table hold only rows of those that have gone


class ObjectListing:
    """Lists what a pattern names. A large prefix is listed whole only now and then.

    Keys are listed in order of name, and most begin with a date. So between whole listings it asks
    for the last keys of each series, which is a folder of dated names such as a model's.
    """

    def __init__(self, pattern: str, clock: Callable[[], float]) -> None:
        self._pattern, self._top, self._clock = pattern, fixed_part(pattern), clock
        self._whole_at = -math.inf  # when the next whole listing is due
        self._offsets: dict[str, str | None] = {}  # by series
        self._log: DeltaLog | None = None
        self._table, self._version = "", -1

    def poll(self, is_whole_needed: bool) -> Listed:
        """`is_whole_needed` is also how a caller says that it could not use the last listing."""
        is_due = self._clock() >= self._whole_at
        if is_due:
            self._log = self._open_table()
        if self._log:
            return self._of_table(self._log, is_due, is_whole_needed)
        if is_due or is_whole_needed:
            return self._whole()
        listed = [f for top, after in self._offsets.items() for f in objects_under(top, after)]
        self._offsets |= {top: after for top, after in self._ends(listed).items() if after}
        return Listed([file for file in listed if includes(self._pattern, file.path)], False)

    def _open_table(self) -> DeltaLog | None:
        if not (table := table_of(self._top)):
            return None
        self._table, table_format = table
        if table_format != DELTA:
            raise not_read(table_format)
        log = DeltaLog(self._table)
        self._whole_at = self._clock() + _REOPEN_SECONDS
        return log

    def _of_table(self, log: DeltaLog, is_reopened: bool, is_whole_needed: bool) -> Listed:
        before, self._version = self._version, -1
        try:
            version = log.update()
            if version == before and not (is_reopened or is_whole_needed):
                self._version = version
                return Listed([], is_whole=False, is_table=True)
            files = named_in_table(log.files(), self._table, self._pattern)
            is_later = 0 <= before < version and not is_whole_needed
            are_read = is_later and log.only_rearranged_since(before)
        except MonitorError:
            self._whole_at = -math.inf
            raise
        self._version = version
        return Listed(files, is_whole=True, is_table=True, are_read=are_read)

    def _whole(self) -> Listed:
        listed = objects_in(self._pattern) if "://" in self._pattern else []
        files = [file for file in listed if includes(self._pattern, file.path)]
        for folder, table_format in tables_among(file.path for file in listed).items():
            if any(file.path.startswith(f"{folder}/") for file in files):
                fix = "give it a source of its own" if table_format == DELTA else "leave it out"
                raise MonitorError(f"{printable(folder)} is a table of {table_format}; {fix}")
        self._offsets = self._ends(files)
        self._whole_at = self._clock() + len(listed) // PAGE * POLL_SECONDS
        return Listed(files, is_whole=True)

    def _ends(self, files: list[StoredFile]) -> dict[str, str | None]:
        """For the series that were last written to, the key after which to list."""
        by_series = defaultdict(list)
        for file in files:
            below = _SERIES.match(file.path, len(self._top))
            by_series[file.path[: below.end() if below else 0]].append(file)
        latest = sorted(by_series, key=lambda top: -max(f.modified for f in by_series[top]))
        paths = {top: sorted(file.path for file in by_series[top]) for top in latest[:MOST_SERIES]}
        # A series is listed with all below it, so a stray object at the top would cost them all.
        return {
            top: keys[-LOOK_BACK - 1] if len(keys) > LOOK_BACK else None
            for top, keys in paths.items()
            if not any(other.startswith(f"{top}/") for other in by_series)
        }
