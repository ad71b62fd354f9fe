import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from river.metrics import RollingROCAUC
from sklearn.metrics import confusion_matrix, roc_auc_score

from monitor.counts import segmented
from monitor.store import codec
from tests.support.stepped import FN, START, TP, Stepped, counts_of

seeds = st.integers(0, 2**32)


def test_a_count_window_holds_exactly_its_last_outcomes():
    monitor = Stepped("windows: [2]")
    monitor.send(TP, FN, FN)
    assert (monitor.window("2")["events"], monitor.figures("2")["recall"]) == (2, 0)


def test_events_with_one_timestamp_all_count():
    monitor = Stepped("{clock: event, windows: [60s]}")
    monitor.send(*(event | {"timestamp": START} for event in (TP, FN, TP)))
    assert monitor.figures("60s")["recall"] == approx(2 / 3)


def test_an_event_a_year_ahead_disturbs_nothing():
    monitor = Stepped("{max_future: 5m, windows: [60s]}")
    for event, timestamp in ((TP, START), (TP, START + 365 * 86400), (FN, START)):
        monitor.send(event | {"timestamp": timestamp})
    assert monitor.counts("60s") == (1, 0, 1, 0)
    assert monitor.status()["rejected"] == {"future_timestamp": 1}


def test_a_late_event_enters_only_the_windows_that_reach_back_to_it():
    monitor = Stepped("{clock: event, windows: [60s, all]}")
    monitor.send(TP | {"timestamp": START}, FN | {"timestamp": START - 3600})
    assert [monitor.figures(window)["recall"] for window in ("60s", "all")] == [1, 0.5]


def test_the_arrival_clock_ignores_timestamps():
    monitor = Stepped("{clock: arrival, windows: [60s]}")
    monitor.send(TP | {"timestamp": "1999-01-01"}, FN | {"timestamp": "no date"})
    assert monitor.counts("60s") == (1, 0, 1, 0)


def test_a_time_window_empties_in_silence_and_its_recall_is_then_undefined():
    monitor = Stepped("windows: [60s]")
    monitor.send(TP)
    monitor.wait(120)
    scrape = monitor.scrape()
    assert scrape.values("classifier_window_outcomes") == [0, 0, 0, 0]
    assert scrape.values("classifier_recall") == []
    assert scrape.value("classifier_outcomes_total", outcome="true_positive") == 1


@pytest.mark.parametrize("value", ['a"b\\c\nd', "\ud800", "\0", "x" * 5000])
def test_every_scrape_parses_whatever_a_segment_is_called(value):
    monitor = Stepped("{windows: [all], segments: [region]}")
    receipt = monitor.send(TP | {"region": value}, TP | {"region": "eu"})
    scrape = monitor.scrape()
    assert sum(scrape.values("classifier_segment_outcomes_total")) == receipt.accepted
    assert scrape.value("classifier_segment_recall", segment="eu") == 1


def test_segments_past_the_cap_share_one_overflow():
    monitor = Stepped("{windows: [all], segments: [shop], max_segments: 3}")
    monitor.send(*(TP | {"shop": f"s{number}"} for number in range(1000)))
    segments = monitor.window()["segments"]["shop"]
    sizes = {name: figures["events"] for name, figures in segments.items()}
    assert sizes == {"s0": 1, "s1": 1, "s2": 1, "__other__": 997}
    assert monitor.scrape().value("classifier_overflow_outcomes_total") == 997


def test_models_past_the_cap_are_rejected_and_counted():
    monitor = Stepped("max_models: 2")
    monitor.send(*(TP | {"model": name} for name in "abcab"))
    status = monitor.status()
    assert (list(status["models"]), status["rejected"]) == (["a", "b"], {"too_many_models": 1})


def random_events(chance, count, digits=2):
    labels = [chance.random() < 0.4 for _ in range(count)]
    return [
        {
            "label": y,
            "score": round(chance.gauss(0.4 + 0.2 * y, 0.2), digits),
            "g": chance.choice("abc"),
        }
        for y in labels
    ]


def assert_describes(figures, events):
    labels, scores = [e["label"] for e in events], [e["score"] for e in events]
    if not events:
        assert counts_of(figures) == (0, 0, 0, 0)
        return
    flagged = [score >= 0.5 for score in scores]
    tn, fp, fn, tp = confusion_matrix(labels, flagged, labels=[False, True]).ravel()
    assert counts_of(figures) == (tp, fp, fn, tn)
    auc = roc_auc_score(labels, scores) if len(set(labels)) == 2 else None
    assert figures["roc_auc"] == approx(auc)


