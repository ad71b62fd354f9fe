"""Errors that follow the time of day or of the week are no spike, and a break among them is."""

import numpy as np
import pytest

from benchmarks import real
from benchmarks.cycles import cycle, incidents, traffic
from benchmarks.fraud_world import day_of
from benchmarks.real_pages import YOUNG_STARTS, first_page, first_weeks, pages, transitions
from monitor.stats.trend import PeriodSums


@pytest.mark.long
@pytest.mark.parametrize("size", [0.15, 1])
@pytest.mark.parametrize("peak", [0, 0.25, 0.5, 0.75])
def test_a_daily_cycle_raises_nothing_and_a_later_break_pages(peak, size):
    found = incidents(traffic(lambda day: cycle(day, peak, size) - 3 * (day > 2.5), days=4))
    assert {name for name, _ in found} == {"FalseNegativeSpike", "ScoresDrifted"}
    assert all(2.5 < day < 4 for _, day in found)


@pytest.mark.parametrize("size", [0.15, 1])
def test_scores_that_jump_on_the_first_day_are_no_cycle(size):
    found = dict(incidents(traffic(lambda day: cycle(day, 0.1, size) - 3 * (day > 0.3)))[::-1])
    assert 0.3 < found["ScoresDrifted"] < 0.4 and 0.3 < found["FalseNegativeSpike"] < 2


@pytest.mark.parametrize("seed", range(3))
def test_each_of_two_breaks_on_the_first_day_pages(seed):
    def shift(day):
        return -2 * ((day > 0.2) & (day < 0.3) | (day > 0.7))

    found = incidents(traffic(shift, seed, days=1))
    first, second = (day for name, day in found if name == "FalseNegativeSpike")
    assert 0.2 < first < 0.25 and 0.7 < second < 0.75


def test_batches_change_nothing():
    payments = traffic(lambda day: np.where(day < 1.5, np.sin(2 * np.pi * day), -3), a_day=2000)
    assert incidents(payments, 97) == incidents(payments) != []


def test_batches_do_not_change_the_length_of_the_periods():
    payments = traffic(lambda day: cycle(day, 0, 0.3) - 2 * (day > 2.8), a_day=2000)
    alerts = [{"name": "Spike", "spike": "false_negatives"}]
    assert incidents(payments, 97, alerts=alerts) == incidents(payments, alerts=alerts) != []


@pytest.mark.long
@pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")
@pytest.mark.parametrize("spike", ["false_negatives", "false_positives"])
def test_the_flights_keep_the_budget_of_four_weeks_at_whatever_hour_they_begin(spike):
    starts = YOUNG_STARTS[:24]
    runs = [pages(first_weeks(real.flights(), start), 29, spike=spike) for start in starts]
    assert sum(map(len, runs)) <= len(starts) * 28 / 90


@pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")
def test_an_alarm_against_a_part_of_the_cycle_ends_when_those_hours_return(monkeypatch):
    monkeypatch.setattr(PeriodSums, "has_jumped", lambda sums: sums.cases.shape[1] > 32)
    found = transitions(real.flights(), 10, spike="false_positives")
    assert found[0].evidence["by_prediction"] and found[-1].state == "resolved"
    assert day_of(found[-1].time) < 3


@pytest.mark.long
@pytest.mark.parametrize("a_day", [2000, 10_000])
@pytest.mark.parametrize(
    ("is_high", "known_after"),
    [(lambda day: day % 7 >= 5, 9), (lambda day: (day + 0.41) % 1 < 0.03, 8)],
    ids=["weekends", "a nightly job"],
)
def test_a_rise_that_recurs_is_learned_and_does_not_hide_a_break(is_high, known_after, a_day):
    def shift(day):
        return -0.6 * is_high(day) - 2 * (day > 40.2)

    found = incidents(traffic(shift, a_day=a_day, days=42))
    ((name, day),) = (each for each in found if "Spike" in each[0] and each[1] > known_after)
    assert name == "FalseNegativeSpike" and 40.2 < day < 41


@pytest.mark.long
@pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")
def test_the_cycle_that_a_pilot_hid_is_learned_once_all_traffic_comes():
    flights, notices = real.flights(), []
    day, chance = day_of(flights.predicted_at), np.random.default_rng(0).random(len(flights.score))
    for end in 30.3, 47.6, 64.9, 82.1:
        rows = flights.where(((day >= end) | (chance < 0.02)) & (day < end + 20))
        notices += [c for c in transitions(rows, int(end) + 20) if c.state == "firing"]
    assert len(notices) <= 8
    broken = real.with_flags_lost(rows, 0.9, end + 3)
    assert first_page(broken, end + 3, 4) <= 2


def test_batches_change_nothing_at_the_end_of_a_pilot():
    payments = traffic(lambda day: cycle(day, 0, 1) - 3 * (day > 7.5), a_day=1500, days=10)
    payments = payments.where((day_of(payments.predicted_at) > 5.1) | (np.arange(15_000) % 50 == 0))
    found = incidents(payments)
    assert incidents(payments, 61) == found and 7.5 < dict(found)["FalseNegativeSpike"] < 9


@pytest.mark.long
def test_weekdays_are_no_spike_after_two_weekends_with_fewer_false_flags():
    runs = (
        incidents(traffic(lambda day: -0.6 * (day % 7 >= 5), seed, 2000, 40)) for seed in range(12)
    )
    days = [day for run in runs for name, day in run if name == "FalsePositiveSpike"]
    assert len(days) <= 12 * 40 / 90


@pytest.mark.long
def test_days_that_differ_a_little_do_not_page_many_times_the_budget():
    """The budget allows 15 incidents in these runs. Days differ about as much as by chance."""
    found = []
    for run in range(8):
        shifts = np.random.default_rng(run).normal(0, 0.1, 92)
        found += incidents(traffic(lambda day, of=shifts: of[day.astype(int)], run, 2000, 91))
    assert sum("Spike" in name and day > 7 for name, day in found) <= 22
