"""The promises of a spike rule, on seeded random streams. benchmarks/spike.py has longer ones."""

import numpy as np
import pytest

from benchmarks.spike_rig import Rig, misses, monitoring_with
from monitor.times import DAY, HOUR, SECOND

CASES, BUDGET = 500_000, 5000

pytestmark = pytest.mark.long


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.mark.parametrize("rate", [0.02, 0.1])
@pytest.mark.parametrize("sizes", [None, np.ones(20), 0.7 ** np.arange(20)])
def test_the_budget_is_used_and_not_overspent(random, rate, sizes):
    per = {} if sizes is None else {"per": "region"}
    regions = random.choice(20, CASES, p=sizes / sizes.sum()) if per else None
    rig = Rig(monitoring_with(baseline=rate, false_alarm_every=BUDGET, **per))
    rig.feed(misses(random, (CASES, rate)), regions=regions)
    assert 25 < len(rig.alarms) <= CASES / BUDGET


@pytest.mark.parametrize("grain", [1, DAY])
def test_a_budget_in_time_holds_whether_labels_trickle_or_come_in_batches(random, grain):
    times = np.sort(random.integers(0, 1000 * DAY, CASES)) // grain * grain
    rig = Rig(monitoring_with(baseline=0.1, false_alarm_every="10d"))
    assert 20 < len(rig.feed(misses(random, (CASES, 0.1)), times).alarms) <= 100


def test_the_budget_holds_while_the_baseline_is_barely_known(random):
    monitoring = monitoring_with(false_alarm_every=BUDGET)
    alarms = sum(len(Rig(monitoring).feed(misses(random, (1000, 0.2))).alarms) for _ in range(100))
    assert alarms <= 100 * 1000 / BUDGET


@pytest.mark.parametrize(("raised", "told_cusum"), [(0.2, 137), (0.3, 48), (0.5, 17)])
def test_the_delay_is_close_to_that_of_a_cusum_told_the_new_rate(random, raised, told_cusum):
    monitoring, delays = monitoring_with(baseline=0.1, false_alarm_every=50_000), []
    for _ in range(200):
        first = Rig(monitoring).feed(misses(random, (500, 0.1), (1200, raised))).alarms[0]
        delays += [first.event - 500] if first.event > 500 else []
    assert np.mean(delays) <= 1.25 * told_cusum


@pytest.mark.parametrize("baseline", [0.1, None])
@pytest.mark.parametrize("raised", [0.2, 0.5])
def test_a_long_incident_is_one_alert_and_is_never_learned(random, baseline, raised):
    missed = misses(random, (3000, 0.1), (20_000, raised), (3000, 0.1), (2000, raised))
    rig = Rig(monitoring_with(baseline=baseline, false_alarm_every=10**6)).feed(missed)
    first, end, second = rig.changes
    assert 3000 < first.event < 4500 < 23_000 < end.event < 26_000 < second.event
    assert second.evidence["baseline"] == pytest.approx(0.1, abs=0.015)


def test_a_slow_creep_is_not_learned_as_it_goes(random):
    rates = np.concatenate([np.full(5000, 0.1), np.linspace(0.1, 0.3, 100_000)])
    rig = Rig(monitoring_with(false_alarm_every=10**6)).feed(random.random(len(rates)) < rates)
    assert rates[rig.alarms[0].event] < 0.18
    assert rig.changes[-1].state == "firing"


def test_a_rise_deep_inside_one_huge_batch_is_seen_under_a_budget_in_time(random):
    missed = misses(random, (CASES, 0.1), (1000, 0.3))
    rig = Rig(monitoring_with(baseline=0.1, false_alarm_every="30d"))
    (alarm,) = rig.feed(missed, np.full(len(missed), DAY)).alarms
    assert CASES < alarm.event < CASES + 300


@pytest.mark.parametrize(
    ("rule", "rate"),
    [
        ({"baseline": 0.1, "false_alarm_every": 50_000}, 0.1),
        ({"baseline": 0.01, "false_alarm_every": "30d"}, 0.01),
        ({"baseline": 0.1, "step": "2h"}, 0.1),
        ({}, 0.1),
    ],
)
def test_the_backtest_says_how_long_a_doubling_really_takes(random, rule, rate):
    monitoring, every, said, took = monitoring_with(**rule), 30 * SECOND, [], []
    for run in range(100):
        healthy, rig = 2400 + int(random.integers(240)), Rig(monitoring)
        missed = misses(random, (healthy, rate), (int(120 / rate), 2 * rate))
        times = HOUR + np.arange(len(missed)) * every
        rig.feed(missed[:healthy], times[:healthy])
        said += rig.engine.sensitivities() if run < (1 if "baseline" in rule else 5) else []
        if not rig.alarms:
            took.append(rig.feed(missed[healthy:], times[healthy:]).alarms[0].event - healthy)
    assert np.mean([each.cases for each in said]) == pytest.approx(np.mean(took), rel=0.15)
    assert said[0].duration == pytest.approx(said[0].cases * every, rel=0.01)


@pytest.mark.parametrize("missed", [np.zeros(5000, bool), np.arange(60) == 0])
def test_no_sensitivity_is_claimed_without_a_baseline_to_double(missed):
    assert Rig(monitoring_with()).feed(missed).engine.sensitivities() == []


def test_the_sensitivity_of_a_tiny_baseline_grows_as_misses_get_rarer():
    def cases(rate):
        rule = {"baseline": rate, "false_alarm_every": round(5000 / rate)}
        return Rig(monitoring_with(**rule)).feed(np.zeros(9, bool)).engine.sensitivities()[0].cases

    assert cases(1e-6) == pytest.approx(1000 * cases(1e-3), rel=0.15)
