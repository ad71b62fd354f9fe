"""Decodes JSON Lines into columns of text, so that a field's type may change from row to row.

polars decodes whole blocks but refuses one with any line it dislikes. Only the pieces of a block
that it refuses are gone through line by line.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise

import numpy as np
import polars as pl

from monitor.events.rejections import Rejections
from monitor.inputs.formats.json_text import as_lines, is_too_deep, parse_object
from monitor.inputs.formats.lines import line_ends
from monitor.inputs.formats.paths import reach, reach_through_text, steps_of
from monitor.inputs.limits import DEEPEST_NESTING
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.rows import Rows
from monitor.stats.arrays import Bools, Ints
from monitor.text import fold

SAMPLED_BYTES = 16_384  # of a block, searched for keys in another letter case
_LINES_IN_A_PIECE = 2000
_MOST_SPELLINGS = 8
_PATH = "\0"  # before the name of a column that was reached by a path
_KEY = re.compile(rb'"([^"\\]{1,200}+)"\s*+:')
_LONE_SURROGATE = re.compile(rb"(?i)\\ud(?:[89ab]..(?!\\ud[c-f])|[c-f](?<!\\ud[89ab]..\\ud.))")
_ROUNDED = r"^-?\d(\.\d+)?e\+?\d\d+$"  # as a path gives an integer of more than 64 bits

Types = dict[str, type[pl.DataType]]  # of the keys that are not read as text
Spellings = dict[str, list[str]]  # for each wanted name, the keys that stand for it


def decode_objects(
    block: bytes,
    first_line: int,
    wanted: list[str],
    rejections: Rejections,
    ends: Ints | None = None,
    numeric: Collection[str] = (),
) -> Rows:
    """`block` is whole lines of valid UTF-8; `ends` are their ends, if already known.

    The `numeric` fields come as floats if all their values are numbers.
    """
    ends = line_ends(block) if ends is None else ends
    sample = block[:SAMPLED_BYTES] + block[max(SAMPLED_BYTES, len(block) - 2000) :]
    keys = keys_in(sample)
    spellings, refused = _spellings(keys, wanted), Rejections()
    types = _number_types(sample, [name for name in wanted if name in keys], numeric)
    rows = _decode(block, first_line, ends, spellings, types, refused)
    if len(block) > len(sample) and any(column.has_nulls() for column in rows.columns.values()):
        # The rows are not all alike, so some may spell a key as none in the sample did.
        more = _spellings(keys + _keys_like(block, wanted), wanted)
        if more != spellings:
            rows = _decode(block, first_line, ends, more, types, refused := Rejections())
    rejections.extend(refused)

    @cache
    def rows_with_key(name: str) -> Bools:
        """polars gives null for a key that is null and for one that is absent."""
        key = pl.escape_regex(f'"{name}"'), pl.escape_regex(f'"{steps_of(name)[-1]}"')
        text = pl.read_lines(block).to_series()[rows.lines - first_line]
        return text.str.contains(rf"(?i)(?:{'|'.join(key)})\s*:").to_numpy()

    return replace(rows, rows_with_key=rows_with_key)


def decode_numbered(
    block: bytes, lines: Ints, mapping: FieldMapping, rejections: Rejections
) -> Rows:
    """Decodes objects that were taken out of other lines, whose numbers are `lines`."""
    if not block:
        return Rows(lines, {})
    wanted = mapping.with_truths_among(keys_in(block[: block.find(b"\n")]))
    rows = decode_objects(block, 0, wanted, refused := Rejections())
    refused.examples = [row._replace(line=int(lines[row.line])) for row in refused.examples]
    rejections.extend(refused)
    return replace(rows, lines=lines[rows.lines])


def keys_in(text: bytes) -> list[str]:
    """Gives the keys in JSON text, at any depth."""
    return [key.decode(errors="replace") for key in dict.fromkeys(_KEY.findall(text))]


def _spellings(keys: list[str], wanted: list[str]) -> Spellings:
    spellings = {name: [name] for name in wanted}
    by_fold = {fold(name): name for name in wanted}
    for key in dict.fromkeys(keys):
        if key not in spellings and fold(key) in by_fold:
            spellings[by_fold[fold(key)]].append(key)
    return {name: spelled[:_MOST_SPELLINGS] for name, spelled in spellings.items()}


def _number_types(sample: bytes, keys: list[str], numeric: Collection[str]) -> Types:
    """Picks the keys that are numbers in the sample. polars refuses a block in which one is not.

    Reading scores as text adds about 0.1 µs to the 0.5 µs that a labeled event takes to decode, and
    reading a label of one digit as text adds half as much.
    """

    def has_none(key: str, value: bytes) -> bool:
        return not re.search(rb'"%b"\s*:\s*+%b' % (re.escape(key.encode()), value), sample)

    types: Types = {key: pl.Int8 for key in keys if has_none(key, rb"(?!\d[,}]|\d?$).")}
    return types | {
        key: pl.Float64 for key in keys if key in numeric and has_none(key, rb'["\[{tf]')
    }


def _keys_like(block: bytes, wanted: list[str]) -> list[str]:
    quoted_names = [f'"{name}"' for name in wanted]
    any_name = "|".join(map(pl.escape_regex, quoted_names))
    # The first letter in another case follows one that is as in the name. Pairs are quick to find.
    pairs = {a + b.swapcase() for name in quoted_names for a, b in pairwise(name) if b.isalpha()}
    other_case = rf'(?:{"|".join(map(pl.escape_regex, sorted(pairs)))})[^"]*"\s*:'
    text = _searchable(block).str
    if not text.contains(other_case).any():
        return []
    # Counting is far cheaper than gathering.
    if text.count_matches(any_name)[-1] == text.count_matches(f"(?i){any_name}")[-1]:
        return []
    found = text.extract_many(quoted_names, ascii_case_insensitive=True)[-1].unique()
    return sorted(key[1:-1] for key in found)


def _without_absent(spellings: Spellings, block: bytes) -> Spellings:
    """Drops the keys that the block lacks, which cost polars as much as those that it has.

    Asking for those too makes labeled events from a file cost 15% more.
    """
    if b"\\" in block:  # a key may be written with escapes
        return spellings
    sample, (_, *keys) = block[:SAMPLED_BYTES], chain(*spellings.values())  # it needs one
    absent = [key for key in keys if f'{key}"'.encode() not in sample]
    if absent and len(block) > len(sample):
        any_key = "|".join({pl.escape_regex(_absent_end(key, sample)) for key in absent})
        if _searchable(block).str.contains(any_key).any():
            return spellings
    return {
        name: [key for key in spelled if key not in absent] for name, spelled in spellings.items()
    }


def _absent_end(key: str, sample: bytes) -> str:
    """Gives the shortest end of the key that the sample lacks. It is found eight times as fast."""
    ends = (f'{key[-length:]}"' for length in range(4, len(key) + 5))
    return next(end for end in ends if end.encode() not in sample)


def _searchable(block: bytes) -> pl.Series:
    """Gives the block as text, after an empty value: polars copies a column of one at every step.

    Those copies add 0.05 to 0.15 µs to the 0.5 µs that a labeled event takes to decode.
    """
    whole = pl.Series(np.frombuffer(block, np.uint8)).implode().cast(pl.Binary)
    return pl.Series([b""]).append(whole).cast(pl.String)


def _decode(
    block: bytes,
    first_line: int,
    ends: Ints,
    spellings: Spellings,
    types: Types,
    rejections: Rejections,
) -> Rows:
    lines = np.arange(first_line, first_line + len(ends))
    frame = _decode_whole(block, ends, _without_absent(spellings, block), types)
    if frame is None:
        cuts = [*range(0, len(ends), _LINES_IN_A_PIECE), len(ends)]
        starts = np.concatenate([[0], ends])
        pieces = [
            _decode_piece(
                block[starts[start] : starts[end]], lines[start:end], spellings, rejections
            )
            for start, end in pairwise(cuts)
        ]
        lines = np.concatenate([kept for kept, _ in pieces])
        frame = pl.concat([piece for _, piece in pieces], rechunk=True)
    found = Rows(lines, {col.name: col for col in frame if col.null_count() < len(col)})
    columns = {name: found.first_of([*keys, _PATH + name]) for name, keys in spellings.items()}
    return Rows(lines, {name: column for name, column in columns.items() if column is not None})


def _decode_whole(
    block: bytes, ends: Ints, spellings: Spellings, types: Types
) -> pl.DataFrame | None:
    """Decodes a block in one call. It gives None if polars refuses it, or would misread it."""
    if _may_be_too_deep(block, ends):
        return None
    try:
        frame = _frame(block, spellings, types)
    except (pl.exceptions.PolarsError, UnicodeDecodeError):
        return None
    if frame.height != len(ends):  # it skips blank lines, which would shift the line numbers
        return None
    reached = [column for column in frame if column.name.startswith(_PATH)]
    if any(column.str.contains(_ROUNDED).any() for column in reached):
        return None
    return None if reached and _LONE_SURROGATE.search(block) else frame


def _frame(block: bytes, spellings: Spellings, types: Types) -> pl.DataFrame:
    schema = {key: types.get(key, pl.String) for key in chain(*spellings.values())}
    digits = [key for key, type_ in schema.items() if type_ == pl.Int8]
    schema |= dict.fromkeys(digits, pl.Float64)  # as integers, polars would cut off a fraction
    frame = _read(block, schema) if block else pl.DataFrame(schema=schema)
    for key in digits:
        whole = frame[key].cast(pl.Int8, strict=False)
        if not whole.cast(pl.Float64).equals(frame[key]):
            return _frame(block, spellings, {k: t for k, t in types.items() if k != key})
        frame.replace_column(frame.get_column_index(key), whole)
    paths = {_PATH + name: steps for name in spellings if len(steps := steps_of(name)) > 1}
    if not paths:
        return frame
    follow = reach_through_text if b'"{' in block or b'"[' in block else reach
    text = pl.read_lines(block) if block else pl.DataFrame(schema={"line": pl.String})
    return frame.hstack(text.select(**{k: follow(pl.col("line"), v) for k, v in paths.items()}))


def _read(block: bytes, schema: Types) -> pl.DataFrame:
    """A short block is read as one array, which wakes none of polars' threads.

    With the like in `timestamps`, requests of one event each take 12% less CPU.
    """
    # An array takes `true` for a number, which `_number_types` sees unless its key has escapes.
    is_short = len(block) <= SAMPLED_BYTES and b"\\" not in block
    # If every closing brace ends a line, no row can be made of parts of two.
    if is_short and (block + b"{").count(b"}\n{") == block.count(b"}") and block[:1] == b"{":
        with suppress(pl.exceptions.PolarsError):  # it reads no list as text
            return pl.read_json(b"[%b]" % block.replace(b"}\n{", b"},{"), schema=schema)
    return pl.read_ndjson(block, schema=schema)


def _decode_piece(
    block: bytes, lines: Ints, spellings: Spellings, rejections: Rejections
) -> tuple[Ints, pl.DataFrame]:
    if (frame := _decode_whole(block, line_ends(block), spellings, {})) is not None:
        return lines, frame
    kept, objects = [], []
    for number, line in zip(lines.tolist(), block.split(b"\n"), strict=False):
        if line.strip() and (value := parse_object(line, number, rejections)) is not None:
            kept.append(number)
            objects.append(value)
    return np.array(kept, np.int64), _frame(as_lines(objects), spellings, {})


def _may_be_too_deep(block: bytes, ends: Ints) -> bool:
    """polars recurses into nested values, and enough of them would end the process."""
    starts = np.concatenate([[0], ends[:-1]])
    if (ends - starts).max() <= 2 * DEEPEST_NESTING:
        return False
    openers = np.flatnonzero((np.frombuffer(block, np.uint8) | 0x20) == ord("{"))
    crowded = np.diff(np.searchsorted(openers, ends), prepend=0) > DEEPEST_NESTING
    return any(is_too_deep(block[a:b]) for a, b in zip(starts[crowded], ends[crowded], strict=True))
