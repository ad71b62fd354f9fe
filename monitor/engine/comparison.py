"""One comparison, of two models or of two versions of one: what it counts, and its rules."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

import msgspec
import numpy as np

from monitor.alerts.evaluator import Point, RuleContext
from monitor.alerts.kinds import AnyRuleState, evaluators_for
from monitor.alerts.worse import WorseEvaluator
from monitor.config.models import VERSION
from monitor.config.monitoring import Compared, Monitoring
from monitor.config.rules import Rule, WorseRule
from monitor.config.values import Span
from monitor.counts.breakdown import Breakdown, BreakdownState, Readers, kept_states
from monitor.counts.capacity import PAIRINGS_OF_FULL_SIZE
from monitor.counts.model import ALL_TIME, PAIRS, ByField, schema_of, unarchived_of
from monitor.counts.pairing import (
    MOST_WAITING,
    Pairing,
    PairingState,
    of_version,
)
from monitor.counts.segments import Segments, SegmentsState
from monitor.engine.model import Model, ModelState
from monitor.engine.snapshot import ModelView
from monitor.engine.views import labeled_by_period, view_in
from monitor.events.outcomes import Outcomes
from monitor.events.records import Record
from monitor.figures.breakdown import table_of
from monitor.figures.comparisons.view import ComparedPart, ComparisonView
from monitor.stats.arrays import Ints

_IDS_KEPT = 100
_STRIDES = 16, 1 << 14  # the fewest and the most outcomes between two evaluations


class ComparisonState(Record):
    """All that is stored of a comparison, or of one of its tags."""

    since: int
    model: str | None = None  # whose versions it compares
    pairing: PairingState = msgspec.field(default_factory=PairingState)
    only_right: tuple[list[str], list[str]] = msgspec.field(default_factory=lambda: ([], []))
    segments: dict[str, SegmentsState] = {}  # a tag has those of its model
    breakdowns: dict[str | None, BreakdownState] = {}  # of the pairs
    rules: dict[str, AnyRuleState] = {}
    tags: "dict[str, ComparisonState]" = {}


def model_with_versions(
    pair: Compared, monitoring: Monitoring, models: Mapping[str, ModelState]
) -> str | None:
    """Gives the model whose versions these are, or None if they are taken for models."""

    def has_them(name: str) -> int:
        segments = models[name].segments.get(VERSION)
        known = {release.name for release in models[name].releases if not release.is_model}
        return len(known.union(segments.names if segments else ()) & {*pair.names})

    are_models = any(name in models and models[name].has_rows for name in pair.names)
    if pair.model or (are_models and monitoring.may_be_models(pair)):
        return pair.model
    found = max(filter(monitoring.takes, models), key=has_them, default=None)
    found = found if found and has_them(found) else None
    if monitoring.may_be_models(pair):
        return found
    return found or monitoring.model_with_version(pair.challenger) or next(iter(monitoring.models))


def evaluation_times(
    pair: Compared, monitoring: Monitoring, models: Mapping[str, Model], rows: dict[str, Outcomes]
) -> Iterator[int]:
    """As the challenger's outcomes grow by a sixteenth, and eight times in a count window."""
    for name, outcomes in rows.items():
        model, rules = models[name], monitoring.worse_rules(pair, name)
        if not (rules and outcomes):
            continue
        if name == pair.challenger:
            before = model.state.events
        elif pair.challenger in model.state.traffic.names:
            outcomes = of_version(outcomes, model.configured, pair.challenger)
            before = model.outcomes_of_version(pair.challenger)
        else:
            continue
        events = before + np.cumsum(outcomes.sign, dtype=np.int64)
        counts = [rule.window.count // 8 for rule in rules if rule.window and rule.window.count]
        widest = np.maximum(np.minimum(events / 16, min([_STRIDES[1], *counts])), _STRIDES[0])
        is_due = events % 2 ** np.log2(widest).astype(int) == 0
        yield from np.unique(outcomes.processed_at[is_due]).tolist()


class Comparison:
    """It has the champion's windows, and `all`. Each side's own figures are its model's."""

    def __init__(
        self,
        pair: Compared,
        models: list[Model],
        rules: list[WorseRule],
        state: ComparisonState,
        now: int,
    ) -> None:
        """Two versions have the same model twice."""
        self.pair, self.models, self.state = pair, models, state
        one, other = (model.settings for model in models)
        self._fields = [f for f in one.segments if f in other.segments and f != VERSION]
        self._spans = one.windows_and_all
        self._segments = Segments.of_model(state.segments, one.changed(segments=self._fields))
        state.tags = {tag: state.tags.get(tag) or ComparisonState(now) for tag in models[0].tags}
        self._states: dict[str | None, ComparisonState] = {None: state}
        self._states |= state.tags.items()
        self._parts = dict(
            zip(self._states, zip(*(m.parts for m in models), strict=True), strict=True)
        )
        self._settings = {
            tag: sides[0].settings.changed(segments=self._fields, features=[])
            for tag, sides in self._parts.items()
        }
        self._breakdowns = {tag: self._breakdowns_of(tag, now) for tag in self._states}
        for field, segments in self._segments.items():
            if (ids := segments.apply_renames()) is not None:
                self._renumber(field, ids)
        self.rules = [rule for tag in self._states for rule in self._rules_of(tag, rules)]

    def _breakdowns_of(self, tag: str | None, now: int) -> ByField:
        state, settings = self._states[tag], self._settings[tag]
        state.breakdowns = kept_states(state.breakdowns, self._segments, now)
        context, kept = self.models[0].context, self.models[0].counts.kept
        readers = Readers(kept.windows_and_all, {}, context.history, has_own_history=True)
        return {
            field: Breakdown(
                *(stored, settings, self._segments[field]),
                *(schema_of(settings, PAIRS, field, context.former), readers, now),
            )
            for field, stored in state.breakdowns.items()
        }

    def _rules_of(self, tag: str | None, rules: list[WorseRule]) -> list[WorseEvaluator]:
        model, version = self._parts[tag][1], self.state.model and self.pair.challenger
        context = RuleContext(
            *(model.name, model.counts, model.context.transitions, True),
            *(model.window, self.pair.champion, version),
        )
        chosen: list[Rule] = [
            rule
            for rule in rules
            if not self.state.tags or (rule.is_by_class == bool(tag) and rule.class_ in (None, tag))
        ]
        return cast(list[WorseEvaluator], evaluators_for(chosen, context, self._states[tag].rules))

    def reads(self, model: str) -> bool:
        return any(compared.name == model for compared in self.models)

    @property
    def _all_breakdowns(self) -> list[Breakdown]:
        return [
            breakdown for by_field in self._breakdowns.values() for breakdown in by_field.values()
        ]

    def flush(self) -> None:
        for breakdown in self._all_breakdowns:
            breakdown.flush()

    def add(self, outcomes: dict[str, Outcomes]) -> None:
        sides = [
            self._of_side(*side, outcomes)
            for side in zip(self.models, self.pair.names, strict=True)
        ]
        most = min(MOST_WAITING, MOST_WAITING * PAIRINGS_OF_FULL_SIZE // len(self._states))
        for tag, *of_part in zip(self._states, *sides, strict=True):
            settings = [model.configured for model in self._parts[tag]]
            pairs = Pairing(self._states[tag].pairing, settings, self._fields, most).add(of_part)
            if not pairs:
                continue
            for breakdown in self._breakdowns[tag].values():
                breakdown.add(breakdown.segmented(pairs))
            if not tag:
                self._note_disagreements(pairs)

    def _of_side(
        self, model: Model, name: str, outcomes: dict[str, Outcomes]
    ) -> Sequence[Outcomes | None]:
        """Gives the outcomes of the champion or the challenger, for the model and each tag."""
        rows = outcomes.get(model.name)
        if rows and self.state.model:
            has_versions = VERSION in model.settings.segments
            rows = of_version(rows, model.configured, name) if has_versions else None
        rows = rows and rows.where(rows.counted_since(self.state.since))
        return model.outcomes_by_part(rows) if rows else [None] * len(self._states)

    def _note_disagreements(self, pairs: Outcomes) -> None:
        are_right = pairs.predicted == pairs.label, pairs.values[0] == pairs.label
        for ids, one, other in zip(self.state.only_right, are_right, are_right[::-1], strict=True):
            rows = np.flatnonzero(one & ~other)
            for row in np.union1d(rows[pairs.sign[rows] < 0], rows[-_IDS_KEPT:]).tolist():
                ids[:] = [id_ for id_ in ids[1 - _IDS_KEPT :] if id_ != pairs.ids[row]]
                ids += [pairs.ids[row]] * int(pairs.sign[row])

    def evaluate(self, now: int, view_of: Callable[[Model], ModelView]) -> None:
        if not self.rules:
            return
        for model in self.models:
            model.advance(now)
        views = {model.name: view_of(model) for model in dict.fromkeys(self.models)}
        spans = {rule.span.definition for rule in self.rules}
        spans_used = [span for span in self._spans if span.definition in {"all", *spans}]
        windows = self.view(now, [views[m.name] for m in self.models], spans_used).windows
        by_definition = {span.definition: windows[span.name] for span in spans_used}
        for rule in self.rules:
            point = Point(now, self.models[1].state.events)
            rule.evaluate(by_definition[rule.span.definition], point)

    def unarchived(self, take: bool = False) -> dict[str | None, ComparedPart]:
        """By tag."""
        model, names = self.models[1].name, msgspec.json.encode(self.pair.names).decode()
        return {
            tag: ComparedPart(
                model, self._settings[tag], unarchived_of(by_field, f"{PAIRS} {names}", take)
            )
            for tag, by_field in self._breakdowns.items()
        }

    def view(
        self, now: int, views: list[ModelView], spans: list[Span] | None = None
    ) -> ComparisonView:
        """`views` are those of its models."""
        versions = self.models[0].counts.segments.get(VERSION)
        field = VERSION if self.state.model else None
        view = ComparisonView(
            *(*self.pair.names, self.state.model),
            (self.state.only_right[0][::-1], self.state.only_right[1][::-1]),
            self.unarchived(),
            {tag: labeled_by_period([*dict.fromkeys(m)], field) for tag, m in self._parts.items()},
            versions.names if versions else [],
        )
        windows = {}
        for span in spans or self._spans:
            tables = {
                (tag, field): (breakdown.segments, table_of(breakdown.window(span).contents(now)))
                for tag, by_field in self._breakdowns.items()
                for field, breakdown in by_field.items()
            }
            models = [view_in(span, m, v) for m, v in zip(self.models, views, strict=True)]
            windows[span.name] = view.window(models, span.name, tables)
        whole = windows[ALL_TIME.name]
        return replace(view, windows={n: replace(w, all_time=whole) for n, w in windows.items()})

    def remove_segment(self, field: str, name: str, now: int) -> None:
        if field in self._segments:
            self.flush()
            self._renumber(field, self._segments[field].remove([name], now))

    def _renumber(self, field: str | None, ids: Ints) -> None:
        for breakdown in (b for b in self._all_breakdowns if b.field == field):
            breakdown.renumber(ids)

    def rewind_clock(self, now: int) -> None:
        self.state.since = min(self.state.since, now)
        for breakdown in self._all_breakdowns:
            breakdown.rewind_clock(now)
        for segments in self._segments.values():
            segments.rewind_clock(now)
        for rule in self.rules:
            rule.rewind_clock(now)
