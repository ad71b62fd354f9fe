"""The quicker ways to decode JSON Lines give what polars gives when it is asked for every key."""

import random

import polars as pl
import pytest

from monitor.events.columns.factor import Factor
from monitor.events.rejections import Rejections
from monitor.inputs.formats import jsonl

WANTED = ["id", "score", "label", "y_true"]
PLAIN = ["1", "0", "-0", "-12", '"a"', '""', '"é"', '"0.5"']
ODD = ["0.25", "1.0", "1e3", "-0.0", "null", "true", "[1]", '{"label": 2}', '"label"', "NaN", "01"]
ODD += [str(2**53 + 1), str(2**70), '"\\u0041"', '"\t"', "1} {", "1}\n", "1}\n\n{"]
KEYS = [*WANTED, "other", "Label", "y_tru\\u0065"]


def decoded(block):
    rows = jsonl.decode_objects(block, 1, WANTED, refused := Rejections(), numeric=["score"])
    return (
        rows.lines.tolist(),
        {name: repr(c.to_list()) for name, c in rows.columns.items()},
        refused,
    )


def assert_agree(blocks, monkeypatch):
    quickly = list(map(decoded, blocks))
    monkeypatch.setattr(jsonl, "_without_absent", lambda spellings, _: spellings)
    monkeypatch.setattr(jsonl, "_read", lambda block, schema: pl.read_ndjson(block, schema=schema))
    for block, result in zip(blocks, quickly, strict=True):
        assert result == decoded(block), block[-200:]


def test_short_blocks(monkeypatch):
    chance = random.Random(1)

    def line():
        keys = chance.choices(KEYS, [5, 5, 5, 2, 5, 1, 1], k=chance.randint(0, 3))
        values = (chance.choice(ODD if chance.random() < 0.15 else PLAIN) for _ in keys)
        return "{" + ",".join(f'"{k}": {v}' for k, v in zip(keys, values, strict=True)) + "}\n"

    blocks = ["".join(line() for _ in range(chance.randint(1, 3))).encode() for _ in range(400)]
    assert_agree(blocks, monkeypatch)


def test_no_row_is_made_of_two_short_lines(monkeypatch):
    blocks = [
        b'{"id": "a}\n{", "label": 1}\n',
        b'{"other": [{}\n{}]}, {"label": 1}\n',
        b'{"other": [{}\n{}], "label": 1}\n',
        b'null, {"id": "a}\n{"}\n',
        b'{"label": 1}\n{"label": 0\n',
        b'{"score": 1}\n{"scor\\u0065": true}\n',
    ]
    assert_agree(blocks, monkeypatch)


@pytest.mark.parametrize("key", ["y_true", "Y_true", "y_tru\\u0065"])
def test_a_key_that_one_line_of_a_long_block_has(key, monkeypatch):
    usual = b'{"score": 0.5, "label": 1}\n' * 1000
    block = usual + f'{{"score": 0.5, "{key}": 1}}\n'.encode() + usual
    assert "y_true" in decoded(block)[1]
    assert_agree([block], monkeypatch)


@pytest.mark.parametrize("label", ["1", "300", "-1", "1.5", "true", "null", '"yes"', str(2**70)])
def test_a_label_of_another_type_among_the_numbers_of_classes(label):
    usual = b'{"score": 0.5, "label": 0}\n' * 1000
    block = usual + f'{{"score": 0.5, "label": {label}}}\n'.encode() + usual
    column = jsonl.decode_objects(block, 1, WANTED, Rejections()).columns["label"]
    written = "" if label == "null" else label.strip('"')
    assert Factor.of(column).to_list() == [*["0"] * 1000, written, *["0"] * 1000]
