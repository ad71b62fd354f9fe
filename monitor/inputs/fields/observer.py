"""Counts the fields, values and scores of a model's valid rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from monitor.config.spelling import plain_class
from monitor.config.values import LONGEST_NAME
from monitor.events.batch import ABSENT, Events
from monitor.events.classes import EMPTY
from monitor.events.columns.factor import Factor
from monitor.events.observations import Kind
from monitor.inputs.fields.checked import CheckedRows
from monitor.inputs.fields.predictions import Predictions
from monitor.inputs.mapping import is_named_as_truth
from monitor.stats.arrays import Floats, Ints, occurrences, rows_by_value

_ROUNDING = 1e-6
_ABOVE_1 = 1 + _ROUNDING
# Narrow where a confidence would lie, as a fraction or as a percentage.
_BANDS = np.array(
    [-np.inf, 0, *np.arange(10, 20) / 20, _ABOVE_1, *range(50, 100, 5), 100 * _ABOVE_1]
)


def observe(rows: CheckedRows, kept: Ints | slice, events: Events, said: Predictions) -> None:
    """The `kept` rows became `events`. What they held goes into the notes on the input."""
    add, columns, parser = partial(_add, rows, events.model), rows.columns, rows.parser
    for role, name in rows.used_fields:
        if not columns[name].has_nulls() or columns[name][kept].count():
            add("field", role, name, 1)
    if rows.settings.tags:
        return
    for text, count in _commonest_first(events.label_text):
        add("label", str(parser.of_label(text)), text, count)
    for name in filter(is_named_as_truth, columns):
        is_second_label = name == "y_true" and ("label", "label") in rows.used_fields
        if is_second_label or name not in rows.mapping.wanted:
            others = Factor.of(columns[name][kept])
            for label, places in rows_by_value(events.label):
                for text, count in _counted(others[places]):
                    add("passed_over", f"{label} {name}", text, count)
    for text, count in _commonest_first(said.written[kept]) if said.written else ():
        add("prediction", str(parser.of_prediction(text)), text, count)
    if not rows.settings.classes:
        stated = None if said.stated is None else said.stated[kept]
        _observe_scores(add, events.values[0], stated)


def observe_unreadable(rows: CheckedRows, name: str, written: Factor) -> None:
    """Records the texts of a field that should be numbers."""
    model = rows.model or rows.mapping.monitoring.unnamed_model
    for text, count in _counted(written):
        _add(rows, model, "unreadable", name, text, count * (plain_class(text) not in EMPTY))


def _observe_scores(
    add: Callable[[Kind, str, str, int], None], scores: Floats, stated: Ints | None
) -> None:
    """`stated` are the predictions that the rows of this binary model give themselves."""
    cut = scores if stated is None else scores[stated == ABSENT]
    for where, rows in (
        ("below 0", cut < -_ROUNDING),
        ("below 0.5", cut < 0.5),
        ("from 0.5", cut >= 0.5),
        ("above 1", cut > _ABOVE_1),
    ):
        add("cut", "", where, int(np.count_nonzero(rows)))
    for predicted in () if stated is None else (0, 1):
        class_scores = scores[(stated == predicted) & ~np.isnan(scores)]
        counts = np.bincount(np.searchsorted(_BANDS, class_scores, "right") - 1)
        for edge, count in zip(_BANDS.tolist(), counts.tolist(), strict=False):
            add("score", str(predicted), repr(edge), count)


def _counted(written: Factor) -> list[tuple[str, int]]:
    counts = zip(written.names, occurrences(written.codes).tolist(), strict=False)
    return [(text, count) for text, count in counts if count]


def _commonest_first(written: Factor) -> list[tuple[str, int]]:
    return sorted(_counted(written), key=lambda pair: pair[::-1], reverse=True)


def _add(rows: CheckedRows, model: str, kind: Kind, group: str, value: str, count: int) -> None:
    rows.batch.observations.add(model, kind, group, value.strip()[:LONGEST_NAME], count)
