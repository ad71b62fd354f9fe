"""Lays out the periodic report's charts. They are plain SVG, so they print and need no script."""

import math
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats

WIDTH, HEIGHT = 340, 130
LEFT, RIGHT, TOP, BOTTOM = 40, 334, 6, 112

_MOST_LABELS, _MOST_WITH_BARS = 5, 60


class Line(NamedTuple):
    """Holds one series, in the chart's coordinates."""

    path: str
    bars: str  # of the intervals
    points: list[tuple[float, float]]


class Chart(NamedTuple):
    """Holds one metric over the periods."""

    title: str
    lines: list[Line]
    ticks: list[tuple[float, str]]
    labels: list[tuple[float, str]]
    shaded: list[tuple[float, float]]  # the left edge and the width of periods that await labels


def chart_of(
    title: str, series: Floats, periods: list[str], awaiting: list[bool], unit: str
) -> Chart | None:
    """`series` is by line, period, and value, low and high. What is NaN is left out."""
    if np.isnan(series).all():
        return None
    ticks, width = _ticks(100 * np.nanmin(series), 100 * np.nanmax(series)), RIGHT - LEFT
    step, span = width / len(periods), ticks[-1] - ticks[0]

    def height(percent: Floats) -> Floats:
        return np.asarray(BOTTOM - (percent - ticks[0]) / span * (BOTTOM - TOP)).round(1)

    middles, lines = LEFT + step * (np.arange(len(periods)) + 0.5), []
    for number, of_line in enumerate(height(100 * series)):
        xs = (middles + (number - (len(series) - 1) / 2) * min(step / 8, 2.5)).round(1)
        known = np.flatnonzero(~np.isnan(of_line[:, 0])).tolist()
        path = "".join(
            f"{'L' if at - 1 in known else 'M'}{xs[at]} {of_line[at, 0]}" for at in known
        )
        known = known if len(periods) <= _MOST_WITH_BARS else []
        bars = "".join(f"M{xs[at]} {of_line[at, 1]}V{of_line[at, 2]}" for at in known)
        lines.append(Line(path, bars, [(xs[at], of_line[at, 0]) for at in known]))
    every = math.ceil(len(periods) / _MOST_LABELS)
    labeled = range((every - 1) // 2, len(periods), every)
    return Chart(
        title,
        lines,
        [(y, f"{tick:.10g}{unit}") for y, tick in zip(height(ticks), ticks, strict=True)],
        [(round(middles[at], 1), periods[at]) for at in labeled],
        [(round(middles[at] - step / 2, 1), round(step, 1)) for at in np.flatnonzero(awaiting)],
    )


def _ticks(low: float, high: float) -> Floats:
    """Gives a few round numbers that span these two."""
    rough = max(high - low, 1e-4) / 4
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step + 1e-9)
    return step * np.arange(first, max(math.ceil(high / step - 1e-9), first + 1) + 1, dtype=float)
