"""Shares a window's unlabeled predictions out among the labels that they will turn out to have.

First the chain ladder says how many more labels of each class are still on their way. What then
remains is either negative, or like its labeled neighbours: those with the same predicted class and
a similar score. That is the correction for verification bias, and it holds where the choice of
cases to check depends on nothing else. Joining the two is the project's own method.

Of 300 passed predictions, 100 were checked, and 10 of those were positive:

>>> zero = np.zeros(2, int)
>>> labeled = Counts(zero, np.array([0, 1]), zero, zero, np.array([90, 10]), np.array([90.0, 10]))
>>> unlabeled = Counts(*[zero[:1]] * 4, np.array([200]), np.array([200.0]))
>>> no = np.zeros((2, 2), bool)
>>> known = Knowledge(np.ones((2, 2)), *np.zeros((3, 2, 2)), no[0], no[0], no)
>>> impute(labeled, unlabeled, known, groups=2).total.round().tolist()
[270.0, 30.0]

Reference:
    Begg and Greenes (1983). Assessment of diagnostic tests when disease verification is subject
    to selection bias. Biometrics 39(1), 207-215.
"""

from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints, running_sums, sums_at
from monitor.stats.intervals import Z_95

TIER = 1 << 11  # a band has its tier's number times this added to it

_LABELS_IN_A_STRATUM = 20
_HELD_UP = 2  # times the labels that are due
_OVERTURNED_ERROR = 0.2  # relative, since how many labels are corrected varies with time
_TINY = 1e-6


class Counts(NamedTuple):
    """A row for each combination that occurs."""

    group: Ints  # `segment * classes + predicted`
    label: Ints
    band: Ints  # of the score on which the choice of cases to check may depend
    own_band: Ints  # of the labeled class's score; not used here
    rows: Ints
    weight: Floats

    def where(self, rows: Bools) -> "Counts":
        return Counts._make(column[rows] for column in self)

    def totals(self, rows: Bools | bool = True, *, segments: int, classes: int) -> Floats:
        """Sums the rows of those combinations, by segment and predicted class."""
        return sums_at(self.group, self.rows * rows, segments * classes).reshape(segments, classes)

    @staticmethod
    def joined(parts: "list[Counts]") -> "Counts":
        return Counts._make(map(np.concatenate, zip(*parts, strict=True)))


class Knowledge(NamedTuple):
    """The shares and their variances are of all segments alike, or have an axis for each first."""

    share: Floats  # by label and predicted class: how much of the labels on their way has come
    share_variance: Floats  # relative
    upper_variance: Floats  # the same, but only toward more labels
    overturned: Floats  # the share of the labels so far that corrections will take back
    labels_all: Bools  # by predicted class: every prediction gets a label in the end
    rest_is_negative: Bools  # by predicted class
    are_corrections: Bools  # by label and predicted class: late labels that replace an earlier one


