"""The settings of each kind of alert rule. A rule's kind is the one kind's key that it has."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PlainValidator, SerializeAsAny

from monitor.config.models import ModelSettings, Section
from monitor.config.values import (
    BudgetSetting,
    Duration,
    Name,
    Number,
    Period,
    PeriodOrAuto,
    WindowSetting,
)
from monitor.stats.metrics.declarations import PREDICTION_METRICS, TOP_K, is_by_class

ComparedMetric = Literal[
    "recall", "precision", "specificity", "accuracy", "roc_auc", "recall_at_same_share"
]
_Count = Annotated[int, Field(ge=1)]


class Rule(Section):
    """The keys that every rule has."""

    key: ClassVar[str]  # which marks a rule as one of this kind
    has_baseline: ClassVar[bool] = False  # which `monitor accept` can change

    name: Name
    model: Name | None = None
    class_: Name | None = Field(None, alias="class")
    per: Name | None = None
    severity: Name = "warning"
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}

    @property
    def is_by_class(self) -> bool:
        """Whether each class or tag is judged by itself."""
        return True

    @property
    def watches_predictions(self) -> bool:
        """Whether it has a use for predictions that never get a label."""
        return False

    def fits(self, settings: ModelSettings) -> bool:
        """Whether a model has all that the rule names."""
        has_class = self.class_ in (None, *settings.reported_classes)
        return has_class and self.per in (None, *settings.segment_columns)


class ThresholdRule(Rule):
    """A windowed metric is below or above a limit."""

    key = "metric"

    metric: str
    window: WindowSetting | None = None
    below: Number | None = None
    above: Number | None = None
    min_events: _Count = 1
    for_: Duration = Field(0, alias="for")
    feature: Name | None = None
    k: _Count | None = None

    @property
    def is_by_class(self) -> bool:
        return is_by_class(self.metric)

    @property
    def watches_predictions(self) -> bool:
        return self.metric in PREDICTION_METRICS

    def fits(self, settings: ModelSettings) -> bool:
        ks = settings.top_k
        return (
            super().fits(settings)
            and settings.has_window(self.window)
            and self.feature in (None, *settings.features)
            and (self.metric != TOP_K or (self.k or min(ks, default=0)) in ks)
        )


class SpikeRule(Rule):
    """The share of cases that are missed has risen."""

    key, has_baseline = "spike", True

    spike: Literal["false_negatives", "false_positives"]
    baseline: Number | None = None
    false_alarm_every: BudgetSetting | None = None
    step: Period | None = None


class DriftRule(Rule):
    """The predictions are unlike those of the reference."""

    key, has_baseline = "drift", True

    drift: Literal["scores", "predicted_rate"]
    window: WindowSetting | None = None
    above: Number | None = None
    min_events: _Count = 1
    false_alarm_every: Period | None = None

    @property
    def watches_predictions(self) -> bool:
        return True

    def fits(self, settings: ModelSettings) -> bool:
        has_time = any(span.duration for span in settings.windows)
        return super().fits(settings) and has_time and settings.has_window(self.window)


class WorseRule(Rule):
    """A challenger is worse than its champion."""

    key = "worse"

    worse: ComparedMetric
    window: WindowSetting | None = None

    @property
    def is_by_class(self) -> bool:
        return self.worse != "accuracy"


class SilenceRule(Rule):
    """Labels have stopped coming."""

    key = "silent_for"

    silent_for: PeriodOrAuto

    @property
    def is_by_class(self) -> bool:
        return False


def keys_of(kind: type[Rule]) -> list[str]:
    return [field.alias or name for name, field in kind.model_fields.items()]


def _rule_of(given: Any) -> Rule:
    if isinstance(given, Rule):
        return given
    if not isinstance(given, dict):
        return Rule.model_validate(given)  # which says what is wrong
    keys = [kind.key for kind in Rule.__subclasses__()]
    given = {key: value for key, value in given.items() if value is not None or key not in keys}
    kinds = [kind for kind in Rule.__subclasses__() if kind.key in given]
    if len(kinds) == 1:
        return kinds[0].model_validate(given)
    known = {key for kind in Rule.__subclasses__() for key in keys_of(kind)} - {*keys_of(Rule)}
    Rule.model_validate({key: value for key, value in given.items() if key not in known})
    named = [f"`{key}`" for key in keys]
    raise ValueError(f"a rule needs exactly one of {', '.join(named[:-1])} and {named[-1]}")


AnyRule = Annotated[Rule, PlainValidator(_rule_of), SerializeAsAny()]
