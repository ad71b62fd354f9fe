"""The demo's own traffic and rules, on a clock that the test moves."""

import json
import random

import pytest
from rich.text import Text

from monitor.app import demo
from monitor.outputs.page.data import live_data
from tests.support.stepped import Stepped


@pytest.mark.long
def test_a_release_breaks_an_input_the_estimate_falls_first_alerts_fire_and_all_recovers():
    config = demo.demo_config().monitoring.model_dump(
        mode="json", by_alias=True, exclude_unset=True
    )
    monitor, traffic = Stepped(json.dumps(config)), demo.DemoTraffic()
    lines, features, recalls = {}, {}, {}
    for second in range(76):
        turns = [traffic.turn(demo.BREAKS_AT <= second < demo.MENDED_AT) for _ in range(4)]
        monitor.send(*map(json.loads, b"".join(turns).splitlines()))
        monitor.wait(1)
        if second in (24, 35, 48, 75):
            window = monitor.window("15s", "phishing")
            both = window["estimated"], window["labeled"]
            recalls[second] = [each["classes"]["phishing"]["recall"] for each in both]
            lines[second] = Text.from_markup(demo.progress_line(second, monitor.status())).plain
            query = {"model": "phishing", "window": "15s", "class": "phishing"}
            parts = dict(live_data(monitor.durable.snapshot(), query)["parts"])
            of_v1 = window["segments"]["version"]["v1"]["differs_from_rest"]
            assert ("recall", "worse") not in [(d["metric"], d["direction"]) for d in of_v1]
            features[second] = parts["scores", "phishing", "15s", "phishing", None, None, None][
                "features"
            ][0]
        if second == demo.BREAKS_AT - 1:
            rules = monitor.status()["models"]["phishing"]["rules"]
            assert [rule["name"] for rule in rules if rule["state"] != "ok"] == ["ScoresDrifted"]
    assert [(alert["name"], alert["state"]) for alert in monitor.status()["alerts"]] == [
        ("FalseNegativeSpike", "firing"),
        ("ScoresDrifted", "firing"),
        ("RecallLow", "firing"),
        ("FalseNegativeSpike", "resolved"),
        ("RecallLow", "resolved"),
        ("ScoresDrifted", "resolved"),
    ]
    drift = [alert for alert in monitor.status()["alerts"] if alert["name"] == "ScoresDrifted"]
    assert all(demo.BROKEN_INPUT in alert["summary"] for alert in drift)
    assert min(recalls[24]) > 0.8 and min(recalls[75]) > 0.8
    assert recalls[35][0] < 0.7 < 0.75 < recalls[35][1]
    assert recalls[48][1] < 0.6
    assert monitor.feed("phishing")["warning"] is None
    del features[35]
    assert {each["feature"] for each in features.values()} == {demo.BROKEN_INPUT}
    aucs = [each["roc_auc"] for each in features.values()]
    assert aucs == pytest.approx([0.13, 0.5, 0.13], abs=0.03)
    assert [each["lost"] is not None for each in features.values()] == [False, True, False]
    assert "input's AUC 0.50  FalseNegativeSpike, RecallLow, ScoresDrifted" in lines[48]
    assert "no alert" in lines[24] and "no alert" in lines[75]


@pytest.mark.long
def test_a_busy_machine_does_not_end_the_spike_while_the_input_is_broken():
    monitor = Stepped("{positive: phishing, label_wait: 22s, windows: [100]}")
    traffic, jitter = demo.DemoTraffic(), random.Random(1)
    monitor.wait(jitter.random())
    start = monitor.seconds
    for turn in range(4 * demo.MENDED_AT):
        lag = 0.6 * jitter.random() if turn > 140 else 0  # so some labels come sooner than ever
        due = start + turn / 4 + lag + 0.02 * jitter.random()
        monitor.wait(max(0, due - monitor.seconds))
        monitor.send(*map(json.loads, traffic.turn(turn >= 4 * demo.BREAKS_AT).splitlines()))
    assert [each.state for each in monitor.notified if not each.is_update] == ["firing"]
