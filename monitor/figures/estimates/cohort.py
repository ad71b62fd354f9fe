"""The predictions that were made in a window or a range, as an estimate reads them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.config.models import ModelSettings, TagSettings
from monitor.counts.summaries.bands import BANDS, ScoreBands, split_keys
from monitor.counts.summaries.confusion import CONFUSION
from monitor.counts.summaries.other_tags import FlaggedForOtherTags
from monitor.figures.table import LabeledTable
from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.cells import Cells
from monitor.stats.imputation import TIER, Counts

OTHER_TAGS = TIER * BANDS  # added to a band: a tier above all those of the scores


class Cohort(NamedTuple):
    """A cohort is the predictions that were made in a window or a range."""

    labeled: LabeledTable
    unlabeled: LabeledTable


class FieldCohort(NamedTuple):
    """A cohort by the segments of one field, or the whole model's under None."""

    field: str | None
    segments: Sequence[str]
    cohort: Cohort


def counts_by_band(table: LabeledTable, settings: ModelSettings) -> Counts:
    return keyed_counts(table, settings)[1]


def counts_by_stratum(table: LabeledTable, settings: ModelSettings) -> Counts:
    """Likewise, but a tag's cases that are flagged for another tag are a tier apart."""
    keys, counts = keyed_counts(table, settings)
    if not isinstance(settings, TagSettings) or settings.trusted_labelers:
        return counts  # the checks of trusted labelers go by these rows
    cells: Cells = table.summary(FlaggedForOtherTags.name)
    _, places, found = np.intersect1d(keys, cells.keys, assume_unique=True, return_indices=True)
    weights, _ = table.weighting.totals(cells.counts, cells.sums)
    rows = sums_at(places, cells.counts[found], len(keys)).astype(np.int64).clip(0, counts.rows)
    weight = sums_at(places, weights[found], len(keys)).clip(0, counts.weight)
    rest = counts._replace(rows=counts.rows - rows, weight=counts.weight - weight)
    both = Counts.joined(
        [rest, counts._replace(band=counts.band + OTHER_TAGS, rows=rows, weight=weight)]
    )
    return both.where(both.rows > 0)


def rows_by_class(table: LabeledTable) -> Floats:
    """By segment and predicted class."""
    cells, classes = table.summary(CONFUSION.name), table.classes
    groups = cells.keys // classes**2 * classes + cells.keys % classes
    return sums_at(groups, cells.counts, table.segments * classes).reshape(-1, classes)


def keyed_counts(table: LabeledTable, settings: ModelSettings) -> tuple[Ints, Counts]:
    cells: Cells = table.summary(ScoreBands.name)
    is_binary, classes = not settings.classes, table.classes
    # Outcomes that were stored before bands were kept are in none.
    banded = Cells(split_keys(cells.keys, is_binary)[0], -cells.counts)
    unbanded = Cells.sum([table.summary(CONFUSION.name), banded])
    scale = BANDS if is_binary else BANDS**2
    cells = Cells.sum([cells, Cells(unbanded.keys * scale, unbanded.counts)])
    rest, band, own_band = split_keys(cells.keys, is_binary)
    rest, predicted = np.divmod(rest, classes)
    segment, label = np.divmod(rest, classes)
    weight, _ = table.weighting.totals(cells.counts, cells.sums)
    columns = segment * classes + predicted, label, band, own_band, cells.counts, weight
    return cells.keys[cells.counts > 0], Counts(*columns).where(cells.counts > 0)
