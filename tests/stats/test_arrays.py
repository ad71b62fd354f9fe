import numpy as np
import polars as pl
import pytest

from monitor.events.columns.blobs import Blobs
from monitor.events.columns.factor import Factor
from monitor.stats.arrays import occurrences, rows_by_value, stable_order


@pytest.mark.parametrize(
    ("dtype", "lowest", "span"),
    [
        *((np.int64, -(2**62), 2**bits) for bits in (0, 8, 9, 52, 53, 63)),
        (np.int32, -(2**31), 2**32),
        (np.int32, 2**31 - 256, 256),
        (np.int16, -5, 3000),
    ],
)
def test_every_way_of_sorting_gives_numpys_stable_order(dtype, lowest, span):
    random = np.random.default_rng(0)
    ends = [lowest, lowest + span - 1]
    distinct = np.append(random.integers(*ends, 300, endpoint=True), ends).astype(dtype)
    values = np.append(random.choice(distinct, 1700), distinct)
    assert np.array_equal(stable_order(values), np.argsort(values, kind="stable"))
    found = {value: rows.tolist() for value, rows in rows_by_value(values)}
    assert found == {each: np.flatnonzero(values == each).tolist() for each in distinct.tolist()}


@pytest.mark.parametrize("names", [2, 127, 128, 129, 32_768, 32_769])
def test_joined_factors_keep_their_text_where_codes_need_another_byte(names):
    first = Factor(np.arange(names - 1), [*map(str, range(names - 1))])
    parts = [first, Factor.constant("last", 2), Factor(np.empty(0, np.int8), [])]
    joined = Factor.joined(parts)
    assert joined.to_list() == joined.distinct().to_list() == [*first.names, "last", "last"]
    assert joined[-2:].distinct().names == ["last"]


@pytest.mark.parametrize("late", ["a", "rare", None])
def test_a_value_that_first_comes_late_in_a_column_gets_its_own_code(late):
    values = [*"ab" * 1000, late, "b"]
    assert Factor.of(pl.Series(values)).to_list() == [each or "" for each in values]


@pytest.mark.parametrize("rows", [5, 5000])
def test_text_comes_back_from_bytes_that_its_rows_share(rows):
    names = ["", "a", "", "a", "Zürich", "longer than a word", ""]
    factor = Factor(np.random.default_rng(0).integers(len(names), size=rows), names)
    found = Blobs.of_factor(factor).to_factor()
    assert found.to_list() == factor.to_list()
    assert len(set(found.names)) == len(found.names)


def test_parts_that_share_their_bytes_are_joined_with_one_copy_of_them():
    texts = [b"%d" % number for number in range(1000)]
    whole, other = Blobs.of(texts), Blobs.of([b"x", b""])
    joined = Blobs.joined([*(whole[at : at + 10] for at in range(0, 1000, 10)), other, whole[:1]])
    assert joined.to_list() == [*texts, b"x", b"", b"0"]
    assert len(joined.data) == len(whole.data) + 1


@pytest.mark.parametrize("highest", [0, 1, 15, 16, 300])
def test_occurrences_are_those_of_bincount(highest):
    values = np.random.default_rng(0).integers(highest + 1, size=5000)
    assert occurrences(values).tolist() == np.bincount(values).tolist()
