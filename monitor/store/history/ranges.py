"""A snapshot as of a range of time: each model has the one window `range`, or periods, or both."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import get_args

from monitor.config.values import Span
from monitor.counts.calendar import Period
from monitor.counts.model import Kind, schema_of
from monitor.counts.named import NamedPart, merged_by_name
from monitor.counts.summaries.confusion import CONFUSION
from monitor.counts.window import TrendPoint
from monitor.engine.snapshot import Mark, ModelView, Snapshot
from monitor.figures.breakdown import BreakdownView, table_of
from monitor.figures.comparisons.view import ComparedPart, ComparisonView
from monitor.figures.comparisons.window import ComparedTables, ComparedWindow
from monitor.figures.estimates.cohort import Cohort, FieldCohort
from monitor.figures.table import LabeledTable
from monitor.figures.window import WindowView
from monitor.stats.arrays import Ints
from monitor.stats.cells import Cells
from monitor.store.history import rows
from monitor.store.history.query import Query, Stored

RANGE = "range"

_Counted = ModelView | ComparedPart
_Numbering = dict[str | None, dict[str, int]]  # by field, the id of each segment


def with_history(
    snapshot: Snapshot, query: Query, stored: Stored, pause: Callable[[], None] = lambda: None
) -> Snapshot:
    models = {}
    for model in query.models(snapshot):
        pause()
        name = model.name
        views = {period: range_view(model, period, stored) for period in stored.by_period}
        periods = {
            snapshot.calendar.name(period.since, query.by): view
            for period, view in views.items()
            if query.by
            # The whole range is among them, and is a period only if it lies within one.
            and period.until <= snapshot.calendar.period(period.since, query.by).until
            and _holds_any(view)
            and not any(
                m == name and period.since <= k.since < period.until
                for k, m in stored.damaged.items()
            )
        }
        models[name] = replace(views[stored.range] if query.range else model, periods=periods)
    unreadable = {
        Mark(key.since, "unreadable", name, f"{key} is damaged, and left out"): None
        for key, name in stored.damaged.items()
    }
    found = replace(
        snapshot,
        models={name: model for name, model in models.items() if query.model in (None, name)},
        comparisons=[_compared(pair, models, stored) for pair in query.comparisons(snapshot)],
        by=query.by,
        marks=[*snapshot.marks, *unreadable],
    )
    if not query.range:
        return found
    since, until = stored.range
    marks = [mark for mark in found.marks if since <= mark.time < until]
    return replace(found, range=stored.range, marks=marks)


def _compared(view: ComparisonView, models: dict[str, ModelView], stored: Stored) -> ComparisonView:
    """Gives a comparison the range that its models have, and the periods that both have."""

    def window(sides: list[ModelView], period: Period) -> ComparedWindow:
        tables: ComparedTables = {}
        for tag, part in view.parts.items():
            for kind, field, *_ in part.unarchived:
                ids, by_kind = _tables(part, field, period, stored, None, [kind])
                tables[tag, field] = rows.shown(ids), by_kind[kind]
        return view.window(sides, RANGE, tables, period.until)

    one, other = (models[name] for name in view.models)
    periods = {
        name: window([side, other.periods[name]], side.range)
        for name, side in one.periods.items()
        if name in other.periods and side.range
    }
    periods = {name: found for name, found in periods.items() if all(found.events)}
    return replace(
        view,
        windows={RANGE: window([one, other], one.range)} if one.range else view.windows,
        periods={name: replace(found, periods=len(periods)) for name, found in periods.items()},
    )


def _holds_any(model: ModelView) -> bool:
    window = model.overall.windows[RANGE]
    return bool(
        window.table.events[0]
        or (window.estimate and window.estimate.column("predictions").values[0])
    )


def range_view(
    model: ModelView, period: Period, stored: Stored, numbering: _Numbering | None = None
) -> ModelView:
    """Tags take the `numbering` of their model's segments."""
    tables = {
        field: _tables(model, field, period, stored, numbering[field] if numbering else None)
        for field in (None, *model.by_field, *model.by_version)
    }
    cohorts = {
        field: FieldCohort(
            field, rows.shown(ids), Cohort(of.get("labeled", of["outcomes"]), of["unlabeled"])
        )
        for field, (ids, of) in tables.items()
    }
    has_unlabeled = bool(len(cohorts[None].cohort.unlabeled.summary(CONFUSION.name).keys))
    has_unlabeled |= bool(model.settings.trusted_labelers)  # an approximate label is not yet known
    if development := model.estimator.development:  # nor is one that is often corrected
        has_unlabeled |= bool(development().are_corrections.any())
    estimator = model.estimator.for_range({f: rows.shown(ids) for f, (ids, _) in tables.items()})
    views = {}
    for field, (ids, by_kind) in tables.items():
        trends = {k: cache(partial(_trend, model, k, field, ids, period, stored)) for k in by_kind}
        kinds = trends.get("labeled", trends["outcomes"]), trends["unlabeled"]
        window = WindowView(
            by_kind["outcomes"],
            trends["outcomes"],
            left_out=by_kind["left_out"],
            sampling=estimator.sampling,
        )
        if has_unlabeled:
            window = replace(window, by_prediction=kinds, development=estimator.development)
        window = estimator.completed(window, field, period, cohorts if has_unlabeled else {}, RANGE)
        totals = model.breakdown(field)
        cells = totals.counted, totals.retracted
        views[field] = BreakdownView(field, rows.shown(ids), *cells, {RANGE: window})
    span = Span(RANGE, duration=period.until - period.since)
    found = replace(
        model,
        settings=model.settings.model_copy(update={"windows": [span]}),
        overall=views[None],
        by_field={field: views[field] for field in model.by_field},
        by_version={field: views[field] for field in model.by_version},
        range=period,
    )
    numbering = {field: ids for field, (ids, _) in tables.items()}
    tags = {tag: range_view(view, period, stored, numbering) for tag, view in model.tags.items()}
    return found.with_tags(tags) if tags else found


