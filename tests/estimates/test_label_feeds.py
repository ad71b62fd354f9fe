"""Label feeds as they really are: mixed, corrected, undated, begun late, or loaded afterwards."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from benchmarks.estimates import AUDIT, AUDITED, played, readings, views
from benchmarks.fraud_world import Constant, day_of, time_of
from benchmarks.label_feeds import (
    DAYS,
    TRUTHS,
    UNLESS_FLAGGED,
    WORLD,
    chargebacks,
    feeds,
    labeled_by_horizon,
    model_of,
)
from monitor.config.loading import config_of
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.figures.selection import Selection
from monitor.times import DAY, NEVER
from tests.support.reports import report_json
from tests.support.stepped import Stepped

PAYMENTS = WORLD.payments(0, DAYS)
FEEDS = feeds(PAYMENTS, 0)
CHANCE = np.random.default_rng(1).random(len(PAYMENTS.score))
REPORTED_AT = chargebacks(PAYMENTS, np.random.default_rng(2))


def truth(metric, since=0, until=DAYS):
    day = day_of(PAYMENTS.predicted_at)
    among = PAYMENTS.fraud if metric == "recall" else PAYMENTS.flagged
    return (PAYMENTS.fraud & PAYMENTS.flagged)[among & (since <= day) & (day < until)].mean()


def holds(model, window, metric, value):
    low, high = Selection(model, window).table("1").column(metric, 1).intervals[0]
    return low < value < high and high - low < 0.3


def report_of(folder, tables, *flags):
    for number, table in enumerate(tables):
        table.write_parquet(folder / f"{number}.parquet")
    (folder / "monitor.yaml").write_text("alerts: []")
    files = sorted(folder.glob("*.parquet"))
    found = report_json(*files, "--config", folder / "monitor.yaml", "--by", "month", *flags)
    return found["models"]["default"]["periods"]


@pytest.mark.parametrize("name", FEEDS)
def test_the_figures_are_near_the_truth(name):
    model = model_of(PAYMENTS, *FEEDS[name])
    for metric, value in TRUTHS.items():
        assert Selection(model, "all").value(metric, "1") == pytest.approx(value, abs=0.025)
        assert Selection(model, "30d").value(metric, "1") == pytest.approx(value, abs=0.07)


@pytest.mark.parametrize(("horizon", "day"), [(30, 33), (60, 70), (90, DAYS)])
def test_negatives_that_wait_for_a_horizon_are_what_the_positives_leave(horizon, day):
    labeled_at = labeled_by_horizon(PAYMENTS, horizon, np.random.default_rng(4))
    (model,) = played(replace(PAYMENTS, labeled_at=labeled_at), [day], {"alerts": []})
    assert Selection(model, "30d").basis.is_estimated
    for metric in TRUTHS:
        assert holds(model, "30d", metric, truth(metric, day - 30, day))


def test_a_window_that_began_before_the_first_negatives_came_has_no_labeled_precision():
    labeled_at = labeled_by_horizon(PAYMENTS, 30, np.random.default_rng(4))
    young, old = played(replace(PAYMENTS, labeled_at=labeled_at), [40, DAYS], {"alerts": []})
    assert Selection(young, "10000").value("precision", "1") is None
    assert Selection(old, "10000").value("precision", "1") == pytest.approx(0.39, abs=0.03)


def test_negatives_that_are_not_due_yet_bring_no_advice_to_set_unlabeled():
    labeled_at = labeled_by_horizon(PAYMENTS, 30, np.random.default_rng(4))
    labeled_at[CHANCE < 0.5] = NEVER
    (model,) = played(replace(PAYMENTS, labeled_at=labeled_at), [DAYS], {"alerts": []})
    assert Selection(model, "30d").basis.reason.endswith("negatives take longer")


@pytest.mark.parametrize("days_since_the_batch", [0.5, 12])
def test_a_window_shorter_than_the_batches_of_negatives_has_no_precision(days_since_the_batch):
    batch = time_of((day_of(PAYMENTS.predicted_at) // 30 + 2) * 30)
    labeled_at = np.where(PAYMENTS.fraud, PAYMENTS.predicted_at + DAY // 4, batch)
    day = 180 + days_since_the_batch
    (model,) = played(replace(PAYMENTS, labeled_at=labeled_at), [day], {"alerts": []})
    for window in "24h", "7d":
        found = Selection(model, window)
        assert found.value("precision", "1") is None or holds(
            model, window, "precision", TRUTHS["precision"]
        )


def test_an_audit_that_has_found_few_misses_gives_no_narrow_interval_of_auc():
    world = replace(AUDIT, legitimate=2000, frauds=Constant(40), audit=Constant(0.01))
    truth = ndtr((ndtri(0.8) + ndtri(0.995)) / np.sqrt(2))
    rows = [readings(*views(world, seed, [14], AUDITED), "all", "roc_auc") for seed in range(20)]
    assert not np.isnan(rows).any()
    assert sum(low < truth < high for *_, low, high in rows) >= 18


def test_an_audit_whose_positives_only_take_longer_stays_a_sample():
    delays = np.random.default_rng(3).exponential(np.where(PAYMENTS.fraud, 5 * DAY, DAY / 4))
    is_checked = PAYMENTS.flagged | (CHANCE < 0.3)
    model = model_of(
        PAYMENTS, np.where(is_checked, PAYMENTS.predicted_at + delays.astype(int), NEVER)
    )
    assert holds(model, "all", "recall", truth("recall"))


def test_chargebacks_that_correct_a_settled_payment_are_foreseen(tmp_path):
    is_passed = ~PAYMENTS.flagged
    settled = replace(
        PAYMENTS, fraud=PAYMENTS.fraud & ~is_passed, labeled_at=PAYMENTS.predicted_at + DAY // 24
    )
    corrections = replace(PAYMENTS, labeled_at=np.where(is_passed, REPORTED_AT + DAY, NEVER))
    end = time_of(DAYS)
    months = report_of(tmp_path, [*settled.tables(end), corrections.tables(end)[1]])
    low, high = months["2030-06"]["classes"]["1"]["intervals"]["recall"]
    assert (
        low
        < truth("recall", 145, 175)
        < high
        < months["2030-06"]["labeled"]["classes"]["1"]["recall"]
    )


def test_without_label_times_a_young_month_is_not_flattered(tmp_path):
    predictions, labels = PAYMENTS.tables(time_of(DAYS))
    table = predictions.join(labels.drop("timestamp"), "id", how="left")
    months = report_of(tmp_path, [table], "--unlabeled", UNLESS_FLAGGED)
    assert months["2030-07"]["classes"]["1"]["recall"] is None
    assert "give each label a timestamp" in months["2030-07"]["reason"]
    assert months["2030-02"]["classes"]["1"]["recall"] == pytest.approx(0.8, abs=0.03)


def test_a_month_from_before_the_labels_began_has_no_figures(tmp_path):
    tables = replace(PAYMENTS, labeled_at=FEEDS["late start"][0]).tables(time_of(DAYS))
    months = report_of(tmp_path, tables, "--unlabeled", UNLESS_FLAGGED)
    assert months["2030-01"]["reason"].startswith("the labels begin only after these predictions")


@pytest.mark.long
def test_labels_that_begin_late_are_no_spike_of_false_flags():
    engine = Engine(config_of({"unlabeled": UNLESS_FLAGGED}).monitoring)
    (command,) = replace(PAYMENTS, labeled_at=FEEDS["late start"][0]).commands(time_of([100]))
    assert not [c for c in engine.apply(command).transitions if "Spike" in c.subject.name]


def test_a_history_of_labels_that_is_loaded_after_the_predictions_keeps_its_delays():
    payments = replace(WORLD, recall=lambda day: np.where(day < 160, 0.8, 0.4)).payments(0, DAYS)
    end = int(time_of(DAYS))
    settings = {"windows": ["30d"], "unlabeled": UNLESS_FLAGGED, "alerts": []}
    (command,) = payments.commands([end])
    (labels,), (rows,) = command.outcomes, command.unlabeled
    labels = replace(labels, processed_at=np.full(len(labels), end))
    rows = replace(rows, processed_at=np.where(rows.sign < 0, end, rows.processed_at))
    rows = rows[np.argsort(rows.processed_at, kind="stable")]
    engine = Engine(config_of(settings).monitoring)
    engine.apply(replace(command, outcomes=[labels], unlabeled=[rows]))
    engine.apply(Tick(end))
    assert holds(engine.snapshot().models["default"], "30d", "recall", 0.4)


def test_negatives_that_waited_months_are_not_set_beside_this_weeks_positives():
    monitor = Stepped("{windows: [1h, 1000], unlabeled: negative, label_wait: 30d, alerts: []}")
    for day in range(40):
        flagged = 20 if day < 25 else 80
        rows = [{"id": f"{day} {n}", "prediction": int(n < flagged)} for n in range(200)]
        monitor.send(*rows, *({"id": f"{day} {n}", "label": 1} for n in range(10)))
        monitor.wait(86_400)
    window = monitor.window("1000")
    assert window["classes"]["1"]["precision"] is None and window["reason"]


def test_flags_with_fewer_chargebacks_than_the_scores_just_below_them_seem_blocked():
    went_through = ~PAYMENTS.flagged | (CHANCE < 0.15)
    whole = Selection(
        model_of(PAYMENTS, np.where(went_through, REPORTED_AT, NEVER), "negative"), "all"
    )
    assert whole.value("precision", "1") is None and UNLESS_FLAGGED in whole.basis.reason
    assert holds(
        model_of(PAYMENTS, REPORTED_AT, "negative"), "all", "precision", truth("precision")
    )


def test_where_only_errors_are_labeled_the_reason_says_so():
    monitor = Stepped("{windows: [all], classes: [a, b, c], alerts: []}")
    monitor.send(
        *(
            {"prediction": "abc"[n % 3], "label": None if n % 5 else "bca"[n % 3]}
            for n in range(900)
        )
    )
    window = monitor.window("all")
    assert window["accuracy"] is None and window["reason"].startswith("only errors get a label")
