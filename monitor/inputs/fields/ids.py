"""Reads ids, of one field or several, in the form in which they compare."""

from functools import reduce
from hashlib import sha256
from operator import or_

import numpy as np
import polars as pl

from monitor.events.batch import ANY_MODEL, no_ids
from monitor.events.ids import joined_id
from monitor.inputs.fields.checked import CheckedRows
from monitor.inputs.fields.models import ROW_ID
from monitor.inputs.limits import LONGEST_ID
from monitor.inputs.rows import has_value
from monitor.stats.arrays import Bools
from monitor.text import quoted

_NO_ID = ["", "NaN", "nan", "NULL", "null"]
_START = 100  # characters that are kept of a long id, before its checksum
_ROUNDED = r"^\d(\.\d+)?[eE]\+\d+$"

# Each row's id, which is null where a field of it is missing; and which lost digits as a float.
_Ids = tuple[pl.Series, Bools | np.bool_]


def read_ids(rows: CheckedRows, no_label: Bools, no_output: Bools) -> tuple[pl.Series, Bools]:
    """The ids, and the rows that go to the join. A labeled event can do without a usable id."""
    needs_id = no_label | no_output | rows.mapping.retracts
    remembers = rows.settings.repeated_ids != "separate"
    ids, is_rounded = _first_id(rows, is_compared=remembers or bool(needs_id.any()))
    has_id = has_value(ids)
    if (made_up := rows.columns.get(ROW_ID)) is not None:
        ids = ids.zip_with(pl.Series(has_id | no_label), made_up)
    if not (needs_id.any() or (remembers and has_id.any())):
        return ids, needs_id
    length = ids.str.len_bytes().fill_null(0).to_numpy()
    _reject_incomplete(rows, no_label, no_output, no_id=length == 0)
    too_long, is_rounded = length > LONGEST_ID, is_rounded & (length > 0)
    rows.reject(needs_id & too_long, "bad_id", f"the id is longer than {LONGEST_ID} bytes")
    rows.reject(
        needs_id & is_rounded,
        "bad_id",
        lambda row: f"id {quoted(ids[row])} has lost digits as a float; save ids as text",
    )
    if len(long := np.flatnonzero(too_long)):
        short = [f"{id_[:_START]}#{sha256(id_.encode()).hexdigest()}" for id_ in ids[long]]
        ids = ids.clone().scatter(long, short)
    return ids, has_id & ~is_rounded & (needs_id | remembers)


def _reject_incomplete(rows: CheckedRows, no_label: Bools, no_output: Bools, no_id: Bools) -> None:
    label, score, prediction = map(rows.shown_name, ("label", "score", "prediction"))
    id_ = " and ".join(map(quoted, rows.names("id") or ["id"]))
    monitoring, lacks_label = rows.mapping.monitoring, no_label & no_id
    lacks_label &= not monitoring.watches_predictions(rows.model or monitoring.unnamed_model)
    if lacks_label.any():  # an empty label says that this prediction will never have one
        lacks_label &= ~rows.have_field(rows.names("label"))
    if (lacks_output := no_output & no_id).any():  # an empty output says that there was no answer
        lacks_output &= ~rows.have_field(rows.names("score") + rows.names("prediction"))
    for bad, problem in (
        (no_id & rows.mapping.retracts, f"has no {id_} whose label to retract"),
        (no_label & no_output, f"has no {label}, {score} or {prediction}"),
        (lacks_label, f"has no {label}, and no {id_} to join one by"),
        (lacks_output, f"has no {score} or {prediction}, and no {id_} to join one by"),
    ):
        rows.reject(bad, "missing_field", problem)


def _first_id(rows: CheckedRows, is_compared: bool) -> _Ids:
    """A row that names no model may have the id of any. Ids that are only shown stay as written."""
    models = [rows.settings, *(rows.mapping.all_settings if rows.model == ANY_MODEL else [])]
    found = []
    for names in dict.fromkeys(tuple(rows.mapping.names("id", model)) for model in models):
        if names and rows.columns.keys() >= {*names}:
            rows.note_used("id", [*names])
            columns = (rows.columns[name] for name in names)
            parts = (_plain(c) if is_compared else (c.cast(pl.String), np.False_) for c in columns)
            texts, are_rounded = zip(*parts, strict=True)
            found.append((joined_id([*texts]), reduce(or_, are_rounded)))
    (ids, is_rounded), *others = found or [(no_ids(len(rows)), np.False_)]
    for other, is_other_rounded in others:
        is_rounded = np.where(has_value(ids), is_rounded, is_other_rounded)
        ids = ids.fill_null(other)
    return ids, is_rounded


def _plain(column: pl.Series) -> _Ids:
    ids, is_rounded = column.cast(pl.String), np.False_
    if column.dtype.is_integer():
        return ids, is_rounded
    if not _are_plain(ids):
        ids = ids.str.strip_chars().str.replace(r"^(-?[0-9]+)\.0+$", "$1")
        ids = _without_exact_exponents(ids)
        is_rounded = ids.str.contains(_ROUNDED).fill_null(False).to_numpy()  # type: ignore[assignment]
    if (ids.str.len_bytes() <= max(map(len, _NO_ID))).any():
        ids = ids.replace(_NO_ID, None)
    return ids, is_rounded


def _are_plain(ids: pl.Series) -> bool:
    """A quick proof that none has white space, or is written as a float."""
    text: bytes = ids.str.join("").cast(pl.Binary)[0]
    is_visible_ascii = np.frombuffer(text, np.int8).min(initial=ord("~")) > ord(" ")
    return bool(is_visible_ascii) and b"." not in text and b"+" not in text


def _without_exact_exponents(ids: pl.Series) -> pl.Series:
    """NumPy's `savetxt` writes 17 as 1.700000000000000000e+01, which has lost no digit."""
    is_exact = ids.str.contains(r"^\d\.\d{16,}e\+(0\d|1[0-4])$").fill_null(False)
    if not is_exact.any():
        return ids
    numbers = ids.cast(pl.Float64, strict=False)
    whole = numbers.cast(pl.Int64, strict=False)
    return whole.cast(pl.String).zip_with(is_exact & (whole == numbers), ids)