def in_cells(table: Floats, group: Ints, label: Ints) -> Floats:
    classes = table.shape[-1]
    by_segment = table.reshape(-1, classes, classes)
    return np.asarray(by_segment[group // classes % len(by_segment), label, group % classes])


class Imputed(NamedTuple):
    """By group and label, for the combinations that occur."""

    group: Ints
    label: Ints
    total: Floats
    variance: Floats  # of the error in the total, if every weight were 1
    upper_variance: Floats  # more of it, which is only toward more errors
    factor: Floats  # for each row of the labeled counts: how many cases one of them stands for
    audit_factor: Floats  # for each group: the mean of that over its unlabeled, delay aside
    overdue: Floats | float = 0  # unlabeled cases that went to other labels, but may have this one

    def doubting(self, unchecked: Floats) -> "Imputed":
        """So much of each group's weight is no surer than one label would have made it."""
        chance = self.total / np.maximum(sums_at(self.group, self.total)[self.group], _TINY)
        doubt = unchecked[self.group] ** 2 * (chance * (1 - chance)).clip(0)
        return self._replace(variance=self.variance + doubt)


def impute(labeled: Counts, unlabeled: Counts, known: Knowledge, groups: int) -> Imputed:
    """A group that has no label gets no total, unless its rest is negative."""
    classes = len(known.labels_all)
    assumed = known.rest_is_negative & ~known.labels_all
    stratum, unlabeled_stratum, group = strata_of(labeled, unlabeled, known, groups)
    keys, entry = np.unique(stratum * classes + labeled.label, return_inverse=True)
    its_stratum, label = np.divmod(keys, classes)  # an entry is one label in one stratum
    predicted = group[its_stratum] % classes

    def in_stratum(values: Floats) -> Floats:
        return sums_at(its_stratum, values, len(group))

    # A case whose label will be overturned is as good as unlabeled.
    given = sums_at(entry, labeled.weight, len(keys))
    seen = given * (1 - in_cells(known.overturned, group[its_stratum], label))
    left = sums_at(unlabeled_stratum, unlabeled.weight, len(group)) + in_stratum(given - seen)
    size, share = (
        in_stratum(seen) + left,
        np.maximum(in_cells(known.share, group[its_stratum], label), _TINY),
    )
    developed = seen / share
    with np.errstate(divide="ignore", invalid="ignore"):
        is_audited = ~(known.labels_all | assumed)[group % classes]
        audited = np.where(is_audited, np.fmin(in_stratum(developed) / size, 1), 1)
        missing = (
            np.maximum(1 - audited[its_stratum] * share, 0) + _TINY
        )  # that such a case has no label
        chance = np.nan_to_num(developed * missing / in_stratum(developed * missing)[its_stratum])
        late = np.minimum(developed - seen, left[its_stratum]) * (label == 1)
        added = np.where(assumed[predicted], late, left[its_stratum] * chance)
        corrects = known.are_corrections[label, predicted]
        at_most = added
        if (is_complete := known.labels_all[predicted]).any():
            error = in_cells(known.share_variance + known.upper_variance, group[its_stratum], label)
            gains = _reconciled(seen, developed, error, corrects, its_stratum, left)
            added, at_most = np.where(is_complete, gains, added)
            chance = np.where(
                is_complete, np.nan_to_num(added / left[its_stratum]).clip(0, 1), chance
            )
        # How much the total moves with the logarithm of the labeled count.
        by_delays = assumed[predicted] | corrects
        slope = np.where(by_delays, added, added * (1 - chance)).clip(0)
        others = np.where(by_delays, np.inf, in_stratum(seen)[its_stratum] - seen)
        variance = slope + np.where(slope > 0, slope**2 * (1 / seen + 1 / others), 0)
        variance += (given - seen) * seen / given.clip(_TINY)  # which of them will be
        variance = np.maximum(variance, in_stratum(variance * corrects)[its_stratum] * (added < 0))
        audit_factor = sums_at(group, np.where(audited > 0, left / audited, left), groups)
        audit_factor = np.fmax(audit_factor / sums_at(group, left, groups), 1)
        factor = np.nan_to_num((seen + added) / given)[entry]

    rest = np.flatnonzero(assumed[group % classes])
    cells, cell = np.unique(
        np.append(group[its_stratum] * classes + label, group[rest] * classes), return_inverse=True
    )

    def in_cell(values: Floats, of_rest: Floats | None = None) -> Floats:
        of_rest = np.zeros(len(rest)) if of_rest is None else of_rest
        return sums_at(cell, np.append(values, of_rest), len(cells))

    cell_group, cell_label = np.divmod(cells, classes)
    from_share, upper = (
        in_cell(slope / missing) ** 2 * in_cells(relative, cell_group, cell_label)
        for relative in (known.share_variance, known.upper_variance)
    )
    overdue = in_cell(at_most - added).clip(0)
    upper += (overdue / Z_95) ** 2
    variances = in_cell(variance, in_stratum(variance)[rest])
    if classes == 2:  # what one label gains, the other loses
        from_share = sums_at(cell_group, from_share, groups)[cell_group]
    # However wrong the delays are, a cell gains no more cases than can still change.
    is_corrected = known.are_corrections[:, group % classes].any(axis=0)
    can_change = sums_at(group, np.where(is_corrected, size, left), groups)[cell_group]
    gained = in_cell(added).clip(0, can_change)
    from_share = np.minimum(from_share, (np.maximum(gained, can_change - gained) / Z_95) ** 2)
    upper = np.minimum(upper, ((can_change - gained) / Z_95) ** 2)
    total = in_cell(seen + added, (left - in_stratum(added))[rest])
    variances += from_share + (_OVERTURNED_ERROR * in_cell(given - seen)) ** 2
    return Imputed(cell_group, cell_label, total, variances, upper, factor, audit_factor, overdue)


def _reconciled(
    seen: Floats, developed: Floats, error: Floats, corrects: Bools, stratum: Ints, left: Floats
) -> tuple[Floats, Floats]:
    """What each entry gains, where all that are `left` in its stratum will get a label.

    The delays say how many are due of each, with that relative `error`. The least certain make up
    for the difference, as far as their errors explain it. Beyond that, labels are taken to be held
    up, most of all the commonest. They may also be a young rise of the least certain, so the second
    result is the gain in that case. Corrections can take cases that have another label now.
    """

    def in_stratum(values: Floats) -> Floats:
        return sums_at(stratum, values, len(left))[stratum]

    def gains(spread: Floats) -> Floats:
        added = due + gap * spread / in_stratum(spread)
        lost = np.clip(added, -seen * (in_stratum(corrects.astype(float)) > 0), 0)
        gained = np.maximum(added, 0)
        rest = left[stratum] - in_stratum(lost)
        return np.nan_to_num(gained * rest / in_stratum(gained)) + lost

    due, can_give = developed - seen, np.where(corrects, _TINY**3, 1)
    gap = left[stratum] - in_stratum(due)
    spread = (due * developed / seen + error * developed**2 + _TINY * seen) * can_give
    # A gap far beyond all that is due is no delay: such cases get no label, whatever their kind.
    is_delay = np.fmin(_HELD_UP * in_stratum(due) / np.abs(gap), 1)
    unexplained = np.maximum(gap**2 - in_stratum(spread), 0)
    size = developed ** (1 + is_delay) * can_give
    return gains(spread + unexplained * size / in_stratum(size)), gains(spread)


def strata_of(
    labeled: Counts, unlabeled: Counts, known: Knowledge, groups: int
) -> tuple[Ints, Ints, Ints]:
    """Neighbouring bands of one tier, joined until they have enough labels.

    Returns the stratum of each labeled and each unlabeled row, and the group of each stratum.
    """
    bands = int(np.append(labeled.band, unlabeled.band).max(initial=0)) + 1
    places = [counts.group * bands + counts.band for counts in (labeled, unlabeled)]
    distinct, place = np.unique(np.concatenate(places), return_inverse=True)
    group = distinct // bands
    labels = sums_at(place[: len(labeled.rows)], labeled.rows, len(distinct)).astype(np.int64)
    # Where some labels are slower than others, a stratum needs more to hold some of the slow ones.
    evenness = np.maximum(known.share.min(axis=-2), _TINY) / np.maximum(
        known.share.max(axis=-2), _TINY
    )
    needed = np.where(
        known.labels_all | known.rest_is_negative, np.inf, _LABELS_IN_A_STRATUM / evenness**2
    )
    needed = needed.ravel()[group % needed.size]
    is_first = np.diff(group, prepend=-1) > 0
    tier = np.cumsum(is_first | (np.diff(distinct % bands // TIER, prepend=0) > 0)) - 1
    is_apart = (sums_at(tier, labels)[tier] > 0) & (running_sums(labels, group) > labels)
    is_first |= is_apart & (np.diff(tier, prepend=0) > 0) & (needed < np.inf)
    tier = np.cumsum(is_first) - 1  # one without labels has joined its neighbour
    number = ((running_sums(labels, tier) - labels) // needed).astype(np.int64)
    last = np.zeros(len(tier), np.int64)
    np.maximum.at(last, tier[labels > 0], number[labels > 0])
    number = np.minimum(number, last[tier])  # bands above the last label join its stratum
    is_new = is_first | np.diff(number, prepend=-1).astype(bool)
    stratum = (np.cumsum(is_new) - 1)[place]
    return stratum[: len(labeled.rows)], stratum[len(labeled.rows) :], group[is_new]
