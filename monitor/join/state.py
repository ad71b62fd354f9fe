"""The entries of a batch's ids while the rules change them, and the ends of their waits.

An entry refers to its prediction and labels by row, so a change is one of numbers only.

A case is remembered for one more label timeout after its outcome, and after its prediction timed
out. A case that timed out has no label, and the end of its wait as `counted_at`. One that was not
taken as negative has expired: it has no class, and takes only a label dated within its wait.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from monitor.events.batch import ABSENT, DATED, EXACT
from monitor.events.columns.table import Table
from monitor.events.feed import FeedCounter, FeedCounts
from monitor.join.inputs import NO_ROW, JoinInputs
from monitor.join.labels import LabelLists
from monitor.stats.arrays import Bools, Ints
from monitor.times import NEVER, NO_TIME

# A correction is REPLACED and then CORRECTION; one that ends in a tie is TIED and then CORRECTION.
# After RETRACTED, the next label is AGAIN. WITHDRAWN takes back an ASSUMED outcome, just before
# the label that replaces it. A result whose class is ABSENT is a tie, or takes one back.
FIRST, REPLACED, TIED, CORRECTION, ASSUMED, WITHDRAWN, RETRACTED, AGAIN = range(8)
TAKING_BACK = REPLACED, TIED, WITHDRAWN, RETRACTED
NEVER_LABELED = 1 << 62  # in the token of an assumed negative that has had no label before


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


class JoinState:
    """Holds the entries of a batch, and gathers the outcomes and counts of their changes."""

    def __init__(self, inputs: JoinInputs, watermark: int | None = None) -> None:
        """Nothing expires after `watermark`, since later labels may not have been read yet."""
        self.inputs, self._watermark = inputs, NEVER if watermark is None else watermark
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
        self.may_expire_meanwhile = earliest < times.max(initial=NO_TIME)
        self.has_timeouts = bool(self.has_timed_out(np.flatnonzero(self.exists)).any())
        self.case_counts = np.diff(inputs.first_case)  # by group, whether or not they exist now
        self.results: list[Results] = []
        self.new_predictions: list[Ints] = []  # this and the next: rows
        self.expired_labels = [first[:0]]
        # By what is counted, and by how much: the entries that it is counted for.
        self.counted: dict[tuple[FeedCounter, str, int], list[Ints]] = defaultdict(list)
        self.votes: FeedCounts = Counter()

    def has_timed_out(self, entries: Ints) -> Bools:
        return np.asarray((self.counted_at[entries] != NO_TIME) & (self.label[entries] == NO_ROW))

    def has_expired(self, cases: Ints) -> Bools:
        return np.asarray(self.has_timed_out(cases) & (self.counted_class[cases] == ABSENT))

    def are_late(self, cases: Ints, rows: Ints) -> Bools:
        """Whether each case has timed out, and its row holds no label from within its wait."""
        time, flags = self.inputs.labels.time[rows], self.inputs.labels.flags[rows]
        is_in_time = (flags & DATED > 0) & (time != NO_TIME) & (time <= self.counted_at[cases])
        return np.asarray(self.has_timed_out(cases) & ~is_in_time)

    def are_closed(self, cases: Ints, rows: Ints) -> Bools:
        """Whether each case can no longer take the label of its row."""
        return self.has_expired(cases) & self.are_late(cases, rows)

    def expire(self, entries: Ints, now: Ints | int) -> None:
        end = np.minimum(now, self._watermark)
        over = entries[self.exists[entries] & (self.until[entries] < end)]
        if len(over):
            self._end_waits(over[self.counted_at[over] == NO_TIME])
            self.forget(entries[self.exists[entries] & (self.until[entries] < end)])

    def _end_waits(self, waiting: Ints) -> None:
        """Times these entries out. A prediction's deadline moves on, to when it is forgotten."""
        inputs = self.inputs
        labels, cases = (waiting[(self.prediction[waiting] == NO_ROW) == s] for s in (True, False))
        self.count("pending", "label", labels, -1)
        self.count("expired", "label", labels)
        self.expired_labels.append(self.label[labels])
        is_assumed = inputs.is_assumed_negative(self.prediction[cases])
        self.count("pending", "prediction", cases, -1)
        self.count("expired", "prediction", cases[~is_assumed])
        self.count("assumed_negative", "", assumed := cases[is_assumed])
        rows, self.counted_class[assumed] = self.prediction[assumed], 0
        first_tokens = inputs.tokens(rows, rows) | NEVER_LABELED
        self.token[assumed] = np.where(self.token[assumed], self.token[assumed] + 1, first_tokens)
        self.counted_at[cases] = self.time[cases] = self.until[cases]
        self.add_results(ASSUMED, assumed, np.full(len(assumed), NO_ROW), self.until[assumed])
        self.until[cases] += inputs.timeout[cases]
        self.has_timeouts |= bool(len(cases))

    def drop(self, cases: Ints) -> None:
        """Forgets these cases. Those that still wait count as expired."""
        self.count("pending", "prediction", waiting := cases[self.counted_at[cases] == NO_TIME], -1)
        self.count("expired", "prediction", waiting)
        self.forget(cases)

    def forget(self, entries: Ints) -> None:
        self.clear_outcomes(entries)
        self.exists[entries], self.prediction[entries] = False, NO_ROW
        self.labels.sizes[entries] = self.token[entries] = 0

    def clear_outcomes(self, entries: Ints) -> None:
        self.label[entries], self.counted_class[entries] = NO_ROW, ABSENT
        self.counted_at[entries] = self.time[entries] = NO_TIME
        self.approximate[entries] = EXACT

    def start_timeouts(self, entries: Ints, causes: Ints) -> None:
        self.until[entries] = self.inputs.processed_at[causes] + self.inputs.timeout[entries]

    def add_results(self, kind: int, entries: Ints, causes: Ints, now: Ints | None = None) -> None:
        """Records the outcome that each entry holds at present as a result of this kind."""
        if rows := len(entries):
            now = self.inputs.processed_at[causes] if now is None else now
            first = self.counted_at[entries] if kind in TAKING_BACK else np.full(rows, NEVER)
            outcome = self.prediction, self.label, self.counted_class, self.approximate
            columns = (column[entries] for column in (*outcome, self.time, self.token))
            self.results.append(Results(np.full(rows, kind), causes, now, first, *columns))

    def count(self, counter: FeedCounter, detail: str, entries: Ints, by: int = 1) -> None:
        if len(entries):
            self.counted[counter, detail, by].append(entries)
