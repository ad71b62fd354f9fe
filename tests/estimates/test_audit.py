"""The cases that are chosen for an audit, and what their labels are worth."""

import numpy as np
import polars as pl
import pytest

from benchmarks.labelers import (
    PLAIN,
    RARE,
    AuditedMonitor,
    World,
    judged_and_chosen,
    reading,
    window_of,
)
from monitor.errors import MonitorError
from tests.join.test_ids import files
from tests.support.reports import report, report_json


def audit(folder, size, *arguments):
    found = report_json(*arguments, "--audit", size, "--audit-file", folder / "audit.csv")
    return pl.read_csv(folder / "audit.csv", infer_schema=False), found["models"]


@pytest.mark.parametrize("world", [*RARE.values()][:2], ids=[*RARE][:2])
def test_recall_is_far_narrower_than_from_an_even_sample(world):
    cases = world.cases(np.random.default_rng(0), 100_000)
    (monitor := AuditedMonitor(**PLAIN)).record_many(cases.predictions())
    chosen = monitor.audit(3000)
    ids, weights = chosen.cases["id"].cast(int).to_numpy(), chosen.cases["weight"].to_numpy()
    assert len(set(ids)) == 3000
    assert weights.sum() == pytest.approx(100_000, rel=0.01)
    assert weights.max() <= 5 * 100_000 / 3000  # a fifth of the audit is even
    monitor.record_many(id=ids, label=cases.truth[ids] * 1)
    _, low, high = reading(monitor.status()["models"]["default"]["windows"]["all"], "recall")
    even = window_of(PLAIN, cases.predictions().with_columns(label=cases.truth * 1).head(3000))
    assert low < world.recall < high
    assert high - low < 0.7 * np.ptp(reading(even, "recall")[1:])
    foreseen = chosen.widths if world.is_calibrated else chosen.doubted_widths
    assert foreseen["1"]["recall"] == pytest.approx(high - low, rel=0.2)


@pytest.mark.long
def test_a_chosen_audit_corrects_a_judge_that_errs_at_random():
    found = np.array([judged_and_chosen(seed) for seed in range(60)])  # by seed, metric and bound
    assert (np.abs(found[:, :, 0].mean(axis=0)) < [0.015, 0.01, 0.01]).all()
    assert (((found[:, :, 1] <= 0) & (found[:, :, 2] >= 0)).mean(axis=0) >= 0.9).all()


def test_a_second_audit_takes_new_cases_and_learns_from_the_first():
    cases = World(0.1).cases(np.random.default_rng(0), 20_000)
    (monitor := AuditedMonitor(**PLAIN)).record_many(cases.predictions())
    audits = []
    for _ in range(2):
        audits.append(monitor.audit(1000))
        ids = audits[-1].cases["id"].cast(int).to_numpy()
        monitor.record_many(id=ids, label=cases.truth[ids] * 1)
    first, second = audits
    assert not set(first.cases["id"]) & set(second.cases["id"])
    assert (first.widths_from, second.widths_from) == ("scores", "labels")
    window = monitor.status()["models"]["default"]["windows"]["all"]
    for metric, width in second.widths["1"].items():
        assert width == pytest.approx(np.ptp(reading(window, metric)[1:]), rel=0.25)


def test_the_file_can_be_sent_back_with_labels(tmp_path):
    days = "2024-01-01", "2025-01-01"  # further apart than the label timeout
    rows = (
        f"{order},x|y,{day},{0.9 - 0.8 * at}" for at, day in enumerate(days) for order in (1, 2)
    )
    paths = files(tmp_path, " / ".join(["order,line,timestamp,score", *rows]))
    flags = "--id", "order", "--id", "line"
    chosen, models = audit(tmp_path, 10, *paths, *flags)
    assert (len(chosen), set(chosen["weight"]), models["default"]["audit"]["size"]) == (
        4,
        {"1.0"},
        4,
    )
    chosen.with_columns(label=1).write_csv(tmp_path / "labels.csv")
    window = report_json(*paths, tmp_path / "labels.csv", *flags)["models"]["default"]["windows"][
        "all"
    ]
    assert (window["events"], window["classes"]["1"]["recall"]) == (4, 0.5)
    assert len(audit(tmp_path, 10, *paths, *flags, "--since", "2024-06")[0]) == 2


def test_approximate_labels_are_no_labels_and_each_model_has_its_cases(tmp_path):
    rows = "1,a,0.9,1,judge / 2,a,0.2,0,audit / 3,a,0.4,, / =4,b,0.5,,"
    paths = files(tmp_path, f"id,model,score,label,labeler / {rows}")
    chosen, _ = audit(tmp_path, 5, *paths, "--trusted-labeler", "audit")
    assert sorted(chosen["model", "id", "labeler"].rows()) == [
        *(("a", "1", "audit"), ("a", "3", "audit"), ("b", "'=4", "audit"))
    ]


@pytest.mark.parametrize("kind", ["classes", "tags"])
def test_classes_and_tags_can_be_audited(kind):
    monitor, scores = AuditedMonitor(**{kind: [*"abc"]}), np.random.default_rng(0).random((900, 3))
    monitor.record_many(id=range(900), score=scores**8 / (scores**8).sum(axis=1, keepdims=True))
    chosen = monitor.audit(90)
    assert (len(chosen.cases), len(chosen.widths)) == (90, 3 * (kind == "classes"))
    assert (chosen.cases["weight"].n_unique() == 1) == (kind == "tags")


def test_mistakes_are_named(tmp_path):
    (path,) = files(tmp_path, "id,label,score / 1,1,0.9")
    for flags, problem in (
        (["--audit", 5], "go together"),
        (["--audit", 5, "--audit-file", path], "would overwrite the input"),
        (["--audit", 5, "--audit-file", tmp_path / "audit.csv"], "nothing to choose"),
    ):
        with pytest.raises(MonitorError, match=problem):
            report(path, *flags)
