import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from monitor.stats.baseline import Baseline
from monitor.stats.credit import INITIAL_CREDIT, TimeCredit
from monitor.stats.spike import RISES, Blocks, SpikeTest
from monitor.times import DAY


def blocks_of(misses, cases=1, credit=2e-5):
    counts = np.array([np.broadcast_to(cases, len(misses)), misses], float)
    return Blocks(counts, counts[0] * credit, np.arange(len(misses)))


def textbook_alarm(misses, cases, rate, credit):
    """The recursion as it is written, with SciPy's likelihoods."""
    raised = RISES * rate / (1 - rate + RISES * rate)
    ratios = np.exp(
        binom.logpmf(misses[:, None], cases, raised) - binom.logpmf(misses[:, None], cases, rate)
    )
    statistics = np.zeros(len(RISES))
    for number, ratio in enumerate(ratios, 1):
        statistics = (statistics + cases * credit) * ratio
        if statistics.mean() >= 1:
            return number
    raise AssertionError("the stream is too short")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("rate", "cases"), [(0.02, 1), (0.1, 1), (0.6, 1), (0.1, 30), (0.1, 9000)])
def test_the_alarm_comes_where_the_textbook_recursion_has_it(seed, rate, cases):
    rates = np.repeat([rate, 1.6 * rate], [5000, 10_000 // cases + 1])
    misses = np.random.default_rng(seed).binomial(cases, rates)
    test = SpikeTest(Baseline(rate))
    assert test.update(blocks_of(misses, cases)) == textbook_alarm(misses, cases, rate, 2e-5)
    assert test.firing


@pytest.mark.parametrize("seed", range(5))
def test_the_onset_is_the_maximum_likelihood_one(seed):
    misses = np.random.default_rng(seed).binomial(1, np.repeat([0.1, 0.3], 3000))
    test = SpikeTest(Baseline(0.1))
    seen = misses[: test.update(blocks_of(misses))]
    raised = RISES * 0.1 / (0.9 + RISES * 0.1)
    backward = binom.logpmf(seen[::-1, None], 1, raised) - binom.logpmf(seen[::-1, None], 1, 0.1)
    length = backward.cumsum(axis=0).max(axis=1).argmax() + 1
    incident = test.incident
    assert (incident.cases, incident.misses) == (length, seen[-length:].sum())
    assert incident.began == len(seen) - length


@pytest.mark.parametrize(("rate", "credit"), [(1e-6, 2e-5), (0.1, 1.0)])
def test_credit_alone_raises_no_alarm(rate, credit):
    test = SpikeTest(Baseline(rate))
    test.update(blocks_of(np.zeros(300_000), credit=credit))
    assert not test.firing


@pytest.mark.filterwarnings("error")
def test_enormous_blocks_stay_within_the_floats():
    test = SpikeTest(Baseline(0.1))
    assert test.update(blocks_of([0, 0, 1e6, 1e7, 0], cases=1e7)) == 4
    assert (test.firing, test.incident.cases, test.incident.misses) == (True, 1e7, 1e7)
    assert test.update(blocks_of([1e6], cases=1e7)) == 1
    assert not test.firing


@given(st.lists(st.tuples(st.integers(0, 60 * DAY), st.integers(1, 6000)), min_size=1, max_size=9))
def test_time_credit_is_never_paid_before_it_accrues(batches):
    waits, sizes = zip(*batches, strict=True)
    times = np.repeat(np.cumsum(waits), sizes)
    paid = TimeCredit(30 * DAY).pay(times)
    assert (paid > 0).all()
    assert (paid.cumsum() <= INITIAL_CREDIT + (times - times[0]) / (30 * DAY)).all()
    in_pieces = TimeCredit(30 * DAY)
    pieces = [in_pieces.pay(batch) for batch in np.split(times, np.cumsum(sizes)[:-1])]
    np.testing.assert_allclose(np.concatenate(pieces), paid, rtol=1e-9)


def test_time_credit_is_all_paid_in_the_long_run():
    paid = TimeCredit(10**9).pay(np.arange(4_000_000) * 1000)
    assert math.isclose(paid[-1], 1e-6, rel_tol=0.02)
