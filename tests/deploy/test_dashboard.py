"""Every query of the dashboard, against a real Prometheus that scrapes the real monitor."""

import itertools
import json
import signal
import subprocess
import time
from types import SimpleNamespace
from unittest.mock import ANY

import numpy as np
import psutil
import pytest
from pytest import approx
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from monitor.outputs.comparisons import COMPARED
from tests.deploy.grafana import DASHBOARD, PANELS, VARIABLES, Dashboard
from tests.deploy.webhook import webhook
from tests.support.outside import program
from tests.support.processes import Server, eventually
from tests.support.prometheus import Prometheus
from tests.support.worlds import rows, world

MODEL, SEGMENT = 'fraud "v2" \\d+', "a.*|(b) \"c\" \\ 'é' ${x}"
LOOKALIKE = "abc"  # what SEGMENT would match as a regular expression
CONFIG = """
clock: event
sources: [{file: "*.jsonl"}]
windows: [1h, 5]
segments: [region]
label_wait: 1s
models: {%s: {}, other: {classes: [x, y, z]}}
alerts:
  - {name: RecallLow, metric: recall, window: 1h, below: 0.55, min_events: 40, per: region}
notify: [{webhook: "%s"}]
"""
KINDS = [(1, 0.9), (0, 0.7), (1, 0.3), (0, 0.1)]  # label and score of a TP, FP, FN and TN
COUNTS = {SEGMENT: (20, 5, 20, 55), LOOKALIKE: (54, 15, 6, 25), "few`": (1, 0, 4, 0)}
NEGATIVES_ONLY = "calm"  # its 10 true negatives come before the first scrape, and are in no rate
SCRAPES = 18
OF_OTHER_SCENE = [title for title, panel in PANELS.items() if panel["id"] > 42]


def cases(*segments):
    counted = (pair for name in segments for pair in zip(KINDS, COUNTS[name], strict=True))
    return [kind for kind, count in counted for _ in range(count)]


def traffic(now):
    ids = itertools.count()

    def half(id_, age, **fields):
        return {"model": MODEL, "id": id_, "timestamp": now - age, **fields}

    predictions, labels = [], []
    for segment in reversed(COUNTS):
        for (label, score), id_ in zip(cases(segment), ids, strict=False):
            predictions.append(half(id_, 90, score=score, region=segment))
            labels.append(half(id_, 60, label=label))
    flipped = [labels[0] | {"label": 0, "timestamp": now - 61}]  # corrected by labels[0]
    return [
        *predictions,
        *predictions[:6],
        *(half(next(ids), 90, score=0.9) for _ in range(15)),
        *flipped,
        *labels,
        *labels[1:9],
        *(half(next(ids), 60, label=0) for _ in range(7)),
        *[half("bad", 60, score="high")] * 12,
    ]


def expire_some(monitor, config_file, now):
    """Halves that come after this wait for longer than the test runs."""
    unmatched = [{"score": 0.1, "region": LOOKALIKE}] * 40 + [{"label": 0}] * 3
    lost = {"model": MODEL, "timestamp": now - 3000}
    monitor.post(lost | event | {"id": f"lost-{n}"} for n, event in enumerate(unmatched))
    eventually(lambda: sum(monitor.scrape().values("classifier_expired_total")) == len(unmatched))
    config_file.write_text(config_file.read_text().replace("label_wait: 1s", "label_wait: 1h"))
    monitor.process.send_signal(signal.SIGHUP)
    eventually(lambda: "config reloaded" in monitor.log)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder, now = tmp_path_factory.mktemp("dashboard"), int(time.time())
    with webhook(status=500) as (url, _):
        (folder / "monitor.yaml").write_text(CONFIG % (json.dumps(MODEL), url))
        monitor = Server(folder / "monitor.log", "--config", folder / "monitor.yaml")
        try:
            old = {"timestamp": now - 3100}
            calm = old | {"model": MODEL, "label": 0, "score": 0.1, "region": NEGATIVES_ONLY}
            other = old | {"model": "other", "label": "x", "prediction": "y", "region": "moon"}
            monitor.wait_until_listening().post([calm] * 10 + [other]).raise_for_status()
            with Prometheus(folder, monitor.url) as prometheus:
                prometheus.wait_for("up == 1")
                expire_some(monitor, folder / "monitor.yaml", now)
                monitor.post(traffic(now)).raise_for_status()
                [(target, moment)] = prometheus.wait_for(
                    f"timestamp(up) and up == 1 and sum_over_time(up[1h]) >= {SCRAPES}"
                    " and on () classifier_notifications_waiting > 0"
                )
                chosen = {"instance": target["instance"], "model": MODEL, "class": "1"}
                chosen |= {"window": "1h", "field": "region", "segment": SEGMENT}
                dashboard = Dashboard(prometheus, moment, chosen)
                yield SimpleNamespace(dashboard=dashboard, monitor=monitor, now=now)
        finally:
            monitor.kill()


