"""The share of a window's labels that has come."""

import numpy as np
from pytest import approx
from scipy.stats import expon, uniform

from monitor.counts.triangle import AGES
from monitor.stats.chain_ladder import Ladder, development, shares_at, tail
from monitor.stats.daily_ladder import DailyLadder
from monitor.stats.pooling import PooledPeriods, in_parts, variance_of_a_young_rise
from monitor.times import DAY


def test_quick_labels_that_come_early_are_not_taken_for_more_cases():
    """Ten periods of 100 predictions. Four in five get this label, usually at the age of 3."""
    ends, ages = np.array([1, 2, 3, 4]), np.arange(10.0, 0, -1)
    usual = Ladder(np.array([0, 0.02, 1, 1]), np.zeros(4))
    seen = np.array([*[80.0] * 9, 0])  # those of age 2 are here already
    share = in_parts(PooledPeriods(shares_at(usual, ends, ages), np.full(10, 100.0), seen))[0].share
    assert 0.75 < share <= 0.9  # nine tenths have come, and eight were due


def tail_after(days, delays):
    counts = np.diff(delays.cdf(AGES / DAY), prepend=0)[None] * 10_000
    return tail(development(counts, AGES[None] <= days * DAY), AGES, days * DAY)


def test_a_fading_flow_is_carried_on_and_a_steady_one_is_not():
    reached = AGES[AGES <= 60 * DAY][-1] / DAY
    assert tail_after(60, expon(scale=30)).share == approx(expon.cdf(reached / 30), abs=0.02)
    assert tail_after(60, uniform(0, 120)) is None


def by_report_day(counts):
    """Without the labels that come after the last day."""
    days, ages = np.indices(counts.shape)
    return counts * (days + ages < len(counts))


def test_labels_that_rest_at_weekends_are_not_due_then():
    random = np.random.default_rng(0)
    made = np.repeat(np.arange(140), 200)
    came = made + random.geometric(0.25, len(made)) - 1
    came += np.array([0, 0, 0, 0, 0, 2, 1])[came % 7]
    counts = np.zeros((140, 70))
    np.add.at(counts, (made, came - made), 1)
    for today in range(133, 140):
        days = np.arange(today - 6, today + 1)
        shares = DailyLadder(by_report_day(counts[: today + 1])).shares(days, today)
        assert shares.mean() == approx((came <= today)[np.isin(made, days)].mean(), abs=0.03)


def test_past_errors_are_those_of_the_delays_and_not_of_the_rate():
    random, ages, days = np.random.default_rng(0), np.arange(40), np.arange(150)[:, None]

    def error(rate, mean_delay):
        counts = random.poisson(rate * np.exp(-ages / mean_delay) / mean_delay)
        return DailyLadder(by_report_day(counts)).past_error(np.ones(7)) ** 0.5

    assert error(np.where(days < 120, 200, 600), 5) < 0.05
    assert error(200, 5 + 2 * np.sin(days / 8)) > 0.15


def test_a_young_rise_is_allowed_for_only_where_labels_are_to_come():
    exposure, young = np.full(30, 1000.0), np.linspace(1, 0, 30) ** 4
    hidden, complete = (
        variance_of_a_young_rise(PooledPeriods(shares, exposure, 30 * shares), 0)
        for shares in (young, np.ones(30))
    )
    assert (hidden > 0.01, complete) == (True, approx(0, abs=1e-6))
