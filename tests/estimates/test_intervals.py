"""Intervals hold the truth where delays are real, or the labels cannot tell; or there is none."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import estimates, real
from benchmarks.estimates import LATE, YEAR, judged, played, readings, views, width
from benchmarks.fraud_world import ATTACK, Constant, Delay, World, time_of
from benchmarks.real_pages import blocked
from monitor.figures.selection import Selection
from monitor.outputs.window import estimate_of
from monitor.times import NEVER
from tests.support.reading import report

pytestmark = pytest.mark.long
needs_data = pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")


def reason_of(model):
    return estimate_of(Selection(model, "30d"))["reason"]


@needs_data
@pytest.mark.parametrize(("series", "error"), [("35-59", 0.0136), ("80+", 0.0162)])
def test_real_delays(series, error):
    """The errors are those of a ladder that knows no weekday."""
    rows = estimates.real_readings(series, seed=1, step=5.29)
    *_, coverage, given = judged(rows, 0.8)
    assert (coverage >= 0.9, given) == (True, 1)
    assert width(rows) < 0.085
    assert estimates.mean_error(rows, 0.8) < error


@needs_data
def test_real_delays_from_two_files(tmp_path):
    tables = real.hospital("80+").tables(int(time_of(200.8)))
    for name, table in zip("ab", tables, strict=True):
        table.write_parquet(tmp_path / f"{name}.parquet")
    found = report(tmp_path / "a.parquet", tmp_path / "b.parquet", **estimates.REAL)
    estimated = found["models"]["default"]["windows"]["14d"]["estimated"]
    low, high = estimated["classes"]["1"]["intervals"]["recall"]
    assert 0.7 < low < 0.8 < high < 0.9


def test_an_estimate_is_the_same_whenever_it_was_read_before():
    payments = World(legitimate=100).payments(0, 121)
    often, once = (
        [readings(model, "30d") for model in played(payments, np.array(days), LATE)][-1]
        for days in ([60, 119.5, 120.2, 120.6], [120.6])
    )
    assert often == pytest.approx(once, rel=1e-9)


@pytest.mark.parametrize(
    ("world", "day", "truth"),
    [
        (ATTACK, 187, 120 * 30 / (150 * 30 + 60 * 7)),
        (*estimates.BROKEN_ASSUMPTIONS["Delays of misses grew by half 30 days ago"], 0.8),
    ],
    ids=["a young attack", "longer delays"],
)
def test_where_the_labels_cannot_tell_it_reaches_down_to_the_truth(world, day, truth):
    world, days = replace(world, legitimate=300), np.array([day])
    rows = [readings(*views(world, seed, days, LATE), "30d") for seed in range(15)]
    assert judged(rows, truth)[3] >= 0.8
    assert np.mean([high - value for _, value, _, high in rows]) < 0.035


def test_auc_allows_for_misses_that_are_still_to_come():
    for _, window, rows, truth in estimates.auc_after_a_break(runs=10, days=(194, 240)):
        assert judged(rows, truth)[3] >= 0.9
        assert width(rows) < {"30d": 0.2, "all": 0.05}[window]


@pytest.mark.parametrize("unlabeled", ["negative", "negative_unless_flagged", None])
def test_scores_that_start_to_be_blocked(unlabeled):
    world = replace(estimates.REVIEWED, legitimate=600, specificity=Constant(0.75))
    payments = (world if unlabeled else replace(world, audit=Constant(1))).payments(0, 136)
    models = played(blocked(payments, 100), [99, 115, 135], LATE | {"unlabeled": unlabeled})
    before, partly, wholly = ((readings(m, "30d", "precision"), reason_of(m)) for m in models)
    assert before[1] is None
    assert "the highest scores" in wholly[1]
    assert np.isnan(wholly[0][1])
    if unlabeled == "negative":
        assert "set `unlabeled: negative_unless_flagged`" in partly[1]
    else:
        labeled, _, low, high = partly[0]
        assert labeled < low < 120 / 270 < high


def test_blocked_scores_are_noticed_where_only_positives_ever_got_a_label():
    payments = estimates.REVIEWED.payments(0, 116)
    payments = replace(payments, labeled_at=np.where(payments.fraud, payments.labeled_at, NEVER))
    before, after = map(reason_of, played(blocked(payments, 105), [104, 115], LATE))
    assert before is None
    assert "if they are blocked" in after


def test_a_flood_of_false_flags_is_not_taken_for_blocked_ones():
    payments = World(legitimate=500, passed_delay=Delay(Constant(1), 0.5)).payments(0, 100)
    payments = replace(
        payments,
        labeled_at=np.where(payments.fraud, payments.labeled_at, NEVER),
        score=np.where(
            ~payments.fraud & (payments.predicted_at > time_of(94)), 0.999, payments.score
        ),
    )
    (model,) = played(payments, [100], LATE)
    assert readings(model, "30d", "precision")[1] < 0.6


@pytest.mark.parametrize("metric", estimates.CHARGEBACK_TRUTHS)
def test_chargebacks_have_an_estimate_long_before_the_wait_is_over(metric):
    models = [next(played(estimates.chargebacks(seed, 121), [120], YEAR)) for seed in range(6)]
    rows = [readings(model, "30d", metric) for model in models]
    *_, coverage, given = judged(rows, estimates.CHARGEBACK_TRUTHS[metric])
    assert (coverage > 0.8, given) == (True, 1)


def test_chargebacks_from_two_files_give_segments_their_true_negatives_at_once(tmp_path):
    world = replace(estimates.CHARGEBACKS, regions=2, legitimate=980, specificity=Constant(0.94))
    tables = estimates.chargebacks(0, 140, world).tables(int(time_of(140)))
    for name, table in zip("ab", tables, strict=True):
        table.write_parquet(tmp_path / f"{name}.parquet")
    found = report(tmp_path / "a.parquet", tmp_path / "b.parquet", segments=["region"], **YEAR)
    window = found["models"]["default"]["windows"]["30d"]
    for figures in window, *window["segments"]["region"].values():
        estimated = figures["estimated"]["classes"]["1"]
        assert estimated["intervals"]["recall"][0] < 0.8 < estimated["intervals"]["recall"][1]
        assert estimated["tn"] > 0.85 * figures["estimated"]["predictions"]


def test_flags_that_get_only_chargebacks_say_nothing_of_the_blocked_ones():
    payments = estimates.chargebacks(0, 151, replace(estimates.CHARGEBACKS, frauds=Constant(60)))
    payments = replace(payments, labeled_at=np.where(payments.fraud, payments.labeled_at, NEVER))
    for model in played(payments, [150], YEAR | {"windows": ["7d", "30d"]}):
        for window in "7d", "30d":
            assert np.isnan(readings(model, window, "precision")[1])
        assert "label a sample of them" in reason_of(model)