def a_minute(counts):
    """Prometheus stretches an increase by up to half a scrape interval."""
    return approx({name: count / 60 for name, count in counts.items()}, rel=0.03)


def auc(pairs):
    return roc_auc_score(*zip(*pairs, strict=True))


def test_every_panel_shows_the_expected_values(scene):
    quality = {"Precision": 75 / 95, "Recall": 75 / 105, "Specificity": 90 / 110}
    quality["ROC AUC"] = auc(cases(*COUNTS) + [KINDS[3]] * 10)
    low, high = binomtest(30, 105).proportion_ci(method="wilson")
    [summary] = [
        sample.labels["text"]
        for sample in scene.monitor.scrape().samples
        if sample.name == "classifier_alert_annotation"
    ]
    memory = psutil.Process(scene.monitor.process.pid).memory_info().rss
    # 95 of 110 flagged cases have a label, and 120 of 160 passed ones. Those without one score
    # 0.9 and 0.1, like the true positives and the true negatives.
    scaled_up = {"Recall": 90 / 120, "Precision": 90 / 110, "Specificity": 130 / 150}
    status = scene.monitor.http.get("/api/v1/status").json()
    estimate = status["models"][MODEL]["windows"]["1h"]["estimated"]

    def estimated(name):
        low, high = estimate["classes"]["1"]["intervals"][name.lower()]
        assert low < scaled_up[name] < high
        value = estimate["classes"]["1"][name.lower()]
        assert value != approx(quality[name], abs=1e-4)
        lines = {"Estimated": value, "Labeled only": quality[name]}
        return approx(lines | {"95% interval, lower": low, "95% interval, upper": high})

    def scraped(name):
        [(_, value)] = scene.dashboard.query(f"classifier_{name}")
        return value

    def mean_time(work):
        """Of those since the first scrape, which is all that a rate sees."""
        total, count = (f"classifier_{work}_duration_seconds_{part}" for part in ("sum", "count"))
        [(_, mean)] = scene.dashboard.query(
            f"({total} - min_over_time({total}[1h])) / ({count} - min_over_time({count}[1h]))"
        )
        return mean

    expected = {
        **{title: approx({"": value}) for title, value in quality.items()},
        "Labeled events": {"": 215},
        "Alerts firing": {"": 1},
        "Quality": approx(quality),
        "Confusion matrix": {("1", "1"): 75, ("0", "1"): 20, ("1", "0"): 30, ("0", "0"): 90},
        "False negative rate": approx(
            {"Missed": 30 / 105, "95% interval, lower": low, "95% interval, upper": high}
        ),
        **{f"Estimated {name.lower()}": estimated(name) for name in scaled_up},
        "Completeness": approx({"Misses labeled": 30 / estimate["classes"]["1"]["fn"]}),
        **dict.fromkeys(OF_OTHER_SCENE, ANY),
        "Errors a minute": a_minute({"False negatives": 30, "False positives": 21}),
        "Firing alerts": {("RecallLow", "1", "region", SEGMENT, "warning", summary): 1},
        "Rules by state": {"firing": 1, "ok": 1, "no_data": 3},
        "Most misses beyond the expected": approx(
            {f"region = {SEGMENT}": 20 - 40 * 30 / 105, "region = few`": 4 - 5 * 30 / 105}
        ),
        "Lowest recall": {f"region = {SEGMENT}": 0.5, f"region = {LOOKALIKE}": 0.9},
        "Quality of the chosen segment": approx(
            {"Precision": 0.8, "Recall": 0.5, "Specificity": 55 / 60}
            | {"ROC AUC": auc(cases(SEGMENT))}
        ),
        "Outcomes of the chosen segment": {"true_positive": 20, "false_positive": 5}
        | {"false_negative": 20, "true_negative": 55},
        "Since the last label": approx({"": scene.dashboard.time - (scene.now - 60)}, abs=0.01),
        "Predictions waiting": {"": 15},
        "Labels waiting": {"": 7},
        "Share labeled": approx({"1": 95 / 110, "0": 120 / 160}),
        "Events a minute": a_minute({"Predictions": 260, "Labeled": 205}),
        # All delays are in the bucket from 10 s to 60 s.
        "Label delay": approx({"Mean": 30, "95th percentile, roughly": 57.5}, abs=0.01),
        "Join trouble a minute": a_minute(
            {"Expired predictions": 40, "Expired labels": 3, "Corrections": 1}
            | {"Repeated predictions": 6, "Repeated labels": 8}
        ),
        "Health": {"Scrape": 1, "Saving state": 1, "Last reload": 1},
        "Rejected rows a minute": a_minute({"All": 12, "bad_score": 12}),
        "Notifications waiting": {"webhook-0": 1},
        "Memory": approx({"Resident": memory}, rel=0.25),
        # A rate is stretched back towards a counter's zero, by another amount for sum and count.
        "Scrape and commit time": approx(
            {"Scrape": mean_time("scrape"), "Commit": mean_time("commit")}, rel=0.25
        ),
        "Queue depth": {"Waiting": scraped("queue_depth")},
        "Source lag": {"files": scraped("source_lag_seconds")},
        "Segments left out": {"Left out": 0},
    }
    assert {title: scene.dashboard.panel(title) for title in PANELS} == expected


