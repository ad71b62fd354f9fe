"""Corrects a whole model's estimate where some segments get their cases checked more than others.

Labels then come from those segments too often. A case's chance of a label is taken to be a factor
for its score times one for its segment in that tier, which are found by raking. Each label is
weighed by the inverse. Segments whose coverage may be chance are pooled, and those that await
labels not judged.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.summaries.bands import BANDS, PARTS_IN_A_SEGMENT, coarsened
from monitor.figures.estimates.cohort import Cohort, FieldCohort, counts_by_band, rows_by_class
from monitor.figures.estimates.tiers import Tiers
from monitor.figures.table import LabeledTable
from monitor.stats.arrays import Bools, Floats, Ints, numbered, sums_at
from monitor.stats.imputation import TIER, Counts, in_cells

_CLEAR_Z, _UNEVEN = 4, 1.25
_FEW_LEFT = 0.05  # of a class's predictions; segments without labels then hardly matter
_ENOUGH_IN = 0.25  # of a segment's slowest labels
_ABOUT_AS_FAR = 0.8  # the share of its slowest labels that has come, over that of its quickest
_ROUNDS, _TINY = 20, 1e-9


class Reweighting(NamedTuple):
    """The tables are by label and predicted class."""

    factors: Floats  # how many times as common the label is among all cases as among the labeled
    variances: Floats  # relative, that the uneven weights add
    unchecked: dict[str, Bools]  # by a large segment's name, the classes in which it has no label

    @property
    def size(self) -> float:
        return np.inf if self.unchecked else float(np.abs(np.log(self.factors)).max())


def reweighting(
    whole: Cohort,
    by_field: Sequence[FieldCohort],
    settings: ModelSettings,
    is_sampled: Bools,
    tiers: Tiers,
    shares_of: Callable[[FieldCohort, Floats], Floats],
) -> Reweighting | None:
    """By the field that changes the estimate most, if any has a clearly uneven coverage.

    `shares_of` takes each segment's predictions, and gives how much of its labels has come.
    """
    found = []
    for of_field in by_field:
        labels, left = map(_rows_with_rest, whole, of_field.cohort)
        made = labels + left
        due = made * labels.sum(axis=0) / np.maximum(made.sum(axis=0), 1)
        if (_clearly_differ(labels, due) & is_sampled).any():  # only then are its bands merged
            shares = shares_of(of_field, made[:-1])
            found.append(_of_field(whole, of_field, settings, is_sampled, tiers, shares))
    return max(filter(None, found), key=lambda reweighted: reweighted.size, default=None)


def _rows_with_rest(whole: LabeledTable, of_field: LabeledTable) -> Floats:
    """The last segment has the rows that the field lacks, such as those of a forgotten one."""
    rows = rows_by_class(of_field)
    return np.vstack([rows, np.maximum(rows_by_class(whole) - rows.sum(axis=0), 0)])


def _counts_with_rest(
    settings: ModelSettings, of_whole: LabeledTable, table: LabeledTable
) -> Counts:
    """Likewise."""
    whole, of_field = counts_by_band(of_whole, settings), counts_by_band(table, settings)
    segments, classes = table.segments, table.classes
    whole = whole._replace(band=coarsened(whole.band, PARTS_IN_A_SEGMENT))
    both = Counts.joined([whole, of_field._replace(rows=-of_field.rows, weight=-of_field.weight)])
    keys, place = numbered((both.group % classes * classes + both.label) * BANDS + both.band)
    cell, band = np.divmod(keys, BANDS)
    rows, weight = sums_at(place, both.rows).astype(int), sums_at(place, both.weight)
    rest = Counts(segments * classes + cell // classes, cell % classes, band, band, rows, weight)
    return Counts.joined([of_field, rest.where(rows > 0)])


def _clearly_differ(labels: Floats, due: Floats) -> Bools:
    is_far = (labels > _UNEVEN * due) | (due > _UNEVEN * labels)
    return np.asarray(is_far & ((labels - due) ** 2 > _CLEAR_Z**2 * (due + 1)))


def _of_field(
    whole: Cohort,
    of_field: FieldCohort,
    settings: ModelSettings,
    is_sampled: Bools,
    tiers: Tiers,
    shares: Floats,
) -> Reweighting | None:
    field, names, cohort = of_field
    segments, classes = cohort.labeled.segments, len(is_sampled)
    labeled, unlabeled = map(partial(_counts_with_rest, settings), whole, cohort)
    shares = np.broadcast_to(shares, (segments, classes, classes))
    shares = np.concatenate([shares, shares.max(axis=0, keepdims=True)])
    slowest = shares.min(axis=1)
    is_judged = (slowest >= np.maximum(_ABOUT_AS_FAR * shares.max(axis=1), _ENOUGH_IN)) & is_sampled
    eventual = labeled.rows / np.maximum(in_cells(shares, labeled.group, labeled.label), _ENOUGH_IN)
    count = int(tiers.number.max()) + 1  # each tier of a class then serves as a class
    by_tier = (
        of._replace(group=of.group * count + tiers.added_to(of).band // TIER)
        for of in (labeled._replace(weight=eventual), unlabeled)
    )
    slowest, is_judged = (of.repeat(count, axis=1) for of in (slowest, is_judged))
    chances = _Chances(next(by_tier), next(by_tier), is_judged)
    labels, due = chances.labels_and_due(chances.by_score(1.0))
    is_off = _clearly_differ(labels * slowest, due * slowest) & is_judged
    if not is_off.any():
        return None
    factors = chances.by_segment(is_off)
    plain, weighed = (
        labeled.weight / chances.of_labels(f) for f in (np.ones_like(factors), factors)
    )
    (share, variance), (plain_share, plain_variance) = (
        _by_cell(labeled, weights, classes) for weights in (weighed, plain)
    )
    left = chances.predictions * (factors == 0) * (np.arange(segments + 1) < segments)[:, None]
    left, made = (of.reshape(-1, classes, count).sum(axis=2) for of in (left, chances.predictions))
    left *= left.sum(axis=0) > _FEW_LEFT * made.sum(axis=0)
    largest = (at for at in np.unique(left.argmax(axis=0)).tolist() if left[at].any())
    unchecked = {f"{field}={names[at]}": left[at] > 0 for at in largest}
    return Reweighting(share / plain_share, np.maximum(variance - plain_variance, 0), unchecked)


def _by_cell(labeled: Counts, weights: Floats, classes: int) -> tuple[Floats, Floats]:
    """Each label's share of its predicted class, and the relative variance of that."""
    cells = labeled.label * classes + labeled.group % classes
    total, squares = (
        sums_at(cells, values, classes**2).reshape(classes, classes)
        for values in (weights, weights**2 / labeled.rows)
    )
    total += _TINY
    return total / total.sum(axis=0), squares / total**2


