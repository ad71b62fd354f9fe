"""Reads which of a model's recent predictions have got a label."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from monitor.counts.calendar import Period
from monitor.counts.label_sample import LabelSample
from monitor.counts.model import CountedModel
from monitor.counts.summaries.bands import BANDS, coarsened
from monitor.figures.estimates.cohort import counts_by_band, counts_by_stratum, rows_by_class
from monitor.figures.estimates.coverage import Coverage
from monitor.figures.estimates.reference import Periods
from monitor.figures.estimates.tiers import Tiers
from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.imputation import Counts

_MOST_COMPARED = 4  # models


class RecentLabels:
    """Holds a model's sample of labels and its recent predictions, at one time."""

    def __init__(self, counts: CountedModel, periods: Periods) -> None:
        self.sample, self.settings = counts.state.label_sample, counts.settings
        self.periods = periods

    @cached_property
    def strata(self) -> list[Counts]:
        """Gives the labeled and the unlabeled predictions, unless there are none at all."""
        found = self.periods.reference(self.periods.all, "sampling")
        tables = found.predictions.tables if found else ()
        return [counts_by_stratum(table, self.settings) for table in tables]

    def tiers(self, is_sampled: tuple[bool, ...], parts: int) -> Tiers | None:
        if not self.strata:
            return None
        return Tiers.of(self.strata, np.array(is_sampled), not self.settings.classes, parts)

    @cached_property
    def since(self) -> int:
        return min(self.periods.all, default=Period(0, 0)).since

    def coverage(self, since: int) -> Coverage:
        periods = [period for period in self.periods.all if period.since >= since]
        if not (found := self.periods.reference(periods, "coverage")):
            return Coverage([], [])
        labeled, unlabeled = (rows_by_class(table)[0] for table in found.predictions.tables)
        made = labeled + unlabeled
        return Coverage((labeled / made.clip(1))[made > 0].tolist(), made[made > 0].tolist())

    def chances(self, rows: LabelSample, periods: list[Period], without_itself: bool) -> Floats:
        """Gives each of these labels the chance of one at its score, over the mean chance."""
        found = self.periods.reference(periods, "chances")
        assert found
        made = Counts.joined([counts_by_band(t, self.settings) for t in found.predictions.tables])
        size = len(self.settings.class_names) * BANDS
        shares = sums_at(self._places(made.group, made.band), made.rows, size) / made.rows.sum()
        strata = self._places(rows.predicted, rows.band)
        labels = (np.bincount(strata)[strata] - without_itself) / (len(rows) - without_itself)
        return np.asarray(labels / np.maximum(shares[strata], 1 / made.rows.sum()))

    def _places(self, predicted: Ints, band: Ints) -> Ints:
        bands = coarsened(band, 2) if self.settings.classes else band
        return np.asarray(predicted.astype(np.int64) * BANDS + bands)


def with_same_labels(
    model: CountedModel, others: Mapping[str, CountedModel], now: int
) -> dict[str, RecentLabels]:
    """Gives the models that got most of this one's labels too."""
    sample = model.state.label_sample
    names = [name for name in sorted(others) if others[name].state.label_sample.has_most_of(sample)]
    return {
        name: RecentLabels(others[name], Periods.recent(others[name], None, now))
        for name in names[:_MOST_COMPARED]
    }
