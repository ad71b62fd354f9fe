"""What the page's data holds for a selection, and what it blames. No browser is needed."""

import gzip
import json
import re
import shlex
from base64 import b64decode

import numpy as np
import pytest
import yaml

from monitor.alerts.links import selection_of
from monitor.app.web.page import _first_event
from monitor.config.loading import config_of
from monitor.outputs.page.data import live_data
from monitor.outputs.page.selected import Selected
from monitor.times import iso
from tests.support.reports import files_of, report
from tests.support.stepped import FN, FP, START, TN, TP, Stepped


def data_of(monitor, **query):
    data = live_data(monitor.durable.snapshot(), query)
    return data | {key[0]: part for key, part in data["parts"]}


def ids_of(monitor, query):
    return {
        c["id"] for c in Selected(monitor.durable.snapshot(), query).wrong_cases.listed()["cases"]
    }


def numbered(prefix, events):
    return [event | {"id": f"{prefix}{n}"} for n, event in enumerate(events)]


CAT, DOG = ({"label": "cat", "prediction": name} for name in ("cat", "dog"))
TAGGED, UNTAGGED = ({"label": ["a"], "prediction": tags} for tags in (["a"], []))


@pytest.mark.parametrize(
    ("settings", "rule", "right", "wrong"),
    [
        ("", "spike: false_positives, baseline: 0.02", TN, FP),
        ("", "spike: false_negatives, baseline: 0.02, step: 10s", TP, FN),
        ("", "spike: false_negatives, baseline: 0.02, per: g", TP, FN),
        ("", "metric: precision, window: 50, below: 0.7, per: g", TP, FP),
        ("", "metric: f1, window: 50, below: 0.8", TP, FN),
        ("", "metric: false_negative_rate, window: 1m, above: 0.3, min_events: 30", TP, FN),
        ("classes: [cat, dog],", "metric: accuracy, window: 50, below: 0.7", CAT, DOG),
        ("tags: [a, b],", "spike: false_negatives, baseline: 0.02, class: a", TAGGED, UNTAGGED),
    ],
)
def test_a_link_has_the_cases_that_fired_its_alert_and_no_others(settings, rule, right, wrong):
    monitor = Stepped(
        f"{{{settings} segments: [g], windows: [1m, 50], alerts: [{{name: A, {rule}}}]}}"
    )
    monitor.send(
        *numbered("old", [e | {"g": "x"} for e in [right] * 300 + [wrong] + [right] * 300])
    )
    monitor.wait(3600)
    monitor.send(*numbered("new", [e | {"g": "x"} for e in [wrong, right] * 40]))
    monitor.wait(20)
    monitor.send(*numbered("later", [wrong | {"g": "x"}] * 9))
    firing = monitor.notified[0]
    seen = range(0, firing.event - 601, 2)[-25 if "window: 50" in rule else 0 :]
    assert ids_of(monitor, selection_of(firing)) == {f"new{n}" for n in seen}
    assert data_of(monitor, **selection_of(firing))["alert_count"] == len(seen) > 2


@pytest.mark.parametrize(
    "rule",
    [
        "spike: false_negatives, baseline: 0.02",
        "spike: false_negatives, baseline: 0.02, step: 5m",
        "metric: recall, window: 200, below: 0.9",
    ],
)
@pytest.mark.parametrize("other", ["cat", "dog"])
def test_a_link_that_says_worse_has_its_own_count_and_cases(rule, other):
    """Cats are missed now and then. Later nearly all of the `other` class is."""
    monitor = Stepped(
        f"{{classes: [cat, dog, fox], windows: [200], alerts: [{{name: A, {rule}}}]}}"
    )
    sent = []
    for step in range(40):
        for n in range(100):
            label = ("cat", "dog")[n % 2]
            is_wrong = (step > 3 and n % 14 < 2) or (step > 20 and label == other and n % 10 > 1)
            sent.append(
                {"id": str(len(sent)), "label": label, "prediction": "fox" * is_wrong or label}
            )
        monitor.send(*sent[-100:])
        monitor.wait(300)
    told = next(change for change in monitor.notified if change.is_update)
    link, evidence = selection_of(told), told.evidence
    seen = sent[: told.event][-200:] if "window" in rule else sent[: told.event]
    cases = [event for event in seen if event["label"] == other][-evidence["cases"] :]
    missed = {event["id"] for event in cases if event["prediction"] == "fox"}
    assert link["class"] == other and ids_of(monitor, link) == missed
    data = data_of(monitor, **link)
    assert (data["alert_count"], data["worse"]["evidence"]["cases"]) == (len(missed), len(cases))
    assert len(missed) == evidence.get("misses", len(missed))
    assert not missed & ids_of(monitor, selection_of(monitor.notified[0]))


