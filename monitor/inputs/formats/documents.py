"""Reads JSON documents of many rows: pandas' `to_json`, an object of lists, an API's page."""

import math
import re
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from monitor.config.spelling import plain_label
from monitor.events.rejections import Rejections
from monitor.inputs.formats.frames import key_for
from monitor.inputs.formats.json_text import Json, as_lines, parse_object
from monitor.inputs.formats.jsonl import decode_numbered
from monitor.inputs.formats.paths import steps_of
from monitor.inputs.limits import LONGEST_LINE
from monitor.inputs.mapping import FieldMapping, is_named_as_truth
from monitor.inputs.rows import Rows
from monitor.text import fold, listed, quoted

_ROLES = ("label", "score", "prediction", "id")
_USUAL_LISTS = re.compile(r"(?i)(^|\.)(results|records|rows|data|events)$")


def holds_rows(line: bytes, mapping: FieldMapping) -> bool:
    if b"[" not in line and line.count(b"{") < 2:
        return False
    try:
        document = parse_object(line, 0, Rejections())
        return document is not None and rows_in(document, mapping) is not None
    except ValueError:
        return True


def decode_documents(
    block: bytes, first_line: int, mapping: FieldMapping, rejections: Rejections
) -> Rows:
    """A row's line is that of its document. Any other object is one row."""
    texts, numbers, counts = [], [], []
    for number, line in enumerate(block.split(b"\n"), first_line):
        if not line.strip() or (document := parse_object(line, number, rejections)) is None:
            continue
        try:
            rows = rows_in(document, mapping)
        except ValueError as error:
            rejections.add(number, "malformed", str(error))
            continue
        if rows is None and len(line) > LONGEST_LINE:
            rejections.add(number, "too_long", "longer than the limit of 1 MiB")
            continue
        texts.append(line + b"\n" if rows is None else _as_lines(rows))
        numbers.append(number)
        counts.append(1 if rows is None else len(rows))
    lines = np.repeat(np.array(numbers, np.int64), counts)
    return decode_numbered(b"".join(texts), lines, mapping, rejections)


def rows_in(document: Json, mapping: FieldMapping) -> list[Any] | None:
    """None if the document is itself a row. ValueError says why its rows cannot be told."""
    if path := mapping.source.records:
        found = _at(path, document)
        rows = found if isinstance(found, list) else _table(found) or _by_column(found)
        if rows is None:
            raise ValueError(f"has no rows under {quoted(path)}, which `records` names")
        return rows
    roots = {
        fold(steps_of(name)[0]) for role in _ROLES for name in mapping.names_in_any_model(role)
    }
    roles = {key: value for key, value in document.items() if fold(key) in roots}
    if not roles:
        return _table(document) or _by_column(document) or _only_records(document, roots)
    if [*map(fold, roles)] == ["id"] and not isinstance(next(iter(roles.values())), list | dict):
        return _only_records(document, roots)
    if any(not isinstance(value, list | dict) for value in roles.values()):
        return None
    return None if _is_one_event(roles, mapping) else _by_column(document, list(roles))


def _at(path: str, value: Any) -> Any:
    for step in [path] if key_for(path, list(value)) else steps_of(path):
        value = dict(enumerate(value)) if isinstance(value, list) else value
        inner = {str(k): v for k, v in value.items()} if isinstance(value, dict) else {}
        value = inner.get(key_for(step, list(inner)) or "")
    return value


def _table(document: Any) -> list[Any] | None:
    """pandas' orients `split`, `table` and `index`."""
    match document:
        case {"columns": list(names), "data": list(rows)}:
            return [
                dict(zip(map(str, names), row, strict=True))
                if isinstance(row, list) and len(row) == len(names)
                else row
                for row in rows
            ]
        case {"schema": {"fields": list()}, "data": list(rows)}:
            return rows
    if not (isinstance(document, dict) and document):
        return None
    rows = [*document.values()][::-1]  # `as_text` reverses the keys
    if not all(isinstance(row, dict) for row in rows):
        return None
    is_index = any(fold(key) in _ROLES for key in rows[0]) or all(map(str.isdecimal, document))
    return rows if is_index and all(row.keys() == rows[0].keys() for row in rows) else None


def _by_column(document: Any, needed: list[str] | None = None) -> list[Any] | None:
    """pandas' orient `columns`, or an object of lists. A single value holds for every row."""
    if not isinstance(document, dict):
        return None
    columns = {
        name: dict(enumerate(value)) if isinstance(value, list) else dict(reversed(value.items()))
        for name, value in document.items()
        if isinstance(value, list | dict)
    }
    first, *others = [columns[name] for name in needed or columns] or [{}]
    is_flat = not any(isinstance(value, dict) for value in first.values())
    if not (first and (needed or (others and is_flat and len(columns) == len(document)))):
        return None
    if any(other.keys() != first.keys() for other in others):
        return None
    shared = {name: value for name, value in document.items() if name not in columns}
    columns = {name: column for name, column in columns.items() if column.keys() == first.keys()}
    return [shared | {name: column[key] for name, column in columns.items()} for key in first]


def _only_records(document: Json, roots: set[str]) -> list[Any] | None:
    """The one list of objects, at the top or one level down."""
    inner = {
        f"{name}.{key}": value
        for name, outer in document.items()
        if isinstance(outer, dict)
        for key, value in outer.items()
    }
    lists = {
        name: value
        for name, value in (document | inner).items()
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value)
        if _USUAL_LISTS.search(name)
        or (roots & set(map(fold, value[0])) and not _are_class_scores(value))
    }
    if any(map(is_named_as_truth, document)):
        return None
    if len(lists) > 1:
        raise ValueError(
            f"has rows under {listed(map(quoted, sorted(lists)))}; name one with --records"
        )
    return next(iter(lists.values()), None)


def _are_class_scores(records: list[Json]) -> bool:
    labels = [str(record.get("label")) for record in records]
    scores = _numbers([record.get("score") for record in records])
    is_named = not set(map(plain_label, labels)) <= {"0", "1"}
    return is_named and len(set(labels)) == len(records) and 0 < sum(scores) < 1.011


def _is_one_event(roles: Json, mapping: FieldMapping) -> bool:
    """Whether its lists and objects go by class, or are reached into by a path."""
    names = [name for role in _ROLES for name in mapping.names_in_any_model(role)]
    if (
        any(len(steps := steps_of(name)) > 1 and steps[0] in roles for name in names)
        or len(roles) < 2
    ):
        return True
    if any(settings.tags for settings in mapping.all_settings):
        return True
    lists = [_numbers(value) for value in roles.values()]
    sizes = {len(settings.class_names) for settings in mapping.all_settings}
    is_one_hot = any(sorted(values) == [0] * (len(values) - 1) + [1] for values in lists)
    are_chances = all(math.isclose(sum(values), 1, abs_tol=0.011) for values in lists)
    has_classes = any(settings.classes for settings in mapping.all_settings)
    is_fractional = any(value % 1 for values in lists for value in values)
    are_chances &= has_classes or is_fractional
    return (
        is_one_hot and len(lists[0]) in sizes and (are_chances or (has_classes and is_fractional))
    )


def _numbers(value: Any) -> list[float]:
    with suppress(TypeError, ValueError):
        return [*map(float, value)] if isinstance(value, list) else []
    return []


def _as_lines(rows: list[Any]) -> bytes:
    try:
        return msgspec.json.Encoder().encode_lines(rows)
    except UnicodeEncodeError:  # half a surrogate pair
        return as_lines(rows)
