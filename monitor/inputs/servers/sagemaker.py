"""Reads SageMaker's data capture and ground truth, whose payloads are CSV, JSON or base64."""

import base64
import csv
import io
import json
import re
from contextlib import suppress
from tokenize import TokenError
from typing import Any

import numpy as np

from monitor.events.rejections import Rejections
from monitor.inputs.formats.json_text import Json, as_text, is_too_deep, parse_object
from monitor.inputs.formats.paths import steps_of
from monitor.inputs.limits import DEEPEST_NESTING, ROWS_IN_A_RESPONSE
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.rows import Rows
from monitor.inputs.servers.outputs import predictions_of, row_ids, rows_of

_RECORD = re.compile(rb'\s*\{\s*"(captureData|groundTruthData|eventMetadata|eventVersion)"')


def is_record(text: bytes) -> bool:
    return bool(_RECORD.match(text))


def decode_records(
    block: bytes, first_line: int, mapping: FieldMapping, rejections: Rejections
) -> Rows:
    needs_input = any(steps_of(name)[0] == "input" for name in mapping.wanted)
    events: list[Json] = []
    lines: list[int] = []
    for number, line in enumerate(block.split(b"\n"), first_line):
        if line.strip() and (record := parse_object(line, number, rejections)) is not None:
            try:
                found = _events_of(record, mapping, needs_input)
            except (ValueError, csv.Error) as error:
                rejections.add(number, "malformed", f"not a usable SageMaker record: {error}")
            else:
                events += found
                lines += [number] * len(found)
    return rows_of(events, lines, mapping, rejections)


def _events_of(record: Json, mapping: FieldMapping, needs_input: bool) -> list[Json]:
    about = _part(record, "eventMetadata")
    id_ = about.get("inferenceId") or about.get("eventId")
    if "groundTruthData" in record:
        labels = _payload(_part(record, "groundTruthData"))
        ids = row_ids(id_, len(labels))
        return [{"id": row_id, "label": label} for row_id, label in zip(ids, labels, strict=True)]
    capture = _part(record, "captureData")
    inputs, outputs = _inputs(capture), _payload(_part(capture, "endpointOutput"))
    settings = mapping.settings_of(mapping.source.model)
    if len(outputs) == 1 and isinstance(outputs[0], list):
        outputs = _rows_of_one_line(outputs[0], len(inputs))
    events = predictions_of(id_, about.get("inferenceTime"), outputs, settings)
    if needs_input and len(inputs) == len(events):  # else the prediction counts without its input
        return [event | {"input": row} for event, row in zip(events, inputs, strict=True)]
    return events


def _inputs(capture: Json) -> list[Any]:
    """Gives the rows of the request, or none where they cannot be told apart."""
    with suppress(ValueError, csv.Error):
        part = _part(capture, "endpointInput")
        if not str(part.get("observedContentType")).startswith(
            ("text/plain", "application/x-text")
        ):
            return _payload(part)
    return []


def _rows_of_one_line(values: list[Any], rows: int) -> list[Any]:
    """`[1, 0]` is two rows' classes or one row's probabilities. Only the input's rows can tell."""
    if rows > 1 and (len(values) % rows or not values):
        raise ValueError(f"its output has {len(values)} values for {rows} rows of input")
    if rows > 1:
        width = len(values) // rows
        return [values[at : at + width] for at in range(0, len(values), width)]
    if not rows and len(values) > 1 and all(str(value).isdecimal() for value in values):
        raise ValueError("its output may be one row or several; capture the input too, to tell")
    return [values]


def _part(parent: Json, key: str) -> Json:
    if not isinstance(part := parent.get(key), dict):
        raise ValueError(f"it has no `{key}`")
    return part


def _payload(part: Json) -> list[Any]:
    """A value for each row of the request."""
    text = part.get("data")
    if not isinstance(text, str):
        raise ValueError("its `data` is not text")
    if part.get("encoding") == "BASE64":
        try:
            text = _as_text(base64.b64decode(text, validate=True))
        except (ValueError, TypeError, EOFError, MemoryError, SyntaxError, TokenError):
            raise ValueError("its `data` is not text or a NumPy array in base64") from None
    if is_too_deep(text.encode(errors="replace")):
        raise ValueError(f"its `data` is nested more than {DEEPEST_NESTING} levels deep")
    try:
        rows = _rows_in(as_text(text))
    except ValueError:
        rows = [_value_of(line) for line in text.splitlines() if line.strip()]
    if not 0 < len(rows) <= ROWS_IN_A_RESPONSE:
        raise ValueError(f"its `data` must hold 1 to {ROWS_IN_A_RESPONSE:,} rows")
    return rows


def _as_text(data: bytes) -> str:
    """The scikit-learn and PyTorch clients send and get NumPy arrays unless told otherwise."""
    if not data.startswith(b"\x93NUMPY"):
        return data.decode()
    array = np.load(io.BytesIO(data), allow_pickle=False)
    if max(array.size, *array.shape, 0) > len(data):
        raise ValueError
    return json.dumps(array.tolist())


def _rows_in(document: Any) -> list[Any]:
    match document:
        case {"predictions": list(rows)} | {"instances": list(rows)}:
            return rows
        case {"inputs": [list(), *_] as rows} | {"data": [list(), *_] as rows}:
            return list(rows)
        case [list() | dict(), *_]:
            return list(document)
    return [document]


def _value_of(line: str) -> Any:
    if line.startswith(("{", "[")) and not is_too_deep(line.encode(errors="replace")):
        with suppress(ValueError):
            return as_text(line)
    cells = [cell.strip() for cell in next(csv.reader([line]))]
    return cells if len(cells) > 1 else cells[0]
