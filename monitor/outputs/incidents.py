"""Pairs the firings of a snapshot's alerts with their resolutions."""

from monitor.alerts.alert import AlertTransition, Subject
from monitor.alerts.incidents import with_classes
from monitor.counts.calendar import Period
from monitor.engine.snapshot import Snapshot

# An incident is a firing, with its resolution if it had one.
Incident = tuple[AlertTransition, AlertTransition | None]


def open_incidents(snapshot: Snapshot) -> dict[Subject, AlertTransition]:
    alerts = (alert for model in snapshot.models.values() for alert in model.alerts)
    return {alert.incident.subject: alert.incident for alert in alerts if alert.incident}


def incidents_of(snapshot: Snapshot) -> list[Incident]:
    """Lists the incidents, oldest first. Each firing names the classes that joined it."""
    found: list[Incident] = []
    open_at: dict[Subject, int] = {}
    for transition in snapshot.transitions:
        if transition.state == "firing":
            open_at[transition.subject] = len(found)
            found.append((transition, None))
        elif (index := open_at.pop(transition.subject, None)) is not None:
            found[index] = with_classes(found[index][0], classes_of(transition)), transition
    for subject, start in open_incidents(snapshot).items():
        if (index := open_at.get(subject)) is not None:
            found[index] = with_classes(found[index][0], classes_of(start)), None
    return found


def open_in(period: Period, incidents: list[Incident]) -> list[Incident]:
    return [
        (start, end)
        for start, end in incidents
        if start.time < period.until and (end is None or end.time >= period.since)
    ]


def classes_of(transition: AlertTransition) -> list[str]:
    """Names the classes of its incident; none for a rule on all classes together."""
    class_name = transition.subject.class_name
    return list(transition.evidence.get("classes", [] if class_name is None else [class_name]))
