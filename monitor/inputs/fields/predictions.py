"""Reads what a model said of each row: its scores, and the class that it predicted."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.events.batch import ABSENT
from monitor.events.classes import UNKNOWN
from monitor.events.columns.factor import Factor
from monitor.events.unlisted import with_unlisted
from monitor.inputs.fields import scores
from monitor.inputs.fields.checked import CheckedRows
from monitor.inputs.fields.numbers import AMBIGUOUS, Numbers
from monitor.inputs.mapping import OUTPUT
from monitor.inputs.rows import has_value
from monitor.stats.arrays import Floats, Ints
from monitor.text import listed, quoted


class Predictions(NamedTuple):
    """`written` and `stated` are None unless the rows have a field for the prediction."""

    written: Factor | None
    stated: Ints | None  # the class that `written` names
    scores: list[Floats]  # by reported class
    predicted: Ints  # the stated class, or else the one that the scores give


def read_predictions(rows: CheckedRows) -> Predictions:
    written, stated, parser = None, None, rows.parser
    if (column := rows.column("prediction")) is not None:
        written = texts = Factor.of(column)
        class_of = parser.of_label if rows.settings.tags else parser.of_prediction
        stated = texts.map(class_of, rows.class_type)
        rows.reject(
            stated == UNKNOWN,
            "bad_prediction",
            lambda row: parser.explain("prediction", texts.at(row)),
        )
    found = _scores(rows, stated)
    return Predictions(written, stated, found, _predicted(rows, found, stated))


def _scores(rows: CheckedRows, stated: Ints | None) -> list[Floats]:
    settings = rows.settings
    if settings.score_of == "prediction" and len(settings.class_names) == 2 and not settings.tags:
        second = _from_confidence(rows, stated)
        return [1 - second, second] if settings.classes else [second]
    if settings.scored_classes:
        return _class_scores(rows, settings.scored_classes)
    read = rows.numbers(column := rows.column("score"))
    if column is not None and column.dtype == pl.String and read.bad.any():
        read = rows.numbers(scores.positive_score(column, settings))
    return [_score(rows, column, read)]


def _score(rows: CheckedRows, column: pl.Series | None, read: Numbers | None = None) -> Floats:
    """Rejects the rows that hold no number. `read` has the numbers, if they are known."""
    values, bad = read or rows.numbers(column)
    if column is not None:
        name = OUTPUT if rows.mapping.from_server else next(iter(rows.names("score")), "score")
        rows.reject(bad, "bad_score", lambda row: _explain(str(column[row]), name))
    return values


def _class_scores(rows: CheckedRows, classes: list[str]) -> list[Floats]:
    settings, column = rows.settings, rows.first_of(names := rows.names("score"))
    stated, guesses = rows.mapping.class_fields(settings)
    sources = [
        (names, {} if column is None else scores.class_scores(column, settings)),
        (stated, scores.from_fields(rows, stated, all_or_none=False)),
        *((guess, scores.from_fields(rows, guess, all_or_none=True)) for guess in guesses),
    ]
    for fields, found in sources:
        rows.note_used("score", fields if found else [])
    columns = scores.first_given([found for _, found in sources])
    values = [_score(rows, columns.get(at)) for at in range(len(classes))]
    missing = np.isnan(values)
    lacks_some = np.asarray(missing.any(axis=0) & ~missing.all(axis=0))
    # A row that lacks most has only its top few. Otherwise a class's name may be misspelled.
    is_top_few = missing.sum(axis=0) >= (1 if settings.top_k else max(len(classes) / 2, 2))
    hint = "; if only the top few have one, add --top-k" * bool(settings.classes)
    rows.reject(
        lacks_some & ~is_top_few,
        "bad_score",
        lambda row: f"there is no score for {quoted(classes[missing[:, row].argmax()])}{hint}",
    )
    return list(with_unlisted(np.array(values), lacks_some)) if lacks_some.any() else values


def _from_confidence(rows: CheckedRows, stated: Ints | None) -> Floats:
    """The chance of the second of two classes, from the confidence in the predicted one."""
    confidence = _score(rows, column := rows.column("score"))
    if column is None:
        return confidence
    stated = np.full(len(rows), ABSENT) if stated is None else stated
    confidence = np.where(confidence >= 50, confidence / 100, confidence)
    rows.reject(
        (confidence < 0) | (confidence > 1),
        "bad_score",
        lambda row: f"score {quoted(str(column[row]))} is no confidence, as `score_of` says",
    )
    problem = f"has no {rows.shown_name('prediction')}, which `score_of: prediction` needs"
    rows.reject(~np.isnan(confidence) & (stated == ABSENT), "missing_field", problem)
    # Rounded, so that 0.3 for one class ties with 0.7 for the other.
    return np.where(stated == 1, confidence, np.round(1 - confidence, 15))


def _predicted(rows: CheckedRows, by_class: list[Floats], stated: Ints | None) -> Ints:
    settings = rows.settings
    if settings.classes:
        predicted = np.argmax(by_class, axis=0).astype(np.int16)
    else:
        flags = [
            (by_class[at] >= settings.threshold_of(name)).astype(rows.class_type) << at
            for at, name in enumerate(settings.reported_classes)
        ]
        predicted = sum(flags[1:], flags[0])
    predicted[np.isnan(by_class[0])] = ABSENT
    if stated is not None:
        predicted = np.where(stated == ABSENT, predicted, stated)
    if settings.scored_classes and (score := rows.first_of(rows.names("score"))) is not None:
        key = "tags" if settings.tags else "classes"
        form = f"a list of {len(by_class)} in the order of `{key}`, or an object keyed by class"
        rows.reject(
            (predicted == ABSENT) & has_value(score),
            "bad_score",
            lambda row: f"score {quoted(str(score[row]))} is not {form}",
        )
    return np.asarray(predicted)


def _explain(text: str, name: str) -> str:
    if re.match(AMBIGUOUS, text.strip()):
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
