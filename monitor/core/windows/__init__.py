"""The three kinds of window. Each holds every group (segment) of one breakdown."""

from monitor.config.values import Span
from monitor.core.windows.all_time import AllTimeWindow
from monitor.core.windows.base import Window
from monitor.core.windows.by_count import CountWindow
from monitor.core.windows.by_time import TimeWindow
from monitor.core.windows.tally import Shape


def window_for(span: Span, shape: Shape, since: int) -> Window:
    if span.duration:
        return TimeWindow(shape, since, span.duration)
    if span.count:
        return CountWindow(shape, since, span.count)
    return AllTimeWindow(shape, since)
