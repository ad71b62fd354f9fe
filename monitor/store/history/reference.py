"""Fills a newly stated reference period from the history on disk."""

from functools import partial

from monitor.counts.breakdown import Breakdown
from monitor.counts.calendar import Calendar
from monitor.counts.model import Kind, labeled_differs, stated_name
from monitor.counts.named import merged_by_name
from monitor.engine.engine import Engine
from monitor.engine.model import Model
from monitor.store.history import rows
from monitor.store.history.query import rows_of
from monitor.store.history.table import HistoryTable


def fill_references(engine: Engine, table: HistoryTable) -> bool:
    """Call it just after archiving. If it fills any reference, a checkpoint must follow."""
    calendar = Calendar(engine.monitoring.timezone)
    filled = [
        _fill(model, kind, breakdown, table, calendar)
        for whole in engine.models.values()
        for model in whole.parts
        for field in (None, *model.settings.counted_fields)
        for kind, breakdown in model.counts.by_prediction(field).items()
    ]
    return any(filled)


def _fill(
    model: Model, kind: Kind, breakdown: Breakdown, table: HistoryTable, calendar: Calendar
) -> bool:
    if not (period := model.counts.stated):
        return False
    reader, settings = stated_name(period), model.settings
    if breakdown.buckets(reader):
        return False
    kind = "outcomes" if kind == "labeled" and not labeled_differs(settings) else kind
    keys = table.keys(rows.series_of(model.name, settings, kind, breakdown.field))
    schema, segments = breakdown.schema, breakdown.segments
    stored, _ = rows_of(table, keys, period, calendar)
    if not stored:
        return False
    ids = {name: at for at, name in enumerate(segments)}
    renamed = partial(settings.renamed, breakdown.field or "")
    parts = [rows.decode(data, schema) for data in stored]
    merged = merged_by_name(schema, parts, lambda name: ids.get(renamed(name), -1), len(segments))
    breakdown.store_of(reader).fill(reader, period, schema.summaries_from(merged.summary))
    return True
