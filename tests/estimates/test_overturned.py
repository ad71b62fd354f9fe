"""Some labels are wrong at first, and corrected days later, so the newest have too many errors."""

import numpy as np
import polars as pl
import pytest

from benchmarks import overturned as worlds
from benchmarks import real
from monitor.figures.selection import Selection
from tests.support.reports import report_json


@pytest.mark.parametrize(
    ("labels", "is_retracted"),
    [(worlds.disputes, False), (worlds.disputes, True), (worlds.all_cases, False)],
)
def test_recall_allows_for_the_labels_that_will_be_overturned(labels, is_retracted):
    snapshot, truth = worlds.replayed(worlds.simulated, labels, 0, is_retracted=is_retracted)
    recall, low, high = worlds.recall_of(snapshot, "30d")
    assert low < truth["30d"] < high and recall == pytest.approx(truth["30d"], abs=0.02)
    window = Selection(snapshot.models["default"], "7d")
    assert window.basis.is_estimated and window.value("completeness") <= 1
    assert worlds.pages(snapshot) == []


def test_the_wrong_labels_of_many_classes_are_judged_together(tmp_path):
    random, cases, classes = np.random.default_rng(0), 20_000, np.array([*"abcdefghijkl"])
    label, guess, mistake = random.integers(12, size=(3, cases))
    predicted = np.where(random.random(cases) < 0.93, label, guess)
    first = np.where(random.random(cases) < 0.1, mistake, label)
    day, files = np.sort(random.uniform(0, 40, cases)), []
    corrected = np.where(first != label, day + random.exponential(3, cases) + 0.1, np.inf)
    for days, name, of in (
        (day, "prediction", predicted),
        (day + 0.1, "label", first),
        (corrected, "label", label),
    ):
        rows = pl.DataFrame({"timestamp": 1.7e9 + days * 86400, name: classes[of]})
        files.append(tmp_path / f"{len(files)}.parquet")
        rows.with_row_index("id").filter(days < 40).write_parquet(files[-1])
    found = report_json(*files, "--classes", ",".join(classes))["models"]["default"]["windows"][
        "all"
    ]
    assert found["labeled"]["accuracy"] < np.mean(label == predicted) - 0.005
    assert found["accuracy"] == pytest.approx(np.mean(label == predicted), abs=0.002)


def test_a_mistake_that_was_mended_is_not_expected_again():
    snapshot, _ = worlds.replayed(worlds.simulated, worlds.one_mistake, seed=0)
    estimate = Selection(snapshot.models["default"], "7d").view("1").estimate
    assert not estimate.labeling.knowledge.overturned.any()


@pytest.mark.long
def test_a_break_pages_among_disputes():
    snapshot, _ = worlds.replayed(worlds.simulated, worlds.disputes, seed=0, is_broken=True)
    (day,) = worlds.pages(snapshot)
    assert worlds.BREAK < day < worlds.BREAK + 10


@pytest.mark.long
def test_the_misses_of_a_break_are_not_expected_to_be_refuted():
    runs = (worlds.replayed(worlds.simulated, worlds.disputes, seed, True) for seed in range(8))
    errors = [worlds.recall_of(snapshot, "30d")[0] - truth["30d"] for snapshot, truth in runs]
    assert abs(np.mean(errors)) < 0.015


@pytest.mark.long
@pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")
def test_disputed_flights_have_their_recall():
    snapshot, truth = worlds.replayed(worlds.flights, worlds.disputes, seed=0)
    assert worlds.recall_of(snapshot, "30d")[0] == pytest.approx(truth["30d"], abs=0.02)
    assert len(worlds.pages(snapshot)) <= 120 // 90
