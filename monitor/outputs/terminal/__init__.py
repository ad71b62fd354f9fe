"""Renders the report as tables for a terminal."""

from collections.abc import Iterator
from typing import TextIO

from rich.console import Console, RenderableType

from monitor.config.models import VERSION
from monitor.engine.snapshot import ModelView
from monitor.figures.labelers import labelers_of
from monitor.figures.notes import notes_on
from monitor.figures.scores import ScoreFigures
from monitor.figures.selection import Selection, on_one_basis
from monitor.outputs.interpretation import interpretation_json
from monitor.outputs.report import MOST_CLASSES, Report, notes_on_labels
from monitor.outputs.terminal import backtest, comparisons, figures, guidance, predictions, versions
from monitor.outputs.terminal.cells import heading, note, plain
from monitor.outputs.window import figures_shown
from monitor.store.history.ranges import RANGE
from monitor.text import counted

_WIDEST = 100


def print_report(report: Report, file: TextIO, all_classes: bool = False) -> None:
    console = Console(file=file, markup=False, emoji=False, highlight=False)
    console.width = min(console.width, _WIDEST) if console.is_terminal else _WIDEST
    snapshot = report.snapshot
    parts = [part for pair in snapshot.comparisons for part in comparisons.parts(pair)]
    parts += [
        part for model in snapshot.models.values() for part in _model(model, report, all_classes)
    ]
    parts = parts or [note("The input has labels, but no prediction to join them to.")]
    with console.capture() as capture:
        for part in (*parts, *backtest.parts(report, all_classes)):
            console.print(part)
            console.line()
    text = "\n".join(line.rstrip() for line in capture.get().rstrip().splitlines()) + "\n"
    file.write(text.encode(console.encoding, "replace").decode(console.encoding))


def _model(model: ModelView, report: Report, all_classes: bool) -> Iterator[RenderableType]:
    settings, selection = model.configured, Selection(model, model.main_window)
    by_window = {name: figures_shown(Selection(model, name)) for name in model.overall.windows}
    whole = by_window[model.main_window]
    title = f"Model {model.name}: {counted(whole['events'], 'labeled event')}"
    if selection.basis.is_estimated:
        title += f" of {counted(whole['predictions'], 'prediction')}"
    if model.range:
        since, until = map(report.snapshot.calendar.shown, model.range)
        title += f", made from {since} to before {until}"
    yield heading(title)
    read = interpretation_json(model)
    if read["summary"]:
        yield plain(read["summary"])
    yield from map(note, (*read["notes"], *report.on_late_labels(model)))
    yield from map(note, (*notes_on(selection), *notes_on_labels(model, report)))
    shown = figures.weakest_first(whole)[:MOST_CLASSES]
    is_brief = len(shown) < len(whole["classes"]) and not all_classes
    shown = shown if is_brief else list(whole["classes"])
    if whole["events"]:
        tables = [] if model.tags else [figures.confusion_matrix(whole, settings)]
        tables.append(figures.classification_report(whole, settings, shown))
        yield from reversed(tables) if is_brief else tables
        yield figures.intervals(selection, [] if is_brief else shown)
    yield from () if model.range else versions.parts(model, report.snapshot)
    if model.periods:
        periods = {
            name: figures_shown(period, with_expected=False)
            for name, period in on_one_basis(model.periods, RANGE).items()
        }
        title = f"By {report.snapshot.by} of the prediction, in {report.snapshot.calendar.zone}"
        yield figures.windows(periods, settings, title, "Period", is_brief)
    if any(window["events"] != whole["events"] for window in by_window.values()):
        filled = {n: w for n, w in by_window.items() if w["events"] or w.get("predictions")}
        for basis in dict.fromkeys(window["basis"] for window in filled.values()):
            alike = {name: window for name, window in filled.items() if window["basis"] == basis}
            title = "Windows, at the end of the input"
            yield figures.windows(alike, settings, title, "Window", is_brief)
    yield from predictions.parts(model, by_window, is_brief)
    # The only version is the whole model.
    fields = [name for name, by in model.by_field.items() if name != VERSION or by.segments[1:]]
    if whole["events"] and fields:
        yield guidance.worst_segments(selection, fields)
    if labelers := labelers_of(model.feed, settings):
        yield guidance.labelers(labelers, bool(settings.trusted_labelers))
    if whole["events"] and not is_brief:
        yield from _guidance(selection)


def _guidance(whole: Selection) -> Iterator[RenderableType]:
    by_class = [ScoreFigures(whole, name) for name in whole.classes]
    if whole.basis.withheld and len(by_class[0].bins):
        yield note(f"No threshold advice: {whole.basis.withheld}.")
    for scores in by_class:
        about = f" for {scores.class_name}" * whole.has_averages
        about += " against the rest" * bool(whole.settings.classes)
        yield from guidance.thresholds(about, scores)
        yield from guidance.reliability(scores) if not whole.has_averages else ()
        if whole.settings.features:
            yield guidance.features(about, whole, scores.class_name)
