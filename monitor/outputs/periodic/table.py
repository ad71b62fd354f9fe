"""Renders the periodic report's table as CSV. Unlike the document, it has every class and group."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from monitor.counts.calendar import ALL_TIME
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.figures.periodic import OF_A_CLASS, Groups, PeriodFigures
from monitor.outputs.csv_text import csv_pieces
from monitor.outputs.periodic.contents import in_order, periods_of
from monitor.times import iso

BYTES_OF_A_ROW = 350

_METRICS = (*OF_A_CLASS, "accuracy")
_OUTCOMES = ("tp", "fp", "fn", "tn")
_COLUMNS = (
    *("model", "period", "since", "until", "basis", "awaits_labels", "class", "field", "row"),
    *("group", "predictions", "labeled", *_OUTCOMES),
    *(metric + part for metric in _METRICS for part in ("", "_low", "_high")),
    "too_small",
    *(metric + part for metric in _METRICS for part in ("_highest", "_lowest")),
    "reason",
)


def periodic_csv(snapshot: Snapshot) -> Iterator[bytes]:
    rows = (row for model in snapshot.models.values() for row in _of_model(model, snapshot))
    return csv_pieces(_COLUMNS, ([row.get(key) for key in _COLUMNS] for row in rows))


def rows_in(snapshot: Snapshot) -> int:
    return sum(
        (model.has_averages + len(model.configured.reported_classes))
        * (1 + sum(len(b.segments) + 1 for b in view.by_field.values()))
        for model in snapshot.models.values()
        for view in (model, *model.periods.values())
    )


def _of_model(model: ModelView, snapshot: Snapshot) -> Iterator[dict[str, Any]]:
    for period in periods_of(model, snapshot):
        about = {"model": model.name} | _about(period)
        for class_name, field in product(period.whole.class_choices, [None, *model.by_field]):
            groups = period.groups(field, class_name)
            place = about | {"class": class_name, "field": field}
            yield from (place | row for row in _of_groups(groups))
            yield from [place | _of_gaps(groups)] if field else []
        view = model.periods.get(period.name or "", model)
        view.release(period.whole.window, with_overall=True)


def _about(period: PeriodFigures) -> dict[str, Any]:
    since, until = map(iso, period.period) if period.period != ALL_TIME else (None, None)
    return {
        "period": period.name or "all",
        "since": since,
        "until": until,
        "basis": period.basis,
        "reason": period.reason,
        "awaits_labels": str(period.awaits_labels).lower(),
    }


def _of_groups(groups: Groups) -> Iterator[dict[str, Any]]:
    predictions = groups.predictions.tolist()
    columns = {
        metric + part: [None if x != x else x for x in values.round(6).tolist()]
        for metric, rates in groups.rates.items()
        for part, values in zip(("", "_low", "_high"), rates, strict=False)
    }
    too_small = {metric: rates.is_too_small.tolist() for metric, rates in groups.rates.items()}
    for at in (at for at in in_order(groups.names) if predictions[at]):
        yield {
            "row": "group" if groups.field else "total",
            "group": groups.names[at],
            "predictions": predictions[at],
            "labeled": groups.labeled[at],
            **dict(zip(_OUTCOMES, groups.outcomes(at) if groups.class_name else (), strict=False)),
            **{name: values[at] for name, values in columns.items()},
            "too_small": " ".join(metric for metric, marks in too_small.items() if marks[at]),
        }


def _of_gaps(groups: Groups) -> dict[str, Any]:
    row: dict[str, Any] = {"row": "gap"}
    for metric, gap in groups.gaps.items():
        if gap:
            ends = groups.names[gap.highest], groups.names[gap.lowest]
            values = *(round(x, 6) for x in gap[:3]), *ends
            parts = "", "_low", "_high", "_highest", "_lowest"
            row |= {metric + part: value for part, value in zip(parts, values, strict=True)}
    row["too_small"] = " ".join(metric for metric, gap in groups.gaps.items() if not gap)
    return row
