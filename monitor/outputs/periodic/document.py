"""Renders the periodic report as one HTML file that prints well, and has no script."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
import yaml

from monitor.counts.calendar import ALL_TIME, Period
from monitor.engine.snapshot import Mark, ModelView, Snapshot
from monitor.figures.periodic import FEWEST_CASES, PeriodFigures
from monitor.outputs.incidents import Incident, incidents_of, open_in
from monitor.outputs.interpretation import interpretation_json
from monitor.outputs.periodic import chart
from monitor.outputs.periodic.contents import Origin, periods_of
from monitor.outputs.periodic.sections import Sections
from monitor.outputs.periodic.summary import summary_of
from monitor.outputs.privacy import without_personal_data
from monitor.outputs.watching import notes_on_rules
from monitor.text import counted, listed, printable
from monitor.times import DAY, rough_duration

_MOST_EVENTS = 300
_RELEASES = {"release": "release", "roll_back": "roll-back"}


def periodic_html(snapshot: Snapshot, origin: Origin) -> Iterator[bytes]:
    """The snapshot must have periods. The document is passed around, so it names no case."""
    snapshot = without_personal_data(snapshot)
    stated = origin.settings.model_dump(mode="json", by_alias=True, exclude_unset=True)
    models = [m for m in snapshot.models.values() if m.periods]
    pieces = _template().generate(
        by=snapshot.by,
        models=_model_by_model(models, snapshot, origin),
        names=[model.name for model in models],
        idle=[name for name, model in snapshot.models.items() if not model.periods],
        period_names=sorted({name for model in models for name in model.periods}),
        origin=origin,
        range=snapshot.range,
        settings=yaml.safe_dump(stated, allow_unicode=True, default_flow_style=None).splitlines(),
        rejected=snapshot.rejected.most_common(),
        first_change=snapshot.transitions[0].time if snapshot.transitions else None,
        shown=snapshot.calendar.shown,
        zone=snapshot.calendar.zone,
        version=version("classifier-monitor"),
    )
    return (piece.encode() for piece in pieces)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    constants = {"chart": chart, "FEWEST_CASES": FEWEST_CASES, "counted": counted}
    return environment.get_template("document.html", globals=constants)


def _model_by_model(
    models: list[ModelView], snapshot: Snapshot, origin: Origin
) -> Iterator[dict[str, Any]]:
    for model in models:
        yield _model(model, snapshot, origin)
        for view in model, *model.periods.values():
            view.release(view.main_window, with_overall=True)


def _model(model: ModelView, snapshot: Snapshot, origin: Origin) -> dict[str, Any]:
    periods, by = periods_of(model, snapshot), snapshot.by or ""
    marks = [mark for mark in snapshot.marks if mark.model == model.name]
    incidents = [(s, end) for s, end in incidents_of(snapshot) if s.subject.model == model.name]
    incidents = open_in(snapshot.range or ALL_TIME, incidents)
    remarks = {p.name or "": _on_labels(p) + _on_extent(p, snapshot, origin) for p in periods}
    happened = {p.name: _on_events(p.period, marks, incidents) for p in periods if p.name}
    sections, read = Sections(model, periods, by, remarks, happened), interpretation_json(model)
    counts = [counted(sum(m.action == key for m in marks), name) for key, name in _RELEASES.items()]
    had = f"It had {counted(len(incidents), 'incident')}" if model.rules else "No rule watched it"
    if unable := list(dict.fromkeys(a.subject.name for a in model.alerts if a.reason)):
        had += f", but {listed(unable)} lacked the labels to see every error"
    if model.versions or any(mark.version for mark in marks):
        had += f". There {'was' if counts[0][:2] == '1 ' else 'were'} {' and '.join(counts)}."
    else:
        had += ". Its events name no version, so any releases are unknown."
    events = _events(marks, incidents, snapshot)
    return {
        "name": model.name,
        "summary": [*origin.on_late_labels(model), *summary_of(sections, periods, by), had],
        "notes": read["notes"],
        "sections": sections,
        "events": events[-_MOST_EVENTS:],
        "earlier_events": max(len(events) - _MOST_EVENTS, 0),
        "notes_on_rules": list(notes_on_rules([model], "at the end" if origin.inputs else "now")),
        "rules": list(dict.fromkeys(model.rules)),
        "read_as": read["summary"],
        "label_wait": rough_duration(model.settings.label_wait),
        "unlabeled": model.settings.unlabeled,
        "weight": model.settings.fields.weight,
    }


def _on_labels(period: PeriodFigures) -> list[str]:
    basis = "no estimate" if period.reason else "estimated"
    return ["awaits labels"] * period.awaits_labels + [basis] * (period.basis == "estimated")


def _on_extent(period: PeriodFigures, snapshot: Snapshot, origin: Origin) -> list[str]:
    """A period is incomplete if the range cuts it, or the input lacks a whole day at its edge."""
    if not (period.name and snapshot.by):
        return []
    whole = snapshot.calendar.period(period.period.since, snapshot.by)
    has_edges = origin.span.since < whole.since + DAY and whole.until - DAY < origin.span.until
    is_running = origin.inputs is None and snapshot.now < whole.until
    return [f"part of the {snapshot.by}"] * (whole != period.period or is_running or not has_edges)


def _on_events(period: Period, marks: list[Mark], incidents: list[Incident]) -> list[str]:
    actions = [mark.action for mark in marks if period.since <= mark.time < period.until]
    counts = {name: actions.count(action) for action, name in _RELEASES.items()}
    counts["incident"] = len(open_in(period, incidents))
    return [counted(count, name) for name, count in counts.items() if count]


def _events(marks: list[Mark], incidents: list[Incident], snapshot: Snapshot) -> list[list[str]]:
    """Lists marks and incidents, each with its time, end, kind, text and how it ended."""
    shown, kinds = snapshot.calendar.shown, _RELEASES | {"accept": "accepted as normal"}
    found = [(m.time, "", kinds.get(m.action, m.action), m.text, "") for m in marks]
    for start, end in incidents:
        subject = start.subject
        where = f", {subject.field}={subject.segment}" * bool(subject.field)
        kind = f"{subject.name} ({subject.severity}{where})"
        until, ending = (f"to {shown(end.time)}", end.summary) if end else ("still open", "")
        found.append((start.time, until, kind, start.summary, ending))
    return [[shown(time), *rest] for time, *rest in sorted(found)]
