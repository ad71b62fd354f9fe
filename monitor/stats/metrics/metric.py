"""Defines what the declaration of a metric holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

from monitor.stats.arrays import Floats
from monitor.stats.metrics.counts import ClassCounts, Figure, ModelCounts, Terms

if TYPE_CHECKING:
    from monitor.stats.cells import Cells
    from monitor.stats.histogram import Histograms
    from monitor.stats.metrics.river_matrix import RiverMatrix

MetricInput = TypeVar("MetricInput", ClassCounts, ModelCounts, Figure)
Bounds = tuple[Floats, Floats]


class Rate(NamedTuple):
    """A rate is one sum of counts over another, so a rule can follow it event by event."""

    numerator: Terms
    denominator: Terms


class SummaryReader(Protocol):
    """A metric reads the summaries of a window's labeled cases through this."""

    segments: int
    classes: int
    summary: Callable[[str], Any]

    def weights(self, cells: Cells) -> tuple[Floats, Floats]:
        """Gives the sum of the weights in each cell, and the sum of their squares."""

    def histograms(self, class_id: int) -> Histograms: ...


@dataclass(frozen=True)
class Metric(Generic[MetricInput]):
    """A metric's functions work on all segments at once, and give NaN where it is undefined."""

    name: str
    title: str  # `{}` stands for the value of its parameter
    help: str
    formula: Callable[[MetricInput], Floats]
    cases: Callable[[MetricInput], Floats]  # its denominator, which `min_events` counts
    interval: Callable[[MetricInput], Bounds] | None = None
    river: Callable[[RiverMatrix], float] | None = None  # replaces `formula` for whole models
    rate: Rate | None = None
    read: Callable[..., Figure] | None = None  # gets a SummaryReader, any class id, any argument
    by_class: bool = False  # whether `read` takes a class id
    setting: str | None = None  # a model has the metric only if this setting is set
    parameter: str | None = None  # names the items of that setting, each of which has a value
    lowest: float = 0.0
    highest: float = 1.0
    is_count: bool = False  # it is defined without a labeled case
    is_average: bool = False  # it averages over classes, so a binary model has no gauge for it
    is_detail: bool = False  # the terminal report leaves it out

    def arguments(self, settings: object) -> Sequence[int | None]:
        """Has an item for each value that a model with these settings has of the metric."""
        value: Any = getattr(settings, self.setting) if self.setting else True
        return value if self.parameter else [None] * bool(value)

    def default_argument(self, settings: object) -> int | None:
        """A rule that names no argument gets the smallest."""
        return min(filter(None, self.arguments(settings)), default=None)


def figure_metric(
    name: str, title: str, help: str, has_interval: bool = False, **options: Any
) -> Metric[Figure]:
    """Declares a metric that does not follow from confusion counts."""
    interval = attrgetter("bounds") if has_interval else None
    return Metric(name, title, help, attrgetter("values"), attrgetter("cases"), interval, **options)
