"""Spike rules where a shadow is logged as a version, so that one label scores two predictions."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from benchmarks.fraud_world import day_of, time_of
from monitor.app.replay.run import replay
from monitor.config.loading import config_of
from monitor.counts.shadows import SharedLabels
from monitor.figures.selection import Selection
from monitor.outputs.versions import versions_of
from monitor.times import NEVER

CAME, CHANGED, END = 15, 22, 30
RULE = {"name": "Spike", "spike": "false_negatives"}


def replayed(folder, labels, broken=None, promoted=NEVER, stays=False):
    """Two equal versions. From `CHANGED` on, one loses most of its flags.

    From the day `promoted` on, `v2` serves, and `v1` may stay as its shadow.
    """
    random = np.random.default_rng(0)
    day = np.sort(random.uniform(0, END, 1500 * END))
    label, lost, audited = random.random((3, len(day))) < [[0.1], [0.7], [0.05]]
    noise = 0.9 * random.normal(size=len(day)) + 0.44 * random.normal(size=(2, len(day)))
    scores = dict(zip(["v1", "v2"], expit(2 * (noise + 2 * label) - 4.2), strict=True))
    if broken:
        scores[broken] *= np.where(lost & (day > CHANGED), 0.5, 1)
    is_new = day > promoted
    flagged, waits = (
        np.where(is_new, *[*scores.values()][::-1]) >= 0.5,
        random.exponential(size=len(day)),
    )
    waits *= np.where({"late": label, "reviews first": True}.get(labels, False) & ~flagged, 4, 0.2)
    cases = pl.DataFrame({"timestamp": time_of(day) / 1e6}).with_row_index("id")
    pl.concat(
        cases.with_columns(score=score, model_version=pl.lit(name)).filter(is_logged)
        for (name, score), is_logged in zip(
            scores.items(), [~is_new | stays, day > CAME], strict=True
        )
    ).write_parquet(folder / "predictions.parquet")
    served = np.where(is_new, scores["v2"], scores["v1"])
    is_chosen = {"reviews": flagged, "reports": label, "band": abs(served - 0.5) < 0.3}.get(
        labels, True
    )
    has_label = (is_chosen | audited) & (day + waits < END)
    cases = cases.with_columns(label=label * 1, timestamp=time_of(day + waits) / 1e6)
    cases.filter(has_label).write_parquet(folder / "labels.parquet")
    files = [str(folder / f"{name}.parquet") for name in ("predictions", "labels")]
    return replay(files, config_of({"alerts": [RULE], "windows": ["3d", "all"]})).snapshot


def pages(*given, **more):
    found = replayed(*given, **more).transitions
    return [change for change in found if change.state == "firing" and not change.is_update]


@pytest.mark.parametrize("promoted", [NEVER, CHANGED])
@pytest.mark.parametrize("labels", ["reviews", "late", "all"])
def test_an_equal_shadow_pages_nobody(tmp_path, labels, promoted):
    assert pages(tmp_path, labels, promoted=promoted) == []


@pytest.mark.parametrize("labels", ["reviews", "reviews first"])
def test_two_versions_that_change_roles_page_nobody(tmp_path, labels):
    assert pages(tmp_path, labels, promoted=CHANGED, stays=True) == []


@pytest.mark.parametrize(("broken", "expected"), [("v1", 0), ("v2", 1)])
def test_an_older_version_that_stays_as_the_shadow_is_not_the_one_watched(
    tmp_path, broken, expected
):
    found = pages(tmp_path, "reviews", broken=broken, promoted=CAME, stays=True)
    assert [CHANGED < day_of(page.time) < CHANGED + 4 for page in found] == [True] * expected


def test_an_older_version_that_stays_as_the_shadow_has_no_recall(tmp_path):
    (model,) = replayed(tmp_path, "reviews", promoted=CAME, stays=True).models.values()
    old, new = versions_of(model)
    assert old["recall"] is None and old["reason"].startswith("two versions score the same cases")
    assert new["recall"] == pytest.approx(0.46, abs=0.05)


def test_positives_that_report_themselves_do_not_make_the_better_version_the_one_that_serves(
    tmp_path,
):
    (page,) = pages(tmp_path, "reports", broken="v1")
    assert CHANGED < day_of(page.time) < CHANGED + 4


@pytest.mark.parametrize("labels", ["reviews", "late"])
def test_the_version_that_serves_is_still_watched(tmp_path, labels):
    (page,) = pages(tmp_path, labels, broken="v1")
    assert CHANGED < day_of(page.time) < CHANGED + 4
    assert "release" not in page.evidence


@pytest.mark.parametrize("labels", ["reviews", "late"])
def test_a_shadow_is_watched_once_it_serves(tmp_path, labels):
    (page,) = pages(tmp_path, labels, broken="v2", promoted=CHANGED)
    assert CHANGED < day_of(page.time) < CHANGED + 4


def test_a_promoted_shadow_has_no_recall_where_it_would_rest_on_the_others_reviews(tmp_path):
    (model,) = replayed(tmp_path, "reviews", promoted=CHANGED).models.values()
    old, new = versions_of(model)
    assert old["recall"] == pytest.approx(0.46, abs=0.05)
    assert new["recall"] is None and new["reason"].startswith("two versions score the same cases")
    assert Selection(model, "all").value("recall", "1") is None
    assert Selection(model, "3d").value("recall", "1") == pytest.approx(0.46, abs=0.15)


def test_an_older_shadow_has_no_recall_where_reviews_go_by_a_band_of_scores(tmp_path):
    (model,) = replayed(tmp_path, "band", promoted=CAME, stays=True).models.values()
    old = versions_of(model)[0]
    assert old["recall"] is None and old["reason"].startswith("two versions score the same cases")


def test_labels_that_favour_neither_show_a_broken_shadow(tmp_path):
    (page,) = pages(tmp_path, "all", broken="v2")
    assert day_of(page.time) > CHANGED and page.evidence["release"]["version"] == "v2"


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_eight_labels_in_a_row_show_a_change_however_they_are_batched(size):
    """Seven are retries. The last ten are late labels of the shadow's time."""
    shared = np.repeat([True, False, True, False, True], [7, 1, 20, 10, 10])
    made, state = np.append(np.arange(38), np.full(10, 9)), SharedLabels()
    columns = np.array([shared, made, np.arange(48)])
    parts = (columns[:, at : at + size] for at in range(0, 48, size))
    found = [change for part in parts for change in state.changes(part[0] > 0, *part[1:])]
    assert found == [(15, True, 8), (35, False, 28)]
