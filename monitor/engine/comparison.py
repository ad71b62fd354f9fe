"""One comparison: the windows of its pairs, and the rules on them."""

from functools import partial

import numpy as np

from monitor.alerts.alert import AlertTransition
from monitor.alerts.evaluator import Point, RuleContext
from monitor.alerts.worse import WorseEvaluator
from monitor.config.monitoring import Rule
from monitor.config.values import Span
from monitor.counts.breakdown import Breakdown
from monitor.counts.pairing import Pairing
from monitor.counts.queue import Queue
from monitor.counts.schemas import pair_schema
from monitor.counts.segments import Segments
from monitor.engine.model import Model
from monitor.events.outcomes import Outcomes
from monitor.figures.comparisons.view import ComparedWindow, ComparisonView
from monitor.store.records import engine as records

_IDS_KEPT = 100
_STRIDES = 16, 1 << 14  # the fewest and the most outcomes between two evaluations


class Comparison:
    """It has the champion's windows, and `all`."""

    def __init__(
        self, models: list[Model], rules: list[Rule], since: int, transitions: list[AlertTransition]
    ) -> None:
        self.champion, self.challenger = self._models = models
        own, other = (each.settings for each in models)
        fields = [field for field in own.segments if field in other.segments]
        self._spans = list({s.definition: s for s in (*own.windows, Span("all"))}.values())
        settings = own.changed(segments=fields, features=[])
        self._pairing, self._since = Pairing((own, other), fields), since
        self._only_right: tuple[list[str], list[str]] = [], []
        self._segments: dict[str | None, Segments] = {None: Segments(1, str, [""])} | {
            field: Segments(own.max_segments, partial(own.renamed, field), []) for field in fields
        }
        self._breakdowns = {
            field: Breakdown(settings, field, each, pair_schema(own, field), self._spans, since, {})
            for field, each in self._segments.items()
        }
        context = RuleContext(
            *(self.challenger.name, other, self._breakdowns, transitions, True),
            *(self.challenger.window, self.challenger.past.recent),
        )
        self.rules = [WorseEvaluator(r, context, self.champion.name) for r in rules if r.worse]

    @property
    def names(self) -> tuple[str, str]:
        return self.champion.name, self.challenger.name

    def evaluation_times(self, outcomes: dict[str, Outcomes]) -> list[int]:
        """As the challenger's outcomes grow by a sixteenth, and eight times in a count window."""
        if not (self.rules and (own := outcomes.get(self.challenger.name))):
            return []
        events = self.challenger.events + np.cumsum(own.sign, dtype=np.int64)
        longest = min([_STRIDES[1], *(r.span.count // 8 for r in self.rules if r.span.count)])
        strides = 2 ** np.log2(np.maximum(np.minimum(events / 16, longest), _STRIDES[0])).astype(
            int
        )
        return list(np.unique(own.processed_at[events % strides == 0]).tolist())

    def add(self, outcomes: dict[str, Outcomes]) -> None:
        sides = [outcomes.get(name) for name in self.names]
        sides = [each and each.where(each.counted_since(self._since)) for each in sides]
        if not (pairs := self._pairing.add(sides)):
            return
        for breakdown in self._breakdowns.values():
            breakdown.add(breakdown.segmented(pairs))
        are_right = pairs.predicted == pairs.label, pairs.values[0] == pairs.label
        for ids, one, other in zip(self._only_right, are_right, are_right[::-1], strict=True):
            rows = np.flatnonzero(one & ~other)
            for row in np.union1d(rows[pairs.sign[rows] < 0], rows[-_IDS_KEPT:]).tolist():
                ids[:] = [each for each in ids[1 - _IDS_KEPT :] if each != pairs.ids[row]]
                ids += [pairs.ids[row]] * int(pairs.sign[row])

    def evaluate(self, now: int) -> None:
        for model in self._models if self.rules else ():
            model.advance(now)
        for rule in self.rules:
            rule.evaluate(self._window(rule.span, now), Point(now, self.challenger.events))

    def view(self, now: int) -> ComparisonView:
        windows = {span.name: self._window(span, now) for span in self._spans}
        return ComparisonView(
            *self.names, windows, (self._only_right[0][::-1], self._only_right[1][::-1])
        )

    def _window(self, span: Span, now: int) -> ComparedWindow:
        name = next(own.name for own in self._spans if own.definition == span.definition)
        tables = {}
        for field, breakdown in self._breakdowns.items():
            breakdown.windows.advance(now)
            tables[field] = breakdown.segments, breakdown.view().windows[name].table
        one, other = (model.window(None, _nearest(span, model)) for model in self._models)
        timed = _nearest(Span("all"), self.champion)
        return ComparedWindow(
            tables[None][1],
            {field: each for field, each in tables.items() if field},
            (one.table, other.table),
            (self._breakdowns[None].held[0], sum(model.events for model in self._models)),
            one.estimate or self.champion.window(None, timed).estimate,
            {at: name for name, at in self.champion.settings.reported_classes.items()},
        )

    def remove_segment(self, field: str, name: str, now: int) -> None:
        if field in self._segments:
            self._breakdowns[field].renumber(self._segments[field].remove([name], now))

    def set_back(self, now: int) -> None:
        self._since = min(self._since, now)
        for field, breakdown in self._breakdowns.items():
            breakdown.set_back(now)
            self._segments[field].set_back(now)
        for rule in self.rules:
            rule.set_back(now)

    def save(self) -> records.Comparison:
        return records.Comparison(
            *self.names,
            since=self._since,
            waiting=[chunk.rows for chunk in self._pairing.waiting.chunks],
            only_right=(list(self._only_right[0]), list(self._only_right[1])),
            segments={field or "": each.save() for field, each in self._segments.items()},
            breakdowns={field or "": each.save() for field, each in self._breakdowns.items()},
            rules={each.rule.name: each.save() for each in self.rules},
        )

    def restore(self, stored: records.Comparison) -> None:
        self._since, self._only_right = stored.since, stored.only_right
        self._pairing.waiting = Queue.of(stored.waiting)
        for field, breakdown in self._breakdowns.items():
            segments = stored.segments.get(field or "")
            if segments and segments.cap == self._segments[field].cap:
                self._segments[field].restore(segments)
                breakdown.restore(stored.breakdowns[field or ""])
                if (ids := self._segments[field].apply_renames()) is not None:
                    breakdown.renumber(ids)
        for each in self.rules:
            if each.rule.name in stored.rules:
                each.restore(stored.rules[each.rule.name])


def _nearest(span: Span, model: Model) -> Span:
    """Of the model's own windows: that one, or else its longest in time."""
    return max(
        model.settings.windows,
        key=lambda own: (own.definition == span.definition, not own.count, own.duration or np.inf),
    )
