"""A post that is flagged for any tag is reviewed for all, and its tags go together."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from tests.support.reports import report_json

TAGS, POSTS = ["toxic", "insult", "threat"], 60_000
RANDOM = np.random.default_rng(0)
TIMES = np.sort(RANDOM.uniform(1.7e9, 1.7e9 + 20 * 86400, POSTS))
TRUTH = 0.8 * RANDOM.normal(size=POSTS) + 0.6 * RANDOM.normal(size=(3, POSTS)) > 1.5
SCORES = expit(RANDOM.normal(size=(3, POSTS)) + 2.6 * TRUTH - 2.2)
FLAGS, FORUM = SCORES >= 0.5, RANDOM.integers(2, size=POSTS)
LOT = RANDOM.random(POSTS)


def window_of(folder, audited, rare_flags=None):
    """With `rare_flags` there is a tag that no post has. So many posts are flagged, and wait."""
    tags = TAGS + ["rare"] * (rare_flags is not None)
    is_waiting = np.arange(POSTS) >= POSTS - (rare_flags or 0)

    def table(name, times, columns, rare):
        named = {f"{name}_{tag}": of for tag, of in zip(tags, [*columns, rare], strict=False)}
        return pl.DataFrame({"id": np.arange(POSTS), "timestamp": times, "forum": FORUM} | named)

    files = folder / "scores.parquet", folder / "labels.parquet"
    table("score", TIMES, SCORES, is_waiting * 0.9).write_parquet(files[0])
    labels = table("label", TIMES + 60, TRUTH * 1, 0)
    labels.filter((FLAGS.any(axis=0) | (audited > LOT)) & ~is_waiting).write_parquet(files[1])
    found = report_json(*files, "--tags", ",".join(tags), "--segment", "forum")
    return found["models"]["default"]["windows"]["all"]


def test_an_audit_of_the_other_posts_gives_each_tags_figures(tmp_path):
    window = window_of(tmp_path, audited=0.1)
    for figures, rows in (window, FORUM >= 0), (window["segments"]["forum"]["1"], FORUM == 1):
        for tag, truth, score in zip(TAGS, TRUTH[:, rows], SCORES[:, rows], strict=True):
            found = figures["classes"][tag]
            assert found["recall"] == pytest.approx(recall_score(truth, score >= 0.5), abs=0.05)
            assert found["roc_auc"] == pytest.approx(roc_auc_score(truth, score), abs=0.01)


@pytest.mark.parametrize("rare_flags", [0, 1])
def test_a_tag_that_no_label_has_leaves_the_others_their_figures(tmp_path, rare_flags):
    found = window_of(tmp_path, 0.1, rare_flags)["classes"]
    assert found["toxic"]["recall"] == pytest.approx(recall_score(TRUTH[0], FLAGS[0]), abs=0.05)
    assert found["rare"]["recall"] is found["rare"]["precision"] is None


def test_without_an_audit_there_is_no_recall(tmp_path):
    window = window_of(tmp_path, audited=0)
    found = window["classes"]["toxic"]
    assert found["recall"] is window["estimated"]["accuracy"] is None
    assert found["precision"] == pytest.approx(precision_score(TRUTH[0], FLAGS[0]))
