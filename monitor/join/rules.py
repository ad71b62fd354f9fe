"""Applies the rules of the join: either order, duplicates, corrections and retractions.

They run on columns, in rounds: the first row of every id, then the second of those that have one,
and so on. Whatever changes the labels of a case ends in `_settle`, which yields the change of its
outcome.
"""

import numpy as np

from monitor.events.batch import ABSENT, DATED
from monitor.join.cases import RETRY_WITHIN, closeness
from monitor.join.inputs import NO_ROW
from monitor.join.labels import Labels, verdicts_of, with_label
from monitor.join.routing import (
    are_other_versions,
    groups_addressed,
    groups_of_ids,
    other_versions_of,
    route,
    routing_time,
    with_other_versions,
)
from monitor.join.state import (
    AGAIN,
    CORRECTION,
    FIRST,
    NEVER_LABELED,
    REPLACED,
    RETRACTED,
    TIED,
    WITHDRAWN,
    JoinState,
)
from monitor.join.stored import NAMES_LABELER, WITH_LABEL
from monitor.stats.arrays import Bools, Ints, are_among, rows_by_value, sums_at
from monitor.times import DAY, NO_TIME

MOST_CASES = 1000  # of one id and model; older ones are forgotten


class Joiner(JoinState):
    """Applies the rules to the rows of one batch."""

    def run(self, now: int) -> None:
        inputs = self.inputs
        self.drop(np.flatnonzero(inputs.is_foreign[self.prediction]))
        for _, rows in rows_by_value(inputs.round):
            self._take(rows + inputs.stored)
        self.expire(np.flatnonzero(self.until < now), now)
        for group in np.flatnonzero(self.case_counts > MOST_CASES).tolist():
            cases = np.arange(*inputs.first_case[group : group + 2])
            self.drop(cases[self.exists[cases]][:-MOST_CASES])

    def _take(self, rows: Ints) -> None:
        """Takes one round of rows, which do not depend on each other."""
        inputs = self.inputs
        if self.may_expire_meanwhile:
            groups, causes = groups_of_ids(self, rows)
            self.expire(groups, inputs.processed_at[causes])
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
        inputs, cases = self.inputs, self.inputs.entry[rows]
        has_label = inputs.labels.time[rows] != NO_TIME
        if self.may_expire_meanwhile:
            self.expire(cases, inputs.processed_at[rows])
        if self.has_timeouts:
            is_over = self.has_timed_out(cases) & ~has_label
            self.forget(cases[is_over | self.are_closed(cases, rows)])
        earlier, is_new = np.full(len(rows), NO_ROW), ~self.exists[cases]
        is_shared = is_new & (self.case_counts[inputs.group[rows]] > 1)
        if len(places := np.flatnonzero(is_shared)):
            places = places[inputs.has_linked_cases[inputs.id_number[rows[places]]]]
            some, time = rows[places], inputs.rows.prediction.time
            earlier[places] = route(self, inputs.group[some], some, time[some])
            places = places[(earlier[places] != NO_ROW) & ~has_label[places]]
            places = places[inputs.are_left_open(rows[places])]
            places = places[~are_other_versions(self, earlier[places], rows[places])]
            retries = places[self._are_retries(rows[places], earlier[places])]
            cases[retries], is_new[retries] = earlier[retries], False
        if is_new.any():
            self._open_cases(rows[is_new], has_label[is_new], earlier[is_new])
            self._count_alike(rows[is_shared & has_label])
        if not is_new.all():
            repeats, cases, has_label = rows[~is_new], cases[~is_new], has_label[~is_new]
            differs = ~inputs.are_same_output(repeats, self.prediction[cases])
            self.count("conflicts", "", cases[differs & self._names_none(repeats)])
            self.count("duplicates", "prediction", cases[~has_label])
            self.count("repeated_events", "", cases[has_label & self._names_none(repeats)])
            self._count_relabelings(cases[has_label], repeats[has_label])
            self._add_labels(cases[has_label], repeats[has_label])

    def _count_relabelings(self, cases: Ints, events: Ints) -> None:
        """A labeler's much later row with the same scores may also be a new case."""
        inputs, labels = self.inputs, self.labels.of(cases)
        rows, voters, time = events[labels.owner], inputs.voters.codes, inputs.labels.time
        is_late = (voters[rows] == voters[labels.row]) & (time[rows] - time[labels.row] >= DAY)
        is_late &= ~self._names_none(rows) & inputs.are_left_open(rows)
        self.count("late_relabelings", "", cases[labels.owner[is_late]])

    def _count_alike(self, events: Ints) -> None:
        """New labeled events with the scores of an earlier one may also be its repeats."""
        inputs, alike = self.inputs, self.inputs.first_alike[events]
        is_alike = (alike != events) & self.exists[inputs.entry[alike]]
        self.count(
            "alike_events", "", inputs.entry[events[is_alike & inputs.are_left_open(events)]]
        )

    def _are_retries(self, rows: Ints, earlier: Ints) -> Bools:
        """However late, the same scores are a retry if the earlier case has no label before them.

        It also counts the other predictions that a label could not tell from the earlier one.
        """
        if not len(rows):
            return rows > 0
        inputs, other, label = self.inputs, self.prediction[earlier], self.label[earlier]
        made, flags = inputs.rows.prediction.time, inputs.rows.prediction.flags
        waits = self.counted_at[earlier] == NO_TIME
        is_retry = waits | ((label != NO_ROW) & (self.time[earlier] >= made[rows]))
        is_retry &= inputs.are_same_output(rows, other)
        is_retry &= ~np.isnan(inputs.rows.prediction.values[rows].first_floats(1)[:, 0])
        self.count("late_retries", "", earlier[is_retry])
        are_dated = flags[rows] & flags[other] & DATED > 0
        is_unclear = waits & ~(are_dated & (np.abs(made[rows] - made[other]) >= RETRY_WITHIN))
        # In a replay, a label without a time has taken that of its id's first prediction.
        took_time = (inputs.labels.time[label] == made[other]) & are_dated
        is_unclear |= took_time & (inputs.labels.flags[label] & DATED == 0)
        self.count("conflicts", "", earlier[is_unclear & ~is_retry])
        return np.asarray(is_retry)

    def _open_cases(self, rows: Ints, has_label: Bools, earlier: Ints) -> None:
        """Opens a case for each row. `earlier` are the cases that had the labels of their times."""
        cases, groups = self.inputs.entry[rows], self.inputs.group[rows]
        self.exists[cases], self.prediction[cases] = True, rows
        self.start_timeouts(cases, rows)
        self.count("pending", "prediction", cases)
        self.new_predictions.append(rows[~has_label])
        labels = self._release_held(groups, rows, earlier == NO_ROW)
        if len(later := np.flatnonzero(earlier != NO_ROW)):
            others, places = other_versions_of(self, rows[later])
            beside, earlier = np.full(len(rows), NO_ROW), earlier.copy()
            beside[later[places]], earlier[later[places]] = others, NO_ROW
            labels = labels.followed_by(self._copy_labels(beside))
            labels = labels.followed_by(self._move_labels(earlier, rows))
        labels = labels.followed_by(Labels(np.flatnonzero(has_label), rows[has_label]))
        if len(labels.row):
            self._settle(cases, labels, rows)

    def _release_held(self, groups: Ints, causes: Ints, is_first: Bools) -> Labels:
        """The labels that waited for a group's first case. Unnamed ones stay for other models."""
        inputs = self.inputs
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
        self._count_found(np.append(unnamed[found], groups[holding]))
        self.forget(groups[holding])
        is_readable = inputs.class_of(groups[labels.owner], labels.row) >= 0
        self.count("unreadable_labels", "", groups[labels.owner[~is_readable]])
        return labels.where(is_readable)

    def _copy_labels(self, cases: Ints) -> Labels:
        """Gives the labels of these cases, except those that came in a labeled event."""
        labels = self.labels.of(cases[places := np.flatnonzero(cases != NO_ROW)])
        labels = Labels(places[labels.owner], labels.row)
        return labels.where(self.inputs.labels.flags[labels.row] & WITH_LABEL == 0)

    def _move_labels(self, earlier: Ints, rows: Ints) -> Labels:
        """Takes from the `earlier` cases the labels whose own time puts them with these rows."""
        inputs, places = self.inputs, np.flatnonzero(earlier != NO_ROW)
        cases, places = with_other_versions(self, earlier[places], places)
        labels, made = self.labels.of(cases), inputs.rows.prediction.time
        if not len(labels.row):
            return labels
        time, owner = inputs.labels.time[labels.row], places[labels.owner]
        old, new = (closeness(made[r[owner]], time) for r in (self.prediction[earlier], rows))
        moves = (new > old) & (inputs.labels.flags[labels.row] & (DATED | WITH_LABEL) == DATED)
        is_of_earlier = cases[labels.owner] == earlier[owner]
        passed_over = np.where(moves, self.prediction[earlier[owner]], rows[owner])
        is_open = is_of_earlier & inputs.may_be_for(labels.row, passed_over)
        self.count("same_day_labels", "", earlier[owner[is_open]])
        if moves.any():
            self._settle(cases, labels.where(~moves), rows[places])
        moves &= is_of_earlier
        return Labels(owner[moves], labels.row[moves])

    def _take_labels(self, rows: Ints) -> None:
        """Routes labels. One that names no model scores every model, and stays for any to come."""
        inputs = self.inputs
        groups, causes = groups_addressed(self, rows)
        cases = route(self, groups, causes, routing_time(self, causes))
        if self.has_timeouts:
            is_first = (cases == NO_ROW) & ~self.exists[inputs.group[causes]]  # none is held yet
            some = causes[is_first]
            closed = route(self, groups[is_first], some, routing_time(self, some), with_closed=True)
            errors = self._errors_among(closed[closed != NO_ROW], some[closed != NO_ROW])
            self.count("errors", "late", errors)
            self.count("errors", "all", errors)
        met = causes[cases != NO_ROW]
        self._count_same_day_labels(cases[cases != NO_ROW], met)
        self._add_labels(*with_other_versions(self, cases[cases != NO_ROW], met))
        has_met, groups = are_among(rows, met, len(inputs.rows)), inputs.group[rows]
        is_held = ~has_met | (inputs.unnamed[groups] == groups)
        self._hold_labels(rows[is_held], has_met[is_held])

    def _count_same_day_labels(self, cases: Ints, rows: Ints) -> None:
        """Counts dated labels that fit two cases. `_move_labels` counts those that came early."""
        inputs = self.inputs
        has_others = self.case_counts[inputs.group_of[cases]] > 1
        if has_others.any():
            cases, rows = cases[has_others], rows[has_others]
            last = route(self, inputs.group_of[cases], rows, inputs.labels.time[rows] + DAY - 1)
            first, last = self.prediction[cases], self.prediction[last]
            made = inputs.rows.prediction.time
            is_open = inputs.may_be_for(rows, last) & (made[last] - made[first] >= RETRY_WITHIN)
            self.count("same_day_labels", "", cases[is_open])

    def _hold_labels(self, rows: Ints, has_met: Bools) -> None:
        if not len(rows):
            return
        inputs, groups = self.inputs, self.inputs.group[rows]
        is_new = ~self.exists[groups]
        self.exists[groups] = True
        self.start_timeouts(groups[is_new], rows[is_new])
        self._count_found(groups[has_met & ~is_new & (self.counted_at[groups] == NO_TIME)])
        self.counted_at[groups[has_met]] = inputs.processed_at[rows[has_met]]
        added = with_label(inputs, groups, self.labels.of(groups), rows)
        self.count("pending", "label", groups[is_new & ~has_met])
        is_old = self._are_old(groups, inputs.labels.time[rows])
        self.count("old_labels", "", groups[is_new & ~has_met & is_old])
        self.count("duplicates", "label", groups[added.is_repeat & ~has_met])
        self.count("corrections", "", groups[added.is_correction & ~has_met])
        self.labels.set(groups, added.labels)
        self._show_held(groups[~added.is_repeat], rows[~added.is_repeat])

    def _count_found(self, groups: Ints) -> None:
        """Their labels waited, and have met a prediction."""
        self.count("pending", "label", groups, -1)
        self.count("old_labels", "", groups[self._are_old(groups, self.time[groups])], -1)

    def _are_old(self, groups: Ints, time: Ints) -> Bools:
        """Whether labels were over a wait old when they came, so their cases may be forgotten."""
        return np.asarray(time < self.until[groups] - 2 * self.inputs.timeout[groups])

    def _show_held(self, groups: Ints, labels: Ints) -> None:
        """The last label of each group stands for all that it holds."""
        self.label[groups], self.time[groups] = labels, self.inputs.labels.time[labels]

    def _add_labels(self, cases: Ints, rows: Ints) -> None:
        """Adds a label to each case, where it also replaces an assumed negative."""
        if not len(cases):
            return
        inputs = self.inputs
        is_taken = inputs.class_of(cases, rows) >= 0
        self.count("unreadable_labels", "", cases[~is_taken])
        is_taken &= ~self.are_closed(cases, rows)  # as that of another version may be
        cases, rows = cases[is_taken], rows[is_taken]
        added = with_label(inputs, cases, self.labels.of(cases), rows)
        self.count("duplicates", "label", cases[added.is_repeat])
        self.count("corrections", "", cases[added.is_correction])
        if self.has_timeouts and (is_over := self.has_timed_out(cases)).any():
            over, causes = cases[is_over], rows[is_over]
            is_late, is_assumed = self.are_late(over, causes), ~self.has_expired(over)
            self.count("errors", "late", self._errors_among(over[is_late], causes[is_late]))
            self.add_results(WITHDRAWN, over[is_assumed], causes[is_assumed])
            self.count("labeled_after_wait", "", over[is_assumed])
            self.count("labeled_after_wait", "expired", over[~is_assumed])
            self.count("pending", "prediction", over)
            self.counted_at[over] = NO_TIME
            self.token[over[self.token[over] >= NEVER_LABELED]] = 0
        self._settle(cases, added.labels, rows)

    def _retract(self, rows: Ints) -> None:
        """Takes labels back. A retraction may name a model, a label and a labeler, or none."""
        inputs = self.inputs
        groups, causes = groups_addressed(self, rows)
        cases = route(self, groups, causes, routing_time(self, causes))
        is_found, matched = cases != NO_ROW, []
        of_one = is_found & (inputs.versions[causes] != 0)  # it names the version
        for entries, by in (
            with_other_versions(self, cases[is_found & ~of_one], causes[is_found & ~of_one]),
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
                self.count("retractions", "", entries[is_matched])
                self._settle(entries, left, by)
                continue
            self.count("retractions", "", entries[is_matched & is_waiting])
            self.labels.set(entries, left)
            self._show_held(entries[left.owner], left.row)
            is_empty = is_matched & (self.labels.sizes[entries] == 0)
            self.count("pending", "label", entries[is_empty & is_waiting], -1)
            self.forget(entries[is_empty])
        unmatched = np.setdiff1d(rows, np.concatenate(matched))
        self.count("unmatched_retractions", "", inputs.group[unmatched])

    def _settle(self, cases: Ints, labels: Labels, causes: Ints) -> None:
        """Gives the cases these labels, and yields what that does to their outcomes."""
        inputs, had, counted = self.inputs, self.label[cases] != NO_ROW, self.label[cases]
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
                self.add_results(kind, cases[goes & is_kind], causes[goes & is_kind])
            self.count("pending", "prediction", lost := cases[had & ~has])
            self.start_timeouts(lost, causes[had & ~has])
            self.clear_outcomes(lost)
        self.labels.set(cases, labels)
        self.count("pending", "prediction", joined := cases[has & ~had], -1)
        self.start_timeouts(joined, causes[has & ~had])
        is_first = has & (self.token[cases] == 0)
        self.token[cases[has & ~stays]] += 1
        self.token[cases[is_first]] = inputs.tokens(predictions[is_first], causes[is_first])
        for kind, is_kind in (FIRST, is_first), (AGAIN, ~had & ~is_first), (CORRECTION, had):
            if len(places := np.flatnonzero(is_kind & has & ~stays)):
                some = cases[places]
                self.label[some], self.counted_class[some] = new.label[places], new.class_id[places]
                self.approximate[some], self.time[some] = new.approximate[places], time[places]
                self.counted_at[some] = inputs.processed_at[causes[places]]
                self.add_results(kind, some, causes[places])

    def _names_none(self, rows: Ints) -> Bools:
        return np.asarray(self.inputs.labels.flags[rows] & NAMES_LABELER == 0)

    def _errors_among(self, cases: Ints, labels: Ints) -> Ints:
        inputs, class_id = self.inputs, self.inputs.class_of(cases, labels)
        predicted = inputs.rows.prediction.predicted[self.prediction[cases]]
        return cases.compress((class_id >= 0) & (inputs.as_predicted(cases, class_id) != predicted))
