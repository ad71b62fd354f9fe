"""The live engine, with its journal, ticks, reloads and kills, does what `report` does."""

import json
import random

import pytest
import yaml

from monitor.store import journal
from monitor.times import iso
from tests.alerts.watched import Watched
from tests.support.processes import json_lines
from tests.support.reading import report
from tests.support.stepped import FN, START, TP

CONFIG = """
clock: event
segments: [region]
windows: [2m, 10m, 30, all]
label_wait: 4m
unlabeled: negative
alerts:
  - {name: Recall, metric: recall, window: 2m, below: 0.7, for: 90s}
  - {name: Regional, metric: recall, window: 2m, below: 0.6, for: 150s, per: region, min_events: 2}
  - {name: Precision, metric: precision, window: 30, below: 0.6, for: 20s}
  - {name: Accuracy, metric: accuracy, window: 10m, below: 0.65, min_events: 10}
  - {name: Auc, metric: roc_auc, window: 2m, below: 0.7, for: 30s, min_events: 2}
  - {name: Kappa, metric: kappa, window: 30, below: 0.2, per: region}
  - {name: Spike, spike: false_negatives, baseline: 0.1, false_alarm_every: 500}
  - {name: Steps, spike: false_negatives, baseline: 0.1, false_alarm_every: 1d, step: 3m}
  - {name: Silent, silent_for: 5m}
"""
RULES = {rule["name"] for rule in yaml.safe_load(CONFIG)["alerts"]}
# A reload to this, or back, changes nothing that the other config has.
WIDER = (
    CONFIG.replace("[2m,", "[1h, 2m,")
    + "  - {name: Never, metric: recall, window: 1h, below: 0.1, min_events: 9999}"
)


def random_events(chance):
    """Labeled events and pairs, late, corrected or never labeled, with incidents and silences."""
    events, second, wrong = [], START, 0.1
    for number in range(220):
        second += chance.choice([0, 0, 1, 3, 8, 20]) + 700 * (chance.random() < 0.015)
        wrong = chance.choice([0.05, 0.1, 0.8]) if chance.random() < 0.04 else wrong
        label = chance.random() < 0.6
        score = round(chance.uniform(0, 0.49) + 0.5 * (label != (chance.random() < wrong)), 2)
        known = {"id": number, "model": chance.choice("aaab")}
        prediction = known | {"score": score, "region": chance.choice("xy"), "timestamp": second}
        if chance.random() < 0.5:
            events.append(prediction | {"label": label})
            continue
        events.append(prediction)
        for given in chance.choice([[], [label], [label], [not label, label]]):
            events.append(known | {"label": given, "timestamp": second + chance.randrange(300)})
    events.sort(key=lambda event: event["timestamp"])
    # `report` stops at the last event, so this gives both the time to evaluate what came before.
    return [*events, {"id": "last", "label": 1, "timestamp": events[-1]["timestamp"] + 100}]


def live(events, chance, folder):
    config, notified = CONFIG, []
    monitor = Watched(config, folder, START - 1)
    while events:
        second = events[0]["timestamp"]
        while monitor.seconds < second - 1 and chance.random() < 0.5:
            monitor.wait(chance.randint(1, second - 1 - monitor.seconds))
            if chance.random() < 0.1:
                config = WIDER if config == CONFIG else CONFIG
                monitor.configure(config)
        monitor.seconds = second
        size = chance.randint(1, sum(event["timestamp"] == second for event in events))
        if chance.random() < 0.08:
            monitor.wait(0)
            monitor.durable.take(monitor.delivery_of(*events[:size]))  # and never committed
            notified += monitor.notified
            monitor = monitor.restarted(config, folder)
        monitor.send(*events[:size])
        events = events[size:]
    monitor.wait(0)
    return monitor.status(), notified + monitor.notified


def in_one_order(transitions):
    return sorted(json.dumps(each, sort_keys=True) for each in transitions)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1))
def test_figures_and_transitions_equal_those_of_report_and_are_notified(
    seed, tmp_path, monkeypatch
):
    monkeypatch.setattr(journal, "_SMALLEST_CHECKPOINT", 1 << 24)  # so that reloads are journaled
    chance = random.Random(seed)
    events = random_events(chance)
    (tmp_path / "events.jsonl").write_text(json_lines(events))
    expected = report(tmp_path / "events.jsonl", **yaml.safe_load(CONFIG))
    found, notified = live(events, chance, tmp_path / "state")

    assert len({each["name"] for each in expected["alerts"]}) >= len(RULES) - 2
    assert in_one_order(found["alerts"]) == in_one_order(expected["alerts"])
    assert sorted(
        (t.subject.name, t.subject.model, t.state, iso(t.time)) for t in notified if not t.is_update
    ) == sorted(
        (each["name"], each["model"], each["state"], each["time"]) for each in expected["alerts"]
    )
    for name, model in expected["models"].items():
        ours = found["models"][name]
        assert ours["label_feed"].items() <= model["label_feed"].items()  # it adds late labels
        assert [rule for rule in ours["rules"] if rule["name"] in RULES] == model["rules"]
        for window, figures in model["windows"].items():
            assert ours["windows"][window] == figures


LOW = "{windows: [%s], alerts: [{name: Low, metric: %s, window: %s, below: 0.8, for: %s}]}"


def test_a_restart_swallows_no_page(tmp_path):
    monitor = Watched(config := LOW % ("5s", "recall", "5s", "8s"), tmp_path)
    monitor.send(FN)
    monitor.wait(10)
    monitor.send(FN)
    monitor = monitor.restarted(config, tmp_path, after=2)
    for _ in range(8):
        monitor.send(FN)
        monitor.wait(1)
    assert [(each.state, each.time) for each in monitor.notified] == [
        ("firing", (START + 18) * 10**6)
    ]


@pytest.mark.parametrize("metric", ["recall", "balanced_accuracy"])
@pytest.mark.parametrize(("window", "starts"), [("5m", []), ("15m", ["2030-01-05T09:10:00Z"])])
def test_a_backtest_sees_the_window_between_events(tmp_path, metric, window, starts):
    events = [FN | {"timestamp": START}, FN | {"timestamp": START + 1200}]
    (tmp_path / "events.jsonl").write_text(json_lines(events))
    found = report(
        tmp_path / "events.jsonl", **yaml.safe_load(LOW % (window, metric, window, "10m"))
    )
    assert [each["start"]["time"] for each in found["backtest"]["incidents"]] == starts


def test_four_cases_that_are_left_in_a_window_do_not_resolve_an_alert():
    monitor = Watched(LOW % ("60s", "roc_auc", "60s", "0"))
    monitor.send(*[FN, {"label": 0, "score": 0.95}] * 30)
    monitor.wait(30)
    monitor.send(*[TP, {"label": 0, "score": 0.1}] * 2)
    monitor.wait(45)
    assert (monitor.figures("60s")["roc_auc"], monitor.state) == (1, "firing")
