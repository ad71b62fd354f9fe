"""Finds another model whose predictions decide which of a model's cases get a label.

A shadow scores cases of its champion, and reviews follow the champion's flags, or those of both.
The labels then depend on more than the model's own predictions, so they cannot stand for its
unlabeled cases. It is judged on recent history.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from monitor.counts.calendar import Period
from monitor.counts.label_sample import LabelSample
from monitor.counts.model import CountedModel
from monitor.counts.summaries.bands import BANDS, coarsened
from monitor.figures.estimates.cohort import counts_by_band, counts_by_stratum, rows_by_class
from monitor.figures.estimates.coverage import Coverage
from monitor.figures.estimates.development import Development
from monitor.figures.estimates.reference import Periods
from monitor.stats.arrays import Floats, Ints, rows_by_value, sums_at
from monitor.stats.imputation import Counts

_MOST_COMPARED = 4  # models
_FEWEST_LABELS = 100
_MORE_EVEN = 1.05
_OVERSTATED, _SURE_Z = 1.1, 3


class RecentLabels:
    """Holds a model's sample of labels and its recent predictions, at one time."""

    def __init__(self, counts: CountedModel, periods: Periods) -> None:
        self.sample, self.settings = counts.state.label_sample, counts.settings
        self.periods = periods

    def strata(self) -> list[Counts]:
        """Gives the labeled and the unlabeled predictions, unless there are none at all."""
        found = self.periods.reference(self.periods.all, "sampling")
        tables = found.predictions.tables if found else ()
        return [counts_by_stratum(table, self.settings) for table in tables]

    @cached_property
    def since(self) -> int:
        return min(self.periods.all, default=Period(0, 0)).since

    def coverage(self, since: int) -> Coverage:
        labeled, unlabeled = self._totals(since)
        made = labeled + unlabeled
        return Coverage((labeled / made.clip(1))[made > 0].tolist(), made[made > 0].tolist())

    def _totals(self, since: int) -> Floats:
        """Gives the labeled and the unlabeled predictions, by class."""
        periods = [period for period in self.periods.all if period.since >= since]
        if not (found := self.periods.reference(periods, "coverage")):
            return np.zeros((2, 1))
        return np.array([rows_by_class(table)[0] for table in found.predictions.tables])

    def chances(self, rows: LabelSample, periods: list[Period], without_itself: bool) -> Floats:
        """Gives each of these labels the chance of one at its score, over the mean chance."""
        found = self.periods.reference(periods, "chances")
        assert found
        made = Counts.joined([counts_by_band(t, self.settings) for t in found.predictions.tables])
        size = len(self.settings.class_names) * BANDS
        shares = sums_at(self._strata(made.group, made.band), made.rows, size) / made.rows.sum()
        strata = self._strata(rows.predicted, rows.band)
        labels = (np.bincount(strata)[strata] - without_itself) / (len(rows) - without_itself)
        return np.asarray(labels / np.maximum(shares[strata], 1 / made.rows.sum()))

    def _strata(self, predicted: Ints, band: Ints) -> Ints:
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


def decider_of(
    model: RecentLabels, others: Mapping[str, RecentLabels], development: Callable[[], Development]
) -> str | None:
    only_negatives = bool(model.settings.unlabeled or development().has_reported_positives.any())
    return next((name for name in others if _decides(others[name], model, only_negatives)), None)


def _decides(other: RecentLabels, model: RecentLabels, only_negatives: bool) -> bool:
    """With `only_negatives`, positives report themselves, so theirs tell nothing of reviews."""
    since = max(other.since, model.since)
    theirs, own = other.coverage(since), model.coverage(since)
    if theirs.is_uneven and _evenness(own) > _MORE_EVEN * _evenness(theirs):
        return True
    return _overstates(model, other, only_negatives)


def _evenness(coverage: Coverage) -> float:
    return min(coverage.labeled_ratios, default=1) / max([*coverage.labeled_ratios, 1e-9])


def _overstates(model: RecentLabels, other: RecentLabels, only_negatives: bool) -> bool:
    """Whether the model's labels stand for too many of the cases that the other gets labels for.

    If a label depends only on the model's score, the other's chance over its own averages 1.
    """
    lowest = max(model.sample.key[0], other.sample.key[0])
    samples = [
        sample.where((sample.key >= lowest) & ~(only_negatives & (sample.label > 0)))
        for sample in (model.sample, other.sample)
    ]
    span = _span_of_all_classes(samples[0])
    periods = [
        [period for period in of.periods.all if period.overlaps(span)] for of in (model, other)
    ]
    if not all(periods):
        return False
    since, until = max(of[0].since for of in periods), min(of[-1].until for of in periods)
    own, theirs = (s.where((s.predicted_at >= since) & (s.predicted_at < until)) for s in samples)
    if min(len(own), len(theirs)) < _FEWEST_LABELS:
        return False
    places, is_shared = theirs.places_of(own.key)
    ratios = other.chances(theirs, periods[1], True)[places] / model.chances(own, periods[0], False)
    if len(ratios := ratios[is_shared]) < _FEWEST_LABELS:
        return False
    return bool(ratios.mean() > max(_OVERSTATED, 1 + _SURE_Z * ratios.std() / len(ratios) ** 0.5))


def _span_of_all_classes(sample: LabelSample) -> Period:
    """Gives the time in which each common class has predictions. Some get their labels later."""
    times = [
        sample.predicted_at[rows]
        for _, rows in rows_by_value(sample.predicted)
        if len(rows) >= _FEWEST_LABELS
    ]
    since = max((int(of_class.min()) for of_class in times), default=0)
    return Period(
        since, max(min((int(of_class.max()) + 1 for of_class in times), default=0), since)
    )
