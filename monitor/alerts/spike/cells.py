"""Outcomes and predictions as the cells of `stats.age_counts`, with times in place of periods."""

import numpy as np

from monitor.alerts.evaluator import IncomingOutcomes
from monitor.alerts.spike.age_series import AgeSeries
from monitor.alerts.spike.late import LateLabels
from monitor.alerts.spike.series import LONGEST_ID, SHOWN_IDS, Cases, field_codes
from monitor.stats.age_counts import (
    ARRIVED,
    COUNT,
    CREDIT,
    CREDIT_UNIT,
    KIND,
    LABELED,
    PREDICTED,
    ROWS,
    SEGMENT,
)
from monitor.stats.arrays import Bools, Ints, rows_by_value
from monitor.stats.like_ages import AUDITED, CATCHABLE, CATCHABLE_LABELED, PASSED
from monitor.times import NEVER, NO_TIME


def prediction_cells(late: LateLabels, arrived: Ints, times: Ints, is_class: Bools) -> Ints:
    cells = np.zeros((ROWS, len(times)), np.int64)
    cells[ARRIVED], cells[COUNT] = arrived, 1
    cells[PREDICTED] = cells[LABELED] = np.minimum(times, arrived)
    return _of_kinds(cells, {CATCHABLE: is_class == late.misses_are_passed, PASSED: ~is_class})


class LateRows:
    """Incoming outcomes, each with its delay.

    That is the longer of the delay by the timestamps and that by arrival. So labels keep their
    delay in a backfill, and also when they are dated like their prediction.
    """

    def __init__(
        self, incoming: IncomingOutcomes, since: int, per: str | None, fields: list[str]
    ) -> None:
        self._incoming, self._fields, outcomes = incoming, fields, incoming.outcomes
        now, counted_at = outcomes.processed_at, outcomes.prediction_counted_at
        self._is_joined = counted_at < NEVER
        self._is_noted = self._is_joined | (now > since)
        waited = np.where(self._is_joined & (counted_at > NO_TIME), now - counted_at, 0)
        self._cells = cells = np.zeros((ROWS, len(now)), np.int64)
        cells[ARRIVED], cells[PREDICTED] = now, np.minimum(outcomes.predicted_at, now)
        cells[LABELED] = np.minimum(np.maximum(outcomes.time, cells[PREDICTED] + waited), now)
        cells[SEGMENT] = incoming.by_field[per].segment
        # Of a prediction from before `since`, the quicker labels of its period were not counted.
        cells[COUNT] = outcomes.sign * (counted_at >= since)

    def count(self, late: LateLabels, class_id: int, cases: Cases, part: slice) -> None:
        """Add these rows, of which `cases` are the class's, to its counts."""
        outcomes, cells = self._incoming.outcomes, self._cells[:, part]
        is_class, is_noted = outcomes.predicted[part] == class_id, self._is_noted[part]
        is_negative, catchable = (
            outcomes.label[part] != class_id,
            is_class == late.misses_are_passed,
        )
        (rows,) = ((is_negative != late.misses_are_passed) & is_noted).nonzero()
        credit = np.zeros(len(is_class))
        credit[cases.rows - part.start] = cases.credit / CREDIT_UNIT
        own = cells.take(rows, axis=1)
        own[KIND], own[CREDIT] = ~catchable[rows], credit[rows]
        if self._fields:
            counted = Cases(self._incoming, rows + part.start, ~catchable[rows], credit[rows])
            by_field = np.tile(own, len(self._fields))
            by_field[KIND], by_field[CREDIT] = field_codes(counted, self._fields).ravel(), 0
            by_field[LABELED] = by_field[PREDICTED]
            late.add(late.by_field, by_field)
        late.add(late.cases, own)
        if late.counts_predictions:
            is_whole = is_noted & outcomes.labeled[part] & ~self._is_joined[part]
            arrived, times = cells[[ARRIVED, PREDICTED]][:, is_whole]
            audited = is_noted & is_negative & ~is_class & outcomes.labeled[part]
            labels = _of_kinds(cells, {CATCHABLE_LABELED: is_noted & catchable, AUDITED: audited})
            whole = prediction_cells(late, arrived, times, is_class[is_whole])
            late.add(late.predictions, np.hstack([labels, whole]))

    def note(self, late: LateLabels, cases: Cases) -> None:
        """Note the timing of these cases, and the ids of the misses. Not ahead of their time."""
        cases = cases.part(np.flatnonzero(self._is_noted[cases.rows]))
        cells, ids = self._cells.take(cases.rows, axis=1), self._incoming.outcomes.ids
        late.timing.add(cases.missed, cells[LABELED] - cells[PREDICTED], cells[ARRIVED])
        if not cases.missed.any():
            return
        rows, times = cases.rows[cases.missed], cells[PREDICTED, cases.missed]
        for segment, own in rows_by_value(cells[SEGMENT, cases.missed]):
            latest = own[np.argsort(times[own], kind="stable")[-SHOWN_IDS:]]
            found = zip(times[latest].tolist(), rows[latest].tolist(), strict=True)
            late.series.setdefault(segment, AgeSeries()).note_ids(
                [(at, (ids[row] or "")[:LONGEST_ID]) for at, row in found]
            )


def _of_kinds(cells: Ints, rows_of_kind: dict[int, Bools]) -> Ints:
    """These kinds are counted for all segments together."""
    parts = [cells.compress(rows, axis=1) for rows in rows_of_kind.values()]
    for kind, part in zip(rows_of_kind, parts, strict=True):
        part[KIND], part[SEGMENT] = kind, 0
    return np.hstack(parts)
