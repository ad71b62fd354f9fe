"""Each flag, key and query parameter acts, or is refused, or gets a note."""

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix
from typer.testing import CliRunner

from monitor.app.cli.commands import app
from monitor.config.loading import config_of
from monitor.errors import MonitorError
from tests.alerts.watched import Watched
from tests.support.reports import files_of, report, report_json, rows_of
from tests.support.stepped import TP, Stepped

SQL = {"url": "sqlite:///a.db", "query": "select 1", "cursor": "id"}


@pytest.mark.parametrize(("rows", "threshold"), [(300, 0.2), (300, 7), (300, -1), (9000, 0.31416)])
def test_a_threshold_shows_its_figures_beside_the_logged_predictions(tmp_path, rows, threshold):
    score, chance = np.random.default_rng(0).random((2, rows))
    label = chance < score
    events = [
        {"score": s, "prediction": s >= 0.7, "label": y}
        for s, y in zip(score.tolist(), label.tolist(), strict=True)
    ]
    arguments = *files_of(tmp_path, events), f"--threshold={threshold}"
    figures = report_json(*arguments)["models"]["default"]["windows"]["all"]["classes"]["1"]
    given = figures["threshold_advice"]["given_threshold"]
    assert threshold - (0.002 if rows > 300 else 0) <= given["threshold"] <= threshold
    for found, cut in (figures, 0.7), (given, given["threshold"]):
        expected = confusion_matrix(label, score >= cut).ravel().tolist()
        assert [found[cell] for cell in ("tn", "fp", "fn", "tp")] == expected
    titles = [row[0] for row in rows_of(report(*arguments))]
    assert titles[titles.index("As predicted") + 1] == "Given threshold"


@pytest.mark.parametrize("flags", ["", "--id key", "--id key --id score"])
def test_rows_with_ids_have_a_use_for_the_wait(tmp_path, flags):
    files = files_of(tmp_path, [TP | {"timestamp": "2020-01-01", "key" if flags else "id": 1}])
    assert "no use for" not in " ".join(report(*files, "--label-wait=1d", *flags.split()).split())


def test_a_new_threshold_on_stored_state_is_shown_and_says_what_it_changes(tmp_path, caplog):
    monitor = Watched("{windows: [1h]}", tmp_path)
    monitor.send(*({"score": score, "prediction": 0, "label": 1} for score in (0.1, 0.3)))
    monitor = monitor.restarted("{windows: [1h], threshold: 0.2}", tmp_path)
    figures = monitor.window("1h")["classes"]["1"]
    assert (figures["tp"], figures["threshold_advice"]["given_threshold"]["tp"]) == (0, 1)
    assert "changes `threshold` of model default for new rows only" in caplog.text


def test_each_tag_shows_its_given_threshold(tmp_path):
    events = [{"label": ["a"], "prediction": [], "score": [0.3, 0.1]}] * 3
    found = report_json(*files_of(tmp_path, events), "--tags", "a,b", "--threshold", "a=0.2")
    figures = found["models"]["default"]["windows"]["all"]["classes"]["a"]
    assert (figures["tp"], figures["threshold_advice"]["given_threshold"]["tp"]) == (0, 3)


@pytest.mark.parametrize(
    ("event", "flags", "note"),
    [
        ({"label": 1, "prediction": 1}, "--threshold 0.2", "no use for `threshold`"),
        ({"label": 1, "prediction": 1}, "--cost-fn 9 --cost-fp 1", "no use for `costs`"),
        (TP, "--prediction-alias block=1", "no use for `prediction_aliases`"),
        (TP, "--window 1h --label-wait 1d", "no use for the window 1h, `label_wait`"),
        (TP, "--date-order dmy", "no use for --date-order"),
        (TP, "--repeated-ids separate", "No row has an id, so there is no use for `repeated_ids`"),
        (TP | {"timestamp": "2020-01-01"}, "--label-wait 1d", "no use for `label_wait`"),
    ],
)
def test_a_flag_that_the_rows_have_no_use_for_gets_a_note(tmp_path, event, flags, note):
    files = files_of(tmp_path, [event])
    assert note in " ".join(report(*files, *flags.split()).split())
    assert "no use for" not in " ".join(report(*files).split())


