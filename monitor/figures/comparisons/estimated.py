"""Estimates a paired comparison where labels are late or partial by what the champion predicted.

Within each of the champion's confusion cells, the pairs are taken to be a fair sample. So they are
weighed up to an estimate of that cell.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from monitor.counts.summaries.confusion import CONFUSION
from monitor.counts.summaries.pairs import PairCounts
from monitor.figures.comparisons.paired import SAME_SHARE, PairedTable
from monitor.figures.comparisons.timing import NEARLY_ALL, SharedTime
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.selection import Selection
from monitor.figures.table import LabeledTable
from monitor.stats.arrays import Floats, sums_at
from monitor.stats.differences import UNDEFINED, Difference
from monitor.stats.intervals import Z_95

_MOST_UNSEEN = 0.1  # of the cases that a metric is of, in cells that have no pair
_SLIGHT, _SURE_Z = 0.02, 3


class EstimatedPairs:
    """Its tables are by label and the champion's prediction."""

    def __init__(
        self, whole: LabeledTable, estimate: EstimatedTable, champion: Selection, shared: SharedTime
    ) -> None:
        """`whole` are the pairs of all segments."""
        self._whole = whole
        self._estimate, self._segment, size = estimate, champion.segment_id, whole.classes**2
        cells, (segments, keys) = whole.summary(CONFUSION.name), divmod(estimate.cells.keys, size)
        self._seen = sums_at(cells.keys, cells.counts, size).reshape(whole.classes, -1)
        self._wanted = sums_at(keys, estimate.cells.counts * (segments == self._segment), size)
        self._wanted, self._errors = self._wanted.reshape(self._seen.shape), list[Floats]()
        if 0 < shared.of_champion.sum() < NEARLY_ALL * self._wanted.sum():
            self._estimate_since_challenger(shared, champion.place.version)

    def _estimate_since_challenger(self, shared: SharedTime, version: str | None) -> None:
        """The champion's older predictions are no guide, since it may have changed."""
        labeling, seen = self._estimate.labeling, self._seen
        shares = labeling.development().shares(shared.of_champion, labeling.until, version)
        made = shared.of_champion * min(shared.of_challenger.sum() / shared.of_champion.sum(), 1)
        due = seen / shares.share.clip(1e-3)
        wanted = made * due / due.sum(axis=0).clip(1e-9)
        due[0] = (made - due[1:].sum(axis=0)).clip(0)
        known = labeling.knowledge
        wanted = np.where(known.rest_is_negative & ~known.labels_all, due, wanted)
        # A cell that has no pair yet is taken to be as large as it usually is.
        self._wanted = np.where(seen > 0, wanted, self._wanted * made.sum() / self._wanted.sum())
        down, up = np.sqrt([shares.variance, shares.variance + shares.upper_variance])
        self._errors = [np.exp(-Z_95 * down), 1 + Z_95 * up]

    @cached_property
    def _factors(self) -> Floats:
        return np.asarray(self._wanted / self._seen.clip(1e-9) * (self._seen > 0))

    def _lacks_pairs(self, labels: int | slice | None) -> bool:
        wanted = self._wanted[labels]
        return bool(wanted[self._seen[labels] <= 0].sum() > _MOST_UNSEEN * wanted.sum())

    def are_fair(self, predicted: Floats) -> bool:
        """Whether the weighed pairs have each class as often as the challenger `predicted` it.

        They do not where its own flags are reviewed too.
        """
        if self._lacks_pairs(slice(None)):  # then nothing can show it
            return True
        cells = self._whole.summary(PairCounts.name)
        cell, of_challenger = np.divmod(cells.keys, len(predicted))
        factors = self._factors.ravel()[cell]
        found, variance = (
            sums_at(of_challenger, cells.counts * factors**power, len(predicted))
            for power in (1, 2)
        )
        due = predicted * found.sum() / max(predicted.sum(), 1)
        error = np.sqrt(variance + self._factors.max() ** 2)
        return bool((abs(found - due) <= np.maximum(_SURE_Z * error, _SLIGHT * due)).all())

    def difference(self, pairs: LabeledTable, metric: str, class_id: int | None) -> Difference:
        """Its interval also holds the error of the estimate."""
        if self._lacks_pairs(class_id if metric == "recall" else slice(None)):
            return UNDEFINED
        factors = self._factors
        found, *at_bounds = (
            PairedTable(pairs, factors * more).difference(metric, class_id)
            for more in (np.ones(1), *self._errors_at_bounds(metric, class_id))
        )
        gain, shifts = found.difference, np.array([of.difference for of in at_bounds])
        margins = np.array([gain - found.bounds[0], found.bounds[1] - gain])
        moves = np.array([gain - shifts.min(axis=0), shifts.max(axis=0) - gain]).clip(0)
        unseen = self._unseen_pairs(pairs, factors, metric, class_id)
        down, up = np.sqrt(margins**2 + moves**2 + unseen**2)
        z = Z_95 * gain / np.maximum(np.where(gain > 0, down, up), 1e-12)
        bounds = (gain - down).clip(-1, 1), (gain + up).clip(-1, 1)
        return replace(found, bounds=bounds, z=z, p_value=2 * ndtr(-abs(z)))

    def _unseen_pairs(
        self, pairs: LabeledTable, factors: Floats, metric: str, class_id: int | None
    ) -> Floats:
        """By segment: the shift from the few heavy pairs that chance may have kept out of an audit.

        The variance of the pairs that were seen has nothing of them.
        """
        label, predicted = np.indices(factors.shape)
        is_case = is_decisive = np.ones(factors.shape, bool)
        if class_id is not None:
            is_case = is_decisive = (label == class_id) != (metric == "specificity")
        if metric == "precision":  # the challenger may flag any case
            is_case, is_decisive = predicted == class_id, np.ones(factors.shape, bool)
        cells = pairs.summary(CONFUSION.name)
        segment, cell = np.divmod(cells.keys, factors.size)
        cases = sums_at(segment, cells.counts * (factors * is_case).ravel()[cell], pairs.segments)
        heaviest = (self._wanted / self._seen.clip(1))[is_decisive].max()
        shift = Z_95**2 * max(heaviest - 1, 0) / cases.clip(1)
        return np.asarray(shift / 2 if metric == "roc_auc" else shift)

    def _errors_at_bounds(self, metric: str, class_id: int | None) -> list[Floats]:
        """Gives factors on the cells of the champion's errors, for each end of their interval."""
        label, predicted = np.indices(self._seen.shape)
        rate, is_error = "accuracy", label != predicted
        if class_id is not None:
            is_of_misses = metric in ("recall", SAME_SHARE, "roc_auc")
            rate = "recall" if is_of_misses else "precision"
            is_error &= (label if is_of_misses else predicted) == class_id
        factors = self._errors or self._odds_at_bounds(rate, class_id)
        return [np.where(is_error, more, 1) for more in factors]

    def _odds_at_bounds(self, rate: str, class_id: int | None) -> Floats:
        """Of the champion's errors, over those at its estimate."""
        column = self._estimate.column(rate, class_id)
        rates = np.array([of[self._segment] for of in (column.array, *column.bounds)])
        odds = 1 / np.nan_to_num(rates).clip(1e-6, 1 - 1e-6) - 1
        return np.asarray(odds[1:] / odds[0])
