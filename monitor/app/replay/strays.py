"""Finds the few rows whose time is far from all others, as a wrong clock or a placeholder gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.app.replay.frames import IS_LABEL, IS_PREDICTION, NEEDS_JOIN
from monitor.events.batch import Events
from monitor.stats.arrays import Ints
from monitor.text import counted
from monitor.times import DAY, NEVER, NO_TIME, iso

_FAR = 3650 * DAY

_FEW_ROWS, _FEW_SHARE = 3, 0.05


class DatedRow(NamedTuple):
    """Holds the time of a row, and where it was read."""

    time: int
    source: str = ""
    line: int = 0


class Extremes:
    """Keeps the earliest and the latest row."""

    def __init__(self) -> None:
        self.first, self.last = DatedRow(NEVER), DatedRow(NO_TIME)

    @property
    def span(self) -> tuple[int, int]:
        return self.first.time, self.last.time + 1

    def add(self, events: Events, locate: Callable[[int], tuple[str, int]]) -> None:
        time = events.time
        if not len(time) or time[last := time.argmax()] == NO_TIME:
            return
        if time[first := time.argmin()] == NO_TIME:
            first = np.where(time == NO_TIME, NEVER, time).argmin()
        self.first = min(self.first, DatedRow(int(time[first]), *locate(int(events.line[first]))))
        self.last = max(self.last, DatedRow(int(time[last]), *locate(int(events.line[last]))))


@dataclass(frozen=True)
class Strays:
    """Rows dated outside `first` to `last` are strays, and `note` tells the user of them."""

    first: int
    last: int
    note: str

    @property
    def new_time(self) -> pl.Expr:
        """A stray prediction or label loses its time. Any other gets one before every window."""
        time = pl.col("time")
        is_stray = (time != NO_TIME) & ~time.is_between(self.first, self.last)
        long_ago = time.clip(upper_bound=self.first - _FAR)
        instead = (
            pl.when(NEEDS_JOIN & ~(IS_PREDICTION & IS_LABEL)).then(NO_TIME).otherwise(long_ago)
        )
        return pl.when(is_stray).then(instead).otherwise(time)


def find_strays(
    extremes: Extremes, times: Iterable[Ints], now: int, only_early: bool
) -> Strays | None:
    """`times` is read only if the extremes leave room for a stray row."""
    earliest, latest, tomorrow = extremes.first, extremes.last, now + DAY  # whatever the zone
    if not (latest.time - earliest.time > _FAR or earliest.time <= tomorrow < latest.time):
        return None
    first, last, rows = _days(times)
    gaps, before, total = first[1:] - last[:-1], np.cumsum(rows)[:-1], int(rows.sum())
    few = max(_FEW_ROWS, total * _FEW_SHARE)
    early = np.flatnonzero((gaps > _FAR) & (before <= few) & (before < total / 2))
    start = int(early[-1]) + 1 if len(early) else 0
    # A jump into the future needs only to be longer than any pause so far.
    pauses = np.where(np.arange(len(gaps)) >= start, gaps, 0)
    longest = np.maximum.accumulate(np.append(DAY, pauses))[:-1]
    jumps = (last[:-1] <= tomorrow) & (first[1:] > tomorrow) & (pauses > longest)
    is_few = (total - before <= few) & (before >= total / 2)
    late = np.flatnonzero(((pauses > _FAR) | jumps) & is_few & (not only_early))
    end = int(late[0]) if len(late) else len(rows) - 1
    if not (count := total - int(rows[start : end + 1].sum())):
        return None
    named = [row for row, found in ((earliest, early), (latest, late)) if len(found)]
    where = " and ".join(f"{row.source} line {row.line} ({iso(row.time)})" for row in named)
    note = (
        f"A stray timestamp in {counted(count, 'row')}{', such as' if count > len(named) else ':'} "
        f"{where}. The other rows go from {iso(int(first[start]))} to {iso(int(last[end]))}, and "
        "so does the replay. A labeled event with such a time counts in `all` but in no time "
        "window; a prediction or a label alone is taken to have no timestamp."
    )
    return Strays(int(first[start]), int(last[end]), note)


def _days(times: Iterable[Ints]) -> tuple[Ints, Ints, Ints]:
    """Give the first time, the last time and the number of rows of each day, in order."""
    time = pl.col("time")
    parts = [
        pl.DataFrame({"time": block[block != NO_TIME]})
        .group_by(day=time // DAY)
        .agg(first=time.min(), last=time.max(), rows=pl.len().cast(pl.Int64))
        for block in times
    ]
    days = pl.concat(parts).group_by("day").agg(pl.min("first"), pl.max("last"), pl.sum("rows"))
    days = days.sort("day")
    return days["first"].to_numpy(), days["last"].to_numpy(), days["rows"].to_numpy()
