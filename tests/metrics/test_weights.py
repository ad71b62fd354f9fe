import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics as sk

from monitor import HistogramROCAUC, Monitor
from monitor.stats.intervals import wilson
from tests.support.stepped import FN, TN, TP, Stepped

WEIGHTED = "fields: {weight: w}\nwindows: [all, 1h, 1000]\n"


def by_scikit_learn(actual, flagged, scores, weight):
    options = {"sample_weight": weight}
    return {
        "tp": weight[actual & flagged].sum(),
        "tn": weight[~actual & ~flagged].sum(),
        "precision": sk.precision_score(actual, flagged, **options),
        "recall": sk.recall_score(actual, flagged, **options),
        "specificity": sk.recall_score(~actual, ~flagged, **options),
        "fbeta": sk.fbeta_score(actual, flagged, beta=2, **options),
        "roc_auc": sk.roc_auc_score(actual, scores, **options),
        "average_precision": sk.average_precision_score(actual, scores, **options),
    }


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([1e-9, 1, 1e6]))
def test_every_window_and_segment_agrees_with_sample_weight(seed, unit):
    random = np.random.default_rng(seed)
    label, predicted = random.integers(3, size=(2, 120))
    scores = random.normal(size=(120, 3)).round(1)
    weight = unit * random.lognormal(size=120) * (random.random(120) > 0.1)
    monitor = Stepped(WEIGHTED + "classes: [0, 1, 2]\nbeta: 2\nsegments: [g]")
    columns = {"label": label, "prediction": predicted, "score": scores, "w": weight}
    monitor.send(
        *({key: column[row].tolist() for key, column in columns.items()} for row in range(120))
    )
    options = {"sample_weight": weight}
    with warnings.catch_warnings(action="ignore"):
        overall = {
            "events": 120,
            "accuracy": sk.accuracy_score(label, predicted, **options),
            "balanced_accuracy": sk.balanced_accuracy_score(label, predicted, **options),
            "mcc": sk.matthews_corrcoef(label, predicted, **options),
            "kappa": sk.cohen_kappa_score(label, predicted, **options),
            "weighted_f1": sk.f1_score(label, predicted, average="weighted", **options),
        }
    of_one = by_scikit_learn(label == 1, predicted == 1, scores[:, 1], weight)
    for window in monitor.status()["models"]["default"]["windows"].values():
        for figures in (window, window["segments"]["g"]["__missing__"]):
            assert {name: figures[name] for name in overall} == approx(overall)
            found = figures["classes"]["1"]
            assert {name: found[name] for name in of_one} == approx(of_one, rel=1e-9, abs=0)


def test_many_distinct_scores_stay_within_the_bound():
    random = np.random.default_rng(0)
    label = random.random(50_000) < 0.1
    score, weight = random.normal(label * 1.5), np.where(label, 1, random.lognormal(3, 1, 50_000))
    monitor, metric = Monitor(windows=["all"], fields={"weight": "w"}), HistogramROCAUC()
    monitor.record_many(label=label, score=score, w=weight)
    for row in zip(label, score, weight, strict=True):
        metric.update(*row)
    found = monitor.status()["models"]["default"]["windows"]["all"]["classes"]["1"]
    expected = by_scikit_learn(label, score >= 0.5, score, weight)
    assert abs(found["roc_auc"] - expected["roc_auc"]) <= found["roc_auc_error_bound"] < 1e-3
    assert abs(metric.get() - expected["roc_auc"]) <= metric.error_bound < 1e-3
    assert found["average_precision"] == approx(expected["average_precision"], abs=1e-3)


def test_fractional_weights_that_are_reverted_leave_no_case():
    metric = HistogramROCAUC()
    metric.update(False, 0.2)
    for change, weight in [(metric.update, 0.1), (metric.update, 0.2), (metric.revert, 0.3)]:
        change(True, 0.9, weight)
        auc = metric.get()
    assert np.isnan(auc)


def test_equal_weights_are_as_uncertain_as_their_rows():
    plain, heavy = Stepped("windows: [all]"), Stepped(WEIGHTED)
    for monitor in plain, heavy:
        monitor.send(*(event | {"w": 50} for event in [TP] * 24 + [FN] * 8 + [TN] * 30))
    assert (plain.counts(), heavy.counts()) == ((24, 0, 8, 30), (1200, 0, 400, 1500))
    assert heavy.figures()["intervals"]["recall"] == approx(wilson(24, 32))
    for name, bounds in plain.figures()["intervals"].items():
        assert heavy.figures()["intervals"][name] == approx(bounds)


