"""Releases, roll-backs and canaries, as `monitor report` replays them."""

import polars as pl
import pytest
from sklearn.metrics import precision_score, recall_score

from tests.support.reports import report, rows_of
from tests.versions.world import day_of, log, replayed, story

RECALLS = {"v1": 0.9, "v2": 0.6, "v3": 0.9}
ROLLED_BACK = {0: {"v1": 1}, 20: {"v2": 1}, 25: {"v1": 1}}
MISSES_ONLY = "alerts: [{name: FalseNegativeSpike, spike: false_negatives}]\n"


@pytest.fixture
def replay(tmp_path):
    def run(rows, config=MISSES_ONLY):
        (tmp_path / "monitor.yaml").write_text(config)
        return replayed(tmp_path, rows, "--config", tmp_path / "monitor.yaml")

    return run


def versions(status, model="default"):
    return {version["name"]: version for version in status["models"][model]["versions"]}


@pytest.mark.long
@pytest.mark.parametrize("late", [0, 3])
def test_a_bad_release_pages_once_by_name_and_its_roll_back_resolves_it(replay, late):
    status = replay(log(ROLLED_BACK, RECALLS, late=late))
    (_, fired, page), (state, resolved, ending) = story(status)
    assert 20 < fired < 20.3 + late
    assert page.startswith("Since version v2 came at 2030-01-27 00:0")
    assert status["alerts"][0]["evidence"]["release"]["replaced"] == "v1"
    assert (state, ending) == ("resolved", "Version v2 was rolled back to v1.")
    assert 25 < resolved < 25.3
    marks = [(m["action"], m["version"], round(day_of(m["time"]))) for m in status["marks"]]
    assert marks == [("release", "v2", 20), ("roll_back", "v2", 25)]


@pytest.mark.long
def test_each_version_has_its_own_figures_and_a_verdict(replay, tmp_path):
    rows = log(ROLLED_BACK | {30: {"v3": 1}}, RECALLS)
    found = versions(replay(rows))
    for (name,), own in rows.group_by("model_version"):
        flagged = own["score"] >= 0.5
        assert found[name]["predictions"] == len(own)
        assert found[name]["recall"] == pytest.approx(recall_score(own["label"], flagged))
        assert found[name]["precision"] == pytest.approx(precision_score(own["label"], flagged))
        assert day_of(found[name]["first_seen"]) == pytest.approx(own["day"].min())
        assert day_of(found[name]["last_seen"]) == pytest.approx(own["day"].max())
    assert [(v["state"], v["against"], v["verdict"]) for v in found.values()] == [
        ("replaced", None, None),
        ("rolled back", "v1", "worse"),
        ("serving", "v1", "undecided"),
    ]
    shown = next(row for row in rows_of(report(tmp_path / "log.parquet")) if row[0] == "v2")
    assert shown[-1].startswith("worse recall")


@pytest.mark.long
def test_a_young_version_is_not_flattered_by_misses_that_are_still_to_come(replay):
    rows = log({0: {"v1": 1}, 34: {"v2": 1}}, RECALLS, late=4, a_day=1000)
    status = replay(rows, "alerts: []")
    segment = status["models"]["default"]["windows"]["30d"]["segments"]["version"]["v2"]
    labeled = segment["classes"]["1"]
    assert labeled["tp"] / (labeled["tp"] + labeled["fn"]) > 0.8
    low, high = versions(status)["v2"]["recall_interval"]
    assert low < 0.6 < high < 0.75
    assert low < labeled["recall"] < high
    assert versions(status)["v2"]["verdict"] == "worse"


def test_a_newer_version_resolves_it_and_is_judged_by_the_baseline_from_before(replay):
    plan = {0: {"v1": 1}, 20: {"v2": 1}, 30: {"v3": 1}}
    changes = story(replay(log(plan, RECALLS | {"v3": 0.6})))
    assert [state for state, *_ in changes] == ["firing", "resolved", "firing"]
    assert changes[1][2] == "Version v2 was replaced by v3."
    assert changes[2][2].startswith("Since version v3 came")


@pytest.mark.long
def test_late_labels_of_a_version_that_is_gone_page_nobody(replay):
    plan = {0: {"v1": 1}, 25: {"v2": 1}, 26: {"v1": 1}}
    rows = log(plan, RECALLS | {"v2": 0.3}, late=6)
    assert story(replay(rows)) == []
    assert story(replay(rows.drop("model_version")))


@pytest.mark.long
@pytest.mark.parametrize("late", [0, 2])
def test_a_canary_is_compared_with_the_version_beside_it(replay, late):
    rows = log({0: {"v1": 1}, 15: {"v1": 0.95, "v2": 0.05}, 30: {"v1": 1}}, RECALLS, late=late)
    (_, fired, page), (_, resolved, ending) = story(replay(rows))
    assert fired < 30 < resolved < 31.5
    assert "for the other versions in the same periods" in page
    assert ending == "Version v2 was rolled back to v1."


