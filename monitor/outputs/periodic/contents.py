"""What both forms of the periodic report go through, and in which order."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from monitor.config.monitoring import Monitoring
from monitor.counts.calendar import ALL_TIME, Period
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.figures.periodic import NO_GROUPS, PeriodFigures
from monitor.figures.selection import Selection, on_one_basis
from monitor.outputs.report import InputFile
from monitor.store.history.ranges import RANGE


class Origin(NamedTuple):
    """Says what a report was made from."""

    settings: Monitoring
    created: int
    inputs: list[InputFile] | None = None  # None for the history of a running monitor
    span: Period = ALL_TIME  # of their timestamps
    notes: list[str] = []
    on_late_labels: Callable[[ModelView], list[str]] = lambda _: []


def periods_of(model: ModelView, snapshot: Snapshot) -> list[PeriodFigures]:
    """The whole range comes first, and spans the periods that hold anything."""
    whole = Selection(model, model.main_window)
    periods = [
        PeriodFigures(name, model.periods[name].range or ALL_TIME, selection, whole, snapshot.now)
        for name, selection in on_one_basis(model.periods, RANGE).items()
    ]
    periods.sort(key=lambda figures: figures.period)
    span = Period(periods[0].period.since, periods[-1].period.until) if periods else model.range
    return [PeriodFigures(None, span or ALL_TIME, whole, whole, snapshot.now), *periods]


def pauses_in(periods: list[PeriodFigures]) -> list[tuple[int, str]]:
    """Gives the place of each period that follows empty ones, and the two around those."""
    return [
        (at, f"{one.name} and {other.name}")
        for at, (one, other) in enumerate(pairwise(periods), 1)
        if one.period.until < other.period.since
    ]


def in_order(names: list[str]) -> list[int]:
    """Gives their places, sorted so that `9` and `<18` come before `18 to 40`."""

    def key(at: int) -> tuple[bool, list[str | float]]:
        parts = re.split(r"((?<![\w.])-?\d+(?:\.\d+)?|\d+)", names[at].casefold().lstrip("<>=≥≤ "))
        numbered = [float(part) if odd % 2 else part for odd, part in enumerate(parts)]
        return names[at] in NO_GROUPS, [*numbered[:2], names[at][:1] in ">≥", *numbered[2:]]

    return sorted(range(len(names)), key=key)
