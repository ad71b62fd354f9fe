"""Columns of the metric table as plain values."""

from collections.abc import Iterable
from typing import Any

from monitor.figures.table import MetricColumn

Json = dict[str, Any]


def values_of(columns: Iterable[MetricColumn[Any]], row: int) -> Json:
    values, intervals = {}, {}
    for column in columns:
        values[column.metric.name] = column.values[row]
        if column.metric.interval:
            intervals[column.metric.name] = column.intervals[row]
    return {**values, "intervals": intervals}