def test_a_canary_that_grows_to_all_the_traffic_is_one_incident(replay):
    plan = {0: {"v1": 1}, 15: {"v1": 0.8, "v2": 0.2}, 22: {"v2": 1}, 30: {"v1": 1}}
    assert [state for state, *_ in story(replay(log(plan, RECALLS)))] == ["firing", "resolved"]


@pytest.mark.long
def test_a_healthy_ramp_is_quiet_and_a_break_of_all_versions_is_not_laid_on_it(replay):
    plan = {0: {"v1": 1}, 15: {"v1": 0.9, "v3": 0.1}, 20: {"v1": 0.5, "v3": 0.5}}
    rows = log(plan | {30: {"v1": 0.03, "v3": 0.97}, 35: {"v3": 1}}, RECALLS)
    status = replay(rows)
    assert (story(status), [mark["action"] for mark in status["marks"]]) == ([], ["release"])
    lost = (pl.col("day") > 22) & (pl.int_range(pl.len()) % 2 == 0)
    broken = rows.with_columns(score=pl.when(lost).then(0.1).otherwise("score"))
    ((_, _, page),) = story(replay(broken))
    assert "version" not in page


def test_scores_on_a_new_scale_are_one_drift_warning(replay):
    rows = log({0: {"v1": 1}, 20: {"v3": 1}}, RECALLS, scale="v3")
    status = replay(rows, "alerts: [{name: Drift, drift: scores}]")
    (_, fired, warning), (_, resolved, ending) = story(status, "Drift")
    assert warning.startswith("Since version v3 came")
    assert ending == "The predictions of version v3 are the reference from now on."
    assert 20 < fired < 20.5 < resolved < 22.5


@pytest.mark.long
def test_a_new_scale_and_its_roll_back_are_a_warning_each_under_a_daily_cycle(replay):
    rows = log({0: {"v1": 1}, 20: {"v3": 1}, 30: {"v1": 1}}, RECALLS, a_day=3000)
    is_night, is_new = pl.col("day") % 1 < 0.3, pl.col("model_version") == "v3"
    rows = rows.with_columns(pl.col("score") / pl.when(is_night | is_new).then(5).otherwise(1))
    changes = story(replay(rows, "alerts: [{name: Drift, drift: scores}]"), "Drift")
    assert [summary[:24] for _, day, summary in changes if day > 20][:4] == [
        *("Since version v3 came at", "The predictions of versi"),
        *("Since version v1 came at", "The predictions of versi"),
    ]


def test_names_make_model_names_versions(replay):
    recalls = {"Fraud-v1": 0.9, "fraud-v2": 0.3}
    rows = log(
        {0: {"Fraud-v1": 1}, 8: {"fraud-v2": 1}}, recalls, days=10, column="model", late=0.01
    )
    status = replay(rows, MISSES_ONLY + "models: {fraud: {names: ['fraud-v*']}}")
    assert list(status["models"]) == ["fraud"]
    assert list(versions(status, "fraud")) == list(recalls)
    assert "Since version fraud-v2 came" in story(status)[0][2]


@pytest.mark.long
def test_the_flag_names_the_field_and_a_plain_version_field_is_left_alone(tmp_path):
    rows = log(ROLLED_BACK, RECALLS, a_day=20, column="version")
    assert versions(replayed(tmp_path, rows)) == {}
    for flags in ["--model-version", "version"], ["--segment", "version"]:
        assert list(versions(replayed(tmp_path, rows, *flags))) == ["v1", "v2"]


@pytest.mark.long
def test_a_version_for_every_row_is_bounded(tmp_path):
    rows = log({0: {"v1": 1}}, RECALLS, days=2).with_columns(model_version=pl.int_range(pl.len()))
    status = replayed(tmp_path, rows)
    assert len(versions(status)) == 1000
    assert (status["marks"], status["alerts"]) == ([], [])


@pytest.mark.long
@pytest.mark.parametrize("kind", ["--classes", "--tags"])
def test_classes_and_tags_have_versions(tmp_path, kind):
    rows = log(ROLLED_BACK, RECALLS, days=28, a_day=300)
    named = {0: "a", 1: "b"}
    rows = rows.with_columns(
        pl.col("label").replace_strict(named),
        prediction=(pl.col("score") >= 0.5).cast(int).replace_strict(named),
    )
    status = replayed(tmp_path, rows.drop("score"), kind, "a,b")
    own = rows.filter(model_version="v2")
    assert versions(status)["v2"]["accuracy"] == (own["label"] == own["prediction"]).mean()
    assert versions(status)["v2"]["verdict"] == "worse"
    assert story(status)[-1][2].endswith("Version v2 was rolled back to v1.")
