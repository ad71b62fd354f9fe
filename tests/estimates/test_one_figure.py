"""The plain names give the model's figure in every output and rule, or none with a reason."""

import json

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import brier_score_loss, precision_score, recall_score

from benchmarks.fraud_world import Constant, World, time_of
from monitor.outputs.page.data import live_data
from monitor.store.history.query import Query
from tests.support.reading import config_of, replay, report_json
from tests.support.stepped import Stepped

CONFIG = """
windows: [1h, 1000]
segments: [region]
alerts:
  - {name: Low, metric: recall, window: 1h, below: 0.8, min_events: 50}
  - {name: LowInRegion, metric: recall, window: 1h, below: 0.8, min_events: 50, per: region}
  - {name: LowLabeled, metric: labeled_recall, window: 1h, below: 0.8, min_events: 50}
  - {name: Noisy, metric: specificity, window: 1h, below: 0.8, min_events: 200}
  - {name: NoisyLately, metric: specificity, window: 1000, below: 0.8, min_events: 200}
"""


def audited(share_of_flagged, share_of_passed, rows=20_000):
    """Recall is 0.5 and specificity 0.9. Gives the monitor, the truth and the predictions."""
    random, monitor = np.random.default_rng(0), Stepped(CONFIG)
    label = random.random(rows) < 0.2
    flagged = random.random(rows) < np.where(label, 0.5, 0.1)
    is_checked = random.random(rows) < np.where(flagged, share_of_flagged, share_of_passed)
    events = [
        {"label": int(y) if seen else None, "prediction": int(p), "region": "ab"[at % 2]}
        for at, (y, p, seen) in enumerate(zip(label, flagged, is_checked, strict=True))
    ]
    for start in range(0, rows, 2000):
        monitor.send(*events[start : start + 2000])
        monitor.wait(200)
    return monitor, label, flagged


def states(monitor):
    rules = monitor.status()["models"]["default"]["rules"]
    return {rule["name"]: rule["state"] for rule in rules}


def test_under_an_audit_the_status_the_gauges_and_the_rules_give_the_true_recall():
    monitor, label, flagged = audited(1, 0.05)
    window, scrape = monitor.window("1h"), monitor.scrape()
    found, (low, high) = window["classes"]["1"], window["classes"]["1"]["intervals"]["recall"]
    assert (window["basis"], window["reason"]) == ("estimated", None)
    assert low < recall_score(label, flagged) < high < 0.6
    assert found["tp"] == (label & flagged).sum()
    assert window["labeled"]["classes"]["1"]["recall"] == approx(0.95, abs=0.02)
    assert scrape.values("classifier_recall") == [found["recall"]]
    assert scrape.value("classifier_specificity") == approx(0.9, abs=0.01)
    assert scrape.values("classifier_segment_recall") == approx([0.5, 0.5], abs=0.08)
    assert scrape.values("classifier_labeled_recall") == approx([0.95, 0.95], abs=0.03)
    assert states(monitor) == {
        **{"Low": "firing", "LowInRegion": "firing", "LowLabeled": "ok"},
        **{"Noisy": "ok", "NoisyLately": "no_data"},
    }
    assert not [alert for alert in monitor.status()["alerts"] if "Noisy" in alert["name"]]


def test_under_an_audit_a_count_window_has_counts_and_a_reason():
    window = audited(1, 0.05)[0].window("1000")
    assert (window["events"], window["classes"]["1"]["recall"]) == (1000, None)
    assert "a count window has no estimate" in window["reason"]


def test_where_only_flagged_cases_are_checked_precision_alone_is_known():
    monitor, label, flagged = audited(1, 0)
    window = monitor.window("1h")
    found = window["classes"]["1"]
    assert (found["recall"], found["specificity"], window["accuracy"]) == (None, None, None)
    assert found["precision"] == approx(precision_score(label, flagged))
    assert "no label has come yet for passed cases" in window["reason"]
    assert monitor.scrape().values("classifier_specificity") == []
    assert states(monitor)["Noisy"] == "no_data"


@pytest.mark.parametrize("share", [1, 0.9])
def test_labels_that_are_evenly_missing_change_nothing(share):
    monitor = audited(share, share)[0]
    for window in map(monitor.window, ["1h", "1000"]):
        assert window["basis"] == "labeled"
        assert window["classes"]["1"]["recall"] == window["labeled"]["classes"]["1"]["recall"]


@pytest.mark.parametrize("share_of_passed", [1, 0.05])
def test_calibration_is_undefined_where_the_labeled_cases_mislead(share_of_passed):
    random = np.random.default_rng(0)
    score = random.beta(1, 4, 8000)
    label = random.random(len(score)) < score
    is_checked = (score >= 0.5) | (random.random(len(score)) < share_of_passed)
    rules = [
        {"name": name, "metric": name, "window": "1h", "above": 0.01}
        for name in ("brier", "labeled_brier")
    ]
    monitor = Stepped(json.dumps({"windows": ["1h"], "alerts": rules}))
    cases = zip(score.tolist(), label, is_checked, strict=True)
    monitor.send(*({"score": s, "label": int(y) if seen else None} for s, y, seen in cases))
    monitor.wait(600)
    labeled = approx(brier_score_loss(label[is_checked], score[is_checked]))
    window, scrape, is_fair = monitor.window("1h"), monitor.scrape(), share_of_passed == 1
    assert window["labeled"]["classes"]["1"]["brier"] == labeled
    assert scrape.value("classifier_labeled_brier") == labeled
    assert window["classes"]["1"]["brier"] == (labeled if is_fair else None)
    assert scrape.values("classifier_brier") == [labeled] * is_fair
    assert states(monitor) == {
        "brier": "firing" if is_fair else "no_data",
        "labeled_brier": "firing",
    }


def test_the_trend_of_an_audit_is_estimated():
    snapshot = audited(1, 0.05)[0].durable.snapshot()
    parts = dict(live_data(snapshot, {"model": "default", "window": "1h"})["parts"])
    (trend,) = (part for key, part in parts.items() if key[0] == "trend")
    means = {line["name"]: np.mean(line["values"]) for line in trend["lines"]}
    truth = {"recall": 0.5, "precision": 0.1 / 0.18, "specificity": 0.9}
    assert (trend["basis"], means) == ("estimated", pytest.approx(truth, abs=0.05))


def test_a_month_whose_misses_have_not_come_is_not_flattered(tmp_path):
    world = World(frauds=Constant(40), legitimate=200)
    files = [tmp_path / "predictions.parquet", tmp_path / "labels.parquet"]
    for table, file in zip(world.payments(0, 245).tables(time_of(245)), files, strict=True):
        table.write_parquet(file)
    config = config_of({"unlabeled": "negative", "label_wait": "180d", "alerts": []})
    found = report_json(replay(list(map(str, files)), config, query=Query(None, "month")))
    *older, youngest = found["models"]["default"]["periods"].values()
    assert youngest["labeled"]["classes"]["1"]["recall"] > 0.95
    assert {period["basis"] for period in [*older, youngest]} == {"estimated"}
    assert [p["classes"]["1"]["recall"] for p in older] == approx([0.8] * len(older), abs=0.06)
    recall = youngest["classes"]["1"]["intervals"]["recall"]
    assert youngest["reason"] if recall is None else recall[0] < 0.8 < recall[1]
