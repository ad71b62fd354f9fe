"""Gathers what the page shows: an overview, and parts that depend on the selection.

The live page gets the parts of one selection, and a saved report those of all that fit.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import cast

from monitor.counts.calendar import ALL_TIME
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.errors import MonitorError
from monitor.figures.place import Place
from monitor.figures.segments import models_worst_first
from monitor.figures.selection import Selection, opening_window
from monitor.figures.trend import longer_window, trend_of
from monitor.figures.values import Json
from monitor.outputs.page import parts
from monitor.outputs.page.overview import model_of, overview_of
from monitor.outputs.page.saved_choices import saved_choices
from monitor.outputs.page.selected import RangeReader, Selected, read_recent
from monitor.outputs.report import MOST_CLASSES, Report, notes_on_labels, sensitivity_of

_Parts = dict[tuple[str | None, ...], Json]  # by the kind of part, and what it depends on

_CASES_SHOWN, _POINTS_IN_THE_OVERVIEW = 20, 10
_IN_PART = (
    "Not every class, segment and window fits into one file. It lists every segment, and has the "
    "details of the worst. --format json has all."
)


def live_data(
    snapshot: Snapshot,
    query: Mapping[str, str],
    read_range: RangeReader = read_recent,
    with_cases: bool = True,
    pause: Callable[[], None] = lambda: None,
) -> Json:
    """Gathers the live page's data. What does not exist gets no parts, and the page says so."""
    chosen, found = Selected(snapshot, query, read_range), _Parts()
    try:
        model, shown = chosen.model, chosen.shown
    except MonitorError as error:
        return overview_of(snapshot) | {"range_error": str(error), "parts": []}
    # Alerts, incidents and the other models are those of the present, whatever the range.
    data = overview_of(replace(snapshot, range=shown.range, comparisons=shown.comparisons), pause)
    if model and model.name not in snapshot.models:  # only the history has it
        data["models"].append(model_of(model, shown))
    if not chosen.name and (models := list(snapshot.models.values())):
        data["window"] = window = query.get("window") or opening_window(*models)
        _add_overview(found, models, window, pause=pause)
    if model and (whole := chosen.whole) and (selection := chosen.selection):
        _add_parts(found, model, whole, selection, chosen.class_name, chosen.longer)
        data |= {"wrong_counts": chosen.wrong_counts, "worsened": chosen.worsened}
    elif model and chosen.place.version is not None:
        data["lacks_version"] = True
    if "worse" in query and (told := chosen.alert):
        data["worse"] = {"time": told.time, "summary": told.summary, "evidence": told.evidence}
    if chosen.alert_cases:
        span, kept = chosen.alert_cases
        data["alert_count"] = kept.total if span.count is None else span.count
    if with_cases and (wrong := chosen.wrong_cases):
        data["cases"] = wrong.listed(_CASES_SHOWN)
    return data | {"parts": list(found.items())}


def saved_data(report: Report) -> Json:
    models, found = report.snapshot.models, _Parts()
    choices, is_whole = saved_choices(list(models.values()))
    backtest = {
        "inputs": report.inputs,
        "span": report.span,
        "version": version("classifier-monitor"),
        "notes": report.notes + [_IN_PART] * (not is_whole),
        "late_labels": [(name, report.on_late_labels(m)) for name, m in models.items()],
        "notes_on_labels": [(name, list(notes_on_labels(m, report))) for name, m in models.items()],
        "spike_rules": list(map(sensitivity_of, report.sensitivities(MOST_CLASSES))),
    }
    for whole, selection, name in choices:
        model = cast(ModelView, whole.model)
        longer = Selection(model, model.main_window, selection.field, selection.segment_id)
        _add_parts(found, model, whole, selection, name, longer)
    windows = {name: None for model in models.values() for name in model.overall.windows}
    for window in windows if len(models) > 1 else ():
        _add_overview(found, list(models.values()), window, is_saved=True)
    data, until = overview_of(report.snapshot), (report.snapshot.range or ALL_TIME).until
    firing = [alert for alert in data["firing"] if alert["start"] < until]
    data |= {"firing": firing, "firing_count": len(firing)} if firing != data["firing"] else {}
    return data | {"backtest": backtest, "parts": list(found.items())}


def _add_overview(
    found: _Parts,
    models: Sequence[ModelView],
    window: str | None,
    is_saved: bool = False,
    pause: Callable[[], None] = lambda: None,
) -> None:
    """A model that lacks the window is shown in one of its own, and after the others."""
    lines: list[Json] = []
    wholes = [
        Selection(m, window if window in m.overall.windows else opening_window(m) or "")
        for m in models
    ]
    for at in models_worst_first(wholes):
        model, whole = models[at], wholes[at]
        longer = model.main_window if is_saved else longer_window(model.settings, whole.window)
        name = whole.class_choices[0]
        key = "trend", model.name, longer, name, *Place()
        trend = found.get(key) or trend_of(whole, name, longer, _POINTS_IN_THE_OVERVIEW)
        lines.append(parts.summary(whole) | {"model": model.name, "trend": trend})
        model.release(whole.window)
        pause()
    found["overview", window] = {"lines": sorted(lines, key=lambda line: line["window"] != window)}


def _add_parts(
    found: _Parts,
    model: ModelView,
    whole: Selection,
    selection: Selection,
    name: str | None,
    longer: Selection,
) -> None:
    window, place = whole.window, selection.place
    makers = {
        ("board", window, name, place.version): partial(parts.board, whole, name),
        ("figures", window, *place): partial(parts.figures, selection, longer),
        ("trend", longer.window, name, *place): partial(trend_of, longer, name, longer.window),
    }
    if name is not None:
        makers["scores", window, name, *place] = partial(parts.scores, selection, name, longer)
    for (kind, *rest), make in makers.items():
        if (key := (kind, model.name, *rest)) not in found:
            found[key] = make()