def standard_error(tmp_path, flags, **fields):
    event = {"timestamp": "2020-01-02", "score": 0.4, "prediction": 0, "label": 1, "age": 3}
    arguments = [*map(str, files_of(tmp_path, [event | fields])), *flags.split()]
    result = CliRunner().invoke(app, ["report", *arguments], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stderr


SHOWN_IN_TEXT = (
    "--window 7d --threshold 0.3 --feature age --cost-fn 5 --cost-fp 1 --target-recall 1"
)
ELEVEN = "--classes 0,1,2,3,4,5,6,7,8,9,10"


@pytest.mark.parametrize(
    ("output", "flags", "are_named"),
    [
        ("--format csv", SHOWN_IN_TEXT, True),
        ("--format html --by month", SHOWN_IN_TEXT, True),
        ("--by month", SHOWN_IN_TEXT, False),
        ("--format json", SHOWN_IN_TEXT, False),
        ("--since 2020-01", "--window 7d", True),
        ("--until 2020-02 --format json", "--window 7d", True),
        (f"{ELEVEN} --format csv", "--top-k 2 --all-classes", True),
        (ELEVEN, "--feature age", True),
        (ELEVEN, "--feature age --all-classes", False),
        ("", "--all-classes --unlabeled negative --trusted-labeler ann", True),
        ("--segment age", "--rename age:4=old --missing-label x --prediction-alias x=1", True),
    ],
)
def test_a_flag_that_the_output_has_no_use_for_is_named(tmp_path, output, flags, are_named):
    said = standard_error(
        tmp_path, f"{output} {flags}", **{"score": None} if ELEVEN in output else {}
    )
    assert {flag in said for flag in flags.split() if flag[:2] == "--"} == {are_named}


@pytest.mark.parametrize(
    ("flags", "fields"),
    [
        ("--threshold 0.3", {"prediction": None}),
        ("--segment age --rename age:3=young --prediction-alias x=1", {"prediction": "x"}),
        ("--trusted-labeler ann", {"labeler": "Ann"}),
        ("--missing-label x --unlabeled negative", {"label": "x"}),
    ],
)
def test_a_flag_that_acts_on_the_csv_is_not_named(tmp_path, flags, fields):
    assert standard_error(tmp_path, f"--format csv {flags}", **fields) == ""


def test_the_notes_of_a_csv_go_to_standard_error(tmp_path):
    said = standard_error(tmp_path, "--format csv --labeler who --threshold 0.3", score=None)
    assert "No row has the field 'who'" in said and "no use for `threshold`" in said


def test_the_document_refers_to_no_threshold_advice(tmp_path):
    files = files_of(tmp_path, [TP | {"timestamp": "2020-01-02", "prediction": 1, "score": 0.9}])
    text = report(*files, "--by=month", "--format=html", "--threshold=0.3")
    assert "given threshold" in text and "advice" not in text


@pytest.mark.parametrize(
    ("settings", "place"),
    [
        ({"classes": ["a", "b"], "threshold": 0.2}, "threshold"),
        ({"models": {"m": {"classes": ["a", "b"], "threshold": 0.2}}}, "models.m.threshold"),
        ({"classes": ["a", "b", "c"], "score_of": "prediction"}, "score_of"),
        ({"tags": ["a"], "score_of": "prediction"}, "score_of"),
        ({"clock": "arrival", "max_future": "5m"}, "max_future"),
        ({"sources": [{"sql": SQL, "delimiter": ";"}]}, "sources[0].delimiter"),
    ],
)
def test_a_key_that_can_do_nothing_is_refused(settings, place):
    with pytest.raises(MonitorError) as error:
        config_of(settings)
    assert str(error.value).startswith(f"{place}: ")


def test_live_a_segment_or_feature_that_no_prediction_has_gets_one_warning(caplog):
    monitor = Stepped("{segments: [regoin, site*sex], features: [amuont, age]}")
    monitor.send({"id": 1, "label": 1})
    for _ in range(2):
        monitor.send(TP | {"region": "eu", "site": "a", "sex": "f", "amount": 3, "age": 40})
    assert [text for text in caplog.messages if "no row" in text] == [
        f"no row so far has the field '{name}'; check its name" for name in ("amuont", "regoin")
    ]


def test_flags_and_query_parameters_of_serve(serve):
    refused = serve("--clock", "arrival", "--timestamp", "at", wait=False)
    assert (refused.process.wait(60), "--timestamp does nothing" in refused.log) == (2, True)
    server = serve("--clock", "arrival")
    server.post([TP | {"timestamp": "1999-01-01"}])
    for method, path in [
        ("POST", "/api/v1/events?model=fraud"),
        ("POST", "/api/v1/retractions?model=fraud"),
        ("POST", "/api/v1/kserve?model=fraud"),
        ("GET", "/metrics?model=fraud"),
        ("GET", "/api/v1/status?model=fraud&model=default"),
    ]:
        answer = server.http.request(method, path, json=TP if method == "POST" else None)
        assert (answer.status_code, "parameter 'model'" in answer.json()["error"]) == (400, True)
    assert server.status()["models"]["default"]["windows"]["5m"]["events"] == 1
