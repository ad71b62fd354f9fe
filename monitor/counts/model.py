"""All that is counted of one model: its breakdowns of each kind, and its label delays.

Outcomes go by the time of their label. Predictions go by their own time, those with a label apart
from those without. While every prediction has come with its label the two times are the same, so
the outcomes serve for both, and the other kinds later start as copies of them. Disputed and
unanswered cases are in none of these. They go as outcomes do, in a kind that begins with the first.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Literal, NamedTuple, get_args

import msgspec
import numpy as np
from msgspec import structs

from monitor.config.models import SOME_TAG, ModelSettings
from monitor.config.values import Span
from monitor.counts.band_labels import by_band
from monitor.counts.breakdown import HISTORY, Breakdown, BreakdownState, Readers, kept_states
from monitor.counts.buckets import Bucket
from monitor.counts.calendar import Calendar, Period
from monitor.counts.contents import WindowSchema
from monitor.counts.delays import DelaysView, GrowingTriangle, LabelDelays
from monitor.counts.first_day import FirstDay
from monitor.counts.grids import Grid, OnePeriod
from monitor.counts.label_sample import LabelSample
from monitor.counts.recent import AbnormalPeriods, RecentGrid
from monitor.counts.schemas import (
    cohort_schema,
    left_out_schema,
    outcome_schema,
    pair_schema,
)
from monitor.counts.segmented import SegmentedOutcomes
from monitor.counts.segments import Segments
from monitor.events.outcomes import Outcomes
from monitor.events.records import Record
from monitor.stats.arrays import Bools, Ints
from monitor.times import NEVER

Kind = Literal["outcomes", "labeled", "unlabeled", "left_out"]
ByField = dict[str | None, Breakdown]  # None is the whole model

ALL_TIME = Span("all")
# What a comparison counts. In history, the names that it compares follow.
PAIRS = "pairs"
RECENT = "recent"  # the reader of recent history


class CountsState(Record):
    """All that is stored of a model's counts."""

    delays: LabelDelays
    breakdowns: dict[Kind, dict[str | None, BreakdownState]] = {}
    abnormal: AbnormalPeriods = msgspec.field(default_factory=AbnormalPeriods)
    first_day: FirstDay = msgspec.field(default_factory=FirstDay)
    label_sample: LabelSample = LabelSample()  # while some predictions are unlabeled


class Unarchived(NamedTuple):
    """The history of one breakdown that is not on disk."""

    kind: str  # a `Kind`, or one of a comparison
    field: str | None
    segments: list[str]
    buckets: list[Bucket]


def unarchived_of(breakdowns: ByField, kind: str, take: bool) -> list[Unarchived]:
    """With `take`, the buckets leave the breakdowns."""
    found = []
    for breakdown in (b for b in breakdowns.values() if b.has_history):
        store = breakdown.store_of(HISTORY)
        buckets = store.take(HISTORY) if take else store.buckets(HISTORY)
        found.append(Unarchived(kind, breakdown.field, breakdown.segments, buckets))
    return found


def stated_name(period: Period) -> str:
    """The reader of a reference that the config states."""
    return f"reference {period.since} {period.until}"


def schema_of(
    settings: ModelSettings, kind: str, field: str | None, former: Sequence[ModelSettings] = ()
) -> WindowSchema:
    """It also keeps, and no longer adds to, what the model's `former` settings summarized."""
    if former:
        settings = settings.changed(
            auc_bins=max(candidate.auc_bins for candidate in (settings, *former))
        )
        keys = "fields", "features", "costs", "top_k", "trusted_labelers"
        others = (
            settings.changed(**{key: getattr(earlier, key) for key in keys}) for earlier in former
        )
        return schema_of(settings, kind, field).keeping([schema_of(s, kind, field) for s in others])
    if kind == "outcomes":
        return outcome_schema(settings, field)
    if kind == "left_out":
        return left_out_schema(settings, field)
    if kind in get_args(Kind):
        return cohort_schema(settings, field, labeled=kind == "labeled")
    return pair_schema(settings, field)


def labeled_differs(settings: ModelSettings) -> bool:
    """Whether a period's labeled predictions can differ from its outcomes."""
    return bool(settings.fields.weight or settings.unlabeled)


