"""Renders what the alert rules would have done."""

from collections.abc import Iterator
from dataclasses import replace

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from monitor.alerts.alert import AlertTransition
from monitor.alerts.spike.evidence import percent
from monitor.outputs.incidents import classes_of, incidents_of
from monitor.outputs.report import MOST_CLASSES, Report
from monitor.outputs.terminal.cells import TextTable, heading, note, plain
from monitor.outputs.watching import notes_on_rules, watching_rules
from monitor.text import counted, listed
from monitor.times import NEVER, iso, rough_duration

_INCIDENTS_SHOWN = 50


def parts(report: Report, all_classes: bool) -> Iterator[RenderableType]:
    incidents, snapshot = incidents_of(report.snapshot), report.snapshot
    alerts = [alert for model in snapshot.models.values() for alert in model.alerts]
    if not (alerts or report.notes):
        return
    outcome = counted(len(incidents), "incident") if incidents else "none"
    title = f"Alerts that would have fired: {outcome}" if alerts else "No alert rule was run"
    yield heading(title)
    if rules := watching_rules(snapshot.models.values()):
        yield plain(f"Watched by {listed(rules)}.")
    yield from map(note, report.notes)
    yield from map(note, notes_on_rules(snapshot.models.values(), "at the end of the input"))
    for start, end in incidents[:_INCIDENTS_SHOWN]:
        yield _incident(start, end, snapshot.timed)
    if len(incidents) > _INCIDENTS_SHOWN:
        yield plain(f"{len(incidents) - _INCIDENTS_SHOWN:,} more are in --format json.")
    if sensitivities := report.sensitivities(NEVER if all_classes else MOST_CLASSES):
        rows = [
            [
                str(rule.subject),
                percent(rule.baseline),
                f"{rule.cases:,}",
                rough_duration(rule.duration) if rule.duration else "unknown",
            ]
            for rule in sensitivities
        ]
        headers = ["Rule", "Baseline", "Labeled cases", "Time at this traffic"]
        footnote = "On average. Cases are actual positives; for false positives, actual negatives."
        yield TextTable("What a spike rule needs to see the rate double", headers, rows, footnote)
        for caveat in dict.fromkeys(rule.caveat for rule in sensitivities if rule.caveat):
            subjects = [str(rule.subject) for rule in sensitivities if rule.caveat == caveat]
            yield note(f"{listed(subjects, 3)}: {caveat}")


def _incident(start: AlertTransition, end: AlertTransition | None, timed: bool) -> RenderableType:
    def when(transition: AlertTransition) -> str:
        event = f"event {transition.event:,}"
        return f"{iso(transition.time)[:19].replace('T', ' ')} UTC ({event})" if timed else event

    subject = start.subject
    if len(classes_of(start)) > 1:  # its summary names them
        subject = replace(subject, class_name=None)
    title = Text.assemble(plain(str(subject), "bold red"), " ", plain(subject.severity))
    span = f"From {when(start)} " + (f"to {when(end)}" if end else "and still firing at the end")
    return Group(title, Padding(Group(plain(span), plain(start.summary, "dim")), (0, 0, 0, 2)))
