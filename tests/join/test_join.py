import gc
import math

import numpy as np
import pytest

from monitor.events.columns.blobs import Blobs
from monitor.join.rules import Joiner
from tests.support.stepped import FN, TP, Stepped

CONFIG = "{windows: [all, 1h, 3], segments: [region], label_wait: 1d}"
FLAGGED, POSITIVE = {"id": 17, "score": 0.9, "region": "eu"}, {"id": "17", "label": 1}
NEGATIVE = POSITIVE | {"label": 0}


@pytest.mark.parametrize("pair", [(FLAGGED, POSITIVE), (POSITIVE, FLAGGED)])
def test_a_prediction_and_its_label_join_in_either_order_and_repeats_count_once(pair):
    monitor = Stepped(CONFIG)
    for row in pair:
        monitor.send(row, row)
        monitor.wait(30)
    monitor.send(*pair)
    assert monitor.counts() == (1, 0, 0, 0)
    assert monitor.window()["segments"]["region"]["eu"]["events"] == 1
    feed = monitor.feed()
    assert (feed["duplicate_predictions"], feed["pending_predictions"]) == (2, 0)


def test_what_a_batch_joined_is_freed_without_waiting_for_the_cycle_collector():
    monitor = Stepped(CONFIG)
    gc.collect()
    gc.disable()
    try:
        monitor.send(FLAGGED, POSITIVE)
        assert not any(type(each) is Joiner for each in gc.get_objects())
    finally:
        gc.enable()


def test_a_row_with_an_empty_label_is_a_prediction():
    monitor = Stepped(CONFIG)
    unlabeled = [{"id": n, "score": 0.9, "label": y} for n, y in enumerate([None, "", math.nan])]
    monitor.send(TP, FN, *unlabeled)
    assert (monitor.window()["events"], list(monitor.window()["classes"])) == (2, ["1"])
    assert monitor.scrape().value("classifier_pending_predictions") == 3


def test_a_label_that_names_no_model_scores_champion_and_challenger():
    monitor = Stepped(CONFIG)
    monitor.send(FLAGGED | {"model": "champion"}, POSITIVE)
    monitor.send(FLAGGED | {"model": "challenger", "score": 0.1})
    assert monitor.counts(model="champion") == (1, 0, 0, 0)
    assert monitor.counts(model="challenger") == (0, 0, 1, 0)


def test_a_correction_leaves_the_windows_that_hold_it_and_no_counter_falls():
    monitor = Stepped(CONFIG)
    monitor.send(FLAGGED, NEGATIVE)
    monitor.wait(7200)
    monitor.send(POSITIVE)
    assert [monitor.counts(window) for window in ("all", "1h", "3")] == [(1, 0, 0, 0)] * 3
    scrape = monitor.scrape()
    assert scrape.value("classifier_outcomes_total", outcome="false_positive") == 1
    assert scrape.value("classifier_retracted_outcomes_total", outcome="false_positive") == 1
    assert scrape.value("classifier_corrections_total", model="default") == 1


def test_a_correction_takes_nothing_from_a_window_that_began_after_the_outcome():
    monitor = Stepped("windows: [1h]")
    monitor.send(FLAGGED, NEGATIVE)
    monitor.configure("windows: [1h, 2h, all]")
    monitor.wait(1)
    monitor.send(POSITIVE)
    assert [monitor.counts(window) for window in ("1h", "2h", "all")] == [(1, 0, 0, 0)] * 3


@pytest.mark.parametrize(
    ("setting", "counts", "expired"),
    [("", (0, 0, 0, 0), 1), ("unlabeled: negative", (0, 1, 0, 0), 0)],
)
def test_the_label_timeout(setting, counts, expired):
    monitor = Stepped(f"windows: [1h]\nlabel_wait: 1d\n{setting}")
    monitor.send(FLAGGED)
    monitor.wait(86_399)
    assert monitor.feed()["pending_predictions"] == 1
    monitor.wait(2)
    feed = monitor.feed()
    assert (feed["pending_predictions"], feed["expired_predictions"]) == (0, expired)
    assert monitor.counts("1h") == counts


def test_the_feed_shows_delay_and_which_class_gets_its_labels():
    monitor = Stepped(CONFIG)
    monitor.send(*({"id": n, "score": score} for n, score in enumerate([0.9, 0.9, 0.1, 0.1])))
    monitor.wait(90)
    monitor.send(*({"id": n, "label": 1} for n in (0, 1, 2, 99)))
    scrape = monitor.scrape()
    assert scrape.values("classifier_predictions_total") == [2, 2]
    assert [scrape.value("classifier_labeled_ratio", class_=name) for name in "01"] == [0.5, 1]
    bucket = "classifier_label_delay_seconds_bucket"
    assert [scrape.value(bucket, le=bound) for bound in ("60.0", "600.0")] == [0, 3]
    assert sum(scrape.values("classifier_pending_labels")) == 1


def test_ids_that_share_a_hash_stay_apart(monkeypatch):
    monkeypatch.setattr(Blobs, "hashes", lambda ids: np.zeros(len(ids), np.uint64))
    monitor = Stepped(CONFIG)
    monitor.send({"id": "a", "score": 0.9}, {"id": "b", "score": 0.1}, {"id": "cc", "label": 1})
    monitor.send({"id": "b", "label": 1})
    assert (monitor.counts(), monitor.feed()["pending_predictions"]) == ((0, 0, 1, 0), 1)


def test_any_text_in_an_id_or_a_segment_comes_back_as_it_was():
    texts = ['a,"b"', "\\", "Zürich", "x" * 200, "tab\there"]
    monitor = Stepped("{windows: [all], segments: [region, device]}")
    monitor.send(*({"id": t, "score": 0.9, "region": t, "device": "web"} for t in texts))
    monitor.configure("{windows: [all], segments: [channel, device, region]}")
    monitor.send(*({"id": text, "label": 1} for text in texts))
    whole = Stepped("{windows: [all], segments: [channel, device, region]}")
    whole.send(*(TP | {"region": text, "device": "web"} for text in texts))
    ours, theirs = (
        {
            field: {name: each["events"] for name, each in own.items()}
            for field, own in found.items()
        }
        for found in (monitor.window()["segments"], whole.window()["segments"])
    )
    assert ours == theirs and len(ours["region"]) == len(texts)
