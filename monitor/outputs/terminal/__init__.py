"""The report as tables for a terminal."""

from collections.abc import Iterator
from typing import TextIO

from rich.console import Console, RenderableType
from rich.rule import Rule

from monitor.engine.snapshot import ModelView
from monitor.outputs.curves import Selection
from monitor.outputs.estimates import leads_with_estimate
from monitor.outputs.interpretation import interpretation_json
from monitor.outputs.leading import figures_shown
from monitor.outputs.notes import notes_on_figures, notes_on_labels, notes_on_windows
from monitor.outputs.report import Report
from monitor.outputs.status import features_of
from monitor.outputs.terminal import backtest, comparisons, figures, guidance, predictions
from monitor.outputs.terminal.cells import note, plain
from monitor.store.history.ranges import RANGE
from monitor.text import counted

_WIDEST = 100
_MOST_CLASSES = 10  # that each get their own tables


def print_report(report: Report, file: TextIO, all_classes: bool = False) -> None:
    console = Console(file=file, markup=False, emoji=False, highlight=False)
    console.width = min(console.width, _WIDEST) if console.is_terminal else _WIDEST
    snapshot = report.snapshot
    parts = [part for each in snapshot.comparisons for part in comparisons.parts(each)]
    parts += [
        part for each in snapshot.models.values() for part in _model(each, report, all_classes)
    ]
    parts = parts or [note("The input has labels, but no prediction to join them to.")]
    with console.capture() as capture:
        for part in (*parts, *backtest.parts(report)):
            console.print(part)
            console.line()
    text = "\n".join(line.rstrip() for line in capture.get().rstrip().splitlines()) + "\n"
    file.write(text.encode(console.encoding, "replace").decode(console.encoding))


def _model(model: ModelView, report: Report, all_classes: bool) -> Iterator[RenderableType]:
    settings, is_estimated = model.configured, leads_with_estimate(model, model.main_window)
    by_window = {name: figures_shown(model, name) for name in model.overall.windows}
    whole = by_window[model.main_window]
    title = f"Model {model.name}: {counted(whole['events'], 'labeled event')}"
    title += f" of {counted(whole['predictions'], 'prediction')}" if is_estimated else ""
    if model.range:
        since, until = map(report.snapshot.calendar.shown, model.range)
        title += f", made from {since} to before {until}"
    yield Rule(plain(title, "bold"), align="left", style="dim")
    read = interpretation_json(model)
    if read["summary"]:
        yield plain(read["summary"])
    yield from map(note, read["notes"])
    notes = (*notes_on_figures(whole), *notes_on_windows(model), *notes_on_labels(model, report))
    yield from map(note, notes)
    shown = figures.weakest_first(whole)[:_MOST_CLASSES]
    is_brief = len(shown) < len(whole["classes"]) and not all_classes
    shown = shown if is_brief else list(whole["classes"])
    if whole["events"]:
        if is_brief or model.tags:
            yield figures.classification_report(whole, settings, shown)
        if not model.tags:
            yield figures.confusion_matrix(whole, settings)
        if not (is_brief or model.tags):
            yield figures.classification_report(whole, settings, shown)
        yield figures.intervals(whole, settings, [] if is_brief else shown)
    if model.periods:
        periods = {name: figures_shown(each, RANGE) for name, each in model.periods.items()}
        title = f"By {report.snapshot.by} of the prediction, in {report.snapshot.calendar.zone}"
        yield figures.windows(periods, settings, title, "Period", is_brief)
    if any(each["events"] != whole["events"] for each in by_window.values()):
        title = "Windows, at the end of the input"
        yield figures.windows(by_window, settings, title, "Window", is_brief)
    yield from predictions.parts(model, by_window, is_brief)
    if whole["events"] and model.by_field:
        yield guidance.worst_segments(model, is_estimated)
    if whole["events"] and not is_brief:
        yield from _guidance(model, is_estimated)


def _guidance(model: ModelView, is_estimated: bool) -> Iterator[RenderableType]:
    selections = [
        Selection(each, model.main_window, name)
        for each in model.by_class
        for name in each.settings.reported_classes
    ]
    yield from guidance.withheld_advice(selections[0])
    for each in selections:
        about = f" for {each.class_name}" * model.has_averages
        about += " against the rest" * bool(model.settings.classes)
        yield from guidance.thresholds(about, each)
        yield from guidance.reliability(each) if not model.has_averages else ()
        if each.model.settings.features:
            found = features_of(each.view(), each.class_id, 0, each.model.settings)
            yield guidance.features(about, found, is_estimated)
