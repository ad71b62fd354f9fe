"""Spike rules on traffic that is not independent. benchmarks/real_pages.py has the long runs."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from benchmarks import real
from benchmarks.changing_traffic import after_a_pilot, in_batches, with_an_audit
from benchmarks.fraud_world import PROMPT, Constant, Delay, World, day_of, time_of
from benchmarks.real_pages import (
    a_day_late,
    backlog_cleared,
    blocked,
    first_page,
    first_weeks,
    hours_late,
    pages,
    sampled,
    transitions,
)
from benchmarks.spike_rig import Rig, misses, monitoring_with
from monitor.config.loading import config_of
from monitor.engine.engine import Engine
from monitor.times import NEVER, SECOND
from tests.alerts.watched import Watched, positives

pytestmark = pytest.mark.long
needs_data = pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")


@needs_data
@pytest.mark.parametrize("rule", [{}, {"per": "region"}, {"spike": "false_positives"}])
def test_a_year_of_flights_pages_four_times_at_most(rule):
    assert len(pages(real.flights(), 367, **rule)) <= 4


@needs_data
@pytest.mark.parametrize(("share", "days"), [(0.9, 1), (0.5, 3)])
def test_lost_flags_on_the_flights_page_and_say_what_is_usual(share, days):
    (page,) = pages(real.with_flags_lost(real.flights(), share, 100), 110)
    assert 100 < day_of(page.time) <= 100 + days
    low, high = page.evidence["usual"]["range"]
    assert low < page.evidence["baseline"] < high < page.evidence["rate"]
    assert "It is usually" in page.summary


@needs_data
@pytest.mark.parametrize("spike", ["false_negatives", "false_positives"])
def test_a_daily_cycle_is_learned_when_every_label_takes_a_day(spike):
    rows = real.flights()
    month = rows.where((day_of(rows.predicted_at) >= 120) & (day_of(rows.predicted_at) < 150))
    assert [
        page for page in pages(a_day_late(month), 150, spike=spike) if day_of(page.time) > 124
    ] == []
    if spike == "false_negatives":
        assert 1 < first_page(a_day_late(real.with_flags_lost(month, 0.9, 140)), 140, 5) <= 2.5


@needs_data
@pytest.mark.parametrize("delayed", [a_day_late, partial(real.with_real_delays, series="80+")])
def test_a_young_model_with_late_labels_keeps_its_budget_and_pages_for_a_break(delayed):
    starts, flights = range(15, 335, 50), real.flights()
    runs = [first_weeks(delayed(flights), day) for day in starts]
    found = [
        pages(run, 28, spike=s) for run in runs for s in ("false_negatives", "false_positives")
    ]
    assert sum(map(len, found)) <= len(found) * 28 / 90
    for day in starts:
        broken = first_weeks(delayed(real.with_flags_lost(flights, 0.9, day + 3)), day)
        assert first_page(broken, 3, 8) <= 4


@needs_data
@pytest.mark.parametrize("days", [14, 70])
def test_the_daily_cycle_is_still_known_after_a_long_incident(days):
    found = transitions(real.with_flags_lost(real.flights(), 0.9, 40, 40 + days), 70 + days)
    assert [change.state for change in found if not change.is_update] == ["firing", "resolved"]


@needs_data
@pytest.mark.parametrize("delayed", [lambda payments: payments, hours_late])
def test_the_daily_cycle_is_still_known_after_a_pause(delayed):
    flights = delayed(real.flights())
    day = day_of(flights.predicted_at)
    found = pages(flights.where((day < 110) | (day >= 130)), 160, spike="false_positives")
    assert len([page for page in found if day_of(page.time) > 110]) <= 1


@needs_data
@pytest.mark.parametrize("spike", ["false_negatives", "false_positives"])
@pytest.mark.parametrize(
    "run",
    [partial(in_batches, days=1), partial(in_batches, days=7), after_a_pilot, with_an_audit],
    ids=["nightly", "weekly", "pilot", "audit"],
)
def test_the_flights_stay_within_the_budget_however_they_are_scored(run, spike):
    found = pages(run(real.flights()), 280, spike=spike)
    assert len([page for page in found if day_of(page.time) > 8]) <= 3


@needs_data
def test_an_outage_pages_on_the_night_that_it_is_scored():
    broken = in_batches(real.with_flags_lost(real.flights(), 0.9, 100), 1)
    assert 1.25 <= first_page(broken, 100, 5) < 2.3


@needs_data
def test_a_lasting_fault_is_one_warning_of_drift_through_the_hours_that_hide_it():
    broken = real.with_flags_lost(real.flights(), 0.9, 80, 100)
    engine = Engine(config_of({"alerts": [{"name": "Drift", "drift": "scores"}]}).monitoring)
    found = [c for each in real.commands(broken, 110) for c in engine.apply(each).transitions]
    days = [int(day_of(change.time)) for change in found if not change.is_update]
    assert [day for day in days if day > 3] == [80, 100]


@needs_data
def test_an_outage_pages_at_fifty_predictions_a_day():
    few = sampled(real.flights(), 50)
    assert first_page(real.with_flags_lost(few, 1, 100), 100, 10) < 5


@needs_data
def test_an_outage_pages_on_top_of_an_open_incident():
    def share(day):
        return np.where(day < 108, 0.45, 1)

    found = transitions(real.with_flags_lost(real.flights(), share, 100), 112)
    assert [change.is_update for change in found] == [False, True]
    assert 108 < day_of(found[1].time) < 109.5


@needs_data
def test_a_slow_decline_of_the_flights_is_not_learned_away():
    assert (
        first_page(real.with_flags_lost(real.flights(), lambda d: (d - 60) / 500, 60), 60, 300)
        < 250
    )


@needs_data
@pytest.mark.parametrize("series", real.SERIES)
def test_real_delays_keep_the_budget_and_page_for_a_break(series):
    *false, page = pages(real.hospital(series, broken_from=120, negatives=0), 130)
    assert len(false) <= 1  # of the 3 that are allowed in 450 days
    assert 120 < day_of(page.time) <= 125


def test_an_outage_pages_at_once_after_two_incidents_at_one_time_of_day():
    day = np.arange(0, 8, 1 / 20_000)
    rate = np.where((day > 4) & (day < 6) & (day % 1 > 0.5) & (day % 1 < 0.55), 0.2, 0.1)
    missed = np.random.default_rng(0).random(len(day)) < np.where(day > 7.2, 0.9, rate)
    alarms = Rig(monitoring_with()).feed(missed, time_of(day)).alarms
    starts = [day_of(alarm.time) for alarm in alarms if not alarm.is_update]
    assert starts == pytest.approx([4.51, 5.51, 7.2], abs=0.02)
    assert len(alarms) <= 4  # the first page is of an hour that was mostly healthy, so one is worse


def test_an_outage_pages_on_the_first_day():
    missed = misses(np.random.default_rng(0), (600, 0.2), (60, 1))
    (page,) = Rig(monitoring_with()).feed(missed, np.arange(660) * 60 * SECOND).alarms
    assert page.event < 625


@pytest.mark.parametrize("days", [1, 14], ids=["at once", "over two weeks"])
@pytest.mark.parametrize("rule", [{}, {"baseline": 0.2}], ids=["learned", "given"])
def test_a_cleared_backlog_is_no_spike(days, rule):
    assert pages(backlog_cleared(World().payments(0, 170), 120, days), 170, **rule) == []


@pytest.mark.parametrize("delay", [PROMPT, Delay(Constant(3), 0.5)], ids=["prompt", "late"])
@pytest.mark.parametrize("only_positives", [False, True])
def test_blocking_the_highest_scores_is_no_spike_and_hides_no_break(delay, only_positives):
    world = World(
        legitimate=1000, specificity=Constant(0.95), flagged_delay=PROMPT, passed_delay=delay
    )
    payments = world.payments(0, 70)
    if only_positives:
        payments = replace(
            payments, labeled_at=np.where(payments.fraud, payments.labeled_at, NEVER)
        )
    assert pages(blocked(payments, 40), 70) == []
    broken = real.with_flags_lost(payments, 0.5, 60)
    assert 0 < first_page(blocked(broken, 40), 60, 10) < 5


def test_a_class_that_fails_wholly_is_not_hidden_by_a_mild_incident_of_another():
    monitor = Watched("{classes: [a, b, c], alerts: [{name: Misses, spike: false_negatives}]}")

    def send(count, rate, name):
        rows = positives(count, rate)
        monitor.send(
            *({"label": name, "prediction": name if r["score"] > 0.5 else "c"} for r in rows)
        )

    send(2000, 0.1, "a"), send(2000, 0.1, "b"), send(1000, 0.25, "a"), send(30, 1, "b")
    assert [(each.subject.class_name, each.state) for each in monitor.notified] == [
        ("a", "firing"),
        ("b", "firing"),
    ]
    send(2000, 0.1, "b")
    assert (monitor.notified[-1].subject.class_name, monitor.notified[-1].state) == (
        "b",
        "resolved",
    )


def test_a_rule_says_how_small_a_rise_it_can_see():
    def smallest_rise(cases_a_day):
        monitor = Watched()
        for _ in range(10):
            monitor.send(*positives(cases_a_day, 0.1))
            monitor.wait(86_400)
        return monitor.status()["models"]["default"]["rules"][0]["smallest_rise"]

    few, many = smallest_rise(20), smallest_rise(500)
    assert pytest.approx(many["from"], abs=0.01) == 0.1
    assert 0.12 < many["to"] < 0.14 and few["to"] > 0.17
