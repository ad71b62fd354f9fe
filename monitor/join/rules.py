"""Applies the rules of the join: either order, duplicates, corrections, retractions, expiry.

They run on columns, in rounds: the first row of every id, then the second of those that have one,
and so on. A round changes only numbers. An entry refers to its prediction and label by row.

An id is remembered for one more label timeout after its outcome, and after its prediction timed
out. An entry that timed out has a `counted_at` and no label. If it was taken as negative, it keeps
its prediction. Otherwise it keeps only the predicted class, which tells a late error.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from monitor.events.batch import ABSENT
from monitor.events.columns.table import Table
from monitor.events.feed import FeedCounter
from monitor.join.inputs import JoinInputs
from monitor.stats.arrays import Bools, Ints, are_among, ranges, rows_by_value
from monitor.times import NEVER, NO_TIME

NO_ROW = -1  # the last row of the inputs is a blank one
# A correction is REPLACED and then CORRECTION. After RETRACTED, the next label is AGAIN.
# WITHDRAWN takes back an ASSUMED outcome, just before the label that replaces it.
FIRST, REPLACED, CORRECTION, ASSUMED, WITHDRAWN, RETRACTED, AGAIN = range(7)
TAKING_BACK = REPLACED, WITHDRAWN, RETRACTED
_NEVER_LABELED = 1 << 62  # in the token of an assumed negative that has had no label before


@dataclass(frozen=True)
class Results(Table):
    """Holds outcomes as the rules yield them, with row numbers in place of their values."""

    kind: Ints
    cause: Ints  # the row that brought it about; NO_ROW for a label timeout
    processed_at: Ints
    prediction: Ints
    label: Ints
    class_id: Ints
    token: Ints
    first_counted_at: Ints


class Joiner:
    """Applies the rules, and gathers what they yield."""

    def __init__(self, inputs: JoinInputs, watermark: int | None = None) -> None:
        """Nothing expires after `watermark`, since later labels may not have been read yet."""
        self._inputs, self._watermark = inputs, NEVER if watermark is None else watermark
        rows, first = inputs.rows, inputs.first_row
        self.exists = first < inputs.stored
        has_prediction = self.exists & (rows.prediction.predicted[first] != ABSENT)
        self.prediction = np.where(has_prediction, first, NO_ROW)
        self.label = np.where(self.exists & (rows.label.time[first] != NO_TIME), first, NO_ROW)
        self.until, self.counted_at = rows.until[first], rows.counted_at[first]
        self.counted_class, self.token = rows.counted_class[first], rows.token[first]
        times, shortest = inputs.processed_at[inputs.stored : -1], inputs.timeout.min(initial=NEVER)
        earliest = min(
            int(self.until.min(where=self.exists, initial=NEVER)),
            int(times.min(initial=NEVER)) + int(shortest),
        )
        self._may_expire_meanwhile = earliest < times.max(initial=NO_TIME)
        self._has_timeouts = bool(self.has_timed_out(np.flatnonzero(self.exists)).any())
        self.results: list[Results] = []
        self.new_predictions: list[Ints] = []  # this and the next: rows
        self.expired_labels = [first[:0]]
        # By what is counted, and by how much: the entries that it is counted for.
        self.counted: dict[tuple[FeedCounter, str, int], list[Ints]] = defaultdict(list)

    def run(self, now: int) -> None:
        inputs, stored = self._inputs, np.flatnonzero(self.exists)
        foreign = stored[inputs.is_foreign[self.prediction[stored]]]
        self._end_waits(foreign[self.counted_at[foreign] == NO_TIME], may_assume=False)
        self._forget(foreign)
        for _, rows in rows_by_value(inputs.round):
            self._take(rows + inputs.stored)
        self._expire(np.flatnonzero(self.until < now), now)

    def has_timed_out(self, entries: Ints) -> Bools:
        return np.asarray((self.counted_at[entries] != NO_TIME) & (self.label[entries] == NO_ROW))

    def _take(self, rows: Ints) -> None:
        """Rows of different ids."""
        inputs = self._inputs
        if self._may_expire_meanwhile:
            entries, causes = self._entries_of_ids(rows)
            self._expire(entries, inputs.processed_at[causes])
        if (retracts := inputs.is_retraction[rows]).any():
            self._retract(rows[retracts])
            rows = rows[~retracts]
        if self._has_timeouts:
            self._meet_timed_out(rows)
        new = rows[~self.exists[inputs.entry[rows]]]
        self.exists[inputs.entry[new]] = True
        self._start_timeouts(inputs.entry[new], new)
        is_label = inputs.rows.prediction.predicted[rows] == ABSENT
        self._take_predictions(rows[~is_label])
        rows, entries = rows[is_label], inputs.entry[rows[is_label]]
        is_unnamed, is_met = inputs.unnamed[entries] == entries, self.prediction[entries] != NO_ROW
        self._take_unnamed_labels(rows[is_unnamed])
        self._count_labels(entries[is_met], rows[is_met], rows[is_met])
        self._hold_labels(rows[~is_met & ~is_unnamed])

    def _meet_timed_out(self, rows: Ints) -> None:
        """A label replaces an assumed negative. In any other case, the id starts anew."""
        inputs = self._inputs
        entries, causes = self._entries_of_ids(rows)
        arriving = inputs.entry[causes]
        is_met = (entries == arriving) | (inputs.unnamed[arriving] == arriving)
        is_met &= self.has_timed_out(entries)
        entries, causes = entries[is_met], causes[is_met]
        is_label = inputs.rows.prediction.predicted[causes] == ABSENT
        self._forget(entries[~is_label])
        entries, causes = entries[is_label], causes[is_label]
        class_id, is_assumed = inputs.class_of(entries, causes), self.prediction[entries] != NO_ROW
        predicted = inputs.rows.prediction.predicted[self.prediction[entries]]
        predicted = np.where(is_assumed, predicted, self.counted_class[entries])
        is_error = (class_id >= 0) & (inputs.as_predicted(entries, class_id) != predicted)
        self._count("errors", "late", entries[is_error])
        self._count("errors", "all", entries[is_error & ~is_assumed])
        self._forget(entries[~is_assumed])
        is_replaced = is_assumed & (class_id >= 0)
        entries, causes = entries[is_replaced], causes[is_replaced]
        self._yield(WITHDRAWN, entries, causes, inputs.processed_at[causes])
        self._count("labeled_after_wait", "", entries)
        self._count("pending", "prediction", entries)
        self.counted_at[entries] = NO_TIME
        self.token[entries[self.token[entries] >= _NEVER_LABELED]] = 0

    def _retract(self, rows: Ints) -> None:
        """One that names no model is for every model. A prediction is then unmatched again."""
        inputs = self._inputs
        entries, causes = self._entries_of_ids(rows)
        retracting = inputs.entry[causes]
        has_label = ((entries == retracting) | (inputs.unnamed[retracting] == retracting)) & (
            self.label[entries] != NO_ROW
        )
        entries, causes = entries[has_label], causes[has_label]
        self._count("unmatched_retractions", "", inputs.entry[np.setdiff1d(rows, causes)])
        is_counted = self.prediction[entries] != NO_ROW
        counted, causes, held = entries[is_counted], causes[is_counted], entries[~is_counted]
        self._yield(RETRACTED, counted, causes, inputs.processed_at[causes])
        self._count("pending", "prediction", counted)
        self._count("pending", "label", waiting := held[self.counted_at[held] == NO_TIME], -1)
        self._count("retractions", "", np.append(counted, waiting))
        self._start_timeouts(counted, causes)
        self.exists[held] = False
        self.label[entries], self.counted_at[entries] = NO_ROW, NO_TIME
        self.counted_class[entries] = ABSENT

    def _take_predictions(self, rows: Ints) -> None:
        if not len(rows):
            return
        inputs, label_time = self._inputs, self._inputs.rows.label.time
        is_repeat = self.prediction[inputs.entry[rows]] != NO_ROW
        repeats = rows[is_repeat]
        self._count("duplicates", "prediction", inputs.entry[repeats])
        differs = inputs.rows.prediction.differ(repeats, self.prediction[inputs.entry[repeats]])
        self._count("conflicts", "", inputs.entry[repeats[differs]])
        rows = rows[~is_repeat]
        entries = inputs.entry[rows]
        self.new_predictions.append(rows)
        held = self.label[entries]
        self.prediction[entries], self.label[entries] = rows, NO_ROW
        self._start_timeouts(entries, rows)
        self._count("pending", "prediction", entries)
        self._count("pending", "label", entries[held != NO_ROW], -1)
        unnamed = inputs.unnamed[entries]
        shared = np.where(unnamed == NO_ROW, NO_ROW, self.label[unnamed])
        is_found = (shared != NO_ROW) & (self.counted_at[unnamed] == NO_TIME)
        self._mark_found(unnamed[is_found], rows[is_found])
        held = np.where(label_time[shared] > label_time[held], shared, held)
        is_met = held != NO_ROW
        self._count_labels(entries[is_met], held[is_met], rows[is_met])

    def _take_unnamed_labels(self, rows: Ints) -> None:
        """Each scores every model that has its id, and stays for any that is yet to come."""
        if not len(rows):
            return
        inputs, label_time = self._inputs, self._inputs.rows.label.time
        entries, causes = self._entries_of_ids(rows)
        is_met = self.prediction[entries] != NO_ROW
        self._count_labels(entries[is_met], met := causes[is_met], met)
        has_met = are_among(rows, met, len(inputs.rows))
        self._hold_labels(rows[~has_met])
        rows, unnamed = rows[has_met], inputs.entry[rows[has_met]]
        self.counted_at[unnamed] = inputs.processed_at[rows]
        is_newer = label_time[rows] >= label_time[self.label[unnamed]]
        self.label[unnamed[is_newer]] = rows[is_newer]

    def _mark_found(self, unnamed: Ints, causes: Ints) -> None:
        self._count("pending", "label", unnamed, -1)
        self.counted_at[unnamed] = self._inputs.processed_at[causes]

    def _hold_labels(self, rows: Ints) -> None:
        """For entries that have no prediction."""
        if not len(rows):
            return
        inputs, label_time = self._inputs, self._inputs.rows.label.time
        entries = inputs.entry[rows]
        held = self.label[entries]
        is_first, class_id = held == NO_ROW, inputs.class_of(entries, rows)
        is_same = inputs.label_texts.codes[held] == inputs.label_texts.codes[rows]
        is_same |= (class_id >= 0) & (class_id == inputs.class_of(entries, held))
        is_repeat = ~is_first & (is_same | (label_time[rows] < label_time[held]))
        self._count("pending", "label", entries[is_first])
        self._count("duplicates", "label", entries[is_repeat])
        self._count("corrections", "", entries[~is_first & ~is_repeat])
        self.label[entries[~is_repeat]] = rows[~is_repeat]

    def _count_labels(self, entries: Ints, labels: Ints, causes: Ints) -> None:
        """For entries that have their prediction."""
        if not len(entries):
            return
        inputs, label_time = self._inputs, self._inputs.rows.label.time
        class_id, now = inputs.class_of(entries, labels), inputs.processed_at[causes]
        is_first = (class_id >= 0) & (self.counted_at[entries] == NO_TIME)
        is_again = (class_id >= 0) & ~is_first
        is_older = label_time[labels] < label_time[self.label[entries]]  # so it is a replay
        is_correction = is_again & (class_id != self.counted_class[entries]) & ~is_older
        self._count("unreadable_labels", "", entries[class_id < 0])
        self._count("duplicates", "label", entries[is_again & ~is_correction])
        self._count("corrections", "", corrected := entries[is_correction])
        self._yield(REPLACED, corrected, causes[is_correction], now[is_correction])
        self.token[corrected] += 1
        self._count("pending", "prediction", joined := entries[is_first], -1)
        self._start_timeouts(joined, causes[is_first])
        was_retracted = is_first & (self.token[entries] != 0)
        is_first &= ~was_retracted
        self.token[entries[was_retracted]] += 1
        self.token[entries[is_first]] = inputs.tokens(causes[is_first])
        for kind, is_kind in (FIRST, is_first), (AGAIN, was_retracted), (CORRECTION, is_correction):
            some = entries[is_kind]
            self.label[some], self.counted_class[some] = labels[is_kind], class_id[is_kind]
            self.counted_at[some] = now[is_kind]
            self._yield(kind, some, causes[is_kind], now[is_kind])

    def _expire(self, entries: Ints, now: Ints | int) -> None:
        end = np.minimum(now, self._watermark)
        over = entries[self.exists[entries] & (self.until[entries] < end)]
        if len(over):
            self._end_waits(over[self.counted_at[over] == NO_TIME], may_assume=True)
            self._forget(entries[self.exists[entries] & (self.until[entries] < end)])

    def _end_waits(self, waiting: Ints, may_assume: bool) -> None:
        """The deadline of each prediction moves on, to when its id is forgotten."""
        inputs = self._inputs
        is_label = self.prediction[waiting] == NO_ROW
        labels, predictions = waiting[is_label], waiting[~is_label]
        is_assumed = inputs.is_assumed_negative(self.prediction[predictions]) & may_assume
        self._count("pending", "label", labels, -1)
        self._count("expired", "label", labels)
        self.expired_labels.append(self.label[labels])
        self._count("pending", "prediction", predictions, -1)
        self._count("expired", "prediction", expired := predictions[~is_assumed])
        self._count("assumed_negative", "", assumed := predictions[is_assumed])
        self.counted_class[assumed] = 0
        first_tokens = inputs.tokens(self.prediction[assumed]) | _NEVER_LABELED
        self.token[assumed] = np.where(self.token[assumed], self.token[assumed] + 1, first_tokens)
        self._yield(ASSUMED, assumed, np.full(len(assumed), NO_ROW), self.until[assumed])
        self.counted_class[expired] = inputs.rows.prediction.predicted[self.prediction[expired]]
        self.prediction[expired], self.token[expired] = NO_ROW, 0
        self.counted_at[predictions] = self.until[predictions]
        self.until[predictions] += inputs.timeout[predictions]
        self._has_timeouts |= bool(len(predictions))

    def _forget(self, entries: Ints) -> None:
        self.exists[entries], self.counted_at[entries] = False, NO_TIME
        self.prediction[entries] = self.label[entries] = NO_ROW
        self.counted_class[entries], self.token[entries] = ABSENT, 0

    def _start_timeouts(self, entries: Ints, causes: Ints) -> None:
        self.until[entries] = self._inputs.processed_at[causes] + self._inputs.timeout[entries]

    def _entries_of_ids(self, rows: Ints) -> tuple[Ints, Ints]:
        """Those of all models, each with the row whose id it has."""
        ids = self._inputs.id_number[rows]
        starts = self._inputs.first_entry[ids]
        counts = self._inputs.first_entry[ids + 1] - starts
        return ranges(starts, counts), np.repeat(rows, counts)

    def _yield(self, kind: int, entries: Ints, causes: Ints, now: Ints) -> None:
        """The outcome that each entry holds at present."""
        if rows := len(entries):
            outcome = self.prediction, self.label, self.counted_class, self.token
            first = self.counted_at[entries] if kind in TAKING_BACK else np.full(rows, NEVER)
            prediction, label, class_id, token = (column[entries] for column in outcome)
            self.results.append(
                Results(np.full(rows, kind), causes, now, prediction, label, class_id, token, first)
            )

    def _count(self, counter: FeedCounter, detail: str, entries: Ints, by: int = 1) -> None:
        if len(entries):
            self.counted[counter, detail, by].append(entries)