@pytest.mark.long
def test_intervals_cover_when_a_few_audited_rows_stand_for_many():
    random, covered = np.random.default_rng(0), []
    monitor = Monitor(windows=["all"], fields={"weight": "w"}, segments=["run"], alerts=[])
    for run in range(400):
        counts = random.poisson([400, 200 / 50, 20_000 / 50])
        kinds = np.repeat([[1, 1, 1], [1, 0, 50], [0, 0, 50]], counts, axis=0)
        monitor.record_many(label=kinds[:, 0], prediction=kinds[:, 1], w=kinds[:, 2], run=run)
    for run in monitor.status()["models"]["default"]["windows"]["all"]["segments"]["run"].values():
        low, high = run["classes"]["1"]["intervals"]["recall"]
        covered.append(low <= 2 / 3 <= high)
    assert 0.92 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("weight", [-1, "heavy", "", None, float("nan"), float("inf")])
def test_a_bad_weight_rejects_only_its_row(weight):
    monitor = Stepped(WEIGHTED)
    monitor.send(TP | {"w": 2}, FN | {"w": weight})
    assert (monitor.counts(), monitor.status()["rejected"]) == ((2, 0, 0, 0), {"bad_weight": 1})


def test_a_field_called_weight_changes_nothing():
    monitor = Stepped("windows: [all]")
    monitor.send(TP | {"weight": 70}, FN | {"weight": "heavy"})
    assert monitor.counts() == (1, 0, 1, 0)


def test_a_weight_comes_with_either_half_and_follows_a_correction(tmp_path):
    monitor = Stepped(WEIGHTED, tmp_path)
    monitor.send({"id": 1, "score": 0.9, "w": 0.1}, {"id": 2, "score": 0.1}, TP | {"w": 0.2})
    monitor.send({"id": 1, "label": 0}, {"id": 2, "label": 0, "w": 100})
    monitor.store.journal.request_checkpoint()
    monitor.wait(1)
    monitor.store.close()
    monitor = Stepped(WEIGHTED, tmp_path, monitor.seconds)
    monitor.send({"id": 1, "label": 1}, {"id": 2, "label": 1, "w": 100})
    for window in ("all", "1h", "1000"):
        assert monitor.counts(window) == approx((0.3, 0, 100, 0), abs=0, rel=1e-9)
        assert monitor.figures(window)["specificity"] is None
    assert monitor.scrape().value("classifier_outcomes_total", outcome="true_negative") == 100


def test_rows_from_before_a_weight_was_named_weigh_one():
    monitor = Stepped("windows: [all, 1h, 1000]")
    monitor.send(TP, TN)
    monitor.configure(WEIGHTED)
    monitor.send(FN | {"w": 3, "score": 0.05})
    for window in ("all", "1h", "1000"):
        assert (monitor.counts(window), monitor.figures(window)["roc_auc"]) == ((1, 0, 3, 1), 0.25)


def test_a_rule_judges_the_weighted_rate_and_counts_rows():
    rule = "alerts: [{name: Low, metric: recall, window: 1h, below: 0.5, min_events: 5}]"
    monitor = Stepped(WEIGHTED + rule)
    monitor.send(*[TP | {"w": 1}] * 3, FN | {"w": 100})
    monitor.wait(2)
    assert not monitor.notified
    monitor.send(TP | {"w": 1})
    assert monitor.notified[0].evidence["value"] == approx(4 / 104)


def test_a_cost_may_be_a_field():
    random = np.random.default_rng(0)
    label = random.random(400) < 0.2
    score = (random.normal(label * 1.5, 1)).round(2)
    amount = np.where(score < 0.5, 300, 3) * random.lognormal(size=400)  # the large ones hide
    monitor = Monitor(windows=["all"], costs={"false_negative": "amount", "false_positive": 4})
    monitor.record_many(label=label, score=score, amount=amount)
    figures = monitor.status()["models"]["default"]["windows"]["all"]["classes"]["1"]

    def cost(threshold):
        return amount[label & (score < threshold)].sum() + 4 * (~label & (score >= threshold)).sum()

    advice = figures["threshold_advice"]["lowest_cost"]
    assert advice["cost"] == approx(cost(advice["threshold"])) == min(map(cost, score))
