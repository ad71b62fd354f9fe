"""One outage is one incident, however many classes it hits."""

import shutil
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import yaml

from monitor.alerts.notify.channels import webhook_payload
from monitor.config.loading import config_of
from monitor.config.schema import SourceSettings
from monitor.engine import intake
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.reader import Reader
from monitor.outputs.page.overview import overview_of
from monitor.store import codec
from monitor.store.store import Store
from monitor.times import SECOND
from tests.alerts.watched import Watched
from tests.deploy.webhook import webhook
from tests.support.processes import eventually, json_lines
from tests.support.reports import files_of, report, report_json
from tests.support.stepped import START

LOW = "{name: Low, metric: recall, window: all, below: 0.5%s}"


def config(more="", classes="[a, b, c]"):
    return f"classes: {classes}\nwindows: [all]\nsegments: [region]\nalerts: [{LOW % more}]"


def wrong(names, **fields):
    return [{"label": n, "prediction": "b" if n == "a" else "a", **fields} for n in names]


def right(names, **fields):
    return [{"label": name, "prediction": name, **fields} for name in names]


def told(monitor):
    return [(each.state, each.subject.class_name) for each in monitor.notified]


def test_an_outage_of_fifty_classes_is_one_incident_everywhere(tmp_path, caplog):
    caplog.set_level("INFO")
    names = [f"k{number}" for number in range(50)]
    settings = {
        "classes": names,
        "alerts": [{"name": "Spike", "spike": "false_negatives", "baseline": 0.1}],
    }
    outage = [{"label": n, "prediction": names[at - 1]} for at, n in enumerate(names)] * 20
    monitor = Watched(yaml.safe_dump(settings))
    monitor.send(*outage)
    assert monitor.scrape().values("classifier_alert_firing") == [1] * 50
    assert len(monitor.scrape().values("classifier_alert_annotation")) == 50
    page = overview_of(monitor.durable.snapshot())
    assert (page["firing_count"], page["incident_count"]) == (1, 1)
    for shown in (*page["firing"], *page["incidents"]):
        assert "class" not in shown
        assert shown["summary"].startswith("50 classes involved: k0, k1, ")

    monitor.send(*right(names) * 300)
    start, end = (webhook_payload(each, "")["alerts"][0] for each in monitor.notified)
    assert (start["status"], end["status"]) == ("firing", "resolved")
    assert all(start[key] == end[key] for key in ("labels", "fingerprint", "startsAt"))
    assert end["evidence"]["classes"] == names
    assert len(monitor.status()["alerts"]) == sum("Spike" in m for m in caplog.messages) == 2

    for events, is_over in ((outage, False), (outage + right(names) * 300, True)):
        arguments = files_of(tmp_path, events, settings)
        [incident] = report_json(*arguments)["backtest"]["incidents"]
        assert (incident["classes"], bool(incident["end"])) == (names, is_over)
        assert report(*arguments).count("50 classes involved") == 1


def test_a_class_that_fails_alone_looks_as_under_a_rule_for_that_class():
    monitors = Watched(config()), Watched(config(", class: b"))
    for monitor in monitors:
        monitor.send(*right("ac"), *wrong("b"), *right("b"))
    assert told(monitors[0]) == [("firing", "b"), ("resolved", "b")]
    assert monitors[0].notified == monitors[1].notified
    assert "classes" not in monitors[0].notified[1].evidence


def test_it_opens_with_the_first_class_in_time_and_ends_with_the_last():
    monitor = Watched(config())
    monitor.send(*wrong("ca"), *right("c"), *wrong("c"), *right("ac"), *wrong("b"))
    assert told(monitor) == [("firing", "c"), ("resolved", "c"), ("firing", "b")]
    assert [each.event for each in monitor.notified] == [1, 6, 7]
    assert monitor.notified[1].summary.startswith("2 classes involved: c, a. Last was c: recall")


@pytest.mark.parametrize(("first", "second"), ["ab", "ba"])
def test_a_class_that_fires_just_as_another_recovers_continues_its_incident(first, second):
    monitor = Watched(config().replace("0.5", "0.6"))
    monitor.send(*right(first), {"id": 1, "prediction": "c"}, {"id": 1, "label": first})
    monitor.wait(1)
    monitor.send({"id": 1, "label": second})
    assert monitor.scrape().value("classifier_alert_firing", class_=first) == 0
    assert told(monitor) == [("firing", first)]


def test_each_segment_has_its_own_incident():
    monitor = Watched(config(", per: region"))
    monitor.send(*wrong("ab", region="eu"), *wrong("bc", region="us"))
    assert [each.subject.segment for each in monitor.notified] == ["eu", "us"]


def test_it_outlasts_a_restart_a_reload_and_a_clock_that_is_set_back(tmp_path):
    monitor = Watched(config(), tmp_path)
    monitor.send(*wrong("ab"), *right("a"))
    [start] = monitor.notified
    monitor = monitor.restarted(config(), tmp_path, after=60)
    monitor.configure(config(", severity: critical"))
    monitor.durable.driver.tick(Tick(earlier := (START - 10) * SECOND, "set_back"))
    monitor.send(*wrong("c"), *right("bc"))
    [end] = monitor.notified
    assert (end.subject, end.fired, end.evidence["classes"]) == (start.subject, earlier, [*"abc"])


