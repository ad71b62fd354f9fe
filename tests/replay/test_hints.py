"""With nothing to measure, the message lists the fields and gives flags that work."""

import json
import shlex

import polars as pl
import pytest
from typer.testing import CliRunner

from monitor.app.cli.commands import app
from monitor.errors import MonitorError
from tests.support.processes import json_lines
from tests.support.reading import report

NESTED = [{"truth": y, "out": {"probs": [1 - p, p]}} for y, p in [(1, 0.75), (0, 0.25), (0, 0.5)]]
CASES = {
    "--label actual --score p_fraud --positive fraud": [
        "amount,actual,p_fraud\n12.5,fraud,0.9\n80.2,ok,0.2\n7.1,fraud,0.6\n"
    ],
    "--positive sick": ["label,score\nwell,0.1\nwell,0.2\nsick,0.9\n"],
    "--label truth --score out.probs.1": [json_lines(NESTED)],
    "--label 'True class' --prediction Guess --classes a,b,c": [
        "True class;Guess\na;a\nb;c\nc;c\n"
    ],
    "--score prediction": ["label,prediction\n1,0.9\n0,0.2\n"],
    "--label outcome --score risk --id order_id --timestamp created_at": [
        "order_id,created_at,risk\n1,2030-01-01,0.9\n2,2030-01-02,0.2\n",
        "order_id,outcome\n1,1\n2,0\n",
    ],
}


def refusal(*paths):
    with pytest.raises(MonitorError, match="no usable row") as error:
        report(*paths)
    return str(error.value)


@pytest.mark.parametrize("flags", CASES)
def test_suggested_flags_work(tmp_path, flags):
    paths = [tmp_path / str(number) for number in range(len(CASES[flags]))]
    for path, text in zip(paths, CASES[flags], strict=True):
        path.write_text(text)
    assert refusal(*paths).endswith(f"try adding: {flags}")
    arguments = ["report", *map(str, paths), "--format", "json", *shlex.split(flags)]
    result = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert result["rejected"] == {}
    assert result["models"]["default"]["windows"]["all"]["events"] >= 2


def test_fields_are_listed_even_with_no_guess(tmp_path):
    pl.DataFrame({"city\x1b": ["Bern"], "at": [{"x": 1.5}]}).write_parquet(tmp_path / "file")
    assert refusal(tmp_path / "file").endswith("has the fields: city\\x1b, at.x")


def test_predictions_alone_get_a_note(tmp_path):
    (tmp_path / "file").write_text("id,score,truth\n1,0.9,1\n2,0.2,0\n")
    assert report(tmp_path / "file")["backtest"]["notes"][-1].endswith("try adding: --label truth")


def test_mistyped_name_gets_a_note(tmp_path):
    (tmp_path / "file").write_text("timestamp,label,score,region\n2020-01-01,1,0.9,eu\n")
    notes = report(tmp_path / "file", segments=["regoin"])["backtest"]["notes"]
    assert notes == ["No row has the field 'regoin'; did you mean 'region'?"]


def test_empty_file(tmp_path):
    (tmp_path / "file").touch()
    assert refusal(tmp_path / "file").endswith("the input has no rows")


def test_missing_file(tmp_path):
    with pytest.raises(MonitorError, match=r"gone\.csv: No such file"):
        report(tmp_path / "gone.csv")


def test_a_mistyped_score_does_not_pass_for_a_file_of_labels(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,label,p_fraud\n1,1,0.9\n")
    with pytest.raises(MonitorError, match="did you mean 'p_fraud'"):
        report(path, fields={"score": "p_frod"})
