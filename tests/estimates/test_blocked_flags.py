"""The advice on `unlabeled`, in a world of chargebacks where flagged payments fare differently."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.estimates import CHARGEBACK_TRUTHS, CHARGEBACKS, played, readings
from benchmarks.fraud_world import Constant
from monitor.figures.reason import text_of
from monitor.figures.selection import Selection
from monitor.times import DAY, NEVER
from tests.support.reports import files_of, report
from tests.support.stepped import FN, FP, Stepped

WORLD = replace(CHARGEBACKS, legitimate=400, specificity=Constant(0.85))
NEGATIVE, UNLESS_FLAGGED = "`unlabeled: negative`", "`unlabeled: negative_unless_flagged`"


def model_of(reviewed, passing, unlabeled=None, window="30d"):
    """Of the flagged payments, one share is reviewed and another goes through unreviewed."""
    payments, random = WORLD.payments(0, 201), np.random.default_rng(1)
    chance = random.random(len(payments.score))
    delays = (WORLD.passed_delay.draw(random, chance) * DAY).astype(np.int64)
    is_reported = payments.fraud & (chance < reviewed + passing)
    reported_at = np.where(is_reported, payments.predicted_at + delays, NEVER)
    labeled_at = np.where(payments.flagged & (chance >= reviewed), reported_at, payments.labeled_at)
    settings = {"windows": [window], "unlabeled": unlabeled, "alerts": []}
    (model,) = played(replace(payments, labeled_at=labeled_at), [200], settings)
    return model


def reason_of(model):
    return text_of(Selection(model, "30d").view("1").estimate.reason(0))


@pytest.mark.parametrize(
    ("reviewed", "passing", "advice"),
    [
        (1, 0, [NEGATIVE]),
        (0.1, 0, [UNLESS_FLAGGED]),
        (0.6, 0, [UNLESS_FLAGGED]),
        (0, 0, [UNLESS_FLAGGED]),
        (0, 1, [NEGATIVE, UNLESS_FLAGGED]),
        (0, 0.6, [NEGATIVE, UNLESS_FLAGGED]),
        (0.1, 0.9, [NEGATIVE, UNLESS_FLAGGED]),
    ],
)
def test_the_hint_names_the_setting_or_asks(reviewed, passing, advice):
    reason = reason_of(model_of(reviewed, passing))
    assert [setting for setting in (NEGATIVE, UNLESS_FLAGGED) if setting in reason] == advice
    assert ("Are flagged cases blocked" in reason) == (len(advice) == 2)


def test_a_window_without_flags_gets_the_same_hint():
    view = Selection(model_of(0, 0, window="5m"), "5m").view("1")
    assert UNLESS_FLAGGED in view.estimate.reason(0).text


@pytest.mark.parametrize("reviewed", [0, 0.1, 0.6])
def test_blocked_payments_are_not_counted_as_false_flags(reviewed):
    model = model_of(reviewed, 0, "negative")
    assert UNLESS_FLAGGED in reason_of(model)
    assert np.isnan(readings(model, "30d", "precision")[1])
    assert Selection(model, "30d").value("precision", "1") is None


@pytest.mark.parametrize(
    ("reviewed", "passing", "unlabeled"),
    [(0.1, 0, "negative_unless_flagged"), (0, 1, "negative"), (0.1, 0.9, "negative")],
)
def test_with_the_right_setting_the_intervals_hold_the_truth(reviewed, passing, unlabeled):
    model = model_of(reviewed, passing, unlabeled)
    truths = CHARGEBACK_TRUTHS | {"precision": 32 / (32 + 60), "specificity": 0.85}
    for name, truth in truths.items():
        _, _, low, high = readings(model, "30d", name)
        assert low < truth < high


def test_with_every_flag_blocked_it_asks_for_a_sample():
    assert "review a sample" in reason_of(model_of(0, 0, "negative_unless_flagged"))


def test_true_negatives_are_in_the_estimate_long_before_their_wait_ends():
    monitor = Stepped("unlabeled: negative_unless_flagged")
    monitor.send(*({"id": number, "score": 0.1} for number in range(100)))
    monitor.send(*({"id": number, "label": 1} for number in range(20)), FP)
    assert monitor.counts("30d") == (0, 1, 20, 0)
    estimate = Selection(monitor.durable.snapshot().models["default"], "30d").view("1").estimate
    assert estimate.column("tn", 1).values[0] == pytest.approx(80)


def test_scores_are_not_said_to_rank_in_reverse_where_only_errors_get_a_label(tmp_path):
    unlabeled = [{"id": number, "score": 0.9 if number % 2 else 0.1} for number in range(900)]
    assert "in reverse" in " ".join(report(*files_of(tmp_path, [FN, FP] * 40)).split())
    text = " ".join(report(*files_of(tmp_path, [FN, FP] * 40 + unlabeled)).split())
    assert "in reverse" not in text
