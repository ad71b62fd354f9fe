"""Alerts and the state of rules, as stored."""

from typing import Any, Literal

from monitor.events.records import Array, Record
from monitor.store.records.spike import Key, SpikeState
from monitor.store.records.windows import Summaries


class AlertTransition(Record):
    rule: str
    severity: str
    model: str
    class_name: str | None
    field: str | None
    segment: str | None
    state: Literal["firing", "resolved"]
    time: int
    event: int
    fired: int
    summary: str
    evidence: dict[str, Any]
    labels: dict[str, str]
    annotations: dict[str, str]


class ThresholdState(Record, tag="threshold"):
    limits: tuple[float | None, float | None, int]  # `below`, `above` and `min_events`
    pending: list[tuple[Key, int]]
    within_limits: list[Key]
    with_new_cases: list[Key]
    changed_at: int | None
    rate_limit: int


class SilenceState(Record, tag="silence"):
    last_label: list[tuple[int, int]]
    grace_until: int


class DriftState(Record, tag="drift"):
    steps: list[tuple[int, list[Summaries]]]
    reference: list[Summaries]
    usual: list[tuple[int, int, Array]]  # an hour, the number of inputs, and their gaps
    judged: list[Key]
    days: float
    due: int
    reference_due: int


class WorseState(Record, tag="worse"):
    judged: list[Key]


RuleState = ThresholdState | SilenceState | SpikeState | DriftState | WorseState


class Incident(Record):
    start: AlertTransition
    classes: list[tuple[str | None, bool]]  # each that has joined, and whether it still fires


class Rule(Record):
    state_key: list[Any]
    firing: list[tuple[Key, AlertTransition]]
    incidents: list[Incident]
    state: RuleState
