"""A drift rule's reference: when it is renewed, and how it is read from the bucket store."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from monitor.alerts.drift.gaps import (
    Rebinning,
    ReferenceBins,
    renumbered,
)
from monitor.alerts.drift.rows import NewPredictions
from monitor.alerts.drift.spans import STEPS
from monitor.alerts.drift.state import DriftState
from monitor.alerts.evaluator import (
    RuleContext,
)
from monitor.config.rules import DriftRule
from monitor.counts.contents import Parts, WindowSchema
from monitor.counts.recent import REFERENCE_LENGTH
from monitor.counts.schemas import cohort_schema
from monitor.counts.summaries.bands import ScoreBands
from monitor.counts.summaries.scores import input_name
from monitor.counts.window import WindowContents
from monitor.figures.breakdown import table_of
from monitor.figures.estimates.reference import References
from monitor.figures.predictions import Predictions, PredictionTable, Reference
from monitor.figures.table import LabeledTable
from monitor.stats.arrays import Ints
from monitor.times import DAY, NEVER, NO_TIME


def reader_of(span: int) -> str:
    return f"steps of {span // STEPS}us"


def step_after(time: int, step: int) -> int:
    return (time // step + 1) * step


class DriftReference:
    """It keeps `bins` in step with the reference in the rule's state."""

    def __init__(
        self,
        rule: DriftRule,
        context: RuleContext,
        state: DriftState,
        class_ids: list[int],
        shortest: int,
    ) -> None:
        """`shortest` is the rule's shortest span."""
        self.rule, self._context, self.state, settings = rule, context, state, context.settings
        self.class_ids, self._shortest = class_ids, shortest
        self._schema = schema = cohort_schema(settings, rule.per, labeled=False)
        del schema.summarizers[ScoreBands.name]
        self._features = dict.fromkeys(settings.features, min(settings.reported_classes.values()))
        names = [*map(input_name, class_ids), *(input_name(0, f) for f in self._features)]
        self.inputs = [schema.inputs[name] for name in names]  # places in `Outcomes.values`
        self.weight = schema.inputs.get(schema.weighting.weight or "")
        state.reference = schema.adapted(state.reference)
        self.bins: ReferenceBins | None = None
        self.read(np.arange(state.segments))

    @property
    def _segments(self) -> int:
        return len(self._context.counts.segments[self.rule.per].names)

    def due_after(self, rows: NewPredictions | None) -> int:
        """When the reference is due, once these have come. It stays while the rule fires."""
        state = self.state
        if not rows or (state.firing and self.bins):
            return state.reference_due
        is_due = rows.arrived >= state.renew_at
        if rows.arrived[-1] >= state.retry_at:
            lacks = ~self.bins.knows(rows.segment) if self.bins else True
            is_due |= (rows.arrived >= state.retry_at) & lacks
        first = step_after(int(rows.arrived[is_due.argmax()]), self._shortest // STEPS)
        return min(state.reference_due, first if is_due.any() else NEVER)

    def renew(self, now: int) -> None:
        state, schema, counts = self.state, self._schema, self._context.counts
        state.reference_due = NEVER
        if state.firing and self.bins:
            return
        fits = self.bins and state.counted is not None and self.bins.fits(state.counted)
        state.counted = None
        if fits and state.is_complete and now > state.renew_at:
            state.renew_at = now + REFERENCE_LENGTH // 2
            return
        found = References.of(counts, self.rule.per, now).before(now - self._shortest, "drift")
        if not found:
            state.renew_at = state.retry_at = max(
                now, counts.stated.since if counts.stated else now
            )
            return
        schema.segments, old = self._segments, self.bins
        parts = [schema.summaries_from(table.summary) for table in found.predictions.tables]
        state.reference, age = (schema.merge(parts),), now - found.since
        state.renew_at = now + min(3 * age, REFERENCE_LENGTH // 2)
        state.is_complete = age >= 7 * DAY
        state.retry_at = now + min(age // 4, DAY)
        self.read(np.arange(schema.segments))
        if old and self.bins:
            rebinning = Rebinning(old, self.bins)
            for span in state.spans.values():
                span.rebin(rebinning)

    def renumber(self, ids: Ints) -> None:
        self._schema.segments = self._segments
        self.state.reference = self._schema.renumbered(self.state.reference, ids)
        self.read(ids)

    def read(self, ids: Ints) -> None:
        """Gives every array the segments of `ids`, and reads the reference's quantiles."""
        state, classes = self.state, len(self.class_ids)
        if state.counted is not None:
            state.counted = renumbered(state.counted, ids, 0, axis=-2)
        state.segments = int(ids.max(initial=-1)) + 1
        for span in state.spans.values():
            span.renumber(ids)
        state.peaks = {day: renumbered(peak, ids, np.nan) for day, peak in state.peaks.items()}
        state.margin = renumbered(
            np.broadcast_to(state.margin, (classes, len(state.margin.T))), ids, 1
        )
        state.judged_until = renumbered(state.judged_until, ids, NO_TIME)
        state.has_learned = renumbered(state.has_learned, ids, False)
        self.bins = None
        if state.reference and state.segments:
            usual = _table_of(replace(self._schema, segments=state.segments), state.reference)
            self.bins = ReferenceBins.of(Predictions([usual]), self.class_ids, self._features)

    def table(self, span: int, until: int) -> PredictionTable:
        """Of the predictions in that span, from the bucket store."""
        since, tables = until - span // STEPS * STEPS, []
        for breakdown in self._context.counts.by_prediction(self.rule.per).values():
            buckets = breakdown.buckets(reader_of(span))
            parts = [part for at, parts in buckets if since <= at.since < until for part in parts]
            tables.append(_table_of(breakdown.schema, tuple(parts)))
        usual = _table_of(replace(self._schema, segments=tables[0].segments), self.state.reference)
        reference = Reference(NO_TIME, NO_TIME, Predictions([usual]))
        first_class = min(self._context.settings.reported_classes.values())
        return PredictionTable(
            Predictions(tables), lambda: reference, [*self._features], first_class
        )


def _table_of(schema: WindowSchema, parts: Parts) -> LabeledTable:
    return table_of(WindowContents(replace(schema), cache(partial(schema.merge_one, parts=parts))))
