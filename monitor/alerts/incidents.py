"""One outage is one incident: the classes of a rule that fire while it is open join it.

An incident keeps the subject of the class that opened it, so that receivers can pair its firing
with its resolution, and a class that fails alone looks as if there were no others. A spike
that comes later and is far worse opens an incident of its own.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from monitor.alerts.alert import Alert, AlertTransition, Subject
from monitor.text import listed

_FAR_WORSE, _OUTAGE = 4, 0.9


@dataclass(frozen=True)
class Incident:
    """An alert that fired, with the classes that have joined it."""

    start: AlertTransition
    classes: dict[str | None, bool]  # in the order in which they joined; whether each still fires

    @property
    def names(self) -> list[str]:
        return [name for name in self.classes if name is not None]

    def is_outdone_by(self, other: AlertTransition) -> bool:
        """Whether another class's spike began after this one was told of, and is far worse."""
        old, new = self.start.evidence, other.evidence
        if "misses" not in new or other.subject.class_name in self.classes:
            return False
        if other.event - self.start.event < new["cases"]:
            return False
        told, found = (_odds_ratio(evidence) for evidence in (old, new))
        return found > _FAR_WORSE * told or (new["rate"] >= _OUTAGE > old["rate"])

    def update(self, worse: AlertTransition) -> AlertTransition:
        start = self.start
        change = replace(worse, subject=start.subject, fired=start.fired, labels=start.labels)
        if worse.subject != start.subject:
            change = replace(change, evidence=change.evidence | {"class": worse.subject.class_name})
        return _naming(change, self.names, f"Class {worse.subject.class_name}")

    def resolution(self, last: AlertTransition) -> AlertTransition:
        """From that of the last class to recover."""
        change = replace(last, subject=self.start.subject, fired=self.start.fired)
        change = replace(change, labels=self.start.labels)
        return _naming(change, self.names, f"Last was {last.subject.class_name}")


@dataclass
class Incidents:
    """The open incidents of one rule on one model."""

    by_segment: dict[str | None, list[Incident]] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Incident]:
        return (incident for incidents in self.by_segment.values() for incident in incidents)

    def take(self, transition: AlertTransition) -> AlertTransition | None:
        """Given a class's transition, in the order of time, return the incident's if it has one."""
        name, segment = transition.subject.class_name, transition.subject.segment
        incidents = self.by_segment.setdefault(segment, [])
        if transition.is_update:
            incident = next((i for i in incidents if i.classes.get(name)), None)
            return incident.update(transition) if incident else None
        if transition.state == "firing":
            if incidents and not incidents[0].is_outdone_by(transition):
                incidents[0].classes[name] = True
                return None
            incidents.append(Incident(transition, {name: True}))
            return transition
        incident = next((incident for incident in incidents if incident.classes.get(name)), None)
        if incident is None:
            return transition
        incident.classes[name] = False
        if any(incident.classes.values()):
            return None
        incidents.remove(incident)
        return incident.resolution(transition)

    def starts(self) -> list[AlertTransition]:
        """The firing of each, with the classes that have joined since."""
        return [with_classes(incident.start, incident.names) for incident in self]

    def starts_by_class(
        self, causes: Iterable[AlertTransition]
    ) -> dict[tuple[str | None, str | None], AlertTransition]:
        """By each class that is firing and its segment, with the first class's present evidence."""
        present = {cause.subject: cause for cause in causes}
        found: dict[tuple[str | None, str | None], AlertTransition] = {}
        for incident in self:
            now = present.get(incident.start.subject, incident.start)
            start = replace(incident.start, summary=now.summary, evidence=now.evidence)
            start = with_classes(start, incident.names)
            found |= {
                (n, start.subject.segment): start for n, fires in incident.classes.items() if fires
            }
        return found

    def rewind_clock(self, now: int) -> None:
        for incidents in self.by_segment.values():
            incidents[:] = [
                replace(incident, start=incident.start.no_later_than(now)) for incident in incidents
            ]

    def keep_only(self, watched: Collection[str | None], annotations: dict[str, str]) -> None:
        """Drops those in which no class that is still `watched` fires."""
        for incidents in self.by_segment.values():
            kept = (
                Incident(
                    replace(incident.start, annotations=annotations),
                    {name: fires and name in watched for name, fires in incident.classes.items()},
                )
                for incident in incidents
            )
            incidents[:] = [incident for incident in kept if any(incident.classes.values())]


def escalations(alerts: Iterable[Alert]) -> dict[Subject, int]:
    """When each alert last called for a further page, while its rule was firing already."""
    firing = [(alert.cause, alert.incident) for alert in alerts if alert.cause and alert.incident]
    first: dict[tuple[str, str | None], int] = {}
    for _, start in firing:
        rule = start.subject.name, start.subject.segment
        first[rule] = min(start.fired, first.get(rule, start.fired))
    return {
        cause.subject: cause.time
        for cause, start in firing
        if cause.time > cause.fired
        or (
            cause.subject == start.subject
            and start.fired > first[start.subject.name, start.subject.segment]
        )
    }


def _odds_ratio(evidence: dict[str, Any]) -> float:
    misses, expected, cases = (evidence[key] + 0.5 for key in ("misses", "expected", "cases"))
    return float(misses / (cases + 0.5 - misses) / (expected / (cases + 0.5 - expected)))


def in_time_order(transitions: list[AlertTransition]) -> list[AlertTransition]:
    """Rules go through a batch class by class.

    A class that fires just as another recovers comes first, so that their incident goes on.
    """
    first_of_rule: dict[object, int] = {}
    earlier_of_class: Counter[object] = Counter()

    def key(change: AlertTransition) -> tuple[int, ...]:
        point, subject = (change.time, change.event), change.subject
        rule = point, subject.name, subject.model, subject.segment
        earlier_of_class[rule, subject.class_name] += 1
        return (
            *point,
            first_of_rule.setdefault(rule, len(first_of_rule)),
            earlier_of_class[rule, subject.class_name],
            change.state == "resolved",
        )

    return sorted(transitions, key=key)


def with_classes(start: AlertTransition, classes: list[str]) -> AlertTransition:
    """An incident's firing, as it reads once these classes have joined."""
    return _naming(start, classes, f"First was {start.subject.class_name}")


def _naming(transition: AlertTransition, classes: list[str], whose: str) -> AlertTransition:
    if len(classes) < 2:
        return transition
    summary = f"{len(classes)} classes involved: {listed(classes)}. {whose}: {transition.summary}"
    return replace(transition, summary=summary, evidence=transition.evidence | {"classes": classes})