class _Chances:
    """Of a label, as the judged segments show them. Tables are by segment and predicted class."""

    def __init__(self, labeled: Counts, unlabeled: Counts, is_judged: Bools) -> None:
        """The weights of `labeled` are the labels that there will be."""
        both = Counts.joined([labeled, unlabeled])
        self._group, self._is_judged, self._labeled = both.group, is_judged, len(labeled.rows)
        _, self._band = numbered(both.group % is_judged.shape[1] * BANDS + both.band)
        counts = is_judged.ravel()[both.group]
        self._made = both.rows * counts
        self._labels = np.append(labeled.weight, 0 * unlabeled.weight) * counts
        self.predictions = self._sums(both.rows)

    def _sums(self, values: Floats | Ints) -> Floats:
        return sums_at(self._group, values, self._is_judged.size).reshape(self._is_judged.shape)

    def by_score(self, factors: Floats | float) -> Floats:
        """For each row, given the segments' factors. A score with no label has its class's."""
        made = self._made * np.broadcast_to(factors, self._is_judged.shape).ravel()[self._group]
        usual = (self._sums(self._labels).sum(axis=0) + _TINY) / (
            self._sums(made).sum(axis=0) + _TINY
        )
        labels, cases = (sums_at(self._band, of)[self._band] for of in (self._labels, made))
        return np.where(
            labels > 0, labels / np.maximum(cases, _TINY), usual[self._group % len(usual)]
        )

    def labels_and_due(self, by_score: Floats) -> tuple[Floats, Floats]:
        return self._sums(self._labels), self._sums(self._made * by_score)

    def by_segment(self, is_off: Bools) -> Floats:
        factors = np.ones(is_off.shape)
        for _ in range(_ROUNDS):
            labels, due = (
                np.where(is_off, of, (of * ~is_off).sum(axis=0) + _TINY)
                for of in self.labels_and_due(self.by_score(factors))
            )
            factors = np.where(self._is_judged, labels / due, 1)
        return factors

    def of_labels(self, factors: Floats) -> Floats:
        return (self.by_score(factors) * factors.ravel()[self._group])[: self._labeled]
