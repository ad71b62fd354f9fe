"""A canary whose cases get labels more or less often than those of the version beside it."""

import numpy as np
import polars as pl
import pytest

from monitor.stats.side_by_side import SideBySide
from tests.versions.world import log, replayed, story

CANARY = {0: {"v1": 1}, 12: {"v1": 0.85, "v2": 0.15}}


def spikes(folder, recall, of_canary, of_others):
    """Each side has the shares of its flagged and its passed cases that get a label."""
    rows = log(CANARY, {"v1": 0.7, "v2": recall}, days=24, a_day=1500, late=0.1)
    made = rows.filter(pl.col("label").is_null()).sort("id")
    is_canary, is_passed = (made["model_version"] == "v2").to_numpy(), made["score"] < 0.5
    share = np.array([of_others, of_canary])[is_canary * 1, is_passed.to_numpy() * 1]
    is_chosen = np.random.default_rng(1).random(len(made)) < share
    is_kept = rows["label"].is_null().to_numpy() | is_chosen[rows["id"].to_numpy()]
    status = replayed(folder, rows.filter(is_kept))
    return story(status) + story(status, "FalsePositiveSpike")


@pytest.mark.parametrize(
    ("of_canary", "of_others"),
    [((1, 0.5), (1, 0.05)), ((1, 0.05), (1, 0.5)), ((1, 0.3), (0.3, 0.3)), ((0.3, 0.3), (1, 0.3))],
    ids=["more audits", "fewer audits", "more reviews", "fewer reviews"],
)
def test_an_equal_canary_does_not_page(tmp_path, of_canary, of_others):
    assert spikes(tmp_path, 0.7, of_canary, of_others) == []


@pytest.mark.parametrize("of_others", [(1, 0.05), (0.1, 0.05)])
def test_a_bad_canary_pages_though_it_gets_more_labels(tmp_path, of_others):
    state, day, summary = spikes(tmp_path, 0.35, (1, 0.5), of_others)[0]
    assert state == "firing" and 12 < day < 18 and summary.startswith("Since version v2")


@pytest.mark.parametrize("audit", [0, 0.05])
def test_the_evidence_stays_low_in_periods_with_few_labels(audit):
    random = np.random.default_rng(0)

    def side(cases, audit):
        tp, fp, fn, tn = random.multinomial(cases, [0.05, 0.02, 0.05, 0.88], 32).T
        found, audited = random.binomial([fn, tn], audit)
        return np.array([tp, found, tp + fp, tp + fp, fn + tn, audited], float)

    logs = [SideBySide(side(30, 0.5), side(270, audit)).log_evidence for _ in range(200)]
    assert max(logs) < np.log(100)
