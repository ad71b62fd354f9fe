"""Decides, for each window, how two models are compared and whether there is a verdict."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.figures.comparisons.table import PairedTable, UnpairedTable
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.table import LabeledTable, MetricTable
from monitor.stats.contrasts import are_uneven
from monitor.stats.differences import Difference

ALPHA = 0.02  # for one metric, in a window that has dropped nothing

_OF_SEGMENTS = 0.05  # for all together
_NEARLY_COMPLETE = 0.9
_OF_A_BINARY_MODEL: list[tuple[str, int | None]] = [("recall", 1), ("specificity", 1)]


class WorseSegment(NamedTuple):
    """Names a segment in which the challenger is surely worse."""

    field: str
    segment: str
    metric: str
    difference: float
    p_value: float


@dataclass(frozen=True)
class ComparedWindow:
    """Compares two models in one window, paired if they mostly see the same cases."""

    pairs: LabeledTable
    by_field: dict[str, tuple[list[str], LabeledTable]]  # the segments, and their pairs
    sides: tuple[LabeledTable, LabeledTable]  # all outcomes of the champion, and the challenger
    ever: tuple[float, float]  # pairs, and outcomes of both
    estimate: MetricTable | None  # the champion's
    class_names: dict[int, str]  # of those that are reported

    @property
    def is_paired(self) -> bool:
        return 2 * self.pairs.events[0] >= min(side.events[0] for side in self.sides)

    @property
    def cases(self) -> int:
        """The labeled ones that it rests on."""
        return self.pairs.events[0] if self.is_paired else sum(t.events[0] for t in self.sides)

    @cached_property
    def alpha(self) -> float:
        """A window that has turned over has had more chances, so it needs more evidence."""
        turns = max(self.ever[not self.is_paired] / max(self.cases, 1), 1)
        return ALPHA / turns**3 / len(self.class_names)

    @cached_property
    def withheld(self) -> str | None:
        """Why there can be no verdict, if the labels favour the champion."""
        table = self.estimate
        if not isinstance(table, EstimatedTable) or self.pairs.weighting.weight:
            return None
        is_complete = table.column("completeness").array[0] >= _NEARLY_COMPLETE
        if is_complete or not are_uneven(table.labeled_ratio[0], table.predictions[0]):
            return None
        return (
            "which cases have a label depends on what the champion predicted, so the labels "
            "favour it; wait for the late ones, or weight an audit"
        )

    def difference(self, metric: str, class_id: int | None) -> Difference:
        return self._table.difference(metric, class_id)

    def verdict(self, found: Difference) -> int:
        return 0 if self.withheld else int(found.verdicts(self.alpha)[0])

    def worse_segments(self) -> list[WorseSegment]:
        """The surest first."""
        metrics: list[tuple[str, int | None]] = (
            [("accuracy", None)] if len(self.class_names) > 1 else _OF_A_BINARY_MODEL
        )
        tests, found = len(metrics) * sum(len(names) for names, _ in self.by_field.values()), []
        for field, (names, table) in self.by_field.items() if not self.withheld else ():
            for metric, class_id in metrics:
                compared = PairedTable(table).difference(metric, class_id)
                alpha = _OF_SEGMENTS * self.alpha / ALPHA / max(tests, 1)
                found += [
                    WorseSegment(
                        field,
                        names[at],
                        metric,
                        compared.difference[at].item(),
                        compared.p_value[at].item(),
                    )
                    for at in np.flatnonzero(compared.verdicts(alpha) < 0).tolist()
                ]
        return sorted(found, key=lambda worse: worse.p_value)

    @cached_property
    def _table(self) -> PairedTable | UnpairedTable:
        return PairedTable(self.pairs) if self.is_paired else UnpairedTable(*self.sides)


class ComparisonView(NamedTuple):
    """Holds a comparison's windows at one time."""

    champion: str
    challenger: str
    windows: dict[str, ComparedWindow]
    only_right: tuple[list[str], list[str]]  # the latest ids, of the champion and the challenger
