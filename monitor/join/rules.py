"""Applies the rules of the join: either order, duplicates, corrections, retractions, expiry.

They run on columns, in rounds: the first row of every id, then the second of those that have one,
and so on. A round changes only numbers. An entry refers to its prediction and labels by row.
Whatever changes the labels of a case ends in `_settle`, which yields the change of its outcome.

A case is remembered for one more label timeout after its outcome, and after its prediction timed
out. An entry that timed out has a `counted_at` and no label. If it was taken as negative, it keeps
its prediction. Otherwise its group keeps only the predicted class, which tells a late error.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from monitor.events.batch import ABSENT, DATED, EXACT
from monitor.events.columns.table import Table
from monitor.events.feed import FeedCounter, FeedCounts
from monitor.join.cases import RETRY_WITHIN, closeness
from monitor.join.inputs import NO_ROW, JoinInputs
from monitor.join.labels import LabelLists, Labels, verdicts_of, with_label
from monitor.join.stored import NAMES_LABELER, WITH_LABEL
from monitor.stats.arrays import Bools, Ints, are_among, ranges, rows_by_value, sums_at
from monitor.times import DAY, NEVER, NO_TIME

MOST_CASES = 1000  # of one id and model; older ones are forgotten
# A correction is REPLACED and then CORRECTION; one that ends in a tie is TIED and then CORRECTION.
# After RETRACTED, the next label is AGAIN. WITHDRAWN takes back an ASSUMED outcome, just before
# the label that replaces it. A result whose class is ABSENT is a tie, or takes one back.
FIRST, REPLACED, TIED, CORRECTION, ASSUMED, WITHDRAWN, RETRACTED, AGAIN = range(8)
TAKING_BACK = REPLACED, TIED, WITHDRAWN, RETRACTED
_NEVER_LABELED = 1 << 62  # in the token of an assumed negative that has had no label before


@dataclass(frozen=True)
class Results(Table):
    """Holds outcomes as the rules yield them, with row numbers in place of their values."""

    kind: Ints
    cause: Ints  # the row that brought it about; NO_ROW for a label timeout
    processed_at: Ints
    first_counted_at: Ints
    prediction: Ints
    label: Ints
    class_id: Ints
    approximate: Ints
    time: Ints
    token: Ints


class Joiner:
    """Applies the rules, and gathers what they yield."""

    def __init__(self, inputs: JoinInputs, watermark: int | None = None) -> None:
        """Nothing expires after `watermark`, since later labels may not have been read yet."""
        self._inputs, self._watermark = inputs, NEVER if watermark is None else watermark
        rows, self.labels = inputs.rows, LabelLists(inputs)
        self.exists = inputs.first_row < inputs.stored
        first = np.where(self.exists, inputs.first_row, NO_ROW)
        self.prediction = np.where(inputs.is_prediction[first], first, NO_ROW)
        self.label = np.where(self.labels.sizes > 0, first, NO_ROW)  # the one that was counted
        self.until, self.counted_at = rows.until[first], rows.counted_at[first]
        self.counted_class, self.token = rows.counted_class[first], rows.token[first]
        self.approximate = rows.approximate[first]
        self.time = rows.label.time[first] - rows.lead[first]  # of the outcome
        times, shortest = inputs.processed_at[inputs.stored : -1], inputs.timeout.min(initial=NEVER)
        earliest = min(
            int(self.until.min(where=self.exists, initial=NEVER)),
            int(times.min(initial=NEVER)) + int(shortest),
        )
        self._may_expire_meanwhile = earliest < times.max(initial=NO_TIME)
        self._has_timeouts = bool(self.has_timed_out(np.flatnonzero(self.exists)).any())
        self._case_counts = np.diff(inputs.first_case)  # by group, whether or not they exist now
        self.results: list[Results] = []
        self.new_predictions: list[Ints] = []  # this and the next: rows
        self.expired_labels = [first[:0]]
        # By what is counted, and by how much: the entries that it is counted for.
        self.counted: dict[tuple[FeedCounter, str, int], list[Ints]] = defaultdict(list)
        self.votes: FeedCounts = Counter()

    def run(self, now: int) -> None:
        inputs = self._inputs
        self._drop(np.flatnonzero(inputs.is_foreign[self.prediction]))
        for _, rows in rows_by_value(inputs.round):
            self._take(rows + inputs.stored)
        self._expire(np.flatnonzero(self.until < now), now)
        for group in np.flatnonzero(self._case_counts > MOST_CASES).tolist():
            cases = np.arange(*inputs.first_case[group : group + 2])
            self._drop(cases[self.exists[cases]][:-MOST_CASES])

    def has_timed_out(self, entries: Ints) -> Bools:
        return np.asarray((self.counted_at[entries] != NO_TIME) & (self.label[entries] == NO_ROW))

    def _take(self, rows: Ints) -> None:
        """Rows that do not depend on each other."""
        inputs = self._inputs
        if self._may_expire_meanwhile:
            groups, causes = self._groups_of_ids(rows)
            self._expire(groups, inputs.processed_at[causes])
        is_prediction, retracts = inputs.is_prediction[rows], inputs.is_retraction[rows]
        for take, of_kind in (
            (self._retract, retracts),
            (self._take_predictions, is_prediction),
            (self._take_labels, ~is_prediction & ~retracts),
        ):
            if of_kind.any():
                take(rows[of_kind])

    def _take_predictions(self, rows: Ints) -> None:
        """A labeled event is a prediction too, and its label goes to its own case."""
        inputs, cases = self._inputs, self._inputs.entry[rows]
        has_label = inputs.labels.time[rows] != NO_TIME
        if self._may_expire_meanwhile:
            self._expire(cases, inputs.processed_at[rows])
        if self._has_timeouts:
            self._forget(cases[self.has_timed_out(cases) & ~has_label])
        earlier, is_new = np.full(len(rows), NO_ROW), ~self.exists[cases]
        is_shared = is_new & (self._case_counts[inputs.group[rows]] > 1)
        if len(places := np.flatnonzero(is_shared)):
            places = places[inputs.has_linked_cases[inputs.id_number[rows[places]]]]
            some, time = rows[places], inputs.rows.prediction.time
            earlier[places] = self._route(inputs.group[some], some, time[some])
            places = places[(earlier[places] != NO_ROW) & ~has_label[places]]
            places = places[inputs.are_left_open(rows[places])]
            places = places[~self._are_other_versions(earlier[places], rows[places])]
            retries = places[self._are_retries(rows[places], earlier[places])]
            cases[retries], is_new[retries] = earlier[retries], False
        if is_new.any():
            self._open_cases(rows[is_new], has_label[is_new], earlier[is_new])
            self._count_alike(rows[is_shared & has_label])
        if not is_new.all():
            repeats, cases, has_label = rows[~is_new], cases[~is_new], has_label[~is_new]
            differs = ~inputs.are_same_output(repeats, self.prediction[cases])
            self._count("conflicts", "", cases[differs & self._names_none(repeats)])
            self._count("duplicates", "prediction", cases[~has_label])
            self._count("repeated_events", "", cases[has_label & self._names_none(repeats)])
            self._count_relabelings(cases[has_label], repeats[has_label])
            self._add_labels(cases[has_label], repeats[has_label])

    def _count_relabelings(self, cases: Ints, events: Ints) -> None:
        """A labeler's much later row with the same scores may also be a new case."""
        inputs, labels = self._inputs, self.labels.of(cases)
        rows, voters, time = events[labels.owner], inputs.voters.codes, inputs.labels.time
        is_late = (voters[rows] == voters[labels.row]) & (time[rows] - time[labels.row] >= DAY)
        is_late &= ~self._names_none(rows) & inputs.are_left_open(rows)
        self._count("late_relabelings", "", cases[labels.owner[is_late]])

    def _count_alike(self, events: Ints) -> None:
        """New labeled events with the scores of an earlier one may also be its repeats."""
        inputs, alike = self._inputs, self._inputs.first_alike[events]
        is_alike = (alike != events) & self.exists[inputs.entry[alike]]
        self._count(
            "alike_events", "", inputs.entry[events[is_alike & inputs.are_left_open(events)]]
        )

    def _are_retries(self, rows: Ints, earlier: Ints) -> Bools:
        """However late, the same scores are a retry if the earlier case has no label before them.

        It also counts the other predictions that a label could not tell from the earlier one.
        """
        if not len(rows):
            return rows > 0
        inputs, other, label = self._inputs, self.prediction[earlier], self.label[earlier]
        made, flags = inputs.rows.prediction.time, inputs.rows.prediction.flags
        waits = self.counted_at[earlier] == NO_TIME
        is_retry = waits | ((label != NO_ROW) & (self.time[earlier] >= made[rows]))
        is_retry &= inputs.are_same_output(rows, other)
        is_retry &= ~np.isnan(inputs.rows.prediction.values[rows].first_floats(1)[:, 0])
        self._count("late_retries", "", earlier[is_retry])
        are_dated = flags[rows] & flags[other] & DATED > 0
        is_unclear = waits & ~(are_dated & (np.abs(made[rows] - made[other]) >= RETRY_WITHIN))
        # In a replay, a label without a time has taken that of its id's first prediction.
        took_time = (inputs.labels.time[label] == made[other]) & are_dated
        is_unclear |= took_time & (inputs.labels.flags[label] & DATED == 0)
        self._count("conflicts", "", earlier[is_unclear & ~is_retry])
        return np.asarray(is_retry)

    def _open_cases(self, rows: Ints, has_label: Bools, earlier: Ints) -> None:
        """`earlier` are the cases that have had the labels of their times so far."""
        cases, groups = self._inputs.entry[rows], self._inputs.group[rows]
        if self._has_timeouts:
            self._forget(groups[self.has_timed_out(groups)])
        self.exists[cases], self.prediction[cases] = True, rows
        self._start_timeouts(cases, rows)
        self._count("pending", "prediction", cases)
        self.new_predictions.append(rows[~has_label])
        labels = self._release_held(groups, rows, earlier == NO_ROW)
        if len(later := np.flatnonzero(earlier != NO_ROW)):
            others, places = self._beside(rows[later])
            beside, earlier = np.full(len(rows), NO_ROW), earlier.copy()
            beside[later[places]], earlier[later[places]] = others, NO_ROW
            labels = labels.followed_by(self._copy_labels(beside))
            labels = labels.followed_by(self._move_labels(earlier, rows))
        labels = labels.followed_by(Labels(np.flatnonzero(has_label), rows[has_label]))
        if len(labels.row):
            self._settle(cases, labels, rows)

    def _release_held(self, groups: Ints, causes: Ints, is_first: Bools) -> Labels:
        """The labels that waited for a group's first case. Unnamed ones stay for other models."""
        inputs = self._inputs
        unnamed = inputs.unnamed[groups]
        sharing = np.flatnonzero((unnamed != NO_ROW) & (self.label[unnamed] != NO_ROW) & is_first)
        holding = np.flatnonzero(self.label[groups] != NO_ROW)
        shared, held = self.labels.of(unnamed[sharing]), self.labels.of(groups[holding])
        labels = Labels(sharing[shared.owner], shared.row)
        labels = labels.followed_by(Labels(holding[held.owner], held.row))
        if not len(labels.row):
            return labels
        found = sharing[self.counted_at[unnamed[sharing]] == NO_TIME]
        self.counted_at[unnamed[found]] = inputs.processed_at[causes[found]]
        self._count("pending", "label", np.append(unnamed[found], groups[holding]), -1)
        self._forget(groups[holding])
        is_readable = inputs.class_of(groups[labels.owner], labels.row) >= 0
        self._count("unreadable_labels", "", groups[labels.owner[~is_readable]])
        return labels.where(is_readable)

    def _copy_labels(self, cases: Ints) -> Labels:
        """Those that did not come in a labeled event."""
        labels = self.labels.of(cases[places := np.flatnonzero(cases != NO_ROW)])
        labels = Labels(places[labels.owner], labels.row)
        return labels.where(self._inputs.labels.flags[labels.row] & WITH_LABEL == 0)

    def _move_labels(self, earlier: Ints, rows: Ints) -> Labels:
        """Takes from the `earlier` cases the labels whose own time puts them with these rows."""
        inputs, places = self._inputs, np.flatnonzero(earlier != NO_ROW)
        cases, places = self._with_other_versions(earlier[places], places)
        labels, made = self.labels.of(cases), inputs.rows.prediction.time
        if not len(labels.row):
            return labels
        time, owner = inputs.labels.time[labels.row], places[labels.owner]
        old, new = (closeness(made[r[owner]], time) for r in (self.prediction[earlier], rows))
        moves = (new > old) & (inputs.labels.flags[labels.row] & (DATED | WITH_LABEL) == DATED)
        is_own = cases[labels.owner] == earlier[owner]
        passed_over = np.where(moves, self.prediction[earlier[owner]], rows[owner])
        is_open = is_own & inputs.may_be_for(labels.row, passed_over)
        self._count("same_day_labels", "", earlier[owner[is_open]])
        if moves.any():
            self._settle(cases, labels.where(~moves), rows[places])
        moves &= is_own
        return Labels(owner[moves], labels.row[moves])

    def _take_labels(self, rows: Ints) -> None:
        """An unnamed one scores every model that has its id, and stays for any yet to come."""
        inputs = self._inputs
        groups, causes = self._groups_addressed(rows)
        cases = self._route(groups, causes, self._routing_time(causes))
        if self._has_timeouts:
            is_late = (cases == NO_ROW) & self.has_timed_out(groups)
            late = groups[is_late]
            is_error = self._are_errors(late, causes[is_late], self.counted_class[late])
            self._count("errors", "late", late[is_error])
            self._count("errors", "all", late[is_error])
            self._forget(late)
        met = causes[cases != NO_ROW]
        self._count_same_day_labels(cases[cases != NO_ROW], met)
        self._add_labels(*self._with_other_versions(cases[cases != NO_ROW], met))
        has_met, groups = are_among(rows, met, len(inputs.rows)), inputs.group[rows]
        is_held = ~has_met | (inputs.unnamed[groups] == groups)
        self._hold_labels(rows[is_held], has_met[is_held])

    def _count_same_day_labels(self, cases: Ints, rows: Ints) -> None:
        """`_move_labels` counts those that came before one of the predictions."""
        inputs = self._inputs
        has_others = self._case_counts[inputs.group_of[cases]] > 1
        if has_others.any():
            cases, rows = cases[has_others], rows[has_others]
            last = self._route(inputs.group_of[cases], rows, inputs.labels.time[rows] + DAY - 1)
            first, last = self.prediction[cases], self.prediction[last]
            made = inputs.rows.prediction.time
            is_open = inputs.may_be_for(rows, last) & (made[last] - made[first] >= RETRY_WITHIN)
            self._count("same_day_labels", "", cases[is_open])

    def _hold_labels(self, rows: Ints, has_met: Bools) -> None:
        if not len(rows):
            return
        inputs, groups = self._inputs, self._inputs.group[rows]
        is_new = ~self.exists[groups]
        self.exists[groups] = True
        self._start_timeouts(groups[is_new], rows[is_new])
        self.counted_at[groups[has_met]] = inputs.processed_at[rows[has_met]]
        added = with_label(inputs, groups, self.labels.of(groups), rows)
        self._count("pending", "label", groups[is_new & ~has_met])
        self._count("duplicates", "label", groups[added.is_repeat & ~has_met])
        self._count("corrections", "", groups[added.is_correction & ~has_met])
        self.labels.set(groups, added.labels)
        self._show_held(groups[~added.is_repeat], rows[~added.is_repeat])

    def _show_held(self, groups: Ints, labels: Ints) -> None:
        """The last label of each group stands for all that it holds."""
        self.label[groups], self.time[groups] = labels, self._inputs.labels.time[labels]

    def _add_labels(self, cases: Ints, rows: Ints) -> None:
        """A label also replaces an assumed negative."""
        if not len(cases):
            return
        inputs = self._inputs
        is_readable = inputs.class_of(cases, rows) >= 0
        self._count("unreadable_labels", "", cases[~is_readable])
        cases, rows = cases[is_readable], rows[is_readable]
        added = with_label(inputs, cases, self.labels.of(cases), rows)
        self._count("duplicates", "label", cases[added.is_repeat])
        self._count("corrections", "", cases[added.is_correction])
        if self._has_timeouts and (is_late := self.has_timed_out(cases)).any():
            late, causes = cases[is_late], rows[is_late]
            predicted = inputs.rows.prediction.predicted[self.prediction[late]]
            self._count("errors", "late", late[self._are_errors(late, causes, predicted)])
            self._yield(WITHDRAWN, late, causes)
            self._count("labeled_after_wait", "", late)
            self._count("pending", "prediction", late)
            self.counted_at[late] = NO_TIME
            self.token[late[self.token[late] >= _NEVER_LABELED]] = 0
        self._settle(cases, added.labels, rows)

    def _retract(self, rows: Ints) -> None:
        """One that names no model is for every model. It may name a label, a labeler or both."""
        inputs = self._inputs
        groups, causes = self._groups_addressed(rows)
        cases = self._route(groups, causes, self._routing_time(causes))
        is_found, matched = cases != NO_ROW, []
        of_one = is_found & (inputs.versions[causes] != 0)  # it names the version
        for entries, by in (
            self._with_other_versions(cases[is_found & ~of_one], causes[is_found & ~of_one]),
            (cases[of_one], causes[of_one]),
            (groups, causes),
        ):
            labels = self.labels.of(entries)
            named, labelers = by[labels.owner], inputs.voters.codes
            goes = self._names_none(named) | (labelers[named] == labelers[labels.row])
            is_same = inputs.are_same_class(entries[labels.owner], labels.row, named)
            goes &= is_same | (inputs.labels.text.lengths[named] == 0)
            is_matched, left = sums_at(labels.owner, goes, len(entries)) > 0, labels.where(~goes)
            matched.append(by[is_matched])
            if not is_matched.any():
                continue
            is_waiting = self.counted_at[entries] == NO_TIME
            if self.prediction[entries[0]] != NO_ROW:
                self._count("retractions", "", entries[is_matched])
                self._settle(entries, left, by)
                continue
            self._count("retractions", "", entries[is_matched & is_waiting])
            self.labels.set(entries, left)
            self._show_held(entries[left.owner], left.row)
            is_empty = is_matched & (self.labels.sizes[entries] == 0)
            self._count("pending", "label", entries[is_empty & is_waiting], -1)
            self._forget(entries[is_empty])
        unmatched = np.setdiff1d(rows, np.concatenate(matched))
        self._count("unmatched_retractions", "", inputs.group[unmatched])

    def _settle(self, cases: Ints, labels: Labels, causes: Ints) -> None:
        """Gives the cases these labels, and yields what that does to their outcomes."""
        inputs, had, counted = self._inputs, self.label[cases] != NO_ROW, self.label[cases]
        new, stays = verdicts_of(inputs, cases, labels, self.votes), had
        has, predictions = new.votes > 0, self.prediction[cases]
        # A labeled event keeps its own time, whatever later becomes of its label.
        is_event = inputs.rows.prediction.flags[predictions] & WITH_LABEL > 0
        time = np.where(is_event, inputs.rows.prediction.time[predictions], new.time)
        if had.any():
            verdicts_of(inputs, cases, self.labels.of(cases), self.votes, -1)
            counted, times, labelers = counted[labels.owner], inputs.labels.time, inputs.voters
            is_counted = times[labels.row] == times[counted]
            is_counted &= labelers.codes[labels.row] == labelers.codes[counted]
            stays = had & (sums_at(labels.owner, is_counted, len(cases)) > 0)
            stays &= new.class_id == self.counted_class[cases]
            stays &= new.approximate == self.approximate[cases]
            stays &= (new.votes == 1) | (time >= self.time[cases])
            goes, is_tie = had & ~stays, has & (new.class_id == ABSENT)
            for kind, is_kind in (REPLACED, has & ~is_tie), (TIED, is_tie), (RETRACTED, ~has):
                self._yield(kind, cases[goes & is_kind], causes[goes & is_kind])
            self._count("pending", "prediction", lost := cases[had & ~has])
            self._start_timeouts(lost, causes[had & ~has])
            self._clear_outcomes(lost)
        self.labels.set(cases, labels)
        self._count("pending", "prediction", joined := cases[has & ~had], -1)
        self._start_timeouts(joined, causes[has & ~had])
        is_first = has & (self.token[cases] == 0)
        self.token[cases[has & ~stays]] += 1
        self.token[cases[is_first]] = inputs.tokens(predictions[is_first], causes[is_first])
        for kind, is_kind in (FIRST, is_first), (AGAIN, ~had & ~is_first), (CORRECTION, had):
            if len(places := np.flatnonzero(is_kind & has & ~stays)):
                some = cases[places]
                self.label[some], self.counted_class[some] = new.label[places], new.class_id[places]
                self.approximate[some], self.time[some] = new.approximate[places], time[places]
                self.counted_at[some] = inputs.processed_at[causes[places]]
                self._yield(kind, some, causes[places])

    def _route(self, groups: Ints, causes: Ints, time: Ints) -> Ints:
        """The case of each group that a label of this time is for, or NO_ROW if it has none.

        A retraction that holds a version or a prediction prefers the cases that have the same.
        """
        inputs, counts = self._inputs, self._case_counts[groups]
        cases = ranges(inputs.first_case[groups], counts)
        places, found = np.arange(len(groups)).repeat(counts), np.full(len(groups), NO_ROW)
        if self._may_expire_meanwhile:
            self._expire(cases, inputs.processed_at[causes[places]])
            self._expire(groups, inputs.processed_at[causes])
        cases, places = cases[self.exists[cases]], places[self.exists[cases]]
        if (places[1:] == places[:-1]).any():
            rows, by = self.prediction[cases], causes[places]
            is_named = inputs.is_retraction[by] & (inputs.rows.prediction.predicted[by] != ABSENT)
            is_named[is_named] = inputs.are_same_output(rows[is_named], by[is_named])
            closer = closeness(inputs.rows.prediction.time[rows], time[places])
            version = inputs.versions[by] * inputs.is_retraction[by]
            is_its_version = (version != 0) & (version == inputs.versions[rows])
            order = np.lexsort((inputs.number[rows], closer, is_named, is_its_version))
            cases, places = cases[order], places[order]
        found[places] = cases  # the last write stays
        return found

    def _with_other_versions(self, cases: Ints, tied: Ints) -> tuple[Ints, Ints]:
        """The cases, and then those that share their labels; each with its case's `tied` value."""
        others, places = self._beside(self.prediction[cases])
        return np.append(cases, others), np.append(tied, tied[places])

    def _beside(self, rows: Ints) -> tuple[Ints, Ints]:
        """A case of each other version that scored a row's id at its time, and that row's place."""
        inputs, groups = self._inputs, self._inputs.group[rows]
        places = np.flatnonzero(self._case_counts[groups] > 1)
        if not (len(places) and inputs.versions.any()):
            return places[:0], places[:0]
        counts, made = self._case_counts[groups[places]], inputs.rows.prediction.time
        cases, places = ranges(inputs.first_case[groups[places]], counts), places.repeat(counts)
        is_beside = self.exists[cases] & self._are_other_versions(cases, rows[places])
        is_beside &= np.abs(made[self.prediction[cases]] - made[rows[places]]) < RETRY_WITHIN
        cases, places = cases[is_beside][::-1], places[is_beside][::-1]
        keys = places << 32 | inputs.versions[self.prediction[cases]]
        _, latest = np.unique(keys, return_index=True)
        return cases[latest], places[latest]

    def _are_other_versions(self, cases: Ints, rows: Ints) -> Bools:
        versions = self._inputs.versions
        return np.asarray(versions[self.prediction[cases]] != versions[rows])

    def _routing_time(self, rows: Ints) -> Ints:
        """A label without a time of its own is after every prediction that has come."""
        labels = self._inputs.labels
        return np.where(labels.flags[rows] & DATED, labels.time[rows], NEVER)

    def _expire(self, entries: Ints, now: Ints | int) -> None:
        end = np.minimum(now, self._watermark)
        over = entries[self.exists[entries] & (self.until[entries] < end)]
        if len(over):
            self._end_waits(over[self.counted_at[over] == NO_TIME])
            self._forget(entries[self.exists[entries] & (self.until[entries] < end)])
            groups = self._inputs.group_of[entries]
            self._forget(groups[self.has_timed_out(groups) & (self.until[groups] < end)])

    def _end_waits(self, waiting: Ints) -> None:
        """The deadline of each prediction moves on, to when it is forgotten."""
        inputs = self._inputs
        labels, cases = (waiting[(self.prediction[waiting] == NO_ROW) == s] for s in (True, False))
        self._count("pending", "label", labels, -1)
        self._count("expired", "label", labels)
        self.expired_labels.append(self.label[labels])
        is_assumed = inputs.is_assumed_negative(self.prediction[cases])
        self._count("pending", "prediction", assumed := cases[is_assumed], -1)
        self._count("assumed_negative", "", assumed)
        rows, self.counted_class[assumed] = self.prediction[assumed], 0
        first_tokens = inputs.tokens(rows, rows) | _NEVER_LABELED
        self.token[assumed] = np.where(self.token[assumed], self.token[assumed] + 1, first_tokens)
        self.counted_at[assumed] = self.time[assumed] = self.until[assumed]
        self._yield(ASSUMED, assumed, np.full(len(assumed), NO_ROW), self.until[assumed])
        self.until[assumed] += inputs.timeout[assumed]
        expired = cases[~is_assumed]
        expired = expired[np.argsort(self.until[expired], kind="stable")]  # the last write stays
        groups = inputs.group_of[expired]
        self.counted_class[groups] = inputs.rows.prediction.predicted[self.prediction[expired]]
        self.exists[groups], self.counted_at[groups] = True, self.until[expired]
        self.until[groups] = self.until[expired] + inputs.timeout[expired]
        self._drop(expired)
        self._has_timeouts |= bool(len(cases))

    def _drop(self, cases: Ints) -> None:
        """Forgets them. Those that still wait count as expired."""
        self._count(
            "pending", "prediction", waiting := cases[self.counted_at[cases] == NO_TIME], -1
        )
        self._count("expired", "prediction", waiting)
        self._forget(cases)

    def _forget(self, entries: Ints) -> None:
        self._clear_outcomes(entries)
        self.exists[entries], self.prediction[entries] = False, NO_ROW
        self.labels.sizes[entries] = self.token[entries] = 0

    def _clear_outcomes(self, entries: Ints) -> None:
        self.label[entries], self.counted_class[entries] = NO_ROW, ABSENT
        self.counted_at[entries] = self.time[entries] = NO_TIME
        self.approximate[entries] = EXACT

    def _start_timeouts(self, entries: Ints, causes: Ints) -> None:
        self.until[entries] = self._inputs.processed_at[causes] + self._inputs.timeout[entries]

    def _names_none(self, rows: Ints) -> Bools:
        return np.asarray(self._inputs.labels.flags[rows] & NAMES_LABELER == 0)

    def _are_errors(self, entries: Ints, labels: Ints, predicted: Ints) -> Bools:
        class_id = self._inputs.class_of(entries, labels)
        return np.asarray(
            (class_id >= 0) & (self._inputs.as_predicted(entries, class_id) != predicted)
        )

    def _groups_of_ids(self, rows: Ints) -> tuple[Ints, Ints]:
        """Those of all models, each with the row whose id it has."""
        ids = self._inputs.id_number[rows]
        starts = self._inputs.first_group[ids]
        counts = self._inputs.first_group[ids + 1] - starts
        return ranges(starts, counts), np.repeat(rows, counts)

    def _groups_addressed(self, rows: Ints) -> tuple[Ints, Ints]:
        """A row's own group; or if it names no model, all of its id."""
        groups, causes = self._groups_of_ids(rows)
        named = self._inputs.group[causes]
        is_addressed = (groups == named) | (self._inputs.unnamed[named] == named)
        return groups[is_addressed], causes[is_addressed]

    def _yield(self, kind: int, entries: Ints, causes: Ints, now: Ints | None = None) -> None:
        """The outcome that each entry holds at present."""
        if rows := len(entries):
            now = self._inputs.processed_at[causes] if now is None else now
            first = self.counted_at[entries] if kind in TAKING_BACK else np.full(rows, NEVER)
            outcome = self.prediction, self.label, self.counted_class, self.approximate
            columns = (column[entries] for column in (*outcome, self.time, self.token))
            self.results.append(Results(np.full(rows, kind), causes, now, first, *columns))

    def _count(self, counter: FeedCounter, detail: str, entries: Ints, by: int = 1) -> None:
        if len(entries):
            self.counted[counter, detail, by].append(entries)