def test_a_link_that_says_worse_has_its_cases_under_late_labels():
    """A miss is reported after one to three hours."""
    monitor, due = Stepped("alerts: [{name: A, spike: false_negatives}]"), {}
    made, labeled = {}, []
    for hour in range(60):
        every = 20 if hour < 36 else 6 if hour < 50 else 2
        for n in range(120):
            made[id_ := f"{hour}-{n}"] = hour, n % every == 0
            due.setdefault(hour + made[id_][1] * (1 + n // every % 3), []).append(id_)
        monitor.send(*({"id": f"{hour}-{n}", "score": 0.9 * bool(n % every)} for n in range(120)))
        monitor.wait(60)
        monitor.send(*({"id": id_, "label": 1} for id_ in due[hour]))
        labeled += due[hour]
        monitor.wait(3540)
    told = next(change for change in monitor.notified if change.is_update)
    cases = sorted(labeled[: told.event], key=lambda id_: made[id_][0])[-told.evidence["cases"] :]
    missed = {id_ for id_ in cases if made[id_][1]}
    assert told.evidence["by_prediction"] and len(missed) == told.evidence["misses"]
    assert ids_of(monitor, selection_of(told)) == missed


def test_an_alert_on_a_canary_has_the_canarys_cases():
    monitor = Stepped("alerts: [{name: A, spike: false_negatives}]")
    for step in range(40):
        old = [e | {"model_version": "v1"} for e in [FN] + [TP] * 99]
        new = [e | {"model_version": "v2"} for e in [FN, TP]] * (step >= 5)
        monitor.send(*numbered(f"old{step}-", old), *numbered(f"new{step}-", new))
        monitor.wait(60)
    firing = monitor.notified[0]
    assert firing.evidence["beside"]
    wanted = {f"new{step}-0" for step in range(5, 5 + firing.evidence["misses"])}
    assert ids_of(monitor, selection_of(firing)) == wanted


def test_a_list_says_whether_max_cases_or_a_correction_has_shortened_it():
    rule = "{name: A, metric: recall, window: 1h, below: 0.5, min_events: 3}"
    monitor = Stepped(f"{{max_cases: 4, alerts: [{rule}]}}")
    monitor.send(*[FP] * 9, *({"id": n, "score": 0.1} for n in range(3)))
    monitor.send(*({"id": n, "label": 1} for n in range(3)))
    monitor.wait(1)
    for events, kept, is_cut in ([{"id": 0, "label": 0}], 2, False), ([FN] * 3, 1, True):
        monitor.send(*events)
        found = data_of(monitor, **selection_of(monitor.notified[0]))["cases"]
        assert (found["count"], found["kept"], found["truncated"]) == (3, kept, is_cut)


def test_a_saved_range_does_not_open_on_an_alert_that_fired_after_it(tmp_path):
    events = [TP | {"timestamp": "2030-01-05"}, FN | {"timestamp": "2030-03-05"}]
    config = {"alerts": [{"name": "Low", "metric": "recall", "window": "1h", "below": 0.5}]}
    for until, firing in ("2030-02", 0), ("2030-04", 1):
        page = report(*files_of(tmp_path, events, config), "--until", until, "--format", "html")
        data = json.loads(gzip.decompress(b64decode(re.search(r'id="saved">([^<]*)', page)[1])))
        assert (len(data["firing"]), data["firing_count"]) == (firing, firing)


def test_a_cell_of_the_matrix_has_its_cases():
    monitor = Stepped("{classes: [cat, dog, fox], windows: [4]}")
    monitor.send(*numbered("", [DOG, DOG, CAT | {"prediction": "fox"}, CAT, DOG]))
    query = {"class": "cat", "cases": "false_negative", "taken_for": "dog"}
    assert (ids_of(monitor, query), ids_of(monitor, {})) == ({"1", "4"}, {"1", "2", "4"})


def test_a_recent_range_is_finer_than_an_hour_and_needs_no_history():
    monitor = Stepped()
    for minute in range(30):
        monitor.send(*[FN if 10 <= minute < 15 else TP] * 10)
        monitor.wait(60)
    since, until = (iso((START + 60 * minute) * 10**6) for minute in (10, 15))
    (figures,) = data_of(monitor, since=since, until=until)["figures"]["classes"]
    assert (figures["tp"], figures["fn"]) == (0, 50)


@pytest.mark.parametrize("query", [{"window": "24h"}, {"since": "20h"}])
def test_the_trend_does_not_recover_while_misses_are_still_to_come(query):
    """Recall falls from 0.9 to 0.6 in hour 36. A miss is reported after one to eight hours."""
    random, monitor, due = np.random.default_rng(0), Stepped("{windows: [24h], alerts: []}"), {}
    for hour in range(48):
        missed = random.random(200) < (0.1 if hour < 36 else 0.4)
        monitor.send(*({"id": f"{hour}-{n}", "score": 0.9 - 0.8 * m} for n, m in enumerate(missed)))
        for n, delay in enumerate(missed * random.integers(1, 9, 200)):
            due.setdefault(hour + delay, []).append({"id": f"{hour}-{n}", "label": 1})
        monitor.wait(60)
        monitor.send(*due.pop(hour))
        monitor.wait(3540)
    trend = data_of(monitor, **query)["trend"]
    recall = [value for value in trend["lines"][0]["values"] if value is not None]
    assert min(recall[:5]) > 0.8 and recall[-7:] == pytest.approx([0.6] * 7, abs=0.1)
    assert trend["arrived"][0] is None and trend["arrived"][-1] < 0.5


def test_models_share_a_window_and_are_ranked_allowing_for_size_and_each_kind_of_error():
    monitor = Stepped()
    models = {"good": [TP] * 190 + [FN, FP] * 10, "noisy": [TP] * 200 + [FP] * 300}
    models |= {"blind": [TP] * 140 + [FN] * 60}
    monitor.send(*(event | {"model": name} for name, events in models.items() for event in events))
    monitor.wait(1800)
    monitor.send(FN | {"model": "tiny"}, FN | {"model": "good"})
    lines = data_of(monitor)["overview"]["lines"]
    assert [line["model"] for line in lines][:2] == ["noisy", "blind"]
    assert {line["window"] for line in lines} == {"1h"}


def test_no_segment_or_class_is_blamed_for_chance_and_one_that_fails_comes_first():
    random, blamed = np.random.default_rng(0), 0
    monitor = Stepped("{classes: [a, b, c], segments: [g, absent], windows: [1h], alerts: []}")

    def events(model, missed):
        labels = random.integers(3, size=1500)
        wrong = random.random(1500) < [missed(n % 30, label) for n, label in enumerate(labels)]
        for n, (label, predicted) in enumerate(zip(labels, (labels + wrong) % 3, strict=True)):
            yield {
                "model": model,
                "g": n % 30,
                "label": "abc"[label],
                "prediction": "abc"[predicted],
            }

    for model in range(10):
        monitor.send(*events(model, lambda g, label: 0.2))
    monitor.send(*events("bad", lambda g, label: 0.95 if (g, label) == (17, 1) else 0.2))
    for line in data_of(monitor)["overview"]["lines"]:
        blamed += line["model"] != "bad" and ("worst_segment" in line or "worst_class" in line)
    assert blamed <= 1
    board = data_of(monitor, model="bad")["board"]
    first = board["segments"][board["worst"]["recall"][0]]
    assert (first["segment"], first["class"], first["worse"][0][0]) == ("17", "b", "recall")


def test_an_incident_is_blamed_on_the_segment_that_fell_and_not_on_the_one_that_is_always_worst():
    rule = "{name: A, metric: recall, window: 5m, below: 0.6, min_events: 600}"
    monitor = Stepped(f"{{segments: [g], alerts: [{rule}]}}")
    for minute in range(30):
        misses = {"weak": 35, "fine": 5, "broken": 5 if minute < 25 else 30}
        monitor.send(
            *((FN if n < k else TP) | {"g": g} for n in range(50) for g, k in misses.items())
        )
        monitor.wait(60)
    assert data_of(monitor, **selection_of(monitor.notified[0]))["worsened"] == [
        (None, "g", "broken")
    ]


def test_with_no_labels_it_finds_the_input_and_the_segment_that_moved():
    random = np.random.default_rng(0)
    monitor = Stepped("{segments: [g], features: [u, v, w], alerts: []}")
    for size, shift, wait in (3000, 0, 7200), (1500, 2, 600), (13, 2, 0):
        rows = zip(random.random(size), *random.normal(size=(3, size)), strict=True)
        monitor.send(
            *(
                {
                    "score": score,
                    "label": None,
                    "g": n % 5,
                    "u": u,
                    "v": v,
                    "w": w + shift * (n % 5 == 3),
                }
                for n, (score, u, v, w) in enumerate(rows)
            )
        )
        monitor.wait(wait)
    data = data_of(monitor)
    assert data["models"][0]["opening_window"] == "1h"
    rows = [data["board"]["segments"][at] for at in data["board"]["worst"]["drift"]]
    assert (rows[0]["segment"], rows[0]["feature"]) == ("3", "w")
    assert [row["stands_out"] for row in rows] == [True] + [False] * 4
    assert data["scores"]["features"][0]["feature"] == "w"


@pytest.mark.parametrize("config", ["fields: {weight: w}", "models: {a: {}, b: {classes: [x, y]}}"])
def test_an_empty_monitor_takes_the_event_that_it_suggests(config):
    monitor, arguments = Stepped(config), _first_event(config_of(yaml.safe_load(config)), None)
    monitor.send(json.loads(shlex.split(arguments)[-1]))
    assert sum(model["outcomes"] for model in data_of(monitor)["models"]) == 1
