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
from tests.support.stepped import TP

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
