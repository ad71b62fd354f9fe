"""The figures of one segment field, or of a whole model, in each of its windows."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from monitor.counts.breakdown import Breakdown
from monitor.counts.window import WindowContents
from monitor.figures.table import LabeledTable
from monitor.figures.window import WindowView
from monitor.stats.cells import Cells

# A window's figures are kept for as long as its contents stay the same.
_TABLES = WeakKeyDictionary[WindowContents, LabeledTable]()


@dataclass(frozen=True)
class BreakdownView:
    """Holds the windows of one segment field, or of the whole model, at one time."""

    field: str | None
    segments: list[str]  # by segment id; [""] for the whole model
    counted: Cells  # ever
    retracted: Cells
    windows: dict[str, WindowView]  # by name, as spelled in the config

    @classmethod
    def of(cls, breakdown: Breakdown, windows: dict[str, WindowView]) -> "BreakdownView":
        totals = breakdown.state.counted, breakdown.state.retracted
        counted, retracted = map(breakdown.schema.weighting.applied_to_cells, totals)
        return cls(breakdown.field, breakdown.segments, counted, retracted, windows)


def table_of(contents: WindowContents) -> LabeledTable:
    if (table := _TABLES.get(contents)) is None:
        schema = contents.schema
        table = _TABLES[contents] = LabeledTable(
            *(contents.summary, schema.segments, schema.classes, schema.beta),
            *(schema.weighting, schema.is_whole_model),
        )
    return table
