"""Reads from a table how many of its labels are approximate, and what their checks found."""

from typing import NamedTuple

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.summaries.checks import CheckedLabels, split_approximate
from monitor.events.batch import UNCHECKED
from monitor.figures.table import LabeledTable
from monitor.stats.arrays import Ints
from monitor.stats.double_sampling import Checks


class ApproximateLabels(NamedTuple):
    """Counts the cases that an approximate labeler labeled, in all segments together."""

    unchecked: int = 0
    checked: int = 0

    @classmethod
    def of(cls, table: LabeledTable, settings: ModelSettings) -> "ApproximateLabels":
        if not settings.trusted_labelers:
            return cls()
        cells = table.summary(CheckedLabels.name)
        is_unchecked = split_approximate(cells.keys, table.classes)[1] == UNCHECKED
        return cls(
            *(int(cells.counts[rows].clip(0).sum()) for rows in (is_unchecked, ~is_unchecked))
        )


def checks_of(table: LabeledTable, band_keys: Ints) -> Checks:
    """`band_keys` are those of the table's labeled counts, in order."""
    cells = table.summary(CheckedLabels.name)
    keys, approximate = split_approximate(cells.keys, table.classes)
    weight, _ = table.weighting.totals(cells.counts, cells.sums)
    checks = Checks(np.searchsorted(band_keys, keys), approximate, cells.counts, weight)
    return checks.where((cells.counts > 0) & np.isin(keys, band_keys))
