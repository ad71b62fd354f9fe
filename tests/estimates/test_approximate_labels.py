"""Trusted labels correct a judge's in the figures, and a judge's change pages nobody."""

import numpy as np
import polars as pl
import pytest

from benchmarks.labelers import (
    JUDGED,
    SPIKE,
    Flights,
    World,
    judge,
    judged_rows,
    pages,
    reading,
    window_of,
    with_late_labels,
)
from monitor import Monitor
from monitor.figures.selection import Selection
from monitor.figures.trend import trend_of
from tests.support.outside import public_data
from tests.support.reports import report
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


def test_a_judge_that_copies_the_champion_gives_an_equal_challenger_no_verdict():
    random, size = np.random.default_rng(0), 8000
    truth, copies = random.random((2, size)) < [[0.3], [0.35]]
    flags = random.random((2, size)) < np.where(truth, 0.7, 0.1)
    ids = np.arange(size)
    checked = np.flatnonzero(random.random(size) < 0.1)
    found = {}
    for trusted in [], ["audit"]:
        pair = {"champion": "a", "challenger": "b"}
        monitor = Monitor(windows=["all"], alerts=[], compare=[pair], trusted_labelers=trusted)
        for model, flagged in zip("ab", flags, strict=True):
            monitor.record_many(id=ids, model=[model] * size, prediction=flagged * 1)
        judged = np.where(copies, flags[0], truth) * 1
        monitor.record_many(id=ids, label=judged, labeler=["judge"] * size)
        monitor.record_many(id=checked, label=truth[checked] * 1, labeler=["audit"] * len(checked))
        found[bool(trusted)] = monitor.status()["comparisons"][0]["windows"]["all"]
    assert [found[key]["recall"]["verdict"] for key in (False, True)] == ["worse", "undecided"]
    low, high = found[True]["recall"]["interval"]
    assert (low < 0 < high, found[True]["basis"]) == (True, "estimated")


def test_a_trend_draws_no_rate_from_approximate_labels():
    monitor, (_, events, checks) = Stepped(TRUSTED), judged(World(), 1000, share=0.1, copies=0)
    monitor.send(*events.to_dicts(), *checks.to_dicts())
    trend = trend_of(Selection(monitor.durable.snapshot().models["default"], "1h"), "1", "1h")
    assert (trend["lines"], len(trend["left_out"])) == ([], 3)


def test_without_any_check_the_labels_stand_and_a_note_says_so(tmp_path):
    judged(World(), 300)[1].write_csv(path := tmp_path / "judged.csv")
    text = " ".join(report(path, "--trusted-labeler", "audit").split())
    assert "300 labels from labelers that are not trusted count as true" in text


def test_late_labels_are_allowed_for_before_they_are_corrected(tmp_path):
    window = with_late_labels(tmp_path, seed=0)
    assert covers(window["classes"]["1"], "recall", 0.7)
    assert window["classes"]["1"]["recall"] < 0.75 < window["labeled"]["classes"]["1"]["recall"]


@pytest.mark.long
def test_a_change_of_the_judge_that_the_audit_contradicts_pages_nobody(tmp_path):
    low = {"name": "Low", "metric": "recall", "window": "7d", "below": 0.55, "min_events": 50}
    assert pages(tmp_path, 1, "judge", [SPIKE, low], size=16_000, days=8, share=0.1) == []


@pytest.mark.long
@pytest.mark.parametrize(("share", "audit_days"), [(0.05, 2), (0, 0)])
def test_a_change_of_the_model_pages_with_or_without_an_audit(tmp_path, share, audit_days):
    _, days = pages(tmp_path, 1, "model", [SPIKE], share, audit_days)[0]
    assert audit_days < days < 7