@settings(max_examples=10)
@given(seeds, st.integers(1, 40))
def test_count_windows_agree_with_scikit_learn_and_river_after_every_batch(seed, size):
    chance, seen, rolling = random.Random(seed), [], RollingROCAUC(window_size=size)
    monitor = Stepped(f"{{windows: [{size}], segments: [g]}}")
    for _ in range(5):
        # Without ties, on which river's AUC differs from scikit-learn's.
        seen += (batch := random_events(chance, chance.choice([1, 3, 30, 100]), digits=12))
        monitor.send(*batch)
        for event in batch:
            rolling.update(event["label"], event["score"])
        window = monitor.window(str(size))
        assert_describes(window["classes"]["1"], seen[-size:])
        if (auc := window["classes"]["1"]["roc_auc"]) is not None:
            assert auc == approx(rolling.get())
        for name, segment in window["segments"]["g"].items():
            assert_describes(segment["classes"]["1"], [e for e in seen if e["g"] == name][-size:])


@pytest.mark.long
@settings(max_examples=20)
@given(seeds)
def test_a_time_window_holds_all_that_is_younger_and_nothing_a_step_older(seed):
    chance, seen = random.Random(seed), []
    monitor = Stepped("{clock: event, windows: [10m]}")
    for _ in range(8):
        batch = random_events(chance, chance.randint(1, 30))
        seen += (
            batch := [e | {"timestamp": monitor.seconds - chance.randrange(700)} for e in batch]
        )
        monitor.send(*batch)
        monitor.wait(chance.choice([0, 1, 7, 100, 400]))
        ages = [monitor.seconds - event["timestamp"] for event in seen]
        held = monitor.window("10m")["events"]
        assert sum(age < 600 for age in ages) <= held <= sum(age <= 610 for age in ages)
        newest = sorted(seen, key=lambda event: -event["timestamp"])[:held]
        assert_describes(monitor.figures("10m"), newest)


@pytest.mark.long
@settings(max_examples=15)
@given(seeds)
def test_batching_changes_no_result(seed):
    chance = random.Random(seed)
    events = random_events(chance, 400, digits=12)
    config = """
        {windows: [1h, 50, all], segments: [g], auc_bins: 16, alerts: [
          {name: Low, metric: recall, window: 50, below: 0.45, min_events: 5, per: g},
          {name: Spike, spike: false_negatives, baseline: 0.1, false_alarm_every: 100}]}"""
    whole, pieces = Stepped(config), Stepped(config)
    whole.send(*events)
    while events:
        size = chance.choice([1, 2, 17, 120])
        pieces.send(*events[:size])
        events = events[size:]
    first, second = whole.status(), pieces.status()
    assert first["models"] == second["models"]
    moments = [[(a["event"], a["name"], a["state"]) for a in s["alerts"]] for s in (first, second)]
    assert sorted(moments[0]) == sorted(moments[1]) != []


def arrays_in(record):
    if isinstance(record, np.ndarray):
        yield record
    elif isinstance(record, dict | list | tuple):
        for inner in record.values() if isinstance(record, dict) else record:
            yield from arrays_in(inner)


def bytes_held(monitor):
    stored = codec.decode(codec.encode(monitor.durable.engine.checkpoint()))
    return sum(array.nbytes for array in arrays_in(stored))


def test_a_window_does_not_grow_with_late_events(monkeypatch):
    monkeypatch.setattr("monitor.counts.contents._FEWEST_ROWS", 100)
    monitor = Stepped("{windows: [1h], auc_bins: 64, max_cases: 0, alerts: []}")
    chance, sizes = random.Random(1), []
    times = [monitor.seconds - row // 200 * 60 for row in range(4000)]
    for _ in range(6):
        monitor.send(*({"label": 1, "score": chance.random(), "timestamp": t} for t in times))
        sizes.append(bytes_held(monitor))
    assert sizes[-1] < 2 * sizes[0]
    assert monitor.window("1h")["events"] == 24_000


@pytest.mark.parametrize("window", ["1h", "all"])
def test_a_window_does_not_grow_with_its_events(window):
    """What it holds is measured, not what it shows, which is merged when it is read."""
    chance, monitor = (
        random.Random(1),
        Stepped(f"{{windows: [{window}], auc_bins: 64, max_cases: 0, alerts: []}}"),
    )
    sizes = []
    for _ in range(200):
        monitor.send(*({"label": 1, "score": chance.random()} for _ in range(256)))
        sizes.append(bytes_held(monitor))
    assert max(sizes[100:]) < 1.2 * max(sizes[:50])
    assert monitor.window(window)["events"] == 51_200


def test_counting_retractions_apart_changes_no_result(monkeypatch):
    def models(worth_splitting):
        monkeypatch.setattr(segmented, "_WORTH_SPLITTING", worth_splitting)
        chance, monitor = random.Random(1), Stepped("{windows: [1m, all], segments: [g]}")
        for step in range(6):
            ids = range(100 * step, 100 * step + 100)
            new = [{"id": n, "score": chance.random(), "g": chance.choice("ab")} for n in ids]
            labels = [{"id": chance.randrange(ids.stop), "label": chance.randrange(2)} for _ in ids]
            monitor.send(*new, *labels)
            monitor.wait(7)
            monitor.status()
        assert monitor.feed()["corrections"]
        return monitor.status()["models"]

    assert models(worth_splitting=1) == models(worth_splitting=10**9)
