"""Holds what a replay found, and renders it as JSON."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from monitor.alerts.alert import AlertTransition
from monitor.alerts.spike.sensitivity import Sensitivity
from monitor.counts.calendar import Period
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.events.feed import Feed
from monitor.figures.audit.sample import Audit
from monitor.figures.selection import Selection
from monitor.figures.values import Json
from monitor.outputs.audit import audit_json
from monitor.outputs.incidents import classes_of, incidents_of
from monitor.outputs.label_wait import ExpiredLabels, unmatched_labels
from monitor.outputs.repeated_ids import notes_on_ids
from monitor.outputs.status import status_of, subject_of, transition_of
from monitor.outputs.watching import watching_rules
from monitor.text import counted
from monitor.times import NEVER, SECOND

MOST_CLASSES = 10  # with more, a person is shown less of each


@dataclass
class InputFile:
    """Describes a file or a query that a replay read."""

    name: str
    rows: int = 0
    rejected: int = 0
    size: int = 0  # this and the checksum only if they were asked for
    sha256: str | None = None


@dataclass(frozen=True)
class Report:
    """Holds what a replay found. All report formats start from it."""

    snapshot: Snapshot
    sensitivities: Callable[[int], list[Sensitivity]]  # of models with at most so many classes
    notes: list[str]  # on what could not be replayed as configured
    late_labels: dict[str, ExpiredLabels]  # by the model that they are for
    late_by_named_model: dict[str, int]  # the same labels, as the feeds count them
    inputs: list[str]
    span: Period  # of the input's timestamps
    files: list[InputFile]
    audits: list[Audit]

    def on_late_labels(self, model: ModelView) -> list[str]:
        """Gives the note that goes first, since late labels can be the cause of all the others."""
        late = self.late_labels.get(model.name)
        return [late.note(model.settings.label_wait)] if late else []

    def without_prediction(self, feed: Feed) -> int:
        """Counts the labels that no `label_wait` would have matched."""
        return unmatched_labels(feed) - self.late_by_named_model.get(feed.model, 0)


def sensitivity_of(rule: Sensitivity) -> Json:
    return subject_of(rule.subject) | {
        "baseline": rule.baseline,
        "cases_to_see_doubling": rule.cases,
        "seconds_to_see_doubling": rule.duration and rule.duration / SECOND,
    }


def report_json(report: Report) -> Json:
    def point(transition: AlertTransition | None) -> Json | None:
        shown = transition and transition_of(transition, report.snapshot)
        return {"time": shown["time"], "event": shown["event"]} if shown else None

    incidents = [
        subject_of(start.subject)
        | {"classes": classes_of(start), "start": point(start), "end": point(end)}
        for start, end in incidents_of(report.snapshot)
    ]
    sensitivities = list(map(sensitivity_of, report.sensitivities(NEVER)))
    backtest = {"incidents": incidents, "spike_rules": sensitivities, "notes": report.notes}
    backtest["watched_by"] = watching_rules(report.snapshot.models.values())
    status = status_of(report.snapshot)
    for name, model in report.snapshot.models.items():
        late = report.late_labels.get(name, ExpiredLabels())
        status["models"][name]["label_feed"] |= {
            "late_labels": late.labels,
            "late_errors": late.errors,
            "label_wait_needed": late.label_wait if late.labels else None,
            "labels_without_prediction": report.without_prediction(model.feed),
        }
    unnamed = report.without_prediction(report.snapshot.unnamed_labels)
    status["labels_without_model"]["labels_without_prediction"] = unnamed
    for audit in report.audits:
        if audit.model in status["models"]:
            status["models"][audit.model]["audit"] = audit_json(audit)
    return status | {"backtest": backtest}


def notes_on_labels(model: ModelView, report: Report) -> Iterator[str]:
    """Says which labels were missing or unmatched. In a replay no more will come."""
    feed = model.feed
    late = report.late_labels.get(model.name)
    if model.range:  # the feed's counts are of the whole input
        yield from notes_on_ids(feed, model.settings)
        return
    if feed.never_labeled and Selection(model, "all").basis.has_labeled_rates:
        total = sum(feed.count("predictions", name) for name in model.settings.class_names)
        assumed = feed.count("assumed_negative") - feed.count("labeled_after_wait")
        left_out = feed.never_labeled - assumed
        fate = "left out" if left_out else "counted as negative"
        if assumed and left_out:
            fate += f", but for {assumed:,} that counted as negative once `label_wait` was over"
        yield (
            f"{feed.never_labeled:,} of {counted(total, 'prediction')} "
            f"{'got no label in time' if late else 'never got a label'}, "
            f"and {'was' if feed.never_labeled == 1 else 'were'} {fate}."
        )
    yield from notes_on_ids(feed, model.settings)
    for labels, which in ((feed, ""), (report.snapshot.unnamed_labels, " without a model")):
        if unmatched := report.without_prediction(labels):
            yield f"{counted(unmatched, 'label')}{which} matched no prediction."
