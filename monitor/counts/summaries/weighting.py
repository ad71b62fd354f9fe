"""Sample weights and costs, as further sums beside a summary's counts of rows.

Each sum is named after its field. Rows that were counted before that field was set have none, and
weigh 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from monitor.counts.summaries.base import SummaryInput
from monitor.stats.arrays import Floats, Ints
from monitor.stats.cells import Cells
from monitor.stats.histogram import Histograms

SIDES = ("negative", "positive")


@dataclass(frozen=True)
class Weighting:
    """Each is the name of an input, if there is one."""

    weight: str | None = None
    positive_cost: str | None = None  # of missing a positive
    negative_cost: str | None = None  # of flagging a negative

    @property
    def inputs(self) -> list[str]:
        return [name for name in (self.weight, self.positive_cost, self.negative_cost) if name]

    def sums(self, rows: SummaryInput) -> dict[str, Floats]:
        """What each row adds to each sum."""
        if not self.weight:
            return {}
        weight = self.weights(rows)
        return {f"{self.weight} ^{power}": rows.sign * weight**power for power in (0, 1, 2)}

    def sums_by_side(self, rows: SummaryInput, positive: np.ndarray) -> dict[str, Floats]:
        sums: dict[str, Floats] = {}
        costs = self.negative_cost, self.positive_cost
        for side, cost, is_of_side in zip(SIDES, costs, (~positive, positive), strict=True):
            sums |= {
                f"{side} {name}": column * is_of_side for name, column in self.sums(rows).items()
            }
            if cost:
                price = rows.values[cost]
                priced = rows.sign * self.weights(rows) * (is_of_side & (price >= 0))
                sums |= {f"{side} {cost}": np.where(price >= 0, price, 0) * priced}
                sums |= {f"{side} {cost} weight": priced}
        return sums

    def totals(
        self, rows: Ints, sums: Mapping[str, Floats], prefix: str = ""
    ) -> tuple[Floats, Floats]:
        """The weights and their squares. Without a row they are 0, whatever rounding has left."""
        weighted, *found = (sums.get(f"{prefix}{self.weight} ^{power}", 0.0) for power in (0, 1, 2))
        weights, squares = (
            np.maximum(total + (rows - weighted), 0) * (rows > 0) for total in found
        )
        return weights, squares

    def applied_to_cells(self, cells: Cells) -> Cells:
        return Cells(cells.keys, self.totals(cells.counts, cells.sums)[0]) if self.weight else cells

    def applied(self, bins: Histograms) -> Histograms:
        """Bins of weights, with the sums "SIDE squares" and "SIDE price" (NaN if unknown)."""
        if not self.inputs:
            return bins
        sums: dict[str, Floats] = {}
        masses = []
        costs = self.negative_cost, self.positive_cost
        for side, cost, rows in zip(SIDES, costs, (bins.negatives, bins.positives), strict=True):
            weights, squares = self.totals(rows, bins.sums, f"{side} ")
            masses.append(weights if self.weight else rows)
            sums |= {f"{side} squares": squares} if self.weight else {}
            if cost:
                names, none = (f"{side} {cost}", f"{side} {cost} weight"), np.zeros(len(bins))
                total, priced = (bins.sums.get(name, none) for name in names)
                is_known = priced > 1e-9 * weights
                sums[f"{side} price"] = total / np.where(is_known & (rows > 0), priced, np.nan)
        return replace(bins, negatives=masses[0], positives=masses[1], sums=sums)

    def weights(self, rows: SummaryInput) -> Floats:
        if not self.weight:
            return np.ones(len(rows.sign))
        return np.nan_to_num(rows.values[self.weight], nan=1)
