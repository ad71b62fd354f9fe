import numpy as np
import pytest
from scipy import stats

from monitor.stats.confusion import OneAgainstRest
from monitor.stats.histogram import Histograms
from monitor.stats.intervals import delong, wilson
from monitor.stats.metrics import CLASS_METRICS, ClassSample
from monitor.stats.ranking import rank


def auc_intervals(scores, labels, budget=2048):
    """One interval for each row of scores."""
    groups = np.repeat(np.arange(len(scores)), len(labels))
    flat, positive = scores.ravel(), np.tile(labels, len(scores))
    bins = Histograms.of(flat, positive, np.ones(len(flat), int), groups, budget)
    return np.array([delong(each.auc, each.variance) for each in rank(bins, len(scores))])


def direct_delong(scores, labels):
    wins = (np.sign(scores[labels][:, None] - scores[~labels]) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / len(wins.mean(axis)) for axis in (0, 1))
    return np.clip(stats.norm.interval(0.95, wins.mean(), np.sqrt(variance)), 0, 1)


def coverage(intervals, truth):
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("hits, cases", [(0, 1), (1, 1), (0, 50), (24, 32), (3, 10**6), (99, 100)])
def test_wilson_agrees_with_scipy(hits, cases):
    expected = stats.binomtest(hits, cases).proportion_ci(method="wilson")
    assert wilson(hits, cases) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize("rate, cases", [(0.5, 40), (0.9, 100), (0.99, 1000), (0.001, 20_000)])
def test_wilson_covers_the_true_rate(rate, cases):
    draws = np.random.default_rng(0).binomial(cases, rate, 4000).tolist()
    assert 0.93 < coverage([wilson(hits, cases) for hits in draws], rate) < 0.975


def test_the_interval_of_f1_covers_the_true_f1():
    draws = np.random.default_rng(0).multinomial(300, [0.24, 0.12, 0.08, 0.56], 2000).tolist()
    found = [CLASS_METRICS["f1"].interval(ClassSample(OneAgainstRest(*each))) for each in draws]
    assert 0.93 < coverage(found, 12 / 17) < 0.97


@pytest.mark.parametrize(
    "digits, size, tolerance",
    [(0, 300, 1e-12), (9, 300, 1e-12), (9, 4000, 1e-4)],
    ids=["ties", "distinct", "more scores than bins"],
)
def test_delong_from_bins_agrees_with_all_pairs(digits, size, tolerance):
    random = np.random.default_rng(1)
    labels = random.random(size) < 0.3
    scores = random.normal(labels).round(digits)
    (found,) = auc_intervals(scores[None], labels)
    assert found == pytest.approx(direct_delong(scores, labels), abs=tolerance)


@pytest.mark.parametrize(
    "auc, positives, negatives, least, most",
    [
        (0.75, 100, 300, 0.93, 0.97),
        (0.95, 200, 400, 0.92, 0.97),
        (0.95, 10, 300, 0.72, 0.85),  # too narrow, as the docs and the report's note say
    ],
)
def test_how_often_delong_covers_the_true_auc(auc, positives, negatives, least, most):
    labels = np.arange(positives + negatives) < positives
    shift = np.sqrt(2) * stats.norm.ppf(auc)
    scores = np.random.default_rng(2).normal(shift * labels, size=(1000, len(labels)))
    assert least < coverage(auc_intervals(scores, labels), auc) < most


def test_one_positive_gives_no_auc_interval():
    assert auc_intervals(np.array([[0.9, 0.1, 0.2]]), np.array([True, False, False]))[0] is None
