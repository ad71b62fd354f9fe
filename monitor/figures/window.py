"""A view is a window at one time. It never changes, so any thread may read it.

Taking one is cheap; summaries are merged by whoever first reads a metric that needs them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from monitor.config.values import Span
from monitor.counts.window import Trend
from monitor.figures.estimates.development import Development
from monitor.figures.estimates.sampling import Sampling
from monitor.figures.predictions import PredictionTable
from monitor.figures.table import LabeledTable, MetricColumn, MetricTable, clear_cached_properties
from monitor.stats.metrics.declarations import (
    ESTIMATED,
    EXPECTED,
    LABELED,
    PREDICTION_METRICS,
    without_prefix,
)


@dataclass(frozen=True, eq=False)
class WindowView:
    """Holds the tables of one window: labeled, estimated, expected, and of its predictions."""

    table: LabeledTable
    trend: Trend
    # Of the predictions made in the window: the same table if each came with its label, and None
    # for a count window.
    estimate: MetricTable | None = None
    predictions: PredictionTable | None = None
    expected: MetricTable | None = None
    development: Callable[[], Development] | None = None  # if any prediction lacked its label
    sampling: Sampling = Sampling()  # noqa: RUF009 (it is a tuple)
    by_prediction: tuple[Trend, ...] = ()  # the labeled predictions and the others, if any are
    span: Span | None = None  # None for a range
    left_out: LabeledTable | None = None  # None for a count window, and before the first such case

    @property
    def is_by_prediction(self) -> bool:
        """Whether its labeled cases go by the prediction's time, and not by the label's."""
        return self.span is None

    @cached_property
    def with_estimated_rates(self) -> LabeledTable:
        """The labeled counts and scores, with whichever rates can be estimated."""
        return self.table.with_rates_of(self.estimate)

    @cached_property
    def with_estimated_precision(self) -> LabeledTable:
        return self.table.with_rates_of(self.estimate, ["precision"])

    @cached_property
    def without_rates(self) -> LabeledTable:
        return self.table.with_rates_of(None)

    def column(self, metric: str, class_id: int | None, argument: Any = None) -> MetricColumn[Any]:
        """Finds a metric by its name in rules. With no prefix it is of the labeled cases."""
        if metric in PREDICTION_METRICS:
            assert self.predictions and class_id is not None
            return self.predictions.column(metric, class_id, argument)
        by_prefix = {ESTIMATED: self.estimate, EXPECTED: self.expected, LABELED: self.table}
        table = by_prefix[metric.removesuffix(name := without_prefix(metric)) or LABELED]
        assert table
        return table.column(name, class_id, argument)

    def with_tags(self, tags: Sequence["WindowView"]) -> "WindowView":
        """Takes this view as that of exact matches, and gives it averages over the tags."""
        estimates = [tag.estimate for tag in tags if tag.estimate]
        expected = [tag.expected for tag in tags if tag.expected]
        return replace(
            self,
            table=self.table.with_tags([tag.table for tag in tags]),
            estimate=self.estimate and self.estimate.with_tags(estimates),
            expected=self.expected and self.expected.with_tags(expected),
        )

    def release(self) -> None:
        """Frees what was computed, so that a reader of many windows holds those of a few."""
        clear_cached_properties(self)
        for table in self.table, self.estimate, self.predictions, self.expected:
            if table:
                table.release()
