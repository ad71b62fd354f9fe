"""Cuts a report to a range and periods. All rows are replayed, for late labels and rules."""

from dataclasses import replace

from monitor.config.monitoring import Monitoring
from monitor.counts.calendar import Calendar, Period, Unit
from monitor.counts.grids import RangeGrid
from monitor.engine.snapshot import Snapshot
from monitor.errors import MonitorError
from monitor.outputs.incidents import incidents_of, open_in
from monitor.store.history.query import Query, Stored
from monitor.store.history.ranges import with_history
from monitor.times import DAY, NEVER, NO_TIME

_MOST_PERIODS = 5000
_DAYS = {"day": 1, "week": 7, "month": 30}


def grid_for(query: Query, monitoring: Monitoring, span: Period, timed: bool) -> RangeGrid:
    """`span` is that of the input. A bound that is not given is the edge of its day."""
    if not timed:
        raise MonitorError("--since, --until and --by need timestamps; name them with --timestamp")
    calendar, (since, until) = Calendar(monitoring.timezone), query.range or (NO_TIME, NEVER)
    if since == NO_TIME:
        since = min(calendar.period(span.since, query.by or "day").since, until)
    if until == NEVER:
        until = max(calendar.period(span.until - 1, query.by or "day").until, since)
    days = (min(until, span.until) - max(since, span.since)) / DAY
    if query.by and days / _DAYS[query.by] > _MOST_PERIODS:
        raise MonitorError(f"--by {query.by} gives over {_MOST_PERIODS:,} periods; add --since")
    # Finer than the periods where that is cheap, for the trend.
    unit: Unit = "hour" if days <= 4 else "day" if days <= 200 else query.by or "month"
    return RangeGrid(calendar, Period(since, until), unit)


def of_range(snapshot: Snapshot, query: Query, grid: RangeGrid) -> Snapshot:
    """Give the figures of the range, with only the incidents that were open in the range."""
    (since, until), periods = grid.range, [grid.range] if query.range else []
    parts = (part for model in snapshot.models.values() for part in model.unarchived)
    held = {period for part in parts for period, _ in part.buckets}
    for period in sorted(held) if query.by else ():
        whole = grid.calendar.period(period.since, query.by or "day")
        periods.append(Period(max(whole.since, since), min(whole.until, until)))
    query = query._replace(by_version=not query.by)  # for the saved page
    found = with_history(snapshot, query, Stored(grid.range, {p: {} for p in periods}, {}))
    incidents = open_in(grid.range, incidents_of(snapshot))
    kept = {
        (change.subject, change.time) for incident in incidents for change in incident if change
    }
    transitions = [
        change for change in snapshot.transitions if (change.subject, change.time) in kept
    ]
    return replace(found, transitions=transitions) if query.range else found
