"""Keeps the labels of each entry, and draws one class from them.

A labeler's vote is their latest label. The trusted labelers' majority wins; if none has voted, that
of the others. With tags, each tag has its own majority. A tie gives no class.
"""

from typing import NamedTuple

import numpy as np

from monitor.events.batch import ABSENT, DATED, EXACT, UNCHECKED
from monitor.events.feed import FeedCounter, FeedCounts
from monitor.join.inputs import NO_ROW, JoinInputs
from monitor.stats.arrays import Bools, Ints, ranges, rows_by_value, run_starts, sums_at
from monitor.times import NEVER, NO_TIME


class Labels(NamedTuple):
    """Holds the labels of some entries. Those of one entry adjoin, in the order of arrival."""

    owner: Ints  # the entry's place among them
    row: Ints  # in `JoinInputs.labels`

    def where(self, kept: Bools) -> "Labels":
        return Labels(self.owner[kept], self.row[kept])

    def followed_by(self, later: "Labels") -> "Labels":
        if not (len(self.row) and len(later.row)):
            return self if len(self.row) else later
        owner, row = map(np.concatenate, zip(self, later, strict=True))
        order = np.argsort(owner, kind="stable")
        return Labels(owner[order], row[order])


class LabelLists:
    """Each entry's labels are a range of one growing list of rows."""

    def __init__(self, inputs: JoinInputs) -> None:
        self._rows = np.arange(len(inputs.labels.time))
        self._starts, self.sizes = inputs.stored_labels()

    def of(self, entries: Ints) -> Labels:
        sizes = self.sizes[entries]
        if not sizes.any():
            return Labels(entries[:0], entries[:0])
        rows = self._rows[ranges(self._starts[entries], sizes)]
        return Labels(np.arange(len(entries)).repeat(sizes), rows)

    def set(self, entries: Ints, labels: Labels) -> None:
        self.sizes[entries] = sizes = np.bincount(labels.owner, minlength=len(entries))
        self._starts[entries[labels.owner]] = labels.row  # right for those with one label
        if len(several := np.flatnonzero(sizes > 1)):
            ends = len(self._rows) + np.cumsum(sizes[several])
            self._starts[entries[several]] = ends - sizes[several]
            self._rows = np.append(self._rows, labels.row[sizes[labels.owner] > 1])


class Addition(NamedTuple):
    """Says what one more label does to each of some entries."""

    labels: Labels
    is_repeat: Bools  # it is its labeler's vote already, or older than that
    is_correction: Bools  # it changes its labeler's vote


def with_label(inputs: JoinInputs, entries: Ints, known: Labels, new: Ints) -> Addition:
    """Adds a label to each entry. Earlier ones stay, since it may be retracted or moved."""
    places, nothing = np.arange(len(entries)), np.zeros(len(entries), bool)
    if not len(known.row):
        return Addition(Labels(places, new), nothing, nothing)
    time, is_dated = inputs.labels.time, inputs.labels.flags & DATED > 0
    arriving = new[known.owner]
    is_labelers = inputs.voters.codes[known.row] == inputs.voters.codes[arriving]
    is_same = is_labelers & inputs.are_same_class(entries[known.owner], known.row, arriving)
    is_copy = is_same & ((time[known.row] == time[arriving]) | ~is_dated[known.row])
    vote, order = np.full(len(entries), NO_ROW), np.flatnonzero(is_labelers)
    order = order[np.argsort(time[known.row[order]], kind="stable")]
    vote[known.owner[order]] = order  # the last write stays
    has_voted = vote != NO_ROW
    is_repeat = has_voted & (is_same[vote] | (time[new] < time[known.row[vote]]))
    is_needless = is_repeat & (~is_dated[new] | (sums_at(known.owner, is_copy, len(new)) > 0))
    kept = known.where(~is_copy | is_needless[known.owner])
    labels = kept.followed_by(Labels(places, new).where(~is_needless))
    return Addition(labels, is_repeat, has_voted & ~is_repeat)


class CaseVerdicts(NamedTuple):
    """Holds what the labels of each of some cases come to."""

    class_id: Ints  # ABSENT for a tie
    approximate: Ints  # EXACT, UNCHECKED, or the class that the trusted labelers checked
    label: Ints  # the row that supplies weights and costs; NO_ROW without labels
    time: Ints  # of the first vote
    votes: Ints