def _tables(
    model: _Counted,
    field: str | None,
    period: Period,
    stored: Stored,
    ids: dict[str, int] | None,
    kinds: Sequence[str] = get_args(Kind),
) -> tuple[dict[str, int], dict[str, LabeledTable]]:
    """Gives the id of each segment, and a table of each kind of rows."""
    parts: dict[str, list[NamedPart]] = {kind: [] for kind in kinds}
    schemas = {kind: schema_of(model.settings, kind, field) for kind in parts}
    for kind, of_kind in parts.items():
        series = rows.series_of(model.name, model.settings, kind, field)
        blobs = stored.by_period[period].get(series, [])
        of_kind += [rows.decode(blob, schemas[kind]) for blob in blobs]
        of_kind += [part for _, part in _unarchived(model, kind, field, period)]
    if parts.get("labeled") == []:
        del parts["labeled"]
    written = [
        name for kind, of_kind in parts.items() for name in rows.names_in(of_kind, schemas[kind])
    ]
    names = (model.settings.renamed(field, name) for name in written) if field else [""]
    ids = ids or rows.numbered(list(dict.fromkeys(names)))
    id_of, count = partial(_id_of, model, field, ids), len(rows.shown(ids))
    return ids, {
        kind: table_of(merged_by_name(schemas[kind], of_kind, id_of, count))
        for kind, of_kind in parts.items()
    }


def _id_of(model: _Counted, field: str | None, ids: dict[str, int], name: str) -> int:
    return ids.get(model.settings.renamed(field or "", name), -1)


def _unarchived(
    model: _Counted, kind: str, field: str | None, within: Period
) -> list[tuple[Period, NamedPart]]:
    return [
        (period, NamedPart.of(series.segments, part))
        for series in model.unarchived
        if (series.kind, series.field) == (kind, field)
        for period, parts in series.buckets
        if within.since <= period.since < within.until
        for part in parts
    ]


def _trend(
    model: ModelView,
    kind: str,
    field: str | None,
    ids: dict[str, int],
    within: Period,
    stored: Stored,
    segment: int,
) -> list[TrendPoint]:
    schema, by_period = schema_of(model.settings, kind, field), defaultdict(list)
    series = rows.series_of(model.name, model.settings, kind, field)
    for period, blob in stored.trend.get(series, []):
        by_period[period].append(rows.decode(blob, schema))
    for period, part in _unarchived(model, kind, field, within):
        by_period[stored.step(period)].append(part)

    def only(name: str) -> int:
        return 0 if _id_of(model, field, ids, name) == segment else -1

    def matrix(parts: list[NamedPart]) -> Ints:
        cells: Cells = merged_by_name(schema, parts, only, 1).summary(CONFUSION.name)
        return cells.matrix(0, schema.classes)

    return [TrendPoint(*period, matrix(parts)) for period, parts in sorted(by_period.items())]
