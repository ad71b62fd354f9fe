"""The settings of one model."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self, cast

from pydantic import BaseModel, ConfigDict, Field

from monitor.config.values import (
    Cost,
    Name,
    Number,
    OneOrMore,
    Period,
    Positive,
    ScoreField,
    Span,
    Threshold,
    Time,
    WindowSetting,
    parse_window,
)
from monitor.text import fold
from monitor.times import DAY

CROSSED, CROSSED_VALUES = "*", " \N{MULTIPLICATION SIGN} "  # between two fields, and their values
DEFAULT_THRESHOLD = 0.5
NO_FIELD = "none"  # in place of a name: no field has this role, whatever it is called
VERSION = "version"  # the segment field of a model's versions
BY_VERSION = f"*{VERSION}*"  # before a segment field: its crossing with the versions
MOST_TAGS = 52  # a set of tags is kept as the bits of a float
NO_TAG, SOME_TAG = "no tag", "some tag"
DEFAULT_WINDOWS = [parse_window(name) for name in ("5m", "1h", "24h", "7d", "30d", "10000")]

_MOST_SEGMENTS = 30_000  # their ids have 16 bits

Fraction = Annotated[Number, Field(gt=0, le=1)]
Bands = Annotated[list[Number], Field(min_length=1, max_length=100), OneOrMore]


class Section(BaseModel):
    """A part of the config, which refuses keys that it does not know."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )

    def given(self, keys: type["Section"]) -> dict[str, Any]:
        """Those settings of the kind `keys` that were set here, not left to their default."""
        return {
            key: getattr(self, key) for key in self.model_fields_set if key in keys.model_fields
        }


class Fields(Section):
    """Where a value is found, if not under its usual name."""

    id: Name | Annotated[list[Name], Field(min_length=1, max_length=16)] | None = None
    timestamp: Name | None = None
    model: Name | None = None
    version: Name | None = None
    score: ScoreField | None = None
    prediction: Name | None = None
    label: Name | None = None
    labeler: Name | None = None
    weight: Name | None = None  # it has no usual name

    def overlaid(self, other: "Fields") -> "Fields":
        return Fields(**{**self.model_dump(), **other.model_dump(exclude_none=True)})


class Costs(Section):
    """Gives the cost of one error of each kind, as a number or the field that holds it."""

    false_negative: Cost
    false_positive: Cost

    @property
    def fields(self) -> list[str]:
        costs = self.false_negative, self.false_positive
        return list(dict.fromkeys(cost for cost in costs if isinstance(cost, str)))


class ReferencePeriod(Section):
    """The predictions that the user states to be normal."""

    since: Time
    until: Time


