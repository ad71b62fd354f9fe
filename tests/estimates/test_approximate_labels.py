"""Trusted labels correct a judge's in the figures, and a judge's change pages nobody."""

import json

import numpy as np
import polars as pl
import pytest

from benchmarks.labelers import JUDGED, Flights, World, judge, judged_rows, reading, window_of
from tests.support.outside import public_data
from tests.support.reports import report, report_json
from tests.support.stepped import FN, TN, TP, Stepped

TRUSTED = "{windows: [all, 1h, 100], alerts: [], trusted_labelers: [audit]}"


def judged(world, size, seed=0, share=0.05, **errors):
    cases = world.cases(random := np.random.default_rng(seed), size)
    return cases, *judged_rows(cases, judge(random, cases, **errors), random.random(size) < share)


def covers(figures, metric, truth):
    low, high = figures["intervals"][metric]
    return low <= truth <= high


def test_each_part_takes_its_share_of_positives_from_its_checks(tmp_path):
    # Of 100 passed cases that the judge calls negative, 20 are checked and 2 of those are positive.
    events = [TN] * 100 + [FN] * 10 + [TP] * 40
    checks = {0: 1, 1: 1} | dict.fromkeys(range(2, 20), 0) | {100: 1, 101: 1, 110: 1, 111: 0}
    monitor = Stepped(TRUSTED, tmp_path)
    monitor.send(*(row | {"id": n, "labeler": "judge"} for n, row in enumerate(events)))
    assert monitor.window()["basis"] == "labeled"
    monitor.send(*({"id": n, "label": y, "labeler": "audit"} for n, y in checks.items()))
    monitor.store.close()
    monitor = Stepped(TRUSTED, tmp_path, monitor.seconds)
    in_range = monitor.status(since="2030-01-05")["models"]["default"]["windows"]["range"]
    for window in monitor.window(), monitor.window("1h"), in_range:
        estimated = window["estimated"]["classes"]["1"]
        assert [estimated[c] for c in ("tp", "fp", "fn", "tn")] == pytest.approx([20, 20, 20, 90])
        assert (window["basis"], window["classes"]["1"]["recall"]) == (
            "estimated",
            pytest.approx(0.5),
        )
        assert window["labeled"]["classes"]["1"]["recall"] == 39 / 51


@pytest.mark.parametrize("world", [World(), Flights()], ids=["simulated", "flights"])
def test_it_is_near_the_truth_and_tighter_than_the_audit_alone(world):
    if isinstance(world, Flights):
        public_data("flights.parquet")
    cases, events, checks = judged(world, 40_000)
    window = window_of(JUDGED, events, checks)
    alone = window_of({"windows": ["all"]}, cases.predictions().join(checks, "id"))
    for metric, truth in world.figures().items():
        assert covers(window["classes"]["1"], metric, truth)
        width, of_audit = (np.ptp(reading(each, metric)[1:]) for each in (window, alone))
        assert width < of_audit * (1.1 if metric == "roc_auc" else 0.8)
    assert window["labeled"]["classes"]["1"]["recall"] > world.figures()["recall"] + 0.07
    assert "do not bear out" in window["estimated"]["differs"]


def test_a_segment_is_corrected_by_its_own_checks_where_the_judge_sees_a_part():
    cases, events, checks = judged(World(), 30_000, share=0.1, copies=0.7)
    events = events.with_columns(region=pl.col("id") % 2)
    label = pl.when(pl.col("region") == 0).then(pl.Series(cases.truth * 1)).otherwise("label")
    is_judged = (pl.col("prediction") == 1) | (pl.col("id") % 3 == 0)
    events = events.with_columns(label=pl.when(is_judged).then(label))
    segments = window_of(JUDGED | {"segments": ["region"]}, events, checks)["segments"]["region"]
    for region in 0, 1:
        truth = cases.flagged[region::2][cases.truth[region::2]].mean()
        assert segments[str(region)]["classes"]["1"]["recall"] == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize("kind", ["classes", "tags"])
def test_classes_and_tags_are_corrected(kind):
    random, names = np.random.default_rng(0), np.array(["a", "b", "c"])
    truth, other = random.integers(3, size=(2, 6000))
    predicted = np.where(random.random(6000) < 0.55, truth, other)  # 70% are right
    labels = np.where(random.random(6000) < 0.5, predicted, truth)
    events = pl.DataFrame(
        {"id": range(6000), "prediction": names[predicted], "label": names[labels]}
    )
    checks = events.select("id", label=names[truth], labeler=pl.lit("audit")).head(900)
    window = window_of(
        JUDGED | {kind: list(names)}, events.with_columns(labeler=pl.lit("j")), checks
    )
    assert covers(window, "accuracy", 0.7)
    assert window["labeled"]["accuracy"] > 0.8
    assert all(covers(figures, "recall", 0.7) for figures in window["classes"].values())


def test_a_window_that_no_check_has_reached_has_no_rates():
    monitor, (_, events, checks) = Stepped(TRUSTED), judged(World(), 1000, share=0.1)
    monitor.send(*events.head(500).to_dicts(), *checks.filter(pl.col("id") < 500).to_dicts())
    monitor.wait(7200)
    monitor.send(*events.tail(500).to_dicts())
    assert monitor.figures()["recall"] is not None
    assert [monitor.figures(name)["recall"] for name in ("1h", "100")] == [None, None]
    assert "no trusted labeler has checked" in monitor.window("1h")["reason"]


def test_without_any_check_the_labels_stand_and_a_note_says_so(tmp_path):
    judged(World(), 300)[1].write_csv(path := tmp_path / "judged.csv")
    text = " ".join(report(path, "--trusted-labeler", "audit").split())
    assert "300 labels from labelers that are not trusted count as true" in text


RULES = [
    {"name": "Spike", "spike": "false_negatives"},
    {"name": "Low", "metric": "recall", "window": "7d", "below": 0.55, "min_events": 50},
]


@pytest.mark.parametrize(
    ("change", "audit_days", "share", "paged"),
    [
        ("judge", 0, 0.05, set()),
        ("judge", 2, 0.05, set()),
        ("model", 2, 0.05, {"Spike"}),
        ("model", 0, 0, {"Spike"}),
    ],
)
def test_only_a_change_of_the_model_pages(tmp_path, change, audit_days, share, paged):
    size, random = 40_000, np.random.default_rng(1)
    cases, is_after = World().cases(random, size), np.arange(size) >= size // 2
    if change == "model":
        cases = cases._replace(flagged=cases.flagged & ~(is_after & (random.random(size) < 0.7)))
    labels = judge(random, cases) | (is_after & (change == "judge") & (random.random(size) < 0.2))
    time = pl.datetime(2025, 1, 1) + pl.duration(minutes=pl.col("id"))
    events, checks = judged_rows(cases, labels, random.random(size) < share)
    events.with_columns(timestamp=time).write_parquet(tmp_path / "a.parquet")
    checks = checks.with_columns(timestamp=time + pl.duration(days=audit_days, seconds=5))
    checks.write_parquet(tmp_path / "b.parquet")
    settings = JUDGED | {"windows": ["7d"], "alerts": RULES[: 1 if paged or audit_days else 2]}
    (config := tmp_path / "monitor.yaml").write_text(json.dumps(settings))
    found = report_json(*tmp_path.glob("*.parquet"), "--config", config)["backtest"]["incidents"]
    assert {incident["name"] for incident in found} == paged
    assert all(incident["start"]["time"] > "2025-01-14T21" for incident in found)
