import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.scores import SHAPES, labeled_scores
from monitor.config.models import ModelSettings
from monitor.stats.histogram import Histograms, order_keys
from monitor.stats.ranking import Ranking

BUDGET = ModelSettings().auc_bins

any_score = st.floats(allow_nan=False, allow_infinity=False) | st.floats(0, 1)
samples = st.lists(st.tuples(st.booleans(), any_score), min_size=1, max_size=200)


def binned(positive, scores, budget, weight=1):
    weights, segments = np.full(len(scores), weight), np.zeros(len(scores), int)
    return Histograms.of(np.array(scores), np.array(positive), weights, segments, budget)


def exact_auc(positive, scores):
    return roc_auc_score(positive, np.unique(scores, return_inverse=True)[1])


@pytest.mark.long
@pytest.mark.parametrize("shape", SHAPES)
def test_auc_is_within_a_ten_thousandth_with_no_tuning(shape):
    positive, scores = labeled_scores(shape, 300_000)
    parts = [binned(positive[start::10], scores[start::10], BUDGET) for start in range(10)]
    bins = Histograms.merged(parts, BUDGET)
    ranking = Ranking(bins, 1)
    assert len(bins) <= BUDGET
    error = abs(ranking.auc[0] - roc_auc_score(positive, scores))
    assert error <= min(1e-4, ranking.error_bound[0] + 1e-12)
    assert ranking.average_precision[0] == approx(
        average_precision_score(positive, scores), abs=1e-3
    )


def test_the_bound_reports_scores_crowded_into_one_bin():
    positive, scores = labeled_scores("spread over 0..1", 50_000)
    scores[5000:] = 0.3 + 1e-8 * scores[5000:]
    ranking = Ranking(binned(positive, scores, BUDGET), 1)
    assert abs(ranking.auc[0] - roc_auc_score(positive, scores)) <= ranking.error_bound[0]


@given(samples, st.sampled_from([2, 16, 256]))
def test_the_bound_always_holds_and_is_zero_while_the_scores_fit(sample, budget):
    positive, scores = zip(*sample, (True, 0.5), (False, -0.0), strict=True)
    ranking = Ranking(binned(positive, scores, budget), 1)
    assert abs(ranking.auc[0] - exact_auc(positive, scores)) <= ranking.error_bound[0] + 1e-12
    assert ranking.error_bound[0] == 0 or len(set(scores)) > budget


@given(st.lists(samples, min_size=2, max_size=5))
def test_bins_do_not_depend_on_order_or_batching(batches):
    whole = binned(*zip(*(row for batch in batches for row in batch), strict=True), 16)
    merged = Histograms.merged([binned(*zip(*rows, strict=True), 16) for rows in batches[::-1]], 16)
    for column in ("low", "high", "negatives", "positives"):
        assert getattr(merged, column).tolist() == getattr(whole, column).tolist()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("budget", [16, 5000])
def test_cases_in_the_order_of_their_segments_give_the_same_bins(shape, budget):
    positive, scores = labeled_scores(shape, 4000)
    segments, scores = np.repeat([0, 2, 3, 7], [1500, 1, 499, 2000]), scores.astype(float)
    scores[::50], positive[1501:2000] = np.nan, False
    ordered, backwards = (
        Histograms.of(
            scores[::step], positive[::step], np.ones(4000, int), segments[::step], budget
        )
        for step in (1, -1)
    )
    for column in ("segment", "level", "low", "high", "negatives", "positives"):
        assert getattr(ordered, column).tolist() == getattr(backwards, column).tolist()


@given(samples, samples, st.sampled_from([4, 1000]))
def test_scores_that_are_taken_back_leave_no_negative_count(kept, taken_back, budget):
    positive, scores = zip(*kept, (True, 0.5), (False, 0.25), strict=True)
    gone = list(zip(*taken_back, strict=True))
    everything = binned(positive + gone[0], scores + gone[1], budget)
    bins = Histograms.merged([everything, binned(*gone, budget, weight=-1)], budget)
    ranking = Ranking(bins, 1)
    assert min(bins.positives.min(), bins.negatives.min()) >= 0
    assert abs(ranking.auc[0] - exact_auc(positive, scores)) <= ranking.error_bound[0] + 1e-12


def test_a_bin_holds_the_scores_whose_keys_are_equal_at_its_level():
    random = np.random.default_rng(1)
    edges = [-1e300, -1, -5e-324, -0.0, 0, 5e-324, 0.5 - 2**-54, 0.5, 1 - 2**-53, 1, 1e300]
    scores = np.sort([*edges, *random.normal(0.5, 1, 300), *random.random(300) ** 40])
    for budget in 2, 3, 5, 16, 64, 300, 607:
        bins = binned(scores > 0.7, scores, budget)
        keys = order_keys(scores) >> np.uint64(bins.level[0] - 1)
        sizes = np.unique(keys, return_counts=True)[1]
        assert (bins.negatives + bins.positives).tolist() == sizes.tolist()


@pytest.mark.parametrize("segments", [1, 2, 300])
def test_a_large_merge_of_renumbered_parts_gives_the_bins_of_its_cases(segments):
    random, size = np.random.default_rng(0), 240_000
    scores, weights = random.random(size), random.integers(1, 5, size).astype(float)
    segment = (random.random(size) ** 4 * segments).astype(int)  # the first are large
    ids = random.integers(-1, segments, segments) if segments > 2 else np.arange(segments)[::-1]

    def bins(rows, numbers, budget):
        cases = scores[rows], scores[rows] > 0.7, np.ones(len(rows), int), numbers[rows]
        return Histograms.of(*cases, budget, {"weight": weights[rows]})

    parts = [bins(rows, segment, size) for rows in np.split(np.arange(size), [0, 10, 90_000])]
    merged = Histograms.merged([part.renumbered(ids) for part in parts], 64)
    whole = bins(np.flatnonzero(ids[segment] >= 0), ids[segment], 64)
    for column in ("segment", "level", "low", "high", "negatives", "positives"):
        assert getattr(merged, column).tolist() == getattr(whole, column).tolist()
    assert merged.sums["weight"].tolist() == whole.sums["weight"].tolist()
