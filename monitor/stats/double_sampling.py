"""Corrects approximate labels by the trusted labels that some of the same cases have.

Cases are split by their predicted class, their approximate label and their score. In each part, the
unchecked ones are taken to be like the checked ones. So the choice of cases to check may depend on
those three, and nothing is assumed of how the approximate labeler errs.

A judge calls 100 passed cases negative. Of the 20 that were checked, 2 were positive:

>>> zero, one = np.zeros(2, int), np.ones(2)
>>> labeled = Counts(zero, np.array([0, 1]), zero, zero, np.array([98, 2]), np.array([98.0, 2]))
>>> as_labeled = Imputed(zero, labeled.label, labeled.weight, 0 * one, 0 * one, one, one)
>>> rows = np.array([80, 18, 2])
>>> checks = Checks(np.array([0, 0, 1]), np.array([-1, 0, 0]), rows, 1.0 * rows)
>>> correct(labeled, as_labeled, checks, classes=2).imputed.total.round().tolist()
[90.0, 10.0]

References:
    Tenenbein (1970). A double sampling scheme for estimating from binomial data with
    misclassifications. Journal of the American Statistical Association 65(331), 1350-1361.
    Deming and Stephan (1940). On a least squares adjustment of a sampled frequency table when the
    expected marginal totals are known. Annals of Mathematical Statistics 11(4), 427-444.
"""

from typing import Any, NamedTuple

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints, sums_at
from monitor.stats.imputation import Counts, Imputed, Knowledge, strata_of

_FAR = 1 << 30  # between the bands of two parts
_ROUNDS = 5
_TINY = 1e-300


class Checks(NamedTuple):
    """Holds the labeled cases that have an approximate label."""

    row: Ints  # of the labeled counts
    approximate: Ints  # negative if unchecked; the row's label is then the approximate one
    rows: Ints
    weight: Floats

    def where(self, rows: Bools) -> "Checks":
        return Checks._make(column[rows] for column in self)


class Corrected(NamedTuple):
    """Holds the corrected totals; and for each row of the labeled counts, what it rests on."""

    imputed: Imputed
    unchecked: Floats  # rows
    uncorrected: Floats  # those of them whose part has no check, so that they keep their label
    squares: Floats  # the sum over its trusted labels of the square of what each stands for

    @classmethod
    def unchanged(cls, labeled: Counts, imputed: Imputed) -> "Corrected":
        none = np.zeros(len(labeled.rows))
        return cls(imputed, none, none, (labeled.weight * imputed.factor) ** 2 / labeled.rows)


def correct(labeled: Counts, imputed: Imputed, checks: Checks, classes: int) -> Corrected:
    """`imputed` takes every label as true, and says how many cases each stands for."""
    size, groups, is_checked = len(labeled.rows), len(imputed.audit_factor), checks.approximate >= 0
    of_rows = Counts._make(column[checks.row] for column in labeled)
    approximate = np.where(is_checked, checks.approximate, of_rows.label)
    keys, part = np.unique(of_rows.group * classes + approximate, return_inverse=True)
    part_group, part_label = np.divmod(keys, classes)
    weight = checks.weight * np.where(is_checked, 1, imputed.factor[checks.row])
    by_part = of_rows._replace(group=part, rows=checks.rows, weight=weight)
    has_check = (part_checks := sums_at(part, checks.rows * is_checked, len(keys))) > 0
    moves, stays = ~is_checked & has_check[part], ~has_check[part]
    checked, unchecked = by_part.where(is_checked), by_part.where(moves)
    strata = _strata(checked, unchecked, len(keys))
    by_class = [counts._replace(group=part_group[counts.group]) for counts in (checked, unchecked)]
    added = _stand_for(checked, unchecked, _strata(by_class[0], by_class[1], groups), strata)

    # What the checks bear out stays at its own scores, and the rest goes to those of the checks.
    agrees = checked.label == approximate[is_checked]
    wrong, change = added * ~agrees, 0 * weight
    if moves.any():
        stood_for = checked._replace(weight=added)
        change[moves] = -unchecked.weight * _wrong_shares(stood_for, wrong, unchecked, *strata)
    kept = (weight + change)[moves]
    change[is_checked] = wrong
    change = sums_at(checks.row, change, size)
    # A few checks that agree show no variance, and a part without any may be all wrong. The model
    # may then be right, or else the other class.
    doubt = (sums_at(part, weight * ~is_checked, len(keys)) / (2 + 2 * part_checks)) ** 2
    predicted = part_group % classes
    other = 1 - part_label if classes == 2 else predicted
    terms: list[tuple[Any, ...]] = [  # group, label, total, variance and upper variance
        (imputed.group, imputed.label, imputed.total, imputed.variance, imputed.upper_variance),
        (labeled.group, labeled.label, change, 0, 0),
        (
            part_group[checked.group],
            checked.label,
            0,
            _variances(checked, added, strata[0], classes),
            0,
        ),
        (part_group, part_label, 0, doubt, 0),
        (part_group, other, 0, doubt * (other != part_label), 0),
    ]
    group, label, *sums = map(
        np.concatenate, zip(*(np.broadcast_arrays(*term) for term in terms), strict=True)
    )
    cells, cell = np.unique(group * classes + label, return_inverse=True)
    total, variance, upper = (sums_at(cell, values).clip(0) for values in sums)

    part_size = sums_at(part, weight, len(keys))
    squares = (checked.weight + added) ** 2 / np.maximum(checked.weight, _TINY)
    stand_for = sums_at(checked.group, squares, len(keys)) / np.maximum(part_size, _TINY)
    stand_for = np.where(has_check, stand_for, part_size)
    more = sums_at(part_group, part_size * np.maximum(stand_for - 1, 0), groups)
    more /= np.maximum(sums_at(imputed.group, imputed.total, groups), 1e-9)
    factor = np.maximum(imputed.factor + change / np.maximum(labeled.weight, _TINY), 0)
    # A row's labels that nobody could check count as one.
    exact = 1 - sums_at(checks.row, checks.rows, size) / labeled.rows
    of_labels = exact * Corrected.unchanged(labeled, imputed).squares
    of_labels += sums_at(checks.row, weight * stays, size) ** 2
    of_checks, of_unchecked = _squared_weights(checked, added, agrees, kept, *strata)
    of_labels += sums_at(checks.row[is_checked], of_checks, size)
    of_labels += sums_at(checks.row[moves], of_unchecked, size)
    return Corrected(
        Imputed(
            *np.divmod(cells, classes), total, variance, upper, factor, imputed.audit_factor + more
        ),
        sums_at(checks.row, checks.rows * ~is_checked, size),
        sums_at(checks.row, checks.rows * stays, size),
        of_labels,
    )


