"""Stored format 1, field by field. It is released, so nothing here may change."""

from typing import Any, Literal

import msgspec

from monitor.events.records import Array, Record

Key = tuple[int, int]
FeedEntry = tuple[str, str, str, int | float]
RejectedRow = tuple[int, str, int, str, str]


class Cells(Record):
    keys: Array
    counts: Array


class Histograms(Record):
    group: Array
    level: Array
    low: Array
    high: Array
    negatives: Array
    positives: Array


class Tally(Record):
    cells: Cells
    histograms: dict[str, Histograms]  # under "CLASS:" for scores, or "CLASS:FEATURE"


class TimeWindow(Record):
    since: int
    oldest: int
    steps: list[tuple[int, list[Tally]]]


class CountWindow(Record):
    groups: list[tuple[int, list[Array]]]


class AllTimeWindow(Record):
    since: int
    parts: list[Tally]
    seen: int
    width: int
    stretches: list[tuple[int, Cells]]


class Breakdown(Record):
    cap: int
    segments: list[str]
    features_since: dict[str, int]
    counted: Cells
    retracted: Cells
    windows: dict[str, dict[str, Any]]  # the key tells the kind: "all", "50" or "60000000us"


class Subject(Record):
    name: str
    severity: str
    model: str
    class_name: str | None
    field: str | None
    segment: str | None


class Change(Record):
    subject: Subject
    state: Literal["firing", "resolved"]
    time: int
    event: int
    fired: int
    summary: str
    evidence: dict[str, Any]
    labels: dict[str, str]
    annotations: dict[str, str]


class Rule(Record):
    meaning: list[Any]
    firing: list[tuple[Key, Change]]


class ThresholdRule(Rule):
    limits: tuple[float | None, float | None, int]
    pending: list[tuple[Key, int]]
    fine: list[Key]
    news: list[Key]


class SilenceRule(Rule):
    heard: list[tuple[int, int]]
    deaf_until: int


class Stretch(Record):
    cases: int
    misses: int
    began: int | None


class Baseline(Record):
    given: float | None
    learned: Stretch
    cleared: Stretch
    stage_left: int


class Rise(Record):
    statistic: float
    cusum: float
    suspect: Stretch


class SpikeTest(Record):
    baseline: Baseline
    rises: list[Rise]
    firing: bool
    incident: Stretch
    recovery: list[float]


class OpenStep(Record):
    cases: int
    misses: int
    credit: float
    spread: dict[int, int]


class Series(Record):
    test: SpikeTest
    cases: int
    step: OpenStep | None
    ids: list[str | None]
    spreads: list[dict[int, int]]


class TimeCredit(Record):
    period: int
    last: int | None
    pots: list[float]


class SpikeRule(Rule):
    began: int | None
    open_step: tuple[int, int] | None
    series: list[tuple[Key, Series]]
    credit: list[tuple[int, TimeCredit | None]]
    numbering: list[int | str]


class Model(Record):
    classes: list[str]
    events: int
    last_label: int | None
    breakdowns: dict[str, Breakdown]
    rules: dict[str, dict[str, Any]]  # the second item of "meaning" tells the kind


class Checkpoint(Record):
    config: dict[str, Any]
    now: int
    models: dict[str, Model]
    feed: list[FeedEntry]
    rejected: dict[str, int]
    examples: list[RejectedRow]
    history: list[Change]


class Factor(Record):
    codes: Array
    names: list[str]


class Outcomes(Record):
    model: str
    time: Array
    truth: Array
    predicted: Array
    values: list[Array]
    segments: list[Factor]
    ids: list[str | None]
    moment: Array
    weight: Array
    token: Array
    counted: Array
    labeled: Array


class Update(Record):
    """An entry of the journal."""

    now: int
    outcomes: list[Outcomes]
    feed: list[FeedEntry]
    rejected: dict[str, int]
    examples: list[RejectedRow]


class WorkerMark(Record):
    first: int
    last: tuple[int, int]
    pending: dict[str, dict[str, int]]
    changes: list[tuple[int, int]]


def window(definition: str, stored: dict[str, Any]) -> TimeWindow | CountWindow | AllTimeWindow:
    if definition == "all":
        return msgspec.convert(stored, AllTimeWindow)
    if definition.endswith("us"):
        return msgspec.convert(stored, TimeWindow)
    return msgspec.convert(stored, CountWindow)


def rule(stored: dict[str, Any]) -> ThresholdRule | SilenceRule | SpikeRule:
    match stored.get("meaning"):
        case [_, "silence"]:
            return msgspec.convert(stored, SilenceRule)
        case [_, "false_negatives" | "false_positives", *_]:
            return msgspec.convert(stored, SpikeRule)
    return msgspec.convert(stored, ThresholdRule)
