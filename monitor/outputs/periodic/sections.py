"""Chooses the tables and charts that the periodic report has for one model."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from monitor.config.models import VERSION
from monitor.engine.snapshot import ModelView
from monitor.figures.periodic import Groups, PeriodFigures
from monitor.outputs.periodic.cells import (
    TITLES,
    PrintedTable,
    Row,
    gap_cells,
    group_cells,
    group_title,
)
from monitor.outputs.periodic.chart import Chart, chart_of
from monitor.outputs.periodic.contents import in_order, pauses_in
from monitor.stats.arrays import Floats
from monitor.text import counted

_MOST_ROWS = 3000  # of periods by groups, for one field and all classes
_MOST_GROUPS, _FEWEST_GROUPS = 40, 8
_MOST_CLASSES, _MOST_LINES = 6, 5
_LEFT_OUT_OF_GAPS = "A number before \N{DAGGER} counts the groups that are too small, and left out."
_COUNTS = ["Predictions", "Labeled"]


class DocumentSection(NamedTuple):
    """Holds what stands under one heading."""

    title: str
    tables: list[PrintedTable]
    charts: list[Chart] = []
    legend: list[str] = []
    caption: str = ""


class Sections:
    """Yields one model's sections. A large model is shown in part, with a note that says so."""

    def __init__(
        self,
        model: ModelView,
        periods: list[PeriodFigures],
        by: str,
        marks: dict[str, list[str]],
        events: dict[str, list[str]],
    ) -> None:
        """The first of `periods` is the whole range. `marks` and `events` are by period."""
        self._model, (self._whole, *self._periods), self._by = model, periods, by
        self._events, self._marks = events, marks
        self.fields = [field for field in model.by_field if field != VERSION]
        self._kind, classes = "tag" if model.tags else "class", periods[0].whole.class_choices
        self._detailed = classes if len(classes) <= _MOST_CLASSES + 1 else classes[:1]
        # It does not refer to `self`, since a cycle would keep the figures of every model.
        by_name = {period.name: period for period in periods}
        self.groups = cache(lambda period, field, name: by_name[period].groups(field, name))

    def __iter__(self) -> Iterator[DocumentSection]:
        for class_name in self._detailed:
            subject = self._subject(class_name)
            yield self._by_period(class_name, subject)
            yield from (self._by_group(field, class_name, subject) for field in self.fields)
            if class_name is None:
                yield self._by_class()

    def _subject(self, class_name: str | None) -> str:
        if not class_name:
            return ", for exact matches of all tags" if self._model.tags else ", for all classes"
        return f", for the {self._kind} {class_name}" * self._model.has_averages

    def _title(self, period: PeriodFigures) -> tuple[str, list[str]]:
        return period.name or "Whole range", self._marks.get(period.name or "", [])

    def _by_period(self, class_name: str | None, subject: str) -> DocumentSection:
        whole, rows = self.groups(None, None, class_name), []
        for period in *self._periods, self._whole:
            title, marks = self._title(period)
            marks = marks + self._events.get(period.name or "", [])
            cells = group_cells(self.groups(period.name, None, class_name), 0)
            rows.append(Row(title, cells, marks, "total" * (not period.name)))
        headers = [*_COUNTS, *map(TITLES.__getitem__, whole.rates)]
        blocks = [[row] for row in rows]
        tables = [
            PrintedTable(f"Each {self._by}{subject}", [self._by.capitalize(), *headers], blocks)
        ]
        if VERSION in self._model.by_field:
            rows, note = self._group_rows(self.groups(None, VERSION, class_name), _MOST_GROUPS)
            blocks = [[row] for row in rows]
            tables.append(PrintedTable(f"By version{subject}", ["Version", *headers], blocks, note))
        return DocumentSection(
            f"By {self._by}{subject}", tables, self._charts(None, class_name, [""])
        )

    def _by_group(self, field: str, class_name: str | None, subject: str) -> DocumentSection:
        whole, by = self.groups(None, field, class_name), self._by
        metrics = [*map(TITLES.__getitem__, whole.rates)]
        rows, note = self._group_rows(whole, _MOST_GROUPS)
        title = f"By {field}{subject}"
        overall = PrintedTable(
            f"{title}, over the whole range", [field, *_COUNTS, *metrics], [[r] for r in rows], note
        )
        gaps = []
        for period in *self._periods, self._whole:
            name, marks = self._title(period)
            cells = gap_cells(self.groups(period.name, field, class_name))
            gaps.append([Row(name, cells, marks, "total" * (not period.name))])
        about = f"Gaps between the groups of {field}{subject}, in percentage points"
        most = _MOST_ROWS // len(self._detailed) // max(len(self._periods), 1)
        shown = _chosen(whole, min(max(most, _FEWEST_GROUPS), _MOST_GROUPS))
        names = [whole.names[at] for at in shown]
        tables = [
            overall,
            PrintedTable(about, [by.capitalize(), *metrics], gaps, _LEFT_OUT_OF_GAPS),
            PrintedTable(
                f"Each {by} by {field}{subject}",
                [f"{by.capitalize()}, {field}", *_COUNTS, *metrics],
                [self._block(period, field, class_name, names) for period in self._periods],
                _left_out(whole, shown),
            ),
        ]
        if len(names) > _MOST_LINES:
            caption = "The gap between the highest and the lowest group, in percentage points."
            return DocumentSection(
                title, tables, self._charts(field, class_name, None), caption=caption
            )
        charts = self._charts(field, class_name, names)
        return DocumentSection(title, tables, charts, [*map(group_title, names)])

    def _block(
        self, period: PeriodFigures, field: str, class_name: str | None, names: list[str]
    ) -> list[Row]:
        groups, (title, marks) = self.groups(period.name, field, class_name), self._title(period)
        places = {name: at for at, name in enumerate(groups.names) if groups.predictions[at]}
        total = group_cells(self.groups(period.name, None, class_name), 0)
        return [Row(title, total, marks, "total")] + [
            Row(group_title(name), group_cells(groups, places[name]), style="inner")
            for name in names
            if name in places
        ]

    def _group_rows(self, groups: Groups, most: int) -> tuple[list[Row], str]:
        shown = _chosen(groups, most)
        rows = [Row(group_title(groups.names[at]), group_cells(groups, at)) for at in shown]
        return rows, _left_out(groups, shown)

    def _by_class(self) -> DocumentSection:
        kind, names = self._kind, [*self._whole.whole.classes]
        metrics = [*map(TITLES.__getitem__, self.groups(None, None, names[0]).rates)]
        rows = [[Row(name, group_cells(self.groups(None, None, name), 0)[2:])] for name in names]
        note = f"The CSV has each {kind} by {self._by} and by group." * (len(self._detailed) == 1)
        tables = [
            PrintedTable(f"By {kind}, over the whole range", [kind.title(), *metrics], rows, note)
        ]
        for field in self.fields:
            rows = [[Row(name, gap_cells(self.groups(None, field, name)))] for name in names]
            title = (
                f"Gaps between the groups of {field}, over the whole range, in percentage points"
            )
            tables.append(PrintedTable(title, [kind.title(), *metrics], rows, _LEFT_OUT_OF_GAPS))
        return DocumentSection(f"By {kind}", tables)

    def _charts(
        self, field: str | None, class_name: str | None, names: list[str] | None
    ) -> list[Chart]:
        """Makes a chart for each rate, with a line for each of `names` or else for the gap."""
        if len(self._periods) < 2:
            return []
        by_period = [self.groups(period.name, field, class_name) for period in self._periods]
        periods = [period.name or "" for period in self._periods]
        awaiting = [period.awaits_labels for period in self._periods]
        # Periods without a prediction leave a hole in the lines.
        holes = [at for at, _ in pauses_in(self._periods)]
        for at in reversed(holes):
            periods.insert(at, "\N{HORIZONTAL ELLIPSIS}")
            awaiting.insert(at, False)
        charts = []
        for metric in by_period[0].rates:
            series = np.stack([_points(groups, metric, names) for groups in by_period], axis=1)
            series = np.insert(series, holes, np.nan, axis=1)
            title = TITLES[metric] if names else f"Gap in {TITLES[metric].lower()}"
            charts.append(chart_of(title, series, periods, awaiting, "%" * bool(names)))
        return [chart for chart in charts if chart]


