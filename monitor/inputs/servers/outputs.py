"""A model's output is a bare value. This tells whether it is a score or a predicted class."""

import re
from typing import Any

import numpy as np

from monitor.config.models import ModelSettings
from monitor.config.spelling import plain_label
from monitor.events.classes import ClassParser
from monitor.events.rejections import Rejections
from monitor.inputs.formats.json_text import Json, as_lines
from monitor.inputs.formats.jsonl import decode_numbered
from monitor.inputs.mapping import OUTPUT, FieldMapping
from monitor.inputs.rows import Rows

_INTEGER = re.compile(r"[-+]?\d+")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_CLASS_KEYS = ("prediction", "predicted_label", "label", "predict", "output_label")
_SCORE_KEYS = ("probabilities", "predict_proba")


def row_ids(id_: Any, rows: int) -> list[Any]:
    """One row keeps the id of its request; those of a batch get `id/0`, `id/1` and so on."""
    return [id_] * rows if rows == 1 or not id_ else [f"{id_}/{row}" for row in range(rows)]


def predictions_of(id_: Any, time: Any, outputs: list[Any], settings: ModelSettings) -> list[Json]:
    values = [out[0] if isinstance(out, list) and len(out) == 1 else out for out in outputs]
    are_scores = _are_scores([value for value in values if _is_number(value)], settings)
    return [
        {"id": row_id, "timestamp": time, OUTPUT: output} | _roles(value, are_scores, settings)
        for row_id, output, value in zip(row_ids(id_, len(values)), outputs, values, strict=True)
    ]


def rows_of(
    events: list[Json], lines: list[int], mapping: FieldMapping, rejections: Rejections
) -> Rows:
    """Several events may come from one line. An empty field is the same as none in them."""
    rows = decode_numbered(as_lines(events), np.array(lines, np.int64), mapping, rejections)
    return Rows(rows.lines, rows.columns)


def _is_number(value: Any) -> bool:
    return isinstance(value, str) and bool(_NUMBER.fullmatch(value))


def _are_scores(numbers: list[str], settings: ModelSettings) -> bool:
    """`1` is a class and `1.0` a probability, unless the settings show otherwise."""
    if settings.classes:
        return False
    positive = plain_label(settings.positive or "1")
    if "threshold" in settings.model_fields_set or not _INTEGER.fullmatch(positive):
        return True
    written = numbers if positive == "1" else map(plain_label, numbers)
    return not all(map(_INTEGER.fullmatch, written))


def _roles(value: Any, are_scores: bool, settings: ModelSettings) -> Json:
    if _is_class_and_chance(value):
        value = {"predicted_label": value[0], "probability": value[1]}
    if isinstance(value, dict):
        prediction = next((value[key] for key in _CLASS_KEYS if key in value), None)
        score = _score_in(value, prediction, settings)
        if score is not None or prediction is not None:
            return {"score": score, "prediction": prediction}
    is_score = isinstance(value, dict | list) or (are_scores and _is_number(value))
    return {"score" if is_score else "prediction": value}


def _is_class_and_chance(value: Any) -> bool:
    """Whether it is like Autopilot's `0,0.995`, and no pair of chances such as `0.005,0.995`."""
    match value:
        case [str(first), str(second)] if _is_number(second) and not _INTEGER.fullmatch(second):
            return not _is_number(first) or bool(_INTEGER.fullmatch(first))
    return False


def _score_in(output: Json, prediction: Any, settings: ModelSettings) -> Any:
    if settings.score_of == "prediction":
        return output.get("score", output.get("probability"))
    # Beside a `label`, a `score` is the confidence in that label, whichever it is.
    usual = None if "label" in output else output.get("score")
    score = next((output[key] for key in _SCORE_KEYS if key in output), usual)
    if settings.classes or not isinstance(prediction, str):
        return score
    is_positive = ClassParser(settings).of_prediction(prediction) == 1
    match score, output.get("probability"):
        case [one, other], _ if plain_label(settings.positive or "1") != "1":
            if _is_number(one) and _is_number(other):  # the predicted class has the higher one
                return (max if is_positive else min)(one, other, key=float)
        case None, str(chance) if _is_number(chance):
            # Autopilot gives the positive's chance or, in its ensembling mode, the winner's.
            is_of_negative = not is_positive and float(chance) > 0.5
            return repr(round(1 - float(chance), 15)) if is_of_negative else chance
    return score
