"""Turns decoded rows into valid events. A bad row is rejected once, for its first fault."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from monitor.config.models import VERSION, parts_of
from monitor.config.spelling import plain_label, segment_name
from monitor.events.batch import (
    ABSENT,
    ANY_MODEL,
    DATED,
    JOINED,
    RETRACTS,
    UNCHECKED,
    Batch,
    Events,
)
from monitor.events.classes import UNKNOWN, ClassParser
from monitor.events.columns.factor import Factor
from monitor.events.tags import exact_match
from monitor.inputs.failures import rejecting_on_error
from monitor.inputs.fields.checked import CheckedRows
from monitor.inputs.fields.ids import read_ids
from monitor.inputs.fields.models import NAMED_VERSION, by_model
from monitor.inputs.fields.numbers import read_amounts
from monitor.inputs.fields.observer import observe, observe_unreadable
from monitor.inputs.fields.predictions import read_predictions
from monitor.inputs.fields.segments import banded, crossed
from monitor.inputs.fields.timestamps import read_times
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.limits import LARGEST_WEIGHT
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.rows import Rows
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.text import quoted
from monitor.times import NO_TIME


def validate(rows: Rows, mapping: FieldMapping, inferred: InferredFormat) -> Batch:
    """Each row becomes an event or a rejection."""
    batch = Batch()
    if len(rows):
        rows = rows.with_partition(mapping.partition, mapping.wanted) if mapping.partition else rows
        batch.fields.update(rows.columns)
        with rejecting_on_error(batch, lambda: rows.lines) as part:
            for some, read_as in _retractions_apart(rows, mapping, part):
                for model, model_rows in by_model(some, read_as, part.rejections):
                    _add_events(CheckedRows(model_rows, model, read_as, inferred, part))
    return batch


def _retractions_apart(
    rows: Rows, mapping: FieldMapping, batch: Batch
) -> Iterator[tuple[Rows, FieldMapping]]:
    """A retraction is read as any row, since it may be a copy of the one that it takes back."""
    retracts = np.full(len(rows), mapping.retracts)
    if (column := rows.first_of(mapping.names_in_any_model("retract"))) is not None:
        said = Factor.of(column)
        if mapping.retracts:
            is_denied = said.map(lambda text: plain_label(text) in ("0", "f")) > 0
            problem = "is sent as a retraction, but says that it is none"
            batch.rejections.add_rows(rows.lines, np.flatnonzero(is_denied), "malformed", problem)
            rows, retracts = rows[np.flatnonzero(~is_denied)], retracts[~is_denied]
        else:
            retracts = said.map(lambda text: plain_label(text) in ("1", "t")) > 0
    if not retracts.any():
        yield from [(rows, mapping)] * bool(len(rows))
        return
    if not retracts.all():
        yield rows[np.flatnonzero(~retracts)], mapping
    yield rows[np.flatnonzero(retracts)], replace(mapping, retracts=True)


def _add_events(rows: CheckedRows) -> None:
    """Reads all fields of one model's rows, and adds the valid rows to the batch."""
    settings, retracts = rows.settings, rows.mapping.retracts
    said, label_text = read_predictions(rows), rows.texts(rows.column("label"))
    predicted, label, tag_sets = said.predicted, _labels(rows, label_text, said.predicted), []
    if settings.tags:
        tag_sets, matched = [predicted, label], exact_match(predicted, label)
        predicted, label = (
            np.where(bits < 0, bits, class_id).astype(np.int16)
            for bits, class_id in zip(tag_sets, matched, strict=True)
        )
    no_label, no_output = label == ABSENT, predicted == ABSENT
    (ids, is_joined), labeler = read_ids(rows, no_label, no_output), _labelers(rows)

    # In the order of `settings.numbers`.
    values = said.scores + [rows.numbers(rows.columns.get(f)).values for f in settings.features]
    if settings.fields.weight:
        values += [_weights(rows, are_needed=~(no_label | no_output | retracts))] * 2
    values += [_amounts(rows, name) for name in (settings.costs.fields if settings.costs else [])]
    values += [_confidence(rows, said.scores[0])] if settings.has_confidence else []
    if settings.trusted_labelers:
        values.append(np.where((labeler.map(settings.trusts) > 0) | no_label, np.nan, UNCHECKED))
    values += [bits.clip(0).astype(float) for bits in tag_sets]

    segments, time = [_segment(rows, name) for name in settings.segment_columns], _times(rows)
    flags = is_joined * np.int8(JOINED) | (time != NO_TIME) * np.int8(DATED) | RETRACTS * retracts
    columns = time, label, predicted, values, segments, ids, rows.lines, label_text, labeler, flags
    valid = {rows.model: rows.are_valid}
    if rows.model == ANY_MODEL:  # only a label that waits can be for any model
        waits, unnamed = no_output & is_joined, rows.mapping.monitoring.unnamed_model
        valid = {unnamed: rows.are_valid & ~waits, ANY_MODEL: rows.are_valid & waits}
    for model, is_kept in valid.items():
        if is_kept.any():
            rows.batch.events.append(events := Events(model, *columns).where(is_kept))
            if not retracts:
                observe(rows, slice(None) if is_kept.all() else is_kept.nonzero()[0], events, said)


