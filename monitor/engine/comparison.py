"""One comparison: the windows of its pairs, and the rules on them."""

from typing import cast

import msgspec
import numpy as np

from monitor.alerts.alert import AlertTransition
from monitor.alerts.evaluator import Point, RuleContext
from monitor.alerts.kinds import AnyRuleState, evaluators_for
from monitor.alerts.worse import WorseEvaluator
from monitor.config.rules import Rule
from monitor.config.values import Span
from monitor.counts.breakdown import Breakdown, BreakdownState, Readers, kept_states
from monitor.counts.pairing import Pairing, PairingState
from monitor.counts.schemas import pair_schema
from monitor.counts.segments import Segments, SegmentsState
from monitor.engine.model import Model
from monitor.events.outcomes import Outcomes
from monitor.events.records import Record
from monitor.figures.breakdown import table_of
from monitor.figures.comparisons.view import ComparedWindow, ComparisonView

_IDS_KEPT = 100
_STRIDES = 16, 1 << 14  # the fewest and the most outcomes between two evaluations


class ComparisonState(Record):
    """All that is stored of a comparison."""

    since: int
    pairing: PairingState = msgspec.field(default_factory=PairingState)
    only_right: tuple[list[str], list[str]] = msgspec.field(default_factory=lambda: ([], []))
    segments: dict[str, SegmentsState] = {}
    breakdowns: dict[str | None, BreakdownState] = {}
    rules: dict[str, AnyRuleState] = {}


class Comparison:
    """It has the champion's windows, and `all`."""

    def __init__(
        self,
        models: list[Model],
        rules: list[Rule],
        state: ComparisonState,
        transitions: list[AlertTransition],
        now: int,
    ) -> None:
        self.champion, self.challenger = self._models = models
        one, other = (model.settings for model in models)
        fields = [name for name in one.segments if name in other.segments]
        self._spans = list({s.definition: s for s in (*one.windows, Span("all"))}.values())
        settings, self.state = one.changed(segments=fields, features=[]), state
        self._pairing = Pairing(state.pairing, (one, other), fields)
        self._segments = Segments.of_model(state.segments, settings)
        state.breakdowns = kept_states(state.breakdowns, self._segments, now)
        self._breakdowns = {
            name: Breakdown(
                *(state.breakdowns[name], settings, segments),
                *(pair_schema(one, name), Readers(self._spans), now),
            )
            for name, segments in self._segments.items()
        }
        for name, segments in self._segments.items():
            if (ids := segments.apply_renames()) is not None:
                self._breakdowns[name].renumber(ids)
        challenger = self.challenger
        context = RuleContext(
            *(challenger.name, challenger.counts, transitions, True),
            *(challenger.window, self.champion.name),
        )
        self.rules = cast(list[WorseEvaluator], evaluators_for(rules, context, state.rules))

    def flush(self) -> None:
        for breakdown in self._breakdowns.values():
            breakdown.flush()

    @property
    def names(self) -> tuple[str, str]:
        return self.champion.name, self.challenger.name

    def evaluation_times(self, outcomes: dict[str, Outcomes]) -> list[int]:
        """As the challenger's outcomes grow by a sixteenth, and eight times in a count window."""
        if not (self.rules and (rows := outcomes.get(self.challenger.name))):
            return []
        events = self.challenger.state.events + np.cumsum(rows.sign, dtype=np.int64)
        longest = min([_STRIDES[1], *(r.span.count // 8 for r in self.rules if r.span.count)])
        strides = 2 ** np.log2(np.maximum(np.minimum(events / 16, longest), _STRIDES[0])).astype(
            int
        )
        return list(np.unique(rows.processed_at[events % strides == 0]).tolist())

    def add(self, outcomes: dict[str, Outcomes]) -> None:
        sides = [outcomes.get(name) for name in self.names]
        sides = [rows and rows.where(rows.counted_since(self.state.since)) for rows in sides]
        if not (pairs := self._pairing.add(sides)):
            return
        for breakdown in self._breakdowns.values():
            breakdown.add(breakdown.segmented(pairs))
        are_right = pairs.predicted == pairs.label, pairs.values[0] == pairs.label
        for ids, one, other in zip(self.state.only_right, are_right, are_right[::-1], strict=True):
            rows = np.flatnonzero(one & ~other)
            for row in np.union1d(rows[pairs.sign[rows] < 0], rows[-_IDS_KEPT:]).tolist():
                ids[:] = [id_ for id_ in ids[1 - _IDS_KEPT :] if id_ != pairs.ids[row]]
                ids += [pairs.ids[row]] * int(pairs.sign[row])

    def evaluate(self, now: int) -> None:
        for model in self._models if self.rules else ():
            model.advance(now)
        for rule in self.rules:
            rule.evaluate(self._window(rule.span, now), Point(now, self.challenger.state.events))

    def view(self, now: int) -> ComparisonView:
        windows = {span.name: self._window(span, now) for span in self._spans}
        return ComparisonView(
            *self.names, windows, (self.state.only_right[0][::-1], self.state.only_right[1][::-1])
        )

    def _window(self, span: Span, now: int) -> ComparedWindow:
        tables = {
            name: (breakdown.segments, table_of(breakdown.window(span).contents(now)))
            for name, breakdown in self._breakdowns.items()
        }
        one, other = (model.window(None, _nearest(span, model)) for model in self._models)
        timed = _nearest(Span("all"), self.champion)
        return ComparedWindow(
            tables[None][1],
            {name: table for name, table in tables.items() if name},
            (one.table, other.table),
            (self._breakdowns[None].held[0], sum(model.state.events for model in self._models)),
            one.estimate or self.champion.window(None, timed).estimate,
            {at: name for name, at in self.champion.settings.reported_classes.items()},
        )

    def remove_segment(self, field: str, name: str, now: int) -> None:
        if field in self._segments:
            self.flush()
            self._breakdowns[field].renumber(self._segments[field].remove([name], now))

    def rewind_clock(self, now: int) -> None:
        self.state.since = min(self.state.since, now)
        for field, breakdown in self._breakdowns.items():
            breakdown.rewind_clock(now)
            self._segments[field].rewind_clock(now)
        for rule in self.rules:
            rule.rewind_clock(now)


def _nearest(span: Span, model: Model) -> Span:
    """Of the model's window windows: that one, or else its longest in time."""
    return max(
        model.settings.windows,
        key=lambda window: (
            window.definition == span.definition,
            not window.count,
            window.duration or np.inf,
        ),
    )
