"""Sorts rows by the model that they name."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from monitor.config.models import ModelSettings
from monitor.config.values import LONGEST_NAME
from monitor.events.batch import ANY_MODEL
from monitor.events.columns.factor import Factor
from monitor.events.rejections import Rejections
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.rows import Rows
from monitor.stats.arrays import Ints, rows_by_value
from monitor.text import fold, quoted, suggestion

ROW_ID = "\0id"  # the column that pairs the two models of a row that has no id
NAMED_VERSION = "\0version"  # the column of those model names that are versions


def by_model(
    rows: Rows, mapping: FieldMapping, rejections: Rejections
) -> Iterator[tuple[str, Rows]]:
    """Rows that name no model come under ANY_MODEL, unless only one model can be meant, or they
    have a column for each of the models that are compared."""
    for model, model_rows in _by_name(rows, mapping, rejections):
        if model == ANY_MODEL and mapping.monitoring.compared_models:
            yield from _by_column(model_rows, mapping)
        else:
            yield model, model_rows


def _by_column(rows: Rows, mapping: FieldMapping) -> Iterator[tuple[str, Rows]]:
    outputs, is_taken = {}, np.zeros(len(rows), bool)
    for model in mapping.monitoring.compared_models:
        if output := _output_of(model, rows, mapping):
            outputs[model] = output
    if len(outputs) > 1:
        columns = {
            f"{m} {name}": column
            for m, output in outputs.items()
            for name, column in output.items()
        }
        checks = (pl.DataFrame(columns).hash_rows() % (1 << 32)).cast(pl.String)
        ids = "line " + pl.Series(rows.lines).cast(pl.String) + " #" + checks
        for model, output in outputs.items():
            has_output = np.any([column.is_not_null() for column in output.values()], axis=0)
            is_taken |= has_output
            if has_output.any():
                renamed = replace(rows, columns=rows.columns | output | {ROW_ID: ids})
                yield model, renamed[np.flatnonzero(has_output)]
    if not is_taken.all():
        yield ANY_MODEL, rows[np.flatnonzero(~is_taken)]


def _output_of(model: str, rows: Rows, mapping: FieldMapping) -> dict[str, pl.Series]:
    """The columns that only its own `fields` name, or else the one that is called as it is."""
    settings, others = mapping.settings_of(model), set(mapping.monitoring.compared_models) - {model}
    names = set(_output_names(settings, mapping)).difference(
        *(_output_names(mapping.settings_of(other), mapping) for other in others)
    )
    if columns := {name: rows.columns[name] for name in sorted(names & rows.columns.keys())}:
        return columns
    if (column := rows.columns.get(model)) is None:
        return {}
    scores = r"^\s*[\[{].*\d\.\d" if settings.tags else r"^[-+\s]*[.,]?\d"
    is_score = column.cast(pl.String).str.contains(r"^\s*[\[{]" if settings.classes else scores)
    role = "score" if is_score.any() else "prediction"
    return dict.fromkeys(mapping.names(role, settings)[:1], column)


def _output_names(settings: ModelSettings, mapping: FieldMapping) -> list[str]:
    names = (mapping.names(role, settings) for role in ("score", "prediction"))
    return [*chain(*names), *mapping.class_fields(settings)[0]]


def _by_name(
    rows: Rows, mapping: FieldMapping, rejections: Rejections
) -> Iterator[tuple[str, Rows]]:
    monitoring, (models, numbers) = mapping.monitoring, _models_named(rows, mapping)
    if any(settings.names for settings in monitoring.models.values()):
        owners = [
            None if n in monitoring.models else monitoring.model_with_version(n) for n in models
        ]
        versions = [owner and name for owner, name in zip(owners, models, strict=True)]
        column = pl.Series(versions, dtype=pl.String).gather(numbers)
        rows = replace(rows, columns=rows.columns | {NAMED_VERSION: column})
        names = [owner or name for owner, name in zip(owners, models, strict=True)]
        named = Factor(numbers, names).distinct()
        models, numbers = named.names, named.codes
    taken = np.array([_is_taken(model, mapping) for model in models])
    if len(models) == 1 and taken[0]:
        yield models[0], rows
        return

    def unknown(row: int) -> str:
        model = models[numbers[row]]
        is_long = len(model) > LONGEST_NAME
        fix = "the name is too long" if is_long else suggestion(model, monitoring.models)
        return f"no model is called {quoted(model)}; {fix}"

    def too_many(row: int) -> str:
        return (
            f"model {quoted(models[numbers[row]])} is past `max_models` ({monitoring.max_models})"
        )

    rejections.add_rows(rows.lines, np.flatnonzero(~taken[numbers]), "unknown_model", unknown)
    # The engine enforces the cap. This spares the work for each name when there are far more.
    _, first_rows, sizes = np.unique(numbers, return_index=True, return_counts=True)
    in_use = {ANY_MODEL, *monitoring.models_in_use, *(rule.model for rule in monitoring.alerts)}
    commonest = np.lexsort(
        (first_rows, -sizes, np.array([model not in in_use for model in models]))
    )
    kept = np.zeros(len(models), bool)
    kept[commonest[taken[commonest]][: 2 * max(monitoring.max_models, len(monitoring.models))]] = 1
    refused = np.flatnonzero((taken & ~kept)[numbers])
    rejections.add_rows(rows.lines, refused, "too_many_models", too_many)
    left = np.flatnonzero(kept[numbers])
    for number, places in sorted(rows_by_value(numbers[left]), key=lambda pair: pair[1][0]):
        yield models[number], rows[left[places]]


def _is_taken(model: str, mapping: FieldMapping) -> bool:
    return len(model) <= LONGEST_NAME and (model == ANY_MODEL or mapping.monitoring.takes(model))


def _models_named(rows: Rows, mapping: FieldMapping) -> tuple[list[str], Ints]:
    """The distinct models, and for each row the index of its own."""
    configured = mapping.monitoring.models
    unnamed = mapping.source.model or (
        next(iter(configured)) if len(configured) == 1 else ANY_MODEL
    )
    column = rows.first_of(mapping.names_in_any_model("model"))
    written = Factor.constant("", len(rows)) if column is None else Factor.of(column)
    by_fold = {fold(name): name for name in configured}
    numbered: dict[str, int] = {}
    numbers = []
    for name in written.names:
        name = name if name in configured else by_fold.get(fold(name), name.strip() or unnamed)
        numbers.append(numbered.setdefault(name, len(numbered)))
    is_as_written = len(numbered) == len(numbers)
    return list(numbered), written.codes if is_as_written else np.array(numbers)[written.codes]
