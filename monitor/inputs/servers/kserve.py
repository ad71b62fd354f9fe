"""Reads the CloudEvents of KServe's inference logger, for protocols v1 and v2."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from monitor.events.batch import Batch
from monitor.inputs.fields.validation import validate
from monitor.inputs.formats.json_text import Json, parse_object
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.limits import LARGEST_RESPONSE, ROWS_IN_A_RESPONSE
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.servers.outputs import predictions_of, rows_of

_RESPONSE = "org.kubeflow.serving.inference.response"
# The logger passes on every answer with status 200: also those to probes, scrapes and listings.
_NO_INFERENCE = re.compile(
    rb'\s*(?:\Z|# (?:HELP|TYPE) |(?i:<!doctype html|"?(?:ok|alive|ready)"?\s*\Z)|\[\s*\]\s*\Z'
    rb'|\[\s*\{\s*"name":[^{}]*"state":)'
)
_SERVER_KEYS = {"name", "version", "extensions", "status", "live", "ready", "models"}
_SERVER_KEYS |= {"model_version_status", "load", "unload"}


class Envelope(NamedTuple):
    """Holds the CloudEvent attributes that come with a logged response."""

    headers: Mapping[str, str]
    id_is_in_body: bool = False


def holds_predictions(headers: Mapping[str, str]) -> bool:
    """The logger also sends requests, and what an explainer answers."""
    return headers.get("ce-type") == _RESPONSE and headers.get("ce-component") != "explainer"


def read_response(envelope: Envelope, body: bytes, mapping: FieldMapping) -> Batch:
    """A row's line is its number in the response, from 1."""
    batch, mapping, headers = Batch(), mapping.of_server, envelope.headers
    if _NO_INFERENCE.match(body):
        return batch
    if len(body) > LARGEST_RESPONSE:
        batch.rejections.add(1, "too_long", f"a response is at most {LARGEST_RESPONSE >> 20} MiB")
        return batch
    if (response := parse_object(body, 1, batch.rejections)) is None:
        return batch
    if _is_about_the_server(response):
        return batch
    try:
        outputs = _outputs_of(response)
        id_ = response.get("id") if envelope.id_is_in_body else headers.get("ce-id")
        if envelope.id_is_in_body and not (id_ and isinstance(id_, str)):
            raise ValueError("it has no `id`, which `?id=body` asks for; only v2 returns one")
    except ValueError as error:
        batch.rejections.add(1, "malformed", f"not a usable KServe response: {error}")
        return batch
    model = headers.get("ce-inferenceservicename")
    found = predictions_of(id_, headers.get("ce-time"), outputs, mapping.settings_of(model))
    events, lines = [event | {"model": model} for event in found], list(range(1, len(found) + 1))
    rows = rows_of(events, lines, mapping, batch.rejections)
    batch.extend(validate(rows, mapping, InferredFormat()))
    return batch


def _is_about_the_server(response: Json) -> bool:
    """The metadata of a model lists `outputs` too, but beside its `platform`."""
    is_known = response.keys() <= _SERVER_KEYS or "platform" in response or "openapi" in response
    return bool(response) and is_known


def _outputs_of(response: Json) -> list[Any]:
    """A value for each row; of several tensors, an object keyed by their names."""
    match response:
        case {"predictions": list(rows)}:
            pass
        case {"outputs": [tensor]}:
            rows = _rows_of(tensor)
        case {"outputs": list(tensors)}:
            columns = [_rows_of(tensor) for tensor in tensors]
            if len({len(column) for column in columns}) > 1:
                raise ValueError("its outputs differ in their number of rows")
            names = [str(tensor.get("name")) for tensor in tensors]
            rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        case _:
            raise ValueError("it has neither `predictions` (v1) nor `outputs` (v2)")
    if len(rows) > ROWS_IN_A_RESPONSE:
        raise ValueError(f"it has more than {ROWS_IN_A_RESPONSE:,} rows")
    return rows


def _rows_of(tensor: Any) -> list[Any]:
    match tensor:
        case {"shape": list(shape), "data": list(data)}:
            values = list(_flat(data))
        case _:
            raise ValueError("an output has no `shape` or no `data`")
    if str(tensor.get("datatype")).startswith("FP"):  # some servers write 1.0 as 1
        values = [f"{value}.0" if str(value).isdecimal() else value for value in values]
    sizes = [int(size) if re.fullmatch("[0-9]{1,9}", str(size)) else -1 for size in shape]
    if not 0 < len(sizes) <= 8 or min(sizes) < 0 or math.prod(sizes) != len(values):
        raise ValueError("an output's `data` does not fit its `shape`")
    if (width := math.prod(sizes[1:])) <= 1:
        return values
    return [values[at : at + width] for at in range(0, len(values), width)]


def _flat(data: list[Any]) -> Iterator[Any]:
    for item in data:
        if isinstance(item, list):
            yield from _flat(item)
        else:
            yield item
