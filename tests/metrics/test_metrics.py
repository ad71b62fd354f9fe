import math
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics as sk

from monitor.stats.metrics.declarations import CLASS_METRICS, METRICS, MODEL_METRICS
from tests.support.stepped import FN, FP, TN, TP, Stepped


def monitor_of(labels, settings="", **columns):
    monitor = Stepped(f"windows: [all]\n{settings}")
    rows = zip(labels, *columns.values(), strict=True)
    monitor.send(*(dict(zip(["label", *columns], row, strict=True)) for row in rows))
    return monitor


def monitor_with(tp, fp, fn, tn):
    monitor = Stepped("windows: [all]")
    monitor.send(*[TP] * tp, *[FP] * fp, *[FN] * fn, *[TN] * tn)
    return monitor


@pytest.mark.parametrize(
    ("counts", "accuracy", "precision", "recall", "specificity", "f1"),
    [
        ((9, 2, 1, 988), 0.997, 9 / 11, 0.9, 988 / 990, 6 / 7),
        ((45, 18, 12, 25), 0.7, 45 / 63, 45 / 57, 25 / 43, 0.75),
        ((24, 12, 8, 56), 0.8, 2 / 3, 0.75, 56 / 68, 12 / 17),
        ((0, 0, 10, 90), 0.9, None, 0, 1, 0),
        ((0, 0, 0, 3), 1, None, None, 1, None),
    ],
)
def test_worked_examples_in_json_and_as_gauges(
    counts, accuracy, precision, recall, specificity, f1
):
    monitor = monitor_with(*counts)
    assert monitor.counts() == counts
    shown, scrape = monitor.window() | monitor.figures(), monitor.scrape()
    expected = {"accuracy": accuracy, "precision": precision, "recall": recall}
    for name, value in (expected | {"specificity": specificity, "f1": f1}).items():
        assert shown[name] == approx(value)
        assert scrape.value(f"classifier_{name}") == approx(value)


def test_averages_of_the_hundred_cases():
    window = monitor_with(24, 12, 8, 56).window()
    names = ("precision", "recall", "f1")
    negative = [window["negative_class"][name] for name in names]
    assert negative == approx([0.875, 0.8235, 0.8485], abs=5e-5)
    averages = {"macro": [0.7708, 0.7868, 0.7772], "weighted": [0.8083, 0.8, 0.8029]}
    for kind, values in (averages | {"micro": [0.8] * 3}).items():
        assert [window[f"{kind}_{name}"] for name in names] == approx(values, abs=5e-5)


@pytest.mark.parametrize(
    ("labels", "scores", "auc"),
    [
        ([0, 0, 1, 1], [40, 42, 41, 43], 0.75),
        ([0, 0, 1, 1], [-1, 0.9, 1.5, 2], 1),
        ([0, 0, 1, 1], [0.0001, 0.0002, 0.0003, 0.0004], 1),
        ([0, 0, 1, 1], [0, 1, 1, 1], 0.75),
        ([1, 0, 1, 0], [0.7, 0.7, 0.7, 0.2], 0.75),
        ([0, 1, 0, 1], [0.2, 0.7, 0.7, 0.7], 0.75),
        ([0, 1], [-0.0, 0.0], 0.5),
        ([0, 0, 0], [0.1, 0.2, 0.3], None),
        ([1] * 32 + [0] * 68, [1] * 24 + [0] * 8 + [1] * 12 + [0] * 56, 0.786765),
    ],
)
def test_auc_one_event_at_a_time(labels, scores, auc):
    monitor = Stepped("windows: [all, 1h, 1000]")
    for label, score in zip(labels, scores, strict=True):
        monitor.send({"label": label, "score": score})
    for window in ("all", "1h", "1000"):
        assert monitor.figures(window)["roc_auc"] == approx(auc, abs=1e-6)


def test_the_positive_class_is_never_guessed():
    labels, scores = ["fraud", "ok", "fraud", "ok"], [0.9, 0.2, 0.8, 0.1]
    assert monitor_of(labels, "positive: fraud", score=scores).figures()["roc_auc"] == 1
    status = monitor_of(labels, score=scores).status()
    assert status["rejected"] == {"unknown_label": 4}
    message = status["recent_rejections"][0]["message"]
    assert all(word in message for word in ("fraud", "positive", "classes"))


def test_a_class_that_never_occurred_has_no_recall_to_average():
    window = monitor_of("aaab", "classes: [a, b, c]", prediction="aacb").window()
    assert window["balanced_accuracy"] == approx(5 / 6)
    assert window["classes"]["c"]["recall"] is None


