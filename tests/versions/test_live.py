"""Versions in a running monitor: batches, restarts, requests and metrics."""

import numpy as np
import polars as pl
import pytest

from monitor.counts.traffic import PredictionTimes, Traffic
from monitor.times import SECOND
from tests.alerts.watched import Watched, positives
from tests.support.stepped import FN, TP
from tests.versions.world import START, log, replayed, story

CONFIG = "alerts: [{name: Misses, spike: false_negatives}]"


def serve(monitor, batches, rate, **fields):
    for _ in range(batches):
        monitor.send(*positives(100, rate, **fields))
        monitor.wait(60)


def test_a_release_and_its_roll_back_survive_restarts(tmp_path):
    monitor = Watched(CONFIG, tmp_path)
    serve(monitor, 10, 0.1)
    serve(monitor, 10, 0.1, model_version="v1")
    monitor = monitor.restarted(CONFIG, tmp_path)
    released = monitor.seconds
    serve(monitor, 2, 0.5, model_version="v2")
    assert monitor.story == ["firing"]
    assert monitor.changes[0].evidence["release"]["version"] == "v2"
    monitor = monitor.restarted(CONFIG, tmp_path)
    serve(monitor, 2, 0.1, model_version="v1")
    assert monitor.changes[1].summary == "Version v2 was rolled back to v1."
    assert monitor.counts("24h") == (2080, 0, 320, 0)
    labels = {"model": "default", "version": "v2", "action": "release"}
    assert monitor.scrape().value("classifier_release_timestamp_seconds", **labels) == released


@pytest.mark.long
@pytest.mark.parametrize("column", ["model_version", "model"])
def test_serve_pages_for_a_release_as_the_backtest_does(tmp_path, column):
    plan = {0: {"v1": 1}, 6: {"v1": 0.7, "v2": 0.3}, 8: {"v2": 1}, 10: {"v1": 1}}
    rows = log(plan, {"v1": 0.9, "v2": 0.4}, days=12, a_day=400, column=column)
    rows = rows.with_columns(timestamp=pl.col("timestamp").dt.truncate("4h").dt.epoch("s"))
    config = "alerts: [{name: FalseNegativeSpike, spike: false_negatives}]"
    (tmp_path / "monitor.yaml").write_text(config)
    expected = story(replayed(tmp_path, rows, "--config", tmp_path / "monitor.yaml"))
    monitor = Watched(config, None, START // SECOND - 1)
    for (second,), batch in rows.group_by("timestamp", maintain_order=True):
        monitor.wait(second - monitor.seconds - 1)
        monitor.seconds = second
        monitor.send(*batch.to_dicts())
    assert [state for state, _, _ in expected] == ["firing", "resolved"]
    assert story(monitor.status()) == expected


def test_a_late_label_scores_the_version_that_made_the_prediction():
    monitor = Watched("windows: [all]")
    monitor.send({"id": 1, "score": 0.1, "model_version": "v1"})
    monitor.wait(60)
    monitor.send({"id": 2, "score": 0.9, "model_version": "v2"})
    monitor.send({"id": 1, "label": 1, "model_version": "v2"}, {"id": 2, "label": 1})
    by_version = monitor.window()["segments"]["version"]
    assert [by_version[name]["classes"]["1"]["fn"] for name in ("v1", "v2")] == [1, 0]


def test_a_canary_can_be_accepted():
    monitor = Watched(CONFIG)
    serve(monitor, 10, 0.1, model_version="v1")
    mixed = [
        *positives(400, 0.1, model_version="v1"),
        TP | (v2 := {"model_version": "v2"}),
        FN | v2,
    ]
    for _ in range(30):
        monitor.send(*mixed)
        monitor.wait(60)
    assert "beside" in monitor.changes[0].evidence
    monitor.change(lambda driver: driver.accept("Misses", None, None, None))
    for _ in range(10):
        monitor.send(*mixed)
        monitor.wait(60)
    assert monitor.story == ["firing", "resolved"]


def test_versions_come_back_with_their_model(tmp_path):
    monitor = Watched("windows: [all]", tmp_path)
    monitor.send(TP | {"model_version": "v1"}, FN | {"model_version": "v2"})
    before = monitor.status()["models"]["default"]["versions"]
    monitor.configure("windows: [all]\npositive: fraud")
    monitor.configure("windows: [all]")
    assert monitor.status()["models"]["default"]["versions"] == before


def test_a_model_without_versions_has_no_such_segment():
    monitor = Watched("windows: [all]")
    monitor.send(TP, TP | {"model_version": ""})
    assert monitor.window()["segments"] == {}


@pytest.mark.parametrize("seed", range(5))
def test_changes_in_traffic_do_not_depend_on_batches(seed):
    random = np.random.default_rng(seed)
    shares = random.dirichlet([0.1, 0.1, 0.1], 12)
    names = np.concatenate([random.choice(list("abc"), 1500, p=share) for share in shares])
    times = np.cumsum(random.integers(1, 10**7, len(names)))

    def changes(cuts):
        traffic, found = Traffic(), []
        for rows in np.split(np.arange(len(names)), cuts):
            by_name = {str(n): times[rows[names[rows] == n]] for n in set(names[rows])}
            found += traffic.add({name: PredictionTimes(at, at) for name, at in by_name.items()})
        return found, traffic

    whole = changes([])
    assert {change.kind for change in whole[0]} >= {"came", "ended"}
    assert changes(np.unique(random.integers(1, len(names), 200))) == whole
