"""What is watched when the config has no `alerts` section."""

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks import real
from monitor.app.cli.commands import app
from monitor.errors import MonitorError
from monitor.times import SECOND
from tests.alerts.watched import Watched, positives
from tests.support.processes import json_lines
from tests.support.reports import report_json
from tests.support.stepped import FN, START, TP

SEVERITIES = {
    "FalseNegativeSpike": "critical",
    "FalsePositiveSpike": "warning",
    "ScoresDrifted": "warning",
    "LabelsStalled": "warning",
}


def severities(monitor):
    return {r["name"]: r["severity"] for r in monitor.status()["models"]["default"]["rules"]}


def file_of(tmp_path, rows):
    (tmp_path / "rows.jsonl").write_text(json_lines(rows))
    return tmp_path / "rows.jsonl"


def printed(*arguments):
    return " ".join(CliRunner().invoke(app, ["report", *map(str, arguments)]).stdout.split())


@pytest.mark.parametrize(("config", "unfit"), [("{}", ""), ("windows: [100]", "ScoresDrifted")])
def test_a_model_has_those_that_fit_it(config, unfit):
    monitor = Watched(config)
    monitor.send(TP)
    assert severities(monitor) == {name: s for name, s in SEVERITIES.items() if name != unfit}


@pytest.mark.parametrize("field", ["score", "prediction"])
def test_predictions_alone_are_watched(tmp_path, field):
    scores = np.random.default_rng(0).random(12_000)
    scores[11_000:] /= 10
    values = scores.tolist() if field == "score" else (scores > 0.5).tolist()
    rows = [{"timestamp": START - 10**7 + 30 * n, field: v} for n, v in enumerate(values)]
    found = report_json(file_of(tmp_path, rows))
    assert found["rejected"] == {}
    assert [each["name"] for each in found["backtest"]["incidents"]] == ["ScoresDrifted"]


def test_a_label_under_another_name_gets_a_note():
    def notes():
        return monitor.status()["models"]["default"]["interpretation"]["notes"]

    monitor = Watched()
    monitor.send({"score": 0.9, "truth": 1})
    assert "name its field with --label" in notes()[0]
    monitor.send(TP)
    assert notes() == []


def test_predictions_alone_need_timestamps_in_a_report(tmp_path):
    with pytest.raises(MonitorError, match="no row has a label, an id"):
        report_json(file_of(tmp_path, [{"score": 0.2}, {"score": 0.9}]))


@pytest.mark.parametrize(
    ("rates", "expected"),
    [([0.2], 0), ([0.2] * 5, 0), ([0.2] * 4 + [0.7], 1), ([0.3, 0.2, 0.1, 0.25] * 8 + [0.9], 1)],
    ids=["one batch", "five", "the last is broken", "after ups and downs"],
)
@pytest.mark.parametrize("order", [1, -1], ids=["misses last", "misses first"])
def test_each_sorted_batch_is_judged_as_a_whole(tmp_path, rates, expected, order):
    monitor, rows = Watched(seconds=START - 10**7), []
    for rate in rates:
        batch = [FN if n >= 1000 * (1 - rate) else TP for n in range(1000)][::order]
        rows += [row | {"timestamp": monitor.seconds} for row in batch]
        monitor.wait(600)
        monitor.send(*rows[-1000:-100])
        monitor.send(*rows[-100:])
        monitor.wait(86_400 - 600)
    pages = [c for c in monitor.notified if c.subject.name == "FalseNegativeSpike"]
    assert [page.event for page in pages] == [len(rows)] * expected
    assert all(page.time <= (rows[-1]["timestamp"] + 660) * SECOND for page in pages)
    incidents = report_json(file_of(tmp_path, rows))["backtest"]["incidents"]
    events = [i["start"]["event"] for i in incidents if i["name"] == "FalseNegativeSpike"]
    assert events == [len(rows)] * expected


def test_they_do_not_run_on_a_sorted_file_without_timestamps(tmp_path):
    path = file_of(tmp_path, [*positives(3000, 0.1), *[FN] * 300])
    assert report_json(path)["backtest"]["incidents"] == []
    text = printed(path)
    assert "No alert rule was run" in text and "the input has no timestamps" in text


def test_no_alert_says_what_was_watched(tmp_path):
    rows = [TP | {"timestamp": START - 10**7 + n} for n in range(10)]
    assert f"Watched by {', '.join(SEVERITIES)}." in printed(file_of(tmp_path, rows))


@pytest.mark.parametrize(
    ("has_label", "unable", "why"),
    [
        (lambda label, flagged: flagged, ["FalseNegativeSpike"], "no miss has had a label"),
        (lambda label, flagged: label, ["FalsePositiveSpike"], "no false positive has had a label"),
        (lambda label, flagged: label == flagged, [], ""),
    ],
    ids=["flags are reviewed", "positives are reported", "a sample has no error"],
)
def test_a_rule_whose_errors_get_no_labels_is_not_said_to_watch(tmp_path, has_label, unable, why):
    cases = np.random.default_rng(0).random((3000, 3)) < [0.2, 0.3, 0.4]
    rows = [
        {"prediction": int(flagged), "timestamp": START - 10**7 + at}
        | ({"label": int(label)} if is_seen and has_label(label, flagged) else {})
        for at, (label, flagged, is_seen) in enumerate(cases)
    ]
    found = report_json(path := file_of(tmp_path, rows))
    assert found["backtest"]["watched_by"] == [name for name in SEVERITIES if name not in unable]
    rules = found["models"]["default"]["rules"]
    assert [r["name"] for r in rules if r["state"] == "no_data" and "reason" in r] == unable
    assert ("Not watched" in (text := printed(path))) == bool(unable)
    assert all(f"Not watched by {name}" in text and why in text for name in unable)


def test_the_released_default_rule_keeps_its_incident(tmp_path):
    released = "alerts: [{name: FalseNegativeSpike, spike: false_negatives, severity: critical}]"
    monitor = Watched(released, tmp_path)
    monitor.send(*positives(2000, 0.1), *[FN] * 100)
    monitor = monitor.restarted("{}", tmp_path)
    assert (monitor.story, monitor.state) == (["firing"], "firing")
    assert severities(monitor) == SEVERITIES


@pytest.mark.long
@pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")
def test_each_alerts_four_times_at_most_in_a_year_of_flights():
    incidents = report_json(real.DATA / "flights" / "flights.parquet")["backtest"]["incidents"]
    assert max(sum(each["name"] == name for each in incidents) for name in SEVERITIES) <= 4
