"""Drift, expected figures and calibration, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, log_loss, recall_score, roc_auc_score

from benchmarks.fraud_world import Constant, World, time_of
from monitor.config.loading import config_of
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.outputs.status import status_of
from monitor.stats.calibration import reliability
from monitor.stats.histogram import Histograms
from tests.alerts.watched import Watched, positives
from tests.support.stepped import Stepped
from tests.support.worlds import rows, world

HOUR = 3600


@pytest.mark.parametrize("size", [300, 30_000])
def test_drift_is_scipys_statistic_within_its_bound_whether_labeled_or_not(size):
    chance, monitor = np.random.default_rng(0), Stepped("{windows: [1h, 50], features: [x]}")
    (usual, labels), (scores, _) = world(chance, size), world(chance, size, 0.3)
    usual_x, x = chance.exponential(1, size), chance.exponential(2, size)
    monitor.send(*rows(score=usual, label=labels, x=usual_x))
    monitor.wait(3 * HOUR)
    missing = np.arange(size) % 4 == 0
    monitor.send(*rows(id=range(size), score=scores, x=np.where(missing, None, x)))
    monitor.send(*({"id": n, "label": 1} for n in range(size // 3)))
    found = monitor.figures("1h")
    bound = found["score_drift_error_bound"]
    assert bound == 0 if size == 300 else 0 < bound < 0.003
    assert -1e-9 <= ks_2samp(usual, scores).statistic - found["score_drift"] <= bound + 1e-9
    assert found["predicted_rate"] == pytest.approx(np.mean(scores >= 0.5))
    assert found["feature_drift"] == pytest.approx(ks_2samp(usual_x, x[~missing])[0], abs=0.003)
    assert found["feature_missing_ratio"] == found["features"][0]["feature_missing_ratio"] == 0.25
    assert monitor.scrape().value("classifier_score_drift", window="1h") == found["score_drift"]
    assert monitor.figures("50")["score_drift"] is None


def test_a_feature_is_judged_within_a_segment():
    chance = np.random.default_rng(0)
    monitor = Stepped("{windows: [1h], features: [x], segments: [region], alerts: []}")
    for is_stuck in (False, True):
        monitor.wait(3 * HOUR)
        (score, label), region = world(chance, 4000), chance.choice(["eu", "us"], 4000)
        x = np.where(is_stuck & (region == "eu"), 2, score)
        monitor.send(*rows(score=score, label=label, region=region, x=x))
    segments = monitor.window("1h")["segments"]["region"]
    eu, us = (segments[name]["classes"]["1"]["features"][0] for name in ("eu", "us"))
    assert (eu["roc_auc"], eu["feature_drift"]) == (0.5, 1)
    assert us["roc_auc"] > 0.8 and us["feature_drift"] < 0.06


@pytest.mark.long
def test_the_reference_never_takes_in_an_incident():
    rule = "{name: Drift, metric: score_drift, window: 1h, above: 0.3}"
    monitor, chance = Watched(f"{{windows: [1h], alerts: [{rule}]}}"), np.random.default_rng(0)
    drifts = []
    for shift in [0] * 3 + [2] * 40 + [0] * 3:
        monitor.send(*rows(score=world(chance, 400, shift)[0]))
        monitor.wait(HOUR / 2)
        drifts.append(monitor.figures("1h")["score_drift"])
        monitor.wait(HOUR / 2 + 120)
    assert min(drifts[3:43]) > 0.6 and drifts[-1] < 0.1
    assert monitor.story == ["firing", "resolved"]


def test_a_reference_that_is_stated_later_comes_from_history(tmp_path):
    chance, config = np.random.default_rng(0), "windows: [1h, all]\nsegments: [g]\nalerts: []\n"
    monitor, days = Watched(config, tmp_path), []
    for shift in (0, 1, 0.5):
        days.append(world(chance, 400, shift)[0])
        monitor.wait(24 * HOUR)
        monitor.send(*rows(id=chance.random(400), score=days[-1], g=["a"] * 400))
    config += "reference: {since: 2030-01-06, until: 2030-01-07}"
    monitor.configure(config)
    window = monitor.restarted(config, tmp_path).window("1h")
    assert window["reference"]["predictions"] == 400
    for figures in window, window["segments"]["g"]["a"]:
        drift = figures["classes"]["1"]["score_drift"]
        assert drift == pytest.approx(ks_2samp(days[0], days[2])[0], abs=0.03)


def after_labeled_history(chance, score, label=None):
    monitor, history = Stepped("{windows: [1h], alerts: []}"), world(chance, 10_000)
    monitor.send(*rows(score=history[0], label=history[1]))
    monitor.wait(3 * HOUR)
    monitor.send(
        *rows(id=range(len(score)), score=score, **{} if label is None else {"label": label})
    )
    return monitor.window("1h")["expected"], history


@pytest.mark.long
def test_on_covariate_shift_expected_is_as_close_as_isotonic_cbpe():
    chance, errors, covered = np.random.default_rng(0), [], []
    for shift in np.linspace(-1, 1, 12):
        score, label = world(chance, 4000, shift)
        expected, history = after_labeled_history(chance, score)
        p = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip").fit(*history).predict(score)
        both = np.repeat([1, 0], len(score)), np.tile(score, 2)
        cbpe = p[score >= 0.5].sum() / p.sum(), roc_auc_score(*both, sample_weight=[*p, *1 - p])
        truth = np.array([recall_score(label, score >= 0.5), roc_auc_score(label, score)])
        ours = expected["classes"]["1"]
        errors.append(np.abs(np.array([(ours["recall"], ours["roc_auc"]), cbpe]) - truth))
        for name, true in zip(("recall", "roc_auc"), truth, strict=True):
            covered.append(ours["intervals"][name][0] < true < ours["intervals"][name][1])
    ours, cbpe = np.mean(errors, axis=0)
    assert (ours < 1.1 * cbpe).all() and np.mean(covered) > 0.9


@pytest.mark.parametrize(("shift", "cause"), [(0, "concept drift"), (-0.5, "broken input")])
def test_it_is_blind_to_what_leaves_the_scores_alone_and_the_labels_say_so(shift, cause):
    chance = np.random.default_rng(0)
    score, label = world(chance, 4000, shift, concept=0.2)
    expected, _ = after_labeled_history(chance, score, label)
    assert expected["classes"]["1"]["recall"] > recall_score(label, score >= 0.5) + 0.2
    assert cause in expected["differs"] and "cannot see" in expected["caveat"]
    assert after_labeled_history(chance, *world(chance, 4000, shift))[0]["differs"] is None


def test_many_classes_have_expected_figures():
    chance, monitor = np.random.default_rng(0), Stepped("{windows: [1h], classes: [a, b, c]}")
    for sharpness in (2, 1):
        monitor.wait(3 * HOUR)
        score = np.exp(sharpness * chance.normal(size=(6000, 3)))
        score /= score.sum(axis=1, keepdims=True)
        label = (chance.random((6000, 1)) > score.cumsum(axis=1)).sum(axis=1)
        monitor.send(*rows(score=score, label=np.array(list("abc"))[label]))
    window = monitor.window("1h")
    assert window["expected"]["accuracy"] == pytest.approx(window["accuracy"], abs=0.02)
    for metric in ("recall", "roc_auc"):
        expected = window["expected"]["classes"]["b"][metric]
        assert expected == pytest.approx(window["classes"]["b"][metric], abs=0.03)


@pytest.mark.parametrize(
    ("labels", "settings"),
    [({}, {"unlabeled": "negative"}), ({"reported": Constant(0), "audit": Constant(0.3)}, {})],
    ids=["late", "late and partial"],
)
def test_history_is_calibrated_on_as_it_will_stand_once_labeled(labels, settings):
    payments = World(frauds=Constant(600), legitimate=1500, **labels).payments(0, 100)
    settings |= {"windows": ["24h"], "label_wait": "90d", "alerts": []}
    engine = Engine(config_of(settings).monitoring)
    for command in [*payments.commands(time_of([50, 100])), Tick(int(time_of(100)))]:
        engine.apply(command)
    window = status_of(engine.snapshot())["models"]["default"]["windows"]["24h"]
    assert window["expected"]["classes"]["1"]["recall"] == pytest.approx(0.8, abs=0.04)


def test_without_labeled_history_expected_is_null_and_says_why():
    monitor = Stepped("{windows: [1h]}")
    monitor.send(*({"id": n, "score": n / 100} for n in range(100)))
    expected = monitor.window("1h")["expected"]
    assert (expected["classes"]["1"]["recall"], expected["predictions"]) == (None, 100)
    assert "no labeled history" in expected["reason"]


def test_calibration_equals_scikit_learns_with_weights_corrections_and_segments():
    chance = np.random.default_rng(0)
    monitor = Stepped("{windows: [1h, 9999, all], segments: [g], fields: {weight: w}, alerts: []}")
    (score, label), weight = world(chance, 900), chance.exponential(3, 900)
    score[:20], group = np.arange(20) % 2, np.arange(900) % 2
    monitor.send(*rows(id=range(900), score=score, w=weight, g=group))
    monitor.send(*rows(id=range(300), label=1 - label[:300]), *rows(id=range(900), label=label))
    for window in monitor.status()["models"]["default"]["windows"].values():
        for figures, own in (window, group >= 0), (window["segments"]["g"]["1"], group == 1):
            found, given = figures["classes"]["1"], (label[own], score[own])
            for name, theirs in ("brier", brier_score_loss), ("log_loss", log_loss):
                assert found[name] == pytest.approx(theirs(*given, sample_weight=weight[own]))
            assert found["implied_positives"] == pytest.approx(weight[own] @ score[own])
            assert found["observed_positives"] == pytest.approx(weight[own] @ label[own])


def test_the_calibration_error_is_that_of_ten_bins_and_only_of_probabilities():
    score, label = world(np.random.default_rng(0), 20_000)
    monitor = Stepped("{windows: [all], alerts: []}")
    monitor.send(*rows(score=score, label=label))
    observed, implied = calibration_curve(label, score, n_bins=10)
    error = np.average(abs(observed - implied), weights=np.histogram(score, 10, (0, 1))[0])
    assert monitor.figures()["calibration_error"] == pytest.approx(error, abs=2e-4)
    monitor.send(*positives(1, 0, score=1.7))
    assert {monitor.figures()[name] for name in ("brier", "log_loss", "calibration_error")} == {
        None
    }


def test_the_reliability_of_a_rare_event_has_points_that_its_intervals_hold():
    chance, held = np.random.default_rng(0), []
    for _ in range(20):
        score, ones = expit(chance.normal(-9, 2, 300_000)), np.ones(300_000, np.int8)
        points = reliability(
            Histograms.of(score, chance.random(len(score)) < score, ones, ones - 1, 2048)
        )
        assert len(points.score) >= 10 and points.score[-1] > 100 * points.score[0]
        held += list((points.lower < points.score) & (points.score < points.upper))
    assert 0.92 < np.mean(held) < 0.99
