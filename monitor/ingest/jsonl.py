"""JSON Lines to columns of text, so that a field's type may change from row to row.

polars decodes whole blocks but refuses one with any line it dislikes. Only the pieces of a block
that it refuses are gone through line by line.
"""

import json
import re
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from monitor.ingest.limits import DEEPEST_NESTING
from monitor.ingest.lines import line_ends
from monitor.ingest.rejections import Rejections
from monitor.ingest.rows import Rows
from monitor.stats.arrays import Ints
from monitor.text import fold, quoted

SAMPLED_BYTES = 16_384  # of a block, searched for keys in another letter case
_LINES_IN_A_PIECE = 2000
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?')
_KEY = re.compile(rb'"([^"\\]{1,200})"\s*:')
# Numbers stay as written; the first of two equal keys wins, as it does in polars.
_as_text = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=lambda p: dict(p[::-1])
)


def decode_objects(
    block: bytes,
    first_line: int,
    wanted: list[str],
    rejections: Rejections,
    ends: Ints | None = None,
) -> Rows:
    """`block` is whole lines; `ends` are their ends, if already known."""
    ends = line_ends(block) if ends is None else ends
    spellings = _spellings(block, wanted)
    lines = np.arange(first_line, first_line + len(ends))
    frame = None if _may_be_too_deep(block, ends) else _frame(block, len(ends), spellings)
    if frame is None:
        cuts = [*range(0, len(ends), _LINES_IN_A_PIECE), len(ends)]
        starts = np.concatenate([[0], ends])
        pieces = [
            _piece(block[starts[start] : starts[end]], lines[start:end], spellings, rejections)
            for start, end in pairwise(cuts)
        ]
        lines = np.concatenate([kept for kept, _ in pieces])
        frame = pl.concat([piece for _, piece in pieces], rechunk=True)
    found = Rows(lines, {col.name: col for col in frame if col.null_count() < len(col)})
    columns = {
        name: found.first_of([*keys, _path_column(name)]) for name, keys in spellings.items()
    }
    return Rows(lines, {name: column for name, column in columns.items() if column is not None})


def _spellings(block: bytes, wanted: list[str]) -> dict[str, list[str]]:
    """For each wanted name, the keys that stand for it: itself and, in any case, those seen."""
    sample = block[:SAMPLED_BYTES] + block[max(SAMPLED_BYTES, len(block) - 2000) :]
    spellings = {name: [name] for name in wanted}
    by_fold = {fold(name): name for name in wanted}
    for raw in dict.fromkeys(_KEY.findall(sample)):
        key = raw.decode(errors="replace")
        if key not in spellings and fold(key) in by_fold:
            spellings[by_fold[fold(key)]].append(key)
    return spellings


def _frame(block: bytes, rows: int, spellings: dict[str, list[str]]) -> pl.DataFrame | None:
    schema = {key: pl.String for keys in spellings.values() for key in keys}
    if not rows:
        frame = pl.DataFrame(schema=schema)
    else:
        try:
            frame = pl.read_ndjson(block, schema=schema)
        except pl.exceptions.PolarsError:
            return None
    if frame.height != rows:  # it skips blank lines, which would shift the line numbers
        return None
    paths = [name for name in spellings if "." in name]
    if paths:
        text = pl.Series([block.decode()]).str.split("\n").explode().head(rows)
        frame = frame.hstack([_reach(text, name).alias(_path_column(name)) for name in paths])
    return frame


def _path_column(name: str) -> str:
    return f"\0{name}"


def _reach(text: pl.Series, dotted: str) -> pl.Series:
    """A number in a path is an index into a list or, failing that, a key."""
    steps = re.sub(r"\[(\d+)\]", r".\1", dotted).split(".")
    as_keys = "".join(f"[{json.dumps(step, ensure_ascii=False)}]" for step in steps)
    as_indexes = re.sub(r'\["(\d{1,9})"\]', r"[\1]", as_keys)
    found = text.str.json_path_match("$" + as_indexes)
    if as_indexes != as_keys and found.has_nulls():
        return found.fill_null(text.str.json_path_match("$" + as_keys))
    return found


def _piece(
    block: bytes, lines: Ints, spellings: dict[str, list[str]], rejections: Rejections
) -> tuple[Ints, pl.DataFrame]:
    if not _may_be_too_deep(block, line_ends(block)):
        frame = _frame(block, len(lines), spellings)
        if frame is not None:
            return lines, frame
    kept, objects = [], []
    for number, line in zip(lines.tolist(), block.split(b"\n"), strict=False):
        if line.strip() and (value := _parse(line, number, rejections)) is not None:
            kept.append(number)
            objects.append(json.dumps(value, ensure_ascii=False) + "\n")
    frame = _frame("".join(objects).encode(errors="replace"), len(kept), spellings)
    assert frame is not None, "polars refused JSON of strings alone"
    return np.array(kept, np.int64), frame


def _parse(line: bytes, number: int, rejections: Rejections) -> dict[str, Any] | None:
    if _is_too_deep(line):
        rejections.add(number, "too_deep", f"nested more than {DEEPEST_NESTING} levels deep")
        return None
    text = line.decode(errors="replace").lstrip("\0\ufeff")
    problem = "not a JSON object"
    try:
        value = _as_text.decode(text)
        if isinstance(value, dict):
            return value
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    rejections.add(number, "malformed", f"{problem}: {quoted(text.strip())}")
    return None


def _may_be_too_deep(block: bytes, ends: Ints) -> bool:
    """polars recurses into nested values, and enough of them would end the process."""
    starts = np.concatenate([[0], ends[:-1]])
    if (ends - starts).max() <= 2 * DEEPEST_NESTING:
        return False
    openers = np.flatnonzero((np.frombuffer(block, np.uint8) | 0x20) == ord("{"))
    crowded = np.diff(np.searchsorted(openers, ends), prepend=0) > DEEPEST_NESTING
    return any(
        _is_too_deep(block[a:b]) for a, b in zip(starts[crowded], ends[crowded], strict=True)
    )


def _is_too_deep(line: bytes) -> bool:
    if line.count(b"[") + line.count(b"{") <= DEEPEST_NESTING:
        return False
    marks = np.frombuffer(_STRING.sub(b"", line), np.uint8) | 0x20
    steps = (marks == ord("{")).astype(np.int32) - (marks == ord("}"))
    return bool(np.cumsum(steps).max(initial=0) > DEEPEST_NESTING)


def sample_objects(block: bytes) -> list[dict[str, Any]]:
    """The first few objects, to tell a user what was there."""
    found = (_parse(line, 0, Rejections()) for line in block[: 1 << 20].split(b"\n", 200)[:200])
    return [value for value in found if value is not None]
