"""Intervals against SciPy, against DeLong's formula on all pairs, and by seeded simulation.

`pytest -s tests/stats/test_intervals.py` prints the coverages that docs/measurements.md gives.
"""

import csv

import numpy as np
import pytest
from scipy import stats

from monitor.stats.intervals import auc_interval, wilson
from tests.support.outside import public_data
from tests.support.stepped import FN, FP, TP, Stepped


def normal(spread):
    def draw(random, auc, positives, negatives):
        shift = stats.norm.ppf(auc) * np.hypot(1, spread)
        return random.normal(shift, spread, positives), random.normal(size=negatives)

    return draw


def exponential(random, auc, positives, negatives):
    return random.exponential(auc / (1 - auc), positives), random.exponential(1, negatives)


def some_positives_look_negative(random, auc, positives, negatives):
    stands_out = random.random(positives) < 2 * auc - 1
    return random.random(positives) + stands_out, random.random(negatives)


def two_values(random, auc, positives, negatives):
    return 1.0 * (random.random(positives) < auc), 1.0 * (random.random(negatives) > auc)


# Each draws the scores of positives and of negatives, in arrays of the given shapes, at a true AUC.
SCORES = {
    "normal": normal(1),
    "positives twice as spread": normal(2),
    "positives half as spread": normal(0.5),
    "exponential": exponential,
    "some positives look negative": some_positives_look_negative,
    "two values": two_values,
}


def auc_and_variance(positive, negative):
    """DeLong's estimates from ranks, for each row of scores."""
    m, n = positive.shape[-1], negative.shape[-1]
    ranks = stats.rankdata(np.concatenate([positive, negative], axis=-1), axis=-1)
    beaten = (ranks[..., :m] - stats.rankdata(positive, axis=-1)) / n
    lost_to = (ranks[..., m:] - stats.rankdata(negative, axis=-1)) / m
    return beaten.mean(-1), beaten.var(-1, ddof=1) / m + lost_to.var(-1, ddof=1) / n


def simulate(scores, auc, positives, negatives, samples):
    """The interval's coverage, and its mean width over that of DeLong's."""
    random = np.random.default_rng(2)
    drawn = SCORES[scores](random, auc, (samples, positives), (samples, negatives))
    found, variance = auc_and_variance(*drawn)
    lower, upper = auc_interval(found, variance, positives, negatives)
    assert ((lower >= 0) & (lower <= found) & (found <= upper) & (upper <= 1)).all()
    assert (lower < upper).all()
    covered, width = np.mean((lower <= auc) & (auc <= upper)), np.mean(upper - lower)
    print(f"AUC {auc}, {positives}+{negatives}, {scores}: covers {covered:.1%}, width {width:.3f}")
    return covered, width / np.mean(2 * 1.96 * np.sqrt(variance))


def delong_on_all_pairs(scores, labels):
    wins = (np.sign(scores[labels][:, None] - scores[~labels]) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / len(wins.mean(axis)) for axis in (0, 1))
    return np.clip(stats.norm.interval(0.95, wins.mean(), np.sqrt(variance)), 0, 1)


def shown_auc_interval(scores, labels):
    monitor = Stepped("{windows: [all], alerts: []}")
    pairs = zip(scores.tolist(), labels.tolist(), strict=True)
    monitor.send(*({"score": score, "label": label} for score, label in pairs))
    return monitor.figures()["intervals"]["roc_auc"]


def coverage(intervals, true_value):
    lower, upper = np.transpose(intervals)
    return np.mean((lower <= true_value) & (true_value <= upper))


@pytest.mark.parametrize("hits, cases", [(0, 1), (1, 1), (0, 50), (24, 32), (3, 10**6), (99, 100)])
def test_wilson_agrees_with_scipy(hits, cases):
    expected = stats.binomtest(hits, cases).proportion_ci(method="wilson")
    assert wilson(hits, cases) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize("rate, cases", [(0.5, 40), (0.9, 100), (0.99, 1000), (0.001, 20_000)])
def test_wilson_covers_the_true_rate(rate, cases):
    draws = np.random.default_rng(0).binomial(cases, rate, 4000).tolist()
    assert 0.93 < coverage([wilson(hits, cases) for hits in draws], rate) < 0.975


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("z", [1.959963984540054, 2.5])
def test_wilson_of_arrays_is_that_of_numbers(z):
    random = np.random.default_rng(0)
    cases = (10 ** random.uniform(0, 12, 2000)).astype(np.int64)
    hits = random.integers(0, cases + 1)
    expected = [wilson(*pair, z) for pair in zip(hits.tolist(), cases.tolist(), strict=True)]
    assert np.allclose(np.transpose(wilson(hits, cases, z)), expected, rtol=1e-15, atol=1e-15)
    with np.errstate(invalid="ignore"):
        assert np.isnan(wilson(np.array([0]), np.array([0]), z)).all()


