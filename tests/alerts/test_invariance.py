"""Alerts depend on the events, not on how they were batched or where the monitor restarted."""

from contextlib import closing
from dataclasses import asdict
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
import yaml

from monitor.config.loading import config_of
from monitor.config.schema import SourceSettings
from monitor.engine import intake
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.engine import Engine
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.reader import Reader
from monitor.store import codec
from monitor.store.store import Store
from tests.alerts.watched import Watched, positives
from tests.support.processes import json_lines
from tests.support.stepped import FN, START, TP

CONFIG = """
segments: [region, app]
windows: [20m, 200]
alerts:
  - {name: Learned, spike: false_negatives}
  - {name: Given, spike: false_negatives, baseline: 0.1, false_alarm_every: 1d, per: region}
  - {name: Stepped, spike: false_negatives, baseline: 0.1, step: 10m, per: app}
  - {name: Alarms, spike: false_positives, baseline: 0.1, false_alarm_every: 1000}
  - {name: Recall, metric: recall, window: 20m, below: 0.7, min_events: 20, for: 2m, per: region}
  - {name: Precision, metric: precision, window: 200, below: 0.8, min_events: 20}
  - {name: Stalled, silent_for: 15m, per: region}
"""
AT_FIXED_COUNTS = """
windows: [all]
alerts: [{name: Kappa, metric: kappa, window: all, below: 0.55, min_events: 50}]
"""
ROWS = 3000


@cache
def events():
    """With an incident, a region that pauses, a pause of all, and some corrected labels."""
    random, rows, seconds = np.random.default_rng(5), [], START
    while (number := len(rows)) < ROWS:
        seconds += int(random.integers(0, 8)) + 3000 * (2400 <= number < 2401 or number == 2402)
        label, is_wrong = (
            random.random() < 0.7,
            random.random() < (0.6 if 900 < number < 1300 else 0.1),
        )
        known = {"id": number, "timestamp": seconds}
        regions = ["us"] if 1500 < number < 2000 else ["us", "eu"]
        known |= {"region": str(random.choice(regions)), "app": str(random.choice(["web", "ios"]))}
        guess = known | {"prediction": int(label != is_wrong)}
        corrected = [guess, known | {"label": int(not label)}, known | {"label": int(label)}]
        rows += corrected if random.random() < 0.01 else [guess | {"label": int(label)}]
    return rows[:ROWS]


def changes_with(monitoring, cuts, restarting=False):
    engine, changes = Engine(monitoring), []
    with closing(Store(None)) as scratch:
        for start, end in pairwise([0, *cuts, ROWS]):
            reader = Reader(
                FieldMapping(monitoring, SourceSettings(format="jsonl"), reads_time=True)
            )
            batch = reader.feed(json_lines(events()[start:end]).encode(), final=True)
            changes += engine.apply(
                intake.replaying(batch, engine, engine.earliest, scratch.runs)
            ).transitions
            if restarting:
                engine = Engine(
                    codec.convert(codec.decode(codec.encode(engine.checkpoint())), Checkpoint)
                )
    return sorted(map(asdict, changes), key=lambda c: (str(c["subject"]), c["time"], c["event"]))


@pytest.mark.long
@pytest.mark.parametrize("config", [CONFIG, AT_FIXED_COUNTS], ids=["every outcome", "fixed counts"])
def test_batching_and_restarts_change_nothing(config):
    monitoring, random = config_of(yaml.safe_load(config)).monitoring, np.random.default_rng(1)
    in_one_batch = changes_with(monitoring, [])
    seen = {(change["subject"]["name"], change["state"]) for change in in_one_batch}
    assert len(seen) == 2 * len(monitoring.alerts)
    for batches, restarting in [(80, False), (15, True)]:
        cuts = sorted(random.choice(range(1, ROWS), batches, replace=False))
        assert changes_with(monitoring, cuts, restarting) == in_one_batch


SPIKE = "alerts: [{name: Spike, spike: false_negatives, %s}]"


def test_a_reload_keeps_the_incident_and_what_was_learned():
    monitor = Watched("segments: [region]\n" + SPIKE % "")
    monitor.send(*positives(2000, 0.1, region="us"), *[FN | {"region": "us"}] * 4)
    monitor.configure("segments: [app, region]\n" + SPIKE % "false_alarm_every: 1000000")
    monitor.send(*[FN | {"region": "eu", "app": "ios"}, TP | {"region": "us", "app": "web"}] * 40)
    monitor.configure(SPIKE % "severity: critical, annotations: {runbook: new}")
    assert monitor.state == "firing"
    monitor.send(*[TP] * 500)
    page, end = monitor.changes
    assert {each["segment"] for each in page.evidence["segments"]} == {"eu", "ios"}
    assert (end.subject, end.fired, end.annotations) == (
        page.subject,
        page.time,
        {"runbook": "new"},
    )


@pytest.mark.parametrize("config", [SPIKE % "baseline: 0.5", "alerts: []"])
def test_a_rule_that_changes_its_meaning_or_goes_ends_its_alert(config):
    monitor = Watched(SPIKE % "baseline: 0.1")
    monitor.send(*[FN] * 20)
    monitor.configure(config)
    assert monitor.story == ["firing", "resolved"]


@pytest.mark.parametrize(("below", "story"), [(0.7, ["firing"]), (0.4, ["firing", "resolved"])])
def test_a_new_limit_applies_at_once_without_a_second_page(below, story):
    config = "alerts: [{name: Low, metric: recall, window: 1h, below: %s}]"
    monitor = Watched(config % 0.8)
    monitor.send(TP, FN)
    monitor.configure(config % below)
    monitor.wait(1)
    assert monitor.story == story
