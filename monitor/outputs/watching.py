"""Says which rules watch the models, and why the others do not."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from monitor.engine.snapshot import ModelView
from monitor.text import listed


def watching_rules(models: Iterable[ModelView]) -> list[str]:
    """Names the rules that get the labels that they need, for some class or segment."""
    alerts = (alert for model in models for alert in model.alerts)
    return list(dict.fromkeys(alert.subject.name for alert in alerts if not alert.reason))


def notes_on_rules(models: Iterable[ModelView], when: str) -> Iterator[str]:
    """Names the rules that lack labels, are learning, or have nothing to judge at that time."""
    alerts, by_reason = [a for model in models for a in model.alerts], defaultdict(list)
    for alert in alerts:
        if alert.reason:
            by_reason[alert.reason].append(str(alert.subject))
    for reason, subjects in by_reason.items():
        yield f"Not watched by {listed(subjects, 3)}: {reason}."
    if learning := [str(alert.subject) for alert in alerts if alert.state == "learning"]:
        yield f"Still learning a baseline {when}: {listed(learning, 3)}."
    told = {alert.subject.name for alert in alerts if alert.state != "no_data" or alert.reason}
    if without := [*dict.fromkeys(a.subject.name for a in alerts if a.subject.name not in told)]:
        yield f"Nothing to judge {when}: {listed(without, 3)}."