def test_the_interval_of_f1_covers_the_true_f1():
    draws = np.random.default_rng(0).multinomial(300, [0.24, 0.12, 0.08, 0.56], 1000).tolist()
    monitor = Stepped("{windows: [all], alerts: [], segments: [sample]}")
    monitor.send(
        *(
            event | {"sample": sample}
            for sample, (tp, fp, fn, _) in enumerate(draws)  # true negatives do not enter F1
            for event in [TP] * tp + [FP] * fp + [FN] * fn
        )
    )
    segments = monitor.window()["segments"]["sample"].values()
    found = [segment["classes"]["1"]["intervals"]["f1"] for segment in segments]
    print(f"F1: covers {coverage(found, 12 / 17):.1%}")
    assert 0.93 < coverage(found, 12 / 17) < 0.97


@pytest.mark.long
@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("negatives", [10, 100, 1000])
def test_ten_positives_at_a_high_auc_are_covered(scores, negatives):
    covered, _ = simulate(scores, 0.95, 10, negatives, samples=1000)
    assert covered >= 0.94


@pytest.mark.long
@pytest.mark.parametrize("auc", [0.6, 0.8, 0.95, 0.99])
@pytest.mark.parametrize("positives, negatives", [(2, 2), (5, 50), (30, 30), (30, 300), (200, 200)])
def test_other_sizes_and_aucs_are_covered(auc, positives, negatives):
    coverages = [simulate(scores, auc, positives, negatives, samples=1000)[0] for scores in SCORES]
    assert min(coverages) >= 0.9
    assert np.mean(coverages) >= 0.93


@pytest.mark.parametrize(
    "auc, positives, negatives", [(0.7, 10, 100), (0.8, 30, 30), (0.9, 50, 500), (0.95, 150, 150)]
)
def test_the_auc_interval_is_not_much_wider_than_delongs(auc, positives, negatives):
    covered, relative_width = simulate("normal", auc, positives, negatives, samples=1000)
    assert covered > 0.92
    assert relative_width < 1.25


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("variance", [0, 1e-33], ids=["exact", "rounded"])
@pytest.mark.parametrize("auc", [0, 0.5, 1, 1 + 2e-16])
def test_a_sample_without_variance_has_an_interval_that_narrows_with_its_size(auc, variance):
    sizes = np.array([2, 2.5, 30, 1e3, 1e6, 1e9])
    lower, upper = auc_interval(np.full(6, auc), np.full(6, variance), sizes, sizes)
    widths = upper - lower
    assert widths[0] > 0.6 and 0 < widths[-1] < 1e-4
    assert (np.diff(widths) < 0).all()


def test_the_bounds_do_not_jump_as_a_sample_grows():
    sizes = np.arange(20, 200, 0.1)
    bounds = auc_interval(np.full(len(sizes), 0.9), 0.05 / sizes, sizes, sizes)
    assert np.abs(np.diff(bounds)).max() < 1e-3


def test_swapping_the_classes_mirrors_the_interval():
    auc, variance = np.array([1, 0.9, 0.8, 0.6]), np.array([0, 0.004, 0.002, 0.001])
    positives, negatives = np.array([3, 10, 35, 90]), np.array([9, 500, 40, 70])
    lower, upper = auc_interval(auc, variance, positives, negatives)
    mirrored = auc_interval(1 - auc, variance, negatives, positives)
    np.testing.assert_allclose(mirrored, [1 - upper, 1 - lower], atol=1e-12)


@pytest.mark.filterwarnings("error")
def test_an_undefined_variance_gives_no_auc_interval():
    auc, variance = np.array([1, 0.5, np.nan, np.nan]), np.full(4, np.nan)
    bounds = auc_interval(auc, variance, np.array([1, 1, 0, 0]), np.array([2, 900, 5, 0]))
    assert np.isnan(bounds).all()


def test_one_positive_shows_no_auc_interval():
    assert shown_auc_interval(np.array([0.9, 0.1, 0.2]), np.array([1, 0, 0])) is None


@pytest.mark.parametrize(
    "digits, size, tolerance",
    [(0, 300, 1e-12), (9, 300, 1e-12), (9, 4000, 1e-4)],
    ids=["ties", "distinct", "more scores than bins"],
)
def test_a_large_sample_shows_delongs_interval(digits, size, tolerance):
    random = np.random.default_rng(1)
    labels = random.random(size) < 0.3
    scores = random.normal(labels).round(digits)
    expected = delong_on_all_pairs(scores, labels)
    assert shown_auc_interval(scores, labels) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    "name, label, positive, score",
    [
        ("two_class_example.csv", "truth", "Class1", "Class1"),
        *(("hpc_cv.csv", "obs", each, each) for each in ("VF", "F", "M", "L")),
        ("nfl_games.csv", "result1", "1", "elo_prob1"),
    ],
)
def test_real_predictions_get_exactly_delongs_interval(name, label, positive, score):
    rows = list(csv.DictReader(public_data(name).read_text().splitlines()))
    labels = np.array([row[label] == positive for row in rows])
    scores = np.array([float(row[score]) for row in rows])
    auc, variance = auc_and_variance(scores[labels], scores[~labels])
    found = auc_interval(auc, variance, labels.sum(), (~labels).sum())
    assert found == pytest.approx(stats.norm.interval(0.95, auc, np.sqrt(variance)), abs=1e-12)
