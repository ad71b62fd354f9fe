"""Moves periods from the engine to disk, and keeps the history within its age and size.

Each is added to its hour, its day, its part of the month and its month. So a year is read from
about twenty rows.
"""

import logging
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import Any

from monitor.config.monitoring import Monitoring
from monitor.counts.calendar import Calendar, Unit
from monitor.counts.contents import WindowSchema
from monitor.counts.grids import HistoryGrid
from monitor.counts.model import schema_of
from monitor.counts.named import NamedPart
from monitor.engine.engine import Engine
from monitor.store.history import rows
from monitor.store.history.table import DamagedPeriod, HistoryTable, Key
from monitor.times import HOUR, iso

log = logging.getLogger(__name__)

UNITS: tuple[Unit, ...] = ("month", "part", "day", "hour")

_MOST_ROWS = 4  # of one period, before they are merged


def history_grid(monitoring: Monitoring) -> HistoryGrid | None:
    calendar = Calendar(monitoring.timezone)
    return HistoryGrid(calendar, monitoring.history) if monitoring.history else None


def archive(engine: Engine, table: HistoryTable, now: int, but: Collection[str] = ()) -> None:
    """Archives all models `but` these. The same transaction must save a checkpoint."""
    if not (grid := history_grid(engine.limits)):
        return
    hours_from = grid.hours_from(now)
    calendar, start = grid.calendar, max(grid.kept(now).since, table.start)
    parts = (
        part for name, whole in engine.models.items() if name not in but for part in whole.parts
    )
    counted = [(part.name, part.settings, part.counts.unarchived(take=True)) for part in parts]
    counted += [p for pair in engine.comparisons for p in pair.unarchived(take=True).values()]
    for name, settings, unarchived in counted:
        former = [earlier.config.settings_of(name) for earlier in engine.replaced]
        for kind, field, segments, buckets in unarchived:
            series = rows.series_of(name, settings, kind, field)
            by_key: dict[Any, list[Any]] = defaultdict(list)
            for period, summaries in buckets:
                by_hour = period.until - period.since <= HOUR and period.since >= hours_from
                named = [NamedPart(segments, cache(part.by_name.get)) for part in summaries]
                for unit in UNITS if by_hour else UNITS[:-1]:
                    if (whole := calendar.period(period.since, unit)).since >= start:
                        key = Key(series, calendar.zone, unit, *whole)
                        by_key[key] += named
            schema = schema_of(settings, kind, field, former)
            for key, named in by_key.items():
                _add(table, key, named, schema)
    table.drop_before(hours_from, ("hour",))
    table.drop_before(start, UNITS)
    _fit(table, calendar, engine.limits.max_history_mb, now)


def _add(table: HistoryTable, key: Key, parts: list[NamedPart], schema: WindowSchema) -> None:
    encoded, sizes = rows.encode(parts, schema), table.sizes(key)
    if sizes and (len(sizes) >= _MOST_ROWS or sum(sizes[1:]) + len(encoded[1]) > sizes[0] / 2):
        with suppress(DamagedPeriod):  # it stays as it is, so that readers are told
            stored = [rows.decode(data, schema) for data in (*table.read(key), encoded[1])]
            encoded = rows.encode(stored, schema)
            table.delete(key)
    table.add(key, *encoded)


def _fit(table: HistoryTable, calendar: Calendar, megabytes: int, now: int) -> None:
    before = table.start
    while table.size > megabytes * 1e6 and (first := table.first_day) is not None:
        if (end := calendar.period(max(first, table.start), "day").until) > now:
            break
        table.drop_before(end, UNITS)
    if table.start != before:
        log.warning("history is past `max_history_mb`, so it now starts at %s", iso(table.start))
