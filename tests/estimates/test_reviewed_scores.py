"""Some scores are all reviewed, such as a confidence below 0.7, and few others get a label."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from benchmarks import real
from benchmarks.estimates import played
from benchmarks.fraud_world import Constant, World, time_of
from monitor.figures.selection import Selection
from monitor.figures.trend import trend_of
from monitor.times import DAY, NEVER
from tests.support.reports import files_of, report, report_json

TEAMS, TICKETS = np.array(["billing", "bugs", "sales", "legal"]), 24_000
RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(len(TEAMS), size=TICKETS)
SCORES = softmax(2 * (RANDOM.normal(size=(TICKETS, 4)) + 2 * np.eye(4)[TRUTH]), axis=1)
IS_RIGHT, IS_REVIEWED = SCORES.argmax(axis=1) == TRUTH, SCORES.max(axis=1) < 0.7
IS_AUDITED = RANDOM.random(TICKETS) < 0.05
TIMES = np.sort(RANDOM.uniform(1.7e9, 1.7e9 + 30 * 86400, TICKETS))


def model_of(folder, is_labeled, *flags, confidence=None):
    said = {f"p_{team}": SCORES[:, at] for at, team in enumerate(TEAMS)}
    if confidence:
        said = {"prediction": TEAMS[SCORES.argmax(axis=1)], confidence: SCORES.max(axis=1)}
    rows = pl.DataFrame({"id": np.arange(TICKETS), "timestamp": TIMES})
    files = folder / "predictions.parquet", folder / "labels.parquet"
    rows.with_columns(desk=pl.col("id") % 40, **said).write_parquet(files[0])
    labels = rows.with_columns(pl.col("timestamp") + 60, label=TEAMS[TRUTH])
    labels.filter(is_labeled).write_parquet(files[1])
    return report_json(*files, "--classes", ",".join(TEAMS), *flags)["models"]["default"]


def test_reviewed_cases_do_not_stand_for_the_others_in_a_day_or_a_segment(tmp_path):
    model = model_of(tmp_path, IS_REVIEWED | IS_AUDITED, "--segment", "desk", "--by", "day")
    for parts in model["periods"], model["windows"]["all"]["segments"]["desk"]:
        shown = [part for part in parts.values() if part["accuracy"] is not None]
        low, high = np.array([part["intervals"]["accuracy"] for part in shown]).T
        assert len(shown) > 0.8 * len(parts)
        assert np.mean([p["accuracy"] for p in shown]) == pytest.approx(IS_RIGHT.mean(), abs=0.02)
        assert np.mean((low < IS_RIGHT.mean()) & (IS_RIGHT.mean() < high)) >= 0.9


@pytest.mark.parametrize(
    ("others", "reason"),
    [
        (False, "no label has come for the highest scores"),
        (~IS_RIGHT, "errors seem to report themselves"),
        (~IS_RIGHT | IS_AUDITED, "errors seem to report themselves"),
    ],
    ids=["no other label", "wrong routes are corrected", "and a few others are audited"],
)
def test_without_a_sample_of_the_others_there_is_no_figure(tmp_path, others, reason):
    windows = model_of(tmp_path, IS_REVIEWED | others)["windows"]
    assert [window["accuracy"] for window in windows.values()][2:] == [None] * 5
    assert windows["all"]["reason"].startswith(reason)


@pytest.mark.parametrize(
    ("field", "flags"), [("confidence", []), ("score", []), ("sure", ["--score", "sure"])]
)
def test_the_confidence_alone_tells_which_cases_were_reviewed(tmp_path, field, flags):
    model = model_of(tmp_path, IS_REVIEWED | IS_AUDITED, *flags, confidence=field)
    window = model["windows"]["all"]
    low, high = window["intervals"]["accuracy"]
    assert high - 0.04 < low < IS_RIGHT.mean() < high
    assert window["classes"]["bugs"]["roc_auc"] is None
    assert model["interpretation"]["fields"]["confidence"] == [field]


def test_a_confidence_that_is_no_number_is_named_and_its_row_counts(tmp_path):
    events = [{"label": "bugs", "prediction": "bugs", "confidence": c} for c in ("0.9", "high")]
    found = report_json(*files_of(tmp_path, events), "--classes", ",".join(TEAMS))
    assert found["models"]["default"]["windows"]["all"]["events"] == 2
    assert "'high' (1)" in found["models"]["default"]["interpretation"]["notes"][0]


def test_a_model_that_is_confidently_wrong_keeps_its_figures(tmp_path):
    model_of(tmp_path, IS_REVIEWED | IS_AUDITED)
    labels, predictions = sorted(tmp_path.glob("*.parquet"))
    is_lost = ~IS_REVIEWED & (np.arange(TICKETS) % 5 > 0) & (SCORES.max(axis=1) < 0.97)
    wrong = np.where(is_lost[:, None], np.roll(SCORES, 1, axis=1), SCORES)
    scores = {f"p_{team}": wrong[:, at] for at, team in enumerate(TEAMS)}
    pl.read_parquet(predictions).with_columns(**scores).write_parquet(predictions)
    found = report_json(labels, predictions, "--classes", ",".join(TEAMS))["models"]["default"]
    low, high = found["windows"]["all"]["intervals"]["accuracy"]
    assert low < np.mean(wrong.argmax(axis=1) == TRUTH) < high


def test_a_trend_that_late_reviews_would_skew_is_not_drawn():
    world = World(legitimate=1000, specificity=Constant(0.9))
    payments = world.payments(0, 200)
    is_checked = (payments.score > 0.3) | (np.arange(len(payments.score)) % 20 == 0)
    came = payments.predicted_at + (1 + np.arange(len(is_checked)) % 9) * DAY
    labeled = replace(payments, labeled_at=np.where(is_checked, came, NEVER))
    (model,) = played(labeled, np.array([200]), {"windows": ["30d"], "alerts": []})
    assert "recall" in trend_of(Selection(model, "30d"), "1", "30d")["left_out"]


def test_a_note_on_a_recent_fall_names_the_class_that_fell(tmp_path):
    model_of(tmp_path, IS_REVIEWED | IS_AUDITED)
    arguments = *sorted(tmp_path.glob("*.parquet")), "--classes", ",".join(TEAMS)
    assert "is lower in the last" not in report(*arguments)
    is_missed = (TIMES[-1] - 6 * 86400 < TIMES) & (TRUTH == 1) & (np.arange(TICKETS) % 2 == 0)
    scores = pl.read_parquet(arguments[1])
    scores.with_columns(p_bugs=pl.col("p_bugs") * ~pl.Series(is_missed)).write_parquet(arguments[1])
    assert "Recall for 'bugs' is lower in the last 7d" in report(*arguments)


@pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")
@pytest.mark.parametrize("reported", [0, 0.5])
def test_flights_whose_misses_may_be_reported_as_quickly_as_the_audit(reported):
    flights = real.flights()
    flights = flights.where(flights.predicted_at < time_of(90))
    audit, lot = np.random.default_rng(0).random((2, len(flights.score)))
    is_labeled = flights.flagged | (audit < 0.05) | (flights.fraud & (lot < reported))
    labeled = replace(flights, labeled_at=np.where(is_labeled, flights.predicted_at + 1, NEVER))
    (model,) = played(labeled, np.array([90]), {"windows": ["all"], "alerts": []})
    whole = Selection(model, "all")
    assert whole.value("precision", "1") == pytest.approx(flights.fraud[flights.flagged].mean())
    if reported:
        assert whole.value("recall", "1") is None
        assert whole.basis.reason.startswith("errors seem to report themselves among passed cases")
    else:
        low, high = whole.column("recall", "1").intervals[0]
        assert high - 0.08 < low < flights.flagged[flights.fraud].mean() < high
