"""Models whose names differ only in their numbers."""

import polars as pl
import pytest

from tests.versions.world import log, replayed, story

RECALLS = {"fraud-v9": 0.9, "fraud-v10": 0.3, "fraud-v11": 0.9, "churn": 0.3}
OLD, NEW, NEWER = ({name: 1} for name in list(RECALLS)[:3])
BOTH = {"fraud-v9": 0.5, "fraud-v10": 0.5}


def replay(folder, plan, **settings):
    return replayed(folder, log(plan, RECALLS, days=28, column="model", **settings))


@pytest.mark.long
@pytest.mark.parametrize("late", [0, 2])
def test_a_model_that_takes_over_starts_from_the_old_baseline(tmp_path, late):
    status = replay(tmp_path, {0: OLD, 20: NEW}, late=late)
    ((_, fired, page),) = story(status)
    assert 20 < fired < 20.5 + late
    assert page.startswith("Since model fraud-v10 came at 2030-01-27")
    assert story(status, "LabelsStalled") == []
    assert "starts from its baseline" in status["marks"][0]["text"]
    assert list(status["models"]) == ["fraud-v9", "fraud-v10"]


@pytest.mark.long
def test_a_gradual_takeover_and_the_one_after_it(tmp_path):
    status = replay(tmp_path, {0: OLD, 14: BOTH, 18: NEW, 22: NEWER})
    (_, fired, _), (_, _, ending) = story(status)
    assert 18 < fired < 18.5
    assert ending == "Model fraud-v10 was replaced by fraud-v11."
    assert story(status, "LabelsStalled") == []


def test_a_roll_back_resolves_it_and_silences_the_model_that_left(tmp_path):
    status = replay(tmp_path, {0: OLD, 14: NEW, 20: OLD})
    assert story(status)[1][2] == "Model fraud-v10 was rolled back to fraud-v9."
    assert len(status["alerts"]) == 2


@pytest.mark.long
def test_a_straggler_is_no_roll_back(tmp_path):
    status = replay(tmp_path, {0: OLD, 14: NEW, 16: {"fraud-v9": 0.002, "fraud-v10": 0.998}})
    assert [change["state"] for change in status["alerts"]] == ["firing"]


@pytest.mark.long
@pytest.mark.parametrize("plan", [{0: BOTH, 20: NEW}, {0: OLD, 20: {"churn": 1}}])
def test_other_models_are_not_tied_and_their_silence_is_told(tmp_path, plan):
    status = replay(tmp_path, plan)
    assert (story(status), status["marks"]) == ([], [])
    assert [change["model"] for change in status["alerts"]] == ["fraud-v9"]


@pytest.mark.long
def test_a_model_that_adds_traffic_beside_another_is_not_tied_when_that_one_dies(tmp_path):
    old = log({0: OLD}, RECALLS, days=20, column="model")
    new = log({0: NEW}, RECALLS, days=28, column="model", seed=1).filter(pl.col("day") > 10)
    status = replayed(tmp_path, pl.concat([old, new]).sort("day"))
    assert [(c["name"], c["model"]) for c in status["alerts"]] == [("LabelsStalled", "fraud-v9")]


def test_nightly_batches_of_two_models_are_not_tied(tmp_path):
    def nightly(name, hour, since):
        rows = log({0: {name: 1}}, RECALLS, days=20, seed=1, column="model")
        rows = rows.filter(pl.col("day") > since)
        return rows.with_columns(pl.col("timestamp").dt.truncate("1d").dt.offset_by(hour))

    rows = pl.concat([nightly("fraud-v9", "1h", 0), nightly("fraud-v10", "2h", 10)])
    status = replayed(tmp_path, rows)
    assert (status["alerts"], status["marks"]) == ([], [])


@pytest.mark.long
def test_a_daily_cycle_does_not_cost_a_new_model_the_old_baseline(tmp_path):
    plan = {0: OLD, 10: {"fraud-v9": 0.97, "fraud-v10": 0.03}, 14: NEW}
    rows = log(plan, RECALLS | {"fraud-v10": 0.82}, days=18, a_day=4000, column="model")
    score, cycle = pl.col("score"), 0.2 * (1 + (pl.col("day") * 6.283).sin())
    rows = rows.with_columns(score=(score >= 0.5) / 2 + score % 0.5 / 5 + cycle * 0.99)
    assert 14 < story(replayed(tmp_path, rows))[0][1] < 15


@pytest.mark.parametrize("share", [0.03, 0.15])
def test_a_small_canary_that_gets_all_the_traffic_has_taken_over(tmp_path, share):
    status = replay(tmp_path, {0: OLD, 14: {"fraud-v9": 1 - share, "fraud-v10": share}, 20: NEW})
    ((_, fired, _),) = story(status)
    assert 20 < fired < 20.5