def verdicts_of(
    inputs: JoinInputs, cases: Ints, labels: Labels, feed: FeedCounts, sign: int = 1
) -> CaseVerdicts:
    """Decides each case, and counts each vote for its labeler. A `sign` of -1 takes votes back."""
    votes, size, time = _votes(inputs, labels), len(cases), inputs.labels.time
    owner, voted_on = votes.owner, cases[votes.owner]
    class_id, is_trusted = inputs.class_of(voted_on, votes.row), inputs.trusts(voted_on, votes.row)
    counts = np.bincount(owner, minlength=size)
    is_checked = np.bincount(owner[is_trusted], minlength=size) > 0
    trusted, others = (
        _majority(inputs, cases, owner[rows], class_id[rows]) for rows in (is_trusted, ~is_trusted)
    )
    decided, has_trusted = np.where(is_checked, trusted, others), inputs.has_trusted(cases)
    approximate = np.where(others == ABSENT, EXACT, others)
    approximate = np.where(is_checked, approximate, np.where(has_trusted, UNCHECKED, EXACT))
    label, first, agrees = np.full(size, NO_ROW), np.full(size, NEVER), class_id == decided[owner]
    np.minimum.at(first, owner, time[votes.row])
    _count_votes(inputs, voted_on, votes.row, "votes", sign, feed)
    if counts.max(initial=0) <= 1:
        label[owner] = votes.row
    else:
        order = np.lexsort((-time[votes.row], agrees, is_trusted))
        label[owner[order]] = votes.row[order]  # the last write stays
        # A vote is compared with the trusted ones where there are such, else with the majority.
        peers = np.bincount(owner[is_trusted | ~has_trusted[owner]], minlength=size)[owner]
        is_compared = peers - (is_trusted | ~has_trusted[owner]) > 0
        is_agreed = is_compared & agrees
        _count_votes(inputs, voted_on[is_compared], votes.row[is_compared], "compared", sign, feed)
        _count_votes(inputs, voted_on[is_agreed], votes.row[is_agreed], "agreed", sign, feed)
    return CaseVerdicts(decided, approximate, label, np.where(counts > 0, first, NO_TIME), counts)


def _votes(inputs: JoinInputs, labels: Labels) -> Labels:
    if (labels.owner[1:] != labels.owner[:-1]).all():
        return labels
    voters = labels.owner * len(inputs.voters.names) + inputs.voters.codes[labels.row]
    order = np.lexsort((inputs.labels.time[labels.row], voters))
    latest = order[np.diff(voters[order], append=-1) != 0]
    return Labels(labels.owner[latest], labels.row[latest])


def _majority(inputs: JoinInputs, cases: Ints, owner: Ints, class_id: Ints) -> Ints:
    """The winning class of each case; ABSENT without votes, or if no class has the most."""
    found = np.full(len(cases), ABSENT)
    if (owner[1:] != owner[:-1]).all():
        found[owner] = class_id
        return found
    for model, rows in rows_by_value(inputs.model[cases[owner]]):
        if not (tags := inputs.settings[model].tags):
            voted, winners = _commonest(owner[rows], class_id[rows])
        else:
            by_tag = [_commonest(owner[rows], class_id[rows] >> at & 1) for at in range(len(tags))]
            voted, bits = by_tag[0][0], np.array([winners for _, winners in by_tag])
            winners = (bits << np.arange(len(tags))[:, None]).sum(axis=0)
            winners[(bits == ABSENT).any(axis=0)] = ABSENT
        found[voted] = winners
    return found


def _commonest(owner: Ints, class_id: Ints) -> tuple[Ints, Ints]:
    """The distinct owners, and the class of each; ABSENT for a tie."""
    classes = int(class_id.max()) + 1
    keys, counts = np.unique(owner * classes + class_id, return_counts=True)
    owner, class_id = np.divmod(keys, classes)
    starts = run_starts(owner)
    most = np.maximum.reduceat(counts, starts).repeat(np.diff(starts, append=len(keys)))
    winners = np.add.reduceat(class_id * (counts == most), starts)
    return owner[starts], np.where(np.add.reduceat(counts == most, starts) == 1, winners, ABSENT)


def _count_votes(
    inputs: JoinInputs, cases: Ints, rows: Ints, counter: FeedCounter, sign: int, feed: FeedCounts
) -> None:
    names = inputs.labelers.names
    counts = np.bincount(inputs.model[cases] * len(names) + inputs.labelers.codes[rows])
    for key in np.flatnonzero(counts).tolist():
        model, labeler = divmod(key, len(names))
        feed[inputs.models.names[model], counter, names[labeler]] += sign * int(counts[key])