def _squared_weights(
    checked: Counts,
    added: Floats,
    agrees: Bools,
    kept: Floats,
    stratum: Ints,
    unchecked_stratum: Ints,
) -> tuple[Floats, Floats]:
    """For AUC's interval: those of each checked row, and of what each unchecked row has `kept`.

    A check that agrees confirms cases at the scores of the unchecked, so its error belongs there.
    """
    stood = checked.weight + added
    squares = stood**2 / checked.rows
    per_case = sums_at(stratum, squares * agrees) / np.maximum(
        sums_at(stratum, stood * agrees), _TINY
    )
    return np.where(agrees, checked.weight * per_case[stratum], squares), kept * per_case[
        unchecked_stratum
    ]


def _strata(checked: Counts, unchecked: Counts, groups: int) -> tuple[Ints, Ints]:
    """Of each checked and each unchecked row."""
    one, no = np.ones((1, 1)), np.zeros(1, bool)
    known = Knowledge(one, 0 * one, 0 * one, 0 * one, no, no, one < 0)
    return strata_of(checked, unchecked, known, groups)[:2]


def _stand_for(checked: Counts, unchecked: Counts, *divisions: tuple[Ints, Ints]) -> Floats:
    """For each row of checks, the unchecked weight that it stands for in the last division.

    A rare part's checks span scores that were checked at very unlike rates, as all parts
    together show. So the checks are raked: weighted in turn to the sizes of each division's strata.
    """

    def scaled(values: Floats, stratum: Ints, totals: Floats) -> Floats:
        return np.asarray(
            values * totals[stratum] / np.maximum(sums_at(stratum, values), _TINY)[stratum]
        )

    weight, left = checked.weight, np.zeros(0)
    for stratum, unchecked_stratum in divisions * _ROUNDS:
        seen = sums_at(stratum, checked.weight)
        left = sums_at(unchecked_stratum, unchecked.weight, len(seen))
        weight = scaled(weight, stratum, seen + left)
    return scaled(np.maximum(weight - checked.weight, 1e-6 * weight), divisions[-1][0], left)


def _variances(checked: Counts, added: Floats, stratum: Ints, classes: int) -> Floats:
    """For each row of checks, its part of the variance of its label's total."""
    keys, entry = np.unique(stratum * classes + checked.label, return_inverse=True)
    squares = added**2 / np.maximum(checked.weight, _TINY)
    left, all_squares = (sums_at(stratum, values)[keys // classes] for values in (added, squares))
    share, of_entry = sums_at(entry, added) / np.maximum(left, _TINY), sums_at(entry, squares)
    variance = (
        left * share * (1 - share)
        + of_entry * (1 - share) ** 2
        + (all_squares - of_entry) * share**2
    )
    return np.asarray((variance / np.bincount(entry))[entry])


def _wrong_shares(
    checked: Counts, wrong: Floats, unchecked: Counts, stratum: Ints, unchecked_stratum: Ints
) -> Floats:
    """For each unchecked row: that of the checks nearest in score, scaled to its stratum's."""

    def mean(places: Ints, total: Floats, weight: Floats) -> Floats:
        return np.asarray(sums_at(places, total) / np.maximum(sums_at(places, weight), _TINY))

    known, at = np.unique(checked.group * _FAR + checked.band, return_inverse=True)
    near = np.interp(
        unchecked.group * _FAR + unchecked.band, known, mean(at, wrong, checked.weight)
    )
    wanted = mean(stratum, wrong, checked.weight)[unchecked_stratum]
    found = mean(unchecked_stratum, near * unchecked.weight, unchecked.weight)[unchecked_stratum]
    lowered = near * wanted / np.maximum(found, _TINY)
    raised = 1 - (1 - near) * (1 - wanted) / np.maximum(1 - found, _TINY)
    return np.asarray(np.where(wanted < found, lowered, raised))