@pytest.mark.parametrize(
    "new", [config(classes="[a, b, d]"), config(", class: c"), "classes: [a, b, c]\nalerts: []"]
)
def test_it_ends_once_when_its_model_its_classes_or_its_rule_go(new):
    monitor = Watched(config())
    monitor.send(*wrong("ab"), *right("a"))
    monitor.configure(new)
    assert told(monitor) == [("firing", "a"), ("resolved", "a")]
    assert monitor.notified[1].evidence["classes"] == ["a", "b"]


def test_it_goes_on_while_a_rule_that_was_narrowed_still_fires():
    monitor = Watched(config())
    monitor.send(*wrong("ab"))
    monitor.configure(config(", class: b"))
    assert told(monitor) == [("firing", "a")]
    monitor.send(*right("b"))
    assert told(monitor) == [("firing", "a"), ("resolved", "a")]


def test_classes_that_the_first_release_notified_each_get_their_resolution(tmp_path):
    """That release wrote format_1/ under `config()`, after `wrong("ab")` had paged twice."""
    state = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "state")
    monitor = Watched(config(), state, START + 5)
    monitor.send(*wrong("c"), *right("abc"))
    assert told(monitor) == [("resolved", "b"), ("resolved", "a")]
    monitor.send(*wrong("abc"), *right("abc"))
    assert told(monitor)[2:] == [("firing", "a"), ("resolved", "a")]


def test_a_backfill_notifies_an_open_incident_once_and_later_its_end(serve, tmp_path):
    def append(events, seconds):
        with path.open("a") as file:
            file.write(json_lines(event | {"timestamp": seconds} for event in events))

    path = tmp_path / "events.jsonl"
    with webhook() as (url, pages):
        settings = f"{config()}\nclock: event\nstate_dir: state\nnotify: [{{webhook: '{url}'}}]"
        append([*wrong("ab"), *right("ab"), *wrong("cb"), *right("c")], 1_700_000_000)
        monitor = serve(path, config=settings)
        eventually(lambda: pages)
        monitor.stop()
        append([*wrong("a"), *right("ba")], 1_700_000_060)
        serve(path, config=settings)
        eventually(lambda: len(pages) > 1)
    found = [(page["status"], page["labels"]["class"]) for page in pages]
    assert found == [("firing", "c"), ("resolved", "c")]
    assert pages[1]["evidence"]["classes"] == ["c", "b", "a"]


RANDOM = """
classes: [a, b, c, d]
segments: [region]
windows: [2m, 40]
alerts:
  - {name: Spike, spike: false_negatives, baseline: 0.1, false_alarm_every: 200}
  - {name: Stepped, spike: false_negatives, baseline: 0.1, false_alarm_every: 200, step: 2m}
  - {name: Recall, metric: recall, window: 2m, below: 0.5, min_events: 3, for: 9s, per: region}
  - {name: F1, metric: f1, window: 40, below: 0.6, min_events: 3}
"""


def replayed(events, cuts, restarting=False):
    monitoring = config_of(yaml.safe_load(RANDOM)).monitoring
    engine, found = Engine(monitoring), []
    with closing(Store(None)) as scratch:
        for start, end in pairwise([0, *cuts, len(events)]):
            mapping = FieldMapping(monitoring, SourceSettings(format="jsonl"), reads_time=True)
            batch = Reader(mapping).feed(json_lines(events[start:end]).encode(), final=True)
            found += engine.apply(Tick(events[start]["timestamp"] * SECOND)).transitions
            command = intake.replaying(batch, engine, engine.earliest, scratch.runs)
            found += engine.apply(command).transitions
            if restarting:
                stored = codec.decode(codec.encode(engine.checkpoint()))
                engine = Engine(codec.convert(stored, Checkpoint))
    return sorted(found, key=lambda each: (each.subject.name, each.subject.segment or ""))


@pytest.mark.long
def test_batches_ticks_and_restarts_change_no_incident():
    random, events, seconds = np.random.default_rng(2), [], START
    for number in range(4000):
        seconds += int(random.integers(0, 4))
        make = wrong if random.random() < (0.7 if number % 2000 > 1700 else 0.08) else right
        events += make(random.choice([*"abcd"]), timestamp=seconds, region=number % 2)
    whole = replayed(events, [])
    joint = {each.subject.name for each in whole if "classes" in each.evidence}
    assert joint == {"Spike", "Stepped", "Recall", "F1"}
    for batches, restarting in [(100, False), (20, True)]:
        cuts = sorted(random.choice(range(1, len(events)), batches, replace=False))
        assert replayed(events, cuts, restarting) == whole


def test_a_worse_failure_is_marked_for_prometheus_and_a_class_that_only_joins_is_not():
    monitor = Watched(
        "{classes: [a, b, c], alerts: [{name: S, spike: false_negatives, baseline: 0.05}]}"
    )

    def marked_after(*events):
        monitor.wait(60)
        monitor.send(*events)
        samples = monitor.scrape().samples
        return {s.labels["class"] for s in samples if s.name == "classifier_alert_worse"}

    assert marked_after(*(wrong("a") + right("aaa")) * 60) == set()
    assert marked_after(*(wrong("b") + right("bbb")) * 60) == set()
    assert told(monitor) == [("firing", "a")]
    assert marked_after(*wrong("c") * 60) == {"c"}
    assert marked_after(*wrong("a") * 300) == {"a", "c"}
