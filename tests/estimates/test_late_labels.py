"""The fraud world: a catch is confirmed in hours, and a miss surfaces in weeks."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from benchmarks import estimates
from benchmarks.estimates import BROKEN_ASSUMPTIONS, LATE, judged, readings, views
from benchmarks.fraud_world import ATTACK, HOURS, WEEKS, Constant, Payments, World, day_of, time_of
from monitor.figures.selection import Selection
from monitor.outputs.window import estimate_of
from tests.support.reading import report

QUIET = World(legitimate=100)


def recalls(world, day, window="30d", settings=LATE, runs=6):
    return [
        readings(*views(world, seed, np.array([day]), settings), window) for seed in range(runs)
    ]


@pytest.mark.long
def test_the_estimate_sees_an_attack_that_the_labels_understate():
    labeled, bias, _, coverage, _ = judged(
        recalls(replace(ATTACK, legitimate=100), 194, "14d", runs=12), 4 / 7
    )
    assert labeled == approx(0.2, abs=0.03)
    assert abs(bias) < 0.02
    assert coverage > 0.8


@pytest.mark.long
@pytest.mark.parametrize(
    "title", ["Misses in a nightly file, just after it", "The misses' feed has stopped for a week"]
)
def test_labels_in_batches_or_a_feed_that_stops_bias_nothing(title):
    world, day = estimates.BROKEN_ASSUMPTIONS[title]
    assert abs(judged(recalls(replace(world, legitimate=100), day), 0.8)[1]) < 0.012


@pytest.mark.long
@pytest.mark.parametrize(
    "world",
    [
        replace(QUIET, audit=Constant(1)),
        replace(QUIET, audit=Constant(1), flagged_delay=WEEKS, passed_delay=HOURS),
        replace(QUIET, audit=Constant(0.3), reported=Constant(0)),
    ],
    ids=["all labeled", "catches later than misses", "a late audit"],
)
def test_it_needs_no_setting(world):
    settings = {key: value for key, value in LATE.items() if key != "unlabeled"}
    *_, bias, _, _, given = judged(recalls(world, 150, settings=settings), 0.8)
    assert (abs(bias) < 0.012, given) == (True, 1)


@pytest.mark.parametrize(("day", "is_known"), [(0.5, False), (3, False), (30, False), (95, True)])
def test_it_is_null_until_the_history_has_passed_the_delays(day, is_known):
    (model,) = views(QUIET, 0, np.array([day]), LATE)
    found = estimate_of(Selection(model, "30d"))
    assert (found["classes"]["1"]["recall"] is not None) == is_known
    assert is_known or "too little history" in found["reason"]


def test_a_window_far_shorter_than_the_delay_is_null():
    (model,) = views(QUIET, 0, np.array([100]), LATE | {"windows": ["24h"]})
    found = estimate_of(Selection(model, "24h"))
    assert found["classes"]["1"]["recall"] is None
    assert "the window is too short" in found["reason"]


@pytest.mark.long
def test_report_on_two_files_and_a_rule_on_the_estimate(tmp_path):
    world = World(
        frauds=Constant(60), recall=lambda day: np.where(day < 110, 0.8, 0.4), legitimate=20
    )
    for name, table in zip("ab", world.payments(0, 125).tables(int(time_of(125))), strict=True):
        table.write_parquet(tmp_path / f"{name}.parquet")
    alerts = [
        {"name": metric, "metric": metric, "window": "14d", "below": 0.55, "min_events": 100}
        for metric in ("recall", "estimated_recall")
    ]
    found = report(tmp_path / "a.parquet", tmp_path / "b.parquet", **LATE | {"alerts": alerts})
    window = found["models"]["default"]["windows"]["14d"]
    assert window["estimated"]["classes"]["1"]["recall"] == approx(0.4, abs=0.08)
    assert "of the misses have been labeled so far" in window["estimated"]["differs"]
    (incident,) = found["backtest"]["incidents"][-1:]
    began = day_of(np.datetime64(incident["start"]["time"][:-1], "us").astype(int))
    assert (incident["name"], 110 < began < 125) == ("estimated_recall", True)


def test_a_window_that_holds_a_change_is_scaled_in_parts():
    world = replace(ATTACK, legitimate=300)
    found = [readings(*views(world, seed, np.array([194]), LATE), "30d")[1] for seed in range(4)]
    assert np.mean(found) == pytest.approx(120 * 30 / (150 * 30 + 60 * 14), abs=0.025)


def test_between_nightly_batches_the_estimate_does_not_drift():
    world, _ = BROKEN_ASSUMPTIONS["Scores and labels both come nightly, at noon"]
    models = views(replace(world, legitimate=300), 0, np.array([150.15, 151.0]), LATE)
    early, late = (readings(model, "14d")[1] for model in models)
    assert late == pytest.approx(early, abs=0.008)


def test_a_backlog_of_reviews_widens_an_interval_only_by_the_cases_that_wait():
    """Every flag gets a label within hours, until each day from day 90 adds half a day to that."""
    random = np.random.default_rng(0)
    day, fraud = np.sort(random.uniform(0, 100, 5000)), random.random(5000) < 0.5
    comes = day + random.exponential(0.08, len(day)) + (day - 90).clip(0) / 2
    ones = np.ones(len(day), int)
    flags = Payments(time_of(day), time_of(comes), fraud, 0.9 * ones, 0 * ones)
    (model,) = estimates.played(flags, np.array([100]), LATE)
    least = np.mean((fraud & (comes < 100))[day > 70])
    low, high = Selection(model, "30d").view("1").estimate.column("precision", 1).intervals[0]
    assert least - 0.03 < low < fraud[day > 70].mean() < high
