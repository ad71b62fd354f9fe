"""Declares the metrics of scores that are probabilities, which read a class's losses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.stats.arrays import Floats, sums_at
from monitor.stats.calibration import calibration_error
from monitor.stats.cells import Cells
from monitor.stats.metrics.counts import Figure
from monitor.stats.metrics.metric import Metric, SummaryReader, figure_metric


@dataclass(frozen=True)
class _LossTotals:
    """Sums a class's losses by segment. A segment's three cells hold its negatives, its positives
    and the cases whose score is no probability."""

    table: SummaryReader
    class_id: int

    @property
    def cells(self) -> Cells:
        cells: Cells = self.table.summary(f"losses {self.class_id}")
        return cells

    def by_cell(self, values: Any) -> Floats:
        return sums_at(self.cells.keys, values, 3 * self.table.segments).reshape(-1, 3)

    def weights(self) -> Floats:
        """Those that its terms were summed with, whichever field has the weights by now."""
        rows, sums = self.cells.counts, self.cells.sums
        weighted, weights = (sum(sums[n] for n in sums if n.endswith(p)) for p in (" ^0", " ^1"))
        return self.by_cell(np.maximum(weights + (rows - weighted), 0) * (rows > 0))

    def total(self, term: str) -> Floats:
        prefix, zeros = f"score {self.class_id} {term} ", np.zeros(len(self.cells.keys))
        parts = (part for name, part in self.cells.sums.items() if name.startswith(prefix))
        return np.asarray(self.by_cell(sum(parts, zeros)).sum(axis=1).clip(0))

    def mean(self, term: str) -> Floats:
        return np.asarray(self.total(term) / self.weights().sum(axis=1))


def _metric(
    name: str, title: str, help: str, formula: Callable[[_LossTotals], Floats], **options: Any
) -> Metric[Figure]:
    def read(table: SummaryReader, class_id: int) -> Figure:
        losses = _LossTotals(table, class_id)
        rows = losses.by_cell(losses.cells.counts)
        return Figure(formula(losses), rows.sum(axis=1) * (rows[:, 2] <= 0))

    return figure_metric(name, title, help, read=read, by_class=True, **options)


# fmt: off
CALIBRATION_METRICS = (
    _metric("brier", "Brier score", "Mean squared gap between score and label.",
            lambda losses: losses.mean("squared errors")),
    _metric("log_loss", "Log loss", "Mean negative logarithm of the chance given to the label.",
            lambda losses: losses.mean("log losses"), highest=np.inf),
    _metric("calibration_error", "Calibration error",
            "Mean gap between score and share of positives, over ten bins.",
            lambda losses: calibration_error(
                losses.table.histograms(losses.class_id), losses.table.segments)),
    _metric("observed_positives", "Observed positives", "Positives among the scored cases.",
            lambda losses: losses.weights()[:, 1], highest=np.inf, is_detail=True),
    _metric("implied_positives", "Implied positives", "Sum of the labeled cases' scores.",
            lambda losses: losses.total("scores"), highest=np.inf, is_detail=True),
)
# fmt: on
