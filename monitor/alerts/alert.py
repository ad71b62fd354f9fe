"""An alert, and a change of its state."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

AlertState = Literal["ok", "no_data", "learning", "pending", "firing"]

LATEST_IDS = " Latest ids: "  # in a summary, nothing but ids follows this


@dataclass(frozen=True)
class Subject:
    """It says which rule an alert is of, and what it is about."""

    name: str
    severity: str
    model: str
    class_name: str | None = None
    field: str | None = None
    segment: str | None = None

    @property
    def labels(self) -> dict[str, str]:
        labels = {"alert": self.name, "severity": self.severity, "model": self.model}
        optional = {"class": self.class_name, "field": self.field, "segment": self.segment}
        return labels | {name: value for name, value in optional.items() if value is not None}

    def __str__(self) -> str:
        about = f", class {self.class_name}" if self.class_name is not None else ""
        about += f", {self.field}={self.segment}" if self.field else ""
        return f"{self.name} (model {self.model}{about})"


@dataclass(frozen=True)
class AlertTransition:
    """An alert starts firing, gets clearly worse, or resolves."""

    subject: Subject
    state: Literal["firing", "resolved"]
    time: int
    event: int  # the model's outcomes so far
    fired: int  # when this incident's alert fired
    summary: str
    evidence: dict[str, Any] = field(default_factory=dict)  # plain JSON values
    labels: dict[str, str] = field(default_factory=dict)  # the rule's own
    annotations: dict[str, str] = field(default_factory=dict)

    @property
    def is_update(self) -> bool:
        """An alert that was firing has clearly got worse."""
        return self.state == "firing" and "worse" in self.evidence

    def without_ids(self) -> Self:
        evidence = self.evidence | {"ids": []} if "ids" in self.evidence else self.evidence
        return replace(self, summary=self.summary.partition(LATEST_IDS)[0], evidence=evidence)

    def no_later_than(self, time: int) -> Self:
        return replace(self, time=min(self.time, time), fired=min(self.fired, time))


@dataclass(frozen=True)
class Alert:
    """A rule's present verdict on one subject."""

    subject: Subject
    state: AlertState
    labels: dict[str, str]  # the rule's own
    cause: AlertTransition | None  # while it fires
    incident: AlertTransition | None  # the firing of the incident that it is part of
    details: Callable[[], dict[str, Any]] = dict  # of its kind of rule, as plain JSON values
    reason: str | None = None  # why the labels so far give it nothing to watch
