"""The champion's flags get a label within hours, and its misses after weeks or by an audit."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from benchmarks import shadows
from tests.support.reports import report, report_json

CASES, DAY = 60_000, 86_400


@pytest.mark.parametrize(("skill", "verdict"), [(2, "undecided"), (1.4, "worse"), (2.6, "better")])
def test_a_young_shadow_is_not_called_worse_for_the_misses_that_are_to_come(
    tmp_path, skill, verdict
):
    random = np.random.default_rng(0)
    day, label = np.sort(random.uniform(0, 75, CASES)), random.random(CASES) < 0.2
    noise = random.normal(size=CASES)
    champion = expit(noise + 2 * label - 2)
    shadow = expit(0.8 * noise + 0.6 * random.normal(size=CASES) + skill * label - 2)
    delay = np.where(label & (champion < 0.5), random.gamma(2, 5, CASES), 0.1)
    rows = pl.DataFrame({"id": np.arange(CASES), "timestamp": 1.7e9 + day * DAY})
    tables = {
        "a": rows.with_columns(model=pl.lit("a"), score=champion),
        "b": rows.with_columns(model=pl.lit("b"), score=shadow).filter(day > 50),
        "labels": rows.with_columns(pl.col("timestamp") + delay * DAY, label=label).filter(
            day + delay < 75
        ),
    }
    for name, table in tables.items():
        table.write_parquet(tmp_path / f"{name}.parquet")
    (found,) = report_json(*tmp_path.glob("*.parquet"), "--compare", "a,b")["comparisons"]
    window = found["windows"]["all"]
    assert window["recall"]["verdict"] == window["roc_auc"]["verdict"] == verdict
    assert (window["recall"]["p_value"] < 0.01) == (skill != 2)
    assert window["basis"] == "estimated" and "late or partial" in window["note"]


@pytest.mark.parametrize(
    ("world", "came"), [(shadows.simulated, 0), (shadows.after_a_break, shadows.CAME)]
)
@pytest.mark.parametrize("labels", [shadows.late_misses, shadows.audit])
def test_the_differences_are_those_of_all_cases_since_the_shadow_came(labels, world, came):
    window, truth = shadows.compared(world, labels, seed=0, came=came)
    for metric, difference in truth.items():
        low, high = window[metric]["interval"]
        assert low < difference < high < low + 0.13


@pytest.mark.long
@pytest.mark.parametrize("labels", [shadows.late_misses, shadows.audit])
def test_a_rule_calls_only_a_worse_shadow_worse_from_its_first_labels_on(labels):
    assert shadows.called_worse(shadows.simulated, labels, seed=0) == {}
    assert (
        shadows.called_worse(partial(shadows.simulated, skill=1.5), labels, seed=0)["recall"] < 10
    )


@pytest.mark.parametrize("choice", ["both are reviewed", "one segment", "audited by segment"])
def test_pairs_that_are_no_fair_sample_give_no_figures(tmp_path, choice):
    """The models are equal. Every miss is reported, except where the audit goes by the segment."""
    random = np.random.default_rng(0)
    day, is_hard = np.sort(random.uniform(0, 75, CASES)), random.random(CASES) < 0.25
    label = random.random(CASES) < np.where(is_hard, 0.2, 0.05)
    noise = 0.9 * random.normal(size=CASES) + 0.44 * random.normal(size=(2, CASES))
    scores = expit(noise + np.where(is_hard, 1.5, 2.5) * label - 1.8)
    is_checked, flags = label | (scores[0] >= 0.5), ["--unlabeled", "negative"]
    if choice == "both are reviewed":
        is_checked |= scores[1] >= 0.5
    if choice == "audited by segment":
        is_checked = (scores[0] >= 0.5) | (random.random(CASES) < np.where(is_hard, 0.3, 0.03))
        flags = ["--segment", "hard"]
    rows = pl.DataFrame({"id": np.arange(CASES), "timestamp": 1.7e9 + day * DAY, "hard": is_hard})
    is_shadowed = is_hard | (choice != "one segment")
    tables = {
        "a": rows.with_columns(model=pl.lit("a"), score=scores[0]),
        "b": rows.with_columns(model=pl.lit("b"), score=scores[1]).filter(is_shadowed),
        "labels": rows.select("id", pl.col("timestamp") + 60, label=label).filter(is_checked),
    }
    for name, table in tables.items():
        table.write_parquet(tmp_path / f"{name}.parquet")
    (found,) = report_json(*tmp_path.glob("*.parquet"), "--compare", "a,b", *flags)["comparisons"]
    window = found["windows"]["all"]
    assert window["precision"]["difference"] is window["specificity"]["difference"] is None
    assert "no figures" in window["note"] and window["worse_segments"] == []


@pytest.mark.parametrize(
    ("skill", "verdict", "tag"),
    [
        (1.5, "undecided", None),
        (0.3, "worse", None),
        pytest.param(1.5, "undecided", "spam", marks=pytest.mark.long),
    ],
)
def test_late_pairs_that_cannot_be_estimated_give_a_verdict_and_no_figures(
    tmp_path, skill, verdict, tag
):
    """The shadow scores only the hard cases, on which the champion's skill is 1.5."""
    random = np.random.default_rng(0)
    day, is_hard = np.sort(random.uniform(0, 75, CASES)), random.random(CASES) < 0.25
    label = random.random(CASES) < np.where(is_hard, 0.4, 0.05)
    noise = 0.9 * random.normal(size=CASES) + 0.44 * random.normal(size=(2, CASES))
    scores = expit(noise + np.where(is_hard, [[1.5], [skill]], 2.5) * label - 1.8)
    delay = np.where(label & (scores[0] < 0.5), random.gamma(2, 5, CASES), 0.1)
    rows = pl.DataFrame({"id": np.arange(CASES), "timestamp": 1.7e9 + day * DAY, "hard": is_hard})
    labels = rows.select("id", pl.col("timestamp") + delay * DAY, label=label)
    tables = {
        "a": rows.with_columns(model=pl.lit("a"), score=scores[0]),
        "b": rows.with_columns(model=pl.lit("b"), score=scores[1]).filter(is_hard & (day > 45)),
        "labels": labels.filter(day + delay < 75),
    }
    for name, table in tables.items():
        if tag:
            column = "label" if name == "labels" else "score"
            table = table.with_columns(**{f"{column}_{t}": column for t in (tag, "other")})
            table = table.drop(column)
        table.write_parquet(tmp_path / f"{name}.parquet")
    (tmp_path / "monitor.yaml").write_text("{alerts: [{name: W, worse: recall}], segments: [hard]}")
    given = *tmp_path.glob("*.parquet"), "--compare", "a,b", "--config", tmp_path / "monitor.yaml"
    given += ("--tags", f"{tag},other") if tag else ()
    found, text = report_json(*given), report(*given)
    window = found["comparisons"][0]["windows"]["all"]
    recall = (window["classes"][tag] if tag else window)["recall"]
    assert (recall["difference"], recall["p_value"], recall["verdict"]) == (None, None, verdict)
    assert bool(found["alerts"]) == (verdict == "worse")
    assert "There are no figures" in text and "nan" not in text.split() and "+nan" not in text
