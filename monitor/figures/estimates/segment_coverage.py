"""Corrects a whole model's estimate where some segments get their cases checked more than others.

Labels then come from those segments too often. Each is weighed by the inverse of its segment's
coverage, as in inverse probability weighting. Segments whose coverage may be chance are pooled.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.summaries.bands import BANDS
from monitor.figures.estimates.cohort import FieldCohort, counts_by_band, rows_by_class
from monitor.stats.arrays import Bools, Floats, Ints, numbered, sums_at
from monitor.stats.imputation import Counts

_CLEAR_Z, _UNEVEN = 4, 1.25
_FEW_LEFT = 0.05  # of a class's predictions; segments without labels then hardly matter


class Reweighting(NamedTuple):
    """The tables are by label and predicted class."""

    factors: Floats  # how many times as common the label is among all cases as among the labeled
    variances: Floats  # relative, that the uneven weights add
    unchecked: dict[str, Bools]  # by a large segment's name, the classes in which it has no label

    @property
    def size(self) -> float:
        return np.inf if self.unchecked else float(np.abs(np.log(self.factors)).max())


def reweighting(
    by_field: Sequence[FieldCohort], settings: ModelSettings, is_sampled: Bools
) -> Reweighting | None:
    """By the field that changes the estimate most, if any has a clearly uneven coverage."""
    found = []
    for of_field in by_field if is_sampled.any() else ():
        labels, left = map(rows_by_class, of_field.cohort)
        made = labels + left
        due = made * labels.sum(axis=0) / np.maximum(made.sum(axis=0), 1)
        if (_clearly_differ(labels, due) & is_sampled).any():  # only then are its bands merged
            found.append(_of_field(of_field, settings, is_sampled))
    return max(found, key=lambda reweighted: reweighted.size, default=None)


def _clearly_differ(labels: Floats, due: Floats) -> Bools:
    is_far = (labels > _UNEVEN * due) | (due > _UNEVEN * labels)
    return np.asarray(is_far & ((labels - due) ** 2 > _CLEAR_Z**2 * (due + 1)))


def _of_field(of_field: FieldCohort, settings: ModelSettings, is_sampled: Bools) -> Reweighting:
    """Coverage is measured against that of the same scores in all segments."""
    field, names, cohort = of_field
    labeled, unlabeled = (counts_by_band(table, settings) for table in cohort)
    segments, classes = cohort.labeled.segments, len(is_sampled)
    both = Counts.joined([labeled, unlabeled])
    _, place = numbered(both.group % classes * BANDS + both.band)
    of_labeled = place[: len(labeled.rows)]
    made = sums_at(place, both.rows)
    by_score = sums_at(of_labeled, labeled.rows, len(made)) / made

    def by_segment(counts: Counts, values: Floats | Ints) -> Floats:
        return sums_at(counts.group, values, segments * classes).reshape(segments, classes)

    labels, due = by_segment(labeled, labeled.rows), by_segment(both, both.rows * by_score[place])
    is_off = _clearly_differ(labels, due) & is_sampled
    labels, due = (np.where(is_off, of, (of * ~is_off).sum(axis=0)) for of in (labels, due))
    plain = labeled.weight / by_score[of_labeled]
    weighed = plain * (due / np.maximum(labels, 1e-9)).ravel()[labeled.group]

    def by_cell(weights: Floats) -> tuple[Floats, Floats]:
        """Each label's share of its predicted class, and the relative variance of that."""
        cells = labeled.label * classes + labeled.group % classes
        total, squares = (
            sums_at(cells, values, classes**2).reshape(classes, classes) + 1e-9
            for values in (weights, weights**2 / labeled.rows)
        )
        return total / total.sum(axis=0), np.where(total > 1e-9, squares / total**2, 0)

    (share, variance), (plain_share, plain_variance) = by_cell(weighed), by_cell(plain)
    predictions = by_segment(both, both.rows)
    left = predictions * (is_off & (labels == 0))
    left *= left.sum(axis=0) > _FEW_LEFT * predictions.sum(axis=0)
    largest = (at for at in np.unique(left.argmax(axis=0)).tolist() if left[at].any())
    unchecked = {f"{field}={names[at]}": left[at] > 0 for at in largest}
    return Reweighting(share / plain_share, np.maximum(variance - plain_variance, 0), unchecked)
