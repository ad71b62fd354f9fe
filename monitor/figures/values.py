"""Turns columns of a metric table into plain values."""

from collections.abc import Iterable
from typing import Any

from monitor.figures.table import MetricColumn

Json = dict[str, Any]


def values_of(columns: Iterable[MetricColumn[Any]], segment: int) -> Json:
    """A metric with a parameter has a value and an interval under each of its arguments."""
    values: Json = {}
    intervals: Json = {}
    for column in columns:
        key, to_values, to_intervals = column.metric.name, values, intervals
        if column.metric.parameter:
            to_values, to_intervals = values.setdefault(key, {}), intervals.setdefault(key, {})
            key = str(column.argument)
        to_values[key] = column.values[segment]
        if column.metric.interval:
            to_intervals[key] = column.intervals[segment]
    return values | {"intervals": intervals}