def test_the_panels_of_drift_calibration_and_comparisons(serve, tmp_path):
    config = "{clock: event, windows: [1h], features: [x], compare: [{champion: a, challenger: b}]}"
    monitor, chance = serve(config=config), np.random.default_rng(0)
    for age, shift in (4 * 3600, 0), (60, 0.5):
        score, label = world(chance, 2000, shift)
        x, times = np.where(label, score, None), np.full(2000, time.time() - age)
        monitor.post(rows(a=score / 2, b=score, x=x, label=label, timestamp=times))
    status = monitor.status()
    window, compared = (
        status["models"]["b"]["windows"]["1h"],
        status["comparisons"][0]["windows"]["1h"],
    )
    labeled, expected = window["classes"]["1"], window["expected"]["classes"]["1"]
    with Prometheus(tmp_path, monitor.url) as prometheus:
        [(target, moment)] = prometheus.wait_for("timestamp(up) and up == 1")
        chosen = {"instance": target["instance"], "model": "b", "class": "1", "window": "1h"}
        dashboard = Dashboard(prometheus, moment, chosen)
        assert [dashboard.panel(title) for title in OF_OTHER_SCENE] == [
            approx({"Flagged": labeled["predicted_rate"], "Score drift": labeled["score_drift"]}),
            approx({"x": labeled["feature_drift"], "x, missing": 1 - label.mean()}),
            approx(
                {f"Expected {name}": expected[name] for name in ("recall", "precision")}
                | {"Recall by the labels": labeled["recall"]}
            ),
            approx(
                {"Brier score": labeled["brier"], "Log loss": labeled["log_loss"]}
                | {"Calibration error": labeled["calibration_error"]}
            ),
            approx(
                {name: compared[name]["difference"] for name in COMPARED if name != "precision"}
            ),
            {
                "recall": 1,
                "specificity": -1,
                "accuracy": 1,
                "roc_auc": 0,
                "recall_at_same_share": 0,
            },
            approx({"Accuracy": window["accuracy"]}),
        ]


def test_the_variables_offer_what_there_is_and_can_be_quoted(scene):
    assert {name: scene.dashboard.choices(name) for name in VARIABLES} == {
        "instance": {scene.monitor.url.removeprefix("http://")},
        "model": {MODEL, "other"},
        "class": {"1"},
        "window": {"1h", "5"},
        "field": {"region"},
        "segment": {SEGMENT, LOOKALIKE, NEGATIVES_ONLY, "__missing__"},
    }


def test_the_firing_alert_is_marked_on_the_false_negatives(scene):
    [marks] = (each for each in DASHBOARD["annotations"]["list"] if each["name"] == "Alerts")
    [(labels, _)] = scene.dashboard.query(marks["expr"])
    assert (labels["alert"], labels["segment"]) == ("RecallLow", SEGMENT)
    assert PANELS["False negative rate"]["id"] in marks["filter"]["ids"]


def test_an_undefined_value_is_not_drawn(scene):
    calm = scene.dashboard.choosing(segment=NEGATIVES_ONLY)
    assert calm.panel("Quality of the chosen segment") == {"Specificity": 1}
    unseen = scene.dashboard.choosing(model="other", **{"class": "z"})
    for title in ("Precision", "Recall", "ROC AUC", "False negative rate", "Label delay"):
        assert unseen.panel(title) == {}
    assert unseen.panel("Confusion matrix")["x", "y"] == 1


@pytest.mark.parametrize("title", PANELS)
def test_no_panel_fills_a_gap_with_an_older_value(title):
    panel = PANELS[title]
    if panel["type"] == "timeseries":
        assert panel["fieldConfig"]["defaults"]["custom"]["spanNulls"] is False
    else:
        assert all(target["instant"] and not target["range"] for target in panel["targets"])


def test_promtool_finds_no_fault_in_a_scrape(scene):
    command, text = [program("promtool"), "check", "metrics"], scene.monitor.scrape().text
    checked = subprocess.run(command, input=text, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