def test_classes_that_look_like_one_number_stay_apart():
    names = ["007", "7", "cat"]
    window = monitor_of(names, "classes: ['007', '7', cat]", prediction=names).window()
    assert {name: figures["tp"] for name, figures in window["classes"].items()} == dict.fromkeys(
        names, 1
    )


def test_a_bad_score_spoils_only_its_own_row():
    monitor = monitor_of([1] * 5, score=[0.9, math.nan, math.inf, "high", 0.1])
    assert monitor.counts() == (1, 0, 1, 0)
    assert monitor.status()["rejected"] == {"bad_score": 3}


@given(st.integers(0, 2**32), st.integers(1, 40))
def test_a_segment_computed_as_arrays_agrees_with_a_whole_model_computed_by_river(seed, size):
    labels, predicted = np.random.default_rng(seed).integers(3, size=(2, size)).tolist()
    settings = "beta: 2\nclasses: [0, 1, 2]\nsegments: [g]"
    whole = monitor_of(labels, settings, prediction=predicted, g=["one"] * size).window()
    segment = whole["segments"]["g"]["one"]
    for shown, rivers in [
        (segment, whole),
        *((segment["classes"][c], whole["classes"][c]) for c in "012"),
    ]:
        names = shown.keys() & METRICS.keys()
        assert {name: shown[name] for name in names} == approx(
            {name: rivers[name] for name in names}
        )


def assert_agree(shown, expected):
    for name, value in expected.items():
        assert shown[name] == (None if math.isnan(value) else approx(value, abs=1e-12)), name


def of_one_class(actual, flagged, scores):
    options, both = {"zero_division": np.nan}, 0 < actual.sum() < len(actual)
    recall = sk.recall_score(actual, flagged, **options)
    specificity = sk.recall_score(~actual, ~flagged, **options)
    return {
        "precision": sk.precision_score(actual, flagged, **options),
        "recall": recall,
        "specificity": specificity,
        "false_negative_rate": 1 - recall,
        "false_positive_rate": 1 - specificity,
        "f1": sk.f1_score(actual, flagged, **options),
        "fbeta": sk.fbeta_score(actual, flagged, beta=2, **options),
        "roc_auc": sk.roc_auc_score(actual, scores) if both else np.nan,
        "roc_auc_error_bound": 0 if both else np.nan,
        "average_precision": sk.average_precision_score(actual, scores) if actual.any() else np.nan,
    }


def of_all_classes(actual, predicted):
    varied = len(set(actual)) > 1 and len(set(predicted)) > 1
    expected = {
        "accuracy": sk.accuracy_score(actual, predicted),
        "balanced_accuracy": sk.balanced_accuracy_score(actual, predicted),
        "mcc": sk.matthews_corrcoef(actual, predicted) if varied else np.nan,
        "kappa": sk.cohen_kappa_score(actual, predicted),
    }
    for kind in ("macro", "weighted", "micro"):
        values = sk.precision_recall_fscore_support(
            actual, predicted, average=kind, zero_division=np.nan
        )
        expected |= {
            f"{kind}_{n}": v for n, v in zip(("precision", "recall", "f1"), values, strict=False)
        }
    if not set(actual) & set(predicted):  # scikit-learn then falls back on an unweighted mean
        expected["weighted_precision"] = np.nan
    return expected


@given(st.integers(0, 2**32), st.integers(1, 60), st.sampled_from([2, 3, 4]))
def test_every_metric_agrees_with_scikit_learn(seed, size, classes):
    random = np.random.default_rng(seed)
    actual, predicted = random.integers(classes, size=(2, size))
    scores = random.normal(size=(size, classes)).round(1)
    is_binary = classes == 2
    window = monitor_of(
        actual.tolist(),
        "beta: 2\n" + ("" if is_binary else f"classes: {list(range(classes))}"),
        prediction=predicted.tolist(),
        score=(scores[:, 1] if is_binary else scores).tolist(),
    ).window()
    with warnings.catch_warnings(action="ignore"):
        assert_agree(window, overall := of_all_classes(actual, predicted))
        for label in [1] if is_binary else range(classes):
            expected = of_one_class(actual == label, predicted == label, scores[:, label])
            assert_agree(window["classes"][str(label)], expected)
    assert {*overall, *expected} == {*CLASS_METRICS, *MODEL_METRICS}
