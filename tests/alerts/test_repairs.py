"""A break that raises one error lowers the other, and its repair is no spike of that one."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fraud_world import Payments, day_of, time_of
from monitor.config.loading import config_of
from monitor.engine.commands import Accept
from monitor.engine.engine import Engine
from monitor.times import DAY, HOUR

MISSES, FALSE_FLAGS = "FalseNegativeSpike", "FalsePositiveSpike"


def traffic(offsets, days, delays=(1, 1), a_day=600):
    """From each day of `offsets` on, the log odds of the scores are off by so much.

    `delays` are the mean ones of the passed and of the flagged.
    """
    chance = np.random.default_rng(1)
    day = np.sort(chance.random(a_day * days) * days)
    odds = chance.normal(-0.3, 1.5, len(day))
    fraud = chance.random(len(day)) < 1 / (1 + np.exp(-odds))
    odds += np.array([0, *offsets.values()])[np.searchsorted([*offsets], day)]
    times = time_of(day)
    payments = Payments(times, times, fraud, 1 / (1 + np.exp(-odds)), np.zeros(len(day), int))
    delay = chance.exponential(np.take(delays, payments.flagged)).astype(int)
    return replace(payments, labeled_at=times + delay)


def spikes(payments, ends, accepted=None):
    """The starts and ends of incidents. That rule's is accepted after the first batch."""
    engine, commands = Engine(config_of({}).monitoring), [*payments.commands(time_of(ends))]
    commands[1:1] = [Accept("default", accepted, None, None)] if accepted else []
    found = (change for command in commands for change in engine.apply(command).transitions)
    return [
        (change.subject.name, change.state, round(day_of(change.time), 4))
        for change in found
        if "Spike" in change.subject.name and not change.is_update
    ]


@pytest.mark.parametrize(
    "delays", [(1, 1), pytest.param((5 * DAY, 4 * HOUR), marks=pytest.mark.long)]
)
@pytest.mark.parametrize(("offset", "rule"), [(-1.5, MISSES), (1.5, FALSE_FLAGS)])
def test_a_repair_only_resolves(offset, rule, delays):
    found = spikes(traffic({20.3: offset, 40.3: 0}, 46, delays), [46])
    assert [change[:2] for change in found] == [(rule, "firing"), (rule, "resolved")]


@pytest.mark.long
def test_a_repair_that_goes_too_far_pages_until_it_is_mended():
    found = spikes(traffic({10.3: 1.5, 20.3: -1.5, 22.3: 0}, 26), [26])
    (_, _, fired), (_, _, resolved) = (change for change in found if change[0] == MISSES)
    assert 20.3 < fired < 20.8 and 22.3 < resolved < 23.5


@pytest.mark.long
def test_a_return_from_a_trade_that_was_accepted_pages():
    found = spikes(traffic({10.3: 1.5, 24.3: 0}, 27), [12, 27], accepted=FALSE_FLAGS)
    assert found[-1][:2] == (MISSES, "firing") and 24.3 < found[-1][2] < 25


@pytest.mark.long
@pytest.mark.parametrize("offset", [-1.5, 1.5])
def test_batches_change_nothing(offset):
    payments = traffic({10.3: offset, 20.3: -offset / 2}, 24)
    assert spikes(payments, np.arange(1, 97) / 4) == spikes(payments, [24])


def rare_misses(seed, rates, days, delay):
    """Of 50 positives a day, 1% are missed; from each day of `rates` on, that share."""
    chance = np.random.default_rng(seed)
    day = np.sort(chance.random(50 * days) * days)
    missed = (
        chance.random(len(day)) < np.array([0.01, *rates.values()])[np.searchsorted([*rates], day)]
    )
    times, delays = time_of(day), chance.exponential(delay * missed + 1).astype(int)
    return Payments(times, times + delays, day > 0, np.where(missed, 0.1, 0.9), 0 * delays)


@pytest.mark.parametrize("delay", [0, 3 * DAY])
def test_rare_misses_resolve_within_days_of_a_repair_and_not_before(delay):
    """To rule out odds of x2.25 takes 16 healthy misses, which is a month here."""
    found = spikes(rare_misses(3, {60: 0.12, 74: 0.01}, 90, delay), [90])
    (_, _, fired), (_, _, resolved) = (change for change in found if change[0] == MISSES)
    assert 60 < fired < 66 and 74 < resolved < 74 + 12


def resolved_by_the_hour(payments):
    """The day on which its last alert of misses ends, in the test that a daily cycle leads to."""
    engine = Engine(config_of({}).monitoring)
    first, rest = payments.commands(time_of([20, 100]))
    engine.apply(first)
    engine.checkpoint().models["default"].rules[MISSES].modes[1].by_period = True
    *_, last = (c for c in engine.apply(rest).transitions if c.subject.name == MISSES)
    assert last.state == "resolved"
    return day_of(last.time)


def test_an_incident_ends_although_128_hours_hold_only_three_misses():
    assert 55 < resolved_by_the_hour(rare_misses(2, {40: 0.12, 55: 0.01}, 100, 0)) < 67


def test_a_chance_run_of_misses_ends_although_the_baseline_is_somewhat_too_low():
    payments = rare_misses(0, {40: 0.017}, 100, 0)
    payments.score[2050:2055] = 0.1
    assert 41 < resolved_by_the_hour(payments) < 50
