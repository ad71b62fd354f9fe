"""Puts the periodic report's figures into the cells of its tables."""

import math
from typing import NamedTuple

from monitor.config.spelling import MISSING
from monitor.counts.segments import OVERFLOW
from monitor.figures.periodic import SHARE_FLAGGED, Groups

TITLES = {
    "recall": "Recall",
    "precision": "Precision",
    "false_positive_rate": "False-positive rate",
    SHARE_FLAGGED: "Share flagged",
    "accuracy": "Accuracy",
}
UNDEFINED = "\N{EN DASH}"


class Cell(NamedTuple):
    """Holds a figure, with its interval and a remark below it."""

    text: str
    interval: str = ""
    remark: str = ""
    style: str = ""  # "count", "small" or "clear"


class Row(NamedTuple):
    """Holds a line of a table."""

    title: str
    cells: list[Cell]
    marks: list[str] = []
    style: str = ""  # "total" or "inner"


class PrintedTable(NamedTuple):
    """Holds a table, whose blocks of rows each stay on one page if they can."""

    title: str
    headers: list[str]
    blocks: list[list[Row]]
    note: str = ""


def points(share: float) -> str:
    """Gives a share in hundredths. One that is near 0 or 1 is never rounded to it.

    >>> [points(share) for share in (0.8123, 0.00031, 0.99996, 0, 1)]
    ['81.2', '0.031', '99.996', '0.0', '100.0']
    """
    room = 100 * min(share, 1 - share)
    digits = 1 if room < 1e-7 or room >= 1 else (share < 0.5) - math.floor(math.log10(room))
    return f"{100 * share:.{digits}f}"


def _interval(low: float, high: float) -> str:
    return f"({points(low)}\N{EN DASH}{points(high)})"


def group_title(name: str) -> str:
    return {MISSING: "(no value)", OVERFLOW: "(all others)"}.get(name, name)


def group_cells(groups: Groups, at: int) -> list[Cell]:
    cells = [Cell(f"{n:,}", style="count") for n in (groups.predictions[at], groups.labeled[at])]
    for rates in groups.rates.values():
        value, low, high, _ = (float(column[at]) for column in rates)
        interval = "" if math.isnan(low) else _interval(low, high)
        if math.isnan(value):
            cells.append(Cell(UNDEFINED))
        else:
            style = "small" * bool(rates.is_too_small[at])
            cells.append(Cell(f"{points(value)}%", interval, style=style))
    return cells


def gap_cells(groups: Groups) -> list[Cell]:
    cells = []
    for metric, gap in groups.gaps.items():
        if gap:
            ends, surest = (
                " above ".join(group_title(groups.names[at]) for at in pair)
                for pair in ((gap.highest, gap.lowest), gap.surest)
            )
            interval = _interval(gap.low, gap.high)
            left_out = groups.left_out(metric)
            remark = ends if gap.value else "all equal"
            remark += f", {left_out:,}\N{DAGGER}" * bool(left_out)
            remark += f"; surest: {surest}" * (gap.low > 0 and surest != ends)
            cells.append(Cell(points(gap.value), interval, remark, "clear" * (gap.low > 0)))
        else:
            cells.append(Cell(UNDEFINED, remark="cannot be judged"))
    return cells
