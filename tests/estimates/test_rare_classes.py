"""One class's predictions are all reviewed and the others audited, so a rare one has no label."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score, recall_score

from tests.support.reports import report_json

CASES, CLASSES = 30_000, np.array(["a", "b", "c", "rare"])


def window_with(folder, unchecked):
    """So many cases are predicted as `rare`. Gives the figures, all labels and all predictions."""
    random = np.random.default_rng(0)
    label = random.integers(3, size=CASES)
    predicted = np.where(random.random(CASES) < 0.8, label, random.integers(3, size=CASES))
    predicted[random.choice(CASES, unchecked, replace=False)] = 3
    times = np.sort(random.uniform(1.7e9, 1.7e9 + 20 * 86400, CASES))
    rows = pl.DataFrame({"id": np.arange(CASES), "timestamp": times})
    rows.with_columns(prediction=CLASSES[predicted]).write_parquet(folder / "predictions.parquet")
    has_label = (predicted == 0) | ((random.random(CASES) < 0.05) & (predicted < 3))
    labels = rows.with_columns(pl.col("timestamp") + 60, label=CLASSES[label])
    labels.filter(has_label).write_parquet(folder / "labels.parquet")
    found = report_json(*sorted(folder.glob("*.parquet")), "--classes", ",".join(CLASSES))
    return found["models"]["default"]["windows"]["all"], label, predicted


def test_a_few_predictions_without_a_label_hide_only_their_class_and_the_means(tmp_path):
    window, label, predicted = window_with(tmp_path, 20)
    low, high = window["intervals"]["accuracy"]
    assert low < accuracy_score(label, predicted) < high < low + 0.04
    recalls = recall_score(label, predicted, labels=range(3), average=None)
    for name, truth in zip(CLASSES, recalls, strict=False):
        assert window["classes"][name]["recall"] == pytest.approx(truth, abs=0.03)
    assert window["micro_recall"] == pytest.approx(window["accuracy"])
    rare = window["classes"]["rare"]
    assert rare["precision"] is rare["recall"] is window["macro_recall"] is None
    assert window["reason"] == "no label has come yet for predictions of 'rare'"


def test_many_hide_every_recall_and_the_accuracy(tmp_path):
    window, _, _ = window_with(tmp_path, 3000)
    assert window["accuracy"] is window["classes"]["a"]["recall"] is None
    assert window["classes"]["a"]["precision"] == pytest.approx(0.87, abs=0.02)
