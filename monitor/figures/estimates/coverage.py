"""Says how evenly labels reach the predicted classes."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.stats.contrasts import are_uneven


class Coverage(NamedTuple):
    """Holds, for each predicted class, the share of its predictions that have a label."""

    labeled_ratios: Sequence[float]
    predictions: Sequence[float]
    tag: str | None = None

    @property
    def is_uneven(self) -> bool:
        return are_uneven(self.labeled_ratios, self.predictions)
