"""Labels that are behind their predictions: an older export, batches, and labels without times."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr, ndtri

from benchmarks import real
from benchmarks.estimates import played
from benchmarks.fraud_world import Payments, day_of, time_of
from monitor.figures.selection import Selection
from monitor.times import MINUTE, NEVER
from tests.support.reports import report_json

END, RECALL, ACCURACY = 90 + 1 / 3, 0.65, 0.8
SEEDS = range(16)
NO_TIMES = "the labels have no times of their own"


def world(seed, a_day=400):
    """Every case gets a label: flagged ones in hours, negatives in 2 days, and misses in 8."""
    random, count = np.random.default_rng(seed), int(a_day * END)
    day, fraud = np.sort(random.uniform(0, END, count)), random.random(count) < 0.2
    score = ndtr(ndtri(np.where(fraud, RECALL, 0.05)) + random.standard_normal(count))
    delays = random.exponential(0.3, count), random.gamma(2, 4, count), random.exponential(2, count)
    delay = np.select([score >= 0.5, fraud, True], delays)
    return Payments(time_of(day), time_of(day + delay), fraud, score, np.zeros(count, int))


def exported(ready, days_before):
    return np.where(ready < END - days_before, ready, np.inf)


def in_batches(ready, interval, days_before):
    last = END - days_before
    return last + np.ceil((ready - last) / interval) * interval


def model_of(payments, came, **settings):
    labeled_at = np.where(came < END, time_of(np.minimum(came, END)), NEVER)
    (model,) = played(replace(payments, labeled_at=labeled_at), [END], settings | {"alerts": []})
    return model


def recall_of(model, window):
    column = Selection(model, window).table("1").column("recall", 1)
    return column.values[0], *column.intervals[0]


def assert_near_the_truth(rows):
    value, low, high = np.array(rows).T
    assert value.mean() == pytest.approx(RECALL, abs=0.04)
    assert ((low > RECALL) | (high < RECALL)).sum() <= 3  # one is usual


FEEDS = {
    "an export a day older": lambda ready: exported(ready, 1),
    "an export 3 days older": lambda ready: exported(ready, 3),
    "a weekly batch": lambda ready: in_batches(ready, 7, 3),
    "two batches a week": lambda ready: in_batches(ready, 3.5, 1),
}


@pytest.mark.parametrize("unlabeled", [None, "negative"])
@pytest.mark.parametrize("feed", FEEDS)
def test_labels_that_are_days_behind_leave_a_healthy_model_healthy(feed, unlabeled):
    models = []
    for payments in map(world, SEEDS):
        came = FEEDS[feed](day_of(payments.labeled_at))
        came[~(payments.fraud | payments.flagged) & bool(unlabeled)] = np.inf
        models.append(model_of(payments, came, unlabeled=unlabeled))
    for window in "7d", "30d":
        assert_near_the_truth([recall_of(model, window) for model in models])


def test_the_days_since_both_exports_bring_no_labels():
    rows = []
    for payments in map(world, SEEDS):
        payments = payments.where(day_of(payments.predicted_at) < END - 2)
        rows.append(recall_of(model_of(payments, exported(day_of(payments.labeled_at), 2)), "7d"))
    assert_near_the_truth(rows)


def test_a_weekly_batch_of_many_labels_gives_the_shares_that_have_come():
    payments = world(0, a_day=3000)
    came = in_batches(day_of(payments.predicted_at) + 0.5, 7, 3)
    estimate = model_of(payments, came).overall.windows["7d"].estimate
    assert estimate.share_arrived == pytest.approx(3.5 / 7, abs=0.03)


def test_negatives_that_are_held_up_are_not_taken_for_misses():
    rows = []
    for payments in map(world, SEEDS):
        made, came = day_of(payments.predicted_at), day_of(payments.labeled_at)
        is_held = ~(payments.fraud | payments.flagged) & (made > END - 6)
        rows.append(recall_of(model_of(payments, came + is_held * (came - made)), "7d"))
    assert_near_the_truth(rows)


def test_overdue_cases_that_are_misses_are_within_the_interval():
    payments = world(0)
    made, came = day_of(payments.predicted_at), day_of(payments.labeled_at)
    is_new_miss = ~payments.flagged & (made > END - 2) & (np.arange(len(made)) % 4 == 0)
    payments = replace(payments, fraud=payments.fraud | is_new_miss)
    came = np.select([is_new_miss, payments.fraud], [np.inf, came], made + 0.01)
    _, low, high = recall_of(model_of(payments, came), "7d")
    assert low < payments.flagged[payments.fraud & (made > END - 7)].mean() < high


def tickets(folder, dated):
    """Reports on four classes whose errors take 8 days, and right answers one."""
    random, count = np.random.default_rng(1), int(300 * END)
    day, predicted = np.sort(random.uniform(0, END, count)), random.integers(4, size=count)
    is_wrong = random.random(count) > ACCURACY
    label = (predicted + is_wrong * random.integers(1, 4, count)) % 4
    ready = day + np.where(is_wrong, random.gamma(2, 4, count), random.exponential(1, count))
    for name, classes, days in ("prediction", predicted, day), ("label", label, dated(day, ready)):
        rows = pl.DataFrame({name: np.array([*"abcd"])[classes], "day": days}).with_row_index("id")
        rows = rows.filter((days < END) & ((ready < END) | (name == "prediction"))).sort("day")
        timestamp = pl.Series(time_of(rows["day"])).cast(pl.Datetime("us", "UTC"))
        rows.drop("day").with_columns(timestamp=timestamp).write_parquet(folder / f"{name}.parquet")
    (folder / "monitor.yaml").write_text("{classes: [a, b, c, d], alerts: []}")
    files = *folder.glob("*.parquet"), "--config", folder / "monitor.yaml"
    return report_json(*files, "--by", "month")["models"]["default"]


def holds_the_accuracy(figures):
    low, high = figures["intervals"]["accuracy"]
    return low < ACCURACY < high


@pytest.mark.parametrize(
    "dated",
    [lambda _, ready: exported(ready, 1), lambda _, ready: np.floor(ready)],
    ids=["an older export", "dated by the day"],
)
def test_many_classes_whose_labels_are_behind(tmp_path, dated):
    windows = tickets(tmp_path, dated)["windows"]
    assert holds_the_accuracy(windows["7d"]) and holds_the_accuracy(windows["30d"])


def test_labels_dated_like_their_predictions_flatter_no_young_window_or_period(tmp_path):
    model = tickets(tmp_path, lambda day, _: day)
    for young in model["windows"]["7d"], model["periods"]["2030-04"]:
        assert young["accuracy"] is None and young["reason"].startswith(NO_TIMES)
    assert model["windows"]["10000"]["accuracy"] is None
    assert holds_the_accuracy(model["windows"]["all"])
    assert holds_the_accuracy(model["periods"]["2030-02"])


@pytest.mark.parametrize(("a_day", "audited"), [(400, 1), (50, 1), (400, 0.3)])
def test_nor_do_they_flatter_recall(a_day, audited):
    payments = world(0, a_day)
    is_checked = payments.flagged | (np.random.default_rng(1).random(len(payments.score)) < audited)
    has_come = is_checked & (day_of(payments.labeled_at) < END)
    came = np.where(has_come, day_of(payments.predicted_at), np.inf)
    young = Selection(model_of(payments, came), "7d")
    assert young.value("recall", "1") is None and young.basis.reason.startswith(NO_TIMES)


def test_prompt_labels_that_became_a_sample_keep_their_figures():
    payments = world(0)
    made = day_of(payments.predicted_at)
    is_checked = (made < END - 15) | (np.arange(len(made)) % 3 == 0)
    _, low, high = recall_of(model_of(payments, np.where(is_checked, made, np.inf)), "7d")
    assert low < RECALL < high


@pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")
@pytest.mark.parametrize(("a_day", "delay"), [(100, 0), (None, 0), (None, 10 * MINUTE)])
def test_real_traffic_with_prompt_labels_keeps_its_figures(a_day, delay):
    """So many a day are audited, or else a few labels are missing."""
    flights = real.flights()
    days = day_of(flights.predicted_at).astype(int)
    chance = a_day / np.bincount(days)[days] if a_day else 0.97
    is_labeled = np.random.default_rng(0).random(len(days)) < chance
    flights = replace(flights, labeled_at=np.where(is_labeled, flights.predicted_at + delay, NEVER))
    (model,) = played(flights, [days.max() + 1], {"windows": ["30d", "all"], "alerts": []})
    assert [Selection(model, name).basis.name for name in ("30d", "all")] == ["labeled"] * 2


@pytest.mark.parametrize("undated", [1, 0.5])
@pytest.mark.parametrize("settings", [{}, {"unlabeled": "negative"}], ids=str)
def test_nor_where_other_labels_have_times(settings, undated):
    """Some of the misses are dated like their predictions. A tenth of the cases is audited."""
    payments = world(0)
    made, ready = day_of(payments.predicted_at), day_of(payments.labeled_at)
    is_undated, is_audited = np.random.default_rng(1).random((2, len(made))) < [[undated], [0.1]]
    came = np.where(payments.fraud & ~payments.flagged & is_undated & (ready < END), made, ready)
    came = np.where(is_audited, made + 0.2, came)
    model = model_of(payments, came, windows=["7d", "all"], **settings)
    young = Selection(model, "7d")
    assert young.value("recall", "1") is None and young.basis.reason.startswith(NO_TIMES)
    assert_near_the_truth([recall_of(model, "all")])


def test_a_model_that_got_better_is_not_taken_to_lack_such_labels():
    """A third of the passed cases is audited at once, and half of those labels have times."""
    payments = world(0)
    made, lots = (
        day_of(payments.predicted_at),
        np.random.default_rng(1).random((3, len(payments.score))),
    )
    is_caught = payments.fraud & (made > END - 20) & (lots[0] < 0.9)
    payments = replace(payments, score=np.where(is_caught, 0.9, payments.score))
    came = np.where(payments.flagged | (lots[1] < 1 / 3), made + 0.01 * (lots[2] < 0.5), np.inf)
    assert recall_of(model_of(payments, came), "7d")[0] == pytest.approx(0.965, abs=0.03)
