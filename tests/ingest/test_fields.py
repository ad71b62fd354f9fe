"""Where values are found: paths, a source's own fields, models and scores by class."""

import io
from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest

from monitor.errors import MonitorError
from monitor.inputs.files import read_whole
from tests.support.processes import json_lines
from tests.support.reading import Result, Row, mapping, read


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


SAVERS = [json_lines, lambda events: parquet(pl.DataFrame(events))]


@pytest.mark.parametrize("save", SAVERS)
@pytest.mark.parametrize("path", ["out.p.1", "out.p[1]", "out.by.1", "rows.0.p", "flat.p"])
def test_path(save, path):
    event = {"label": 1, "out": {"p": [0.1, 0.9], "by": {"1": 0.9}}, "rows": [{"p": 0.9}]}
    assert read(save([event | {"flat.p": 0.9}]), fields={"score": path}).rows[0].values == [0.9]


def test_path_survives_other_shapes_and_odd_text():
    events = [{"out": {"p": 0.9}, "note": "\ud800"}, {"out": 3}, {"out": {"p": "0.2"}, "x": "🙂"}]
    result = read(json_lines(each | {"label": 1} for each in events), fields={"score": "out.p"})
    assert (result.column("values"), result.rejected) == ([[0.9], [0.2]], {"missing_field": 1})


def test_source_has_its_own_fields_and_model():
    source = {"fields": {"id": "order", "label": "chargeback"}, "model": "fraud"}
    result = read("order,chargeback,model\n7,yes,sedan\n", source=source, fields={"label": "y"})
    assert [(row.id, row.model, row.label) for row in result.rows] == [("7", "fraud", 1)]


def test_each_model_reads_its_own_fields():
    models = {"a": {"fields": {"score": "p"}}, "b": {"positive": "spam"}}
    result = read("model,label,p,score\na,1,0.9,x\nB,spam,x,0.2\nc,1,1,1\n", models=models)
    assert [(row.model, row.values) for row in result.rows] == [("a", [0.9]), ("b", [0.2])]
    assert result.rejected == {"unknown_model": 1}


@pytest.mark.parametrize("save", SAVERS)
@pytest.mark.parametrize(
    "scores",
    [
        {"score": [0.2, 0.7, 0.1]},
        {"score": {"c": 0.1, "a": 0.2, "b": 0.7}},
        {"a": 0.2, "b": 0.7, "c": 0.1},
    ],
)
def test_scores_by_class(save, scores):
    (row,) = read(save([{"label": "c", **scores}]), classes=["a", "b", "c"]).rows
    assert (row.label, row.predicted, row.values) == (2, 1, [0.2, 0.7, 0.1])


@pytest.mark.parametrize("score", [[0.2, 0.8], {"a": 0.2, "b": 0.8}, 0.8])
def test_scores_for_too_few_classes(score):
    result = read(json_lines([{"label": "a", "score": score}]), classes=["a", "b", "c"])
    assert result.rejected == {"bad_score": 1}


def test_binary_score_is_taken_only_from_a_pair_of_probabilities():
    pairs = [[0.1, 0.9], {"0": 0.1, "1": 0.9}, [0.9], [0.9, 1], [-1.2, 2.3]]
    result = read(json_lines({"label": 1, "score": pair} for pair in pairs))
    assert (result.column("values"), result.rejected) == ([[0.9]] * 3, {"bad_score": 2})
    named = read('{"label": "spam", "score": [0.1, 0.9]}', positive="spam")
    assert "'score.INDEX'" in named.errors[0].message


def test_parquet_types():
    frame = pl.DataFrame(
        {
            "ID": pl.Series([2**63 + 1], dtype=pl.UInt64),
            "timestamp": pl.Series([datetime(2030, 1, 5, 10)]).dt.replace_time_zone("Europe/Paris"),
            "score": pl.Series([0.7], dtype=pl.Float32),
            "label": [True],
            "amount": [Decimal("12.50")],
            "region": pl.Series(["eu"], dtype=pl.Categorical),
            "image": [b"\xff\xd8"],
        }
    )
    result = read(parquet(frame), threshold=0.7, segments=["region"], features=["amount"])
    time = "2030-01-05T09:00:00Z"
    assert result.rows == [Row(str(2**63 + 1), "default", time, 1, 1, [0.7, 12.5], ["eu"])]


def test_parquet_in_parts_and_from_a_row_on(monkeypatch):
    monkeypatch.setattr("monitor.inputs.formats.columnar._ROWS_AT_A_TIME", 4)
    file = io.BytesIO(parquet(pl.DataFrame({"label": [1] * 9 + [7], "score": range(10)})))
    result = Result(read_whole(io.BufferedReader(file), mapping(), skip=3))
    assert result.column("values") == [[score] for score in range(3, 9)]
    assert [error[:2] for error in result.errors] == [(10, "unknown_label")]


def test_parquet_cut_short():
    with pytest.raises(MonitorError, match="not a whole Parquet file"):
        read(parquet(pl.DataFrame({"label": [1], "score": [0.5]}))[:-20])
