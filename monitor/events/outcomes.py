"""Predictions whose label is known: what the windows count."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from monitor.events.batch import UNCHECKED, Columns, Events, no_ids
from monitor.stats.arrays import Bools, Floats, Ints, stable_order
from monitor.times import NEVER

DISPUTED, UNANSWERED = 0, 1  # the labelers are tied; the model gave no answer
CHANGES_IN_A_TOKEN = 256  # a case's first token is a multiple of this, and each change adds 1


@dataclass(frozen=True)
class Outcomes(Columns):
    """Holds outcomes in the order of `processed_at`. Their `time` may be in any order."""

    processed_at: Ints  # the monitor's clock when it learned of the outcome
    sign: Ints  # 1, or -1 to retract an earlier outcome
    replaced: Bools  # of a retraction: the corrected outcome comes next
    token: Ints  # the same for an outcome and its retraction; 0 if it cannot be retracted
    # Of a retraction, the `processed_at` of what it retracts, so that a window which began later
    # can skip it. NEVER for any other row.
    first_counted_at: Ints
    labeled: Bools  # False where `unlabeled` stood in for a label
    predicted_at: Ints  # the prediction's time
    prediction_counted_at: Ints  # its `processed_at`; NEVER if it came with its label

    @classmethod
    def of_labeled(cls, events: Events, processed_at: Ints) -> Self:
        rows, never = len(events), np.broadcast_to(NEVER, len(events))
        return cls(
            *(events.model, events.time, events.label, events.predicted),
            *(events.values, events.segments, events.ids),
            processed_at=processed_at,
            sign=np.ones(rows, np.int8),
            replaced=np.zeros(rows, bool),
            token=np.broadcast_to(0, rows),
            first_counted_at=never,
            labeled=np.ones(rows, bool),
            predicted_at=events.time,
            prediction_counted_at=never,
        )

    @classmethod
    def of_unlabeled(cls, events: Events, processed_at: Ints) -> Self:
        """Predictions without a label, which windows can hold too. Their `label` is 0."""
        rows = len(events)
        unlabeled = replace(events, label=np.zeros(rows, np.int16), ids=no_ids(rows))
        return replace(cls.of_labeled(unlabeled, processed_at), labeled=np.zeros(rows, bool))

    @property
    def are_new(self) -> Bools:
        """Which unlabeled predictions have just come. One that waits again has a token."""
        return np.asarray((self.sign >= 0) & (self.token == 0))

    @property
    def came_with_label(self) -> Bools:
        """Which outcomes have a prediction that was not seen before. No correction has."""
        is_new: Bools = (self.prediction_counted_at == NEVER) & self.labeled & (self.sign > 0)
        return np.asarray(is_new & (self.token & CHANGES_IN_A_TOKEN - 1 == 0))

    @property
    def are_left_out(self) -> Bools:
        """Which of the rows without a label were marked by `left_out`."""
        return np.asarray(self.label != 0)

    def left_out(self, why: int) -> Self:
        """Marks them as cases that are in no figure. `predicted` is DISPUTED or UNANSWERED."""
        label, predicted = np.full((2, len(self)), [[1], [why]], np.int16)
        return replace(self, label=label, predicted=predicted, ids=no_ids(len(self)))

    @property
    def are_unchecked(self) -> Bools:
        """Which have only an approximate label. It needs trusted labelers and no tags."""
        return np.asarray(self.values[-1] == UNCHECKED)

    @property
    def are_checked(self) -> Bools:
        """Which have an approximate label beside a trusted one. It needs the same."""
        return np.asarray(self.values[-1] > UNCHECKED)

    def counted_since(self, time: int) -> Bools:
        """All but the retractions of rows that were counted before this time."""
        return self.first_counted_at >= time


def new_predictions(
    outcomes: Outcomes | None, unlabeled: Outcomes | None
) -> list[tuple[Outcomes, Ints]]:
    """Each kind of row, with the places of the predictions that are seen for the first time."""
    found = [(unlabeled, unlabeled.are_new.nonzero()[0])] if unlabeled else []
    found += [(outcomes, outcomes.came_with_label.nonzero()[0])] if outcomes else []
    return [(rows, places) for rows, places in found if len(places)]


class ArrivedPredictions(NamedTuple):
    """The predictions that are seen for the first time, in the order of `processed_at`."""

    processed_at: Ints
    predicted: Ints
    score: Floats  # of the first reported class

    @classmethod
    def among(cls, outcomes: Outcomes | None, unlabeled: Outcomes | None) -> Self:
        parts = []
        for rows, at in new_predictions(outcomes, unlabeled):
            part = cls(rows.processed_at, rows.predicted, rows.values[0])
            parts.append(part if len(at) == len(rows) else part.taken(at))
        if len(parts) <= 1:
            return parts[0] if parts else cls(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
        both = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return both.taken(stable_order(both.processed_at))

    def taken(self, rows: Ints) -> Self:
        return type(self)(self.processed_at[rows], self.predicted[rows], self.score[rows])
