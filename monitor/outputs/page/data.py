"""Gathers what the page shows: an overview, and parts that depend on the selection.

The live page gets the parts of one selection, and a saved report those of all.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from importlib.metadata import version
from itertools import product

from monitor.engine.snapshot import ModelView, Snapshot
from monitor.figures.selection import Selection, opening_window
from monitor.figures.trend import longer_window, trend_of
from monitor.figures.values import Json
from monitor.outputs.page import parts
from monitor.outputs.page.overview import overview_of
from monitor.outputs.report import Report, notes_on_labels, sensitivity_of

_Parts = dict[tuple[str | None, ...], Json]  # by the kind of part, and what it depends on


def live_data(snapshot: Snapshot, query: Mapping[str, str]) -> Json:
    """It has no parts for what does not exist, and the page then says so."""
    model, window = snapshot.models.get(query.get("model", "")), query.get("window", "")
    found: _Parts = {}
    if not model:
        for model in snapshot.models.values():
            shown = window if window in model.overall.windows else opening_window(model)
            _add_summary(found, model, shown, longer_window(model.settings, shown))
    elif window in model.overall.windows:
        whole, classes = Selection(model, window), _classes_of(model)
        named = (s for s in whole.segments() if s.segment == query.get("segment"))
        selection = next((s for s in named if query.get("field") in (None, s.field)), whole)
        class_name = query.get("class") if query.get("class") in classes else classes[0]
        trend_window = longer_window(model.settings, window)
        _add_parts(found, model, whole, [(selection, class_name)], trend_window)
    return overview_of(snapshot) | {"parts": list(found.items())}


def saved_data(report: Report) -> Json:
    models, found = report.snapshot.models, _Parts()
    backtest = {
        "inputs": report.inputs,
        "span": report.span,
        "version": version("classifier-monitor"),
        "notes": report.notes,
        "notes_on_labels": [(name, list(notes_on_labels(m, report))) for name, m in models.items()],
        "spike_rules": list(map(sensitivity_of, report.sensitivities)),
    }
    for model in models.values():
        for whole in (Selection(model, window) for window in model.overall.windows):
            choices = product([whole, *whole.segments()], _classes_of(model))
            _add_parts(found, model, whole, choices, model.main_window)
            _add_summary(found, model, whole.window, model.main_window)
    return overview_of(report.snapshot) | {"backtest": backtest, "parts": list(found.items())}


def _classes_of(model: ModelView) -> list[str | None]:
    """None stands for all classes together."""
    return [*[None] * model.has_averages, *model.configured.reported_classes]


def _add_summary(found: _Parts, model: ModelView, window: str, trend_window: str) -> None:
    whole = Selection(model, window)
    trend = trend_of(whole, _classes_of(model)[0], trend_window)
    found["summary", model.name, window] = parts.summary(whole) | {"trend": trend}


def _add_parts(
    found: _Parts,
    model: ModelView,
    whole: Selection,
    choices: Iterable[tuple[Selection, str | None]],
    trend_window: str,
) -> None:
    for selection, name in choices:
        window, segment = whole.window, (selection.field, selection.segment)
        makers = {
            ("board", window, name): partial(parts.board, whole, name),
            ("figures", window, *segment): partial(parts.figures, selection, trend_window),
            ("trend", trend_window, name, *segment): partial(
                trend_of, selection, name, trend_window
            ),
        }
        if name is not None:
            scores = partial(parts.scores, selection, name, trend_window)
            makers["scores", window, name, *segment] = scores
        for (kind, *rest), make in makers.items():
            if (key := (kind, model.name, *rest)) not in found:
                found[key] = make()
