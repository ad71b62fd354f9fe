import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from prometheus_client import CollectorRegistry, generate_latest
from sklearn.metrics import confusion_matrix, roc_auc_score

from monitor import Monitor, MonitorError
from monitor.times import MINUTE, SECOND
from tests.support.processes import Scrape
from tests.support.reading import counts

CHANCE = np.random.default_rng(0)
LABELS = CHANCE.random(1500) < 0.3
DATA = {"label": LABELS, "score": CHANCE.normal(LABELS, 1), "unused": [object()] * 1500}

WAYS = {
    "single events": lambda m: [m.record(row) for row in pd.DataFrame(DATA).to_dict("records")],
    "arrays": lambda m: m.record_many(**DATA),
    "lists": lambda m: m.record_many({name: list(column) for name, column in DATA.items()}),
    "pandas": lambda m: m.record_many(pd.DataFrame(DATA)),
    "pandas, nullable": lambda m: m.record_many(pd.DataFrame(DATA).convert_dtypes()),
    "polars": lambda m: m.record_many(pl.DataFrame(DATA)),
    "frame and array": lambda m: m.record_many(
        pd.DataFrame({"Label": LABELS}), score=DATA["score"]
    ),
}


@pytest.fixture
def clock(monkeypatch):
    now = [1_900_000_000 * SECOND]
    monkeypatch.setattr("monitor.app.api.monitor.wall_clock", lambda: now[0])
    monkeypatch.setattr("monitor.app.api.monitor.monotonic_clock", lambda: now[0])
    return now


@pytest.mark.parametrize("way", WAYS)
def test_agrees_with_scikit_learn(way):
    WAYS[way](monitor := Monitor(windows=["all"]))
    status = monitor.status()
    tn, fp, fn, tp = confusion_matrix(LABELS, DATA["score"] >= 0.5).ravel()
    assert counts(status) == (tp, fp, fn, tn)
    auc = status["models"]["default"]["windows"]["all"]["classes"]["1"]["roc_auc"]
    assert auc == pytest.approx(roc_auc_score(LABELS, DATA["score"]), abs=1e-12)


def test_predict_proba_as_it_comes():
    binary, multi = Monitor(windows=["all"]), Monitor(windows=["all"], classes=[0, 1, 2])
    binary.record_many(label=[1, 1], score=np.array([[0.1, 0.9], [0.8, 0.2]], np.float32))
    binary.record(label=False, score={False: 0.25, True: 0.75})
    multi.record_many(label=np.array([1, 1]), score=np.array([[0.1, 0.8, 0.1], [0.6, 0.3, 0.1]]))
    multi.record(label=2, score=np.array([0.1, 0.8, 0.1]))
    assert counts(binary.status()) == counts(multi.status()) == (1, 1, 1, 0)


def test_labels_join_later_and_long_ids_keep_their_digits():
    monitor = Monitor(windows=["all"], fields={"score": "out.p"})
    for id_, score in [(2**60, 0.9), (2**60 + 1, 0.1)]:
        monitor.record(id=id_, model="fraud", out={"p": score})
    labels = pd.DataFrame({"id": pd.array([2**60 + 1, 2**60, None], "Int64"), "label": [1, 0, 1]})
    receipt = monitor.record_many(labels, model="fraud")
    assert (receipt.accepted, [error[:2] for error in receipt.errors]) == (
        2,
        [(2, "missing_field")],
    )
    assert counts(monitor.status(), model="fraud") == (0, 1, 1, 0)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_event_clock_reads_a_frames_times(clock, zone):
    monitor = Monitor(windows=["1h"], clock="event")
    times = pd.to_datetime([clock[0] - 90 * MINUTE, clock[0] - MINUTE], unit="us", utc=True)
    monitor.record_many(pd.DataFrame({"timestamp": times.tz_convert(zone)}), label=1, score=[0, 1])
    assert counts(monitor.status(), "1h") == (1, 0, 0, 0)


def test_held_event_keeps_its_own_time_and_windows_empty_in_silence(clock):
    monitor = Monitor(windows=["1m", "all"])
    monitor.record(label=1, score=0.9)
    clock[0] += 2 * MINUTE
    monitor.record(label=1, score=0.1)
    assert counts(monitor.status(), "1m") == (0, 0, 1, 0)
    clock[0] += 2 * MINUTE
    assert (counts(monitor.status(), "1m"), counts(monitor.status())) == ((0,) * 4, (1, 0, 1, 0))


def test_registry_shows_metrics_and_alerts(tmp_path):
    rule = "{name: Low, metric: recall, window: 100, below: 0.8}"
    (tmp_path / "monitor.yaml").write_text(f"windows: [100]\nalerts: [{rule}]")
    monitor = Monitor.from_file(tmp_path / "monitor.yaml")
    monitor.register(registry := CollectorRegistry())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: monitor.record(label=1, score=row % 2), range(2500)))
    scrape = Scrape(generate_latest(registry).decode())
    assert scrape.value("classifier_outcomes_total", outcome="false_negative") == 1250
    assert scrape.value("classifier_alert_firing", alert="Low") == 1


def test_bad_single_events_are_logged_and_counted(caplog):
    monitor = Monitor()
    monitor.record(label=1, score=float("nan"))
    monitor.record(other=1)
    assert monitor.status()["rejected"] == {"bad_score": 1, "missing_field": 1}
    assert "not a finite number" in caplog.text


def test_nothing_and_unknown_columns():
    assert Monitor().record_many(label=[], score=[]).accepted == 0
    assert Monitor().record_many(other=[1, 2]).rejected == 2


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Monitor(treshold=0.2), "did you mean 'threshold'"),
        (lambda: Monitor(state_dir="state"), "only in `monitor serve`"),
        (lambda: Monitor().record_many(label=[1, 0], score=[1]), "label has 2, score has 1"),
        (lambda: Monitor().record_many(np.zeros((2, 2))), "arrays by name"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(MonitorError, match=message):
        mistake()


def test_the_command_starts_without_the_heavy_libraries():
    code = "import sys, monitor.app.cli.commands; print({'river', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
