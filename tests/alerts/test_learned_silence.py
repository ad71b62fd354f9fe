"""`silent_for: auto`, on feeds with every kind of schedule."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import real
from benchmarks.fraud_world import Payments, day_of, time_of
from monitor.config.loading import config_of
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.errors import MonitorError
from monitor.store import codec
from monitor.times import NEVER
from tests.alerts.watched import Watched
from tests.support.reports import report_json
from tests.support.stepped import START, TP

AUTO = "models: {fraud: {}}\nalerts: [{name: Stalled, silent_for: auto}]"
DAYS = 140
MADE = np.sort(np.random.default_rng(0).uniform(0, DAYS, 200 * DAYS))


def next_office_hour(day):
    day = np.where(day % 1 > 17 / 24, np.ceil(day), day)
    day = np.where(day % 7 >= 5, np.ceil(day / 7) * 7, day)
    return np.maximum(day, day // 1 + 9 / 24)


# When a prediction gets its label, and the days within which a stop must be seen.
SCHEDULES = {
    "at once": (lambda day: day + 1e-4, 3 / 24),
    "office hours": (next_office_hour, 4.1),
    "a nightly file": (lambda day: day // 1 + 1.1, 1.6),
    "a weekly file": (lambda day: day // 7 * 7 + 7.1, 10.6),
    "two a day": (lambda day: np.where(day * 1e4 % 1 < 0.01, day + 3, np.inf), 5),
}


def feed(labeled, made=MADE):
    labeled_at = np.where(np.isinf(labeled), NEVER, time_of(np.nan_to_num(labeled, posinf=0)) + 1)
    ones = np.ones(len(made), int)
    return Payments(time_of(made), labeled_at, ones > 0, ones * 0.9, ones * 0)


def changes(commands, restarting=False):
    settings = {"windows": [1], "alerts": [{"name": "Stalled", "silent_for": "auto"}]}
    engine, found = Engine(config_of(settings).monitoring), []
    for command in commands:
        found += engine.apply(command).transitions
        if restarting:
            stored = codec.decode(codec.encode(engine.checkpoint()))
            engine = Engine(codec.convert(stored, Checkpoint))
    return found


def warnings(payments, days=DAYS):
    found = changes([*real.commands(payments, days), Tick(int(time_of(days)))])
    return [day_of(change.time) for change in found if change.state == "firing"]


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_is_no_stall_and_its_end_is(name):
    schedule, within = SCHEDULES[name]
    labeled = schedule(MADE)
    (warned,) = warnings(feed(np.where(labeled < 100, labeled, np.inf)))
    assert 100 < warned < labeled[labeled < 100].max() + within


def test_a_monthly_file_warns_once_and_is_then_usual():
    assert len(warnings(feed(MADE // 30 * 30 + 30.1))) == 1


def test_one_outage_does_not_hide_the_next():
    is_out = ((MADE > 40) & (MADE < 45)) | (MADE > 50)
    assert warnings(feed(np.where(is_out, np.inf, MADE))) == pytest.approx([40, 50], abs=0.15)


def test_late_labels_that_run_out_after_the_last_prediction_are_no_stall():
    made = MADE[MADE < 30]
    labeled = made + np.random.default_rng(1).exponential(10, len(made))
    assert warnings(feed(labeled, made)) == []


@pytest.mark.parametrize(("last_label", "expected"), [(np.inf, []), (60, [61 + 1 / 24])])
def test_after_a_pause_the_first_label_may_take_as_long_as_ever(last_label, expected):
    made = MADE[(MADE < 40) | (MADE > 60)]
    labeled = np.where(made + 1 < last_label, made + 1, np.inf)
    assert warnings(feed(labeled, made), 80) == pytest.approx(expected, abs=0.1)


def test_batching_and_restarts_change_nothing():
    made = MADE[(MADE < 30) | ((MADE > 45) & (MADE < 70))]
    labeled = made + np.random.default_rng(1).exponential(2, len(made))
    payments = feed(np.where((labeled > 38) & (labeled < 50), np.inf, labeled), made)
    whole = changes(payments.commands(time_of([80])))
    assert [change.state for change in whole] == ["firing", "resolved"]
    assert 45 < day_of(whole[0].time) < 47
    assert changes(payments.commands(time_of(np.arange(1, 33) * 2.5)), restarting=True) == whole


@pytest.mark.parametrize(("a_day", "expected"), [(200, [20.1]), (4, [22.25]), (1, [])])
def test_it_waits_until_the_predictions_should_have_brought_ten_labels(a_day, expected):
    """From day 20 to day 23 there are no labels, and so many predictions a day."""
    quiet = np.arange(20, 23, 1 / a_day) + 1e-3
    made = np.sort([*MADE[(MADE < 20) | ((MADE > 23) & (MADE < 30))], *quiet])
    made = made[(made % 1 < 0.2) | np.isin(made, quiet)] if a_day < 200 else made
    payments = feed(np.where(np.isin(made, quiet), np.inf, made), made)
    whole = changes(payments.commands(time_of([29.2])))
    assert [day_of(c.time) for c in whole if c.state == "firing"] == pytest.approx(
        expected, abs=0.1
    )
    assert changes(payments.commands(time_of(np.linspace(0.4, 29.2, 25))), restarting=True) == whole


def test_a_feed_that_never_had_a_label_has_no_data():
    monitor = Watched(AUTO)
    monitor.send({"id": 1, "score": 0.9})
    monitor.wait(30 * 86_400)
    assert (monitor.story, monitor.state) == ([], "no_data")


def test_a_feed_that_stops_on_its_first_day_may_be_a_weekly_file():
    monitor = Watched(AUTO)
    monitor.send(TP)
    monitor.wait(10 * 86_400)
    assert monitor.state == "learning"
    monitor.wait(86_400)
    assert monitor.state == "firing"


def test_a_mistyped_limit_names_both_forms():
    with pytest.raises(MonitorError, match="or write auto"):
        config_of({"alerts": [{"name": "Stalled", "silent_for": "automatic"}]})


@pytest.mark.long
@pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")
@pytest.mark.parametrize("series", [None, *real.SERIES])
def test_real_feeds_warn_four_times_a_year_at_most_and_a_stop_is_seen(series):
    payments = real.hospital(series, negatives=0) if series else real.flights()
    is_lost = payments.labeled_at > time_of(360)
    payments = replace(payments, labeled_at=np.where(is_lost, NEVER, payments.labeled_at))
    *false, stop = warnings(payments, 365)
    assert len(false) <= 4 and 360 < stop < 362


def reviews_and_chargebacks(days, seed=0, flags=lambda day: 0.1, a_day=100):
    """With daily and weekly cycles. A flag is reviewed in hours, a miss reported in days."""
    random = np.random.default_rng(seed)
    made = np.sort(random.uniform(0, days, 2 * a_day * days))
    busy = (1 + 0.7 * np.sin(2 * np.pi * made)) * np.where(made % 7 < 5, 0.9, 1.15)
    made = made[2 * random.random(len(made)) < busy]
    flagged = random.random(len(made)) < flags(made)
    labeled = made + np.where(flagged, 0.2, 5) * random.lognormal(0, 0.7, len(made))
    has_label = random.random(len(made)) < np.where(flagged, 0.5, 0.05)
    payments = feed(np.where(has_label, labeled, np.inf), made)
    return replace(payments, score=np.where(flagged, 0.9, 0.1))


def without_labels(payments, of_flagged, start, end=np.inf):
    day = day_of(payments.labeled_at)
    is_lost = (payments.flagged == of_flagged) & (day > start) & (day < end)
    return replace(payments, labeled_at=np.where(is_lost, NEVER, payments.labeled_at))


@pytest.mark.long
def test_chance_gaps_among_ten_labels_a_day_seldom_warn():
    assert sum(len(warnings(reviews_and_chargebacks(365, seed), 365)) for seed in range(20)) <= 5


@pytest.mark.parametrize("kind", ["passed", "flagged"])
def test_it_names_the_kind_of_case_whose_labels_stop(kind):
    payments = without_labels(reviews_and_chargebacks(70), kind == "flagged", 40, 60)
    start, end = whole = changes(payments.commands(time_of([70])))
    assert 41 < day_of(start.time) < 46 and 60 < day_of(end.time) < 61
    assert start.summary.startswith(f"no labels of {kind} cases for")
    assert start.evidence["labels_of"] == end.evidence["labels_of"] == kind
    assert changes(payments.commands(time_of(np.arange(1, 41) * 1.75)), restarting=True) == whole


@pytest.mark.parametrize("share", [0, 0.003, 1], ids=["no flags", "few flags", "only flags"])
def test_a_kind_of_prediction_that_stops_and_returns_is_no_stall(share):
    def flags(day):
        return np.where((day > 30) & (day < 70), share, 0.1)

    assert warnings(reviews_and_chargebacks(90, flags=flags), 90) == []


def test_one_audit_is_no_steady_feed():
    payments = without_labels(reviews_and_chargebacks(70), False, 0, 20)
    assert warnings(without_labels(payments, False, 23), 70) == []


def test_a_stall_of_one_kind_does_not_hide_that_of_all():
    payments = without_labels(without_labels(reviews_and_chargebacks(70), False, 40), True, 60)
    first, worse = changes([*payments.commands(time_of([70])), Tick(int(time_of(70)))])
    assert first.evidence["labels_of"] == "passed"
    assert worse.summary.startswith("Worse: no labels for") and 60 < day_of(worse.time) < 63


def test_a_stall_of_both_kinds_is_one_incident():
    payments = reviews_and_chargebacks(70)
    payments = without_labels(without_labels(payments, False, 40, 55), True, 40, 55)
    assert len(warnings(payments, 70)) == 1


def joined_table(folder, has_label, seed=0):
    """The incidents of rows that have their label or a blank, as `has_label` says."""
    random = np.random.default_rng(seed)
    flagged = random.random(len(MADE)) < 0.1
    is_known = has_label(DAYS - MADE, flagged, random)
    rows = [
        f"{at},{START + round(day * 86_400)},{int(flag)},{'1' * known}"
        for at, (day, flag, known) in enumerate(zip(MADE, flagged, is_known.tolist(), strict=True))
    ]
    (folder / "table.csv").write_text("\n".join(["id,timestamp,prediction,label", *rows]))
    (folder / "rules.yaml").write_text("alerts: [{name: Stalled, silent_for: auto}]")
    found = report_json(folder / "table.csv", "--config", folder / "rules.yaml")
    return found["backtest"]["incidents"]


@pytest.mark.parametrize("are_reviewed", [True, False], ids=["reviewed flags", "blocked flags"])
def test_the_young_rows_of_a_joined_table_are_no_stall(tmp_path, are_reviewed):
    def has_label(age, flagged, random):
        is_reported = (random.random(len(age)) < 0.03) & (5 + random.gamma(3, 8, len(age)) < age)
        return np.where(flagged, are_reviewed, is_reported)

    assert joined_table(tmp_path, has_label) == []


@pytest.mark.parametrize("share", [1, 0.03])
@pytest.mark.parametrize("flags_go_on", [True, False])
def test_events_that_cease_to_carry_their_label_are_a_stall(tmp_path, share, flags_go_on):
    def has_label(age, flagged, random):
        return (random.random(len(age)) < share) & (age > 10) | flagged & flags_go_on

    assert len(joined_table(tmp_path, has_label)) == 1