class CountedModel:
    """It takes a model's rows, and is what its figures and rules read."""

    def __init__(
        self,
        state: CountsState,
        settings: ModelSettings,
        kept: ModelSettings,
        former: Sequence[ModelSettings],
        segments: dict[str | None, Segments],
        calendar: Calendar,
        history: Grid | None,
        of_rules: Mapping[str | None, Mapping[str, Grid]],
        delays_by: Collection[str | None],
        more_windows: Mapping[str | None, Sequence[Span]],
        now: int,
        has_trends: bool = True,
    ) -> None:
        """The rules read the predictions by these fields' grids, and the delays by those fields.

        Versions and comparisons need `more_windows` of some fields than the settings give.
        It deletes by the windows and limits of `kept`, which are those of `former` settings too.
        """
        self.state, self.settings, self.segments = state, settings, segments
        self._history, self._of_rules, self.delays = history, of_rules, state.delays
        self._delays_by, self.more_windows, self._has_trends = delays_by, more_windows, has_trends
        self.kept, self.former = kept, former
        self._labeled_differs = any(map(labeled_differs, (settings, *former)))
        self.recent, self.stated = RecentGrid.of(kept, state.abnormal), None
        if settings.reference:
            self.stated = Period(*(calendar.parse(text, 0) for _, text in settings.reference))
        for kind, stored in state.breakdowns.items():
            state.breakdowns[kind] = kept_states(stored, segments, now)
        for field in {*self.delays.triangles, *self.delays.predictions}:
            if field not in segments or segments[field].is_new:
                self.delays.drop(field)
        self._build(now)

    def _build(self, now: int) -> None:
        state, settings, self.by_kind = self.state, self.settings, dict[Kind, ByField]()
        kinds: list[Kind] = (
            ["outcomes", "labeled", "unlabeled"] if self.has_unlabeled else ["outcomes"]
        )
        kinds += ["left_out"] if "left_out" in state.breakdowns else []
        # The whole model's triangle outlasts its rules, since it is their baseline if they return.
        has_delays = self._delays_by or self.has_unlabeled or self.delays.triangles
        fields = [None, *self._delays_by] if has_delays else []
        self.delays.keep(fields, settings.segments, bool(settings.trusted_labelers), now)
        for kind in kinds:
            if kind not in state.breakdowns:
                state.breakdowns[kind] = kept_states({}, self.segments, now)
            self.by_kind[kind] = {
                field: Breakdown(
                    *(state.breakdowns[kind][field], settings, segments),
                    *(self._schema(kind, field), self._readers(kind, field), now),
                )
                for field, segments in self.segments.items()
            }

    def _schema(self, kind: Kind, field: str | None) -> WindowSchema:
        schema = schema_of(self.settings, kind, field, self.former)
        return replace(schema, has_trend=schema.has_trend and self._has_trends)

    def _readers(self, kind: Kind, field: str | None) -> Readers:
        spans, history = (*self.more_windows.get(field, ()), *self.kept.windows), self._history
        windows = [*{span.definition: span for span in spans}.values()]
        if kind == "left_out":
            return Readers([w for w in windows if not w.count], {}, history, has_own_history=True)
        if kind == "outcomes" and self.has_unlabeled:
            return Readers(windows, {}, history, has_own_history=True)
        grids = {RECENT: self.recent, **self._of_rules.get(field, {})}
        grids |= {stated_name(self.stated): OnePeriod(self.stated)} if self.stated else {}
        if kind == "labeled" and not self._labeled_differs:
            history = None  # that of the outcomes serves
        return Readers([w for w in windows if kind == "outcomes" or not w.count], grids, history)

    @property
    def has_unlabeled(self) -> bool:
        """Whether any prediction has come without its label."""
        return self.delays.since < NEVER

    @property
    def outcomes(self) -> ByField:
        return self.by_kind["outcomes"]

    def by_prediction(self, field: str | None) -> dict[Kind, Breakdown]:
        """Those that together hold each prediction once, the labeled ones first."""
        kinds: list[Kind] = ["labeled", "unlabeled"] if self.has_unlabeled else ["outcomes"]
        return {kind: self.by_kind[kind][field] for kind in kinds}

    @property
    def _breakdowns(self) -> Iterator[Breakdown]:
        return (breakdown for by_field in self.by_kind.values() for breakdown in by_field.values())

    def delays_view(self, predecessors: Sequence["CountedModel"] = ()) -> DelaysView:
        """With predecessors it has their delays too, and its own predictions are the newest."""
        delays, none = self.delays, GrowingTriangle()
        whole = (model.delays.triangles.get(None, none).rows for model in (self, *predecessors))
        return DelaysView(
            *(sum(whole, ()), delays.last_prediction, tuple(delays.arrivals)),
            {f: (of.rows, self.segments[f].names) for f, of in delays.predictions.items() if f},
            delays.is_audited,
        )

    def expect_unlabeled(self, now: int) -> None:
        """A prediction comes without its label at this time, or its label may be approximate."""
        if self.has_unlabeled:
            return
        for breakdown in self._breakdowns:
            breakdown.flush()
        state, outcomes = self.state, self.state.breakdowns["outcomes"]
        self.delays.since = now
        state.breakdowns["labeled"] = {
            field: structs.replace(
                stored,
                layers=list(map(structs.replace, stored.layers)),
                trend=deepcopy(stored.trend),
            )
            for field, stored in outcomes.items()
        }
        for stored in outcomes.values():
            stored.history_layers = [
                structs.replace(x) for x in stored.layers if HISTORY in x.readers
            ]
        self._build(outcomes[None].since)

    def add_delays(self, by_field: Mapping[str | None, SegmentedOutcomes]) -> None:
        """Ahead of the rules and of `add_outcomes`."""
        held_since = next(iter(self.by_prediction(None).values())).state.since
        segments = {field: batch.segment for field, batch in by_field.items()}
        self.delays.add_labels(by_field[None].outcomes, segments, held_since)
        if self.has_unlabeled:
            rows = by_field[None].outcomes
            is_label = rows.labeled & (rows.processed_at > self.delays.since)
            self._add_by_band(rows, is_label & rows.came_with_label, are_labels=False)
            self._add_by_band(rows, is_label, are_labels=True)

    def _add_by_band(self, rows: Outcomes, kept: Bools, are_labels: bool) -> None:
        if self._delays_by and len(which := np.flatnonzero(kept)):
            self.delays.by_band.new.append(by_band(rows, which, are_labels, self.settings))

    def add_outcomes(self, by_field: Mapping[str | None, SegmentedOutcomes]) -> None:
        """An assumed negative stays among the unlabeled, where the estimate deals with it."""
        for field, breakdown in self.outcomes.items():
            breakdown.add(by_field[field])
        if self.delays.audit:
            self.delays.audit.add(by_field[None].outcomes)
        if not self.has_unlabeled:
            return
        outcomes, labeled = by_field[None].outcomes, self.by_kind["labeled"]
        if self.settings.positive != SOME_TAG:
            later = outcomes[int(outcomes.processed_at.searchsorted(self.delays.since)) :]
            self.state.label_sample = self.state.label_sample.with_more(later, self.settings)
        counted = outcomes.labeled & (outcomes.prediction_counted_at >= labeled[None].state.since)
        if counted.any():
            rows = outcomes.where(counted)
            held_since = np.minimum(rows.first_counted_at, rows.prediction_counted_at)
            rows = replace(rows, time=rows.predicted_at, first_counted_at=held_since)
            for field, breakdown in labeled.items():
                breakdown.add(breakdown.segmented(rows).sharing_with(by_field[field]))

    def add_unlabeled(self, rows: Outcomes) -> Outcomes:
        """Returns those that count: not the retractions of predictions that it never held."""
        if rows := rows.where(rows.counted_since(self.by_kind["labeled"][None].state.since)):
            segments = {}
            for field, breakdown in self.by_kind["unlabeled"].items():
                batch = breakdown.segmented(rows)  # all of them take a place among the segments
                segments[field] = batch.segment
                if rows.sign.any():
                    breakdown.add(batch if rows.sign.all() else batch[np.flatnonzero(rows.sign)])
            self.delays.add_predictions(rows, segments, np.flatnonzero(rows.are_new))
            self._add_by_band(rows, rows.are_new, are_labels=False)
        return rows

    def add_left_out(self, rows: Outcomes) -> None:
        if "left_out" not in self.by_kind:
            self.flush()
            since = int(rows.processed_at[0])
            self.state.breakdowns["left_out"] = kept_states({}, self.segments, since)
            self._build(since)
        for breakdown in self.by_kind["left_out"].values():
            breakdown.add(breakdown.segmented(rows))

    def unarchived(self, take: bool = False) -> list[Unarchived]:
        found = [h for kind, bs in self.by_kind.items() for h in unarchived_of(bs, kind, take)]
        if self._labeled_differs and not self.has_unlabeled:
            found += [
                history._replace(kind="labeled") for history in found if history.kind == "outcomes"
            ]
        return found

    def flush(self) -> None:
        for breakdown in self._breakdowns:
            breakdown.flush()
        self.delays.flush()

    def renumber(self, field: str, ids: Ints) -> None:
        for by_field in self.by_kind.values():
            by_field[field].renumber(ids)
        self.delays.renumber(field, ids)

    def rewind_clock(self, now: int) -> None:
        self.recent.rewind_clock(now)
        self.state.first_day.rewind_clock(now)
        self.state.label_sample = LabelSample()  # its keys of later days would keep new ones out
        for breakdown in self._breakdowns:
            breakdown.rewind_clock(now)
        for segments in self.segments.values():
            segments.rewind_clock(now)
        self.delays.rewind_clock(now)