def _points(groups: Groups, metric: str, names: list[str] | None) -> Floats:
    if names is None:
        return np.array([(groups.gaps[metric] or [np.nan] * 3)[:3]])
    rates, found = groups.rates[metric], np.full((len(names), 3), np.nan)
    for at in np.flatnonzero(np.isin(groups.names, names) & ~rates.is_too_small).tolist():
        found[names.index(groups.names[at])] = rates.value[at], rates.low[at], rates.high[at]
    return found


def _chosen(groups: Groups, most: int) -> list[int]:
    """Gives the groups at the ends of a gap, and then the largest, in the order of their names."""
    ends = [at for gap in groups.gaps.values() if gap for at in (gap.highest, gap.lowest)]
    ends += [at for gap in groups.gaps.values() if gap and gap.low for at in gap.surest]
    largest = np.argsort(-groups.predictions, kind="stable")[: np.count_nonzero(groups.predictions)]
    chosen = set(list(dict.fromkeys([*ends, *largest.tolist()]))[:most])
    return [at for at in in_order(groups.names) if at in chosen]


def _left_out(groups: Groups, shown: list[int]) -> str:
    more = np.count_nonzero(groups.predictions) - len(shown)
    return (
        f"These are the largest groups, and those at the ends of a gap. The CSV has "
        f"{counted(int(more), 'other')}. Gaps are among all of them."
    ) * bool(more)
