"""What a reader asks of the history, and the rows that answer it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import NamedTuple, cast, get_args

from monitor.counts.calendar import ALL_TIME, By, Calendar, Period, Unit
from monitor.counts.grids import HistoryGrid
from monitor.counts.model import Kind
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.errors import Refused
from monitor.figures.comparisons.view import ComparedPart, ComparisonView
from monitor.store.history import rows
from monitor.store.history.table import DamagedPeriod, HistoryTable, Key
from monitor.text import quoted
from monitor.times import DAY, NEVER, NO_TIME

_PARTS_OF = {"month": ("part", "day"), "part": ("day",), "day": ("hour",), "hour": ()}
_TREND_BY_THE_HOUR = 4 * DAY


class Query(NamedTuple):
    """Holds what a reader asks of the history: a range, calendar periods, or both."""

    range: Period | None
    by: By | None
    model: str | None = None
    has_segments: bool = True
    by_version: bool = False  # whether it needs each version's segments

    @classmethod
    def of(cls, given: Mapping[str, str | None], calendar: Calendar, now: int) -> "Query | None":
        """None if nothing is asked of the history."""
        since, until, by = (given.get(key) for key in ("since", "until", "by"))
        if by and by not in get_args(By):
            raise Refused(f"`by` is day, week or month, not {quoted(by)}")
        bounds = Period(
            calendar.parse(since, now) if since else NO_TIME,
            calendar.parse(until, now) if until else NEVER,
        )
        if bounds.since >= bounds.until:
            raise Refused("`since` must come before `until`, which a range excludes")
        if not (since or until or by):
            return None
        return cls(
            bounds if since or until else None,
            cast(By, by or None),
            given.get("model"),
            has_segments=given.get("segments") != "false",
            by_version=bool(given.get("version")),
        )

    def comparisons(self, snapshot: Snapshot) -> list[ComparisonView]:
        """Gives the comparisons of its model, or all if it names none."""
        asked = (pair for pair in snapshot.comparisons if self.model in (None, *pair.models))
        return [pair for pair in asked if snapshot.models.keys() >= {*pair.models}]

    def models(self, snapshot: Snapshot) -> list[ModelView]:
        """Gives its model and those that it is compared with, or all if it names none."""
        pairs = self.comparisons(snapshot)
        names = {self.model, *(name for pair in pairs for name in pair.models)}
        compared = {pair.model for pair in pairs}  # by their versions
        return [
            m if self.by_version or name in compared else m.without_segments(but=m.by_field)
            for name, m in snapshot.models.items()
            if self.model is None or name in names
        ]


def range_of(given: Mapping[str, str], calendar: Calendar, now: int) -> Period | None:
    """Gives the range that the parameters `since` and `until` ask for, if there are any."""
    query = Query.of({key: given.get(key) for key in ("since", "until")}, calendar, now)
    return query.range if query else None


class Stored(NamedTuple):
    """Encoded rows, by series."""

    range: Period  # as it was really used
    by_period: dict[Period, dict[str, list[bytes]]]
    trend: dict[str, list[tuple[Period, bytes]]]
    step: Callable[[Period], Period] = lambda period: period  # of the trend, around a period
    damaged: dict[Key, str] = {}  # with the name of its model


def read(table: HistoryTable, snapshot: Snapshot, grid: HistoryGrid, query: Query) -> Stored:
    """Reads the rows for a query. The table must be as it was when the snapshot was taken."""
    used = _rounded(query.range or ALL_TIME, grid, snapshot.now, table)
    periods = [used] if query.range else []
    if query.by:
        whole = grid.calendar.periods(used, query.by)
        periods += [period.within(used) for period in whole]
    is_short = used.until - used.since <= _TREND_BY_THE_HOUR
    trend_unit: Unit = "hour" if is_short and used.since >= grid.hours_from(snapshot.now) else "day"
    found = Stored(
        used,
        {period: defaultdict(list) for period in periods},
        defaultdict(list),
        lambda period: grid.calendar.period(period.since, trend_unit),
        {},
    )
    for model, of_model in _series(snapshot, query):
        for kind, field in of_model:
            series = rows.series_of(model.name, model.settings, kind, field)
            keys = table.keys(series)
            for period, by_series in found.by_period.items():
                by_series[series], damaged = rows_of(table, keys, period, grid.calendar)
                found.damaged.update(dict.fromkeys(damaged, model.name))
                if damaged and not query.by:
                    raise Refused(f"{damaged[0]} is damaged; ask for a range without it")
            for key in keys if query.range and kind in get_args(Kind) else ():
                if key.unit == trend_unit and used.since <= key.since < used.until:
                    with suppress(DamagedPeriod):
                        blobs = table.read(key, only_counts=True)
                        found.trend[series] += [(Period(*key[3:]), b) for b in blobs]
    return found


def _series(
    snapshot: Snapshot, query: Query
) -> Iterator[tuple[ModelView | ComparedPart, list[tuple[str, str | None]]]]:
    """Each model, tag and comparison that is asked for, with the kinds and fields of its rows."""
    for model in (p for whole in query.models(snapshot) for p in (whole, *whole.tags.values())):
        yield model, [*product(get_args(Kind), (None, *model.by_field, *model.by_version))]
    for part in (part for pair in query.comparisons(snapshot) for part in pair.parts.values()):
        yield part, [(kind, field) for kind, field, *_ in part.unarchived]


def _rounded(asked: Period, grid: HistoryGrid, now: int, table: HistoryTable) -> Period:
    """Outward, to the hour while history has hours, and else to the day."""
    calendar, hours_from = grid.calendar, grid.hours_from(now)

    def around(time: int) -> Period:
        return calendar.period(time, "hour" if time >= hours_from else "day")

    earliest = max(grid.kept(now).since, table.start)
    until = now + 1 if asked.until == NEVER else asked.until
    since = around(max(asked.since, earliest)).since
    last = max(min(until, now + 400 * DAY), earliest) - 1
    return Period(since, max(around(last).until, since))


def rows_of(
    table: HistoryTable, keys: list[Key], period: Period, calendar: Calendar
) -> tuple[list[bytes], list[Key]]:
    """Reads a period's rows, and names the damaged keys that no shorter periods stand in for."""
    blobs, damaged = list[bytes](), list[Key]()
    for key in cover(keys, period, calendar):
        try:
            blobs += table.read(key)
        except DamagedPeriod:
            within = Period(key.since, key.until)
            shorter = [k for k in keys if k.zone == key.zone and k.unit in _PARTS_OF[key.unit]]
            if cover(shorter, within, Calendar(key.zone)):
                more, lost = rows_of(table, shorter, within, Calendar(key.zone))
                blobs, damaged = blobs + more, damaged + lost
            else:
                damaged.append(key)
    return blobs, damaged


def cover(keys: Iterable[Key], period: Period, calendar: Calendar) -> list[Key]:
    """The fewest rows that make up the period. Those of an earlier zone go by the nearest day."""
    chosen, first, last = list[Key](), period.since - DAY, period.until + DAY
    keys = [key for key in keys if first <= key.since < last]
    for key in sorted(keys, key=lambda key: (key.zone, key.since, -key.until)):
        since, until = period
        if key.zone != calendar.zone:
            since, until = (Calendar(key.zone).period(at + DAY // 2, "day").since for at in period)
        is_covered = chosen and chosen[-1].zone == key.zone and key.since < chosen[-1].until
        if since <= key.since and key.until <= until and not is_covered:
            chosen.append(key)
    return chosen
