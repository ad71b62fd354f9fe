import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score

from monitor.times import SECOND
from tests.alerts.watched import Watched
from tests.support.stepped import FN, FP, START, TN, TP


def low(metric="recall", window="10m", rule="", top=""):
    rule = f"name: Low, metric: {metric}, window: {window}, below: 0.8, {rule}"
    return f"{top}\nwindows: [{window}]\nalerts: [{{{rule}}}]"


@pytest.mark.parametrize(
    ("metric", "score"),
    [
        ("recall", recall_score),
        ("precision", precision_score),
        ("f1", f1_score),
        ("accuracy", accuracy_score),
    ],
)
def test_a_rate_fires_where_scikit_learn_sees_it_cross(metric, score):
    random = np.random.default_rng(3)
    truth = np.arange(120) % 3 != 1
    predicted = truth ^ (random.random(120) < np.tile(np.repeat([0.0, 0.5], 30), 2))
    monitor = Watched(low(metric, 20))
    monitor.send(
        *({"label": int(y), "prediction": int(p)} for y, p in zip(truth, predicted, strict=True))
    )
    is_case = {"recall": truth, "precision": predicted, "f1": truth | predicted}.get(metric)
    expected, firing = [], False
    for end in range(1, 121):
        is_low = score(truth[:end][-20:], predicted[:end][-20:]) < 0.8
        if is_low != firing and (is_low or is_case is None or is_case[end - 1]):
            firing = is_low
            expected.append(end)
    assert len(expected) >= 3
    assert [change.event for change in monitor.changes] == expected


def test_min_events_counts_the_metrics_own_cases():
    monitor = Watched(low(rule="min_events: 5"))
    monitor.send(*[TN] * 100, *[FN] * 4)
    assert monitor.state == "no_data"
    monitor.send(FN)
    (page,) = monitor.changes
    assert page.summary == "recall is 0 in window 10m (5 cases), below 0.8"
    assert page.evidence == {
        "metric": "recall",
        "window": "10m",
        "value": 0,
        "cases": 5,
        "below": 0.8,
    }


def test_too_little_data_does_not_resolve():
    monitor = Watched(low(rule="min_events: 5"))
    monitor.send(*[FN] * 5)
    monitor.wait(3600)
    monitor.send(*[TP] * 4)
    assert monitor.story == ["firing"]
    monitor.send(TP)
    assert monitor.story == ["firing", "resolved"]


def test_for_waits_and_starts_again_after_a_good_moment():
    monitor = Watched(low(rule="for: 2m"))
    monitor.send(FN)
    monitor.wait(119)
    assert monitor.state == "pending"
    monitor.send(*[TP] * 4, FN)
    monitor.wait(119)
    assert monitor.state == "pending"
    monitor.wait(1)
    assert [change.time for change in monitor.changes] == [(START + 239) * SECOND]


@pytest.mark.parametrize("metric", ["recall", "roc_auc"])
@pytest.mark.parametrize("meanwhile", [[], [TN]])
def test_a_draining_window_does_not_resolve(metric, meanwhile):
    monitor = Watched(low(metric))
    monitor.send(*[FN | {"score": 0.01}] * 50, TN)
    monitor.wait(300)
    monitor.send(TP, TN)
    for _ in range(10):
        monitor.wait(60)
        monitor.send(*meanwhile)
    assert monitor.story == ["firing"]


def test_time_alone_resolves_when_what_remains_is_beyond_doubt():
    monitor = Watched(low())
    monitor.send(*[FN] * 50)
    monitor.wait(300)
    monitor.send(*[TP] * 50)
    assert monitor.story == ["firing"]
    monitor.wait(320)
    assert monitor.story == ["firing", "resolved"]


@pytest.mark.parametrize("window", ["10m", 10])
def test_a_correction_is_judged_whole_and_can_resolve(window):
    monitor = Watched(low(window=window))
    monitor.send(TP, {"id": 1, "score": 0.2}, {"id": 1, "label": 1})
    monitor.send({"id": 1, "label": 0})
    assert monitor.story == ["firing", "resolved"]
    monitor = Watched(low("accuracy", window))
    monitor.send(*[TP] * 3, {"id": 1, "score": 0.2}, {"id": 1, "label": 0}, FN)
    monitor.send({"id": 1, "label": 1})
    assert [change.evidence["value"] for change in monitor.changes] == [0.6]


@pytest.mark.parametrize("metric", ["roc_auc", "mcc", "balanced_accuracy", "average_precision"])
def test_other_metrics_fire_and_resolve(metric):
    monitor = Watched(low(metric, 40, "min_events: 10"))
    for events in ([TP, TN], [FN, FP], [TP, TN]):
        monitor.send(*events * 20)
    assert monitor.story == ["firing", "resolved"]


def test_above_and_per():
    rule = "name: High, metric: false_positive_rate, window: 1h, above: 0.5, per: region"
    monitor = Watched(f"segments: [region]\nalerts: [{{{rule}}}]")
    monitor.send(TN | {"region": "us"}, FP | {"region": "eu"}, TP | {"region": "asia"})
    assert monitor.states == {"us": "ok", "eu": "firing", "asia": "no_data"}
    assert monitor.changes[0].summary.endswith("above 0.5")
    assert monitor.scrape().value("classifier_alert_firing", segment="eu") == 1