def _labels(rows: CheckedRows, written: Factor, predicted: Ints) -> Ints:
    if rows.mapping.retracts:
        return np.zeros(len(rows), np.int16)  # any class, so that the row counts as a label
    label = written.map(rows.parser.of_label, rows.class_type)
    if rows.model == ANY_MODEL and rows.mapping.monitoring.models:
        parsers = [ClassParser(settings) for settings in rows.mapping.all_settings]
        of_any = written.map(lambda text: min(max(p.of_label(text) for p in parsers), 255))
        label = np.where(predicted == ABSENT, of_any, label)
    rows.reject(
        label == UNKNOWN, "unknown_label", lambda row: rows.parser.explain("label", written.at(row))
    )
    return label


def _labelers(rows: CheckedRows) -> Factor:
    written = rows.texts(rows.column("labeler"))
    return Factor(written.codes, [name.strip() and segment_name(name) for name in written.names])


def _confidence(rows: CheckedRows, scores: Floats) -> Floats:
    """A single number, where a row has no score for each class. One that is none is noted."""
    found = np.full(len(rows), np.nan)
    for name in filter(rows.columns.__contains__, rows.names("score") + rows.names("confidence")):
        if len(lacking := np.flatnonzero(np.isnan(scores) & np.isnan(found))):
            found[lacking], bad = rows.numbers(column := rows.columns[name][lacking])
            rows.note_used("confidence", [name] * bool(np.isfinite(found[lacking]).any()))
            if bad.any():
                observe_unreadable(rows, name, Factor.of(column.filter(bad)))
    return found


def _weights(rows: CheckedRows, are_needed: Bools) -> Floats:
    """A prediction or a label alone may leave its weight to the other."""
    weights, bad = rows.numbers(column := rows.column("weight"))
    if column is not None:
        problem = f"is not a number from 0 to {LARGEST_WEIGHT:g}"
        bad |= (weights < 0) | (weights > LARGEST_WEIGHT)
        rows.reject(bad, "bad_weight", lambda row: f"weight {quoted(str(column[row]))} {problem}")
    rows.reject(np.isnan(weights) & are_needed, "bad_weight", f"has no {rows.shown_name('weight')}")
    return weights


def _amounts(rows: CheckedRows, name: str) -> Floats:
    """A cost, or what is cut into bands. One that is no number is missing, and is noted."""
    if (column := rows.columns.get(name)) is None:
        return np.full(len(rows), np.nan)
    values, bad = read_amounts(column, rows.mapping.source.decimal, rows.inferred)
    if bad.any():
        observe_unreadable(rows, name, Factor.of(column.filter(bad)))
    return values


def _segment(rows: CheckedRows, name: str) -> Factor:
    def values(field: str) -> Factor:
        if edges := rows.settings.bands.get(field):
            return banded(_amounts(rows, field), edges)
        return rows.texts(_versions(rows) if field == VERSION else rows.columns.get(field))

    return crossed([*map(values, [name] if name in rows.columns else parts_of(name))])


def _versions(rows: CheckedRows) -> pl.Series | None:
    """A column called `version` counts only where `segments` names it."""
    rows.note_used("version", names := rows.names("version"))
    is_named = VERSION in rows.settings.segment_fields
    return rows.first_of([NAMED_VERSION, *names, *[VERSION] * is_named])


def _times(rows: CheckedRows) -> Ints:
    if (column := rows.column("timestamp")) is None:
        return np.full(len(rows), NO_TIME)
    date_order, zone = rows.mapping.source.date_order, rows.mapping.monitoring.timezone
    times = read_times(column, date_order, rows.inferred, zone)
    rows.reject(times.ambiguous, "ambiguous_date", lambda row: _explain_date(str(column[row])))
    rows.reject(times.bad, "bad_timestamp", lambda row: _explain_time(column, row))
    return times.values


def _explain_time(column: pl.Series, row: int) -> str:
    if column.dtype.is_temporal():  # Python has no value for it
        return "the timestamp is outside the years 1 to 9999"
    problem = "is no date, ISO 8601 time or epoch, or is past the year 9999"
    return f"timestamp {quoted(str(column[row]))} {problem}"


def _explain_date(text: str) -> str:
    problem = "could be day or month first; set `date_order` (--date-order) to dmy or mdy"
    return f"timestamp {quoted(text)} {problem}"