class ModelSettings(Section):
    """Settings of one model. At the top level they are the defaults for every model."""

    fields: Fields = Fields()
    names: Annotated[list[Name], Field(max_length=100), OneOrMore] = []  # patterns of its versions
    windows: Annotated[list[WindowSetting], Field(min_length=1, max_length=16), OneOrMore] = (
        DEFAULT_WINDOWS
    )
    positive: Name | None = None
    negative: Name | None = None
    classes: Annotated[list[Name], Field(min_length=2, max_length=256)] | None = None
    tags: Annotated[list[Name], Field(min_length=1, max_length=MOST_TAGS), OneOrMore] | None = None
    top_k: Annotated[list[Annotated[int, Field(ge=1)]], Field(max_length=16), OneOrMore] = []
    threshold: Threshold = DEFAULT_THRESHOLD
    score_of: Literal["positive", "prediction"] = "positive"
    missing_labels: Annotated[list[Name], Field(max_length=100), OneOrMore] = []
    prediction_aliases: Annotated[dict[Name, Name], Field(max_length=1000)] = {}
    segments: Annotated[list[Name], Field(max_length=16), OneOrMore] = []
    bands: dict[Name, Bands] = {}  # by field: the edges between its segments
    rename: dict[Name, Annotated[dict[Name, Name], Field(max_length=1000)]] = {}  # by field
    features: Annotated[list[Name], Field(max_length=256), OneOrMore] = []
    reference: ReferencePeriod | None = None
    label_wait: Period = 180 * DAY
    unlabeled: Literal["negative", "negative_unless_flagged"] | None = None
    repeated_ids: Literal["same_case", "separate"] | None = None
    trusted_labelers: Annotated[list[Name], Field(max_length=100), OneOrMore] = []
    beta: Positive | None = None
    costs: Costs | None = None
    target_recall: Fraction = 0.95
    target_precision: Fraction = 0.9
    auc_bins: Annotated[int, Field(ge=16, le=1_000_000)] = 2048
    max_segments: Annotated[int, Field(ge=1, le=_MOST_SEGMENTS)] = 1000
    max_cases: Annotated[int, Field(ge=0, le=1_000_000)] = 10_000

    @cached_property
    def class_names(self) -> list[str]:
        """The name of each class id; in a binary model, the negative and then the positive."""
        if self.classes:
            return self.classes
        if self.tags:
            return [NO_TAG, SOME_TAG]
        if self.positive is None:
            return ["0", "1"]
        return [self.negative or f"not {self.positive}", self.positive]

    @cached_property
    def reported_classes(self) -> dict[str, int]:
        """The classes that have metrics, by name and id. Each has one column of scores."""
        numbered = {name: number for number, name in enumerate(self.scored_classes)}
        return numbered or {self.class_names[1]: 1}

    @property
    def scored_classes(self) -> list[str]:
        """The classes or tags of a model that has a score for each; none for a binary model."""
        return self.classes or self.tags or []

    @property
    def has_confidence(self) -> bool:
        """Whether one number may stand in place of the scores, since it does not imply them."""
        return len(self.class_names) > 2

    def threshold_of(self, name: str) -> float:
        given = self.threshold
        return given.get(name, DEFAULT_THRESHOLD) if isinstance(given, dict) else given

    def changed(self, **changes: Any) -> Self:
        kind: Any = type(self)
        return cast(Self, kind.model_construct(None, **self.given(kind) | changes))

    @cached_property
    def numbers(self) -> dict[str, str]:
        """The field of each number that an event carries after its scores, by a stored key.

        A label may bring its own weight and costs. The prediction's weight is kept beside them.
        """
        numbers = {feature: feature for feature in self.features}
        if weight := self.fields.weight:
            numbers |= {number_key(key, weight): weight for key in ("weight", "prediction weight")}
        costs = self.costs.fields if self.costs else []
        numbers |= {number_key("cost", field): field for field in costs}
        numbers |= {CONFIDENCE: ""} if self.has_confidence else {}
        numbers |= {HAS_ANY_FLAG: ""} if isinstance(self, TagSettings) else {}
        numbers |= {APPROXIMATE: ""} if self.trusted_labelers else {}
        return numbers | dict.fromkeys(TAG_SETS if self.tags else (), "")

    @cached_property
    def label_numbers(self) -> list[str]:
        """The keys of the numbers that a label may bring."""
        weight = number_key("prediction weight", self.fields.weight or "")
        of_predictions = {*self.features, *TAG_SETS, APPROXIMATE, CONFIDENCE, weight}
        return [key for key in self.numbers if key not in of_predictions]

    @cached_property
    def interpretation(self) -> dict[str, Any]:
        """The settings that say what a row's values mean."""
        keys = {"fields", "negative", "threshold", "score_of", "missing_labels"}
        return self.model_dump(include={*keys, "prediction_aliases"})

    @cached_property
    def segment_columns(self) -> list[str]:
        """The segment fields that an event carries. Any event may turn out to have a version."""
        return list(dict.fromkeys([*self.segments, VERSION]))

    @cached_property
    def crossed_fields(self) -> dict[str, str]:
        """The name under which each segment field is also counted by version."""
        return {f: BY_VERSION + f for f in self.segments if VERSION not in parts_of(f)}

    @cached_property
    def counted_fields(self) -> list[str]:
        """The segment fields that have a breakdown, also those crossed with the version."""
        return [*self.segments, *(self.crossed_fields.values() if VERSION in self.segments else ())]

    def cap_of(self, field: str) -> int:
        is_crossed = field.startswith(BY_VERSION)
        return min(4 * self.max_segments, _MOST_SEGMENTS) if is_crossed else self.max_segments

    @cached_property
    def segment_fields(self) -> list[str]:
        """The fields of the input from which the `segments` are made."""
        return list(dict.fromkeys(f for name in self.segments for f in (name, *parts_of(name))))

    def renamed(self, field: str, value: str) -> str:
        if not self.rename:
            return value
        fields, values = parts_of(field), value.split(CROSSED_VALUES)
        if len(fields) == 1 or len(values) != len(fields):
            fields, values = [field], [value]
        pairs = zip(fields, values, strict=True)
        return CROSSED_VALUES.join(self.rename.get(f, {}).get(v, v) for f, v in pairs)

    @property
    def windows_and_all(self) -> list[Span]:
        return list({span.definition: span for span in (*self.windows, Span("all"))}.values())

    def has_window(self, span: Span | None) -> bool:
        """Whether the model has this window. None stands for one that a rule chooses itself."""
        return span is None or any(span.definition == w.definition for w in self.windows)

    @property
    def idle_after(self) -> int:
        """How long after its last event a name has nothing in a time window."""
        longest = max(span.duration or 0 for span in self.windows)
        return longest + longest // 60 or DAY

    def trusts(self, labeler: str) -> bool:
        return fold(labeler) in map(fold, self.trusted_labelers)

    def assumes_negative(self, predicted: int) -> bool:
        """Whether a prediction of this class that gets no label is taken as truly negative."""
        return self.unlabeled == "negative" or (self.unlabeled is not None and predicted == 0)


class TagSettings(ModelSettings):
    """Settings of the binary model that counts one tag."""

    @classmethod
    def of(cls, tag: str, whole: ModelSettings) -> "TagSettings":
        same = cls.model_construct(None, **whole.given(cls))
        return same.changed(tags=None, positive=tag, threshold=whole.threshold_of(tag))


def parts_of(segment: str) -> list[str]:
    """The fields of `site*sex`."""
    return [part.strip() for part in segment.split(CROSSED) if part.strip()] or [segment]


def number_key(role: str, field: str) -> str:
    """Gives the key of a number. A line feed keeps it apart from the names of features."""
    return f"\n{role} {field}"


APPROXIMATE = number_key("label", "approximate")  # what the labelers that are not trusted said
CONFIDENCE = number_key("score", "of the prediction")
HAS_ANY_FLAG = number_key("tags", "any predicted")  # only in the model of one tag
TAG_SETS = number_key("tags", "predicted"), number_key("tags", "labeled")  # the last numbers
