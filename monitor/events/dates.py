"""Tells timestamps that were given as dates, which are read as midnights."""

import polars as pl

from monitor.stats.arrays import Bools, Ints
from monitor.times import DAY, NO_TIME


def are_midnights(times: Ints, zone: str) -> Bools:
    """For each time, whether it is one in UTC or in this zone."""
    found: Bools = times % DAY == 0
    if zone != "UTC" and not found.all():
        local = pl.Series(times).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
        found |= local.dt.replace_time_zone(None).to_physical().to_numpy() % DAY == 0
    return found


def are_dates(times: Ints, zone: str) -> bool:
    return bool(are_midnights(times[times > NO_TIME], zone).all())
