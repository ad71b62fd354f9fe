"""Says which counts a config has no use for, takes them from a checkpoint, and puts them back.

What comes back lacks the events that came meanwhile, and ignores their corrections.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from msgspec import structs

from monitor.alerts.kinds import AnyRuleState
from monitor.config.models import CROSSED, ModelSettings
from monitor.config.monitoring import Monitoring
from monitor.counts.breakdown import BreakdownState
from monitor.counts.calendar import Period
from monitor.counts.model import Kind
from monitor.counts.segments import SegmentsState
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.comparison import ComparisonState
from monitor.engine.model import ModelState
from monitor.events.feed import FeedCounter
from monitor.events.records import Record
from monitor.times import NEVER


class Part(NamedTuple):
    """Names some of a model's counts, by the settings under which they have their meaning."""

    kind: Literal["model", "field", "comparison", "rule"]
    model: str
    classes: str
    name: str = ""  # of the segment field, the champion or the rule
    max_segments: int = 0

    def __str__(self) -> str:
        model, field = f"model {self.model} with {self.classes}", self.name.lstrip(CROSSED)
        return {
            "model": f"the windows, counters and waiting ids of {model}",
            "field": f"the windows by {field} (`max_segments: {self.max_segments}`) of {model}",
            "comparison": f"the comparison of {self.name} and {model}",
            "rule": f"the baseline of {self.name} for {model}",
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

    states: list[AnyRuleState | None]  # None where it fired, since its alerts are resolved
    segments: dict[str, list[str]]  # by field: the names that its segment ids stand for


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
        rules = monitoring.rules_of(name)
        parts += [Part("rule", name, model.classes, r.name) for r in rules if r.has_baseline]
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
        rules = (s.rules.get(part.name) for s in (state, *state.tags.values()))
        quiet = [rule if rule and not rule.firing else None for rule in rules]
        names = {field: segments.names for field, segments in state.segments.items()}
        return UnusedRule(quiet, names) if any(quiet) else None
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
        now = {field: segments.names for field, segments in state.segments.items()}
        if all(now.get(f, old)[: len(old)] == old for f, old in content.segments.items()):
            for model, rule in zip((state, *state.tags.values()), content.states, strict=True):
                model.rules |= {part.name: rule} if rule else {}
    else:
        state.segments[part.name] = content.segments
        for model, by_kind in zip((state, *state.tags.values()), content.breakdowns, strict=True):
            model.counts.delays.drop(part.name)
            for kind, by_field in model.counts.breakdowns.items():
                by_field[part.name] = by_kind.get(kind) or BreakdownState(checkpoint.now)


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
