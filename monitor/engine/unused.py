"""Says which counts a config has no use for, takes them from a checkpoint, and puts them back.

What comes back lacks the events that came meanwhile, and ignores their corrections.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import structs

from monitor.alerts.kinds import AnyRuleState, kind_of
from monitor.config.models import CROSSED, ModelSettings
from monitor.config.monitoring import Monitoring
from monitor.counts.breakdown import BreakdownState
from monitor.counts.calendar import Period
from monitor.counts.model import Kind
from monitor.counts.segments import SegmentsState
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.comparison import ComparisonState
from monitor.engine.model import Model, ModelState
from monitor.events.feed import FeedCounter
from monitor.events.records import Record
from monitor.stats.arrays import Ints
from monitor.times import NEVER


class Part(NamedTuple):
    """Names some of a model's counts, by the settings under which they have their meaning."""

    kind: Literal["model", "field", "comparison", "rule"]
    model: str
    classes: str
    name: str = ""  # of the segment field, the champion or the rule
    max_segments: int = 0
    settings: str = ""  # of the rule

    def __str__(self) -> str:
        model, field = f"model {self.model} with {self.classes}", self.name.lstrip(CROSSED)
        return {
            "model": f"the windows, counters and waiting ids of {model}",
            "field": f"the windows by {field} (`max_segments: {self.max_segments}`) of {model}",
            "comparison": f"the comparison of {self.name} and {model}",
            "rule": f"the baselines of {self.name} for {model}",
        }[self.kind]


class UnusedModel(Record):
    """A model without its segment fields, which are parts of their own."""

    state: ModelState
    feed: list[tuple[FeedCounter, str, int | float]]  # what is pending is counted again


class UnusedField(Record):
    """The segments of one field, with their counts for the model and then for each tag."""

    segments: SegmentsState
    breakdowns: list[dict[Kind, BreakdownState]]


class UnusedRule(Record):
    """What one rule has learned, for the model and then for each tag."""

    states: list[AnyRuleState | None]  # None for a tag that it does not watch
    segments: dict[str, SegmentsState]  # by field: what its segment ids stand for

    def new_ids(self, model: ModelState) -> Iterator[tuple[str, Ints]]:
        """For each field in which a segment has left since: each old id's new one, or -1."""
        for field in self.segments.keys() & model.segments.keys():
            old, new = (
                zip(state.names, state.admitted_at.tolist(), strict=True)
                for state in (self.segments[field], model.segments[field])
            )
            places = {segment: at for at, segment in enumerate(new)}
            ids = np.array([places.get(segment, -1) for segment in old], int)
            if (ids != np.arange(len(ids))).any():
                yield field, ids


CONTENTS: dict[str, Any] = {
    "model": UnusedModel,
    "field": UnusedField,
    "comparison": ComparisonState,
    "rule": UnusedRule,
}


def parts_used_by(monitoring: Monitoring, models: Iterable[str]) -> list[Part]:
    """Each model comes before its other parts."""
    parts = []
    for name in filter(monitoring.takes, dict.fromkeys(models)):
        settings = monitoring.settings_of(name)
        parts.append(model := model_part(name, settings))
        parts += [
            Part("field", name, model.classes, f, settings.max_segments)
            for f in (*settings.segment_columns, *settings.crossed_fields.values())
        ]
        parts += [
            Part("comparison", name, model.classes, pair.champion)
            for pair in monitoring.compare
            if pair.challenger == name
        ]
        for rule in monitoring.rules_of(name):
            if key := kind_of(rule, settings).baseline_key(rule, settings):
                parts.append(Part("rule", name, model.classes, rule.name, 0, repr([rule.per, key])))
    return parts


def model_part(name: str, settings: ModelSettings) -> Part:
    kind = "tags" if settings.tags else "classes" if settings.classes else "the positive class"
    return Part("model", name, f"{kind} {', '.join(map(repr, settings.reported_classes))}")


def content_of(part: Part, checkpoint: Checkpoint) -> Any:
    """None if the part has counted nothing. It shares its arrays with the checkpoint."""
    feed = [(*key[1:], count) for key, count in checkpoint.feed.items() if key[0] == part.model]
    if not (feed and (state := checkpoint.models.get(part.model))):
        return None
    if part.kind == "comparison":
        comparison = checkpoint.comparisons.get((part.name, part.model))
        tags = comparison and {t: structs.replace(s, rules={}) for t, s in comparison.tags.items()}
        return comparison and structs.replace(comparison, rules={}, tags=tags)
    if part.kind == "model":
        return UnusedModel(_without_fields(state), [row for row in feed if row[0] != "pending"])
    if part.kind == "rule":
        rules = [s.rules.get(part.name) for s in (state, *state.tags.values())]
        return UnusedRule(rules, state.segments)
    if part.name not in state.segments:  # as `version` is, until there is one
        return None
    breakdowns = [
        {
            kind: _closed(by_field[part.name], checkpoint.now)
            for kind, by_field in s.counts.breakdowns.items()
        }
        for s in (state, *state.tags.values())
    ]
    segments = state.segments[part.name]
    return UnusedField(segments, breakdowns) if segments.names else None


def put_back(part: Part, content: Any, checkpoint: Checkpoint) -> None:
    """The engine must be configured next, with settings that use the part."""
    if isinstance(content, UnusedModel):
        checkpoint.models[part.model] = content.state
        checkpoint.feed.update(Counter({(part.model, c, d): n for c, d, n in content.feed}))
    elif isinstance(content, ComparisonState):
        checkpoint.comparisons[part.name, part.model] = content
    elif not (state := checkpoint.models.get(part.model)):
        return
    elif isinstance(content, UnusedRule):
        for model, rule in zip((state, *state.tags.values()), content.states, strict=True):
            if rule:
                rule.close_incidents(checkpoint.now)
                model.rules[part.name] = rule
    else:
        state.segments[part.name] = content.segments
        for model, by_kind in zip((state, *state.tags.values()), content.breakdowns, strict=True):
            model.counts.delays.drop(part.name)
            for kind, by_field in model.counts.breakdowns.items():
                by_field[part.name] = by_kind.get(kind) or BreakdownState(checkpoint.now)


def resume(part: Part, content: Any, model: Model, now: int) -> None:
    """Tells the rules that came back of the gap, once the engine has been configured."""
    if isinstance(content, UnusedModel):
        model.resume(now)
    elif isinstance(content, UnusedRule):
        for rule in (rule for rule in model.rules if rule.rule.name == part.name):
            rule.resume(now)
            for field, ids in content.new_ids(model.state):
                rule.renumber(field, ids, model.point, "its segment has left")


def _without_fields(state: ModelState) -> ModelState:
    """Its alerts are resolved as it goes, so the rules that fire start afresh."""
    whole = {kind: {None: by_field[None]} for kind, by_field in state.counts.breakdowns.items()}
    return structs.replace(
        state,
        counts=structs.replace(state.counts, breakdowns=whole),
        segments={},
        rules={name: rule for name, rule in state.rules.items() if not rule.firing},
        tags={tag: _without_fields(of_tag) for tag, of_tag in state.tags.items()},
    )


def _closed(state: BreakdownState, now: int) -> BreakdownState:
    """So that it takes no retraction of a row that is counted while it is unused."""
    layers = [
        structs.replace(layer, counted=Period(layer.counted.since, now + 1))
        if layer.counted.until == NEVER
        else layer
        for layer in state.layers
    ]
    return structs.replace(state, layers=layers)
