"""A bad row spoils only itself, every row is accounted for, and the limits hold."""

import csv
import gzip
import io
import json
import tracemalloc
from contextlib import suppress

import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.errors import MonitorError
from monitor.inputs import limits
from monitor.inputs.bodies import BodyTooLarge
from monitor.inputs.reader import Reader
from tests.support.processes import json_lines
from tests.support.reading import mapping, read, read_in_pieces, read_posted

GOOD = '{"label": 1, "score": 0.9}\n'
NAMES = ["id", "timestamp", "model", "score", "prediction", "label", "region", "x", "a", "b"]
SETTINGS = st.sampled_from(
    [
        {},
        {"positive": "a", "segments": ["region"], "features": ["x"]},
        {"classes": ["a", "b"]},
        {"fields": {"score": "x.a", "id": "x.0"}, "decimal": ","},
        {"models": {"a": {}, "b": {"classes": ["a", "b"]}}},
    ]
)
LIKELY = ["1", "0", "a", "b", "0.5", "0,5", "1,234", "9%", "", "03/04/2030", "[1", "{", "[0.5,0.5]"]
TEXT = st.sampled_from(LIKELY) | st.text(st.characters(), max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=4,
)
OBJECTS = st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=7)


def total(result):
    return len(result.rows) + sum(result.rejected.values())


@given(OBJECTS, st.lists(OBJECTS | VALUES, max_size=8), SETTINGS)
def test_any_json_is_accounted_for(first, rest, settings):
    may_be_a_table = any(isinstance(value, list | dict) for value in first.values())
    rows = [json.loads(GOOD)] * may_be_a_table + [first, *rest]  # it is one only at the start
    lines, array = read(json_lines(rows), **settings), read(json.dumps(rows), **settings)
    assert total(lines) == len(rows)
    assert (lines.rows, lines.rejected) == (array.rows, array.rejected)


@hypothesis.settings(max_examples=20)
@given(st.lists(st.lists(TEXT, min_size=len(NAMES), max_size=len(NAMES)), max_size=6), SETTINGS)
def test_any_table_is_accounted_for(rows, settings):
    csv.writer(text := io.StringIO()).writerows([[*NAMES, "n"], *([*row, "n"] for row in rows)])
    data = text.getvalue().encode(errors="replace")
    assert (
        total(read(data, **settings)) == total(read_in_pieces(data, 150, **settings)) == len(rows)
    )


@given(st.lists(st.binary(max_size=30), max_size=8), st.integers(1, 60))
def test_any_line_among_json_lines_is_accounted_for(lines, size):
    lines = [b"?" + line.replace(b"\n", b"").replace(b"\r", b"") for line in lines]
    data = b"\n".join([GOOD.encode(), *lines, GOOD.encode()])
    result = read_in_pieces(data, size, encoding="utf-8")
    assert (len(result.rows), total(result)) == (2, len(lines) + 2)


PIECES = [
    b"\xff\xfe",
    b"\x1f\x8b",
    b"PAR1\x15",
    b"label,score\n",
    GOOD.encode(),
    b'"eventMetadata"',
]
PIECES += [bytes([mark]) for mark in b'[]{}",;:\n\r\\\0 1']


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=6), max_size=25), SETTINGS)
def test_any_bytes_get_an_answer(pieces, settings):
    data = b"".join(pieces)
    for reader in (read, read_posted, read_in_pieces):
        with suppress(MonitorError):
            result = reader(data, **settings)
            assert total(result) <= len(data)
            assert all(error.message.isprintable() for error in result.errors)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"label": 1, "score": ', "malformed"),
        ("[1, 2]", "malformed"),
        ('{"label": 1, "score": 1}{"label": 1, "score": 1}', "malformed"),
        ('{"label": [1], "score": 1}', "unknown_label"),
        ('{"label": 2, "score": 1}', "unknown_label"),
        ('{"label": 1, "prediction": "maybe"}', "bad_prediction"),
        ('{"label": 1}', "missing_field"),
        (json.dumps({"id": "x" * (limits.LONGEST_ID + 1), "label": 1}), "bad_id"),
        ('{"x": ' + "[" * 100_000 + "]" * 100_000 + "}", "too_deep"),
        (json.dumps({"x": "x" * limits.LONGEST_LINE}), "too_long"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_line_is_named_and_its_neighbours_count(line, reason):
    data = f"{GOOD}\n{line}\n{GOOD}"
    for result in (read(data), read_in_pieces(data, 300_000)):
        assert (len(result.rows), [error[:2] for error in result.errors]) == (2, [(3, reason)])


@pytest.mark.parametrize("row", ["1", "1,0.9,x,extra", '1,0.9,"open'])
def test_bad_table_row_is_named_and_its_neighbours_count(row):
    result = read(f"label,score,note\n1,0.9,a\n{row}\n1,0.9,b\n")
    assert (len(result.rows), [error[:2] for error in result.errors]) == (2, [(3, "malformed")])


def test_short_row_and_long_row_do_not_cancel_out():
    assert read("label,score,note\n1,0.9\n1,0.9,a,b\n1,0.9,a\n").rejected == {"malformed": 2}


def test_used_column_named_twice():
    assert "'score' twice" in read("label,score,score\n1,0.9,0.1\n").errors[0].message


def test_too_many_columns():
    filler = ",x" * limits.MOST_COLUMNS
    assert "20,000 columns" in read(f"label,score{filler}\n1,1{filler}\n").errors[0].message


def test_every_second_row_bad():
    result = read((GOOD + "oops\n") * 5000)
    assert (len(result.rows), result.rejected) == (5000, {"malformed": 5000})
    assert [error.line for error in result.errors] == list(range(2, 202, 2))


def test_flood_of_model_names_keeps_the_common_one():
    rows = [f"{name},1,1\n" for name in [*range(5000), "fraud", "fraud"]]
    result = read("model,label,score\n" + "".join(rows), max_models=2)
    assert result.column("model") == ["0", "1", "2", "fraud", "fraud"]
    assert result.rejected == {"too_many_models": 4997}


def test_endless_line_is_not_kept():
    reader = Reader(mapping())
    reader.feed(GOOD.encode())
    for _ in range(10):
        reader.feed(b"x" * limits.LONGEST_LINE)
        assert len(reader.state.unfinished_line) <= limits.LONGEST_LINE
    batch = reader.feed(b"\n" + GOOD.encode())
    assert (batch.accepted, batch.rejections.counts) == (1, {"too_long": 1})


def test_gzip_in_a_followed_pipe_says_what_to_do():
    assert "zcat" in read_in_pieces(gzip.compress(GOOD.encode())).errors[0].message


def test_gzip_bomb_is_refused_before_it_is_unpacked():
    bomb = gzip.compress(b" " * (8 << 20)) * 200
    tracemalloc.start()
    with pytest.raises(BodyTooLarge):
        read_posted(bomb)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 * limits.LARGEST_BODY


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (gzip.compress(GOOD.encode(), mtime=0)[:-9], "cut short"),
        (b"PK\x03\x04....", "send JSON Lines or CSV"),
        (b"\x28\xb5\x2f\xfd....", "zstd -dc"),
        (b"PAR1\x15....", "files only"),
    ],
)
def test_unreadable_body_says_what_to_do(data, advice):
    with pytest.raises(MonitorError, match=advice):
        read_posted(data)
