"""Turns decoded rows into valid events. A bad row is rejected once, for its first fault."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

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
    no_ids,
)
from monitor.events.classes import UNKNOWN, ClassParser
from monitor.events.columns.factor import Factor
from monitor.events.rejections import Reason
from monitor.events.tags import exact_match
from monitor.events.unlisted import with_unlisted
from monitor.inputs.failures import rejecting_on_error
from monitor.inputs.fields import numbers, scores
from monitor.inputs.fields.ids import Ids, first_id, read_ids, shortened
from monitor.inputs.fields.models import NAMED_VERSION, ROW_ID, by_model
from monitor.inputs.fields.observer import Observer
from monitor.inputs.fields.segments import banded, crossed
from monitor.inputs.fields.timestamps import read_times
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.limits import LARGEST_WEIGHT, LONGEST_ID
from monitor.inputs.mapping import OUTPUT, FieldMapping, is_named_as_truth
from monitor.inputs.rows import Rows
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.text import listed, quoted
from monitor.times import NO_TIME


def validate(rows: Rows, mapping: FieldMapping, inferred: InferredFormat, batch: Batch) -> None:
    """Add the rows to the batch, as events or as rejections."""
    if len(rows):
        rows = rows.with_partition(mapping.partition, mapping.wanted) if mapping.partition else rows
        batch.fields.update(rows.columns)
        with rejecting_on_error(batch, lambda: rows.lines) as part:
            for some, read_as in _retractions_apart(rows, mapping, part):
                for model, model_rows in by_model(some, read_as, part.rejections):
                    _Validation(model_rows, model, read_as, inferred, part).run()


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
            batch.rejections.add_rows(
                rows.lines, np.flatnonzero(is_denied), "malformed", lambda _: problem
            )
            rows, retracts = rows[np.flatnonzero(~is_denied)], retracts[~is_denied]
        else:
            retracts = said.map(lambda text: plain_label(text) in ("1", "t")) > 0
    if not retracts.any():
        yield from [(rows, mapping)] * bool(len(rows))
        return
    if not retracts.all():
        yield rows[np.flatnonzero(~retracts)], mapping
    yield rows[np.flatnonzero(retracts)], replace(mapping, retracts=True)


class _Validation:
    """Checks the rows of one model, and adds the valid ones to a batch as events."""

    def __init__(
        self, rows: Rows, model: str, mapping: FieldMapping, inferred: InferredFormat, batch: Batch
    ) -> None:
        self._rows, self._model, self._mapping = rows, model, mapping
        self._inferred, self._batch = inferred, batch
        self._settings = mapping.settings_of(model)
        self._parser = ClassParser(self._settings)
        self._good, self._are_retractions = np.ones(len(rows), bool), mapping.retracts
        self._class_type: type[np.signedinteger[Any]] = (
            np.int64 if self._settings.tags else np.int16
        )
        self._used_fields: dict[tuple[str, str], None] = {}  # by role and name

    def run(self) -> None:
        prediction_text, stated = self._stated_predictions()
        scores = self._scores(stated)
        predicted = self._predicted(scores, stated)
        label_text = self._factor(self._column("label"))
        label, tag_sets = self._label(label_text, predicted), []
        if self._settings.tags:
            tag_sets, matched = [predicted, label], exact_match(predicted, label)
            predicted, label = (
                np.where(b < 0, b, m) for b, m in zip(tag_sets, matched, strict=True)
            )
        predicted, label = (
            predicted.astype(np.int16, copy=False),
            label.astype(np.int16, copy=False),
        )
        (ids, is_joined), labeler = self._ids(label, predicted), self._labeler()
        values = [*scores, *map(self._feature, self._settings.features)]
        if self._settings.fields.weight:
            is_whole = (label != ABSENT) & (predicted != ABSENT)
            values += [self._weights(is_whole & (not self._are_retractions))] * 2
        values += map(self._amount, self._settings.costs.fields if self._settings.costs else [])
        if self._settings.trusted_labelers:
            is_exact = (labeler.map(self._settings.trusts) > 0) | (label == ABSENT)
            values.append(np.where(is_exact, np.nan, UNCHECKED))
        values += [bits.clip(0).astype(float) for bits in tag_sets]
        segments = [self._segment(name) for name in self._settings.segment_columns]
        time, lines = self._times(), self._rows.lines
        flags = is_joined * np.int8(JOINED) | (time != NO_TIME) * np.int8(DATED)
        flags |= RETRACTS * self._are_retractions

        def keep(model: str, kept: Bools) -> None:
            if not kept.any():
                return
            rows = slice(None) if kept.all() else np.flatnonzero(kept)
            columns = time, label, predicted, values, segments, ids, lines
            events = Events(model, *columns, label_text, labeler, flags)
            self._batch.events.append(events if isinstance(rows, slice) else events[rows])
            if self._are_retractions:
                return
            observer = self._observer_of(model, rows, label_text, label)
            if self._settings.tags:
                return
            if prediction_text:
                observer.values("prediction", prediction_text[rows], self._parser.of_prediction)
            if not self._settings.classes:
                observer.scores(scores[0][rows], None if stated is None else stated[rows])

        if self._model == ANY_MODEL:
            is_for_any = (predicted == ABSENT) & is_joined
            keep(self._mapping.monitoring.unnamed_model, self._good & ~is_for_any)
            keep(ANY_MODEL, self._good & is_for_any)
        else:
            keep(self._model, self._good)

    def _observer_of(
        self, model: str, rows: Ints | slice, label_text: Factor, label: Ints
    ) -> Observer:
        """It has been told of the fields and the labels."""
        observer, columns = Observer(self._batch.observations, model), self._rows.columns
        for role, name in self._used_fields:
            if not columns[name].has_nulls() or columns[name][rows].count():
                observer.field(role, name)
        if self._settings.tags:
            return observer
        observer.values("label", label_text[rows], self._parser.of_label)
        for name in filter(is_named_as_truth, columns):
            is_second_label = name == "y_true" and ("label", "label") in self._used_fields
            if is_second_label or name not in self._mapping.wanted:
                observer.passed_over(name, Factor.of(columns[name][rows]), label[rows])
        return observer

    def _reject(self, bad: Bools, reason: Reason, message: Callable[[int], str]) -> None:
        if bad.any():
            rows = np.flatnonzero(bad & self._good)
            self._batch.rejections.add_rows(self._rows.lines, rows, reason, message)
            self._good &= ~bad

    def _column(self, role: str) -> pl.Series | None:
        names = self._mapping.names(role, self._settings)
        if self._model == ANY_MODEL and role in ("label", "labeler", "timestamp"):
            names = list(dict.fromkeys(names + self._mapping.names_in_any_model(role)))
        self._note_used(role, names)
        column = self._rows.first_of(names)
        for fields in self._mapping.tag_fields(role, self._settings) if column is None else ():
            if all(field in self._rows.columns for field in fields):
                self._note_used(role, fields)
                return scores.as_one_list([self._rows.columns[field] for field in fields])
        return column

    def _note_used(self, role: str, names: list[str]) -> None:
        self._used_fields |= {(role, name): None for name in names if name in self._rows.columns}

    def _factor(self, column: pl.Series | None) -> Factor:
        return Factor.constant("", len(self._rows)) if column is None else Factor.of(column)

    def _labeler(self) -> Factor:
        written = self._factor(self._column("labeler"))
        return Factor(
            written.codes, [name.strip() and segment_name(name) for name in written.names]
        )

    def _numbers(self, column: pl.Series) -> numbers.Numbers:
        return numbers.read_numbers(column, self._mapping.source.decimal, self._inferred)

    def _feature(self, name: str) -> Floats:
        column = self._rows.columns.get(name)
        return np.full(len(self._rows), np.nan) if column is None else self._numbers(column).values

    def _amount(self, name: str) -> Floats:
        """A cost, or what is cut into bands. One that is no number is missing, and is noted."""
        if (column := self._rows.columns.get(name)) is None:
            return np.full(len(self._rows), np.nan)
        values, bad = numbers.read_amounts(column, self._mapping.source.decimal, self._inferred)
        if bad.any():
            model = self._model or self._mapping.monitoring.unnamed_model
            Observer(self._batch.observations, model).unreadable(
                name, Factor.of(column.filter(bad))
            )
        return values

    def _segment(self, name: str) -> Factor:
        def values(field: str) -> Factor:
            if edges := self._settings.bands.get(field):
                return banded(self._amount(field), edges)
            column = self._rows.columns.get(field)
            return self._factor(self._version() if field == VERSION else column)

        return crossed([*map(values, [name] if name in self._rows.columns else parts_of(name))])

    def _version(self) -> pl.Series | None:
        """A column called `version` counts only where `segments` names it."""
        names = self._mapping.names("version", self._settings)
        self._note_used("version", names)
        is_named = VERSION in self._settings.segment_fields
        return self._rows.first_of([NAMED_VERSION, *names, *[VERSION] * is_named])

    def _weights(self, is_whole: Bools) -> Floats:
        """A prediction or a label alone may leave its weight to the other."""
        column, name = self._column("weight"), self._named("weight")
        column = no_ids(len(is_whole)) if column is None else column
        weights, bad = self._numbers(column)
        self._reject(
            bad | (weights < 0) | (weights > LARGEST_WEIGHT),
            "bad_weight",
            lambda row: (
                f"weight {quoted(str(column[row]))} is not a number from 0 to {LARGEST_WEIGHT:g}"
            ),
        )
        self._reject(np.isnan(weights) & is_whole, "bad_weight", lambda _: f"has no {name}")
        return weights

    def _stated_predictions(self) -> tuple[Factor | None, Ints | None]:
        if (column := self._column("prediction")) is None:
            return None, None
        written = Factor.of(column)
        stated = written.map(
            self._parser.of_label if self._settings.tags else self._parser.of_prediction,
            self._class_type,
        )
        self._reject(
            stated == UNKNOWN,
            "bad_prediction",
            lambda row: self._parser.explain("prediction", written.at(row)),
        )
        return written, stated

    def _scores(self, stated: Ints | None) -> list[Floats]:
        settings = self._settings
        if settings.tags:
            return self._class_scores(settings.tags)
        if settings.score_of == "prediction" and len(settings.class_names) == 2:
            second = self._score_from_confidence(stated)
            return [1 - second, second] if settings.classes else [second]
        if settings.classes:
            return self._class_scores(settings.classes)
        if (column := self._column("score")) is None:
            return [np.full(len(self._rows), np.nan)]
        read = self._numbers(column)
        if read.bad.any() and column.dtype == pl.String:
            read = self._numbers(scores.positive_score(column, settings))
        return [self._score(column, read)]

    def _class_scores(self, classes: list[str]) -> list[Floats]:
        rows, names = self._rows, self._mapping.names("score", self._settings)
        stated, guesses = self._mapping.class_fields(self._settings)
        column = rows.first_of(names)
        sources = [
            (names, {} if column is None else scores.class_scores(column, self._settings)),
            (stated, scores.from_fields(rows, stated, all_or_none=False)),
            *((guess, scores.from_fields(rows, guess, all_or_none=True)) for guess in guesses),
        ]
        for fields, found in sources:
            self._note_used("score", fields if found else [])
        columns = scores.first_given([found for _, found in sources])
        values = [
            self._score(columns[at], self._numbers(columns[at]))
            if at in columns
            else np.full(len(rows), np.nan)
            for at in range(len(classes))
        ]
        missing = np.isnan(values)
        lacks_some = np.asarray(missing.any(axis=0) & ~missing.all(axis=0))
        # One that lacks most has only its top few. Otherwise a class's name may be misspelled.
        is_top_few = missing.sum(axis=0) >= (
            1 if self._settings.top_k else max(len(classes) / 2, 2)
        )
        hint = "; if only the top few have one, add --top-k" * bool(self._settings.classes)
        self._reject(
            lacks_some & ~is_top_few,
            "bad_score",
            lambda row: f"there is no score for {quoted(classes[missing[:, row].argmax()])}{hint}",
        )
        return list(with_unlisted(np.array(values), lacks_some)) if lacks_some.any() else values

    def _score_from_confidence(self, stated: Ints | None) -> Floats:
        """The chance of the second of two classes."""
        if (column := self._column("score")) is None:
            return np.full(len(self._rows), np.nan)
        stated = np.full(len(self._rows), ABSENT) if stated is None else stated
        confidence = self._score(column, self._numbers(column))
        confidence = np.where(confidence >= 50, confidence / 100, confidence)
        self._reject(
            (confidence < 0) | (confidence > 1),
            "bad_score",
            lambda row: f"score {quoted(str(column[row]))} is no confidence, as `score_of` says",
        )
        self._reject(
            ~np.isnan(confidence) & (stated == ABSENT),
            "missing_field",
            lambda _: f"has no {self._named('prediction')}, which `score_of: prediction` needs",
        )
        # Rounded, so that 0.3 for one class ties with 0.7 for the other.
        return np.where(stated == 1, confidence, np.round(1 - confidence, 15))

    def _score(self, column: pl.Series, read: numbers.Numbers) -> Floats:
        names = self._mapping.names("score", self._settings)
        name = OUTPUT if self._mapping.from_server else next(iter(names), "score")
        self._reject(read.bad, "bad_score", lambda row: _explain_score(str(column[row]), name))
        return read.values

    def _predicted(self, scores: list[Floats], stated: Ints | None) -> Ints:
        if self._settings.classes:
            predicted = np.argmax(scores, axis=0).astype(np.int16)
        else:
            flags = [
                (scores[at] >= self._settings.threshold_of(name)).astype(self._class_type) << at
                for at, name in enumerate(self._settings.reported_classes)
            ]
            predicted = sum(flags[1:], flags[0])
        predicted[np.isnan(scores[0])] = ABSENT
        if stated is not None:
            predicted = np.where(stated == ABSENT, predicted, stated)
        score = self._rows.first_of(self._mapping.names("score", self._settings))
        if self._settings.scored_classes and score is not None:
            key = "tags" if self._settings.tags else "classes"
            form = f"a list of {len(scores)} in the order of `{key}`, or an object keyed by class"
            self._reject(
                (predicted == ABSENT) & score.is_not_null().to_numpy(),
                "bad_score",
                lambda row: f"score {quoted(str(score[row]))} is not {form}",
            )
        return np.asarray(predicted)

    def _label(self, written: Factor, predicted: Ints) -> Ints:
        label = written.map(self._parser.of_label, self._class_type)
        if self._are_retractions:
            return np.zeros(len(label), np.int16)  # any class, so that the row counts as a label
        if self._model == ANY_MODEL and self._mapping.monitoring.models:
            readers = [ClassParser(settings) for settings in self._mapping.all_settings]
            of_any = written.map(lambda text: min(max(r.of_label(text) for r in readers), 255))
            label = np.where(predicted == ABSENT, of_any, label)
        self._reject(
            label == UNKNOWN,
            "unknown_label",
            lambda row: self._parser.explain("label", written.at(row)),
        )
        return label

    def _ids(self, label: Ints, predicted: Ints) -> tuple[pl.Series, Bools]:
        """The ids, and the rows that go to the join. A labeled event can do without a usable id."""
        no_label, no_output = label == ABSENT, predicted == ABSENT
        needs_id = no_label | no_output | self._are_retractions
        remembers = self._settings.repeated_ids != "separate"
        found = [self._id(names, remembers or bool(needs_id.any())) for names in self._id_fields()]
        usable = [id_ for id_ in found if id_]
        ids, is_rounded = first_id(usable) if usable else (no_ids(len(label)), np.False_)
        has_id = ids.is_not_null()
        if (made_up := self._rows.columns.get(ROW_ID)) is not None:
            ids = ids.zip_with(has_id | pl.Series(no_label), made_up)
        if not (needs_id.any() or (remembers and usable)):
            return ids, needs_id
        length = ids.str.len_bytes().fill_null(0).to_numpy()
        label_name, score, prediction = map(self._named, ("label", "score", "prediction"))
        id_ = " and ".join(map(quoted, self._mapping.names("id", self._settings) or ["id"]))
        lacks_label = no_label & (length == 0)
        monitoring = self._mapping.monitoring
        lacks_label &= not monitoring.watches_predictions(self._model or monitoring.unnamed_model)
        if lacks_label.any():  # an empty label says that this prediction will never have one
            lacks_label &= ~self._rows.have_field(self._mapping.names("label", self._settings))
        if (lacks_output := no_output & (length == 0)).any():  # an empty one is no answer
            names = (self._mapping.names(role, self._settings) for role in ("score", "prediction"))
            lacks_output &= ~self._rows.have_field([*chain(*names)])
        problems = {
            f"has no {id_} whose label to retract": (length == 0) & self._are_retractions,
            f"has no {label_name}, {score} or {prediction}": no_label & no_output,
            f"has no {label_name}, and no {id_} to join one by": lacks_label,
            f"has no {score} or {prediction}, and no {id_} to join one by": lacks_output,
        }
        for problem, rows in problems.items():
            self._reject(rows, "missing_field", lambda _, message=problem: message)  # type: ignore[misc]
        too_long = length > LONGEST_ID
        self._reject(
            needs_id & too_long, "bad_id", lambda _: f"the id is longer than {LONGEST_ID} bytes"
        )
        self._reject(
            needs_id & is_rounded,
            "bad_id",
            lambda row: f"id {quoted(ids[row])} has lost digits as a float; save ids as text",
        )
        ids = shortened(ids, np.flatnonzero(too_long)) if too_long.any() else ids
        return ids, has_id.to_numpy() & ~is_rounded & (needs_id | remembers)

    def _id_fields(self) -> list[tuple[str, ...]]:
        """The fields of the id. A row that names no model may have the id of any."""
        others = self._mapping.all_settings if self._model == ANY_MODEL else []
        found = (tuple(self._mapping.names("id", model)) for model in (self._settings, *others))
        return list(filter(None, dict.fromkeys(found)))

    def _id(self, names: tuple[str, ...], is_compared: bool) -> Ids | None:
        if not self._rows.columns.keys() >= {*names}:
            return None
        self._note_used("id", list(names))
        return read_ids([self._rows.columns[name] for name in names], is_compared)

    def _named(self, role: str) -> str:
        return quoted(next(iter(self._mapping.names(role, self._settings)), role))

    def _times(self) -> Ints:
        column = self._column("timestamp")
        if column is None:
            return np.full(len(self._rows), NO_TIME)
        date_order, zone = self._mapping.source.date_order, self._mapping.monitoring.timezone
        times = read_times(column, date_order, self._inferred, zone)
        self._reject(times.ambiguous, "ambiguous_date", lambda row: _explain_date(str(column[row])))
        self._reject(times.bad, "bad_timestamp", lambda row: _explain_time(column, row))
        return times.values


def _explain_time(column: pl.Series, row: int) -> str:
    if column.dtype.is_temporal():  # Python has no value for it
        return "the timestamp is outside the years 1 to 9999"
    problem = "is no date, ISO 8601 time or epoch, or is past the year 9999"
    return f"timestamp {quoted(str(column[row]))} {problem}"


def _explain_date(text: str) -> str:
    problem = "could be day or month first; set `date_order` (--date-order) to dmy or mdy"
    return f"timestamp {quoted(text)} {problem}"


def _explain_score(text: str, name: str) -> str:
    if re.match(numbers.AMBIGUOUS, text.strip()):
        fix = "set `decimal` (--decimal) to ',' or '.'"
        return f"score {quoted(text)} could have decimals or thousands; {fix}"
    if names := scores.record_names(text):
        fix = "name both classes with --positive and --negative, or --prediction-alias"
        shown = listed(map(quoted, names))
        return f"the score is for {shown}, and none is found for the positive class; {fix}"
    if text.startswith(("[", "{")):
        path = quoted(f"{name}.{'INDEX' if text.startswith('[') else 'KEY'}")
        fix = f"name the `classes`, or the positive's score with --score (`fields.score`) as {path}"
        return f"score {quoted(text)} holds several values; {fix}"
    return f"score {quoted(text)} is not a finite number"
